"""Keeps a verb's outputs off its inputs, and off each other."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from neurogate.common import files
from neurogate.verbs.record import DesignRecord

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_OUTPUT_FILES = ("picture", "plot", "draw", "vcd")


def guarded(verb: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Run it as one `files.command`, whose inputs include the files that its designs came from."""

    @wraps(verb)
    def run(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        designs = [
            each for each in (*arguments, *options.values()) if isinstance(each, DesignRecord)
        ]
        with files.command(file for design in designs for file in design.sources):
            for name in _OUTPUT_FILES:
                if path := options.get(name):
                    files.claim(path)  # pyright: ignore[reportArgumentType]
            return verb(*arguments, **options)

    return run
