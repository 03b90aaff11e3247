"""Kinks and jumps that move with a random draw, replaced by narrow sigmoids in the slope or in the value.

Their expectation is smooth, but a mean over fixed draws is a staircase, whose slope says nothing of the true one. A
sigmoid much narrower than the draws' spread and much wider than their spacing restores it (kernel smoothing).
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from gamedsl.compiler.sampling import MOST_QUADRATURE_AXES
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.starts import first_start
from gamedsl.equilibria.nonsmooth.kinks import finite, sides
from gamedsl.equilibria.solution import Point, Solution
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.game import Distribution, Model
from gamedsl.model.terms import ONE, ZERO, Term, make, number, rewrite, walk

NARROW, WIDE = 0.01, 0.08  # of the draws' spread: for one variable, whose draws are evenly spaced, and for several
TRIALS = 64
BENDS = {"maximum": 1, "minimum": -1, "abs": 2}  # by how much the slope in the gap changes at the kink
NOTE = "Kinks and jumps that move with a draw were smoothed, which adds a small bias that is not estimated."


@np.errstate(all="ignore")
def solve_softened(model: Model, solve: Callable[[Model], Solution], system_of: Callable[[Model], System]) -> Solution:
    """The draws' effect may grow with the actions, so the widths are checked at the answer."""
    if not (model.randoms and (chosen := _widths(model, first_start(model, model.search_region())))):
        return solve(model)
    for _ in range(2):
        solution = solve(_softened(model, chosen))
        better = _widths(model, solution.points[0].z) if solution.points else {}
        if all(0.5 <= width / chosen.get(term, width) <= 2 for term, width in better.items()):
            break
        chosen = chosen | better
    system = system_of(model)
    points = tuple(_as_written(system, point) for point in solution.points)
    return replace(solution, model=model, points=points, notes=(*solution.notes, NOTE))


def _as_written(system: System, point: Point) -> Point:
    """Whoever goes on from the point works with the game as it was written, whose kinks have unknowns of their own."""
    if len(point.w) == system.size:
        return point
    shared, extras = slice(system.prices.stop), system.extra_starts(point.z[None], np.random.default_rng(0))[0]
    active = np.append(point.active[shared], np.zeros(len(extras), int))
    return replace(point, w=np.append(point.w[shared], extras), active=active)


def _widths(model: Model, z: np.ndarray) -> dict[Term, float]:
    """For each term to be softened, a power of two that suits it near these actions."""
    if any(law.kind == "choice" for law in model.randoms.values()):
        return {}
    gaps = {term: found[0] for term in walk(*model.objectives) if term.names("draw") and (found := sides(term))}
    gaps = {term: gap for term, gap in gaps.items() if gap.names("draw") and gap.names("action")}
    gaps = {
        term: gap for term, gap in gaps.items() if not any(part.op in ("past", "shift", "grad") for part in walk(gap))
    }
    rng, samples = np.random.default_rng(0), []
    for _ in range(TRIALS if gaps else 0):
        draws = {
            name: (rng.standard_normal if law.kind == "normal" else rng.random)(law.shape)
            for name, law in model.randoms.items()
        }
        evaluator = Evaluator(NUMPY, {"param": model.params, "action": model.unflatten(z), "draw": draws})
        samples.append([evaluator.evaluate(gap) for gap in gaps.values()])
    share = NARROW if _axes(model) == 1 else WIDE
    spreads = {term: np.std([sample[k] for sample in samples], axis=0).mean() for k, term in enumerate(gaps)}
    return {term: 2.0 ** round(math.log2(share * spread)) for term, spread in spreads.items() if 0 < spread < np.inf}


def _softened(model: Model, chosen: dict[Term, float]) -> Model:
    def soften(term: Term) -> Term | None:
        if term not in chosen or not (found := sides(term)):
            return None
        gap, first, second = (rewrite(part, soften) for part in found)
        width = number(chosen[term])
        if term.op in BENDS:  # a softplus keeps a convex cost convex
            return first + number(BENDS[term.op]) * width * make("softplus", gap / width)
        weight = make("sigmoid", -gap / width)
        return weight * finite(first) + (ONE - weight) * finite(second)

    # Gauss's few nodes would fall between the sigmoids. Unused axes make the rule quasi-random instead.
    spare = Distribution("uniform", (ZERO, ONE), (MOST_QUADRATURE_AXES,))
    randoms = {**model.randoms, "~spare": spare} if _axes(model) <= MOST_QUADRATURE_AXES else model.randoms
    return replace(model, objectives=tuple(rewrite(cost, soften) for cost in model.objectives), randoms=randoms)


def _axes(model: Model) -> int:
    return sum(math.prod(law.shape) for law in model.randoms.values())
