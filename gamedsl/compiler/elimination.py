"""The inverse and the determinant of a small matrix of scalar nodes.

Pivoting is for running in floats. Cofactors are for intervals and symbols, where a branch on the largest entry would be
undecided, and a division by a pivot would add poles that the inverse does not have.
"""

from functools import cache

import numpy as np

from gamedsl.compiler.graph import Graph, Node


def gauss_jordan(g: Graph, matrix: np.ndarray) -> tuple[np.ndarray, Node]:
    """The inverse and the determinant, by elimination with partial pivoting."""
    size = len(matrix)
    if size < 3:
        # Cramer's rule is forward stable up to 2 × 2 (Higham, Accuracy and Stability of Numerical Algorithms).
        return cofactors(g, matrix)
    rows = np.concatenate([matrix, np.where(np.eye(size, dtype=bool), np.array(g.one), np.array(g.zero))], axis=1)
    determinant = g.one
    for k in range(size):
        for other in range(k + 1, size):
            if rows[other, k] is not g.zero:
                swap = g.apply("lt", g.apply("abs", rows[k, k]), g.apply("abs", rows[other, k]))
                rows[[k, other]] = g.where(swap, rows[[other, k]], rows[[k, other]])
                determinant = g.select(swap, -determinant, determinant)
        pivot = rows[k, k]
        # After a zero pivot the later ones are not finite, but the determinant is still zero.
        determinant = g.select(g.apply("eq", determinant, g.zero), g.zero, determinant * pivot)
        scaled = rows[k, k + 1 :] * np.array(g.one / pivot)
        rows[:, k + 1 :] -= np.outer(rows[:, k], scaled)
        rows[k, k + 1 :], rows[:, k] = scaled, g.zero
    return rows[:, size:], determinant


def cofactors(g: Graph, matrix: np.ndarray) -> tuple[np.ndarray, Node]:
    """The inverse as adjugate over determinant, and the determinant, by Laplace's expansion."""

    @cache
    def minor(rows: tuple[int, ...], columns: tuple[int, ...]) -> Node:
        terms = (
            _signed(matrix[rows[0], column] * minor(rows[1:], _without(columns, k)), k)
            for k, column in enumerate(columns)
            if matrix[rows[0], column] is not g.zero
        )
        return sum(terms, g.zero) if rows else g.one

    every = tuple(range(len(matrix)))
    determinant = minor(every, every)
    adjugate = [[_signed(minor(_without(every, j), _without(every, i)), i + j) for j in every] for i in every]
    return np.array(adjugate, object) * np.array(g.one / determinant), determinant


def _without(indices: tuple[int, ...], position: int) -> tuple[int, ...]:
    return indices[:position] + indices[position + 1 :]


def _signed(node: Node, parity: int) -> Node:
    return -node if parity % 2 else node
