"""Where Newton starts from, in which order, and for how long."""

import itertools
from dataclasses import replace

import numpy as np

from gamedsl import progress
from gamedsl.equilibria.conditions import SEARCH_ALLOWANCE, System
from gamedsl.equilibria.finding.flow import flow
from gamedsl.equilibria.finding.found import Found, in_region, including
from gamedsl.equilibria.finding.linearise import is_dense, is_small, linearise
from gamedsl.equilibria.finding.newton import FEW_UNKNOWNS, newton
from gamedsl.equilibria.finding.pivoting import pivoted_starts
from gamedsl.equilibria.finding.starts import feasible, first_start, starts, starts_near

FIRST_STARTS = 256
SEARCH_WORK = 400_000
STARTS_PER_POINT = 8
BRIEF = 12  # iterations
PACES = (0.6, 0.85)  # of the flow: quick suits convex games, and slow leaves saddles more surely


def start_budget(system: System) -> int:
    """How many starts one round can afford."""
    effort = system.size**2 * (1 + system.size / 30) + system.work * system.size / 8
    return int(np.clip(SEARCH_WORK / effort, 4 if is_small(system) else 2, FIRST_STARTS))


def search(system: System, seed: int = 0, thorough: bool = True, samples: int = 6) -> Found:
    """Rounds of starts go on while they find new points. Unless `thorough`, the first point found is enough."""
    rng = np.random.default_rng(seed)
    found = first_round(system, rng, thorough, samples)
    return further_rounds(found, rng) if thorough or not len(found.w) else found


@np.errstate(all="ignore")
def first_round(system: System, rng: np.random.Generator, thorough: bool = True, samples: int = 6) -> Found:
    """The ways that suit the game best come first. Each is tried only while more points are wanted."""
    found, system.allowance = Found.nothing(system, samples), max(SEARCH_ALLOWANCE, 400.0 * system.work)
    if not is_dense(system) and system.prices.stop - system.sums.start > FEW_UNKNOWNS:
        # Among so many constraints, guesses of the active set go round in circles unless they begin near the truth.
        found = attractors(found, rng)
    if system.size > FEW_UNKNOWNS:
        found = including(system, found, pivoted_starts(system, rng))
    if not (thorough or len(found.w)):
        found = _from_one_start(found, rng)
    if not len(found.w) or (thorough and is_small(system)):
        found = _from_many_starts(found, rng, may_wait=thorough)
    return found if len(found.w) else attractors(found, rng)


def _from_one_start(nothing: Found, rng: np.random.Generator) -> Found:
    """For a game that has one point at most, which therefore needs no test of whether it is isolated."""
    system = nothing.system
    root = newton(system, system.lifted(first_start(system.model, system.region)[None], rng))
    found = replace(nothing, w=root.w, error=root.error, isolated=np.ones(1, bool), blur=30 * root.error)
    return found.take(root.converged & ~root.flat & in_region(system, found.z))


def _from_many_starts(found: Found, rng: np.random.Generator, may_wait: bool) -> Found:
    """Where starts are plentiful, the slow ones `may_wait` for further rounds."""
    system, count = found.system, start_budget(found.system)
    begun = system.lifted(starts(system, count, rng), rng)
    if may_wait and count == FIRST_STARTS:
        found = including(system, found, begun, hasty=True, iterations=BRIEF)
        if len(found.w):
            return found
    return including(system, found, begun, hasty=True)


@np.errstate(all="ignore")
def further_rounds(found: Found, rng: np.random.Generator) -> Found:
    """Each has twice the starts of the last: half of them anywhere, and half around the points that are known."""
    system, first = found.system, start_budget(found.system)
    if not is_small(system) and len(found.w) <= 1:
        return found
    if is_small(system) and first < FIRST_STARTS:
        found = attractors(found, rng)
    rounds = 1 if not is_small(system) else 5 if system.size <= FEW_UNKNOWNS and found.isolated.all() else 3
    tried = first
    for count in (first * 2**doublings for doublings in range(rounds)):
        progress.report("searching", tried, first * 2**rounds)
        known, tried = _progress(found), tried + count
        near = starts_near(system, found.z, count // 2, rng) if len(found.w) else starts(system, count // 2, rng)
        begun = _priced(system, np.vstack([near, starts(system, count // 2, rng)]), rng)
        found = including(system, found, begun, hasty=len(found.w) > 0)
        if found.capped or (_progress(found) == known and tried >= STARTS_PER_POINT * (known - 1)):
            return found
    return found.with_cap(f"The search stopped after {tried:,} starts, while they were still finding new points.")


def _progress(found: Found) -> int:
    """It grows with the first point, and with each isolated one."""
    return int(found.isolated.sum()) + (len(found.w) > 0)


def _priced(system: System, z: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows of w, half of them with random multipliers: from 0, Newton sees no curvature in the constraints."""
    w = system.lifted(z, rng)
    if system.functions.rows:
        sizes = np.nan_to_num(linearise(system, w).units.lengths[:, system.prices], posinf=0.0)
        w[:, system.prices] = sizes * rng.standard_normal(sizes.shape) * (rng.random((len(w), 1)) < 0.5)
    return w


def _in_domain(system: System, w: np.ndarray) -> np.ndarray:
    """Rows at which a cost is undefined, drawn towards the least or the greatest actions until it is not."""
    lower, upper = system.region
    least = np.clip(0.0, lower, upper)
    given, w, rows = w[:, system.actions], w.copy(), np.arange(len(w))
    for corner, share in itertools.product((least, np.where(np.isfinite(upper), upper, least)), (0.3, 0.03, 1e-4)):
        if not len(rows := rows[~linearise(system, w[rows]).defined]):
            break
        w[rows, system.actions] = feasible(system.model, corner + share * (given[rows] - corner), system.region)
    return w


def attractors(found: Found, rng: np.random.Generator) -> Found:
    """With the points to which the learning flow leads."""
    if found.flowed:
        return found
    system, found = found.system, replace(found, flowed=True)
    begun = _in_domain(system, system.lifted(starts(system, min(start_budget(system), 32), rng), rng))
    if is_small(system):
        return including(system, found, flow(system, begun, np.resize(PACES, len(begun))))
    for start, pace in zip(begun, PACES, strict=False):
        known, found = len(found.w), including(system, found, flow(system, start[None], np.array([pace])))
        if len(found.w) > known:
            break
    return found
