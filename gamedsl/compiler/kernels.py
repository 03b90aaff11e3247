"""The two forms in which a traced function is compiled, and the choice between them.

A kernel is compiled for a fixed number of rows, its width, and takes a batch of any size a tile at a time. It sees
only leaves: those with a row for each point (`varying`), and those that all points share (`uniform`). A kernel that
`repeats` feeds its results back in as the varying leaves, a given number of times.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from math import prod
from typing import Any, ClassVar, Literal, NamedTuple

import jax
import numpy as np
from jax import lax

from gamedsl.compiler import emit, products
from gamedsl.compiler.executable import Executable
from gamedsl.compiler.tape import NotScalar, Tape, TooLarge
from gamedsl.compiler.trace import Traced
from gamedsl.compiler.unroll import unroll_traced


class Budget(NamedTuple):
    """Past these, a tape takes longer to compile than it is likely to save.

    A tape's inputs and distinct outputs are its channels. Each takes about as long to compile as a few equations do in
    array form, so past the free ones a function must be intricate to deserve them.
    """

    instructions: int
    free_channels: int
    equations_a_channel: int
    channels: int
    tile_work: int  # in array form; it keeps a call for one row cheap


BUDGETS = {
    "once": Budget(3_000, 48, 3, 250, 2**17),
    "loop of one row": Budget(10_000, 100, 1, 250, 2**20),
    "loop": Budget(10_000, 250, 1, 500, 2**20),
}
EXPANSION = 2  # how many of XLA's operations the budget allows for each instruction

INSTRUCTION_COST = 1 / 32  # roughly, in nanoseconds a row
SCALAR_WIDTH = 128
ODD_WIDTH, ODD_ABOVE = 136, 32  # many lines a power of two apart would contend for the same slots of the cache
ARRAY_WIDTH = 64
ARRAY_TILE_STATE = 2**15  # keeps a loop's arrays in the processor's cache

Leaves = Sequence[Any]


@dataclass(frozen=True)
class Request:
    traced: Traced
    varies: tuple[bool, ...]  # for each leaf of the arguments
    repeats: bool
    single: bool  # for one row only
    device: Any

    @property
    def budget(self) -> Budget:
        return BUDGETS["once" if not self.repeats else "loop of one row" if self.single else "loop"]

    @property
    def dialect(self) -> emit.Dialect:
        """The C library's functions are the more exact and the quicker to compile, so only batched loops do without."""
        return emit.VECTORISED if self.repeats and not self.single else emit.EXACT


def compile_kernel(request: Request) -> "ScalarKernel | ArrayKernel":
    with suppress(NotScalar):
        if max(aval.size for aval in request.traced.jaxpr.out_avals or [np.empty(0)]) <= 2 * request.budget.channels:
            return ScalarKernel.of(unroll_traced(request.traced, budget=request.budget.instructions), request)
    return ArrayKernel.of(request)


def _split(items: Sequence, varies: Sequence[bool]) -> tuple[list, list]:
    return list(compress(items, varies)), [item for item, flag in zip(items, varies, strict=True) if not flag]


def _tiles(rows: int, width: int) -> Iterator[slice | np.ndarray]:
    """The last tile is filled up with its last row, since an invented row might never leave a loop."""
    for start in range(0, rows, width):
        yield (
            slice(start, start + width) if start + width <= rows else np.arange(start, start + width).clip(0, rows - 1)
        )


