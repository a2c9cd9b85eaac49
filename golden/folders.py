"""Output folders, in which the user's files lie beside ours. Only ours are ever replaced."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurogate.golden import files
from neurogate.golden.errors import InputError
from neurogate.golden.files import PathLike

RECORD = ".neurogate.sha256"
"""A line for each file that we have written into the folder, as `sha256sum` prints them."""


def is_ours(folder: Path, name: str) -> bool:
    """Whether we wrote that file, and nobody has changed it since."""
    file = folder / name
    if file.is_symlink() or not file.is_file():
        return False
    if versions := [line for line in _record(folder) if line.endswith(_line_ending(name))]:
        return _line(file, name) in versions
    return any(file in batch for batch in _unrecorded_batches(folder))


def check_folder(path: PathLike, names: Iterable[str]) -> None:
    """Refuse now, before long work, what `atomic_folder` would refuse of these files after it."""
    folder = files.folder_to_write(path)
    for name in names:
        if os.path.lexists(folder / name) and not is_ours(folder, name):
            raise InputError(
                f"{folder / name} would be replaced, but neurogate did not write it, or it has "
                "been changed since; move it away, or give another folder"
            )
        files.file_to_write(folder / name)


@contextmanager
def atomic_folder(path: PathLike, names: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `path` if the block succeeds.

    `names` are checked before the block runs, and all files after it.
    """
    check_folder(path, names)
    folder = files.real_path(path)
    with files.scratch_folder(folder if folder.exists() else folder.parent) as scratch:
        yield scratch
        made = sorted(f.relative_to(scratch).as_posix() for f in scratch.rglob("*") if f.is_file())
        check_folder(path, made)
        folder.mkdir(exist_ok=True)
        # Added to, and first, so that neither an interruption nor a second command loses a line.
        recorded = _record(folder)
        lines = [line for name in made if (line := _line(scratch / name, name)) not in recorded]
        if lines:
            with (folder / RECORD).open("ab") as record:
                record.write(b"".join(lines))
        for name in made:
            files.move_into_place(scratch / name, folder / name)


def _record(folder: Path) -> list[bytes]:
    path = folder / RECORD
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [line + b"\n" for line in lines]


def _line(file: Path, name: str) -> bytes:
    return hashlib.sha256(file.read_bytes()).hexdigest().encode() + _line_ending(name)


def _line_ending(name: str) -> bytes:
    return os.fsencode(f"  {name}\n")


# The first release kept no record. What it wrote in one go is known by a telltale in one file, and
# is unchanged if the others' times lie within so many seconds of that one's.
_BATCHES = (
    (
        "*_tb.v",
        rb"^// Checks \w+ against the golden model's results",
        r"{stem}(\.v|\.md|_info\.yaml|_cells\.v)|(samples|expected|flags|contents)\.hex|yosys\.log",
        0.1,
    ),
    (
        "yosys.log",
        rb"(?s)`script\.ys'.*top\.il",
        r"report\.html|nextpnr\.log|.*\.(bin|bit|fs)",
        2.0,
    ),
    ("results.csv", rb"^design,engine,lanes,measure,quality,", r"results\.png|best/.*\.ng", 10.0),
    ("digits.csv", rb"^pixel0,pixel1,", r"digits\.ng", 0.1),
)


def _unrecorded_batches(folder: Path) -> Iterator[list[Path]]:
    entries = [file for file in (*folder.glob("*"), *folder.glob("best/*")) if file.is_file()]
    for pattern, telltale, companions, seconds in _BATCHES:
        for first in filter(Path.is_file, folder.glob(pattern)):
            names = companions.format(stem=re.escape(first.name.removesuffix("_tb.v")))
            batch = [
                file
                for file in entries
                if re.fullmatch(names, file.relative_to(folder).as_posix())
                and abs(file.stat().st_mtime - first.stat().st_mtime) <= seconds
            ]
            if batch and re.search(telltale, first.read_bytes()):
                yield [first, *batch]
