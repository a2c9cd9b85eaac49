"""Fills the caches from the stream of `plan.folded.stream`."""

from collections.abc import Mapping

from amaranth.hdl import Cat, Module, Mux, Signal, Value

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
    left, in_move = Signal(OPERAND_BITS, reset_less=True), Signal()
    command, operand = word[OPERAND_BITS:WORD_BITS], word[:OPERAND_BITS]
    commanded, moving, moves = valid & ~in_move, valid & in_move, command[-1]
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
    named = {name: command[:-1] == CACHES.index(name) for name in caches}
    single = Cat(named[name] for name in caches if words[name] == 1).any()
    last = Cat(chosen[name] & (count == 1 or place[count - 2]) for name, count in words.items())
    with m.If(commanded):
        m.d.sync += [chosen[name].eq(named[name]) for name in caches]
    fewer = left - 1
    with m.If(valid):
        m.d.sync += [
            left.eq(Mux(in_move, fewer, operand)),
            in_move.eq(Mux(in_move, ~fewer[-1], moves)),
            place.eq(Mux(in_move & ~ends_row, place << 1, 1)),
            ends_row.eq(Mux(in_move, last.any(), single)),
        ]
    long = len(word) > WORD_BITS
    with m.If(valid & Mux(in_move, ends_row, moves if long else ~moves)):
        m.d.sync += row.eq(Mux(in_move, row + 1, word[WORD_BITS:] if long else operand))
    for name, ram in caches.items():
        lanes = (place[lane // ram.shape.written_lanes] for lane in range(ram.shape.lanes))
        m.d.comb += [
            ram.w_en.eq(Mux(moving & chosen[name], Cat(lanes), 0)),
            ram.w_addr.eq(row),
            ram.w_data.eq(word),
        ]
    return run
