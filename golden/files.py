"""Outputs that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurogate.golden.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    # Beside the destination, because a rename is atomic only within one file system.
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=parent, prefix=".neurogate-") as folder:
        yield Path(folder)


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block succeeds."""
    path = Path(path).resolve()
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    with _scratch(path.parent) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into `path` if the block succeeds.

    Entries of `path` under other names stay as they are.
    """
    path = Path(path).resolve()
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; give the name of a folder to write into")
    with _scratch(path if path.exists() else path.parent) as folder:
        yield folder
        shutil.copytree(folder, path, copy_function=os.replace, dirs_exist_ok=True)
