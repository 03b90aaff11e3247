"""`game.run` beside hand-written JAX: both warm, in float64, over equal steps, and with results equal to 1e-7.

python benchmarks/dynamics.py [batch] [single] [short] [watched] [limited] [dense] [family]
"""

import sys
from functools import partial
from pathlib import Path

import baseline
import jax
import jax.numpy as jnp
import numpy as np
from timing import geometric_mean, process, race, report

import gamedsl

CASES = Path(__file__).parents[1] / "tests" / "cases"
RATE, ALPHA = 0.002, 0.1
RULES = ("simgrad", "lola", "consensus", "extragradient", "cgd")


def dirac_gan(z):
    f = jax.nn.softplus(-z[0] * z[1])
    return jnp.array([-f, f])


def forsaken(z):
    h = z**2 / 4 - z**4 / 2 + z**6 / 6
    f = z[0] * (z[1] - 0.45) + h[0] - h[1]
    return jnp.array([f, -f])


def tandem(z):
    return z.sum() ** 2 - 2 * z


def mixed(logits):
    (p, q), forgive = jax.nn.sigmoid(logits), jax.nn.sigmoid(-3.0)
    a, b = jnp.array([p, p, forgive, p, forgive]), jnp.array([q, q, q, forgive, forgive])
    moves = jnp.stack([a * b, a * (1 - b), (1 - a) * b, (1 - a) * (1 - b)], axis=1)
    visits = 0.1 * jnp.linalg.solve(jnp.eye(4) - 0.9 * moves[1:].T, moves[0])
    pennies = (2 * p - 1) * (2 * q - 1)
    return 0.75 * jnp.array([[1.0, 3, 0, 2], [1, 0, 3, 2]]) @ visits + 0.25 * jnp.array([pennies, -pennies])


def trio(w):
    x, y, z = w[:2], w[2], w[3:]
    a = x @ x + x[0] * x[1] / 2 + y * x[0] ** 2 - x @ z + z[0] ** 2 * y
    b = y**4 / 4 + y**2 + y * (x[0] - 2 * z[1]) + jnp.sin(x[1]) * y * z[0]
    c = z @ z + jnp.exp(z[0] / 2) - 3 * y * z[1] + x[1] * z[0] * y + x[0] ** 2
    return jnp.array([a, b, c])


# name → the costs by hand, each player's size, and the steps from 1,024 starts. One start takes 50 times as many.
GAMES = {
    "polynomial": (baseline.polynomial, [1, 1], 2000),
    "dirac_gan": (dirac_gan, [1, 1], 2000),
    "forsaken": (forsaken, [1, 1], 2000),
    "tandem": (tandem, [1, 1], 2000),
    "trio": (trio, [2, 1, 2], 1000),
    "mixed": (mixed, [1, 1], 200),
    "ipd": (baseline.ipd, [5, 5], 100),
}


def call_of(rule):
    return f"{rule}(alpha={ALPHA})" if rule in ("lola", "consensus") else rule


def speed_up(game, rule, starts, steps, by_hand, to_actions=np.asarray, tol=0):
    """How many times faster `game.run` is than `by_hand`, once the two are seen to agree."""
    given = game.model.unflatten(to_actions(starts))
    run = partial(game.run, call_of(rule), rate=RATE, steps=steps, tol=tol, starts=given)
    ends = np.column_stack([values.reshape(len(starts), -1) for values in run().actions.values()])
    expected = to_actions(by_hand(starts))
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(ends, expected, rtol=1e-7, atol=1e-7)
    theirs, ours = race(lambda: by_hand(starts).block_until_ready(), lambda: run().actions, turns=3)
    return theirs / ours


def small_games(count, length, tol=0):
    """`length` gives the steps to take, from those in GAMES."""
    print(f"{f'{count:,} starts':<14}{'steps':>8}" + "".join(f"{rule:>15}" for rule in RULES))
    ratios = []
    for name, (costs, sizes, usual) in GAMES.items():
        steps = length(usual)
        game = gamedsl.load(CASES / f"{name}.game")
        starts = np.random.default_rng(0).uniform(-0.5, 0.5, (count, sum(sizes)))
        to_actions = (lambda x: 1 / (1 + np.exp(-np.asarray(x)))) if game.model.actions[0].logits else np.asarray
        for rule in RULES:
            by_hand = baseline.by_hand(costs, sizes, rule, RATE, steps, ALPHA)
            ratios.append(speed_up(game, rule, starts, steps, by_hand, to_actions, tol))
        print(f"{name:<14}{steps:>8,}" + "".join(f"{ratio:15.1f}" for ratio in ratios[-len(RULES) :]), flush=True)
    return ratios


def batch():
    ratios = small_games(1024, lambda steps: steps)
    report("1,024 starts: times faster, geometric mean", geometric_mean(ratios), at_least=10)
    report("1,024 starts: times faster, least", min(ratios), at_least=3)


def single():
    ratios = small_games(1, lambda steps: 50 * steps)
    report("one start: times faster, geometric mean", geometric_mean(ratios), at_least=2)


def short():
    report("1,024 starts, 100 steps: times faster, geometric mean", geometric_mean(small_games(1024, lambda _: 100)))


def watched():
    """Judged on the way, as by default, but to a tolerance that lets no run end early."""
    ratios = small_games(1024, lambda steps: steps, tol=1e-300)
    report("1,024 starts, watched: times faster, geometric mean", geometric_mean(ratios))


def onto_simplices(z):
    rows = z.reshape(2, -1)
    levels = (jnp.cumsum(jnp.sort(rows, descending=True), axis=1) - 1) / jnp.arange(1, rows.shape[1] + 1)
    return jnp.maximum(rows - levels.max(axis=1, keepdims=True), 0).ravel()


