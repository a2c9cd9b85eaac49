"""How rows of codes lie in the beats of a stream or the words of a memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from neurogate.golden.formats import Codes, Format

Bytes = NDArray[np.uint8]
Words = NDArray[np.uint16]

WORD_BITS = 16
"""The width of the addressed port."""
_BLOCK_BYTES = 2**16  # moved at a time, so that their bits stay in the processor's cache


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def index_bits(count: int) -> int:
    """The bits that tell `count` things apart."""
    return max(count - 1, 0).bit_length()


@dataclass(frozen=True)
class Field:
    name: str
    format: Format
    count: int = 1
    inverted: int = 0
    """These bits of each code travel inverted."""

    @property
    def bits(self) -> int:
        return self.format.bits * self.count


@dataclass(frozen=True)
class Layout:
    """A row's fields, packed from bit 0 up and cut into beats; zeros pad the last beat."""

    fields: tuple[Field, ...]
    beat_bits: int

    @cached_property
    def bits(self) -> int:
        return sum(field.bits for field in self.fields)

    @cached_property
    def count(self) -> int:
        """Codes in a row."""
        return sum(field.count for field in self.fields)

    @cached_property
    def beats(self) -> int:
        return ceil_div(self.bits, self.beat_bits)

    @cached_property
    def beat_bytes(self) -> int:
        return ceil_div(self.beat_bits, 8)

    def names(self) -> list[str]:
        """A name for each code of a row."""
        return [
            field.name if field.count == 1 else f"{field.name}[{index}]"
            for field in self.fields
            for index in range(field.count)
        ]

    def pack(self, codes: Codes) -> Bytes:
        """Rows of codes as little-endian bytes, of shape (rows, beats, bytes per beat)."""
        raw = np.ascontiguousarray(self._invert(codes), "<i8").view(np.uint8)
        return _move_bits(raw, *self._wiring[0]).reshape(len(codes), self.beats, self.beat_bytes)

    def unpack(self, beats: Bytes) -> Codes:
        raw = beats.reshape(len(beats), self.beats * self.beat_bytes)
        return self._invert(_move_bits(raw, *self._wiring[1]).view("<i8"))

    def _invert(self, codes: Codes) -> Codes:
        return codes if self._inverted is None else codes ^ self._inverted

    @cached_property
    def _inverted(self) -> Codes | None:
        masks = np.repeat([f.inverted for f in self.fields], [f.count for f in self.fields])
        return masks if masks.any() else None

    def integers(self, codes: Codes) -> list[int]:
        """Each row as one integer."""
        whole = Layout(self.fields, self.bits)
        return [int.from_bytes(row.tobytes(), "little") for row in whole.pack(codes)]

    @cached_property
    def _wiring(self) -> tuple[tuple[Codes, Bytes], tuple[Codes, Bytes]]:
        """For packing and for unpacking: where each bit comes from, and a mask of those in use."""
        counts = [field.count for field in self.fields]
        widths = np.repeat([field.format.bits for field in self.fields], counts)[:, np.newaxis]
        signed = np.repeat([field.format.signed for field in self.fields], counts)[:, np.newaxis]
        bit = np.arange(64)
        # Bits past a code's width repeat its top one, which extends the sign.
        in_row = np.cumsum(widths, axis=0) - widths + np.minimum(bit, widths - 1)
        in_beats = in_row // self.beat_bits * 8 * self.beat_bytes + in_row % self.beat_bits
        own = bit < widths
        sources = np.full(self.beats * 8 * self.beat_bytes, -1)
        sources[in_beats[own]] = np.flatnonzero(own)
        packing = sources, np.packbits(sources >= 0, bitorder="little")[np.newaxis]
        return packing, (
            in_beats.reshape(-1),
            np.packbits(own | signed, bitorder="little")[np.newaxis],
        )


def _move_bits(rows: Bytes, sources: Codes, mask: Bytes) -> Bytes:
    count, size = rows.shape
    if count > 1 and count > (step := 1 + _BLOCK_BYTES // max(size, mask.size)):
        blocks = (rows[start : start + step] for start in range(0, count, step))
        return np.concatenate([_move_bits(block, sources, mask) for block in blocks])
    bits = np.unpackbits(rows, 1, None, "little").take(sources, 1)
    return np.packbits(bits, None, "little").reshape(count, mask.size) & mask


@dataclass(frozen=True)
class Region:
    """Rows behind the addressed port. Word `w` of row `r` is at `base + r * stride + w`.

    A row is stored when its last word is written, so its words are written in order. Words past
    the end of a row, up to the stride, are ignored and read as zero.
    """

    name: str
    fields: tuple[Field, ...]
    rows: int
    volatile: bool = False
    """It lives in memory that a bitstream cannot fill, so it is loaded after power-up."""
    base: int = 0

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.fields, WORD_BITS)

    @property
    def stride(self) -> int:
        return 1 << index_bits(self.layout.beats)

    @property
    def span(self) -> int:
        """Addresses that the region takes up: a power of two, to which `base` is aligned."""
        return self.stride << index_bits(self.rows)

    def words(self, codes: Codes) -> Words:
        """Rows of codes as the words of consecutive addresses."""
        words = np.zeros((len(codes), self.stride), np.uint16)
        words[:, : self.layout.beats] = self.layout.pack(codes).view("<u2")[:, :, 0]
        return words.reshape(-1)

    def codes(self, words: Words) -> Codes:
        used = words.reshape(-1, self.stride)[:, : self.layout.beats, np.newaxis]
        return self.layout.unpack(used.astype("<u2", order="C").view(np.uint8))


def place_regions(regions: Iterable[Region]) -> tuple[Region, ...]:
    """Give each region a base. Largest first keeps them aligned with no gaps."""
    placed, base = [], 0
    for region in sorted(regions, key=lambda region: -region.span):
        placed.append(Region(region.name, region.fields, region.rows, region.volatile, base))
        base += region.span
    return tuple(placed)
