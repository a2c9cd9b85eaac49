"""Users' TOML files, of which there are two kinds: network descriptions and boards."""

import tomllib
from pathlib import Path
from typing import Any

from neurogate.common.errors import InputError
from neurogate.common.files import PathLike, reading


def read_toml(path: PathLike, max_kib: int) -> dict[str, Any]:
    """The caller's message names the file; these name the cause."""
    reading(path)
    try:
        if Path(path).stat().st_size <= max_kib << 10:
            return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}") from error
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text, as TOML must be; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid TOML: {error}") from error
    raise InputError(f"it is larger than {max_kib:,} KiB, the limit")
