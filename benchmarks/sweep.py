"""Sweeps beside their peers. It needs the `peers` extra.

python benchmarks/sweep.py [grid] [values] [memory]
"""

import contextlib
import io
import sys
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
from timing import process, race, report, seconds

import gamedsl
from gamedsl.equilibria.solve import system_of
from gamedsl.sweep.roots import SPRINT_STARTS, cell_starts
from gamedsl.sweep.sprint import LEGS

jax.config.update("jax_enable_x64", True)

CUSP = """
param c = 0
param k = 1
player p1: x
player p2: y
cost p1 = x^4/4 - k*x*y - c*x
cost p2 = (y - x)^2
"""
COURNOT = """
param a = 100
param c = linspace(10, 40, 5)
player firm[i in 1..5]: q[i] >= 0
payoff firm[i] = (a - sum(q) - c[i]) * q[i]
"""


def grid():
    """Optimistix only finds roots. gamedsl also merges them, and gives each its verdict and its eigenvalues."""
    import optimistix

    game = gamedsl.parse(CUSP)
    ours = lambda: game.sweep(c=(-1, 1), k=(-1, 2), points=100)  # noqa: E731
    result = ours()
    cells = np.arange(result.grid.size)
    central = game.with_params(**{axis.name: axis.values[50] for axis in result.grid.axes})
    starts = cell_starts(system_of(central.model), cells, SPRINT_STARTS, seed=0)
    params = np.repeat(result.grid.values(cells), SPRINT_STARTS, axis=0)

    def field(z, params):
        (x, y), (c, k) = z, params
        return jnp.stack([x**3 - k * y - c, 2 * (y - x)])

    def root(start, params):
        newton = optimistix.Newton(rtol=1e-9, atol=1e-9)
        found = optimistix.root_find(field, newton, start, params, max_steps=sum(LEGS), throw=False)
        return found.value, found.result == optimistix.RESULTS.successful

    roots = jax.jit(jax.vmap(root))
    theirs = lambda: jax.block_until_ready(roots(starts, params))  # noqa: E731
    ends, converged = map(np.asarray, theirs())
    x = np.sort(np.where(converged, ends[:, 0], np.nan).reshape(len(cells), -1))
    counts = 1 + (np.diff(x) > 1e-6).sum(axis=1)
    c, k = result.grid.values(cells).T
    truth = np.where(4 * k**3 > 27 * c**2, 3, 1)
    wrong = [int((found != truth).sum()) for found in (result.counts().ravel(), counts)]
    print(f"cells with a wrong count: gamedsl {wrong[0]}, Optimistix {wrong[1]}")
    our_time, their_time = race(ours, theirs, turns=3)
    print(f"gamedsl {our_time:.2f} s, Optimistix {their_time:.2f} s")
    return report("100 x 100 grid: times faster than Optimistix", their_time / our_time, at_least=2) and not wrong[0]


def values():
    """Five of NashOpt's calls stand for the thousand. Its first call is not counted, while gamedsl's is the first."""
    from nashopt import GNEP

    costs = np.linspace(10, 40, 5)

    def theirs(a):
        objectives = [lambda q, i=i: -(a - jnp.sum(q) - costs[i]) * q[i] for i in range(5)]
        with contextlib.redirect_stdout(io.StringIO()):
            return GNEP([1] * 5, objectives, lb=np.zeros(5)).solve(np.ones(5), verbose=0).x

    results = []
    our_time = seconds(lambda: results.append(gamedsl.parse(COURNOT).sweep(a=(60, 160), points=1000)))
    samples = results[0].samples[199::200]
    gap = np.abs(theirs(160.0) - samples[-1].points[0].actions["q"]).max()
    their_time = 200 * seconds(lambda: [theirs(sample.params["a"]) for sample in samples])
    print(f"gamedsl {our_time:.2f} s, NashOpt about {their_time:.0f} s; their answers differ by {gap:.0e}")
    return report("1,000 values: times faster than NashOpt", their_time / our_time, at_least=100) and gap < 1e-4


def memory():
    script = "import gamedsl, sys; gamedsl.parse(sys.argv[1]).sweep(c=(-1, 1), k=(-1, 2), points=int(sys.argv[2]))"
    with tempfile.TemporaryDirectory() as cache:
        _, small, large = (process([sys.executable, "-c", script, CUSP, n], cache) for n in ("20", "100", "317"))
    print(f"peaks of {small.peak_bytes / 1e6:.0f} MB and {large.peak_bytes / 1e6:.0f} MB, results included")
    return report("ten times the grid: times the memory", large.peak_bytes / small.peak_bytes, at_most=1.25)


if __name__ == "__main__":
    parts = {"grid": grid, "values": values, "memory": memory}
    sys.exit(not all([parts[name]() for name in sys.argv[1:] or parts]))  # noqa: C419
