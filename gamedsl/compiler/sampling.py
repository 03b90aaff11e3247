"""Draws of a game's random variables: fixed ones for expectations, fresh ones for learning.

Both give a dict of params for `Functions`: the game's own, with standard draws and their weights beside them.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import jax
import numpy as np

from gamedsl.compiler import threefry
from gamedsl.compiler.lower import DRAWS, WEIGHTS, Params
from gamedsl.model.game import Distribution, Model
from gamedsl.model.terms import Term, unnamed, walk

MOST_POINTS = 4096
MOST_NODES = 48
MOST_DRAWN_NUMBERS = 1_000_000
MOST_QUADRATURE_AXES = 3
LINEAR = frozenset(
    {"add", "sub", "neg", "named", "fixed", "sum", "take", "table", "concat", "reshape", "broadcast", "transpose"}
    | {"cumsum", "grad"}
)


@dataclass(frozen=True)
class Expectation:
    params: Params
    method: str
    exact: bool  # up to rounding; otherwise a second rule, `check`, gives an estimate of the error


def expectation(
    model: Model, params: Params | None = None, check: bool = False, count: int | None = None
) -> Expectation:
    """A fixed rule for the game's expectations. With `check`, another of the same shape and no higher accuracy.

    `count` sets the size of a quasi-random rule.
    """
    params = dict(model.params if params is None else params)
    if not model.randoms:
        return Expectation(params, "none", exact=True)
    laws = model.randoms
    kinds = np.concatenate([np.full(math.prod(law.shape), law.kind) for law in laws.values()])
    points, weights, method, exact = _rule(model, kinds, _degree(model), check, count)
    columns = np.split(points, np.cumsum([math.prod(law.shape) for law in laws.values()])[:-1], axis=1)
    draws = {name: part.reshape(-1, *law.shape) for (name, law), part in zip(laws.items(), columns, strict=True)}
    return Expectation({**params, DRAWS: draws, WEIGHTS: weights}, method, exact)


def fresh(model: Model, key: jax.Array, step: jax.Array, params: Params) -> Params:
    """One draw of each variable, inside a JAX function. A step's first numbers, one an unknown, are the noise's."""
    draws, first = {}, model.size
    for name, law in model.randoms.items():
        draws[name] = threefry.standard(key, step, first, (1, *law.shape), law.kind == "normal")
        first += math.prod(law.shape)
    return {**params, DRAWS: draws, WEIGHTS: np.ones(1)}


def _rule(
    model: Model, kinds: np.ndarray, degree: float, check: bool, count: int | None
) -> tuple[np.ndarray, np.ndarray, str, bool]:
    axes = len(kinds)
    if "choice" in kinds:
        return _with_choices(model, kinds, check)
    if degree < math.inf and (nodes := int(degree) // 2 + 1) <= 150 and math.log(nodes) * axes <= math.log(MOST_POINTS):
        return *_gauss(kinds, nodes, nodes), "Gauss quadrature", True
    if degree <= 5 and (2 * axes if degree <= 3 else 2 * axes**2) * axes <= 10 * MOST_DRAWN_NUMBERS:
        return *_symmetric(kinds, degree), "symmetric cubature", True
    if axes <= MOST_QUADRATURE_AXES:
        nodes = min(MOST_NODES, round(MOST_POINTS ** (1 / axes)) * 3 // 4)
        return *_gauss(kinds, nodes * 2 // 3 if check else nodes, nodes), "Gauss quadrature", False
    return *_sobol(kinds, check, count), "quasi-random samples", False


def _gauss(kinds: np.ndarray, nodes: int, padded: int) -> tuple[np.ndarray, np.ndarray]:
    """The product rule. Points of weight 0 fill it up, so that a coarser rule needs no other program."""
    normal, uniform = np.polynomial.hermite_e.hermegauss(nodes), np.polynomial.legendre.leggauss(nodes)
    rules = [normal if kind == "normal" else ((uniform[0] + 1) / 2, uniform[1]) for kind in kinds]
    points = np.array(list(itertools.product(*(rule[0] for rule in rules))))
    weights = np.prod(list(itertools.product(*(rule[1] / rule[1].sum() for rule in rules))), axis=1)
    extra = padded ** len(kinds) - len(weights)
    return np.pad(points, ((0, extra), (0, 0)), mode="edge"), np.pad(weights, (0, extra))


def _symmetric(kinds: np.ndarray, degree: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre, points on each axis and, above degree 3, in each plane: it matches all moments up to the fifth."""
    axes = len(kinds)
    kurtosis = np.where(kinds == "normal", 3.0, 1.8)
    along = np.diag(np.sqrt(kurtosis))
    pairs = list(itertools.combinations(range(axes), 2)) if degree > 3 else []
    points = [sign * along[a] + other * along[b] for a, b in pairs for sign in (1, -1) for other in (1, -1)]
    weights = [1 / (4 * kurtosis[a] * kurtosis[b]) for a, b in pairs for _ in range(4)]
    on_axis = (1 - (np.sum(1 / kurtosis) - 1 / kurtosis if pairs else 0)) / (2 * kurtosis)
    standard = np.array([*points, *along, *-along, np.zeros(axes)])
    masses = np.array([*weights, *on_axis, *on_axis, 1 - sum(weights) - 2 * on_axis.sum()])
    return np.where(kinds == "normal", standard, 0.5 + standard / math.sqrt(12)), masses


