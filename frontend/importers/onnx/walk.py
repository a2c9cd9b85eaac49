"""Walks an ONNX graph with one sample. The onnx package's evaluator runs every constant node."""

import copy
import math
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from neurogate.common.errors import InputError
from neurogate.frontend.importers.classifier import Probabilities, Winner
from neurogate.frontend.importers.onnx import classifier as onnx_classifier
from neurogate.frontend.importers.onnx import operators as onnx_operators
from neurogate.frontend.importers.onnx import quantised as onnx_quantised
from neurogate.frontend.importers.onnx import recurrent as onnx_recurrent
from neurogate.frontend.importers.onnx import scikit as onnx_scikit
from neurogate.frontend.importers.onnx import windows as onnx_windows
from neurogate.frontend.importers.onnx.graph import needed_nodes
from neurogate.frontend.importers.onnx.loop import Loop
from neurogate.frontend.importers.onnx.operation import Operation
from neurogate.frontend.importers.values import Draft, Unsupported, Value

OPERATORS = (
    onnx_operators.OPERATORS
    | onnx_windows.OPERATORS
    | onnx_quantised.OPERATORS
    | onnx_recurrent.OPERATORS
    | onnx_classifier.OPERATORS
    | onnx_scikit.OPERATORS
)
MAX_CONSTANT = 2**26
_ALSO_TAKEN = ("Constant", "Shape", "Size", "If", "Loop", "Imputer", "Normalizer")
_SHAPE_ARITHMETIC = ("ConstantOfShape", "Range", "Mod")
_IN_DOUBLE = ("Add", "Sub", "Mul", "Div", "MatMul", "Gemm", "Sum", "Mean")
_ON_CONSTANTS_TOO = ("DequantizeLinear", "Quant", "IntQuant", "BipolarQuant")
_SIZE_OPERANDS = {"ConstantOfShape": 0, "Expand": 1, "Tile": 1, "Pad": 1, "Range": 1, "OneHot": 1}
_LOST = object()
"""Stands for what a refused node would have given."""


class Walk:
    """Each tensor is a constant, a `Value`, or a classifier's probabilities or winner."""

    def __init__(self, model: onnx.ModelProto, draft: Draft, batch: int) -> None:
        self.draft, self.batch = draft, batch
        self.opsets = {opset.domain: opset.version for opset in model.opset_import}
        self.opsets.setdefault("", self.opsets.get("ai.onnx", onnx.defs.onnx_opset_version()))
        self.values: MutableMapping[str, Any] = {"": None}
        self.types: MutableMapping[str, int] = {"": 0}
        self.made_by: dict[str, Operation] = {}
        """For the tensors that hold codes of a linear grid."""
        self.fills: dict[int, float] = {}
        """What an imputer puts for an input that is NaN."""
        self.flags: dict[str, Value] = {}
        """Of each input of text, for its categories. Its name stands for the text in the graph."""
        self.problems: list[str] = []
        self._evaluators: dict[bytes, ReferenceEvaluator] = {}

    def load(self, graph: onnx.GraphProto) -> None:
        """Its weights."""
        try:
            for tensor in graph.initializer:
                self.values[tensor.name] = numpy_helper.to_array(tensor)
                self.types[tensor.name] = tensor.data_type
        except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
            raise InputError(f"the model's weights are damaged or not loaded: {error}") from error

    def run(self, graph: onnx.GraphProto) -> None:
        self.load(graph)
        self.run_nodes(needed_nodes(graph, [output.name for output in graph.output]))

    def run_nodes(self, nodes: Sequence[tuple[int, onnx.NodeProto]]) -> None:
        for index, node in nodes:
            self.draft.name = node.name
            title = f"node '{node.name or node.output[0]}' ({node.op_type}, number {index + 1})"
            try:
                with np.errstate(all="ignore"):
                    self._visit(node)
            except Unsupported as refusal:
                self.problems.append(f"{title} {refusal}")
                self.values.update(dict.fromkeys(filter(None, node.output), _LOST))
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
        results: Any = self._results(op)
        if not isinstance(results, list):
            results = [results] * (len(node.output) if results is _LOST else 1)
        if op.kind == "Dropout" and len(results) < len(node.output):  # its mask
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
            if (result := onnx_classifier.after_scores(op)) is not None:
                return result
            op.inputs[:] = [
                onnx_classifier.in_the_graph(x) if isinstance(x, Probabilities) else x
                for x in op.inputs
            ]
        if op.kind == "Loop":
            return self._loop(op)
        if op.kind == "If":
            return self._branch(op)
        if op.kind == "OneHotEncoder" and op.get("cats_strings"):
            return self.flags[op.inputs[0].item()].reshape(*op.inputs[0].shape, -1)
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
        if op.kind in ("Reshape", "Expand") and self.batch > 1:
            op.inputs[1] = _for_one_sample(op.constant(1), op.x.size, self.batch)
        if op.kind not in OPERATORS:
            raise Unsupported("is not supported")
        return OPERATORS[op.kind](op)

    def _branch(self, op: Operation) -> list[Any]:
        if isinstance(op.inputs[0], Value):
            raise Unsupported("chooses its branch by the inputs")
        branch = op.get("then_branch" if op.inputs[0].item() else "else_branch")
        self.run(branch)
        return [self.values[output.name] for output in branch.output]

    def _loop(self, op: Operation) -> Any:
        body, own_name = op.get("body"), self.draft.name
        self.load(body)
        self.types.update({port.name: port.type.tensor_type.elem_type for port in body.input})

        def run_body(given: Mapping[str, Any], wanted: Sequence[str]) -> list[Any]:
            inner = copy.copy(self)
            inner.values, inner.problems = ChainMap(dict(given), self.values), []
            inner.run_nodes(needed_nodes(body, wanted, given))
            self.draft.name = own_name
            results = [inner.values[name] for name in wanted]
            if inner.problems or any(result is _LOST for result in results):
                causes = ", and ".join(inner.problems) or "a node before it is refused"
                raise Unsupported(f"is a loop in which {causes}")
            return results

        return Loop(op, self.values, run_body).results()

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
        def evaluate(values: list[Any]) -> list[Any]:
            if (key := node.SerializeToString()) not in self._evaluators:
                self._evaluators[key] = _evaluator_of(node, self.opsets)
            evaluator = self._evaluators[key]
            given = [value for value, name in zip(values, node.input, strict=True) if name]
            feeds = dict(zip(map(str, evaluator.input_names), given, strict=True))
            return list(evaluator.run(None, feeds))

        return evaluate


