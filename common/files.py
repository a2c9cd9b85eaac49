"""Outputs that appear whole or not at all, and never in place of their command's inputs.

Within a `command`, readers name each file with `reading`, and outputs are named early with `claim`.
A clash is refused at whichever comes second, which is before the long work.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from neurogate.common.errors import InputError

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class UsedFile:
    path: Path
    """Absolute, and with no links."""
    is_design: bool = False
    """A design may take the place of the design that it goes on from."""


@dataclass
class _Command:
    inputs: list[UsedFile] = field(default_factory=list)
    outputs: list[UsedFile] = field(default_factory=list)


_running: ContextVar[_Command] = ContextVar("command")


def _current() -> _Command:
    return _running.get(_Command())


@contextmanager
def command(inputs: Iterable[UsedFile] = ()) -> Iterator[None]:
    """The span of one command, which has read `inputs` already. One within another joins it."""
    token = _running.set(_current())
    try:
        for file in inputs:
            reading(file.path, is_design=file.is_design)
        yield
    finally:
        _running.reset(token)


def inputs_so_far() -> tuple[UsedFile, ...]:
    return tuple(dict.fromkeys(_current().inputs))


def reading(path: PathLike, *, is_design: bool = False) -> Path:
    """Note an input of the running command."""
    file = UsedFile(real_path(path), is_design)
    _refuse_clash(path, file, _current().outputs)
    _current().inputs.append(file)
    return Path(path)


def claim(path: PathLike, *, is_design: bool = False) -> Path:
    """Note a file that the running command is going to write."""
    file = UsedFile(file_to_write(path, is_design=is_design), is_design)
    for other in (output.path for output in _current().outputs):
        if same_file(other, file.path) or other in file.path.parents or file.path in other.parents:
            raise InputError(f"two outputs need the name {path}; give each a name of its own")
    _current().outputs.append(file)
    return Path(path)


def real_path(path: PathLike) -> Path:
    return Path(os.path.realpath(path))


def same_file(one: Path, other: Path) -> bool:
    return one == other or (one.exists() and other.exists() and one.samefile(other))


def _refuse_clash(name: PathLike, file: UsedFile, others: Iterable[UsedFile]) -> None:
    for other in others:
        if not (file.is_design and other.is_design) and same_file(file.path, other.path):
            raise InputError(f"{name} is an input, and an output would replace it; name another")


def file_to_write(path: PathLike, *, is_design: bool = False) -> Path:
    """The real path, if a file can and may be written there."""
    real = real_path(path)
    if real.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if Path(path).exists() and not real.is_file():
        raise InputError(f"{path} is a device or a pipe; give the name of a file to write")
    folder_to_write(real.parent)
    _refuse_clash(path, UsedFile(real, is_design), _current().inputs)
    return real


def folder_to_write(path: PathLike) -> Path:
    nearest = next(each for each in (Path(path), *Path(path).parents) if each.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file; give the name of a folder to write into")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"there is no permission to write into {nearest}")
    return Path(path)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Beside the destination, because a rename is atomic only within one file system."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".neurogate-") as folder:
        yield Path(folder)


def move_into_place(new: Path, path: Path) -> None:
    """A file that is replaced hands on its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        shutil.copymode(path, new)
    new.replace(path)


@contextmanager
def atomic_file(path: PathLike, *, is_design: bool = False) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds."""
    path = file_to_write(path, is_design=is_design)
    with scratch_folder(path.parent) as folder:
        yield folder / path.name
        move_into_place(folder / path.name, path)
