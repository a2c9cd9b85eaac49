from dataclasses import asdict
from pathlib import Path

import click

import neurogate
from neurogate.cli import console, options
from neurogate.common.files import folder_to_write

_BUILD_FACTS = ("bitstream", "clock_mhz", "samples_per_second", "resources")


@click.command()
@options.output(
    type=folder_to_write, metavar="DIR", default="neurogate-demo", help="The folder to fill."
)
@options.as_json
def command(output: Path, as_json: bool) -> None:
    """Take handwritten digits to a verified iCEBreaker bitstream."""
    done = neurogate.demo(output)
    build = asdict(done.build)
    facts = {
        **{key: done.design.report[key] for key in ("float_accuracy", "accuracy")},
        "verified_samples": sum(done.verification.passes.values()),
        "mismatches": done.verification.mismatches,
        "design": str(output / "digits.ng"),
        "verilog": str(output / "verilog"),
        **{key: build[key] for key in _BUILD_FACTS},
    }
    if as_json:
        console.print_json(facts)
        return
    console.print_facts(facts)
    print("\nThe rate is simulated cycles at a clock that the routed design meets. Next, try:")
    print(f"  neurogate run {output / 'digits.ng'} {output / 'digits.csv'} --on sim")
