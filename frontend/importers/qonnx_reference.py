"""QONNX's operators as their definitions spell them in plain ONNX, which any runtime runs."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from neurogate.frontend.importers.onnx_quantised import QONNX

_NEWEST_IR = 11


def in_standard_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    """A copy that is safe to change."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.ir_version = min(max(copy.ir_version, 4), _NEWEST_IR)
    if not any(node.op_type in QONNX for node in model.graph.node):
        return copy
    for stale in (copy.graph.node, copy.graph.value_info):
        del stale[:]
    for node in model.graph.node:
        if node.op_type in QONNX:
            _Spelling(copy.graph, node).spell()
        else:
            copy.graph.node.append(node)
    return copy


class _Spelling:
    """Only operators that have not changed since opset 9 are used."""

    def __init__(self, graph: onnx.GraphProto, node: onnx.NodeProto) -> None:
        self.graph, self.node = graph, node
        self.attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}

    def op(self, kind: str, *operands: str | float | np.ndarray, **attributes: object) -> str:
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                name = f"{self.node.output[0]} constant {len(self.graph.initializer)}"
                array = (
                    operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
                )
                self.graph.initializer.append(numpy_helper.from_array(array, operand := name))
            names.append(operand)
        result = f"{self.node.output[0]} step {len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, names, [result], **attributes))  # pyright: ignore[reportArgumentType]
        return result

    def spell(self) -> None:
        result = self._thresholds() if self.node.op_type == "MultiThreshold" else self._quant()
        self.graph.node.append(helper.make_node("Identity", [result], self.node.output))

    def _quant(self) -> str:
        op, (x, scale, zero, bits) = self.op, [*self.node.input, 0.0, 1.0][:4]
        signed, narrow = self.attributes.get("signed", 1), self.attributes.get("narrow", 0)
        zero, bits = (op("Cast", each, to=onnx.TensorProto.FLOAT) for each in (zero, bits))
        places = op("Add", op("Div", x, scale), zero)
        levels = op("Pow", 2.0, op("Sub", bits, float(signed)))
        low = op("Sub", float(narrow), levels) if signed else 0.0
        high = op("Sub", levels, 1.0 + (narrow and not signed))
        codes = op("Min", op("Max", self._round(places), low), high)
        if signed:
            bipolar = op("Where", op("Less", places, 0.0), -1.0, 1.0)
            codes = op("Where", op("Less", bits, 1.5), bipolar, codes)
        return op("Mul", op("Sub", codes, zero), scale)

    def _round(self, x: str) -> str:
        op, mode = self.op, self.attributes.get("rounding_mode", b"ROUND").decode().upper()
        if mode in ("FLOOR", "CEIL"):
            return op(mode.title(), x)
        size = op("Abs", x)
        below = op("Floor", size)
        rest = op("Sub", size, below)
        odd = op("Greater", below, op("Mul", op("Floor", op("Mul", below, 0.5)), 2.0))
        past, reached = op("Greater", rest, 0.5), op("Not", op("Less", rest, 0.5))
        up = {
            "UP": op("Greater", rest, 0.0),
            "DOWN": op("Less", rest, 0.0),
            "HALF_UP": reached,
            "HALF_DOWN": past,
        }.get(mode) or op("Or", past, op("And", reached, odd))
        return op("Mul", op("Sign", x), op("Where", up, op("Add", below, 1.0), below))

    def _thresholds(self) -> str:
        op, (x, name) = self.op, self.node.input
        thresholds = next(
            numpy_helper.to_array(t) for t in self.graph.initializer if t.name == name
        )
        last = self.attributes.get("data_layout", b"NCHW").endswith(b"C")
        # As (samples, channels, places) or (samples, places, channels), whatever its rank.
        shape = np.array([-1, len(thresholds)] if last else [0, len(thresholds), -1])
        values, count = op("Reshape", x, shape), op("Identity", 0.0)
        for column in thresholds.astype(np.float32).T:
            below = op("Less", values, column if last else column[:, np.newaxis])
            count = op("Add", count, op("Where", below, 0.0, 1.0))
        scaled = op(
            "Mul", op("Reshape", count, op("Shape", x)), self.attributes.get("out_scale", 1.0)
        )
        return op("Add", scaled, self.attributes.get("out_bias", 0.0))
