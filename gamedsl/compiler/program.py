"""Runs a JAX function of one point over NumPy batches of any size: compiled once, cached, and on every core."""

import os
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.cache import cached
from gamedsl.compiler.kernels import ArrayKernel, Request, ScalarKernel, compile_kernel
from gamedsl.compiler.trace import float64, trace

__all__ = ["Loop", "Program", "compile_count", "float64", "loop", "program", "resident"]

PROGRAMS_KEPT = 256
WORTH_SPREADING = 1e6  # nanoseconds of work
WORTH_KEEPING_ON_DEVICE = 4096  # scalars

_compilations = 0
_device_copies: dict[int, jax.Array] = {}


def program(key: tuple | None, function: Callable, in_axes: tuple[int | None, ...]) -> "Program":
    """`function`, batched over the leading axis of the arguments whose `in_axes` entry is 0.

    `key`, of strings and numbers, must determine the function, with all that it closes over. With None for a key the
    program is kept neither in memory nor on disk.
    """
    return Program(key, function, in_axes)


def loop(key: tuple | None, step: Callable) -> "Loop":
    """A program that repeats `state = step(state, shared)` on each row of a state."""
    return Loop(key, step)


def resident(tree: Any) -> Any:
    """The same arguments with their large arrays on the device, so that calls need not copy them."""
    with float64():
        return jax.tree.map(lambda x: _on_device(x) if np.size(x) >= WORTH_KEEPING_ON_DEVICE else x, tree)


def _on_device(array: Any) -> jax.Array:
    """An array that cannot change, as a game's params cannot, is copied once for as long as it lives."""
    if not isinstance(array, np.ndarray) or array.flags.writeable or array.base is not None:
        return jax.device_put(array)
    if id(array) not in _device_copies:
        _device_copies[id(array)] = jax.device_put(array.copy())  # a shared buffer would keep the array alive
        weakref.finalize(array, _device_copies.pop, id(array), None)
    return _device_copies[id(array)]


def compile_count() -> int:
    """How many kernels this process has compiled. Those loaded from disk do not count."""
    return _compilations


@lru_cache(PROGRAMS_KEPT)
def _kernels(key: tuple) -> dict:
    return {}


class Program:
    """Takes and gives pytrees of NumPy arrays. `form` is that of its last call: "scalar" or "array"."""

    repeats = False

    def __init__(self, key: tuple | None, function: Callable, in_axes: tuple[int | None, ...]) -> None:
        self.key = None if key is None else (key, in_axes, self.repeats)
        self.function, self.in_axes = function, in_axes
        self.kernels = {} if self.key is None else _kernels(self.key)
        self.form: str | None = None

    def __call__(self, *args: Any) -> Any:
        results = self._run(args)
        return results if 0 in self.in_axes else jax.tree.map(lambda leaf: leaf[0, ...], results)

    def _run(self, args: tuple, *steps: np.int64) -> Any:
        varying, uniform, signature = self._flatten(args)
        rows = len(varying[0]) if varying else 1
        if any(len(leaf) != rows for leaf in varying):
            raise ValueError(f"batches of different sizes: {sorted({len(leaf) for leaf in varying})}")
        # A loop runs for long enough to deserve a kernel of its own for one row.
        single = not varying or (self.repeats and rows == 1)
        devices = jax.local_devices()
        kernel = self._kernel(signature, single, devices[0])
        self.form = kernel.form

        def share(worker: Any, part: slice) -> list[np.ndarray]:
            with float64():
                return worker(len(range(rows)[part]), [leaf[part] for leaf in varying], uniform, *steps)

        tiles = -(-rows // kernel.width)
        is_brief = tiles < 2 or rows * kernel.cost * int(steps[0] if steps else 1) < WORTH_SPREADING
        if is_brief or kernel.executable.uses_lapack:  # two LAPACK calls at once can deadlock JAX 0.10
            return jax.tree.unflatten(kernel.tree, share(kernel, slice(None)))
        if len(devices) == 1 and devices[0].platform == "cpu":
            devices = devices * _cores()
        workers = [self._kernel(signature, single, device) for device in devices[:tiles]]
        ends = [kernel.width * (tiles * k // len(workers)) for k in range(len(workers) + 1)]
        shares = _threads(len(devices)).map(share, workers, map(slice, ends, ends[1:]))
        return jax.tree.unflatten(kernel.tree, [np.concatenate(parts) for parts in zip(*shares, strict=True)])

    def _flatten(self, args: tuple) -> tuple[list, list, tuple]:
        """The batched leaves, the others, and all that a kernel is compiled for."""
        varying: list = []
        uniform: list = []
        signature: list = []
        for arg, axis in zip(args, self.in_axes, strict=True):
            leaves, tree = jax.tree.flatten(arg)
            leaves = [leaf if axis is None and isinstance(leaf, jax.Array) else np.asarray(leaf) for leaf in leaves]
            (uniform if axis is None else varying).extend(leaves)
            signature.append((tree, tuple((leaf.shape[axis is not None :], leaf.dtype) for leaf in leaves)))
        return varying, uniform, tuple(signature)

    def _kernel(self, signature: Sequence, single: bool, device: Any) -> ScalarKernel | ArrayKernel:
        def build() -> ScalarKernel | ArrayKernel:
            global _compilations
            _compilations += 1
            examples = [tree.unflatten(jax.ShapeDtypeStruct(*kind) for kind in kinds) for tree, kinds in signature]
            varies = tuple(axis == 0 for axis, (_, kinds) in zip(self.in_axes, signature, strict=True) for _ in kinds)
            return compile_kernel(Request(trace(self.function, *examples), varies, self.repeats, single, device))

        variant = signature, single, device
        if variant not in self.kernels:
            self.kernels[variant] = cached(self.key and (self.key, variant, device.device_kind), build)
        return self.kernels[variant]


class Loop(Program):
    repeats = True

    def __init__(self, key: tuple | None, step: Callable) -> None:
        def kept_in_type(state: Any, shared: Any) -> Any:
            return jax.tree.map(
                lambda old, new: jnp.asarray(new, old.dtype).reshape(old.shape), state, step(state, shared)
            )

        super().__init__(key, kept_in_type, (0, None))

    def __call__(self, state: Any, shared: Any, steps: int) -> Any:  # type: ignore[override]
        return self._run((state, shared), np.int64(steps))


@cache
def _threads(count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
