"""An ONNX model's file, and which nodes its outputs depend on."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from neurogate.common.errors import InputError
from neurogate.common.files import reading

_WITH_SPARE_OUTPUTS = ("MaxPool", "BatchNormalization", "Dropout")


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


def declared_shape(port: onnx.ValueInfoProto) -> list[int]:
    """With 0 for each size that is left open."""
    return [max(dimension.dim_value, 0) for dimension in port.type.tensor_type.shape.dim]


def needed_nodes(
    graph: onnx.GraphProto, wanted: Iterable[str], given: Collection[str] = ()
) -> list[tuple[int, onnx.NodeProto]]:
    """Those between the tensors `given` and those `wanted`, with their places in the graph."""
    needed, nodes = set(wanted), []
    for index, node in reversed(list(enumerate(graph.node))):
        if any(name in needed and name not in given for name in node.output):
            if node.op_type in _WITH_SPARE_OUTPUTS and needed.isdisjoint(node.output[1:]):
                node = onnx.NodeProto.FromString(node.SerializeToString())
                del node.output[1:]
            needed.update(filter(None, names_read([node])))
            nodes.append((index, node))
    return nodes[::-1]


def names_read(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    for node in nodes:
        yield from node.input
        for branch in (one.g for one in node.attribute if one.HasField("g")):
            yield from (*names_read(branch.node), *(output.name for output in branch.output))
