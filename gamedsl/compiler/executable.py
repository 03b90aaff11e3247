"""A function compiled by XLA for one device, which can be pickled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from gamedsl.compiler.trace import float64


@dataclass(frozen=True)
class Executable:
    run: jax.stages.Compiled
    device: Any
    uses_lapack: bool

    @classmethod
    def of(cls, function: Callable, examples: Sequence, device: Any, options: dict | None = None) -> "Executable":
        with float64(), jax.default_device(device):
            lowered = jax.jit(function).lower(*examples)
            return cls(lowered.compile(options), device, "@lapack_" in lowered.as_text())

    def __reduce__(self) -> tuple:
        from jax.experimental.serialize_executable import serialize

        return _load, (serialize(self.run), self.device.id, self.uses_lapack)


def _load(serialised: tuple[bytes, Any, Any], device_id: int, uses_lapack: bool) -> Executable:
    from jax.experimental.serialize_executable import deserialize_and_load
    from jaxlib.lapack import prepare_lapack_call

    if uses_lapack:
        # JAX binds LAPACK when it lowers a call. Without that, a loaded executable jumps to a null address.
        prepare_lapack_call("getrf_ffi", np.float64)
    device = next(device for device in jax.local_devices() if device.id == device_id)
    with float64():
        return Executable(deserialize_and_load(*serialised, device.client, [device]), device, uses_lapack)
