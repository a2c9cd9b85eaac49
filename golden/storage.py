"""The `.ng` file: a zip of `design.json` and plain arrays. Loading it runs no code from it."""

import dataclasses
import json
import types
import typing
import zipfile
import zlib
from collections.abc import Callable
from enum import Enum
from pkgutil import resolve_name
from typing import Any

import numpy as np

from neurogate.golden.design import Model
from neurogate.golden.errors import InputError
from neurogate.golden.files import PathLike, atomic_file, reading

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2**30

# The only classes that a file can name. Their field names are the file format.
_KINDS = {
    "network": "neurogate.golden.network:Network",
    "hopfield": "neurogate.golden.hopfield:Hopfield",
    "learner": "neurogate.golden.learner:Learner",
    "circuit": "neurogate.golden.circuit:Circuit",
}
_DTYPES = {"int64": np.dtype("<i8"), "float64": np.dtype("<f8")}


def kind_of(model: Model) -> str:
    path = f"{type(model).__module__}:{type(model).__name__}"
    return next(kind for kind, known in _KINDS.items() if known == path)


def to_plain(value: Any, put: Callable[[np.ndarray], Any]) -> Any:
    """Dataclasses as JSON data, with each array replaced by what `put` returns for it."""
    if dataclasses.is_dataclass(value):
        return {f.name: to_plain(getattr(value, f.name), put) for f in dataclasses.fields(value)}
    if isinstance(value, np.ndarray):
        return put(value)
    if isinstance(value, tuple | list):
        return [to_plain(item, put) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_plain(hint: Any, value: Any, get: Callable[[Any], np.ndarray]) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):  # only `X | None` occurs
        return None if value is None else _from_plain(arguments[0], value, get)
    if origin is tuple:
        hints = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        return tuple(_from_plain(h, item, get) for h, item in zip(hints, value, strict=True))
    if origin is np.ndarray:
        return get(value).astype(typing.get_args(arguments[1])[0], casting="safe")
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        return hint(**{name: _from_plain(hints[name], item, get) for name, item in value.items()})
    if issubclass(hint, Enum) or isinstance(value, (int, float) if hint is float else hint):
        return hint(value)
    raise TypeError(f"{value!r} is no {hint.__name__}")


def save(path: PathLike, model: Model, report: dict[str, Any]) -> None:
    """Write `model`, with the `report` of how it was made. Equal designs give equal bytes."""
    members: dict[str, bytes] = {}

    def put(array: np.ndarray) -> dict[str, Any]:
        name, dtype = f"{len(members)}.bin", "float64" if array.dtype.kind == "f" else "int64"
        members[name] = array.astype(_DTYPES[dtype]).tobytes()
        return {"file": name, "dtype": dtype, "shape": array.shape}

    header = {
        "format": "neurogate",
        "version": FORMAT_VERSION,
        "kind": kind_of(model),
        "model": to_plain(model, put),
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

    def member(name: str) -> bytes:
        nonlocal budget
        budget -= archive.getinfo(name).file_size
        if budget < 0:
            raise InputError(f"it unpacks to more than {MAX_UNPACKED_BYTES >> 20} MiB, the limit")
        return archive.read(name)

    def get(entry: dict[str, Any]) -> np.ndarray:
        return np.frombuffer(member(entry["file"]), _DTYPES[entry["dtype"]]).reshape(entry["shape"])

    header = json.loads(member("design.json"))
    if header["version"] > FORMAT_VERSION:
        raise InputError(
            f"it has format version {header['version']}, but this neurogate reads up to "
            f"{FORMAT_VERSION}; upgrade neurogate"
        )
    model = _from_plain(resolve_name(_KINDS[header["kind"]]), header["model"], get)
    return model, dict(header["report"])
