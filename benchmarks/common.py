"""What the benchmarks share. Run each as `python -m benchmarks.NAME DATA_FOLDER`."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from unittest import mock

if TYPE_CHECKING:
    from neurogate import Design
    from neurogate.verbs.build import Build

Result = TypeVar("Result")
# A child inherits its parent's peak memory, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


def parser(description: str | None, parts: Collection[str] = ()) -> argparse.ArgumentParser:
    """`only` lists those of the `parts` that are to run."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder of public models and data sets")
    if parts:
        arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    return arguments


def cpu_seconds() -> float:
    """Processor time of this process and its finished children; other load barely moves it."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def timed(job: Callable[[], Result]) -> tuple[Result, float]:
    """The job's result and its processor time."""
    started = cpu_seconds()
    result = job()
    return result, cpu_seconds() - started


@contextmanager
def empty_cache() -> Iterator[None]:
    """So that simulators are compiled and designs routed, whatever ran before."""
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NEUROGATE_CACHE=cache):
        yield


def build(design: "Design", **options: Any) -> "Build":
    """A whole build, which first holds the engine to the golden model. Its files are not kept."""
    with tempfile.TemporaryDirectory() as folder:
        return design.build(folder, **options)


def run_command(*arguments: object) -> tuple[float, float]:
    """Processor seconds of the command and its children, and the peak megabytes of any one."""
    command = [sys.executable, "-m", "neurogate", *map(str, arguments)]
    seconds, megabytes = subprocess.check_output([sys.executable, "-c", _MEASURE, *command]).split()
    return float(seconds), float(megabytes)
