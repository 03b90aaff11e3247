"""Kinks and jumps that move with a random draw, replaced by narrow sigmoids in the slope or in the value.

Their expectation is smooth, but a mean over fixed draws is a staircase, whose slope says nothing of the true one. A
sigmoid much narrower than the draws' spread and much wider than their spacing restores it (kernel smoothing). The
widths are a param, so that equilibria/estimates.py can take them to 0.
"""

import math
from dataclasses import replace

import numpy as np

from gamedsl.compiler.sampling import MOST_QUADRATURE_AXES
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.nonsmooth.kinks import finite, sides
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.game import Distribution, Model
from gamedsl.model.terms import ONE, ZERO, Term, leaf, make, number, rewrite, take, walk

WIDTHS = "~widths"
NARROW, WIDE = 0.03, 0.08  # of the draws' spread: for one variable, whose draws are evenly spaced, and for several
TRIALS = 64
BENDS = {"maximum": 1, "minimum": -1, "abs": 2}  # by how much the slope in the gap changes at the kink


def softened(model: Model, z: np.ndarray) -> Model | None:
    """The game with sigmoids whose widths suit these actions, or None if it needs none."""
    gaps = _moving_gaps(model)
    spreads = {term: spread for term, spread in _spreads(model, gaps, z).items() if 0 < spread < np.inf}
    if not spreads:
        return None
    widths = {term: take(leaf("param", WIDTHS, (len(spreads),)), number(k)) for k, term in enumerate(spreads, 1)}

    def soften(term: Term) -> Term | None:
        if term not in widths or not (found := sides(term)):
            return None
        gap, first, second = (rewrite(part, soften) for part in found)
        if term.op in BENDS:  # a softplus keeps a convex cost convex
            return first + number(BENDS[term.op]) * widths[term] * make("softplus", gap / widths[term])
        weight = make("sigmoid", -gap / widths[term])
        return weight * finite(first) + (ONE - weight) * finite(second)

    # Gauss's few nodes would fall between the sigmoids. Unused axes make the rule quasi-random instead.
    axes = sum(math.prod(law.shape) for law in model.randoms.values())
    spare = Distribution("uniform", (ZERO, ONE), (MOST_QUADRATURE_AXES,))
    return replace(
        model,
        params={**model.params, WIDTHS: (NARROW if axes == 1 else WIDE) * np.array(list(spreads.values()))},
        objectives=tuple(rewrite(cost, soften) for cost in model.objectives),
        randoms={**model.randoms, "~spare": spare} if axes <= MOST_QUADRATURE_AXES else model.randoms,
    )


def refitted(model: Model, soft: Solution) -> Model | None:
    """The draws' effect may grow with the actions. This is the game softened anew, if its answer asks for that."""
    if not (soft.points and (better := softened(model, soft.points[0].z))):
        return None
    used, wanted = soft.model.params[WIDTHS], better.params[WIDTHS]
    fits = len(used) == len(wanted) and np.all(np.abs(np.log2(used / wanted)) <= 1)
    return None if fits else better


def as_written(system: System, soft: Solution) -> Solution:
    """Whoever goes on from a point works with the game as it was written, whose kinks have unknowns of their own."""

    def lifted(point: Point) -> Point:
        if len(point.w) == system.size:
            return point
        shared, extras = slice(system.prices.stop), system.extra_starts(point.z[None], np.random.default_rng(0))[0]
        active = np.append(point.active[shared], np.zeros(len(extras), int))
        return replace(point, w=np.append(point.w[shared], extras), active=active)

    return replace(soft, model=system.model, points=tuple(map(lifted, soft.points)))


def _moving_gaps(model: Model) -> dict[Term, Term]:
    """Each kink or jump that both the actions and the draws move, with the term that is 0 on it."""
    if not model.randoms or any(law.kind == "choice" for law in model.randoms.values()):
        return {}
    gaps = {term: found[0] for term in walk(*model.objectives) if term.names("draw") and (found := sides(term))}
    return {
        term: gap
        for term, gap in gaps.items()
        if gap.names("draw")
        and gap.names("action")
        and all(part.op not in ("past", "shift", "grad") for part in walk(gap))
    }


@np.errstate(all="ignore")
def _spreads(model: Model, gaps: dict[Term, Term], z: np.ndarray) -> dict[Term, float]:
    """How much the draws move each gap at these actions."""
    rng, samples = np.random.default_rng(0), []
    for _ in range(TRIALS if gaps else 0):
        draws = {
            name: (rng.standard_normal if law.kind == "normal" else rng.random)(law.shape)
            for name, law in model.randoms.items()
        }
        evaluator = Evaluator(NUMPY, {"param": model.params, "action": model.unflatten(z), "draw": draws})
        samples.append([evaluator.evaluate(gap) for gap in gaps.values()])
    return {term: np.std([sample[k] for sample in samples], axis=0).mean() for k, term in enumerate(gaps)}
