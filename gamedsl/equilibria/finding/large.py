"""Linear systems in a Jacobian that is known only by its products with vectors.

GMRES is preconditioned by each player's own block. What is left is how players affect each other, which has low rank
where they do so through prices or other sums. If GMRES stalls, a matrix of moderate size is assembled after all.
"""

from collections.abc import Callable

import numpy as np

from gamedsl.equilibria.finding.krylov import gmres
from gamedsl.equilibria.finding.linearise import Linear, Units

ASSEMBLED_UNKNOWNS = 3_000
ASSEMBLY_WORK = 300_000_000
KRYLOV_WORK = 100_000_000
KRYLOV_STEPS = 400
SOFTENING = 1e-6  # on the blocks' diagonals, since a cost may be linear in its owner's actions


def can_assemble(linear: Linear, unknowns: int) -> bool:
    return unknowns <= ASSEMBLED_UNKNOWNS and unknowns * linear.system.column_work <= ASSEMBLY_WORK


def by_products(
    linear: Linear, units: Units, free: np.ndarray, right: np.ndarray, shift: np.ndarray, tolerance: float
) -> np.ndarray | None:
    """For one point, the s that is 0 outside `free` and meets (J + diag(shift)) s = right there, all in units.

    None means that the matrix itself is needed, and can be afforded.
    """
    kept, lengths, forces = np.flatnonzero(free), units.lengths[0], units.forces[0]
    weights, relieved = 1 / (1 + shift[kept]), _own_solver(linear, units, free, shift)

    def moved(vector: np.ndarray) -> np.ndarray:
        whole = np.zeros(len(free))
        whole[kept] = vector / weights
        return relieved(whole)

    def times(vector: np.ndarray) -> np.ndarray:
        move = moved(vector)
        return (linear.times((move * lengths)[None])[0] / forces + shift * move)[kept] * weights

    has_matrix, wanted = can_assemble(linear, len(kept)), right[kept] * weights
    steps = min(60 + len(kept) // 10 if has_matrix else KRYLOV_STEPS, max(KRYLOV_WORK // linear.system.work, 20))
    # Near the solution most of the right side is rounding, and a rough step shows as much.
    tolerance = np.clip(1e-15 / np.abs(wanted).max(), tolerance, 1e-2)
    vector, missed = gmres(times, wanted, steps, tolerance, may_give_up=has_matrix)
    return None if has_matrix and not missed < 30 * tolerance else moved(vector)


def _own_solver(
    linear: Linear, units: Units, free: np.ndarray, shift: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Solves the same system as if no player affected another."""
    members = linear.system.own_unknowns
    # A condition's force is its value plus an estimate of its own entry.
    alone = 1 - np.abs(np.nan_to_num(linear.values[0] / units.forces[0], posinf=0, neginf=0))
    alone = np.where(alone > SOFTENING, alone, 1.0) + shift
    if not members.size:
        return lambda right: right / alone
    is_free = (members >= 0) & free[members]
    scaled = linear.own_blocks * (is_free * units.lengths[0, members])[:, None, :]
    scaled *= (is_free / units.forces[0, members])[:, :, None]
    np.einsum("pii->pi", scaled)[:] += np.where(is_free, shift[members] + SOFTENING, 1.0)
    inverses, places = np.linalg.inv(scaled), members[is_free]

    def solved(right: np.ndarray) -> np.ndarray:
        moves = right / alone
        moves[places] = (inverses @ (right[members] * is_free)[:, :, None])[is_free, 0]
        return moves

    return solved
