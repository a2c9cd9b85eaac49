"""What goes with an exported module: its data sheet, its testbench and the testbench's vectors."""

import re
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from neurogate.golden.design import Outcome
from neurogate.golden.formats import Codes, Coding
from neurogate.plan.layout import Bytes, Layout
from neurogate.plan.plan import Plan

_TEST_CYCLES, _MOST_SAMPLES, _MOST_READS = 30_000, 64, 64

_MEANINGS = {
    "clk": "All logic uses its rising edge",
    "rst": "Synchronous, active high; one cycle is enough",
    "s_axis_tdata": "A beat of a sample",
    "s_axis_tuser": "The same on all beats of a sample. Bit 0: learn from it. Bit 1: reset the "
    "state first",
    "s_axis_tlast": "Ignored: beats are counted",
    "s_axis_tvalid": "A beat is offered",
    "s_axis_tready": "The beat can be taken",
    "m_axis_tdata": "A beat of a result",
    "m_axis_tlast": "The result's last beat",
    "m_axis_tvalid": "A beat is offered, and holds until it is taken",
    "m_axis_tready": "The beat can be taken",
    "bus_valid": "A request; hold it until `bus_ready`. It is served between samples",
    "bus_write": "Write, rather than read",
    "bus_address": "Of a 16-bit word",
    "bus_w_data": "The word to write",
    "bus_ready": "High for one cycle when the request is done",
    "bus_r_data": "The word that was read, while `bus_ready`",
    "x": "The sample",
    "sampling": "The edge that ends this cycle takes `x`",
    "y": "The latest result; all zeros from reset to the first",
    "updated": "The first cycle of a new `y`",
    "rst_n": "Synchronous, active low; one cycle is enough",
    "ena": "Ignored",
    "ui_in": "A byte of a sample; each beat goes lowest byte first",
    "uo_out": "A byte of a result, likewise",
    "uio_in": "Bit 0: `ui_in` is valid. Bit 1: ready for `uo_out`. Bit 3: reset the state first",
    "uio_out": "Bit 4: ready for `ui_in`. Bit 5: `uo_out` is valid. Bit 6: a result's last byte",
    "uio_oe": "Bits 4 to 7 are outputs",
}


