"""ONNX and QONNX models. The onnx package's evaluator runs every constant and affine node."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import external_data_helper, helper, inliner, numpy_helper
from onnx.reference import ReferenceEvaluator

from neurogate.frontend import cells
from neurogate.frontend.floats import FloatNetwork
from neurogate.frontend.importers import qonnx
from neurogate.frontend.importers.chain import MAX_WIDTH, Affine, Chain
from neurogate.frontend.importers.onnx_operators import (
    Unsupported,
    apply,
    check_growth,
    is_integer,
    linear_grid,
    widened,
)
from neurogate.golden.activations import Activation
from neurogate.golden.design import Column
from neurogate.golden.errors import InputError
from neurogate.golden.files import reading
from neurogate.golden.narrowing import Rounding

_SUMS = {"Add", "Sub", "Sum", "Mean", "Concat"}
_PRODUCTS = {"Mul", "MatMul", "Gemm", "Einsum"}
_ARITHMETIC = _SUMS | _PRODUCTS | {"Div", "Conv"}
_DENSE = {"MatMul", "Gemm", "Conv", "Einsum"}
_REINDEXING = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity", "Transpose"}
_SELECTING = {"Slice", "Split", "Gather", "ArrayFeatureExtractor"}
_OTHER_AFFINE = {"Neg", "Scaler", "Expand", "Pad", "ReduceSum", "ReduceMean", "GlobalAveragePool"}
_AFFINE = _ARITHMETIC | _REINDEXING | _SELECTING | _OTHER_AFFINE
_TAIL = _REINDEXING | {"ArgMax", "ZipMap", "Cast", "Gather", "ArrayFeatureExtractor"}
_ADVICE = (
    "Import takes fully connected layers in a row, with Relu, LeakyRelu, PRelu, Clip, HardSigmoid, "
    "Sigmoid, Tanh or Sign between them and perhaps Softmax or ArgMax at the end. Retrain with "
    "those, or export only that part of the model"
)
_TAIL_VALUE = object()
"""Stands for any tensor after a softmax or an argmax."""
_log = logging.getLogger("neurogate")


def load_onnx(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError as error:
        raise InputError(f"{path} is damaged or is no ONNX model; export it again") from error
    for tensor in filter(external_data_helper.uses_external_data, model.graph.initializer):
        beside = path.parent / external_data_helper.ExternalDataInfo(tensor).location
        if not reading(beside).is_file():
            raise InputError(
                f"{path} keeps its weights in {beside}, which is missing; copy it there"
            )
    try:
        external_data_helper.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(f"cannot read the weights that {path} keeps beside it: {error}") from error
    return model


def read_onnx(model: onnx.ModelProto) -> FloatNetwork:
    if not model.graph.node or not model.graph.output:
        raise InputError("the file holds no ONNX graph; export the model again")
    return _Tracer(inliner.inline_local_functions(model) if model.functions else model).network()


class _Tracer:
    """Walks the graph with one sample; each value is a constant, an `Affine` or in the tail."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.graph = model.graph
        self.opsets = {opset.domain: opset.version for opset in model.opset_import}
        self.opsets.setdefault("", self.opsets.get("ai.onnx", onnx.defs.onnx_opset_version()))
        self.chain = Chain()
        self.values: dict[str, Any] = {"": None}
        self.integers: set[str] = set()
        self.columns: tuple[Column, ...] = ()
        self.batch = 1
        self.scores: Affine | None = None
        self.softmax = self.quantized = False
        self.labels: tuple[str, ...] = ()
        self.label_type: str | None = None
        self.input_shape: tuple[int, ...] = ()

    def network(self) -> FloatNetwork:
        try:
            self.values |= {one.name: numpy_helper.to_array(one) for one in self.graph.initializer}
        except (ValueError, TypeError, KeyError, onnx.checker.ValidationError) as error:
            raise InputError(f"the model's weights are damaged or not loaded: {error}") from error
        self._take_inputs()
        nodes = self._needed_nodes()
        last_use = {name: index for index, node in nodes for name in node.input}
        last_use |= dict.fromkeys(["", *(output.name for output in self.graph.output)], -1)
        for index, node in nodes:
            title = f"node '{node.name or node.output[0]}' ({node.op_type}, number {index + 1})"
            try:
                with np.errstate(all="ignore"):
                    self._visit(node)
            except Unsupported as refusal:
                raise InputError(f"{title} {refusal}. {_ADVICE}") from None
            except InputError:
                raise
            except Exception as error:  # the evaluator raises whatever numpy does
                cause = error.__cause__ or error
                raise InputError(f"{title} is malformed ({cause}); export it again") from error
            for name in node.input:
                if last_use[name] == index:
                    self.values.pop(name, None)
        return self._finish()

    def _needed_nodes(self) -> list[tuple[int, onnx.NodeProto]]:
        needed, nodes = {output.name for output in self.graph.output}, []
        for index, node in reversed(list(enumerate(self.graph.node))):
            if needed.intersection(node.output):
                needed.update(filter(None, node.input))
                nodes.append((index, node))
        return nodes[::-1]

    def _take_inputs(self) -> None:
        inputs = [one for one in self.graph.input if one.name not in self.values]
        if not inputs:
            raise InputError("the model has no input")
        shapes = [self._sample_shape(one) for one in inputs]
        sizes = [math.prod(shape) for shape in shapes]
        whole = self.chain.outputs((sum(sizes),))
        parts = np.split(whole.probes, np.cumsum(sizes)[:-1], axis=1)
        for one, shape, part in zip(inputs, shapes, parts, strict=True):
            self.values[one.name] = replace(whole, probes=part.reshape(-1, *shape))
            if is_integer(one.type.tensor_type.elem_type):
                self.integers.add(one.name)
        if len(inputs) == 1:
            self.input_shape = shapes[0][shapes[0][0] == 1 :]
        if len(inputs) == sum(sizes) > 1:
            self.columns = tuple(Column(one.name) for one in inputs)

    def _sample_shape(self, input: onnx.ValueInfoProto) -> tuple[int, ...]:
        shape = [dimension.dim_value for dimension in input.type.tensor_type.shape.dim]
        if not shape or min(shape[1:], default=shape[0]) <= 0:
            raise InputError(
                f"input '{input.name}' has no fixed size; export the model with only its first "
                "axis, the batch, left open"
            )
        first = self.graph.output[0].type.tensor_type.shape.dim[:1]
        if len(shape) > 1 and shape[0] > 1 and first and first[0].dim_value == shape[0]:
            self.batch = shape[0] if shape[1:] != [1] or self._rows_are_samples(input) else 1
        return (1 if self.batch > 1 else max(1, shape[0]), *shape[1:])

    def _rows_are_samples(self, input: onnx.ValueInfoProto) -> bool:
        """Otherwise the input is a column vector, multiplied from the left."""
        return not any(n.op_type in _DENSE and n.input[1] == input.name for n in self.graph.node)

    def _visit(self, node: onnx.NodeProto) -> None:
        if absent := [name for name in node.input if name not in self.values]:
            raise ValueError(f"nothing before it gives '{absent[0]}'")
        inputs = [self.values[name] for name in node.input]
        attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        live = [value for value in inputs if isinstance(value, Affine)]
        self.quantized |= node.op_type in (*qonnx.OPERATORS, "DequantizeLinear")
        if node.op_type == "Shape" and live:
            results = self._evaluator(node)([live[0].probes[0]])
        elif any(value is _TAIL_VALUE for value in inputs) or (live and node.op_type == "ZipMap"):
            results = [self._tail(node.op_type, inputs, attributes)]
        elif not live:
            results = self._constant(node, inputs, attributes)
        elif any(value.era != self.chain.era for value in live):
            raise Unsupported("joins a branch that skips a layer or runs beside one")
        elif node.op_type in _AFFINE:
            results = self._affine(node, inputs)
        elif len(live) > 1 or inputs[0] is not live[0]:
            raise Unsupported("is not supported")
        elif node.op_type in ("Softmax", "LogSoftmax", "ArgMax"):
            results = [self._classify(node.op_type, live[0], attributes)]
        else:
            whole = node.input[0] in self.integers
            results = [
                apply(self.chain, node.op_type, live[0], inputs[1:], attributes, whole=whole)
            ]
        self.values |= {name: v for name, v in zip(node.output, results, strict=False) if name}
        whole = node.op_type != "DequantizeLinear" and self.integers.intersection(node.input)
        if live and (is_integer(attributes["to"]) if node.op_type == "Cast" else whole):
            self.integers.update(node.output)

    def _evaluator(self, node: onnx.NodeProto) -> Callable[[list[Any]], list[Any]]:
        try:
            inputs = [helper.make_empty_tensor_value_info(name) for name in node.input if name]
            outputs = [helper.make_empty_tensor_value_info(name) for name in node.output]
            graph = helper.make_graph([node], "node", inputs, outputs)
            evaluator = ReferenceEvaluator(graph, opsets=self.opsets)
        except (NotImplementedError, RuntimeError) as error:
            raise Unsupported("is not supported") from error
        return lambda values: list(evaluator.run(None, dict(zip(node.input, values, strict=True))))

    def _constant(
        self, node: onnx.NodeProto, inputs: list[Any], attributes: dict[str, Any]
    ) -> list[Any]:
        if node.op_type in qonnx.OPERATORS:
            return [qonnx.Quantizer.of(inputs[1:], attributes)(inputs[0])]
        if node.op_type == "DequantizeLinear":
            scale, zero = linear_grid(inputs[0].shape, inputs[1:], attributes)
            return [(inputs[0].astype(np.float64) - zero) * scale]
        if node.op_type in ("Loop", "Scan", "If") or node.op_type.startswith("Random"):
            raise Unsupported("is not supported")
        check_growth(node.op_type, inputs)
        return self._evaluator(node)(widened(inputs) if node.op_type in _ARITHMETIC else inputs)

    def _affine(self, node: onnx.NodeProto, inputs: list[Any]) -> list[Affine]:
        kind = node.op_type
        places = [index for index, value in enumerate(inputs) if isinstance(value, Affine)]
        if kind not in _SUMS and (len(places) > 1 or (kind not in _PRODUCTS and places != [0])):
            raise Unsupported("is not linear here: only one operand may depend on the inputs")
        if kind == "Reshape" and self.batch > 1 and inputs[1][0] == self.batch:
            inputs = [inputs[0], np.array([1, *inputs[1][1:]])]
        check_growth(kind, inputs)
        run, first = self._evaluator(node), inputs[places[0]]
        operands = widened(inputs, integers_too=kind in _ARITHMETIC)

        def probe(index: int) -> list[NDArray]:
            return run([v.probes[index] if isinstance(v, Affine) else v for v in operands])

        if kind == "Conv" and math.prod(probe(0)[0].shape[2:]) > 1:
            raise Unsupported("slides its kernel over the input, so it is no dense layer")
        if sum(result.size for result in probe(0)) > MAX_WIDTH:
            raise Unsupported(f"gives more than {MAX_WIDTH:,} values per sample, the limit")
        name = str(node.name) if kind in _DENSE else first.name
        outputs = zip(*map(probe, range(len(first.probes))), strict=True)
        results = [
            Affine(np.stack(probes, dtype=np.float64), first.era, name) for probes in outputs
        ]
        if kind in ("Div", "ReduceMean") and node.input[0] in self.integers:
            return [self.chain.limit(results[0], -math.inf, math.inf, Rounding.TOWARD)]
        return results

    def _classify(self, kind: str, x: Affine, attributes: dict[str, Any]) -> object:
        flattens = kind != "ArgMax" and self.opsets[""] < 13
        axis = attributes.get("axis", 0 if kind == "ArgMax" else 1 if flattens else -1)
        width = math.prod(x.shape[axis:]) if flattens else x.shape[axis]
        if width != len(x.biases) or width == 1:
            raise Unsupported("must compare all of a sample's scores, and at least two")
        if self.scores and not self.scores.equals(x):
            raise Unsupported("is a second classifier")
        if kind == "LogSoftmax":
            _log.info("the model ends in LogSoftmax; the design gives the probabilities themselves")
        self.scores = x
        self.softmax |= kind != "ArgMax"
        return _TAIL_VALUE

    def _tail(self, kind: str, inputs: list[Any], attributes: dict[str, Any]) -> object:
        if kind not in _TAIL:
            raise Unsupported("comes after the softmax, where only the winner's label may follow")
        labels = attributes.get("classlabels_strings") or attributes.get("classlabels_int64s")
        if kind in ("Gather", "ArrayFeatureExtractor"):
            if not isinstance(inputs[0], np.ndarray):
                raise Unsupported("picks from the probabilities after the softmax")
            labels = inputs[0].ravel().tolist()
        if labels:
            texts = [label.decode() if isinstance(label, bytes) else label for label in labels]
            self.labels = tuple(cells.spell(np.array(texts)).tolist())
            self.label_type = cells.value_type(np.array(texts))
        return _TAIL_VALUE

    def _finish(self) -> FloatNetwork:
        scores = self.scores or self._joined_outputs()
        if scores.era != self.chain.era:
            raise InputError(f"the model has outputs that are not from its last layer. {_ADVICE}")
        if self.scores:
            self._refuse_other_outputs(scores)
        if self.scores and not self.softmax and self._is_two_class_logistic(scores):
            *hidden, last = self.chain.layers
            layers = (*hidden, replace(last, activation=Activation()))
            network = replace(self.chain.finish(self.chain.outputs((1,))), layers=layers)
            self.softmax = True
        else:
            network = self.chain.finish(scores)
        network = replace(
            network,
            on_grid=network.on_grid or self.quantized,
            columns=self.columns,
            softmax=self.softmax,
            label_type=self.label_type,
            input_shape=self.input_shape,
        )
        if not self.scores:
            return network
        count = len(scores.biases)
        labels = self.labels if len(self.labels) == count else tuple(map(str, range(count)))
        return network.as_classifier(labels)

    def _refuse_other_outputs(self, scores: Affine) -> None:
        for output in self.graph.output:
            value = self.values.get(output.name)
            if isinstance(value, Affine) and not value.equals(scores):
                raise InputError(
                    f"the model has the output '{output.name}' beside its classes, and a design "
                    "gives one or the other; export it without that output, or without its softmax"
                )

    def _is_two_class_logistic(self, scores: Affine) -> bool:
        """Whether the scores are `1 - p` and `p`, as scikit-learn gives for two classes."""
        logistic = self.chain.layers and self.chain.layers[-1].activation.kind == "sigmoid"
        return bool(logistic) and scores.probes.ravel().tolist() == [1, 0, 0, 1]

    def _joined_outputs(self) -> Affine:
        outputs = [self.values.get(output.name) for output in self.graph.output]
        live = [output for output in outputs if isinstance(output, Affine)]
        if len(live) < len(outputs) or len({output.era for output in live}) > 1:
            raise InputError(f"the model has outputs that are not from its last layer. {_ADVICE}")
        flat = [output.probes.reshape(len(output.probes), -1) for output in live]
        return replace(live[0], probes=np.hstack(flat))
