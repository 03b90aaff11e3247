"""Emits a tape as JAX operations over one batch-wide array per scalar.

Left to itself, XLA for CPUs gives each output a loop of its own and repeats the work that outputs share. The one thing
that it compiles to a single vectorised loop with many outputs is a reduction of several arrays. So the tape becomes the
combining function of a reduction over an axis of length one: the elements are the inputs that differ from row to row,
and the initial values are those that all rows share. That runs, and compiles, several times faster.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gamedsl.compiler.tape import OPERATIONS, Instruction, Tape
from gamedsl.compiler.trace import float64

_SPECIAL: dict[str, Callable] = {
    "constant": np.float64,
    "power": lax.integer_pow,
    **{name: getattr(lax, f"bitwise_{name}") for name in ("and", "or", "not")},
}
LAX = {name: _SPECIAL.get(name) or getattr(lax, name) for name in OPERATIONS}

# The algebraic simplifier takes a reduction of one element for that element. The tape is simplified already.
FUSED_OPTIONS = {"xla_disable_hlo_passes": "algsimp", "xla_cpu_prefer_vector_width": 512}


def fused(tape: Tape, varying: Mapping[int, Array], uniform: Mapping[int, Array], width: int) -> Sequence[Array]:
    """The tape's outputs for `width` rows, in one loop. The inputs that it uses are given by position."""
    count = max(len(varying), len(uniform), len(tape.outputs), 2)

    def padded(values: Any, filler: Any) -> list:
        return [*values, *[filler] * (count - len(values))]

    def combine(initial: list[Array], elements: list[Array]) -> list[Array]:
        given = dict(zip(uniform, initial, strict=False)) | dict(zip(varying, elements, strict=False))
        return padded(tape.evaluate(LAX, map(given.get, range(tape.inputs))), np.float64(0))

    columns = [lax.reshape(column, (1, width)) for column in varying.values()]
    columns = padded(columns, columns[0] if columns else lax.full((1, width), 0.0))
    results = lax.reduce(columns, padded(uniform.values(), np.float64(0)), combine, (0,))
    # The barrier uses every result. StableHLO's pass that prunes unused ones can crash on a reduction like this.
    return lax.optimization_barrier(results)[: len(tape.outputs)]


def plain(tape: Tape, varying: Mapping[int, Array], uniform: Mapping[int, Array], width: int) -> Sequence[Array]:
    """The same as `fused`, leaving the fusion to XLA."""

    def row(given: dict[int, Array]) -> list[Array]:
        return tape.evaluate(LAX, map({**uniform, **given}.get, range(tape.inputs)))

    return [jnp.asarray(column) for column in jax.vmap(row, axis_size=width)(dict(varying))]


@cache
def fuses(device: Any) -> bool:
    """Whether `fused` is right here. XLA promises it only for associative functions, so we try one that is not."""
    if device.platform != "cpu":
        return False
    difference = Tape(2, (Instruction("sub", (0, 1)),), (2, 0), (), (), None)
    row, shared = np.arange(8.0), np.float64(0.5)
    with float64(), jax.default_device(device):
        trial = jax.jit(lambda x, y: fused(difference, {0: x}, {1: y}, len(row))).lower(row, shared)
        results = trial.compile(FUSED_OPTIONS | {"xla_backend_optimization_level": 0})(row, shared)
    return np.array_equal(results, [row - shared, row])