def _sobol(kinds: np.ndarray, check: bool, count: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    from scipy.stats import norm, qmc

    power = int(np.clip(math.log2(MOST_DRAWN_NUMBERS / len(kinds)), 4, math.log2(MOST_POINTS)))
    if len(kinds) <= qmc.Sobol.MAXDIM:
        unit = qmc.Sobol(len(kinds), seed=int(check)).random_base2(math.ceil(math.log2(count)) if count else power)
    else:
        unit = qmc.LatinHypercube(len(kinds), seed=int(check)).random(count or 2**power)
    unit = np.clip(unit[:count], 1e-12, 1 - 1e-12)
    return np.where(kinds == "normal", norm.ppf(unit), unit), np.full(len(unit), 1 / len(unit))


def _with_choices(model: Model, kinds: np.ndarray, check: bool) -> tuple[np.ndarray, np.ndarray, str, bool]:
    """Every index is drawn equally often in every place, which makes the mean over a minibatch exact."""
    choices = [law for law in model.randoms.values() if law.kind == "choice"]
    options = [_options(law) for law in choices for _ in range(math.prod(law.shape))]
    if set(kinds) == {"choice"} and sum(map(math.log, options)) <= math.log(MOST_POINTS) + 1e-9:
        points = np.array(list(itertools.product(*((np.arange(count) + 0.5) / count for count in options))))
        return points, np.full(len(points), 1 / len(points)), "every choice", True
    rounds = math.lcm(*options)
    count = rounds * max(1, 256 // rounds) if rounds * len(kinds) <= 10 * MOST_DRAWN_NUMBERS else None
    points, weights = _sobol(kinds, check, count)
    ranks = points[:, kinds == "choice"].argsort(axis=0).argsort(axis=0)
    points[:, kinds == "choice"] = (ranks + 0.5) / len(points)
    return points, weights, "stratified samples", False


def _options(law: Distribution) -> int:
    return int(law.arguments[1].detail - law.arguments[0].detail) + 1


def _degree(model: Model) -> float:
    """The highest degree of the game's terms as polynomials in the draws; infinite if one is no polynomial."""
    arguments = [term for conjecture in model.conjectures for term in conjecture.arguments.values()]
    roots = [*model.objectives, *model.reports.values(), *arguments]
    degrees: dict[Term, float] = {}
    for term in walk(*roots):
        degrees[term] = _degree_of(term, degrees) if term.names("draw") else 0
    return max(degrees[root] for root in roots)


def _degree_of(term: Term, degrees: Mapping[Term, float]) -> float:
    inner = [degrees[arg] for arg in term.args]
    if term.op == "draw":
        return 1
    if term.op in LINEAR or (term.op == "where" and inner[0] == 0) or (term.op == "div" and inner[1] == 0):
        return max(inner)
    if term.op in ("mul", "matmul"):
        return sum(inner)
    if term.op == "prod":
        return inner[0] * (term.args[0].size // max(term.size, 1))
    if term.op == "pow" and isinstance(power := unnamed(term.args[1]).detail, Fraction) and power.denominator == 1:
        return inner[0] * int(power) if power > 0 else math.inf
    return math.inf
