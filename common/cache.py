"""Files that are slow to make, kept for later runs. Any of them may vanish at any time."""

import hashlib
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("NEUROGATE_CACHE") or platformdirs.user_cache_dir("neurogate")
    folder = Path(root, *parts).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_key(*recipe: object) -> str:
    """Of plain data, whose `repr` is whole and the same in every run."""
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Cache:
    """A folder of files by key. Beyond its bounds, those that were longest unused are dropped."""

    name: str
    suffix: str
    most_files: int
    most_bytes: float = math.inf

    @property
    def folder(self) -> Path:
        return cache_folder(self.name)

    def find(self, key: str) -> Path | None:
        """A file's name ends in its own hash, so a damaged one is never found."""
        for path in self.folder.glob(f"{key}-*{self.suffix}"):
            with suppress(OSError):
                if path == self._entry(key, path):
                    os.utime(path)
                    return path
        return None

    def keep(self, key: str, file: Path) -> Path:
        """Move `file` in, at one stroke, from a scratch folder inside `folder`."""
        kept = file.replace(self._entry(key, file))
        others = []
        # Scratch folders are searched too, for what a killed run has left.
        for path in self.folder.rglob(f"*{self.suffix}"):
            with suppress(FileNotFoundError):
                if path != kept:
                    others.append((path.stat().st_mtime, path.stat().st_size, path))
        total = kept.stat().st_size
        for count, (_, size, path) in enumerate(sorted(others, reverse=True), 2):
            total += size
            if count > self.most_files or total > self.most_bytes:
                path.unlink(missing_ok=True)
        return kept

    def _entry(self, key: str, file: Path) -> Path:
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()[:16]
        return self.folder / f"{key}-{checksum}{self.suffix}"
