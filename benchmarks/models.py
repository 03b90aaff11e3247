"""Constrained games against NashOpt's GNEP, and how compile time grows with a model's size.

Usage: python benchmarks/models.py. Every contender is a whole process with an empty cache. It needs nashopt.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import GAMEDSL, process, race, report

FIFTY = """
param n = 50
param c = linspace(10, 30, n)
param emits = stack(linspace(1, 2, n), linspace(2, 0.5, n))
player firm[i in 1..n]: q[i] >= 0
payoff firm[i] = (100 - sum(q) - c[i] - q[i]/2) * q[i]
constraint all: emits @ q <= 80
"""
PEER = """
import json, numpy as np, jax.numpy as jnp
from nashopt import GNEP
{}
found = GNEP([1] * n, [cost(i) for i in range(n)], lambda x: emits @ x - cap, 2, lb=np.zeros(n), variational=True)
print(json.dumps(found.solve(verbose=0).x.tolist()))
"""
PEER_RIVER = """
n, cap, a, b = 3, 100, [0.10, 0.12, 0.15], [0.01, 0.05, 0.01]
emits = jnp.array([[3.25, 1.25, 4.125], [2.2915, 1.5625, 2.8125]])
cost = lambda i: lambda x: -x[i] * (3 - 0.01 * x.sum() - a[i] - b[i] * x[i])
"""
PEER_FIFTY = """
n, cap, c = 50, 80, np.linspace(10, 30, 50)
emits = jnp.stack([jnp.linspace(1, 2, n), jnp.linspace(2, 0.5, n)])
cost = lambda i: lambda q: -(100 - q.sum() - c[i] - q[i] / 2) * q[i]
"""
# Tracing and compiling are what the first solve does and the second does not.
COMPILE_TIME = """
import time, jax, numpy as np, gamedsl, gamedsl.equilibria.solve
def timed():
    began = time.process_time()
    assert any(point.verdict == "equilibrium" for point in ({}).solve().points)
    return time.process_time() - began
print(timed() - timed())
"""
FISHERY = "gamedsl.load('fishery', T={0}, discount=0.99)"
MERGER = (
    "gamedsl.load('merger', quality=np.linspace(0, 2, {0}), unit_cost=np.linspace(0.5, 1.5, {0}),"
    " owner=np.arange({0}) % 10 + 1)"
)


def against_peer(label, file, peer, target, turns):
    outputs = {}
    ours, theirs = race(
        lambda: outputs.update(ours=process([*GAMEDSL, "solve", file, "--json"]).output),
        lambda: outputs.update(theirs=process([sys.executable, "-c", PEER.format(peer)]).output),
        turns=turns,
    )
    (point,) = json.loads(outputs["ours"])["points"][0]["actions"].values()
    np.testing.assert_allclose(point, json.loads(outputs["theirs"].splitlines()[-1]), atol=1e-5)
    return report(f"{label}: NashOpt's time over ours", theirs / ours, at_least=target)


def growth(label, load, size):
    small, large = (
        float(process([sys.executable, "-c", COMPILE_TIME.format(load.format(count))]).output)
        for count in (size, 10 * size)
    )
    return report(f"compile time, {label} {size:,} to {10 * size:,}", large / small, at_most=2)


def main():
    with tempfile.TemporaryDirectory() as folder:
        fifty = Path(folder, "fifty.game")
        fifty.write_text(FIFTY)
        held = [
            against_peer("river basin", "river_basin", PEER_RIVER, 1, turns=3),
            against_peer("50 players, shared constraints", str(fifty), PEER_FIFTY, 5, turns=1),
        ]
    return not all([*held, growth("horizon", FISHERY, 50), growth("products", MERGER, 100)])


if __name__ == "__main__":
    sys.exit(main())
