"""How well a design survives dead neurons, cut connections and flipped weight bits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Unpack

import numpy as np

from neurogate import plots
from neurogate.common import progress
from neurogate.common.errors import CheckFailed, DoesNotFit, InputError
from neurogate.common.files import PathLike
from neurogate.frontend.data.datasets import Dataset, read_samples
from neurogate.frontend.data.sources import Data
from neurogate.frontend.faults.campaign import (
    SHARES,
    Point,
    most_critical,
    run_campaign,
    sample_of_trials,
)
from neurogate.frontend.faults.memory import MemorySubject
from neurogate.frontend.faults.network import NetworkSubject, hidden_layers
from neurogate.frontend.faults.subject import Fault, Neuron, Subject
from neurogate.frontend.hopfield.patterns import read_probes
from neurogate.golden.design import Flag, Model
from neurogate.golden.graph import Graph
from neurogate.golden.hopfield import Hopfield
from neurogate.golden.learner import network_of
from neurogate.verbs.guard import guarded
from neurogate.verbs.hardware import Hardware, read_options
from neurogate.verbs.record import DesignRecord

MAX_SAMPLES = 2000
MAX_TRIALS = 10_000
_FEWEST_SAMPLES = 50
_CAMPAIGN_WORK, _VALUE_WORK, _STEP_WORK = 2**38, 32, 2**17  # in products
_CRITICAL = 10
_REPLAYED_SAMPLES = 8


@dataclass(frozen=True)
class FaultReport:
    measure: str
    undamaged: float
    samples: int
    trials: int
    curves: tuple[Point, ...]
    critical: tuple[Neuron, ...]
    """The neurons whose death alone costs most, the worst first."""
    replayed: int
    """Damaged designs that ran in hardware too, and gave the golden model's codes there."""

    def loss(self, fault: Fault | str, share: float) -> float:
        """The mean quality lost at one of the campaign's levels."""
        for point in self.curves:
            if (point.fault, point.share) == (fault, share):
                return self.undamaged - point.mean
        raise InputError(f"the campaign had no trial with {share:.2%} {fault}")

    def plot(self, path: PathLike) -> None:
        """Quality against damage, as PNG, SVG or PDF."""
        with plots.drawing(path, 11, 3.6) as figure:
            for axes, fault in zip(figure.subplots(1, 3, sharey=True), Fault, strict=True):
                points = [point for point in self.curves if point.fault == fault]
                percent = [100 * point.share for point in points]
                worst, best = [p.worst for p in points], [p.best for p in points]
                axes.axhline(self.undamaged, color="grey", linestyle="--", label="undamaged")
                axes.plot(percent, [point.mean for point in points], "o-", label="mean")
                axes.fill_between(percent, worst, best, alpha=0.2, label="worst to best")
                axes.set_xlabel(f"{fault} (%)")
                if fault == Fault.BITS and points:
                    axes.set_xscale("log")
            first = figure.axes[0]
            first.set_ylabel(self.measure)
            first.set_ylim(max(-1, first.get_ylim()[0]), 1.02)
            first.legend(loc="lower left")


@guarded
def faults(
    design: DesignRecord,
    data: Data,
    *,
    trials: int = 20,
    seed: int = 0,
    on: str = "sim",
    plot: PathLike | None = None,
    **hardware: Unpack[Hardware],
) -> FaultReport:
    """Run seeded fault campaigns on the golden model, and replay some of them `on` hardware.

    `on="golden"` skips the replay. A replay that differs is a `CheckFailed`.
    """
    from neurogate.sim.backends import check_place

    if check_place(on) == "board":
        raise InputError("faults are replayed in simulation; use sim, amaranth, netlist or virtual")
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(f"--trials takes a number from 1 to {MAX_TRIALS:,}, not {trials}")
    if plot is not None:
        plots.check_picture(plot)
    subject = _subject(design, data, trials, seed)
    replayed = 0
    if check_place(on) != "golden":
        replayed = _replay(subject, sample_of_trials(subject, seed), check_place(on), hardware)
    report = FaultReport(
        measure=subject.measure,
        undamaged=subject.quality(Fault.CONNECTIONS, np.zeros(0, np.int64)),
        samples=len(subject.codes),
        trials=trials,
        curves=run_campaign(subject, trials, seed),
        critical=most_critical(subject, _CRITICAL),
        replayed=replayed,
    )
    if plot is not None:
        report.plot(plot)
    return report


