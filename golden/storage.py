"""The `.ng` file: a zip of `design.json` and plain arrays. Loading it runs no code from it."""

import json
import zipfile
import zlib
from typing import Any

import numpy as np

from neurogate.common.errors import InputError
from neurogate.common.files import PathLike, atomic_file, reading
from neurogate.golden import format1, schema
from neurogate.golden.design import Model

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2**30
_INTEGERS = ("int8", "int16", "int32", "int64")
_DTYPES = {name: np.dtype(name).newbyteorder("<") for name in (*_INTEGERS, "float64")}


def _narrowest(codes: np.ndarray) -> str:
    size = max(int(codes.max(initial=0)), ~int(codes.min(initial=0)))
    return next(name for name in _INTEGERS if size <= np.iinfo(name).max)


def save(path: PathLike, model: Model, report: dict[str, Any]) -> None:
    """Write `model`, with the `report` of how it was made. Equal designs give equal bytes."""
    members: dict[str, bytes] = {}

    def put(array: np.ndarray) -> dict[str, Any]:
        name, dtype = (
            f"{len(members)}.bin",
            "float64" if array.dtype.kind == "f" else _narrowest(array),
        )
        members[name] = array.astype(_DTYPES[dtype]).tobytes()
        return {"file": name, "dtype": dtype, "shape": array.shape}

    header = {
        "format": "neurogate",
        "version": FORMAT_VERSION,
        "kind": schema.tag_of(model, schema.MODELS),
        "model": schema.encode(type(model), model, put),
        "report": report,
    }
    members["design.json"] = json.dumps(header, indent=1).encode()
    with atomic_file(path, is_design=True) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)


def load(path: PathLike) -> tuple[Model, dict[str, Any]]:
    reading(path, is_design=True)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        OverflowError,
        RuntimeError,
    ) as error:
        raise InputError(
            f"{path} is damaged or is no neurogate design ({error}); "
            "`neurogate train` and `neurogate import` make one"
        ) from error


def _read(archive: zipfile.ZipFile) -> tuple[Model, dict[str, Any]]:
    budget = MAX_UNPACKED_BYTES

    def member(name: str, growth: int = 1) -> bytes:
        nonlocal budget
        budget -= archive.getinfo(name).file_size * growth
        if budget < 0:
            raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB, the limit")
        return archive.read(name)

    def get(entry: dict[str, Any]) -> np.ndarray:
        dtype = _DTYPES[entry["dtype"]]  # in memory, every value takes 8 bytes
        return np.frombuffer(member(entry["file"], 8 // dtype.itemsize), dtype).reshape(
            entry["shape"]
        )

    header = json.loads(member("design.json"))
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format version {header['version']}, but this neurogate reads up to "
            f"{FORMAT_VERSION}; upgrade neurogate"
        )
    if header["version"] == 1:
        model = format1.migrate(header["kind"], header["model"], get)
    else:
        model = schema.decode(schema.MODELS[header["kind"]], header["model"], get)
    return model, dict(header["report"])
