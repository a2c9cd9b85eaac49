"""A model's tensors while it is read. Arithmetic on them adds nodes to a graph in the making.

Moving, scaling and shifting values adds none: a `Value` keeps those pending until a node can take
them in. So transposes cancel, and a normalisation ends up in the next weights.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurogate.common.errors import InputError
from neurogate.frontend.float_graph import FloatProduct, FloatSum, Function
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Codes, Reals
from neurogate.golden.nodes import Node, Term, View
from neurogate.golden.rounding import Rounding, round_reals
from neurogate.golden.topology import MAX_NODES, MAX_VALUES

Call = Callable[[Reals], Reals]
Bounds = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)
_DRAFT_ROOM = 8  # a draft has this many more nodes and values than are left of it at the end


class Unsupported(Exception):
    """The message goes on from the node's name."""


class Draft:
    """Nodes in the making. An atom numbers one value of one tensor, through all tensors."""

    def __init__(self, input_size: int) -> None:
        check_size(input_size)
        self.nodes: list[Node] = []
        self.starts = [0, input_size]
        self.whole: dict[int, Bounds] = {}
        """The tensors that hold whole numbers, with their limits."""
        self.name = ""
        """For the nodes to come."""
        self._views: dict[bytes, int] = {}

    def value(self, tensor: int, shape: tuple[int, ...]) -> "Value":
        atoms = np.arange(*self.starts[tensor : tensor + 2]).reshape(shape)
        return Value(self, atoms, np.ones(shape), np.zeros(shape))

    def add(self, node: Node, whole: Bounds | None = None) -> "Value":
        self.starts.append(self.starts[-1] + node.size)
        if self.starts[-1] > _DRAFT_ROOM * MAX_VALUES or len(self.nodes) > _DRAFT_ROOM * MAX_NODES:
            raise _too_large()
        self.nodes.append(node if isinstance(node, View) else replace(node, name=self.name))
        if whole:
            self.whole[len(self.nodes)] = whole
        return self.value(len(self.nodes), node.shape)

    def owners(self, atoms: Codes) -> Codes:
        return np.searchsorted(self.starts, atoms, "right") - 1

    def shape(self, tensor: int) -> tuple[int, ...]:
        return self.nodes[tensor - 1].shape if tensor else (self.starts[1],)

    def tensor(self, atoms: Codes) -> int:
        """One that holds just these atoms, in this order."""
        flat, owners = atoms.ravel(), self.owners(atoms.ravel())
        if np.array_equal(flat, np.arange(*self.starts[owners[0] : owners[0] + 2])):
            return int(owners[0])
        if (key := flat.tobytes()) not in self._views:
            parts, which = np.unique(owners, return_inverse=True)
            sizes = np.diff(self.starts)[parts]
            index = flat - np.take(self.starts, owners) + (np.cumsum(sizes) - sizes)[which]
            self.add(View(shape=atoms.shape or (1,), parts=tuple(parts.tolist()), index=index))
            self._views[key] = len(self.nodes)
        return self._views[key]


def check_size(values: float) -> None:
    if not 0 < values <= MAX_VALUES:
        raise _too_large() if values > 0 else Unsupported("gives a tensor with no values")


def _too_large() -> InputError:
    return InputError(
        f"the model is too large: import takes up to {MAX_NODES:,} nodes, and {MAX_VALUES:,} "
        "values per sample in all tensors together"
    )


@dataclass(frozen=True, eq=False)
class _Curve:
    """A value as a function of one earlier value, however many operators spell that out."""

    root: "Value"
    call: Call
    names: tuple[str, ...] = ()
    """Of its steps that are not straight lines."""
    tabled: bool = False


