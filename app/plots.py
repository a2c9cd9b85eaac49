"""Figures for every verb that draws. matplotlib is an extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from neurogate.common.errors import InputError, missing_extra
from neurogate.common.files import PathLike, atomic_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without their dates, equal figures give equal bytes.
_METADATA = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}}


def new_figure(width: float = 8, height: float = 5) -> "Figure":
    """A figure of that many inches, which needs no display."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("plots", "drawing a picture") from error
    return Figure(figsize=(width, height), dpi=120, layout="constrained")


def check_picture(path: PathLike) -> None:
    """Refuse now, before long work, a picture that could not be drawn after it."""
    if Path(path).suffix.lower() not in _METADATA:
        raise InputError(f"cannot draw {path}: end its name in one of {', '.join(_METADATA)}")
    new_figure()


@contextmanager
def drawing(path: PathLike, width: float = 8, height: float = 5) -> Iterator["Figure"]:
    """Yield a figure that is saved to `path` if the block succeeds. Its text stays plain text."""
    check_picture(path)
    from matplotlib import rc_context

    suffix = Path(path).suffix.lower()
    plain = {"text.parse_math": False, "svg.hashsalt": "neurogate"}
    with rc_context(plain):  # pyright: ignore[reportArgumentType]
        figure = new_figure(width, height)
        yield figure
        # A log axis would write its labels as mathematics, which is off.
        for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
            if axis.get_scale() == "log":
                axis.set_major_formatter("{x:g}")
                axis.set_minor_formatter("")
        with atomic_file(path) as scratch:
            figure.savefig(scratch, format=suffix[1:], metadata=_METADATA[suffix])
