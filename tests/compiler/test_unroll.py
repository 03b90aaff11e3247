"""Tapes against JAX's own evaluation, and against exact arithmetic."""

import math
import operator
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from gamedsl.compiler.graph import meaning
from gamedsl.compiler.linear import determinant, inverse, solve
from gamedsl.compiler.tape import FUNCTIONS, OPERATIONS, TooLarge, Unsupported
from gamedsl.compiler.trace import float64
from gamedsl.compiler.unroll import unroll

EXACT = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs", "lt", "le", "eq")} | {
    "constant": lambda value: value,
    "div": operator.truediv,
    "power": operator.pow,
    "select": lambda condition, a, b: a if condition else b,
}
FLOATS = (
    {name: getattr(np, name, None) for name in (*FUNCTIONS, "pow")}
    | EXACT
    | {"constant": np.float64, "erf": math.erf, "logistic": lambda x: 1 / (1 + np.exp(-x)), "is_finite": np.isfinite}
    | {"max": np.maximum, "min": np.minimum, "and": np.logical_and, "or": np.logical_or, "not": np.logical_not}
)


def smooth(x):
    functions = jnp.exp, jnp.expm1, jnp.sin, jnp.cos, jnp.tan, jnp.arctan, jnp.sinh, jnp.cosh, jnp.tanh, lax.erf
    positive = jnp.log, jnp.log1p, jnp.sqrt, lax.rsqrt, lambda y: y**y, lambda y: y**-3, lambda y: y**2.5
    nets = jax.nn.sigmoid, jax.nn.softplus, jax.nn.relu, jax.nn.softmax, jax.nn.logsumexp, jnp.linalg.norm, jnp.prod
    return sum(jnp.sum(f(x) * f(-x[::-1])) for f in functions + nets) + sum(jnp.sum(f(1 + x * x)) for f in positive)


def recur(x, reverse):
    return lax.scan(lambda c, a: (jnp.tanh(c * a + x[0]), c * a), x[:2], x, reverse=reverse)