@dataclass(frozen=True, eq=False)
class Value:
    """`atoms * scale + offset`, in the model's own axis order. Its arrays have one shape."""

    draft: Draft
    atoms: Codes
    scale: Reals
    offset: Reals
    curve: _Curve | None = None
    unpadded: "tuple[Value, Codes] | None" = None
    """The value that it is with zeros around, and their counts before and after each axis."""
    margin: "Value | None" = None
    """Of a comparison's flags: what is above zero where they are set, and below where not."""

    __array_ufunc__ = None  # numpy then leaves `array * value` to the value

    @property
    def shape(self) -> tuple[int, ...]:
        return self.atoms.shape

    @property
    def ndim(self) -> int:
        return self.atoms.ndim

    @property
    def size(self) -> int:
        return self.atoms.size

    def moved(self, move: Callable[[NDArray], NDArray]) -> "Value":
        """After `move`, which only rearranges or repeats an array's values."""
        atoms = np.asarray(move(self.atoms))
        check_size(atoms.size)
        return Value(self.draft, atoms, np.asarray(move(self.scale)), np.asarray(move(self.offset)))

    def reshape(self, *shape: Any) -> "Value":
        return self.moved(lambda array: array.reshape(*shape))

    def transpose(self, *axes: Any) -> "Value":
        return self.moved(lambda array: array.transpose(*axes))

    def __getitem__(self, key: Any) -> "Value":
        return self.moved(lambda array: array[key])

    def broadcast(self, shape: tuple[int, ...]) -> "Value":
        check_size(math.prod(shape))
        return self if shape == self.shape else self.moved(lambda a: np.broadcast_to(a, shape))

    def scaled(self, scale: ArrayLike, offset: ArrayLike = 0.0) -> "Value":
        scale, offset = np.asarray(scale, np.float64), np.asarray(offset, np.float64)
        x = self.broadcast(np.broadcast_shapes(self.shape, scale.shape, offset.shape))
        curve = None
        if x is self and is_uniform(scale) and is_uniform(offset):
            inner, a, b = self._curve, scale.flat[0], offset.flat[0]
            curve = replace(inner, call=lambda v: inner.call(v) * a + b)
        return Value(self.draft, x.atoms, x.scale * scale, x.offset * scale + offset, curve)

    def __neg__(self) -> "Value":
        return self.scaled(-1)

    def __add__(self, other: Any) -> "Value":
        if not isinstance(other, Value):
            return self.scaled(1, other)
        if not (self.scale.any() and other.scale.any()):
            return self + other.offset if self.scale.any() else other + self.offset
        if self._bends_with(other):
            return self._combined(other, np.add, ())
        a, b = _broadcast(self, other)
        if np.array_equal(a.atoms, b.atoms):
            line = a._curve.root is b._curve.root
            curve = _joined(a._curve, b._curve, np.add, ()) if line else None
            return Value(self.draft, a.atoms, a.scale + b.scale, a.offset + b.offset, curve)
        return elementwise([a, b])

    def __sub__(self, other: Any) -> "Value":
        return self + (-other if isinstance(other, Value) else -np.asarray(other, np.float64))

    def __rsub__(self, other: Any) -> "Value":
        return -self + other

    def __mul__(self, other: Any) -> "Value":
        if not isinstance(other, Value):
            return self.scaled(other)
        if not (self.scale.any() and other.scale.any()):
            return self * other.offset if self.scale.any() else other * self.offset
        if self._curve.root is other._curve.root:
            return self._combined(other, np.multiply, ("product",))
        a, b = (x if not x.offset.any() else elementwise([x]) for x in _broadcast(self, other))
        order, shape = _layout([a, b])
        factors = (self.draft.tensor(x.atoms.ravel()[order].reshape(shape)) for x in (a, b))
        product = self.draft.add(FloatProduct(shape=shape, factors=(next(factors), next(factors))))
        return _unsorted(product, order, a.shape).scaled(a.scale * b.scale)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Value":
        if not isinstance(other, Value):
            return self.scaled(1 / np.asarray(other, np.float64))
        if self._curve.root is other._curve.root:
            return self._combined(other, np.divide, ("quotient",))
        return self * (1 / other)

    def __rtruediv__(self, other: Any) -> "Value":
        return self.apply(Function("reciprocal", np.reciprocal)) * other

    def maximum(self, other: Any) -> "Value":
        if not isinstance(other, Value):
            return self.clip(other, math.inf)
        if self._curve.root is other._curve.root:
            return self._combined(other, np.maximum, ("maximum",))
        return (self - other).clip(0, math.inf) + other

    def minimum(self, other: Any) -> "Value":
        return -(-self).maximum(-other) if isinstance(other, Value) else self.clip(-math.inf, other)

    def spliced(self, above: "Operand", below: "Operand") -> "Value | None":
        """One or the other by its own sign, as one table: if they are functions of the same value
        as it is, and meet where it is zero. Exporters spell Elu and Softplus so."""
        line, pieces = self._curve, [self._as_curve(piece) for piece in (above, below)]
        if line.names or not (pieces[0] and pieces[1]):
            return None
        a, b = pieces[0], pieces[1]
        at_zero, at_one = line.call(np.array([0.0, 1.0]))
        joint = np.array([at_zero / (at_zero - at_one)])
        if not np.allclose(a.call(joint), b.call(joint), rtol=1e-6, atol=1e-9):
            return None

        def call(v: Reals) -> Reals:
            return np.where(line.call(v) > 0, a.call(v), b.call(v))

        return _tabulated(_Curve(line.root, call, (*a.names, *b.names) or ("bend",), tabled=True))

    def _as_curve(self, other: "Operand") -> _Curve | None:
        """Of its own root."""
        root = self._curve.root
        if isinstance(other, Value):
            return other._curve if other._curve.root is root else None
        return _Curve(root, lambda v: np.full_like(v, other.item())) if other.size == 1 else None

    @property
    def _curve(self) -> _Curve:
        return self.curve or _Curve(self, lambda v: v)

    def _bends_with(self, other: "Value") -> bool:
        a, b = self._curve, other._curve
        return a.root is b.root and bool(a.names or b.names)

    def _combined(self, other: "Value", join: Any, names: tuple[str, ...]) -> "Value":
        return _tabulated(_joined(self._curve, other._curve, join, names))

    @property
    def whole_bounds(self) -> Bounds | None:
        """The limits of its atoms, if they are whole numbers and all scaled alike."""
        known = [self.draft.whole.get(k) for k in np.unique(self.draft.owners(self.atoms)).tolist()]
        if not (is_uniform(self.scale) and is_uniform(self.offset) and self.scale.flat[0] > 0):
            return None
        bounds = [each for each in known if each]
        ends = min(bounds, default=UNBOUNDED)[0], max((high for _, high in bounds), default=0)
        return ends if len(bounds) == len(known) else None

    @property
    def bare(self) -> "Value":
        """Its atoms alone."""
        return Value(self.draft, self.atoms, np.ones(self.shape), np.zeros(self.shape))

    def apply(self, function: Function) -> "Value":
        inner = self._curve
        curve = replace(inner, call=lambda v: function.call(inner.call(v)), tabled=True)
        curve = replace(curve, names=(*inner.names, function.name))
        if inner.names or self.whole_bounds:
            return _tabulated(curve)
        return replace(elementwise([self], function=function), curve=curve)

    def activate(self, activation: Activation) -> "Value":
        return self.apply(Function.of(activation))

    def clip(self, low: Any, high: Any) -> "Value":
        low, high = np.minimum(np.asarray(low, np.float64), high), np.asarray(high, np.float64)
        x = self.broadcast(np.broadcast_shapes(self.shape, low.shape))
        if not (is_uniform(low) and is_uniform(high)):
            return x._clip_each(*(np.broadcast_to(end, x.shape) for end in (low, high)))
        ends, inner = (float(low.flat[0]), float(high.flat[0])), x._curve
        if ends == UNBOUNDED:
            return x
        curve = replace(
            inner, call=lambda v: inner.call(v).clip(*ends), names=(*inner.names, "clip")
        )
        if inner.tabled:
            return _tabulated(curve)
        return replace(
            x._on_own_grid(*ends) or elementwise([x], low=ends[0], high=ends[1]), curve=curve
        )

    def _on_own_grid(self, low: float, high: float) -> "Value | None":
        """Whole atoms stay whole under a clip whose limits fall on them."""
        if (bounds := self.whole_bounds) is None:
            return None
        scale, offset = self.scale.flat[0], self.offset.flat[0]
        ends = np.clip(bounds, (low - offset) / scale, (high - offset) / scale)
        if not _is_whole(ends[np.isfinite(ends)]):
            return None
        low, high = np.rint(ends).tolist()
        if (low, high) == bounds:
            return self
        return elementwise([self.bare], low=low, high=high, rounding=Rounding.FLOOR).scaled(
            scale, offset
        )

    def _clip_each(self, low: Reals, high: Reals) -> "Value":
        """A node has one pair of limits, so each value is first brought to 0..1 or the like."""
        floored, capped = np.isfinite(low), np.isfinite(high)
        start = np.where(floored, low, np.where(capped, high, 0))
        span = np.where(floored & capped, high - start, np.where(capped, -1, 1))
        unit = self.scaled(1, -start).scaled(np.divide(1, span, where=span != 0, out=0 * span))
        limits = np.where(floored | capped, 0, -math.inf), np.where(floored & capped, 1, math.inf)
        return by_limits(unit, *limits, Value.clip).scaled(span, start)

    def round(self, rounding: Rounding, low: float = -math.inf, high: float = math.inf) -> "Value":
        """To whole numbers, then clipped. What follows is a function of those."""
        inner, live = self._curve, self.scale != 0
        if live.any() and not live.all():  # padding, which would hide the grid of the rest
            fixed = round_reals(self.offset[~live], rounding).clip(low, high)
            parts = rearranged(np.concatenate, [self[live].round(rounding, low, high), fixed])
            return _unsorted(parts, np.argsort(~live, axis=None, kind="stable"), self.shape)
        if self.whole_bounds and _is_whole([self.scale.flat[0], self.offset.flat[0]]):
            tidy = Value(self.draft, self.atoms, np.rint(self.scale), np.rint(self.offset))
            if kept := tidy._on_own_grid(low, high):
                return replace(kept, curve=None)
        if inner.tabled and inner.root.whole_bounds:
            curve = replace(
                inner, call=lambda v: round_reals(inner.call(v), rounding).clip(low, high)
            )
            return replace(_tabulated(curve, (low, high)), curve=None)
        return elementwise([self], low=low, high=high, rounding=rounding)

    def positive(self) -> "Value":
        """1 above zero, else 0."""
        step = elementwise([self], low=0.0, high=1.0, rounding=Rounding.CEILING)
        return replace(step, margin=self)

    def sign(self) -> "Value":
        return elementwise([self], low=-1.0, high=1.0, rounding=Rounding.AWAY)


