"""Walks an ONNX graph with one sample. The onnx package's evaluator runs every constant node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from neurogate.common.errors import InputError
from neurogate.frontend.importers import (
    onnx_classifier,
    onnx_operators,
    onnx_quantised,
    onnx_recurrent,
)
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.onnx_operators import Operation
from neurogate.frontend.importers.values import Draft, Unsupported, Value

OPERATORS = (
    onnx_operators.OPERATORS
    | onnx_quantised.OPERATORS
    | onnx_recurrent.OPERATORS
    | onnx_classifier.OPERATORS
)
MAX_CONSTANT = 2**26
_ALSO_TAKEN = ("Constant", "Shape", "Size", "If", "Imputer", "Normalizer")
_SHAPE_ARITHMETIC = ("ConstantOfShape", "Range", "Equal", "Mod", "ReduceProd")
_IN_DOUBLE = ("Add", "Sub", "Mul", "Div", "MatMul", "Gemm", "Sum", "Mean")
_ON_CONSTANTS_TOO = ("DequantizeLinear", "Quant", "IntQuant", "BipolarQuant")
_LOST = object()
"""Stands for what a refused node would have given."""


class Walk:
    """Each tensor is a constant, a `Value`, or a classifier's probabilities or winner."""

    def __init__(self, model: onnx.ModelProto, draft: Draft) -> None:
        self.draft = draft
        self.opsets = {opset.domain: opset.version for opset in model.opset_import}
        self.opsets.setdefault("", self.opsets.get("ai.onnx", onnx.defs.onnx_opset_version()))
        self.values: dict[str, Any] = {"": None}
        self.types: dict[str, int] = {"": 0}
        self.made_by: dict[str, Operation] = {}
        """For the tensors that hold codes of a linear grid."""
        self.fills: dict[int, float] = {}
        """What an imputer puts for an input that is NaN."""
        self.problems: list[str] = []
        self.batch = 1

    def run(self, graph: onnx.GraphProto) -> None:
        try:
            for tensor in graph.initializer:
                self.values[tensor.name] = numpy_helper.to_array(tensor)
                self.types[tensor.name] = tensor.data_type
        except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
            raise InputError(f"the model's weights are damaged or not loaded: {error}") from error
        for index, node in needed_nodes(graph):
            self.draft.name = node.name
            title = f"node '{node.name or node.output[0]}' ({node.op_type}, number {index + 1})"
            try:
                with np.errstate(all="ignore"):
                    self._visit(node)
            except Unsupported as refusal:
                self.problems.append(f"{title} {refusal}")
                self.values |= dict.fromkeys(filter(None, node.output), _LOST)
            except InputError as error:
                raise InputError(f"{title}: {error}") from error
            except Exception as error:  # the evaluator raises whatever numpy does
                cause = error.__cause__ or error
                raise InputError(f"{title} is malformed ({cause}); export it again") from error

    def _visit(self, node: onnx.NodeProto) -> None:
        if absent := [name for name in node.input if name not in self.values]:
            raise ValueError(f"nothing before it gives '{absent[0]}'")
        op = Operation(
            node.op_type,
            [self.values[name] for name in node.input],
            {one.name: _decoded(helper.get_attribute_value(one)) for one in node.attribute},
            self.opsets[""],
            [self.types.get(name, 0) for name in node.input],
            self._evaluator(node),
        )
        results = self._results(op)
        if results is _LOST:
            results = [_LOST] * len(node.output)
        results = results if isinstance(results, list) else [results]
        if op.kind == "Dropout" and len(results) == 1:  # its mask
            results.append(np.ones(results[0].shape, bool))
        for place, name in enumerate(node.output):
            if not name:
                continue
            if place >= len(results) or results[place] is None:
                raise Unsupported(f"has an output {place + 1} that is not taken")
            self.values[name] = _located(results[place], op, node, name)
            self.types[name] = _result_type(op, results[place])
        scale = onnx_quantised.OUTPUT_GRIDS.get(op.kind)
        if scale is not None and op.operand(scale) is not None:
            self.made_by[node.output[0]] = op

    def _results(self, op: Operation) -> Any:
        if any(value is _LOST for value in op.inputs):
            if op.kind not in (*OPERATORS, *_ALSO_TAKEN, *_SHAPE_ARITHMETIC):
                raise Unsupported("is not supported")
            return _LOST
        if any(isinstance(value, Probabilities | Winner) for value in op.inputs):
            return onnx_classifier.after_scores(op)
        if op.kind == "If":
            return self._branch(op)
        if not any(isinstance(value, Value) for value in op.inputs):
            return _constant(op)
        if op.kind in ("Shape", "Size") or (
            op.kind == "CastLike" and not isinstance(op.inputs[0], Value)
        ):
            like = (
                np.zeros(v.shape, helper.tensor_dtype_to_np_dtype(t)) if isinstance(v, Value) else v
                for v, t in zip(op.inputs, op.types, strict=True)
            )
            return op.evaluate(list(like))
        if op.kind == "Imputer":
            return self._imputed(op)
        if op.kind == "Reshape" and self.batch > 1 and op.constant(1)[0] == self.batch:
            op.inputs[1] = np.array([1, *op.inputs[1][1:]])
        if op.kind not in OPERATORS:
            raise Unsupported("is not supported")
        return OPERATORS[op.kind](op)

    def _branch(self, op: Operation) -> list[Any]:
        if isinstance(op.inputs[0], Value):
            raise Unsupported("chooses its branch by the inputs")
        branch = op.get("then_branch" if op.inputs[0].item() else "else_branch")
        self.run(branch)
        return [self.values[output.name] for output in branch.output]

    def _imputed(self, op: Operation) -> Value:
        """The design's reader fills in empty cells, so a gap never reaches the graph."""
        x, fills = op.x, op.get("imputed_value_floats")
        unchanged = (
            x.atoms.max() < self.draft.starts[1] and (x.scale == 1).all() and not x.offset.any()
        )
        if not (fills and np.isnan(op.get("replaced_value_float", 0.0)) and unchanged):
            raise Unsupported("is taken only where it fills in the NaNs of the model's inputs")
        self.fills |= zip(x.atoms.ravel().tolist(), np.resize(fills, x.size).tolist(), strict=True)
        return x

    def _evaluator(self, node: onnx.NodeProto) -> Callable[[list[Any]], list[Any]]:
        @cache
        def evaluator() -> ReferenceEvaluator:
            inputs = [helper.make_empty_tensor_value_info(name) for name in node.input if name]
            outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
            # The same tensor may be two operands, which an operator's steps give apart.
            own = onnx.NodeProto.FromString(node.SerializeToString())
            for place, value in enumerate(inputs):
                value.name = f"operand {place}"
            names = iter(value.name for value in inputs)
            own.input[:] = [name and next(names) for name in node.input]
            try:
                return ReferenceEvaluator(
                    helper.make_graph([own], "node", inputs, outputs), self.opsets
                )
            except (NotImplementedError, RuntimeError) as error:
                raise Unsupported("is not supported") from error

        def evaluate(values: list[Any]) -> list[Any]:
            given = [value for value, name in zip(values, node.input, strict=True) if name]
            feeds = dict(zip(map(str, evaluator().input_names), given, strict=True))
            return list(evaluator().run(None, feeds))

        return evaluate


