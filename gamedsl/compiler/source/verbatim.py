"""A backend for the model's evaluator that records library calls whole, to be written out as they were made.

Tracing `jax.nn.softmax` would give its inner workings, which are harder to read and lack its own derivative.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive

from gamedsl.compiler.emit import LAX
from gamedsl.compiler.lower import JAX, Functions, Params
from gamedsl.compiler.tape import Tape
from gamedsl.model.evaluate import Array, Backend, Evaluator
from gamedsl.model.terms import Term

VERBATIM = Primitive("verbatim")
VERBATIM.def_abstract_eval(lambda *operands, template, name, shape, dtype: jax.core.ShapedArray(shape, dtype))


class Text(str):
    """Source that stands in a pytree, so that the pytree's repr is source too."""

    __repr__ = str.__str__


def _recorded(spelled: str, function: Callable, *args: Any, **keywords: Any) -> Array:
    leaves, tree = jax.tree.flatten((args, keywords))
    places = [k for k, leaf in enumerate(leaves) if isinstance(leaf, jax.Array | np.ndarray | np.floating)]

    def filled(operands: Sequence) -> tuple[tuple, dict]:
        given = dict(zip(places, operands, strict=True))
        return jax.tree.unflatten(tree, [given.get(k, leaf) for k, leaf in enumerate(leaves)])

    def call(*operands: Array) -> Array:
        args, keywords = filled(operands)
        return function(*args, **keywords)

    operands = [leaves[k] for k in places]
    args, keywords = filled([Text(f"{{{k}}}") for k in range(len(places))])
    written = ", ".join([*map(repr, args), *(f"{key}={value!r}" for key, value in keywords.items())])
    result = jax.eval_shape(call, *operands)
    return VERBATIM.bind(*operands, template=f"{spelled}({written})", name=None, shape=result.shape, dtype=result.dtype)


class _Numpy:
    def __getattr__(self, name: str) -> Any:
        whole = name in ("take", "take_along_axis", "einsum", "where", "cumsum", "clip", "rint")
        return partial(_recorded, f"jnp.{name}", getattr(jnp, name)) if whole else getattr(jnp, name)


WRITTEN = Backend(
    _Numpy(),
    {
        **JAX.special,
        **{name: partial(_recorded, f"jax.nn.{name}", getattr(jax.nn, name)) for name in ("softplus", "softmax")},
        **{
            name: partial(_recorded, f"jnp.linalg.{name}", getattr(jnp.linalg, name))
            for name in ("solve", "inv", "det")
        },
        "logsumexp": partial(_recorded, "jax.nn.logsumexp", jax.nn.logsumexp, axis=-1),
    },
)


class _Naming(Evaluator):
    def _named(self, term: Term, body: Term) -> Array:
        value = jnp.asarray(self.value(body))
        return VERBATIM.bind(value, template="{0}", name=str(term.detail), shape=value.shape, dtype=value.dtype)


def written_costs(functions: Functions, own: Mapping[str, Array], others: Mapping[str, Array], params: Params) -> Array:
    """`Functions.costs` over actions by name, with the names of the user's `let`s. It cannot be differentiated."""
    evaluator = _Naming(WRITTEN, {"param": params, "action": others, "own": own})
    model = functions.model
    values = [
        evaluator.evaluate(term, role.indices) for role, term in zip(model.roles, functions.cost_terms, strict=True)
    ]
    signs = [model.signs[role.part] for role in model.roles]
    costs = [
        value if (sign > 0).all() else -value if (sign < 0).all() else sign * value
        for sign, value in zip(signs, values, strict=True)
    ]
    return _recorded("jnp.hstack", jnp.hstack, [jnp.asarray(cost, float) for cost in costs])


def written_tape(tape: Tape, *args: Any) -> Any:
    """The function that the tape was made from, computed one scalar at a time."""
    inputs = [
        jnp.asarray(leaf[at] if at else leaf, float) for leaf in jax.tree.leaves(args) for at in np.ndindex(leaf.shape)
    ]
    tables = jax.tree.leaves(tape.unflatten(tape.evaluate(LAX, inputs)))
    arrays = [_recorded("jnp.array", jnp.array, table.tolist()) if table.ndim else table.item() for table in tables]
    return tape.tree.unflatten(jnp.asarray(array, dtype) for array, dtype in zip(arrays, tape.dtypes, strict=True))
