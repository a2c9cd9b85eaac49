"""The object that users hold: a design, and the verbs that act on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from neurogate.golden import storage
from neurogate.golden.design import Model
from neurogate.golden.files import PathLike


def _verb(name: str) -> Callable[..., Any]:
    def method(*args: Any, **options: Any) -> Any:
        return getattr(import_module(f"neurogate.verbs.{name}"), name)(*args, **options)

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """`model` is the integers and formats; `report` is plain data on how they were found."""

    model: Model
    report: dict[str, Any] = field(default_factory=dict)

    def save(self, path: PathLike) -> None:
        storage.save(path, self.model, self.report)

    def __repr__(self) -> str:
        return f"<neurogate.Design: {storage.kind_of(self.model)}, {self.model.input.size} inputs>"

    info = _verb("info")
    run = _verb("run")
    open = _verb("open")
    verify = _verb("verify")
    verilog = _verb("verilog")
    component = _verb("component")
    build = _verb("build")
    faults = _verb("faults")


def load(path: PathLike) -> Design:
    """Read a `.ng` file."""
    return Design(*storage.load(path))