Operand = Value | NDArray


def is_uniform(values: NDArray) -> bool:
    return bool((values == values.flat[0]).all())


def _is_whole(values: ArrayLike) -> bool:
    return bool(np.allclose(values, np.rint(values), rtol=0, atol=1e-9))


def _broadcast(a: Value, b: Value) -> tuple[Value, Value]:
    shape = np.broadcast_shapes(a.shape, b.shape)
    return a.broadcast(shape), b.broadcast(shape)


def _joined(a: _Curve, b: _Curve, join: Any, names: tuple[str, ...]) -> _Curve:
    names = *a.names, *b.names, *names
    return _Curve(a.root, lambda v: join(a.call(v), b.call(v)), names, tabled=bool(names))


def _tabulated(curve: _Curve, whole: Bounds | None = None) -> Value:
    """One table for all steps. On whole numbers it has an entry for each."""
    root, name = curve.root, " and ".join(dict.fromkeys(curve.names))
    if (bounds := root.whole_bounds) is None:
        return replace(elementwise([root], function=Function(name, curve.call)), curve=curve)
    scale, offset = root.scale.flat[0], root.offset.flat[0]
    function = Function(name, lambda codes: curve.call(codes * scale + offset), whole is not None)
    low, high = bounds
    result = elementwise(
        [root.bare], low=low, high=high, rounding=Rounding.FLOOR, function=function
    )
    if whole:
        root.draft.whole[len(root.draft.nodes)] = whole
    return replace(result, curve=curve)


