"""Random monotone games with shared constraints: gamedsl's equilibria beside NashOpt's and SciPy's.

Usage: python benchmarks/agreement.py [GAMES]. Each game is strongly monotone, so it has one variational equilibrium.
The tests run the first few.
"""

import importlib.util
import sys
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

import gamedsl

AGREE = 1e-6
SMALL_RESIDUAL = 1e-8
SHAPES = [(2, 2, 2), (3, 1, 1), (4, 3, 3), (6, 2, 4)]  # players, entries of each, linear constraints
TEXT = """
param n = {0}
param d = {1}
param M = zeros(n*d, n*d)
param b = zeros(n*d)
param bend = zeros(n*d)
param A = zeros({2}, n*d)
param room = zeros({2})
param radius = 1
player p[i in 1..n]: x[i] in [-1, 2]^d
let z = reshape(x, n*d)
let linear = reshape(M @ z + b, n, d)
let own[i in 1..n] = [[M[(i-1)*d + k, (i-1)*d + l] for l in 1..d] for k in 1..d]
cost p[i] = dot(x[i], linear[i]) - x[i] @ own[i] @ x[i] / 2 + dot(reshape(bend, n, d)[i], x[i]^4) / 4
constraint all: A @ z <= room
constraint all: sum(x^2) <= radius^2
"""


@dataclass(frozen=True)
class Monotone:
    """The game whose field is M z + b + bend z³ on a box, under linear constraints and a ball."""

    shape: tuple
    params: dict

    @classmethod
    def draw(cls, seed):
        rng = np.random.default_rng(seed)
        players, entries, rows = shape = SHAPES[seed % len(SHAPES)]
        size = players * entries
        root, turn = rng.normal(size=(2, size, size))
        across = np.kron(1 - np.eye(players), np.ones((entries, entries)))
        params = {
            "M": root @ root.T / size + 0.2 * np.eye(size) + (turn - turn.T) * across,
            "b": 3 * rng.normal(size=size),
            "bend": rng.uniform(0, 1, size) * rng.integers(2),
            "A": rng.normal(size=(rows, size)),
            "room": rng.uniform(0.1, 1, rows),
            "radius": rng.uniform(0.5, 1.2) * size**0.5,
        }
        return cls(shape, params)

    def gaps(self, z, xp=np):
        p = self.params
        return xp.append(p["A"] @ z - p["room"], z @ z - p["radius"] ** 2)

    def by_gamedsl(self):
        points = gamedsl.parse(TEXT.format(*self.shape), **self.params).solve().points
        return [point.actions["x"].ravel() for point in points if point.verdict == "equilibrium"]

    def by_scipy(self):
        """The point and its residual, from the KKT conditions in Fischer and Burmeister's form."""
        p, size = self.params, len(self.params["b"])

        def residual(unknowns):
            z, prices = unknowns[:size], unknowns[size:]
            normals = np.vstack([p["A"], 2 * z, -np.eye(size), np.eye(size)])
            slack = np.concatenate([-self.gaps(z), z + 1, 2 - z])
            field = p["M"] @ z + p["b"] + p["bend"] * z**3 + normals.T @ prices
            return np.concatenate([field, np.hypot(prices, slack) - prices - slack])

        start = np.concatenate([np.zeros(size), np.ones(len(p["room"]) + 1 + 2 * size)])
        found = least_squares(residual, start, xtol=1e-14, ftol=1e-14, gtol=1e-14)
        return found.x[:size], np.linalg.norm(found.fun)

    def by_nashopt(self):
        import jax.numpy as jnp
        from nashopt import GNEP

        (players, entries, rows), p = self.shape, self.params

        def cost(own):
            def value(z):
                x = z[own]
                return x @ (p["M"] @ z + p["b"])[own] - x @ p["M"][own, own] @ x / 2 + p["bend"][own] @ x**4 / 4

            return value

        costs = [cost(slice(i * entries, (i + 1) * entries)) for i in range(players)]
        ones = np.ones(players * entries)
        peer = GNEP(
            [entries] * players, costs, lambda z: self.gaps(z, jnp), rows + 1, lb=-ones, ub=2 * ones, variational=True
        )
        found = peer.solve(verbose=0)
        return found.x, np.linalg.norm(found.res)


def peers():
    with_nashopt = {"NashOpt": Monotone.by_nashopt} if importlib.util.find_spec("nashopt") else {}
    return {"SciPy": Monotone.by_scipy, **with_nashopt}


def distances(seed):
    """From gamedsl's one equilibrium to the point of each peer whose residual is small."""
    game = Monotone.draw(seed)
    ours = game.by_gamedsl()
    answers = {name: solve(game) for name, solve in peers().items()}
    return {
        name: np.abs(ours[0] - point).max() if len(ours) == 1 else np.inf
        for name, (point, residual) in answers.items()
        if residual < SMALL_RESIDUAL
    }


def main(games=200):
    found = [distances(seed) for seed in range(games)]
    for name in peers():
        gaps = {seed: row[name] for seed, row in enumerate(found) if name in row}
        differ = [seed for seed, gap in gaps.items() if gap > AGREE]
        print(f"{name}: a small residual on {len(gaps)} of {games} games; gamedsl agrees on {len(gaps) - len(differ)}")
        print(f"  largest distance {max(gaps.values(), default=0):.1e}; seeds that differ: {differ or 'none'}")
    return any(gap > AGREE for row in found for gap in row.values())


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
