"""A proof by yosys's SAT solver, for every network and state of a small size."""

from itertools import combinations

import pytest
from amaranth.hdl import Array, Module, Mux, Signal, signed

from neurogate.common.errors import CheckFailed
from neurogate.common.yowasp import run_yosys
from neurogate.rtl.hopfield import HopfieldUnit, wants_flip
from neurogate.rtl.pipeline import wire
from neurogate.rtl.rtlil import to_rtlil

SIZE, BITS = 3, 2
CLEAR, THRESHOLDS, ROWS = 0, 1, 2
DECIDE = ROWS + SIZE + 1
CHECK = DECIDE + 2


def prove(folder, margin):
    """Units build their fields from any state, and any one of them then decides."""
    m = Module()
    free = Signal(SIZE * (SIZE + 1) // 2 * BITS + SIZE + 2)
    held, time, good = Signal.like(free), Signal(range(CHECK + 2)), Signal(name="good")
    m.d.sync += [time.eq(time + 1), held.eq(Mux(time == CLEAR, free, held))]
    state, chosen = held[:SIZE], held[SIZE : SIZE + 2]
    numbers = (held[k : k + BITS].as_signed() for k in range(SIZE + 2, len(held), BITS))
    biases, pairs = [next(numbers) for _ in range(SIZE)], list(combinations(range(SIZE), 2))
    weights = [[0] * SIZE for _ in range(SIZE)]
    for i, j in pairs:
        weights[i][j] = weights[j][i] = next(numbers)

    units = [HopfieldUnit(weight_bits=BITS, field_bits=BITS + 3) for _ in range(SIZE)]
    m.submodules += units
    flips, flipped = Signal(), Signal()
    wanted = Array(wants_flip(unit.field, state[k], margin) for k, unit in enumerate(units))
    m.d.comb += flips.eq((time == DECIDE) & (chosen < SIZE) & wanted[chosen])
    m.d.sync += flipped.eq(flipped | flips)
    source = wire(m, Mux(flips, chosen, time - ROWS), name="source", shape=2)
    for k, unit in enumerate(units):
        m.d.comb += [
            unit.weight.eq(Mux(time == THRESHOLDS, biases[k], Array(weights[k])[source])),
            unit.step.clear.eq(time == CLEAR),
            unit.step.add.eq((time < ROWS + SIZE) | flips),
            unit.step.double.eq(flips),
            unit.step.negate.eq((time > THRESHOLDS) & (state.bit_select(source, 1) == flips)),
        ]

    def energy(x):
        terms = [Mux(x[i] == x[j], -weights[i][j], weights[i][j]) for i, j in pairs]
        terms += [Mux(x[i], -biases[i], biases[i]) for i in range(SIZE)]
        return wire(m, sum(terms), name="energy", shape=signed(BITS + 5))

    after = wire(m, state ^ flipped << chosen, name="after")
    holds = energy(after) <= energy(state)
    for i, unit in enumerate(units):
        terms = (Mux(after[j], weights[i][j], -weights[i][j]) for j in range(SIZE))
        holds &= unit.field == sum(terms, biases[i])
    m.d.comb += good.eq((time != CHECK) | holds)
    (folder / "top.il").write_text(to_rtlil(m, ports=[free, good]))
    run_yosys(
        "read_rtlil top.il\nprep -flatten -top top\nopt -full\n"
        f"sat -verify -seq {CHECK + 1} -set rst 0 -set-init-zero -prove good 1",
        folder,
    )


def test_a_flip_never_raises_the_energy_and_leaves_the_fields_right(tmp_path):
    prove(tmp_path, margin=0)


def test_the_proof_fails_for_a_neuron_with_a_margin(tmp_path):
    with pytest.raises(CheckFailed, match="proof did fail"):
        prove(tmp_path, margin=1)