def _cell(text: object) -> str:
    """Users' text stays text in a Markdown table."""
    return re.sub(r"([\\`*|<>\[\]&~]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))


def render(template: str, **facts: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["cell"] = _cell
    return environment.get_template(f"{template}.jinja").render(facts)


def trial_run(
    plan: Plan, cycles: int = _TEST_CYCLES, *, flags: bool = True
) -> tuple[Codes, Codes, Outcome]:
    """Extreme and random samples, their flags, and what the golden model makes of them."""
    count = int(np.clip(cycles // plan.cycles_per_sample, 2, _MOST_SAMPLES))
    codes, some_flags = plan.model.probes(np.random.default_rng(0), count)
    some_flags = some_flags * flags
    return codes, some_flags, plan.model.start().compute(codes, some_flags)


def is_steady(plan: Plan) -> bool:
    """Whether a lone sample takes the stated latency, whatever it is."""
    codes, _, _ = trial_run(plan)
    runs = (plan.model.start().compute(codes[k : k + 1]) for k in range(min(len(codes), 16)))
    return all(plan.finish_cycles(run)[0] == plan.latency_cycles for run in runs)


def _hex(words: Bytes, bits: int) -> str:
    """A line for each word of little-endian bytes."""
    digits = -(-bits // 4)
    return "".join(word[::-1].tobytes().hex()[-digits:] + "\n" for word in words)


def stream_bench(
    plan: Plan, name: str, *, has_flags: bool, has_bus: bool, tinytapeout: bool
) -> dict[str, str]:
    codes, flags, golden = trial_run(plan, flags=has_flags)
    sizes = (1, 1) if tinytapeout else (plan.sample.beat_bytes, plan.result.beat_bytes)
    samples = plan.sample.pack(codes).reshape(-1, sizes[0])
    results = plan.result.pack(golden.codes).reshape(-1, sizes[1])
    files = {
        "samples.hex": _hex(samples, 8 * sizes[0]),
        "expected.hex": _hex(results, 8 * sizes[1]),
    }
    words_per_sample, smooth = len(samples) // len(codes), len(codes) // 2
    if has_flags:
        files["flags.hex"] = "".join(f"{flag:x}\n" for flag in flags.repeat(words_per_sample))
    entries = _some_contents(plan) if has_bus else []
    if has_bus:
        files["contents.hex"] = "".join(entries)
    files[f"{name}_tb.v"] = render(
        "stream_tb.v",
        name=name,
        in_bits=8 * sizes[0],
        out_bits=8 * sizes[1],
        in_words=len(samples),
        out_words=len(results),
        words_per_sample=words_per_sample,
        words_per_result=len(results) // len(codes),
        smooth=smooth,
        smooth_cycles=None if tinytapeout else plan.finish_cycles(golden)[smooth - 1],
        patience=min(plan.patience(codes), 2**31 - 2),
        has_flags=has_flags,
        has_bus=has_bus,
        reads=len(entries),
        address_bits=max(1, plan.address_bits),
        tinytapeout=tinytapeout,
    )
    return files


def _some_contents(plan: Plan) -> list[str]:
    entries = []
    for name, rows in plan.contents().items():
        region = plan.region(name)
        words = region.words(rows)
        for place in range(0, len(words), len(words) // _MOST_READS | 1):
            entries.append(f"{region.base + place:08x}{words[place]:04x}\n")
    return entries


def timed_bench(plan: Plan, name: str, period: int) -> dict[str, str]:
    codes, _, golden = trial_run(plan, flags=False)
    count = int(np.clip(10 * _TEST_CYCLES // period, 2, len(codes)))

    def rows(layout: Layout, codes: Codes) -> str:
        return _hex(Layout(layout.fields, layout.bits).pack(codes[:count])[:, 0], layout.bits)

    bench = render(
        "timed_tb.v",
        name=name,
        in_bits=plan.sample.bits,
        out_bits=plan.result.bits,
        in_words=count,
        period=period,
        latency=plan.latency_cycles,
    )
    vectors = {
        "samples.hex": rows(plan.sample, codes),
        "expected.hex": rows(plan.result, golden.codes),
    }
    return {f"{name}_tb.v": bench, **vectors}


def datasheet(plan: Plan, **facts: Any) -> str:
    model = plan.model
    inputs = [c.name if c.category is None else f"{c.name} = {c.category}" for c in model.columns]
    outputs = getattr(model, "output", None), getattr(model, "output_names", ())
    return render(
        "datasheet.md",
        plan=plan,
        summary=", ".join(_cell(f"{key} {value}") for key, value in plan.summary().items()),
        meanings=_MEANINGS,
        layouts=[
            ("Sample", plan.sample, _code_rows(plan.sample, model.input, inputs)),
            ("Result", plan.result, _code_rows(plan.result, *outputs)),
        ],
        labels=[_cell(label) for label in getattr(model, "labels", ())],
        softmax=getattr(model, "softmax", False),
        **facts,
    )


def _code_rows(layout: Layout, coding: object, names: Any) -> list[tuple[Any, ...]]:
    """The first codes follow `coding` and `names`, where the design has them."""
    formats = [field.format for field in layout.fields for _ in range(field.count)]
    rows, low = [], 0
    for index, (name, format) in enumerate(zip(layout.names(), formats, strict=True)):
        step, offset = format.scale, 0.0
        if isinstance(coding, Coding) and index < coding.size:
            step, offset = float(coding.steps[index]), float(coding.offsets[index])
        title = _cell(names[index] if index < len(names) else name)
        rows.append((title, f"{low + format.bits - 1}:{low}", format, step, offset))
        low += format.bits
    return rows
