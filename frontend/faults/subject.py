"""What a fault campaign needs of a design."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from neurogate.golden.design import Model
from neurogate.golden.formats import Codes


class Fault(StrEnum):
    NEURONS = "dead neurons"
    CONNECTIONS = "cut connections"
    BITS = "flipped weight bits"


@dataclass(frozen=True)
class Neuron:
    """The effect of one neuron's death; `index` counts from 0."""

    layer: str
    index: int
    quality: float
    disturbance: float
    """How far the outputs move, as a share of their spread; for a memory, the fields."""


class Subject(ABC):
    """A design with the samples to judge it by. A damaged design has only other weights."""

    model: Model
    codes: Codes
    measure: str
    """The name of the quality."""

    @abstractmethod
    def sites(self, fault: Fault) -> int:
        """How many places the fault can strike."""

    @abstractmethod
    def damaged(self, fault: Fault, sites: Codes) -> Model: ...

    @abstractmethod
    def quality(self, fault: Fault, sites: Codes) -> float: ...

    @abstractmethod
    def single_deaths(self) -> Iterator[Neuron]: ...


def flip_bits(weights: Codes, bits: int, sites: Codes) -> Codes:
    """Site `s` is bit `s % bits` of weight `s // bits`, in two's complement."""
    flipped = weights.ravel().copy()
    places, positions = np.divmod(sites, bits)
    np.bitwise_xor.at(flipped, places, np.where(positions == bits - 1, -1, 1) << positions)
    return flipped.reshape(weights.shape)
