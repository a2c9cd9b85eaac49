"""The command line: a thin layer over the Python API, with a module per command."""

import pkgutil
import signal
import sys
from importlib import import_module

import typer

from neurogate.cli import commands, console
from neurogate.golden.errors import InputError, NeurogateError
from neurogate.rtl import programs

_ORDER = "demo train import learn store solve info run verify verilog build faults explore boards"


def make_app() -> typer.Typer:
    app = typer.Typer(
        help="Neural networks into verified Verilog and bitstreams, with open tools only.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    modules = {info.name.rstrip("_"): info.name for info in pkgutil.iter_modules(commands.__path__)}
    for name in sorted(modules, key=lambda name: f" {_ORDER} ".index(f" {name} ")):
        app.command(name)(import_module(f"{commands.__name__}.{modules[name]}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, programs.interrupt)
    try:
        with console.reporting():
            make_app()(arguments, prog_name="neurogate")
    except (NeurogateError, OSError, MemoryError) as error:
        message = str(error) or "there is not enough memory for this job"
        console.report_error(message, as_json="--json" in arguments)
        sys.exit(getattr(error, "exit_status", InputError.exit_status))
