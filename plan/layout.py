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

    @property
    def bits(self) -> int:
        return self.format.bits * self.count

    @property
    def _container(self) -> np.dtype:
        return np.dtype(f"<u{1 << index_bits(ceil_div(self.format.bits, 8))}")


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

    @property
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
        rows = len(codes)
        bits = np.zeros((rows, self.beats * self.beat_bits), np.uint8)
        for field, columns, place in self._places:
            raw = codes[:, columns].astype(field._container, order="C").view(np.uint8)
            spread = np.unpackbits(raw, axis=1, bitorder="little")
            spread = spread.reshape(rows, field.count, 8 * field._container.itemsize)
            bits[:, place] = spread[:, :, : field.format.bits].reshape(rows, field.bits)
        return _gather(bits.reshape(rows, self.beats, self.beat_bits), self.beat_bytes)

    def unpack(self, beats: Bytes) -> Codes:
        rows = len(beats)
        bits = np.unpackbits(beats.reshape(-1), bitorder="little")
        bits = bits.reshape(rows, self.beats, 8 * self.beat_bytes)[:, :, : self.beat_bits]
        bits = bits.reshape(rows, self.beats * self.beat_bits)
        codes = np.empty((rows, self.count), np.int64)
        for field, columns, place in self._places:
            spread = bits[:, place].reshape(rows, field.count, field.format.bits)
            raw = _gather(spread, field._container.itemsize).view(field._container)[:, :, 0]
            sign = -field.format.low
            codes[:, columns] = (raw.astype(np.int64) ^ sign) - sign
        return codes

    def integers(self, codes: Codes) -> list[int]:
        """Each row as one integer."""
        whole = Layout(self.fields, self.bits)
        return [int.from_bytes(row.tobytes(), "little") for row in whole.pack(codes)]

    @cached_property
    def _places(self) -> list[tuple[Field, slice, slice]]:
        places, column, bit = [], 0, 0
        for field in self.fields:
            places.append(
                (field, slice(column, column + field.count), slice(bit, bit + field.bits))
            )
            column, bit = column + field.count, bit + field.bits
        return places


def _gather(bits: Bytes, size: int) -> Bytes:
    """Pack the last axis into `size` bytes. One flat call is far faster than one along an axis."""
    if bits.shape[-1] != 8 * size:
        padded = np.zeros((*bits.shape[:-1], 8 * size), np.uint8)
        padded[..., : bits.shape[-1]] = bits
        bits = padded
    return np.packbits(bits, bitorder="little").reshape(*bits.shape[:-1], size)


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