def _evaluator_of(node: onnx.NodeProto, opsets: dict[str, int]) -> ReferenceEvaluator:
    # The same tensor may be two operands, which an operator's steps give apart.
    own = onnx.NodeProto.FromString(node.SerializeToString())
    own.input[:] = [name and f"operand {place}" for place, name in enumerate(node.input)]
    inputs, outputs = (
        [helper.make_empty_tensor_value_info(name) for name in names if name]
        for names in (own.input, own.output)
    )
    try:
        return ReferenceEvaluator(helper.make_graph([own], "node", inputs, outputs), opsets)
    except (NotImplementedError, RuntimeError) as error:
        raise Unsupported("is not supported") from error


def _for_one_sample(shape: np.ndarray, size: int, batch: int) -> np.ndarray:
    """A shape in which an exporter may have written the fixed batch, alone or as a factor."""
    sizes = shape.tolist()
    if min(sizes) > 0 and math.prod(sizes) == size:
        return shape  # worked out in the graph
    if batch in sizes[:2]:
        sizes[sizes.index(batch)] = 1
    elif sizes[0] % batch == 0:
        sizes[0] //= batch
    return np.array(sizes)


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _constant(op: Operation) -> Any:
    if op.kind in _ON_CONSTANTS_TOO:
        return OPERATORS[op.kind](op)
    if op.kind in ("Scan", "Bernoulli", "Multinomial") or op.kind.startswith("Random"):
        raise Unsupported("is not supported")
    if _likely_size(op) > MAX_CONSTANT:
        raise Unsupported("makes a tensor larger than any layer that import takes")
    if op.kind in _IN_DOUBLE:  # so that scaled integer weights stay on their grid
        return op.evaluate(
            [v if v is None or v.dtype.kind != "f" else v.astype(np.float64) for v in op.inputs]
        )
    return op.evaluate(op.inputs)


def _likely_size(op: Operation) -> float:
    """Of a constant node's result: a few bytes of a model can ask for any amount of memory."""
    arrays = [each for each in op.inputs if isinstance(each, np.ndarray)]
    sizes = [float(sum(array.size for array in arrays))]
    if (asked := op.operand(_SIZE_OPERANDS.get(op.kind, len(op.inputs)))) is not None:
        count = np.prod(np.maximum(np.abs(asked.astype(float)), 1))
        sizes.append(count * (arrays[0].size if op.kind in ("Tile", "OneHot") else 1))
    with suppress(ValueError):
        sizes.append(math.prod(np.broadcast_shapes(*(array.shape for array in arrays))))
    return max(sizes)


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
        case _ if op.kind in ("DequantizeLinear", "QGemm", "If", "Loop", *onnx_scikit.OPERATORS):
            return onnx.TensorProto.FLOAT
    return (
        op.types[0] if op.types and not isinstance(result, np.ndarray) else onnx.TensorProto.FLOAT
    )