def matrix_game(z):
    f = z[:3] @ jnp.array([[0.0, -2, 1], [2, 0, -3], [-1, 3, 0]]) @ z[3:]
    return jnp.array([f, -f])


def waves(z):
    f = jnp.cos(z[1]) - jnp.cos(z[0]) + jnp.sin(z[0] + 0.2) * jnp.sin(z[1])
    return jnp.array([f, -f])


# name → the game, its costs by hand, each player's size, and its projection
LIMITED = {
    "matrix": (
        "player a: p in simplex(3)\nplayer b: q in simplex(3)\n"
        "let f = p @ [[0, -2, 1], [2, 0, -3], [-1, 3, 0]] @ q\ncost a = f\npayoff b = f",
        matrix_game,
        [3, 3],
        onto_simplices,
    ),
    "waves": (
        "player a: x in [-1, 1]\nplayer b: y in [-1, 1]\n"
        "let f = cos(y) - cos(x) + sin(x + 0.2)*sin(y)\ncost a = f\npayoff b = f",
        waves,
        [1, 1],
        lambda z: jnp.clip(z, -1, 1),
    ),
    "isoelastic": (
        "player f[i in 1..8]: q[i] >= 0.01\npayoff f[i] = 5*q[i]/sum(q)^0.6 - q[i]",
        lambda q: q - 5 * q / q.sum() ** 0.6,
        [1] * 8,
        lambda q: jnp.maximum(q, 0.01),
    ),
    "commons": (
        "player f[i in 1..4]: x[i] in [0.01, 9]\npayoff f[i] = x[i]*log(50 - sum(x)) - x[i]^2",
        lambda x: x**2 - x * jnp.log(50 - x.sum()),
        [1] * 4,
        lambda x: jnp.clip(x, 0.01, 9),
    ),
}


def projected_by_hand(costs, sizes, project, rule, steps):
    owns = np.repeat(np.eye(len(sizes)), sizes, axis=1)

    def g(z):
        return (jax.jacrev(costs)(z) * owns).sum(0)

    def step(_, state):
        z, memory = state
        v = g(project(z - RATE * g(z))) if rule == "extragradient" else g(z)
        v = 0.5 * memory + v if rule == "momentum(0.5)" else v
        return project(z - RATE * v), v if rule == "momentum(0.5)" else memory

    return jax.jit(jax.vmap(lambda z: jax.lax.fori_loop(0, steps, step, (z, 0 * z))[0]))


def limited():
    """First-order rules on bounds and simplices, with powers, logarithms and sines."""
    ratios, steps = [], 1000
    for name, (text, costs, sizes, project) in LIMITED.items():
        game = gamedsl.parse(text)
        starts = np.asarray(jax.vmap(project)(np.random.default_rng(0).uniform(0.1, 1, (1024, sum(sizes)))))
        for rule in ("simgrad", "extragradient", "momentum(0.5)"):
            ratios.append(speed_up(game, rule, starts, steps, projected_by_hand(costs, sizes, project, rule, steps)))
            report(f"{name} under {rule}: times faster", ratios[-1], at_least=3)
    report("1,024 starts on bounded sets: times faster, geometric mean", geometric_mean(ratios), at_least=10)


def matrix_free(rule, steps, A, start):
    """large_bilinear.game by hand, with products in place of Jacobians."""

    def f(x, y):
        return (x - 1) @ A @ (y + 2) + jnp.sum((x - 1) ** 2) / 2 - jnp.sum((y + 2) ** 2) / 2

    def g(z):
        along_x, along_y = jax.grad(f, (0, 1))(*jnp.split(z, 2))
        return jnp.concatenate([along_x, -along_y])

    def lola(z):
        (x, y), (gx, gy) = jnp.split(z, 2), jnp.split(own := g(z), 2)
        for_x = jax.grad(lambda x: jax.grad(f, 1)(x, y) @ gy)(x)
        for_y = jax.grad(lambda y: -jax.grad(f, 0)(x, y) @ gx)(y)
        return own - ALPHA * jnp.concatenate([for_x, for_y])

    field = {
        "simgrad": g,
        "lola": lola,
        "consensus": lambda z: g(z) + ALPHA * jax.grad(lambda w: g(w) @ g(w) / 2)(z),
        "extragradient": lambda z: g(z - RATE * g(z)),
    }[rule]
    return jax.lax.fori_loop(0, steps, lambda _, z: z - RATE * field(z), start[0])[None]


def dense():
    game, steps = gamedsl.load(CASES / "large_bilinear.game"), 300
    matrix, start = jnp.asarray(game.model.params["A"]), np.random.default_rng(0).normal(size=(1, 2000))
    for rule in RULES[:4]:
        by_hand = partial(jax.jit(partial(matrix_free, rule, steps)), matrix)
        report(f"2,000 unknowns, {rule}: times faster", speed_up(game, rule, start, steps, by_hand), at_least=1)


FAMILY = """
import sys, time, gamedsl
game = gamedsl.load("cournot", n=int(sys.argv[1]))
def seconds():
    began = time.perf_counter()
    game.run("lola", rate=1e-6, steps=200, tol=0)
    return time.perf_counter() - began
print(min(seconds() for _ in range(4)))
"""


def family():
    few, many = (process([sys.executable, "-c", FAMILY, str(count)]) for count in (10_000, 100_000))
    report("LOLA, 100,000 players against 10,000: time", float(many.output) / float(few.output), at_most=15)
    report("LOLA, 100,000 players against 10,000: peak memory", many.peak_bytes / few.peak_bytes, at_most=15)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (batch, single, short, watched, limited, dense, family)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
