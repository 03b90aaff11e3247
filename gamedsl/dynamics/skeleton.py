"""The fixed text of an exported module. The tests hold its steps equal to those of learner.py."""

HEAD = '''"""A game and a learning rule in plain JAX, written by `gamedsl compile`.

    state = init(START)
    actions, state = step(START, state)
    actions = run(START, steps=1000)

Actions are a dict of arrays by name. The functions are pure, so jax.jit and jax.vmap take them. The params, the rates
and the rule's arguments are at the end of the file.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax

jax.config.update("jax_enable_x64", True)'''

LAYOUT = """def flatten(actions):
    return jnp.concatenate([jnp.ravel(jnp.asarray(actions[name], float)) for name in SHAPES])


def unflatten(z):
    actions = {}
    for name, shape in SHAPES.items():
        actions[name], z = z[: math.prod(shape)].reshape(shape), z[math.prod(shape) :]
    return actions"""

POINT = '''class Point:
    """The derivatives at x. g holds each player's gradient of its own cost, J = Dg, and Jo is J off its own blocks."""

    def __init__(self, x, params):
        self.x, self.params = x, params

    def moved(self, x):
        return Point(x, self.params)

    def costs(self, own, others):
        return costs(unflatten(actions_at(own, self.params)), unflatten(actions_at(others, self.params)), self.params)

    def own_gradient(self, own, others):
        return jax.grad(lambda own: self.costs(own, others).sum())(own)

    @property
    def g(self):
        return self.own_gradient(self.x, self.x)'''

# Each is added to `Point` if the rule calls it.
POINT_METHODS = {
    "J": """
    def J(self, u):
        return jax.jvp(lambda x: self.own_gradient(x, x), (self.x,), (u,))[1]""",
    "Jt": """
    def Jt(self, u):
        return jax.grad(lambda x: self.own_gradient(x, x) @ u)(self.x)""",
    "Jo": """
    def Jo(self, u):
        return jax.jvp(lambda others: self.own_gradient(self.x, others), (self.x,), (u,))[1]""",
    "shaping": '''
    def shaping(self, step, ahead=None):
        """For each player i, the sum over j ≠ i of (D_ji f_j)ᵀ step(D_j f_i), with D_j f_i taken at `ahead` or x."""
        effects = jax.jacrev(self.costs, argnums=1)(self.x, self.x if ahead is None else ahead)
        _, pull = jax.vjp(lambda others: self.own_gradient(self.x, others), self.x)
        return jax.vmap(lambda effect: pull(step(effect))[0])(effects)[OWNERS, jnp.arange(SIZE)]''',
}

INVERSE = """def inverse(operator, size, positive=False):
    return lambda right: jnp.linalg.solve(jax.vmap(operator, out_axes=1)(jnp.eye(size)), right)"""

ADVANCE = '''def advance(state, params, rates, arguments):
    """One step of the rule."""
    {result} = {rule}(Point(state["x"], params), rates, {memory}**arguments)
    return {{"x": projected(state["x"] - rates * v, params){remembered}}}'''

INTERFACE = '''def init(actions):
    return {**INITIAL, "x": coordinates_of(flatten(actions), PARAMS)}


def step(actions, state, **params):
    """The next actions and state. The state holds the position. A keyword replaces that one param."""
    params = {**PARAMS, **params}
    state = advance(state, params, RATES, ARGUMENTS)
    return unflatten(actions_at(state["x"], params)), state


@jax.jit
def run(actions, steps, **params):
    """The actions after some steps."""
    actions = unflatten(flatten(actions))
    return lax.fori_loop(0, steps, lambda _, both: step(*both, **params), (actions, init(actions)))[0]'''

MAIN = """if __name__ == "__main__":
    print(jax.tree.map(lambda value: value.tolist(), run(START, steps=1000)))"""