def needed_nodes(graph: onnx.GraphProto) -> list[tuple[int, onnx.NodeProto]]:
    needed, nodes = {output.name for output in graph.output}, []
    for index, node in reversed(list(enumerate(graph.node))):
        if needed.intersection(node.output):
            # Only outputs that something reads need be taken.
            unread = needed.isdisjoint(node.output[1:])
            if unread and node.op_type in ("MaxPool", "BatchNormalization"):
                node = onnx.NodeProto.FromString(node.SerializeToString())
                del node.output[1:]
            needed.update(filter(None, names_read([node])))
            nodes.append((index, node))
    return nodes[::-1]


def names_read(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for branch in (one.g for one in node.attribute if one.HasField("g")):
            yield from (*names_read(branch.node), *(output.name for output in branch.output))


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _constant(op: Operation) -> Any:
    if op.kind in _ON_CONSTANTS_TOO:
        return OPERATORS[op.kind](op)
    if op.kind in ("Loop", "Scan", "Bernoulli", "Multinomial") or op.kind.startswith("Random"):
        raise Unsupported("is not supported")
    # A few bytes of such a node can ask for any amount of memory.
    place = {"ConstantOfShape": 0, "Expand": 1, "Tile": 1, "Pad": 1, "Range": 1}.get(op.kind)
    if place is not None and place < len(op.inputs):
        sizes = np.maximum(np.abs(op.inputs[place].astype(float)), 1)
        if np.prod(sizes) > MAX_CONSTANT:
            raise Unsupported("makes a tensor larger than any layer that import takes")
    if op.kind in _IN_DOUBLE:  # so that scaled integer weights stay on their grid
        return op.evaluate(
            [v if v is None or v.dtype.kind != "f" else v.astype(np.float64) for v in op.inputs]
        )
    return op.evaluate(op.inputs)


def _located(result: Any, op: Operation, node: onnx.NodeProto, name: str) -> Any:
    """A classifier's end, with the tensor from which the model's runtime can give its values."""
    if isinstance(result, Probabilities):
        return replace(result, tensor=node.input[0] if op.kind == "ZipMap" else name)
    if isinstance(result, Winner) and not result.tensor:
        return replace(result, tensor=node.input[0] if op.kind == "ArgMax" else node.output[1])
    return np.asarray(result) if isinstance(result, np.generic) else result


def _result_type(op: Operation, result: Any) -> int:
    if isinstance(result, np.ndarray) and result.dtype.kind not in "fOSU":
        return helper.np_dtype_to_tensor_dtype(result.dtype)
    if op.kind in onnx_quantised.OUTPUT_GRIDS and (op.kind != "QGemm" or op.operand(7) is not None):
        return onnx_quantised.quantised_type(op)
    match op.kind:
        case "Cast":
            return op.get("to")
        case "CastLike" | "Where":
            return op.types[1]
        case "MatMulInteger" | "ConvInteger":
            return onnx.TensorProto.INT32
        case _ if op.kind in onnx_operators.COMPARISONS:
            return onnx.TensorProto.BOOL
        case "DequantizeLinear" | "QGemm" | "Scaler" | "LinearRegressor" | "If":
            return onnx.TensorProto.FLOAT
    return (
        op.types[0] if op.types and not isinstance(result, np.ndarray) else onnx.TensorProto.FLOAT
    )
