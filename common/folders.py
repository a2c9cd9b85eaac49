"""Output folders, in which the user's files lie beside ours. Only ours are ever replaced."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from neurogate.common import files, unrecorded
from neurogate.common.errors import InputError
from neurogate.common.files import PathLike

RECORD = ".neurogate.sha256"
"""A line for each file that we have written into the folder, as `sha256sum` prints them."""


def is_ours(folder: Path, name: str) -> bool:
    """Whether we wrote that file, and nobody has changed it since."""
    file = folder / name
    if file.is_symlink() or not file.is_file():
        return False
    return _line(file, name) in _record(folder)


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
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `path` if the block succeeds."""
    folder = files.real_path(files.folder_to_write(path))
    with files.scratch_folder(folder if folder.exists() else folder.parent) as scratch:
        yield scratch
        made = sorted(f.relative_to(scratch).as_posix() for f in scratch.rglob("*") if f.is_file())
        check_folder(path, made)
        folder.mkdir(exist_ok=True)
        # Added to, and first, so that neither an interruption nor a second command loses a line.
        lines = dict.fromkeys([*_record(folder), *(_line(scratch / name, name) for name in made)])
        stored = set(_stored_lines(folder))
        if new := [line for line in lines if line not in stored]:
            with (folder / RECORD).open("ab") as record:
                record.write(b"".join(line + b"\n" for line in new))
        for name in made:
            files.move_into_place(scratch / name, folder / name)


def _record(folder: Path) -> list[bytes]:
    return _stored_lines(folder) or [
        _line(file, file.relative_to(folder).as_posix()) for file in unrecorded.our_files(folder)
    ]


def _stored_lines(folder: Path) -> list[bytes]:
    return (folder / RECORD).read_bytes().splitlines() if (folder / RECORD).exists() else []


def _line(file: Path, name: str) -> bytes:
    return os.fsencode(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {name}")
