"""A chip's multipliers, in its DSPs or in its logic."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value, signed

from neurogate.boards.families import family_of
from neurogate.boards.families.family import widen
from neurogate.plan.target import DspMode, Target
from neurogate.rtl import stand_ins
from neurogate.rtl.pipeline import delay, wire
from neurogate.rtl.primitives import Multipliers

_ROWS_PER_STAGE = 4
"""Rows of a long multiplication that one cycle has time to add."""


class DspMultipliers(Multipliers):
    """Each DSP has its input and output registers on, and a register in the fabric behind."""

    def __init__(
        self, *, target: Target, mode: DspMode, marked: bool = False, **sizes: int
    ) -> None:
        self._family, self._mode, self._marked = family_of(target.family), mode, marked
        super().__init__(**sizes)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bits, products = self._mode.bits, self._mode.products
        for first in range(0, self.count, products):
            lanes = range(first, min(first + products, self.count))
            a, b = (
                widen(
                    Cat(wire(m, x[n], name="operand", shape=signed(bits)) for n in lanes),
                    bits * products,
                )
                for x in (self.a, self.b)
            )
            p = Signal(2 * bits * products, name=f"dsp{first}")
            self._family.dsp(m, self._mode, a, b, p)
            if self._marked:
                m.submodules += stand_ins.multiplier(a, b, p, products=products)
            held = self._shielded(m, p) if self._marked else None
            for place, lane in enumerate(lanes):
                span = slice(2 * bits * place, 2 * bits * place + self.a_bits + self.b_bits)
                product = delay(m, p[span], name=f"product{lane}") if held is None else held[span]
                m.d.comb += self.p[lane].eq(product)
        return m

    @staticmethod
    def _shielded(m: Module, p: Signal) -> Signal:
        """The register behind a DSP, for a flow that is not ours.

        `synth_ice40 -dsp` sets up every SB_MAC16 anew, as a plain multiplier, unless all of it
        feeds one register with a synchronous reset. `rst` may be tied off, so this has its own.
        """
        starting = Signal(init=1, reset_less=True)
        held = Signal(len(p), reset_less=True, name=f"{p.name}_held")
        m.d.sync += [starting.eq(0), held.eq(Mux(starting, 0, p))]
        return held


class LogicMultipliers(Multipliers):
    """Long multiplication: the operands, then sums of a few rows each, then the sum of those."""

    def elaborate(self, platform: object) -> Module:
        m = Module()
        a, b = delay(m, self.a, name="a"), delay(m, self.b, name="b")
        long, short = (a, b) if self.a_bits >= self.b_bits else (b, a)
        for lane in range(self.count):
            parts = [
                delay(m, _add_rows(m, long[lane], short[lane], first), name=f"part{lane}")
                for first in range(0, len(short[lane]), _ROWS_PER_STAGE)
            ]
            shift = _ROWS_PER_STAGE
            while len(parts) > 1:
                pairs = zip(parts[::2], parts[1::2], strict=False)
                sums = [_add_shifted(m, low, high, shift) for low, high in pairs]
                parts, shift = sums + parts[2 * len(sums) :], 2 * shift
            product = wire(m, parts[0], name="sum", shape=self.p[lane].shape())
            m.d.comb += self.p[lane].eq(delay(m, product, name=f"product{lane}"))
        return m


def _add_rows(m: Module, a: Value, b: Value, first: int) -> Value:
    """`a` times a few bits of `b`. An adder and the choice to skip it share their LUTs."""
    done, running = [], Const(0, signed(len(a)))
    for row in range(first, min(first + _ROWS_PER_STAGE, len(b))):
        total = running - a if row == len(b) - 1 else running + a
        total = wire(m, Mux(b[row], total, running), name="row")
        done.append(total[0])
        running = total[1:].as_signed()
    return Cat(*done, running).as_signed()


def _add_shifted(m: Module, low: Value, high: Value, shift: int) -> Value:
    upper = wire(m, low[shift:].as_signed() + high, name="upper", shape=high.shape())
    return Cat(low[:shift], upper).as_signed()
