"""`gamedsl solve` against the bare imports, against itself at scale, and against NashOpt.

Usage: python benchmarks/solve.py [start] [scale] [peer] [warm]. The last two parts need nashopt, and `peer` takes up to
four minutes, since NashOpt is given 150 s for 200 firms.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import GAMEDSL, IMPORTS, process, race, report, seconds

CASES = Path(__file__).parents[1] / "tests" / "cases"
PEER_LIMIT = 150
PEER = """
import json, numpy as np
from nashopt import GNEP
n = {}
c = np.linspace(10, 40, n)
cost = lambda i: lambda q: -(100 - q.sum() - c[i]) * q[i]
print(json.dumps(GNEP([1] * n, [cost(i) for i in range(n)], lb=np.zeros(n)).solve(x0=np.ones(n), verbose=0).x.tolist()))
"""


def solve(name, *options, cache=None):
    return process([*GAMEDSL, "solve", str(CASES / f"{name}.game"), *options], cache)


def start():
    for name in ("duopoly", "double_well", "polynomial"):
        with tempfile.TemporaryDirectory() as cache:
            solve(name, cache=cache)
            calls = (lambda name=name: solve(name), lambda name=name: solve(name, cache=cache))
            imports, cold, warm = race(lambda: process(IMPORTS), *calls, turns=3)
        report(f"{name}, empty cache / importing jax and sympy", cold / imports, at_most=3)
        report(f"{name}, warm cache / importing jax and sympy", warm / imports, at_most=1.5)


def scale():
    large = {"10,000 firms": ("cournot", "--set", "n=10000"), "large_bilinear": ("large_bilinear",)}
    for label, call in large.items():
        five, many = race(lambda: solve("cournot"), lambda call=call: solve(*call), turns=2)
        report(f"{label} / five firms", many / five, at_most=5)
        report(f"{label}, peak memory in GB", solve(*call).peak_bytes / 1e9, at_most=1)


def peer():
    for firms, target in ((5, 1), (50, 5), (200, 30)):
        options, answers = ("cournot", "--set", f"n={firms}"), []

        def theirs(firms=firms, answers=answers):
            answers.append(process([sys.executable, "-c", PEER.format(firms)], limit=PEER_LIMIT).output)

        ours = race(lambda options=options: solve(*options), turns=2)[0]
        try:
            time = seconds(theirs)
            found = json.loads(solve(*options, "--json").output)["points"][0]["actions"]["q"]
            remark = "" if np.allclose(json.loads(answers[0].splitlines()[-1]), found, atol=1e-4) else " (it is wrong)"
        except subprocess.TimeoutExpired:
            time, remark = PEER_LIMIT, " (stopped)"
        report(f"NashOpt's GNEP{remark} / gamedsl, {firms} firms", time / ours, at_least=target)


def warm(firms=200):
    from nashopt import GNEP_LQ

    import gamedsl

    game, unit = gamedsl.load(CASES / "cournot.game", n=firms), np.eye(firms)
    curvatures = [unit[:, [i]] + unit[[i]] for i in range(firms)]
    costs = np.linspace(10, 40, firms) + np.random.default_rng(0).random(firms)

    def ours():
        return game.with_params(c=costs).solve().points[0].actions["q"]

    def built():
        slopes = list(unit * (costs - 100))
        return GNEP_LQ([1] * firms, curvatures, slopes, A=-unit, b=np.zeros(firms), variational=True, solver="dr_daqp")

    ready = built()
    assert np.allclose(ready.solve().x, ours(), atol=1e-5)
    mine, whole, solving = race(ours, lambda: built().solve(), ready.solve, turns=30)
    report(f"NashOpt's GNEP_LQ, built and solved / gamedsl, {firms} firms", whole / mine, at_least=2)
    report(f"NashOpt's GNEP_LQ, solved only / gamedsl, {firms} firms", solving / mine)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (start, scale, peer, warm)}
    for name in sys.argv[1:] or parts:
        parts[name]()
