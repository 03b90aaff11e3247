"""Keeps compiled kernels and tapes on disk, so that a second run neither traces nor compiles.

The cache is only ever a shortcut: an entry that cannot be read is rebuilt, and one that cannot be written is dropped.
"""

import hashlib
import os
import pickle
import platform
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import jax
import jaxlib
import numpy as np

from gamedsl.compiler.tape import NotScalar, Tape
from gamedsl.storage import cache_folder

CAPACITY = 200_000_000  # bytes; the entries used longest ago go first
_CHECKSUM = hashlib.sha256().digest_size

Value = TypeVar("Value")


def cached(key: tuple | None, build: Callable[[], Value]) -> Value:
    """What `build` returns, which the repr of `key` must determine. With no key, nothing is kept."""
    if key is None:
        return build()
    name = hashlib.sha256(repr((key, _environment(), _settings())).encode()).hexdigest()
    path = cache_folder() / "programs" / name
    with suppress(Exception):
        return _read(path)
    value = build()
    with suppress(Exception):
        _write(path, pickle.dumps(value))
    return value


def cached_tape(key: tuple | None, function: Callable, *examples: Any, **options: Any) -> Tape:
    """`unroll(function, *examples, **options)` for the function that `key` determines. A refusal is remembered too."""

    def attempt() -> Tape | NotScalar:
        from gamedsl.compiler.unroll import unroll

        try:
            return unroll(function, *examples, **options)
        except NotScalar as refusal:
            return refusal

    leaves, tree = jax.tree.flatten(examples)
    types = [(np.shape(leaf), np.result_type(leaf)) for leaf in leaves]
    result = cached(key and ("tape", key, tree, types, options), attempt)
    if isinstance(result, NotScalar):
        raise result
    return result


def _read(path: Path) -> Any:
    with path.open("rb") as file:
        # An entry is machine code, so one that another user wrote is never loaded.
        if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
            raise PermissionError(path)
        checksum, payload = file.read(_CHECKSUM), file.read()
    if checksum != _checksum(path, payload):
        raise ValueError(f"{path} is damaged")
    with suppress(OSError):
        os.utime(path)
    return pickle.loads(payload)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _write(path: Path, payload: bytes) -> None:
    if len(payload) > CAPACITY // 10:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    _make_room(path.parent)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(_checksum(path, payload) + payload)
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def _make_room(folder: Path) -> None:
    held = 0
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns):
        held += entry.stat().st_size
        if held > CAPACITY:
            os.unlink(entry)


@cache
def _environment() -> str:
    """All else that machine code depends on: gamedsl's source, the libraries and the processor."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, sources)]
    features = platform.node()
    with suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        features = next(line for line in lines if line.startswith(("flags", "Features")))
    versions = sys.version, jax.__version__, jaxlib.__version__, np.__version__
    return hashlib.sha256(
        repr((stamps, versions, platform.machine(), features, os.getenv("XLA_FLAGS"))).encode()
    ).hexdigest()


def _settings() -> list:
    names = "jax_default_prng_impl", "jax_threefry_partitionable", "jax_default_matmul_precision"
    return [jax.config.values.get(name) for name in names]
