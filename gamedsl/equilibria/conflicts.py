"""When nothing is found: whether any actions meet the constraints, and if not, which constraints conflict."""

from dataclasses import replace

import numpy as np

from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.large import ASSEMBLED_UNKNOWNS
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.starts import starts
from gamedsl.equilibria.solution import Solution
from gamedsl.errors import listing

TRIES = 6


def with_conflict(system: System, solution: Solution) -> Solution:
    if solution.points or not (clash := _conflict(system)):
        return solution
    what = listing(clash) + " together" * (len(clash) > 1)
    note = f"The game seems infeasible: no actions within their bounds were found to meet {what}."
    return replace(solution, conflict=clash, notes=(*solution.notes, note))


def _conflict(system: System) -> tuple[str, ...]:
    """Statements that could not be met together, but can once any one is dropped (Chinneck's deletion filter)."""
    suspects = list(range(len(system.model.constraints)))
    if not suspects or system.size > ASSEMBLED_UNKNOWNS or _can_be_met(system, suspects):
        return ()
    for statement in suspects.copy():
        others = [other for other in suspects if other != statement]
        if others and not _can_be_met(system, others):
            suspects = others
    return tuple(system.model.constraints[statement].text for statement in suspects)


@np.errstate(all="ignore")
def _can_be_met(system: System, statements: list[int]) -> bool:
    from scipy.optimize import least_squares

    chosen = np.isin(system.functions.row_statements, statements)
    rows = np.concatenate(
        [np.arange(system.sums.start, system.sums.stop), system.prices.start + np.flatnonzero(chosen)]
    )
    equality = np.isinf(system.box[0][rows])
    lower, upper = system.model.bounds()
    bounds = (lower, np.where(lower < upper, upper, np.nextafter(upper, np.inf)))

    def misses(z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        slack = np.nan_to_num(linearise(system, system.lifted(z[None])).values[0, rows], nan=-1e100)
        return np.where(equality, slack, np.minimum(slack, 0.0)) / sizes

    def slopes(z: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        matrix = linearise(system, system.lifted(z[None])).dense()[0, rows, system.actions]
        return matrix * ((equality | (misses(z, sizes) != 0)) / sizes)[:, None]

    def sizes_at(z: np.ndarray) -> np.ndarray:
        return linearise(system, system.lifted(z[None])).units.forces[0, rows]

    for z in starts(system, TRIES if system.size <= 100 else 1, np.random.default_rng(0), (lower, upper)):
        for _ in range(2):
            options = {"gtol": None, "ftol": 1e-12, "xtol": 1e-14, "max_nfev": 60, "args": (sizes_at(z),)}
            if misses(z, sizes_at(z)).any():
                z = least_squares(misses, z, slopes, bounds, **options).x
        if np.abs(misses(z, sizes_at(z))).max(initial=0.0) < 1e-6:
            return True
    return False
