"""Fills the caches from the stream of `plan.folded.stream`."""

from collections.abc import Mapping

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed

from neurogate.plan.folded.geometry import CACHES, Geometry
from neurogate.plan.folded.stream import OPERAND_BITS, Command
from neurogate.plan.layout import WORD_BITS
from neurogate.rtl.folded.sequencer import Sequencer
from neurogate.rtl.primitives import Ram


def fill_caches(
    m: Module,
    geometry: Geometry,
    sequencer: Sequencer,
    caches: Mapping[str, Ram],
    *,
    start: Value,
    valid: Value,
    word: Value,
) -> Signal:
    """Returns `run`: while it is high, the source begins further words."""
    left = Signal(signed(OPERAND_BITS + 1), init=-1)
    command, operand = word[OPERAND_BITS:WORD_BITS], word[:OPERAND_BITS]
    commanded, moving, moves = valid & left[-1], valid & ~left[-1], command[-1]
    done, wait = (commanded & (command == each) for each in (Command.DONE, Command.WAIT))

    run, waiting, ready = Signal(), Signal(), Signal()
    begins = start | sequencer.next_block
    m.d.comb += sequencer.weights_ready.eq(ready)
    m.d.sync += [
        ready.eq(done | ready & ~begins),
        waiting.eq(wait | waiting & ~sequencer.starved),
        run.eq(begins | waiting & sequencer.starved | run & ~done & ~wait),
    ]

    words = {name: geometry.row_words(name) for name in caches}
    chosen = {name: Signal(name=f"to_{name}", reset_less=True) for name in caches}
    place = Signal(max(words.values()), reset_less=True)
    row = Signal(range(geometry.datapath.cache_rows), reset_less=True)
    ends_row = Signal(reset_less=True)
    with m.If(commanded):
        named = {name: command[:-1] == CACHES.index(name) for name in caches}
        m.d.sync += [left.eq(Mux(moves, operand, -1)), place.eq(1)]
        m.d.sync += [chosen[name].eq(named[name]) for name in caches]
        m.d.sync += ends_row.eq(Cat(named[name] for name in caches if words[name] == 1).any())
        m.d.sync += row.eq(word[WORD_BITS:] if len(word) > WORD_BITS else Mux(moves, row, operand))
    with m.Elif(valid):
        m.d.sync += [left.eq(left - 1), place.eq(Mux(ends_row, 1, place << 1))]
        m.d.sync += ends_row.eq(
            Cat(
                chosen[name] & (count == 1 or place[count - 2]) for name, count in words.items()
            ).any()
        )
        with m.If(ends_row):
            m.d.sync += row.eq(row + 1)
    for name, ram in caches.items():
        lanes = (place[lane // ram.shape.written_lanes] for lane in range(ram.shape.lanes))
        m.d.comb += [
            ram.w_en.eq(Mux(moving & chosen[name], Cat(lanes), 0)),
            ram.w_addr.eq(row),
            ram.w_data.eq(word),
        ]
    return run
