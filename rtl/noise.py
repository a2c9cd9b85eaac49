"""Twin of `golden.noise`."""

from typing import Any

from amaranth.hdl import Cat, Module, Value

from neurogate.golden.noise import (
    HALF_BITS,
    KEY_WORDS,
    LEFT_TURN,
    RIGHT_TURN,
    ROUNDS,
    round_constant,
)
from neurogate.rtl.pipeline import delay, wire

NOISE_LATENCY = ROUNDS


def noise_word(m: Module, seed: Any, stream: Any, place: Any, *, pipelined: bool = True) -> Value:
    """`noise(seed, stream, place)`, `NOISE_LATENCY` cycles later, or at once if not `pipelined`.

    Each argument is a value or a number. `seed` and `stream` must hold still meanwhile.
    """
    seed, stream, place = (wire(m, v, name="word", shape=32) for v in (seed, stream, place))
    key = Cat(seed, stream)
    y, x = place[:HALF_BITS], place[HALF_BITS:]
    for index in range(ROUNDS):
        keyed = x ^ key.word_select(index % KEY_WORDS, HALF_BITS) ^ round_constant(index)
        x = wire(m, keyed.rotate_right(RIGHT_TURN) + y, name=f"sum{index}", shape=HALF_BITS)
        y = wire(m, y.rotate_left(LEFT_TURN) ^ x, name=f"mix{index}")
        x, y = (delay(m, half, int(pipelined), name=f"round{index}") for half in (x, y))
    return Cat(y, x)
