"""Trials of each fault at rising shares of the places that it can strike."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from neurogate.common import progress
from neurogate.frontend.faults.subject import Fault, Neuron, Subject
from neurogate.golden.design import Model
from neurogate.golden.formats import Codes

SHARES = {
    Fault.NEURONS: (0.02, 0.05, 0.1, 0.2, 0.3, 0.5),
    Fault.CONNECTIONS: (0.02, 0.05, 0.1, 0.2, 0.3, 0.5),
    Fault.BITS: (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1),
}


@dataclass(frozen=True)
class Point:
    """The quality over the trials with `count` faults, which is about `share` of the sites."""

    fault: Fault
    share: float
    count: int
    mean: float
    worst: float
    best: float


def _levels(subject: Subject) -> list[tuple[Fault, float, int]]:
    levels = ((f, share, round(share * subject.sites(f))) for f in Fault for share in SHARES[f])
    return [level for level in levels if level[2] > 0]


def _strike(subject: Subject, fault: Fault, count: int, trial: int, seed: int) -> Codes:
    """The sites of one trial, which no other trial's draws affect."""
    rng = np.random.default_rng([seed, list(Fault).index(fault), count, trial])
    return rng.choice(subject.sites(fault), count, replace=False)


def run_campaign(subject: Subject, trials: int, seed: int) -> tuple[Point, ...]:
    points, levels = [], _levels(subject)
    with progress.task("Trying faults", len(levels) * trials) as advance:
        for fault, share, count in levels:
            found = []
            for trial in range(trials):
                found.append(subject.quality(fault, _strike(subject, fault, count, trial, seed)))
                advance(1)
            points.append(Point(fault, share, count, sum(found) / trials, min(found), max(found)))
    return tuple(points)


def most_critical(subject: Subject, count: int) -> tuple[Neuron, ...]:
    with progress.task("Killing neurons one by one"):
        ranked = sorted(subject.single_deaths(), key=lambda one: (one.quality, -one.disturbance))
    return tuple(ranked[:count])


def sample_of_trials(subject: Subject, seed: int) -> Iterator[Model]:
    """The damaged design of the first trial at every other level, up to the heaviest."""
    for fault, _, count in _levels(subject)[::-2]:
        yield subject.damaged(fault, _strike(subject, fault, count, 0, seed))