@dataclass(frozen=True)
class ArrayKernel:
    form: ClassVar[str] = "array"
    executable: Executable
    width: int
    cost: float  # roughly, in nanoseconds a row
    tree: Any

    @classmethod
    def of(cls, request: Request) -> "ArrayKernel":
        traced, varies = request.traced, request.varies
        varying, uniform = _split(traced.jaxpr.in_avals, varies)
        room = request.budget.tile_work // (traced.work + 1)
        if request.repeats:
            room = min(room, ARRAY_TILE_STATE // sum((aval.size for aval in varying), 1))
        width = 1 if request.single else min(ARRAY_WIDTH, 1 << max(room.bit_length() - 1, 0))

        def row(own: Leaves, shared: Leaves) -> Leaves:
            sources = iter(shared), iter(own)
            return products.evaluate(traced.jaxpr, *(next(sources[flag]) for flag in varies))

        def tile(own: Leaves, shared: Leaves, *steps: Any) -> Leaves:
            each = row if width == 1 else jax.vmap(row, (0, None))
            own = [leaf[0] for leaf in own] if width == 1 else own
            results = (
                lax.fori_loop(0, steps[0], lambda _, state: each(state, shared), own) if steps else each(own, shared)
            )
            return [lax.expand_dims(leaf, (0,)) for leaf in results] if width == 1 else results

        examples = [
            [jax.ShapeDtypeStruct((width, *aval.shape), aval.dtype) for aval in varying],
            [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in uniform],
            *[np.int64(0)] * request.repeats,
        ]
        is_dense = request.repeats and products.has_large_product(traced.jaxpr)
        options = emit.wide_vectors("atan" in str(traced.jaxpr)) if is_dense else None
        return cls(Executable.of(tile, examples, request.device, options), width, traced.work / 2, traced.tree)

    def __call__(self, rows: int, varying: Leaves, uniform: Leaves, *steps: np.int64) -> list[np.ndarray]:
        if rows > self.width or self.executable.device.id:
            uniform = jax.device_put(uniform, self.executable.device)
        results = [np.empty((rows, *leaf.shape[1:]), leaf.dtype) for leaf in self.executable.run.out_info]
        for number, tile in enumerate(_tiles(rows, self.width)):
            parts = self.executable.run([leaf[tile] for leaf in varying], uniform, *steps)
            start = number * self.width
            for result, part in zip(results, parts, strict=True):
                result[start : start + self.width] = np.asarray(part)[: rows - start]
        return results


@dataclass(frozen=True)
class ScalarKernel:
    """Each argument costs time, so what goes in or out is packed in float matrices, with a line for each scalar."""

    form: ClassVar[str] = "scalar"
    executable: Executable
    width: int
    cost: float
    tree: Any
    input_lines: np.ndarray  # for each line that the executable takes, which of the varying scalars it holds
    output_lines: np.ndarray  # for each output scalar, its line in what the executable returns
    layout: tuple[tuple[slice, tuple[int, ...], np.dtype], ...]  # of each output leaf among those scalars

    @classmethod
    def of(cls, tape: Tape, request: Request) -> "ScalarKernel":
        varies = np.repeat(request.varies, [aval.size for aval in request.traced.jaxpr.in_avals]).astype(bool)
        varying, uniform = _split(range(tape.inputs), varies.tolist())
        _require_affordable(tape, request)
        if request.repeats:
            moves = np.not_equal(varying, tape.outputs)
            input_lines = np.argsort(~moves, kind="stable")  # those that a step changes come first
            outputs, output_lines = np.compress(moves, tape.outputs), np.argsort(input_lines)
        else:
            input_lines = np.arange(len(varying))
            outputs, output_lines = np.unique(tape.outputs, return_inverse=True)
        width = 1 if request.single else ODD_WIDTH if max(len(outputs), len(varying)) > ODD_ABOVE else SCALAR_WIDTH
        fused = partial(emit.fused, dialect=request.dialect)
        emitted, options = (fused, emit.fused_options(tape)) if emit.fuses(request.device) else (emit.plain, None)
        wanted, given = replace(tape, outputs=tuple(outputs.tolist())), [varying[line] for line in input_lines]

        def once(own: jax.Array, shared: jax.Array) -> jax.Array:
            return lax.stack(emitted(wanted, _lines(own, given), _lines(shared, uniform), width))

        def repeated(own: jax.Array, shared: jax.Array, steps: jax.Array) -> jax.Array:
            # The state stays one array. An array for each line would cost a copy each step, and a kernel to compile.
            def step(_: Any, state: jax.Array) -> jax.Array:
                columns = _lines(own, given) | _lines(state.reshape(-1, width), given[: len(outputs)])
                return lax.concatenate(emitted(wanted, columns, _lines(shared, uniform), width), 0)

            if not len(outputs):
                return own
            final = lax.fori_loop(0, steps, step, own[: len(outputs)].reshape(-1))
            return lax.concatenate([final.reshape(-1, width), own[len(outputs) :]], 0)

        examples = [np.zeros((len(varying), width)), np.zeros(len(uniform)), *[np.int64(0)] * request.repeats]
        executable = Executable.of(repeated if request.repeats else once, examples, request.device, options)
        cost = INSTRUCTION_COST * sum(map(request.dialect.size, tape.instructions))
        ends = np.cumsum([prod(shape) for shape in tape.shapes]).tolist()
        layout = tuple(zip(map(slice, [0, *ends], ends), tape.shapes, tape.dtypes, strict=True))
        return cls(executable, width, cost, tape.tree, input_lines, output_lines, layout)

    def __call__(self, rows: int, varying: Leaves, uniform: Leaves, *steps: np.int64) -> list[np.ndarray]:
        shared = np.concatenate([np.empty(0), *uniform], axis=None)
        # Every tile is sent before the first is awaited, so that JAX's dispatch overlaps the arithmetic.
        tiles = [self.executable.run(tile, shared, *steps) for tile in self._packed(rows, varying)]
        table = (
            np.concatenate(tiles, axis=1)[self.output_lines, :rows] if rows else np.empty((len(self.output_lines), 0))
        )
        # A loop's state keeps its rows side by side: it packs quicker, and NumPy is slow along a short last axis.
        order: Literal["C", "K"] = "K" if steps else "C"
        with np.errstate(invalid="ignore"):
            return [
                table[part].T.astype(dtype, order, copy=False).reshape(rows, *shape)
                for part, shape, dtype in self.layout
            ]

    def _packed(self, rows: int, varying: Leaves) -> np.ndarray:
        """[tile, line, row]. The last tile is filled up with its last row."""
        count, lines = -(-rows // self.width), len(self.input_lines)
        table = np.empty((lines, count * self.width))
        if lines and rows:
            np.concatenate([leaf.reshape(rows, -1).T for leaf in varying], out=table[:, :rows])
            table[:, rows:] = table[:, rows - 1 : rows]
        return table.reshape(lines, count, self.width).swapaxes(0, 1).take(self.input_lines, axis=1)


def _require_affordable(tape: Tape, request: Request) -> None:
    used = {*tape.outputs, *(position for instruction in tape.instructions for position in instruction.operands)}
    channels = len({*tape.outputs}) + sum(position < tape.inputs for position in used)
    budget = request.budget
    deserved = max(budget.free_channels, request.traced.equations // budget.equations_a_channel)
    if not tape.outputs or channels > min(deserved, budget.channels):
        raise TooLarge("too many inputs or outputs")
    if sum(map(request.dialect.size, tape.instructions)) > EXPANSION * budget.instructions:
        raise TooLarge("too many operations once they are written out")


def _lines(packed: jax.Array, positions: Sequence[int]) -> dict[int, jax.Array]:
    return dict(zip(positions, lax.unstack(packed), strict=True)) if positions else {}
