"""Where words lie in a board's flash, and the cycles that an engine takes to stream them."""

from neurogate.plan.layout import Words

FLASH_OFFSET = 0x20000
"""In bytes: past the bitstream of a UP5K, the only chip whose designs read the flash."""
FLASH_OPEN_CYCLES = 512
"""From the reader's `start` to the first cycle in which it can begin a word."""
FLASH_WORD_CYCLES = 8
"""Four bits to each of the flash's clocks, which is half of the engine's."""
FLASH_LATENCY = 11
"""From the cycle that begins a word to the one that shows it."""
FLASH_MAX_MHZ = 80
"""Of the engine. Two cycles must cover the way to the flash and back, and 320 its waking."""


def flash_bytes(words: Words) -> bytes:
    """What the flash holds from `FLASH_OFFSET` on. It sends the highest bits first."""
    return words.astype(">u2").tobytes()
