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
THREE_WAY = """
param worth = [3^k for k in 1..5]
player member[i in 1..3]: p[i] in simplex(5) via logits
payoff member[i] = sum(worth*p[1]*p[2]*p[3])
"""
BATTLE = """
player row: p in simplex(6) via logits
player col: q in simplex(6) via logits
payoff row = sum([1, 2, 5, 10, 30, 60]*p*q)
payoff col = sum([3, 1, 10, 4, 50, 20]*p*q)
"""
NEIGHBOURS = """
player user[i in 1..8]: p[i] in [0, 1] via logits
let left = concat(p[8], p[1..7])
let right = concat(p[2..8], p[1])
payoff user[i] = p[i]*((left[i] + right[i])/2 - (0.9 if i == 1 or i == 5 else 0.45) + 0.1*(1 - left[i] - right[i]))
"""
TEAMS = """
player worker[i in 1..9]: p[i] in [0, 1] via logits
let team = prod(reshape(p, 3, 3), axis = 2)
payoff worker[i] = sum(team) - 0.7*p[i]
"""
POCKETS = """
param centre = [[3, 0], [-1, 3], [-3, -2], [1, -3.5]]
player a: x
player b: y
let height = (x^2 + y^2)/10 - sum(exp(-4*((x - centre[:, 1])^2 + (y - centre[:, 2])^2)))
cost a = height + x*y/20
cost b = height - x*y/20
"""
# What `solve` spends on finding a start is not counted, so the ring starts where it is told to.
RARE = {"prisoner's dilemma": (IPD, {}), "coordination": (COORDINATION, {}), "three stag hunts": (ADOPTION, {})}
# No constant or rule of the search may be chosen by its results on these.
HELD_OUT = {
    "coordination of three": (THREE_WAY, {}),
    "battle of the sexes": (BATTLE, {}),
    "neighbours on a ring": (NEIGHBOURS, {}),
    "three teams": (TEAMS, {}),
    "pockets in a bowl": (POCKETS, {"start": {"x": 0.1, "y": 0.1}}),
}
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
    for label, games in (("rare solutions", RARE), ("rare solutions, held out", HELD_OUT)):
        ratios = [compare(name, *game) for name, game in games.items()]
        report(f"distinct solutions / random restarts', {label}", geometric_mean(ratios), at_least=2)
    for name, game in COMMON.items():
        report("distinct solutions / random restarts', no rare solutions", compare(name, *game))
    ours, floor = race(lambda: process([*GAMEDSL, "grr", "ipd"]), lambda: process(IMPORTS), turns=2)
    report("gamedsl grr ipd, empty cache / import jax, sympy", ours / floor, at_most=10)
