"""The functions of one value that models use, by the names that ONNX gives them."""

from collections.abc import Callable

import numpy as np
import scipy  # its `special` loads on first use
from numpy.typing import ArrayLike

from neurogate.frontend.float_graph import Function
from neurogate.frontend.importers.values import Operand, Unsupported, Value, is_uniform, rearranged
from neurogate.golden.activations import Activation
from neurogate.golden.formats import Reals
from neurogate.golden.rounding import Rounding


def _elu(x: Reals, alpha: float = 1.0) -> Reals:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


def _gelu(x: Reals, approximate: str = "none") -> Reals:
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    return x * scipy.special.ndtr(x)


_TABLES: dict[str, Callable[..., Reals]] = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Celu": lambda x, alpha=1.0: alpha * _elu(x / alpha),
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Elu": _elu,
    "Erf": lambda x: scipy.special.erf(x),
    "Erfc": lambda x: scipy.special.erfc(x),
    "Exp": np.exp,
    "Gelu": _gelu,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Log": np.log,
    "Mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "QuickGelu": lambda x, alpha=1.702: x * scipy.special.expit(alpha * x),
    "Reciprocal": np.reciprocal,
    "Selu": lambda x, alpha=1.6732632423543772, gamma=1.0507009873554805: gamma * _elu(x, alpha),
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Softplus": lambda x: np.logaddexp(0, x),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Swish": lambda x, alpha=1.0: x * scipy.special.expit(alpha * x),
    "Tan": np.tan,
}


def _table(name: str) -> Callable[..., Value]:
    return lambda x, **given: x.apply(Function(name.lower(), lambda v: _TABLES[name](v, **given)))


def leaky_relu(x: Value, alpha: float = 0.01) -> Value:
    return x.apply(
        Function("leaky relu", lambda v: np.where(v > 0, v, alpha * v), homogeneous=True)
    )


def prelu(x: Value, slopes: ArrayLike) -> Value:
    slopes = np.asarray(slopes)
    x = x.broadcast(np.broadcast_shapes(x.shape, slopes.shape))
    return leaky_relu(x, float(slopes.flat[0])) if is_uniform(slopes) else _two_sided(x, slopes)


def _two_sided(x: Value, slopes: ArrayLike) -> Value:
    """Exact, and with any slope for each channel, but on twice the neurons."""
    both = rearranged(np.stack, [x, -x]).clip(0, np.inf)
    return both[0] - both[1] * slopes


def power(x: Value, exponents: ArrayLike) -> Value:
    exponents = np.asarray(exponents, np.float64)
    if not is_uniform(exponents):
        raise Unsupported("has more than one exponent")
    x, exponent = x.broadcast(np.broadcast_shapes(x.shape, exponents.shape)), exponents.flat[0]
    return x if exponent == 1 else x.apply(Function(f"power {exponent:g}", lambda v: v**exponent))


def is_zero(x: Value) -> Value:
    return 1 - x.positive() - (-x).positive()


def where(condition: Operand, a: Operand, b: Operand) -> Operand:
    if isinstance(condition, Value):
        return (condition.margin and condition.margin.spliced(a, b)) or condition * (a - b) + b
    return rearranged(lambda arrays: np.where(condition, *arrays), [a, b])


FUNCTIONS: dict[str, Callable[..., Value]] = {name: _table(name) for name in _TABLES} | {
    "Abs": lambda x: _two_sided(x, -1.0),
    "Ceil": lambda x: x.round(Rounding.CEILING),
    "Floor": lambda x: x.round(Rounding.FLOOR),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: x.scaled(alpha, beta).clip(0, 1),
    "LeakyRelu": leaky_relu,
    "Neg": lambda x: -x,
    "Relu": lambda x: x.clip(0, np.inf),
    "Round": lambda x: x.round(Rounding.HALF_EVEN),
    "Sigmoid": lambda x: x.activate(Activation("sigmoid")),
    "Sign": Value.sign,
    "Tanh": lambda x: x.activate(Activation("tanh")),
    "ThresholdedRelu": lambda x, alpha=1.0: x * (x - alpha).positive(),
}
