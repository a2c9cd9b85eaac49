"""A chip's own multipliers and memories, with the ports and timing of the portable ones."""

from collections.abc import Sequence

from amaranth.hdl import Module, ResetSignal, Signal, Value

from neurogate.boards.families import family_of
from neurogate.boards.memories import BankedRam, BankedRom, CellLutRam, LutRam
from neurogate.boards.multipliers import DspMultipliers, LogicMultipliers
from neurogate.plan.memory import RamShape, in_lut_ram
from neurogate.plan.target import Target
from neurogate.rtl.pipeline import local_copy
from neurogate.rtl.primitives import Multipliers, Primitives, Ram


class ChipPrimitives(Primitives):
    """If they are `marked`, each of the chip's cells has one of `stand_ins` beside it."""

    def __init__(self, target: Target, *, marked: bool = False) -> None:
        self._target, self._marked = target, marked

    def multipliers(
        self, *, count: int, a_bits: int, b_bits: int, in_logic: bool = False
    ) -> Multipliers:
        sizes = {"count": count, "a_bits": a_bits, "b_bits": b_bits}
        if not in_logic and (mode := self._target.dsp_mode(a_bits, b_bits)):
            return DspMultipliers(target=self._target, mode=mode, marked=self._marked, **sizes)
        return LogicMultipliers(**sizes)

    def ram(self, shape: RamShape, init: Sequence[int] = ()) -> Ram:
        if in_lut_ram(shape, self._target):
            if self._marked:
                return LutRam(shape=shape, init=init)
            return CellLutRam(target=self._target, shape=shape, init=init)
        return BankedRam(target=self._target, shape=shape, init=init, marked=self._marked)

    def preset_register(
        self, m: Module, init: int, data: Value, enable: Value, name: str
    ) -> Signal:
        """It takes `init` from LUTs until the first reset ends. Those can be set after routing."""
        if self._marked:
            return super().preset_register(m, init, data, enable, name)
        started = Signal(reset_less=True, name=f"{name}_started")
        m.d.sync += started.eq(started | ~ResetSignal())
        near, taken = local_copy(m, started, name=f"{name}_near"), Signal(len(data))
        for bit in range(len(data)):
            lut = family_of(self._target.family).preset(
                taken[bit], near, data[bit], init >> bit & 1
            )
            m.submodules[f"{name}_preset{bit}"] = lut
        return super().preset_register(m, 0, taken, enable | ~near, name)

    def look_up(self, m: Module, index: Value, rows: Sequence[int], bits: int) -> Value:
        """Our own flow infers the blocks. A plain `synth_ice40` would spoil their contents."""
        if not self._marked:
            return super().look_up(m, index, rows, bits)
        shape = RamShape(len(rows), bits)
        m.submodules.entries = rom = BankedRom(
            target=self._target, shape=shape, init=rows, marked=True
        )
        m.d.comb += rom.r_addr.eq(index)
        return rom.r_data


def primitives_for(target: Target) -> Primitives:
    return Primitives() if target.family == "portable" else ChipPrimitives(target)
