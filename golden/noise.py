"""Random numbers as a function of a key and a place, never of the clock or the lane count.

The mixer is the add-rotate-xor round of the Speck32 cipher, with fewer rounds and no key
schedule. It is cheap in logic and in numpy, and it is no cryptography.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

ROUNDS = 10
HALF_BITS = 16
KEY_WORDS = 4
RIGHT_TURN, LEFT_TURN = 7, 2
XORSHIFT_BITS = 32
XORSHIFT_SHIFTS = (13, 17, 5)


def round_constant(index: int) -> int:
    """Multiples of the golden ratio: they keep a key and a place of zero from giving zero."""
    return 0x9E37 * (index + 1) & 0xFFFF


def noise(seed: ArrayLike, stream: ArrayLike, place: ArrayLike) -> NDArray[np.uint32]:
    """32 random bits for each place. The arguments have 32 bits each, and broadcast."""
    keys = [*_halves(seed), *_halves(stream)]
    y, x = _halves(place)
    for index in range(ROUNDS):
        x = x ^ (keys[index % KEY_WORDS] ^ np.uint16(round_constant(index)))
        # A product shifts left, and numpy vectorises it where it does not a 16-bit shift.
        x = (x >> RIGHT_TURN | x * np.uint16(1 << HALF_BITS - RIGHT_TURN)) + y
        y = (y >> HALF_BITS - LEFT_TURN | y * np.uint16(1 << LEFT_TURN)) ^ x
    words = np.asarray(x.astype(np.uint32) << HALF_BITS | y, np.uint32)
    return words.reshape(np.broadcast_shapes(*map(np.shape, (seed, stream, place))))


def _halves(words: ArrayLike) -> tuple[NDArray[np.uint16], NDArray[np.uint16]]:
    whole = np.atleast_1d(words).astype(np.uint32)
    return whole.astype(np.uint16), (whole >> HALF_BITS).astype(np.uint16)


def xorshift(words: NDArray[np.int64]) -> NDArray[np.int64]:
    """One step of Marsaglia's xorshift32, which visits every word but zero."""
    left, right, left_again = XORSHIFT_SHIFTS
    words = (words ^ words << left) & (2**XORSHIFT_BITS - 1)
    words = words ^ words >> right
    return (words ^ words << left_again) & (2**XORSHIFT_BITS - 1)
