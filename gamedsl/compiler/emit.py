"""Emits a tape as JAX operations over one batch-wide array per scalar.

Left to itself, XLA for CPUs gives each output a loop of its own and repeats the work that outputs share. The one thing
that it compiles to a single vectorised loop with many outputs is a reduction of several arrays. So the tape becomes the
combining function of a reduction over an axis of length one: the elements are the inputs that differ from row to row,
and the initial values are those that all rows share. That runs, and compiles, several times faster.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from gamedsl.compiler import threefry, vector_math
from gamedsl.compiler.tape import OPERATIONS, THREEFRY, Instruction, Tape
from gamedsl.compiler.trace import float64


def _truth(x: Array) -> Array:
    return x if x.dtype == bool else lax.ne(x, np.float64(0))


_SPECIAL: dict[str, Callable] = {
    "constant": np.float64,
    "power": lax.integer_pow,
    THREEFRY: threefry.word,
    # A truth value that was computed in an earlier loop arrives as 0 or 1.
    "select": lambda condition, *branches: lax.select(_truth(condition), *branches),
    "and": lambda a, b: lax.bitwise_and(_truth(a), _truth(b)),
    "or": lambda a, b: lax.bitwise_or(_truth(a), _truth(b)),
    "not": lambda a: lax.bitwise_not(_truth(a)),
}
LAX: dict[str, Callable] = {name: _SPECIAL.get(name) or getattr(lax, name) for name in (*OPERATIONS, THREEFRY)}

STAGE_SIZE = 1500  # past 2,000 of its own operations in one loop, XLA's time to compile can grow exponentially
CHANNELS = 240  # LLVM vectorises no loop that reads and writes more than 250 places
_NEVER = -1  # the last use of an output


class Dialect(NamedTuple):
    """How a tape's operations are written, and as how many of XLA's, where that is more than one."""

    operations: Mapping[str, Callable]
    sizes: Mapping[str, int]

    def size(self, instruction: Instruction) -> int:
        return self.sizes.get(instruction.operation, 1)


EXACT = Dialect(LAX, {"logistic": 5, "power": 4, "atan": 2, "sinh": 25, "cosh": 25, THREEFRY: 120})
VECTORISED = Dialect(LAX | vector_math.OPERATIONS, {**EXACT.sizes, **dict.fromkeys(vector_math.OPERATIONS, 50)})


def wide_vectors(has_atan: bool) -> dict[str, Any]:
    # JAX 0.10's arctangent of eight doubles at once gives wrong values.
    return {"xla_cpu_prefer_vector_width": 256 if has_atan else 512}


def fused_options(tape: Tape) -> dict[str, Any]:
    has_atan = any(instruction.operation == "atan" for instruction in tape.instructions)
    # The algebraic simplifier takes a reduction of one element for that element. The tape is simplified already.
    return {"xla_disable_hlo_passes": "algsimp", **wide_vectors(has_atan)}


def fused(
    tape: Tape, varying: Mapping[int, Array], uniform: Mapping[int, Array], width: int, dialect: Dialect = EXACT
) -> Sequence[Array]:
    """The tape's outputs for `width` rows, in as few loops as will compile. Its inputs are given by position."""
    code = _depth_first(tape)
    constants = {at: np.float64(code[at].literal) for at in code if code[at].operation == "constant"}
    code = {at: instruction for at, instruction in code.items() if at not in constants}
    last_use = {operand: at for at, instruction in code.items() for operand in instruction.operands}
    last_use |= dict.fromkeys(tape.outputs, _NEVER)
    written: dict[int, Array] = {}
    # Even an output that is an input goes through a loop, since XLA would compile a kernel just to copy it.
    while missing := [at for at in dict.fromkeys(tape.outputs) if at not in written]:
        columns = {**varying, **written}
        length = _stage_length(code, last_use, columns, uniform, dialect)
        stage = {at: code.pop(at) for at in list(code)[:length]}
        writes = [at for at in stage if last_use[at] not in stage] if code else missing
        written |= zip(writes, _one_loop(stage, writes, columns, uniform, constants, width, dialect), strict=False)
    return [written[at] for at in tape.outputs]


def _depth_first(tape: Tape) -> dict[int, Instruction]:
    """The instructions by position, each just before it is needed, which leaves fewer values to pass between loops."""
    waiting, ordered = dict(enumerate(tape.instructions, tape.inputs)), {}
    stack = list(reversed(tape.outputs))
    while stack:
        at = stack[-1]
        if at not in waiting:
            stack.pop()
        elif needed := sorted(operand for operand in waiting[at].operands if operand in waiting):
            stack += needed
        else:
            ordered[at] = waiting.pop(at)
    return ordered


def _stage_length(
    code: Mapping[int, Instruction], last_use: Mapping, varying: Mapping, uniform: Mapping, dialect: Dialect
) -> int:
    """How many of the instructions make one loop that compiles promptly and is vectorised."""
    elements: set[int] = set()
    shared: set[int] = set()
    writes: set[int] = set()
    size = longest = 0
    for length, (at, instruction) in enumerate(code.items(), 1):
        size += dialect.size(instruction)
        if size > STAGE_SIZE:
            break
        for operand in instruction.operands:
            if operand in varying or operand in uniform:
                (elements if operand in varying else shared).add(operand)
            elif last_use[operand] == at:
                writes.discard(operand)
        writes.add(at)
        # A reduction has as many results as elements, and as many initial values.
        if len(elements) + len(shared) + max(len(elements), len(shared), len(writes)) <= CHANNELS:
            longest = length
    return longest


def _one_loop(
    code: Mapping[int, Instruction],
    writes: list[int],
    varying: Mapping,
    uniform: Mapping,
    constants: Mapping,
    width: int,
    dialect: Dialect,
) -> Sequence[Array]:
    reads = {*writes, *(operand for instruction in code.values() for operand in instruction.operands)}
    varying, uniform = ({at: given[at] for at in sorted(reads & given.keys())} for given in (varying, uniform))
    count = max(len(varying), len(uniform), len(writes), 2)

    def padded(values: Any, filler: Any) -> list:
        return [*values, *[filler] * (count - len(values))]

    def combine(initial: list[Array], elements: list[Array]) -> list[Array]:
        values = (
            dict(constants) | dict(zip(uniform, initial, strict=False)) | dict(zip(varying, elements, strict=False))
        )
        for at, instruction in code.items():
            values[at] = instruction.apply(dialect.operations, values)
        return padded([lax.convert_element_type(values[at], np.float64) for at in writes], np.float64(0))

    columns = [lax.reshape(column, (1, width)) for column in varying.values()]
    columns = padded(columns, columns[0] if columns else lax.full((1, width), 0.0))
    results = lax.reduce(columns, padded(uniform.values(), np.float64(0)), combine, (0,))
    # The barrier uses every result. StableHLO's pass that prunes unused ones can crash on a reduction like this.
    return lax.optimization_barrier(results)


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
        options: dict[str, Any] = {**fused_options(difference), "xla_backend_optimization_level": 0}
        results = trial.compile(options)(row, shared)
    return np.array_equal(results, [row - shared, row])
