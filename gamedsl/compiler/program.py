"""Runs a JAX function of one point over NumPy batches of any size."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_PROGRAMS: OrderedDict = OrderedDict()
_COUNT = [0]


def float64() -> Any:
    return jax.enable_x64(True)


def compile_count() -> int:
    return _COUNT[0]


def resident(tree: Any) -> Any:
    with float64():
        return jax.device_put(tree)


class Program:
    form = "array"

    def __init__(self, function: Callable, in_axes: tuple) -> None:
        self.function, self.in_axes, self.kernels = function, in_axes, {}

    def __call__(self, *args: Any) -> Any:
        args = jax.tree.map(lambda a: a if isinstance(a, jax.Array) else np.asarray(a), args)
        batched = [
            leaf for arg, axis in zip(args, self.in_axes, strict=True) if axis == 0 for leaf in jax.tree.leaves(arg)
        ]
        with float64():
            if not batched:
                return jax.tree.map(np.array, self._kernel(self.function, args)(*args))
            rows = len(batched[0])
            width = int(np.clip(2**12 // max(1, sum(leaf[:1].size for leaf in batched)), 1, 64))
            parts = []
            for start in range(0, rows, width):
                index = np.minimum(np.arange(start, start + width), rows - 1)
                chunk = [
                    a if x is None else jax.tree.map(lambda v: np.asarray(v)[index], a)
                    for a, x in zip(args, self.in_axes)
                ]
                parts.append(self._kernel(jax.vmap(self.function, self.in_axes), chunk)(*chunk))
            return jax.tree.map(lambda *p: np.concatenate(p)[:rows], *parts)

    def _kernel(self, function: Callable, args: Any) -> Callable:
        leaves, tree = jax.tree.flatten(args)
        signature = (tree, *((leaf.shape, leaf.dtype) for leaf in leaves))
        if signature not in self.kernels:
            _COUNT[0] += 1
            self.kernels[signature] = jax.jit(function).lower(*args).compile()
        return self.kernels[signature]


class Loop(Program):
    def __init__(self, step: Callable) -> None:
        super().__init__(
            lambda state, shared, steps: jax.lax.fori_loop(0, steps, lambda _, s: step(s, shared), state),
            (0, None, None),
        )


def _memoised(key: Any, make: Callable) -> Any:
    if key is None:
        return make()
    if key not in _PROGRAMS:
        _PROGRAMS[key] = make()
    return _PROGRAMS[key]


def program(key: tuple | None, function: Callable, in_axes: tuple) -> Program:
    return _memoised(key, lambda: Program(function, in_axes))


def loop(key: tuple | None, step: Callable) -> Loop:
    return _memoised(key, lambda: Loop(step))
