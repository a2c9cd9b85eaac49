"""Models rewritten for their runtime: some operators, as their definitions spell them."""

from collections.abc import Callable, Mapping

import numpy as np
import onnx
from onnx import helper, numpy_helper

_NEWEST_IR = 11
Speller = Callable[["_Spelling"], str | list[str]]


def in_standard_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without QONNX's operators, or the `Erfc` that Keras 3 writes though ONNX has none."""
    quants = dict.fromkeys(("Quant", "IntQuant", "BipolarQuant"), _Spelling.quant)
    others = {"Trunc": _Spelling.trunc, "MultiThreshold": _Spelling.thresholds}
    return _spelled_out(model, {**quants, **others, "Erfc": _Spelling.erfc})


def without_dynamic_grids(model: onnx.ModelProto) -> onnx.ModelProto:
    """The same weights, on values that are not rounded anew for each sample."""
    spellers = {
        "DynamicQuantizeLinear": _Spelling.unrounded,
        "DynamicQuantizeLSTM": _Spelling.float_lstm,
        **dict.fromkeys(("MatMulInteger", "ConvInteger"), _Spelling.float_product),
    }
    return _spelled_out(model, spellers)


def _spelled_out(model: onnx.ModelProto, spellers: Mapping[str, Speller]) -> onnx.ModelProto:
    """A copy that is safe to change."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    copy.ir_version = min(max(copy.ir_version, 4), _NEWEST_IR)
    if not any(node.op_type in spellers for node in model.graph.node):
        return copy
    for stale in (copy.graph.node, copy.graph.value_info):
        del stale[:]
    for node in model.graph.node:
        if node.op_type not in spellers:
            copy.graph.node.append(node)
            continue
        results = spellers[node.op_type](_Spelling(copy.graph, node))
        pairs = zip([results] if isinstance(results, str) else results, node.output, strict=False)
        copy.graph.node.extend(helper.make_node("Identity", [a], [b]) for a, b in pairs if b)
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
                name = f"spelled constant {len(self.graph.initializer)}"
                array = (
                    operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
                )
                self.graph.initializer.append(numpy_helper.from_array(array, operand := name))
            names.append(operand)
        result = f"{self.node.output} step {len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, names, [result], **attributes))  # pyright: ignore[reportArgumentType]
        return result

    def unrounded(self) -> list[str]:
        return [self.node.input[0], self.op("Identity", 1.0), self.op("Identity", 0.0)]

    def _float(self, name: str) -> str:
        return (
            self.op("Cast", name, to=onnx.TensorProto.FLOAT) if name else self.op("Identity", 0.0)
        )

    def float_product(self) -> str:
        a, b, a_zero, b_zero = map(self._float, [*self.node.input, "", ""][:4])
        kind = self.node.op_type.removesuffix("Integer")
        return self.op(
            kind, self.op("Sub", a, a_zero), self.op("Sub", b, b_zero), **self.attributes
        )

    def float_lstm(self) -> list[str]:
        op, given = self.op, list(self.node.input)
        for place, grid in ((1, 8), (2, 10)):
            by_direction = np.array([0, 1, -1])
            scale, zero = (op("Reshape", self._float(x), by_direction) for x in given[grid:][:2])
            weights = op("Mul", op("Sub", self._float(given[place]), zero), scale)
            given[place] = op("Transpose", weights, perm=[0, 2, 1])
        lstm = helper.make_node("LSTM", given[:8], self.node.output, **self.attributes)
        self.graph.node.append(lstm)
        return []

    def erfc(self) -> str:
        return self.op("Sub", 1.0, self.op("Erf", self.node.input[0]))

    def quant(self) -> str:
        op, (x, scale, zero, bits) = self.op, [*self.node.input, 0.0, 1.0][:4]
        zero, bits = (op("Cast", each, to=onnx.TensorProto.FLOAT) for each in (zero, bits))
        places = op("Add", op("Div", x, scale), zero)
        codes = self._clip(self._round(places, self._mode("ROUND")), bits)
        if self.attributes.get("signed", 1):
            bipolar = op("Where", op("Less", places, 0.0), -1.0, 1.0)
            codes = op("Where", op("Less", bits, 1.5), bipolar, codes)
        return op("Mul", op("Sub", codes, zero), scale)

    def trunc(self) -> str:
        op, (x, scale, zero, bits, *rest) = self.op, map(self._float, self.node.input)
        codes, mode = (
            self._round(op("Add", op("Div", x, scale), zero), "ROUND"),
            self._mode("FLOOR"),
        )
        if len(rest) == 1:
            kept = self._round(op("Div", codes, op("Pow", 2.0, op("Sub", bits, rest[0]))), mode)
            return op("Mul", op("Sub", kept, zero), scale)
        doublings = op("Div", op("Log", op("Div", rest[0], scale)), op("Log", 2.0))
        ratio = op("Pow", 2.0, self._round(doublings, "ROUND"))
        kept = self._clip(self._round(op("Div", codes, ratio), mode), rest[1])
        return op("Mul", op("Sub", kept, op("Div", zero, ratio)), rest[0])

    def _clip(self, codes: str, bits: str) -> str:
        op = self.op
        signed, narrow = self.attributes.get("signed", 1), self.attributes.get("narrow", 0)
        levels = op("Pow", 2.0, op("Sub", bits, float(signed)))
        low = op("Sub", float(narrow), levels) if signed else 0.0
        return op("Min", op("Max", codes, low), op("Sub", levels, 1.0 + (narrow and not signed)))

    def _mode(self, default: str) -> str:
        return self.attributes.get("rounding_mode", default.encode()).decode().upper()

    def _round(self, x: str, mode: str) -> str:
        op = self.op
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

    def thresholds(self) -> str:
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
