from dataclasses import asdict
from pathlib import Path

from neurogate.cli import console, options

_BUILD_FACTS = ("bitstream", "clock_mhz", "samples_per_second", "resources")


def command(output: options.Folder = Path("neurogate-demo"), as_json: options.Json = False) -> None:
    """Train on handwritten digits, verify, and leave Verilog and an iCEBreaker bitstream."""
    from neurogate.verbs.demo import demo

    done = demo(output)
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
