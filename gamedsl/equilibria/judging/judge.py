"""From solutions of the first-order conditions to judged points."""

from dataclasses import dataclass, replace

import numpy as np

from gamedsl.compiler.program import program
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.found import Found
from gamedsl.equilibria.finding.linearise import Linear, linearise
from gamedsl.equilibria.judging.curvature import curvature
from gamedsl.equilibria.judging.descent import Descent
from gamedsl.equilibria.judging.deviations import RADII, Replies, best_replies
from gamedsl.equilibria.judging.stability import active_sets, spectra_arrays
from gamedsl.equilibria.nonsmooth.kinks import is_smooth, on_kinks
from gamedsl.equilibria.solution import Point
from gamedsl.results import Outcome


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Arrays with one row for each point."""

    verdict: np.ndarray
    replies: Replies


def verdicts(linear: Linear, convex: np.ndarray | None = None, rough: np.ndarray | None = None) -> Verdicts:
    """Players known to be `convex` need no search. At `rough` points derivatives prove nothing."""
    system, z = linear.system, linear.w[:, linear.system.actions]
    count, owners = len(z), system.model.owners
    if not count or (convex is not None and convex.all()):
        gains = np.zeros((count, system.model.player_count))
        return Verdicts(
            np.full(count, "equilibrium"), Replies(gains, z, gains > 0, np.zeros((count, len(RADII)), bool))
        )
    bend = curvature(linear)
    rough = on_kinks(system, linear.w) if rough is None else rough
    upward, downward = bend.upward & ~rough, bend.downward & ~rough
    leads = np.where(downward[:, None], bend.direction, np.abs(bend.direction) + np.abs(z) * (bend.direction == 0))
    replies = best_replies(
        system, linear.w, linear.varied, None if convex is None else ~convex[owners], leads, bend.share
    )
    if is_smooth(system) and upward.any():
        replies.gain[upward[:, None] & _is_rounding(linear, replies)] = 0.0
        replies.nearby[upward & ~replies.gain.any(axis=1)] = False
    for row in np.flatnonzero(downward & ~replies.gain.any(axis=1)):
        # A large constant in a cost can hide a small gain from its values, but not from its curvature.
        replies.gain[row, owners[np.abs(bend.direction[row]).argmax()]] = (
            bend.fall[row] * (RADII[1] * bend.share[row]) ** 2
        )
        replies.own[row] = z[row] + RADII[1] * bend.share[row] * bend.direction[row]
    # Where the curvature is 0, a cost may need room to show that it falls: think of −x⁶.
    tiny, small, moderate = replies.nearby.T
    falls = downward | tiny | (~upward & (small | (moderate & is_smooth(system))))
    return Verdicts(np.select([falls, replies.gain.any(axis=1)], ["stationary", "local"], "equilibrium"), replies)


def _is_rounding(linear: Linear, replies: Replies) -> np.ndarray:
    """The gains at which a cost still rises just as its curvature at the point says it must, as no best reply does.

    Values can hide what slopes cannot: log(1 + x²) is 0 in floats for a long way, if x is counted in millions.
    """
    system, z = linear.system, linear.w[:, linear.system.actions]
    if system.functions.rows or not replies.gain.any():
        return np.zeros(replies.gain.shape, bool)
    moves, owners = replies.own - z, system.model.owners
    hessians = np.where(owners[:, None] == owners, linear.dense()[:, system.actions, system.actions], 0.0)
    expected = system.by_player.sum(moves * np.einsum("bij,bj->bi", hessians, moves))
    slopes = Descent(system).slopes(replies.own, z, linear.varied) - linear.values[:, system.actions]
    return ~replies.unbounded & (np.abs(system.by_player.sum(moves * slopes) - expected) < 1e-6 * expected)


def described(system: System, found: Found, linear: Linear | None = None) -> list[Point]:
    """The points with everything but a verdict: each is called an equilibrium, for the caller to correct."""
    if not len(found.w):
        return []
    linear = linear or linearise(system, found.w)
    prices, sides, kinked = found.w[:, system.prices], active_sets(linear)[0], on_kinks(system, found.w)
    outcome = _outcome(linear)
    eigenvalues, words, partial = spectra_arrays(linear)
    words[~found.isolated & (words == "stable")] = "marginal"  # nothing attracts along a continuum
    multipliers = _by_statement(system, prices)
    return [
        Point(
            **vars(outcome.row(row)),
            w=found.w[row],
            verdict="equilibrium",
            stability=words[row].item(),
            eigenvalues=eigenvalues[row][~np.isnan(eigenvalues[row])],
            partial_spectrum=bool(partial[row]),
            residual=float(found.error[row]),
            isolated=bool(found.isolated[row]),
            multipliers=tuple(values[row] for values in multipliers),
            active=sides[row],
            on_kink=bool(kinked[row]),
        )
        for row in range(len(found.w))
    ]


def judged(
    system: System, found: Found, convex: np.ndarray | None = None, rough: np.ndarray | None = None
) -> list[Point]:
    if not len(found.w):
        return []
    linear = replace(linearise(system, found.w), blur=np.maximum(10 * found.blur, 1e-9))
    result = verdicts(linear, convex, rough)
    return [
        replace(point, verdict=result.verdict[row].item(), deviation=result.replies.deviation(system, row, point.z))
        for row, point in enumerate(described(system, found, linear))
    ]


def _outcome(linear: Linear) -> Outcome:
    """The objectives come with the linearisation, so only reports need a program of their own."""
    system, model = linear.system, linear.system.model
    z, reports = linear.w[:, system.actions], {}
    if model.reports:
        evaluate = program((model.digest, "reports"), system.functions.reports, (0, None, 0))
        reports = evaluate(z, system.resident_params, linear.w[:, system.prices])
    return Outcome(z, model.unflatten(z), model.by_role(linear.costs), {name: reports[name] for name in model.reports})


def _by_statement(system: System, prices: np.ndarray) -> list[np.ndarray]:
    """Each statement's multipliers as the user sees them, for each row."""
    statements, first = [], 0
    for constraint in system.model.constraints:
        flat = np.zeros((len(prices), int(np.prod(constraint.shape))))
        for part in constraint.inequalities:
            flat[:, part.slot + part.kept] += part.sign * prices[:, first : first + part.rows]
            first += part.rows
        statements.append(flat.reshape(len(prices), *constraint.shape))
    return statements
