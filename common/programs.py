"""Other programs as child processes, none of which outlives an interrupt."""

import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any

from neurogate.common.errors import OutOfMemory

_NO_MEMORY = re.compile(
    "bad_alloc|MemoryError|out of memory|memory exhausted|Cannot allocate memory|Killed signal"
)
_WASM_THREW = "thrown Wasm exception"
_SMALLER = "try fewer --lanes, --engine folded or a smaller design"

Watch = Callable[[str], float | None]
"""It sees each line of a program's output as it comes, and ends the program by raising an error.
It may return the seconds within which the next line must come, or else the program is ended."""


class _Group:
    """Programs that are ended together. None starts after that."""

    def __init__(self) -> None:
        self.running: set[subprocess.Popen[str]] = set()
        self.ended = threading.Event()

    def end(self) -> None:
        self.ended.set()
        for process in list(self.running):
            process.send_signal(signal.SIGINT)


_ALL = _Group()
_groups: ContextVar[tuple[_Group, ...]] = ContextVar("groups", default=(_ALL,))


class Background(ThreadPoolExecutor):
    """Threads for jobs that wait on programs. An error in its `with` block ends those programs."""

    def __init__(self, threads: int | None = 1) -> None:
        super().__init__(threads)
        self._group = _Group()

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        context = copy_context()
        context.run(_groups.set, (*_groups.get(), self._group))
        return super().submit(context.run, job, *arguments, **options)

    def __exit__(self, kind: type[BaseException] | None, *error: Any) -> None:
        if kind:
            self._group.end()
        self.shutdown(cancel_futures=bool(kind))


def run_program(
    command: Sequence[str],
    folder: Path | None = None,
    *,
    has_children: bool = False,
    watch: Watch | None = None,
    one_core_after: str | None = None,
) -> tuple[int, str]:
    """The exit status and all output. A program that `has_children` gets a process group.

    From a line that starts with `one_core_after`, all of the program's threads share a core.
    """
    groups = _groups.get()

    def stop_if_ended() -> None:
        if any(group.ended.is_set() for group in groups):
            raise KeyboardInterrupt

    stop_if_ended()
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        process_group=0 if has_children else None,
    ) as process:
        lines: list[str] = []
        alarm = None
        try:
            for group in groups:
                group.running.add(process)
            stop_if_ended()
            for line in process.stdout or ():
                lines.append(line)
                if one_core_after and line.startswith(one_core_after):
                    _keep_to_one_core(process.pid)
                if alarm:
                    alarm.cancel()
                if watch and (seconds := watch(line)):
                    alarm = threading.Timer(seconds, process.send_signal, [signal.SIGINT])
                    alarm.start()
            process.wait()
        except BaseException:
            # SIGINT and not SIGKILL, so that they remove their own scratch files.
            with suppress(ProcessLookupError):
                (os.killpg if has_children else os.kill)(process.pid, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            process.kill()
            process.wait()
            raise
        finally:
            if alarm:
                alarm.cancel()
            for group in groups:
                group.running.discard(process)
    stop_if_ended()
    return process.returncode, "".join(lines)


def _keep_to_one_core(pid: int) -> None:
    with suppress(OSError):  # It has just ended, or this is not Linux.
        threads = [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
        cores = sorted(os.sched_getaffinity(pid))
        for thread in threads:
            os.sched_setaffinity(thread, [cores[pid % len(cores)]])


def check_memory(name: str, status: int, output: str) -> None:
    """For a program that failed. The system kills the largest one when memory runs out."""
    if status == -signal.SIGKILL or _NO_MEMORY.search(output):
        how = "was killed, most likely for lack" if status < 0 else "ran out"
        raise OutOfMemory(f"{name} {how} of memory; close other programs, or {_SMALLER}")
    if _WASM_THREW in output and "ERROR" not in output:
        raise OutOfMemory(
            f"{name} ended with no message, as it does when it runs out of the 4 GB of memory that "
            f"WebAssembly allows; {_SMALLER}"
        )


def interrupt(number: int, frame: object) -> None:
    """A signal handler that ends the programs of all threads, and unwinds as Ctrl-C does."""
    _ALL.end()
    raise KeyboardInterrupt


def interrupt_again(unraisable: Any) -> None:
    """For `sys.unraisablehook`: Python drops an interrupt that arrives within a finaliser."""
    if isinstance(unraisable.exc_value, KeyboardInterrupt):
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
    else:
        sys.__unraisablehook__(unraisable)
