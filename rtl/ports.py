"""The ports that all engines share."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from amaranth.hdl import Module, Shape, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from neurogate.golden.design import FLAG_BITS
from neurogate.golden.formats import Codes, Format
from neurogate.plan.layout import WORD_BITS, Field, Region
from neurogate.plan.plan import Plan
from neurogate.rtl.flash import FLASH_PINS, FlashPins
from neurogate.rtl.primitives import Primitives


def shape_of(format: Format) -> Shape:
    return Shape(format.bits, format.signed)


def struct_of(fields: tuple[Field, ...]) -> data.StructLayout:
    """Fields of several codes become arrays."""
    return data.StructLayout(
        {
            field.name: shape_of(field.format)
            if field.count == 1
            else data.ArrayLayout(shape_of(field.format), field.count)
            for field in fields
        }
    )


class Bus(wiring.PureInterface):
    valid: Signal
    write: Signal
    address: Signal
    w_data: Signal
    ready: Signal
    r_data: Signal


def bus_signature(address_bits: int) -> wiring.Signature:
    """The addressed port, as its master sees it.

    The master holds a request until `ready`, which lasts one cycle and comes with `r_data`. An
    engine serves a request only between samples.
    """
    return wiring.Signature(
        {
            "valid": Out(1),
            "write": Out(1),
            "address": Out(max(1, address_bits)),
            "w_data": Out(WORD_BITS),
            "ready": In(1),
            "r_data": In(WORD_BITS),
        }
    )


@dataclass(frozen=True)
class RowPort:
    """One region's whole rows. The engine drives `r_data` with row `row` while it grants."""

    row: Signal
    w_data: Signal
    w_en: Signal
    r_data: Signal


class EngineBase(wiring.Component):
    """Samples in on `i`, results out on `o` in the same order, and all else through `bus`.

    `i.payload` is `data`, one beat of `plan.sample`, and `flags`, the same on all beats of a
    sample. `o.payload` is one beat of `plan.result`. An engine with no regions ignores `bus`.
    `preload` names the regions whose memories start with the plan's contents; by default, all.
    `flash` is there only if the plan streams from flash, for the pins of a `QuadFlashReader`.
    """

    i: stream.Interface
    o: stream.Interface
    bus: Bus
    flash: FlashPins

    def __init__(
        self,
        plan: Plan,
        *,
        primitives: Primitives | None = None,
        preload: Collection[str] | None = None,
    ) -> None:
        self.plan: Any = plan
        self.primitives = primitives or Primitives()
        self._preload = preload
        self.last_beat = Signal()
        """If the plan `counts_beats`: the beat that is being taken ends its sample."""
        beat = data.StructLayout({"data": plan.sample.beat_bits, "flags": FLAG_BITS})
        super().__init__(
            {
                "i": In(stream.Signature(beat)),
                "o": Out(stream.Signature(plan.result.beat_bits)),
                "bus": In(bus_signature(plan.address_bits)),
            }
            | ({"flash": Out(FLASH_PINS)} if plan.streams_from_flash else {})
        )

    @abstractmethod
    def elaborate(self, platform: object) -> Module: ...

    def initial_rows(self, region: Region) -> list[int]:
        if self._preload is not None and region.name not in self._preload:
            return []
        rows = self._contents.get(region.name)
        return [] if rows is None else region.layout.integers(rows)

    def register_rows(self, m: Module, name: str, port: RowPort) -> list[Signal]:
        """A region in registers, which keep their values through a reset as memories do."""
        region = self.plan.region(name)
        register = self.primitives.preset_register
        return [
            register(m, value, port.w_data, port.w_en & (port.row == index), f"{name}{index}")
            for index, value in enumerate(self.initial_rows(region) or [0] * region.rows)
        ]

    @cached_property
    def _contents(self) -> dict[str, Codes]:
        return self.plan.contents()


def make_engine(
    plan: Plan, *, primitives: Primitives | None = None, preload: Collection[str] | None = None
) -> EngineBase:
    engine = import_module(f"neurogate.rtl.{plan.engine}").Engine
    return engine(plan, primitives=primitives, preload=preload)
