"""Logarithms, powers and sines in plain arithmetic, which LLVM vectorises. XLA calls the C library row by row.

Each result is within a few roundings of the true value at an argument within a few roundings of the given one.
"""

import math
from collections.abc import Callable

import numpy as np
from jax import Array, lax

_FRACTION_BITS = np.int64(52)
_ROOT_HALF = np.float64(math.sqrt(0.5)).view(np.int64)
_ATANH_SERIES = [2 / (2 * n + 1) for n in range(11)]
_SINE_SERIES = [(-1) ** n / math.factorial(2 * n + 1) for n in range(11)]
# These add up to π. All but the last are so short that their multiples are exact (Cody and Waite 1980).
_PARTS_OF_PI = (3.1415929794311523, -3.2584136988589307e-07, 1.078060505991553e-14, 6.564007085747001e-22)


def log(x: Array) -> Array:
    """k·log 2 + 2·atanh((m − 1)/(m + 1)), where x = 2^k·m and m lies between √½ and √2."""
    bits = lax.bitcast_convert_type(x, np.int64)
    k = lax.shift_right_arithmetic(bits - _ROOT_HALF, _FRACTION_BITS)
    m = lax.bitcast_convert_type(bits - lax.shift_left(k, _FRACTION_BITS), np.float64)
    s = (m - 1) / (m + 1)
    value = k.astype(np.float64) * math.log(2) + s * _series(_ATANH_SERIES, s * s)
    return _where(x > 0, _where(x < math.inf, value, x), _where(x == 0, -math.inf, math.nan))


def log1p(x: Array) -> Array:
    rounded = 1 + x
    lost = (x - (rounded - 1)) / rounded
    return log(rounded) + _where(lax.is_finite(lost), lost, 0.0)


def power(x: Array, y: Array) -> Array:
    size = _where((y == 0) | (lax.abs(x) == 1), 1.0, lax.exp(y * log(lax.abs(x))))
    return _where(x < 0, _where(lax.floor(y) == y, _sign_of_turn(y) * size, math.nan), size)


def sin(x: Array) -> Array:
    turns = lax.floor(x * (1 / math.pi) + 0.5)
    return _sign_of_turn(turns) * _sine_after(x, turns)


def cos(x: Array) -> Array:
    turns = lax.floor(x * (1 / math.pi))
    return -_sign_of_turn(turns) * _sine_after(x, turns + 0.5)


def _sine_after(x: Array, turns: Array) -> Array:
    """sin(x − π·turns), for an angle of at most a quarter circle."""
    for part in _PARTS_OF_PI:
        x = x - turns * part
    x = lax.clamp(np.float64(-1.6), x, np.float64(1.6))  # past 2^53 the angle is all rounding
    return x * _series(_SINE_SERIES, x * x)


def _sign_of_turn(whole: Array) -> Array:
    """(−1)^whole."""
    return 1 - 2 * (whole - 2 * lax.floor(whole / 2))


def _series(coefficients: list[float], x: Array) -> Array:
    total = lax.full_like(x, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def _where(condition: Array, if_true: Array | float, if_false: Array | float) -> Array:
    """jnp.where would be a call, which XLA cannot compile inside a reduction."""
    return lax.select(condition, *(lax.convert_element_type(value, np.float64) for value in (if_true, if_false)))


OPERATIONS: dict[str, Callable] = {
    "log": log,
    "log1p": log1p,
    "pow": power,
    "sin": sin,
    "cos": cos,
    "tan": lambda x: sin(x) / cos(x),
}
