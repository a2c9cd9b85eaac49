"""A gate-level simulator that runs 64 power-up states at once, one in each bit of a word."""

import re
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from neurogate.common.errors import CheckFailed
from neurogate.common.progress import task
from neurogate.golden.design import Outcome
from neurogate.golden.formats import Codes
from neurogate.plan.plan import Plan
from neurogate.sim import harness

POWER_UP_STATES = 64
_ONES = np.uint64(2**POWER_UP_STATES - 1)


class Gates:
    """An ASCII AIGER netlist. Its flip-flops start all low, all high, and 62 ways at random."""

    def __init__(self, aiger: str, seed: int = 0) -> None:
        header, *lines = aiger.splitlines()
        variables, *counts = map(int, header.split()[1:6])
        parts, start = [], 0
        for count, columns in zip(counts, (1, 2, 1, 3), strict=True):
            rows = [line.split()[:columns] for line in lines[start : start + count]]
            parts.append(np.array(rows, np.int64).reshape(count, columns))
            start += count
        inputs, self._flops, outputs, ands = parts

        places: dict[str, dict[int, int]] = defaultdict(dict)
        for line in lines[start:]:
            if (kind := line[:1]) in ("i", "o"):
                index, *names = line[1:].split()
                literal = (inputs if kind == "i" else outputs)[int(index), 0]
                for name, bit in re.findall(r"(\w+)(?:\[(\d+)\])?", " ".join(names)):
                    places[name][int(bit or 0)] = literal
        self._ports = {n: np.array([p[k] for k in sorted(p)]) for n, p in places.items()}

        depth = [0] * (variables + 1)
        for out, a, b in (ands >> 1).tolist():
            depth[out] = 1 + max(depth[a], depth[b])
        levels = np.array(depth)[ands[:, 0] >> 1]
        self._levels = [ands[levels == level].T.copy() for level in np.unique(levels)]

        # A literal and its negation are neighbours, so no gate has to invert.
        self._values = np.tile(np.array([0, _ONES], np.uint64), variables + 1)
        noise = np.random.default_rng(seed).integers(0, 2**62, len(self._flops), np.uint64)
        self._next = noise << np.uint64(2) | np.uint64(2)

    def _drive(self, literals: NDArray[np.int64], values: NDArray[np.uint64]) -> None:
        self._values[literals], self._values[literals + 1] = values, ~values

    def cycle(self, **inputs: int) -> None:
        """Clock the last cycle's values in, and settle on these inputs; others stay as they are."""
        self._drive(self._flops[:, 0], self._next)
        for name, value in inputs.items():
            if name in self._ports:
                bits = [value >> k & 1 for k in range(len(self._ports[name]))]
                self._drive(self._ports[name], np.array(bits, np.uint64) * _ONES)
        for out, a, b in self._levels:
            self._drive(out, self._values[a] & self._values[b])
        self._next = self._values[self._flops[:, 1]]

    def read(self, name: str) -> int:
        values = self._values[self._ports[name]]
        if ((values != 0) & (values != _ONES)).any():
            raise CheckFailed(f"in the gate-level netlist, {name} depends on power-up values")
        return int.from_bytes(np.packbits(values != 0, bitorder="little").tobytes(), "little")


def load_gates(gates: Gates, plan: Plan) -> None:
    """Write the plan's contents through the `bus_*` ports."""
    for name, rows in plan.contents().items():
        region = plan.region(name)
        for address, word in enumerate(region.words(rows).tolist(), region.base):
            for _ in range(harness.BUS_PATIENCE):
                gates.cycle(bus_valid=1, bus_write=1, bus_address=address, bus_w_data=word)
                if gates.read("bus_ready"):
                    break
            else:
                raise harness.bus_silent()
    for _ in range(harness.SETTLE_CYCLES):
        gates.cycle(bus_valid=0)


def stream_gates(gates: Gates, plan: Plan, codes: Codes, flags: Codes, smooth: int) -> Outcome:
    """Run samples through the AXI4-Stream ports, with random stalls after `smooth` results."""
    beats = [
        (int.from_bytes(beat.tobytes(), "little"), int(flag))
        for sample, flag in zip(plan.sample.pack(codes), flags, strict=True)
        for beat in sample
    ]
    rng, result, patience = np.random.default_rng(0), plan.result, plan.patience(codes)
    sent, cycle, last_beat, offered = 0, 0, 0, False
    received, finished = [], []
    with task("Simulating the gates", len(codes)) as advance:
        while len(finished) < len(codes):
            offers, ready = (len(finished) < smooth) | (rng.random(2) < 0.6)
            offered = offered or (sent < len(beats) and bool(offers))
            data, flag = beats[sent] if offered else (0, 0)
            handshake = {"s_axis_tvalid": int(offered), "m_axis_tready": int(ready)}
            gates.cycle(s_axis_tdata=data, s_axis_tuser=flag, **handshake)
            cycle += 1
            if offered and gates.read("s_axis_tready"):
                sent, offered, last_beat = sent + 1, False, cycle
            if gates.read("m_axis_tvalid") and ready:
                received.append(gates.read("m_axis_tdata").to_bytes(result.beat_bytes, "little"))
                last_beat = cycle
                if gates.read("m_axis_tlast"):
                    finished.append(cycle)
                    advance(1)
            if cycle - last_beat > patience or len(received) > len(codes) * result.beats:
                raise harness.fell_silent(len(finished), cycle)
    packed = np.frombuffer(b"".join(received), np.uint8).reshape(len(codes), result.beats, -1)
    return Outcome(result.unpack(packed), finished=np.array(finished))


def check_gates(aiger: str, plan: Plan, codes: Codes, flags: Codes, *, load: bool) -> None:
    """Raise unless one cycle of reset leads from any power-up state to the golden results."""
    gates, golden, smooth = Gates(aiger), plan.model.start().compute(codes, flags), len(codes) // 2
    gates.cycle(rst=1)
    gates.cycle(rst=0)
    if load:
        load_gates(gates, plan)
    got = stream_gates(gates, plan, codes, flags, smooth)
    for sample, column in np.argwhere(got.codes != golden.codes)[:1]:
        raise CheckFailed(
            f"the gate-level netlist gives {got.codes[sample, column]} for sample {sample}, "
            f"{plan.result.names()[column]}, and the golden model {golden.codes[sample, column]}"
        )
    assert got.finished is not None
    if not np.array_equal(got.finished[:smooth], plan.finish_cycles(golden)[:smooth]):
        raise CheckFailed("the gate-level netlist does not take the predicted cycles")
