"""What every engine's plan offers."""

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from neurogate.common.errors import InputError
from neurogate.golden.design import Model, Outcome, Runner
from neurogate.golden.formats import Codes
from neurogate.plan.layout import Layout, Region, Words, index_bits
from neurogate.plan.target import Resources, Target
from neurogate.plan.trial import Trial

HARDWARE_REVISION = 1
"""Part of every hardware identity. Raise it when an unchanged plan gives other behaviour."""
IDENTITY_BYTES = 8
LINKS = ("uart", "spi")


@dataclass(frozen=True)
class Constraints:
    """What the user asked of the hardware; None leaves the choice to the planner."""

    engine: str | None = None
    lanes: int | Literal["max"] | None = None
    mhz: float | None = None
    general: bool = False
    """A folded engine with every operation and all of the chip's memory."""
    settings: tuple[int, ...] | None = None
    """Another plan's `settings`: aim for that hardware, as when a board already holds it."""
    link: str | None = None
    """One of `LINKS`: how a host reaches a real or virtual board. No plan depends on it."""

    def __post_init__(self) -> None:
        if self.lanes not in (None, "max") and not (isinstance(self.lanes, int) and self.lanes > 0):
            raise InputError(f"lanes is a positive whole number or 'max', not {self.lanes!r}")
        if self.link not in (None, *LINKS):
            raise InputError(f"a host's link is {' or '.join(LINKS)}, not {self.link!r}")
        if self.mhz is not None and not 0 <= self.mhz <= 2000:
            raise InputError(f"a clock lies between 0 and 2000 MHz, not {self.mhz}")


def digest(value: Any) -> bytes:
    """A short hash of plain data, dataclasses and arrays."""
    return hashlib.sha256(json.dumps(value, default=_plain).encode()).digest()[:IDENTITY_BYTES]


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, np.ndarray) and value.dtype != object:  # objects' bytes are addresses
        return [value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return value.__name__ if callable(value) else value.tolist()


class Plan(ABC):
    """Plain data that fixes an engine's hardware and its cycle counts, and never a result."""

    engine: ClassVar[str]
    """`neurogate.plan.<engine>.plan` makes the plan, and `neurogate.rtl.<engine>.Engine` is it."""

    model: Model
    target: Target

    @property
    @abstractmethod
    def sample(self) -> Layout:
        """A row of sample codes on the input stream."""

    @property
    @abstractmethod
    def result(self) -> Layout:
        """A row of result codes on the output stream."""

    @property
    @abstractmethod
    def hardware(self) -> Any:
        """Plain data: all that the logic depends on, and nothing that can be loaded."""

    @property
    @abstractmethod
    def resources(self) -> Resources:
        """An estimate for the engine alone."""

    @property
    @abstractmethod
    def cycles_per_sample(self) -> float:
        """In a long unstalled run; typical, where it depends on the data."""

    @property
    @abstractmethod
    def latency_cycles(self) -> int:
        """From a lone sample's first beat through its result's last; typical, if data matters."""

    @abstractmethod
    def finish_cycles(self, golden: Outcome) -> Codes:
        """The cycle on which each result of the golden run ends, with no stalls, from idle.

        The cycle in which the first beat is offered counts as 1.
        """

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """The engine's own choices, such as lanes or stages, for reports."""

    @property
    def lanes(self) -> int | None:
        return self.summary().get("lanes")

    @property
    def regions(self) -> tuple[Region, ...]:
        """The map of the addressed port."""
        return ()

    def contents(self) -> dict[str, Codes]:
        """The rows to load, by region. Regions left out need no loading."""
        return {}

    @property
    def streams_from_flash(self) -> bool:
        """The engine reads `flash_words` for each sample. It then has no volatile region."""
        return False

    def flash_words(self) -> Words:
        """What the board's flash must hold from `FLASH_OFFSET` on. No port can load these."""
        return np.zeros(0, np.uint16)

    def contents_after(self, golden: Runner) -> dict[str, Codes]:
        """The regions that samples change, as they must stand after those that `golden` ran."""
        return {}

    def trials(self, rng: np.random.Generator, samples: int) -> Iterator[Trial]:
        """A board's self-test, in up to about that many `samples`. It must reach every lane."""
        yield self.own_trial(rng, samples)

    def own_trial(self, rng: np.random.Generator, samples: int) -> Trial:
        """The design itself, learning nothing, on extreme and random inputs."""
        codes, _ = self.model.probes(rng, max(2, samples))
        codes[3::2] >>= 3  # small ones saturate less
        return Trial("the design", self.contents(), codes, self.model.start().compute(codes).codes)

    @property
    def settings(self) -> tuple[int, ...]:
        """The 16-bit numbers from which the planner finds this hardware again."""
        return ()

    @property
    def counts_beats(self) -> bool:
        """Whether the length of a sample can be loaded, so that only the engine knows it."""
        return False

    def layer_use(self) -> dict[str, dict[str, Any]]:
        """By layer: its cycles, and the share of the lanes' time in them that does its products."""
        return {}

    def describe_layers(self) -> list[dict[str, Any]]:
        use = self.layer_use()
        return [row | use.get(row.get("name", ""), {}) for row in self.model.describe()]

    @property
    def rest_cycles(self) -> int:
        """Cycles after a result's last beat by which the engine is idle again."""
        return 2

    def patience(self, codes: Codes) -> int:
        """More cycles than can pass with no beat on either stream while these samples run."""
        return 4 * self.latency_cycles + 1000

    def region(self, name: str) -> Region:
        return {region.name: region for region in self.regions}[name]

    @property
    def stored_bits(self) -> int:
        return sum(region.rows * region.layout.bits for region in self.regions)

    @property
    def load_cycles(self) -> int:
        """About so many fill all regions through the addressed port."""
        return 2 * sum(region.rows * region.stride for region in self.regions)

    @property
    def address_bits(self) -> int:
        return index_bits(max((region.base + region.span for region in self.regions), default=0))

    @cached_property
    def hardware_id(self) -> bytes:
        return digest([HARDWARE_REVISION, self.engine, self.target.family, self.hardware])

    @cached_property
    def contents_id(self) -> bytes:
        loaded = [np.ascontiguousarray(rows) for rows in self.contents().values()]
        return digest([*loaded, self.flash_id.hex()] if self.streams_from_flash else loaded)

    @cached_property
    def flash_id(self) -> bytes:
        """Names `flash_words`; zeros where there are none."""
        return digest(self.flash_words()) if self.streams_from_flash else bytes(IDENTITY_BYTES)