def by_limits(
    x: Value, low: Reals, high: Reals, limit: Callable[[Value, float, float], Value]
) -> Value:
    """`limit` on each set of values that share their limits."""
    ends = np.stack([np.broadcast_to(end, x.shape).ravel() for end in (low, high)], axis=1)
    if is_uniform(ends[:, 0]) and is_uniform(ends[:, 1]):
        return limit(x, *ends[0].tolist())
    pairs, which = np.unique(ends, axis=0, return_inverse=True)
    parts = [limit(x.reshape(-1)[which == k], *pair) for k, pair in enumerate(pairs.tolist())]
    return _unsorted(rearranged(np.concatenate, parts), np.argsort(which, kind="stable"), x.shape)


def rearranged(move: Callable[[list[NDArray]], NDArray], operands: Sequence[Operand]) -> Any:
    """`move` picks from the values of several operands, which may be constants."""
    live = [x for x in operands if isinstance(x, Value)]
    if not live:
        return move([np.asarray(x) for x in operands])
    values = [x if isinstance(x, Value) else constant(live[0], x) for x in operands]
    atoms = np.asarray(move([x.atoms for x in values]))
    check_size(atoms.size)
    scale, offset = (np.asarray(move([getattr(x, n) for x in values])) for n in ("scale", "offset"))
    return Value(live[0].draft, atoms, scale, offset) if scale.any() else offset


