"""A TFLite operator with its operands at hand."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from neurogate.frontend.importers.functions import FUNCTIONS
from neurogate.frontend.importers.tflite.file import (
    ACTIVATIONS,
    Operator,
    Subgraph,
    Tensor,
    integers,
)
from neurogate.frontend.importers.values import Unsupported, Value

FUSED_ACTIVATIONS: dict[str, Callable[[Value], Value]] = {
    "RELU": FUNCTIONS["Relu"],
    "RELU6": lambda x: x.clip(0, 6),
    "RELU_N1_TO_1": lambda x: x.clip(-1, 1),
    "RELU_0_TO_1": lambda x: x.clip(0, 1),
    "TANH": FUNCTIONS["Tanh"],
}


@dataclass(frozen=True, eq=False)
class Operation:
    inputs: list[Any]
    """In real numbers: constants are arrays, and absent ones None."""
    options: Any
    input_tensors: list[Tensor | None]
    output_tensors: list[Tensor]
    intermediates: list[Tensor]

    @classmethod
    def of(cls, operator: Operator, graph: Subgraph, inputs: list[Any]) -> Self:
        read = [graph.tensors[k] if k >= 0 else None for k in operator.inputs]
        written = (
            [graph.tensors[k] for k in ks] for ks in (operator.outputs, operator.intermediates)
        )
        return cls(inputs, operator.options, read, *written)

    @property
    def x(self) -> Value:
        if not isinstance(self.inputs[0], Value):
            raise Unsupported("is taken only where its first operand depends on the inputs")
        return self.inputs[0]

    @property
    def output(self) -> Tensor:
        return self.output_tensors[0]

    def tensor(self, place: int) -> Tensor:
        if (tensor := self.input_tensors[place]) is None:
            raise ValueError(f"it lacks its operand {place + 1}")
        return tensor

    def constant(self, place: int, default: Any = None) -> Any:
        given = self.inputs[place] if place < len(self.inputs) else None
        if isinstance(given, Value):
            raise Unsupported(f"is taken only where its operand {place + 1} is a constant")
        return default if given is None else given

    def integers(self, place: int) -> list[int]:
        return integers(self.constant(place))

    def option(self, name: str, default: Any = 0) -> Any:
        return getattr(self.options, name, default)

    def activated(self, x: Any) -> Any:
        """After the activation that is fused into the operator."""
        name = ACTIVATIONS.get(self.option("fusedActivationFunction"))
        if name == "NONE":
            return x
        if name not in FUSED_ACTIVATIONS:
            raise Unsupported(f"has the activation {name}")
        return FUSED_ACTIVATIONS[name](x)


Rule = Callable[[Operation], Any]
"""Gives an operator's result, or a list of them."""
