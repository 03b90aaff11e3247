"""Functions of a matrix that stay whole in a jaxpr, so that the scalar form can expand them its own way."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import batching, mlir


def opaque(name: str, function: Callable[[jax.Array], jax.Array], rank: int) -> Callable[[jax.Array], jax.Array]:
    """`function`, which gives a matrix (`rank` 2) or a scalar (0), as a primitive over stacks. It has no derivative."""

    def stacked(matrices: jax.Array) -> jax.Array:
        # JAX 0.10 can deadlock when a program holds two batched LAPACK calls, so matrices go one at a time.
        return function(matrices) if matrices.ndim == 2 else jax.lax.map(stacked, matrices)

    primitive = Primitive(name)
    primitive.def_impl(jax.jit(stacked))
    primitive.def_abstract_eval(lambda a: jax.core.ShapedArray(a.shape[: a.ndim - 2 + rank], a.dtype))
    mlir.register_lowering(primitive, mlir.lower_fun(stacked, multiple_results=False))
    batching.primitive_batchers[primitive] = lambda args, axes: (primitive.bind(jnp.moveaxis(args[0], axes[0], 0)), 0)
    return primitive.bind
