"""Kinks and jumps that move with a random draw, replaced by narrow sigmoids.

Their expectation is smooth, but a mean over fixed draws is a staircase, whose slope says nothing of the true one. A
sigmoid much narrower than the draws' spread and much wider than their spacing restores it (kernel smoothing).
"""

import math
from dataclasses import replace

import numpy as np

from gamedsl.compiler.sampling import MOST_QUADRATURE_AXES
from gamedsl.equilibria.kinks import finite, sides
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.game import Distribution, Model
from gamedsl.model.terms import ONE, ZERO, Term, make, number, rewrite, walk

NARROW, WIDE = 0.01, 0.08  # of the draws' spread: for one variable, whose draws are evenly spaced, and for several
TRIALS = 64


def widths(model: Model, z: np.ndarray) -> dict[Term, float]:
    """For each term to be softened, a power of two that suits it near these actions."""
    if not model.randoms or any(law.kind == "choice" for law in model.randoms.values()):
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


def softened(model: Model, chosen: dict[Term, float]) -> Model:
    def soften(term: Term) -> Term | None:
        if term not in chosen or not (found := sides(term)):
            return None
        gap, first, second = (rewrite(part, soften) for part in found)
        weight = make("sigmoid", -gap / number(chosen[term]))
        first, second = map(finite, (first, second)) if term.op == "where" else (first, second)
        return weight * first + (ONE - weight) * second

    # Gauss's few nodes would fall between the sigmoids. Unused axes make the rule quasi-random instead.
    spare = Distribution("uniform", (ZERO, ONE), (MOST_QUADRATURE_AXES,))
    randoms = {**model.randoms, "~spare": spare} if _axes(model) <= MOST_QUADRATURE_AXES else model.randoms
    return replace(model, objectives=tuple(rewrite(cost, soften) for cost in model.objectives), randoms=randoms)


def _axes(model: Model) -> int:
    return sum(math.prod(law.shape) for law in model.randoms.values())
