"""Ridge Rider's start-up time, and its solutions beside random restarts on an equal budget of gradient evaluations.

Both sides use the same optimiser, and the same test of what is a distinct solution. `--modes` checks instead that both
modes of the prisoner's dilemma are found for every discount, normalisation, rate and seed; that takes some minutes.
"""

import sys
from importlib.resources import files
from itertools import product

import numpy as np
from timing import GAMEDSL, IMPORTS, geometric_mean, process, race, report

import gamedsl
from gamedsl.dynamics.calls import learner_for
from gamedsl.dynamics.starts import random_starts
from gamedsl.grr.catalogue import Catalogue
from gamedsl.grr.optimise import Optimiser, optimize
from gamedsl.grr.terrain import Terrain

IPD = (files("gamedsl.games") / "ipd.game").read_text("utf-8")
COORDINATION = """
param worth = [2^k for k in 1..8]
player row: p in simplex(8) via logits
player col: q in simplex(8) via logits
payoff row = sum(worth*p*q)
payoff col = sum(worth*p*q)
"""
ADOPTION = """
param n = 6
player user[i in 1..n]: p[i] in [0, 1] via logits
let partner = p[[2, 1, 4, 3, 6, 5]]
payoff user[i] = p[i]*(partner[i] - 0.9)
"""
RING = """
param n = 5
player node[i in 1..n]: x[i]
let next = concat(x[2..n], x[1])
cost node[i] = (x[i]^2 - 1)^2 - x[i]*next[i]
"""
# What `solve` spends on finding a start is not counted, so the ring starts where it is told to.
RARE = {"prisoner's dilemma": (IPD, {}), "coordination": (COORDINATION, {}), "three stag hunts": (ADOPTION, {})}
COMMON = {"ring of double wells": (RING, {"start": {"x": 0}})}


@np.errstate(all="ignore")
def by_restarts(game, budget):
    """The distinct solutions of as many random starts as fit in the budget, the last one included."""
    learner, setting = learner_for(game.checked)
    terrain = Terrain(game.checked, setting.rate)
    x = terrain.position(random_starts(game.model, budget, seed=0))
    optimiser = Optimiser(terrain, learner, setting, x[:8], None, insists=False)
    catalogue, used = Catalogue(terrain, x[0], optimiser.follows_own_field), 0
    while terrain.evaluations < budget:
        affordable = (budget - terrain.evaluations) * used // terrain.evaluations if used else 4
        batch = x[used : used + int(np.clip(affordable, 2, 512))]
        catalogue.file(optimize(optimiser, batch))
        used += len(batch)
    return len(catalogue.of("solution")), used


def compare(name, text, options):
    game = gamedsl.parse(text)
    tree = game.grr(**options)
    found, starts = by_restarts(game, tree.evaluations)
    print(f"{name}: {len(tree.solutions)} in {len(tree.rides)} rides, against {found} from {starts} restarts")
    return len(tree.solutions) / found


def check_modes():
    text, missed = IPD.replace("(1 - discount) *", "(1 - normalised*discount) *") + "\nparam normalised = 1\n", 0
    unrated = "\n".join(line for line in text.splitlines() if not line.startswith("rate"))
    cases = list(product((text, unrated), (0.9, 0.93, 0.96, 0.99), (1, 0), range(10)))
    for source, discount, normalised, seed in cases:
        tree = gamedsl.parse(source, discount=discount, normalised=normalised).grr(seed=seed)
        losses = np.array([list(one.objectives.values()) for one in tree.solutions]) * (normalised or 1 - discount)
        if not all(np.any(np.abs(losses - mode).max(axis=1) < 0.04) for mode in (1, 2)):
            missed += 1
            print(f"missed: {discount=}, {normalised=}, {seed=}, rate {'given' if source is text else 'chosen'}")
    print(f"both modes in {len(cases) - missed} of {len(cases)} searches")


if __name__ == "__main__":
    if "--modes" in sys.argv:
        sys.exit(check_modes())
    ratios = [compare(name, *game) for name, game in RARE.items()]
    report("distinct solutions / random restarts', rare solutions", geometric_mean(ratios), at_least=2)
    for name, game in COMMON.items():
        report("distinct solutions / random restarts', no rare solutions", compare(name, *game))
    ours, floor = race(lambda: process([*GAMEDSL, "grr", "ipd"]), lambda: process(IMPORTS), turns=2)
    report("gamedsl grr ipd, empty cache / import jax, sympy", ours / floor, at_most=10)
