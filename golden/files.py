"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurogate.golden.errors import InputError

PathLike = str | os.PathLike[str]


def file_to_write(path: PathLike) -> Path:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    return Path(path)


def folder_to_write(path: PathLike) -> Path:
    if Path(path).exists() and not Path(path).is_dir():
        raise InputError(f"{path} is a file; give the name of a folder to write into")
    return Path(path)


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    # Beside the destination, because a rename is atomic only within one file system.
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".neurogate-") as folder:
        yield Path(folder)


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds."""
    path = file_to_write(Path(path).resolve())
    with _scratch(path.parent) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into `path` if the block succeeds.

    Entries of `path` under other names stay as they are.
    """
    path = folder_to_write(Path(path).resolve())
    with _scratch(path if path.exists() else path.parent) as folder:
        yield folder
        shutil.copytree(folder, path, copy_function=os.replace, dirs_exist_ok=True)
