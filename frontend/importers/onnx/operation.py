"""An ONNX node as the operator tables see it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from neurogate.frontend.importers.values import Unsupported, Value
from neurogate.golden.formats import Format


@dataclass(frozen=True, eq=False)
class Operation:
    """A node with its operands at hand: constants are arrays, and absent ones None."""

    kind: str
    inputs: list[Any]
    attributes: dict[str, Any]
    opset: int
    types: list[int]
    """ONNX's element type of each operand."""
    evaluate: Callable[[list[Any]], list[Any]]
    """The node itself, on arrays."""

    @property
    def x(self) -> Value:
        if not isinstance(self.inputs[0], Value):
            raise Unsupported("is taken only where its first operand depends on the inputs")
        return self.inputs[0]

    def operand(self, place: int, default: Any = None) -> Any:
        given = self.inputs[place] if place < len(self.inputs) else None
        return default if given is None else given

    def constant(self, place: int, default: Any = None) -> Any:
        if isinstance(value := self.operand(place, default), Value):
            raise Unsupported(f"is taken only where its operand {place + 1} is a constant")
        return value

    def real(self, place: int, default: Any = None) -> Any:
        value = self.constant(place, default)
        return None if value is None else np.asarray(value).astype(np.float64)

    def setting(self, name: str, place: int, default: Any = None) -> Any:
        """An attribute in early opsets, and an operand in later ones."""
        return self.attributes[name] if name in self.attributes else self.constant(place, default)

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)


Operator = Callable[[Operation], Any]


def integer_format(element_type: int) -> Format | None:
    unsigned, found, bits = onnx.TensorProto.DataType.Name(element_type).partition("INT")
    return Format(min(int(bits), 62), not unsigned) if found else None


def real(value: Any) -> Any:
    return value if isinstance(value, Value) else np.asarray(value).astype(np.float64)
