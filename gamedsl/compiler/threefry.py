"""Random numbers as functions of a key and a count, by Threefry-2x32 (Salmon, Moraes, Dror and Shaw 2011).

jax.random splits and folds its keys, each time with a hash that XLA runs as a loop. Here a number takes one hash, which
the scalar form writes out.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import threefry_2x32

WORDS = 2.0**32
_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)
_KEY_INJECTIONS = 5


def standard(key: Array, step: Array, first: int, shape: tuple[int, ...], normal: bool) -> Array:
    """Standard normal or uniform numbers: those from `first` on, among the numbers of a key of two words and a step."""
    size = math.prod(shape)
    counts = jnp.concatenate([jnp.full(size, step), np.arange(first, first + size, dtype=np.uint32)])
    shares = (threefry_2x32(key, counts).astype(float).reshape(2, *shape) + 0.5) / WORDS
    shares = jnp.minimum(shares, 1 - jnp.finfo(shares.dtype).eps)  # in single precision it could round to 1
    return jnp.sqrt(-2 * jnp.log(shares[0])) * jnp.cos(2 * math.pi * shares[1]) if normal else shares[0]


def word(key0: Array, key1: Array, count0: Array, count1: Array, which: int) -> Array:
    """One of the hash's two words, with no loop. All words are held as floats, as in a tape."""
    a, b, *keys = (lax.convert_element_type(x, np.uint32) for x in (count0, count1, key0, key1))
    keys.append(keys[0] ^ keys[1] ^ _PARITY)
    a, b = lax.add(a, keys[0]), lax.add(b, keys[1])
    for turn in range(1, _KEY_INJECTIONS + 1):
        for bits in _ROTATIONS[(turn - 1) % 2]:
            a = lax.add(a, b)
            rotated = lax.bitwise_or(
                lax.shift_left(b, np.uint32(bits)), lax.shift_right_logical(b, np.uint32(32 - bits))
            )
            b = lax.bitwise_xor(a, rotated)
        a, b = lax.add(a, keys[turn % 3]), lax.add(b, lax.add(keys[(turn + 1) % 3], np.uint32(turn)))
    return lax.convert_element_type((a, b)[which], np.float64)
