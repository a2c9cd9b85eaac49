"""TFLite's operators that only pick, repeat and rearrange values."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurogate.frontend.importers import layers
from neurogate.frontend.importers.tflite.file import integers
from neurogate.frontend.importers.tflite.operation import Operation, Rule
from neurogate.frontend.importers.tflite.rounding import same_codes
from neurogate.frontend.importers.values import Operand, Unsupported, check_size, rearranged


def _move(move: Callable[[Operation, NDArray], Any]) -> Rule:
    def apply(op: Operation) -> Operand:
        moved = rearranged(lambda arrays: move(op, arrays[0]), op.inputs[:1])
        return same_codes(moved, op.tensor(0), op.output)

    return apply


def _cut(index: Callable[[Operation], tuple[Any, ...]]) -> Rule:
    """A loop that fills a list cuts empty pieces from its ends, which are constants."""

    def apply(op: Operation) -> Operand:
        x, key = op.inputs[0], index(op)
        piece = np.broadcast_to(0.0, x.shape)[key]
        return same_codes(x[key], op.tensor(0), op.output) if piece.size else piece

    return apply


def _join(join: Callable[[list[NDArray], int], NDArray]) -> Rule:
    def apply(op: Operation) -> Operand:
        check_size(max(1, sum(x.size for x in op.inputs)))
        return op.activated(rearranged(lambda arrays: join(arrays, op.option("axis")), op.inputs))

    return apply


def _growth(op: Operation, place: int, factor: float = 1) -> list[int]:
    """An operand that sets the size of the result."""
    check_size(max(1.0, np.prod(op.integers(place), dtype=float) * factor))
    return op.integers(place)


def _reshape(op: Operation, x: NDArray) -> NDArray:
    given = op.constant(1)
    shape = op.option("newShape", None) if given is None or given.ndim != 1 else given
    return x.reshape(integers(shape))


def _gather(op: Operation, x: NDArray) -> NDArray:
    places, axis = op.constant(1), op.option("axis")
    if op.option("batchDims"):
        raise Unsupported("has batch dimensions")
    check_size(max(1, x.size // x.shape[axis] * places.size))
    return x.take(places, axis)


def _strided_slice(op: Operation) -> tuple[Any, ...]:
    def entry(axis: int, begin: int, end: int, stride: int) -> Any:
        def masked(name: str) -> bool:
            return bool(op.option(f"{name}Mask") >> axis & 1)

        if masked("ellipsis") or masked("newAxis"):
            return ... if masked("ellipsis") else np.newaxis
        if masked("shrinkAxis"):
            return 0 if masked("begin") else begin
        end += begin * op.option("offset")
        return slice(None if masked("begin") else begin, None if masked("end") else end, stride)

    return tuple(map(entry, itertools.count(), *map(op.integers, (1, 2, 3))))


def _slice(op: Operation) -> tuple[slice, ...]:
    pairs = zip(op.integers(1), op.integers(2), strict=True)
    return tuple(slice(begin, None if size < 0 else begin + size) for begin, size in pairs)


def _along(x: Operand, axis: int, key: int | slice) -> Operand:
    return x[(*[slice(None)] * (axis % x.ndim), key)]


def _split(x: Operand, axis: int, sizes: list[int]) -> list[Operand]:
    sizes = [x.shape[axis] - sum(sizes) - 1 if size < 0 else size for size in sizes]
    ends = itertools.accumulate(sizes, initial=0)
    return [_along(x, axis, slice(*pair)) for pair in itertools.pairwise(ends)]


def _even_split(op: Operation) -> list[Operand]:
    x, (axis,), count = op.inputs[1], op.integers(0), len(op.output_tensors)
    return _split(x, axis, [x.shape[axis] // count] * count)


def _update_slice(op: Operation) -> Operand:
    def updated(arrays: list[NDArray]) -> NDArray:
        whole, part = arrays[0].astype(np.result_type(*arrays)), arrays[1]
        starts = np.clip(op.integers(2), 0, np.subtract(whole.shape, part.shape))
        whole[tuple(map(slice, starts, starts + part.shape))] = part
        return whole

    return rearranged(updated, op.inputs[:2])


def space_to_batch(x: Any, blocks: Sequence[int]) -> Any:
    """Each place within a block becomes an image of its own."""
    rank = len(blocks)
    counts = [size // block for size, block in zip(x.shape[1:], blocks, strict=False)]
    y = x.reshape(x.shape[0], *itertools.chain(*zip(counts, blocks, strict=True)), -1)
    last = 2 * rank + 1
    y = y.transpose(*range(2, last, 2), 0, *range(1, last, 2), last)
    return y.reshape(-1, *counts, *x.shape[1 + rank :])


def batch_to_space(x: Any, blocks: Sequence[int]) -> Any:
    rank, y = len(blocks), x.reshape(*blocks, -1, *x.shape[1:])
    order = [axis for k in range(rank) for axis in (rank + 1 + k, k)]
    y = y.transpose(rank, *order, *range(2 * rank + 1, y.ndim))
    return y.reshape(-1, *np.multiply(x.shape[1 : 1 + rank], blocks), *x.shape[1 + rank :])


def _block_padding(op: Operation) -> NDArray:
    counts = op.constant(2)
    return np.pad(counts, ((1, op.x.ndim - 1 - len(counts)), (0, 0)))


def _depth_to_space(op: Operation, x: NDArray) -> NDArray:
    (count, height, width, _), block = x.shape, op.option("blockSize")
    y = x.reshape(count, height, width, block, block, -1).swapaxes(2, 3)
    return y.reshape(count, height * block, width * block, -1)


def _space_to_depth(op: Operation, x: NDArray) -> NDArray:
    (count, height, width, _), block = x.shape, op.option("blockSize")
    y = x.reshape(count, height // block, block, width // block, block, -1).swapaxes(2, 3)
    return y.reshape(count, height // block, width // block, -1)


def _resize_nearest(op: Operation, x: NDArray) -> NDArray:
    corners, centres = op.option("alignCorners"), op.option("halfPixelCenters")
    for axis, size in enumerate(_growth(op, 1, x.shape[0] * x.shape[3]), 1):
        check_size(x.size // x.shape[axis] * size)
        ends = corners and size > 1
        ratio = np.float32(x.shape[axis] - ends) / np.float32(size - ends)
        places = (np.arange(size, dtype=np.float32) + centres / 2) * ratio + corners / 2
        x = x.take(places.astype(np.int64), axis, mode="clip")
    return x


def _pad(op: Operation) -> Operand:
    return layers.pad(op.inputs[0], op.constant(1), np.ravel(op.constant(2, 0.0)).item())


MOVES: dict[str, Rule] = {
    "RESHAPE": _move(_reshape),
    "SQUEEZE": _move(
        lambda op, x: x.squeeze(tuple(integers(op.option("squeezeDims", None))) or None)
    ),
    "EXPAND_DIMS": _move(lambda op, x: np.expand_dims(x, op.integers(1)[0])),
    "TRANSPOSE": _move(lambda op, x: x.transpose(op.integers(1))),
    "REVERSE_V2": _move(lambda op, x: np.flip(x, tuple(op.integers(1)))),
    "GATHER": _move(_gather),
    "TILE": _move(lambda op, x: np.tile(x, _growth(op, 1, x.size))),
    "BROADCAST_TO": _move(lambda op, x: np.broadcast_to(x, _growth(op, 1))),
    "FILL": lambda op: np.full(_growth(op, 0), op.constant(1)),
    "SLICE": _cut(_slice),
    "STRIDED_SLICE": _cut(_strided_slice),
    "SPLIT": _even_split,
    "SPLIT_V": lambda op: _split(op.inputs[0], op.integers(2)[0], op.integers(1)),
    "UNPACK": lambda op: [
        _along(op.inputs[0], op.option("axis"), k) for k in range(len(op.output_tensors))
    ],
    "PACK": _join(np.stack),
    "CONCATENATION": _join(np.concatenate),
    "DYNAMIC_UPDATE_SLICE": _update_slice,
    "PAD": _pad,
    "PADV2": _pad,
    "MIRROR_PAD": lambda op: layers.pad(
        op.x, op.constant(1), mode=("reflect", "symmetric")[op.option("mode")]
    ),
    "SPACE_TO_BATCH_ND": lambda op: space_to_batch(
        layers.pad(op.x, _block_padding(op)), op.integers(1)
    ),
    "BATCH_TO_SPACE_ND": lambda op: layers.pad(
        batch_to_space(op.x, op.integers(1)), -_block_padding(op)
    ),
    "DEPTH_TO_SPACE": _move(_depth_to_space),
    "SPACE_TO_DEPTH": _move(_space_to_depth),
    "RESIZE_NEAREST_NEIGHBOR": _move(_resize_nearest),
}
