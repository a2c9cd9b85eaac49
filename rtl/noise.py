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
    keys = [key.word_select(i % KEY_WORDS, HALF_BITS) ^ round_constant(i) for i in range(ROUNDS)]
    y, x = place[:HALF_BITS], place[HALF_BITS:] ^ keys[0]
    for index, next_key in enumerate([*keys[1:], 0]):
        total = wire(m, x.rotate_right(RIGHT_TURN) + y, name=f"sum{index}", shape=HALF_BITS)
        # The next round's key goes in before the register, which then shares a cell with it.
        x = wire(m, total ^ next_key, name=f"keyed{index}")
        y = wire(m, y.rotate_left(LEFT_TURN) ^ total, name=f"mix{index}")
        x, y = (delay(m, half, int(pipelined), name=f"round{index}") for half in (x, y))
    return Cat(y, x)
