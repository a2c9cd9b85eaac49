"""Long jobs report here; the command line draws the bars, and a library user sees nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Reporter = Callable[[str, int | None], AbstractContextManager[Advance]]


@contextmanager
def _silent(description: str, total: int | None) -> Iterator[Advance]:
    yield lambda steps: None


reporter: ContextVar[Reporter] = ContextVar("reporter", default=_silent)


def task(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """`with task("Simulating", 100) as advance: advance(1)`; no total gives a spinner."""
    return reporter.get()(description, total)


@contextmanager
def hushed() -> Iterator[None]:
    """For the many small steps of a task that shows its own progress."""
    token = reporter.set(_silent)
    try:
        yield
    finally:
        reporter.reset(token)
