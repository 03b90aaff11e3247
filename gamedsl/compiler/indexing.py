"""Slices, gathers and scatters over arrays of scalar nodes.

All four primitives move a window. A constant start gives the window one place; a computed one gives it several, each
under a condition, which become selects.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from operator import and_

import numpy as np
from jax.lax import GatherScatterMode

from gamedsl.compiler.graph import Graph, Node
from gamedsl.compiler.primitives import SCALAR
from gamedsl.compiler.trace import Equation


def _places(
    g: Graph, shape: Sequence[int], starts: Sequence[Node], sizes: Sequence[int], clip: bool
) -> Iterator[tuple[Node, tuple]]:
    """Where the window may lie, and when. One that would stick out is moved inside if `clip`, and else lies nowhere."""

    def along(length: int, start: Node, size: int) -> list[tuple[Node, slice]]:
        last = length - size
        if clip:
            start = g.extreme("min", g.extreme("max", start, g.zero), g.constant(last))
        candidates = range(last + 1) if start.exact is None else [int(start.exact)] * (0 <= start.exact <= last)
        return [(g.apply("eq", start, g.constant(k)), slice(k, k + size)) for k in candidates]

    for place in product(*map(along, shape, starts, sizes)):
        yield reduce(and_, (condition for condition, _ in place), g.one), (*(window for _, window in place), ...)


def _read(g: Graph, x: np.ndarray, starts: Sequence[Node], sizes: Sequence[int], filler: Node | None) -> np.ndarray:
    result = None if filler is None else np.full(sizes, filler, object)
    for condition, window in _places(g, x.shape, starts, sizes, clip=filler is None):
        result = x[window] if result is None else g.where(condition, x[window], result)
    return np.asarray(result)


def _write(g: Graph, x: np.ndarray, starts: Sequence[Node], update: np.ndarray, combine: Callable, clip: bool) -> None:
    for condition, window in _places(g, x.shape, starts, update.shape, clip):
        x[window] = g.where(condition, g.lift(combine, x[window], update), x[window])


def _starts(
    g: Graph, indices: np.ndarray, rank: int, mapped: Sequence[int], batching: dict[int, int]
) -> Iterator[tuple[tuple, list[Node]]]:
    """For each vector of indices, its position among them and the start that it gives on every axis of the operand."""
    for position in np.ndindex(indices.shape[:-1]):
        given = dict(zip(mapped, indices[position], strict=True))
        given |= {axis: g.constant(position[source]) for axis, source in batching.items()}
        yield position, [given.get(axis, g.zero) for axis in range(rank)]


def _gather(g: Graph, eqn: Equation, x: np.ndarray, indices: np.ndarray) -> np.ndarray:
    numbers, sizes = eqn.params["dimension_numbers"], eqn.params["slice_sizes"]
    fills = eqn.params["mode"] == GatherScatterMode.FILL_OR_DROP
    filler = g.constant(np.asarray(eqn.params["fill_value"]).item()) if fills else None
    batching = dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True))
    result = np.empty(eqn.outvars[0].aval.shape, object)
    windows = np.moveaxis(result, numbers.offset_dims, range(-len(numbers.offset_dims), 0))
    for position, starts in _starts(g, indices, x.ndim, numbers.start_index_map, batching):
        windows[position] = _read(g, x, starts, sizes, filler).reshape(windows.shape[len(position) :])[()]
    return result


def _scatter(
    name: str | None, g: Graph, eqn: Equation, x: np.ndarray, indices: np.ndarray, new: np.ndarray
) -> np.ndarray:
    numbers, clip = eqn.params["dimension_numbers"], eqn.params["mode"] == GatherScatterMode.CLIP
    combine = partial(SCALAR[name], g) if name else _replace
    batching = dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True))
    windows = np.moveaxis(new, numbers.update_window_dims, range(-len(numbers.update_window_dims), 0))
    result = x.copy()
    for position, starts in _starts(g, indices, x.ndim, numbers.scatter_dims_to_operand_dims, batching):
        update = np.expand_dims(windows[position], (*numbers.inserted_window_dims, *batching))
        _write(g, result, starts, update, combine, clip)
    return result


def _replace(old: Node, new: Node) -> Node:
    return new


def _dynamic_slice(g: Graph, eqn: Equation, x: np.ndarray, *starts: np.ndarray) -> np.ndarray:
    return _read(g, x, [start.item() for start in starts], eqn.params["slice_sizes"], None)


def _dynamic_update(g: Graph, eqn: Equation, x: np.ndarray, update: np.ndarray, *starts: np.ndarray) -> np.ndarray:
    result = x.copy()
    _write(g, result, [start.item() for start in starts], update, _replace, clip=True)
    return result


RULES: dict[str, Callable] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": partial(_scatter, None),
    **{f"scatter-{name}": partial(_scatter, name) for name in ("add", "sub", "mul", "min", "max")},
}