def constant(beside: Value, values: ArrayLike) -> Value:
    """Any atom serves, with a scale of zero."""
    offset = np.asarray(values, np.float64)
    return Value(beside.draft, np.full(offset.shape, beside.atoms.flat[0]), 0 * offset, offset)


def elementwise(parts: Sequence[Value], **activation: Any) -> Value:
    """A node for the sum of `parts`, with the `activation` fields of a `FloatSum`."""
    draft, (order, shape) = parts[0].draft, _layout(parts)
    factors = np.stack([*(x.scale for x in parts), sum(x.offset for x in parts)])
    factors = factors.reshape(len(factors), -1)[:, order].reshape(len(factors), -1, shape[-1])
    if (factors != factors[:, :1]).any():
        shape, factors = (len(order),), factors.reshape(len(factors), 1, -1)
    terms = tuple(
        Term(draft.tensor(x.atoms.ravel()[order].reshape(shape)), scale.T[:, :1], groups=shape[-1])
        for x, scale in zip(parts, factors, strict=False)
    )
    node = FloatSum(shape=shape, terms=terms, biases=factors[-1, 0], **activation)
    whole = (node.low, node.high) if node.rounding and not node.function else None
    return _unsorted(draft.add(node, whole), order, parts[0].shape)


def _unsorted(value: Value, order: Codes, shape: tuple[int, ...]) -> Value:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return value.moved(lambda array: array.ravel()[places].reshape(shape))


def _layout(parts: Sequence[Value]) -> tuple[Codes, tuple[int, ...]]:
    """The order and the shape in which to store values like these: that of their source."""
    layouts = map(_own_layout, parts)
    return max(layouts, key=lambda layout: math.prod(layout[1][:-1]))


def _own_layout(x: Value) -> tuple[Codes, tuple[int, ...]]:
    draft, owners = x.draft, x.draft.owners(x.atoms)
    first = int(owners.flat[0])
    order = np.argsort(x.atoms, axis=None, kind="stable")
    if np.array_equal(x.atoms.ravel()[order], np.arange(*draft.starts[first : first + 2])):
        return order, draft.shape(first)
    tensors, which = np.unique(owners, return_inverse=True)
    counts = np.array([draft.shape(tensor)[-1] for tensor in tensors.tolist()])[which]
    starts = np.take(draft.starts, owners)
    channels, places = starts + (x.atoms - starts) % counts, np.arange(x.size).reshape(x.shape)
    for axis in reversed(range(x.ndim)):
        last = np.moveaxis(channels, axis, -1).reshape(-1, x.shape[axis])
        if (last == last[:1]).all():
            shape = [size for size in np.moveaxis(places, axis, -1).shape[:-1] if size > 1]
            return np.moveaxis(places, axis, -1).ravel(), (*shape, x.shape[axis])
    return places.ravel(), (x.size,)