CASES = {
    "functions": lambda x, a, i: smooth(x[:2]),
    "derivatives": lambda x, a, i: jax.jvp(jax.grad(smooth), (x[:2],), (a[0, :2],)),
    "structure": lambda x, a, i: (
        (jnp.stack([x, -x], 1), jnp.unstack(a, axis=1), jnp.tile(x, (2, 2)), jnp.split(a, [1], 1), a[::-2, 1::2]),
        (lax.pad(a, 2.0, [(-1, 2, 1), (1, 0, 0)]), jnp.diag(x), jnp.trace(a), jnp.tril(a), a.T.ravel(), x[:0].sum()),
        lax.reshape(a, (2, 8), dimensions=(1, 0)),
    ),
    "products": lambda x, a, i: (a @ x, jnp.einsum("ij,ik,i->kij", a, a, x), jnp.outer(x, x), a[:, :0] @ x[:0]),
    "reductions": lambda x, a, i: (
        (a.max(0), a.min(), a.prod(1), (a > 0).all(0), (a > 1).any(1), (a > 0).sum(), a.argmax(0), a.argmin(1)),
        (jnp.cumsum(a, 0), lax.cumprod(a, 1, reverse=True), lax.cummax(x), lax.cummin(x)),
    ),
    "sorting": lambda x, a, i: (jnp.sort(a, 0), jnp.argsort(jnp.floor(x)), jax.grad(lambda y: jnp.sort(y) @ a[0])(x)),
    "not finite": lambda x, a, i: (
        (jnp.sort(jnp.log(x)), jnp.argmax(jnp.log(x)), jnp.isnan(jnp.log(x)), jnp.isfinite(1 / jnp.floor(x))),
        (jnp.clip(x, -jnp.inf, 0), jnp.maximum(x, jnp.inf), jnp.where(x > 0, jnp.nan, x), jnp.log(x) >= 0),
    ),
    "constant indices": lambda x, a, i: (
        (a[np.array([3, 0, 0]), 1:], a[:, np.array([[1, 2], [0, 3]])], x.at[np.array([1, 1, 9])].add(x[:3])),
        (x.at[np.array([1, 7])].get(mode="fill"), a.at[1:3, np.array([2, 0])].set(7.0), x.at[2].max(0.0)),
    ),
    "computed indices": lambda x, a, i: (
        (x[i], a[i, (i + 1) % 3], x.at[i].set(5.0), lax.dynamic_slice(a, (i, 1), (2, 2)), x.at[i].get(mode="fill")),
        (lax.dynamic_update_slice(x, a[0, :2], (i,)), jnp.take_along_axis(a, a.argmax(1)[:, None], 1)),
        jax.grad(lambda b: jax.vmap(lambda row: row[row.argmin()] ** 2)(b).sum())(a),
    ),
    "integers": lambda x, a, i: (
        (i // 3, i % 3, (49 * i) // 49, lax.div(i, -2), (3 * x).astype(int), i.astype(bool), jnp.ceil(x), jnp.sign(x)),
        (jnp.where(x > 0, x > 1, i > 0), (x > 0) ^ (x < 1), ~(x > 0) | (i == 2), jnp.where(~(x > 0), 1.0, 0.0), 0.9**i),
    ),
    "control": lambda x, a, i: (
        (recur(x, False), jax.grad(lambda y: recur(y, True)[1].sum())(x), jax.checkpoint(jnp.sin)(x)),
        (lax.cond(i > 0, jnp.sin, jnp.cos, x), lax.switch(i, [jnp.sin, jnp.cos, jnp.exp], x)),
        lax.fori_loop(0, 4, lambda k, y: y.at[k].add(y[k - 1]), x),
    ),
    "linear": lambda x, a, i: (
        (jax.grad(lambda b: solve(b, x) @ x)(a), inverse(a.at[0, 0].set(0.0)), determinant(a), inverse(a[:2, :2])),
        (determinant(a.at[:, 0].multiply(i - i)), jax.vmap(inverse, 2)(jnp.stack([a, a.T], 2))),
    ),
}


def example(seed):
    random = np.random.default_rng(seed)
    return random.normal(size=4), random.normal(size=(4, 4)), np.int64(seed - 3)


@pytest.mark.parametrize("name", CASES)
def test_a_tape_computes_what_jax_does(name):
    tape, jitted = unroll(CASES[name], *example(0), budget=20_000), jax.jit(CASES[name])
    assert {instruction.operation for instruction in tape.instructions} <= set(OPERATIONS)
    for seed in range(9):
        with float64(), np.errstate(all="ignore"):
            expected = jitted(*example(seed))
            found = tape.unflatten(tape.evaluate(FLOATS, np.concatenate([np.ravel(x) for x in example(seed)])))
        for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(a.astype(float), np.asarray(b, float), rtol=1e-9, atol=1e-12)


def test_decimals_are_exact_and_other_floats_are_left_alone():
    assert [meaning(x) for x in (0.1, 1e23, 2.0**-60, 2.0**53)] == [Fraction(1, 10), 10**23, Fraction(1, 2**60), 2**53]
    tape = unroll(lambda x: (lax.add(0.1, 0.2) * x, lax.mul(math.pi, 2.0), lax.exp(1.0)), 0.0)
    constants = [literal for operation, _, literal in tape.instructions if operation == "constant"]
    assert sorted(constants) == [Fraction(3, 10), 1, 2, math.pi]
    assert [type(constant) for constant in sorted(constants)] == [Fraction, Fraction, Fraction, float]


def test_cofactors_invert_exactly_without_a_branch():
    hilbert = np.array([[Fraction(1, i + j + 1) for j in range(4)] for i in range(4)])
    tape = unroll(lambda a: (inverse(a), determinant(a)), np.eye(4), pivot=False)
    inverted, volume = tape.unflatten(tape.evaluate(EXACT, hilbert.flat))
    assert (inverted @ hilbert == np.eye(4, dtype=int)).all()
    assert volume == Fraction(1, 6048000)
    assert "select" not in {instruction.operation for instruction in tape.instructions}


def test_a_cost_and_its_negation_share_their_gradient():
    def cost(x):
        return jnp.exp(x[0] * x[1]) * (x[0] - x[1] ** 3) / (1 + x @ x)

    one = unroll(jax.grad(cost), np.zeros(2))
    both = unroll(lambda x: (jax.grad(cost)(x), jax.grad(lambda y: -cost(y))(x)), np.zeros(2))
    assert len(both) <= len(one) + 2


def test_constants_never_grow_without_bound():
    tape = unroll(lambda x: lax.fori_loop(0, 40, lambda _, y: y * y, 0.3) + x, 0.0)
    assert tape.evaluate(FLOATS, [2.0]) == [2.0]


@pytest.mark.parametrize(
    ("function", "refusal"),
    [
        (lambda x: lax.while_loop(lambda y: y[0] < 9, lambda y: y + 1, x), Unsupported),
        (lambda x: jax.random.normal(jax.random.key(1), (4,)) + x, Unsupported),
        (lambda x: (x * 1j).real, Unsupported),
        (lambda x: x.astype(int) & 3, Unsupported),
        (lambda x: jnp.sum(jnp.arange(10**6) * x[0]), TooLarge),
        (lambda x: lax.fori_loop(0, 500, lambda _, y: jnp.sin(y), x), TooLarge),
    ],
)
def test_what_has_no_scalar_form_is_refused(function, refusal):
    with pytest.raises(refusal):
        unroll(function, np.zeros(4))