def _subject(design: DesignRecord, data: Data, trials: int, seed: int) -> Subject:
    model = design.model
    if isinstance(model, Hopfield):
        return MemorySubject(
            model, _some(Dataset(read_probes(data, model).codes), MAX_SAMPLES, seed)
        )
    samples = read_samples(data, model, design.report.get("target"))
    network = network_of(model)
    assert isinstance(network, Graph)
    if network.kind == "circuit":
        raise InputError("fault campaigns are for networks and Hopfield memories, not circuits")
    count = _affordable(network, trials)
    if network.has_state:  # its rows are steps
        return NetworkSubject(network, samples.take(slice(count)))
    return NetworkSubject(network, _some(samples, count, seed))


def _some(samples: Dataset, count: int, seed: int) -> Dataset:
    if len(samples.x) <= count:
        return samples
    return samples.take(np.random.default_rng(seed).permutation(len(samples.x))[:count])


def _affordable(network: Graph, trials: int) -> int:
    """Samples. Only in a dense chain does a neuron's death cost less than a whole run."""
    if network.is_dense_chain:
        return MAX_SAMPLES
    neurons = sum(layer.channels for layer in hidden_layers(network).values())
    work = sum(layer.size * (layer.fan_in + _VALUE_WORK) for layer in network.layers)
    work += _STEP_WORK * len(network.nodes) * network.has_state
    runs = neurons + trials * sum(map(len, SHARES.values()))
    return int(np.clip(_CAMPAIGN_WORK // (work * runs), _FEWEST_SAMPLES, MAX_SAMPLES))


def _replay(subject: Subject, damaged: Iterable[Model], on: str, hardware: Hardware) -> int:
    """Each damaged design's weights go into the hardware that was made for the sound one."""
    from neurogate.boards.chip import Chip
    from neurogate.sim.backends import plan_for, simulate

    board, constraints = read_options(**hardware)
    models = list(damaged)
    constraints = replace(constraints, engine=constraints.engine or subject.model.engines[0])
    sound = plan_for(subject.model, board, constraints)
    codes = subject.codes[:: max(1, len(subject.codes) // _REPLAYED_SAMPLES)][:_REPLAYED_SAMPLES]
    afresh = (
        (np.arange(len(codes)) == 0) * np.int64(Flag.RESET)
        if isinstance(subject.model, Graph)
        else None
    )
    chip = simulate(sound, on, board, samples=len(models) * len(codes))
    with chip, progress.task("Replaying", len(models)) as advance:
        for model in models:
            try:
                plan = plan_for(model, board, replace(constraints, settings=sound.settings or None))
            except DoesNotFit:  # the damage has made a number wider
                plan = plan_for(model, board, constraints)
            if plan.hardware_id == sound.hardware_id:
                loaded = Chip(plan, chip.port)
                loaded.load()
                got = loaded.compute(codes, afresh).codes
            else:  # the weights are part of the logic
                with simulate(plan, on, board, samples=len(codes)) as rebuilt:
                    got = rebuilt.compute(codes).codes
            if wrong := np.count_nonzero(got != model.start().compute(codes).codes):
                raise CheckFailed(
                    f"a damaged design gave {wrong} codes on '{on}' that differ from the golden "
                    "model's; `neurogate verify` checks the undamaged one"
                )
            advance(1)
    return len(models)
