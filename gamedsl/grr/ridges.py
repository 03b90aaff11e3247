"""GetRidges, ChooseFromArchive, UpdateRidge and EndRide: the parts of Algorithm 1 that deal in eigenvectors."""

from dataclasses import dataclass, fields, replace

import numpy as np

from gamedsl.grr.terrain import Terrain

DIRECTIONS, KRYLOV_DIRECTIONS = 16, 4
BATCH = 64
MARGINAL = 1e-2  # of a real part, beside the largest eigenvalue
REPEATED = 1e-3  # likewise, of the gap between two eigenvalues
OVERLAP = 0.8
SHORTEST, LONGEST = 0.3, 10.0  # of a ride, in strides


@dataclass(frozen=True, eq=False)
class Ridge:
    """An entry of the archive. The search fills in where it belongs in the tree."""

    x: np.ndarray
    direction: np.ndarray  # real, of length 1
    eigenvalue: complex
    sign: int
    stride: float  # the usual length of the ride
    climbs: bool = False  # it sets out along a real, attracting direction, which leads up to a pass
    start: int = 0
    parent: int | None = None
    depth: int = 0
    leg: int = 0  # how many rides have passed since a start or a point of rest


@dataclass(frozen=True, eq=False)
class Front:
    """The rides under way, a row each."""

    x: np.ndarray
    direction: np.ndarray
    eigenvalue: np.ndarray
    side: np.ndarray  # the sign that the eigenvalue's real part last had clearly; 0 while it has been marginal
    crossed: np.ndarray  # whether the last step changed that sign
    overlap: np.ndarray  # of the direction with the one before; 0 where the field is not finite
    uphill: np.ndarray  # whether the field opposes the ride
    climbing: np.ndarray
    strides: np.ndarray  # travelled so far

    def take(self, rows: np.ndarray | int) -> "Front":
        return Front(*(getattr(self, field.name)[rows] for field in fields(self)))


def real_directions(values: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """A real unit vector for each eigenvector e (a row).

    A complex e is turned until Re e ⊥ Im e, which is when Σ e² is real. One of the pair gives Re e, and the other Im e.
    """
    turned = vectors * np.exp(-0.5j * np.angle((vectors * vectors).sum(axis=-1, keepdims=True)))
    parts = np.where(values.imag[..., None] < 0, turned.imag, turned.real)
    return parts / np.maximum(np.linalg.norm(parts, axis=-1, keepdims=True), np.finfo(float).tiny)


def get_ridges(terrain: Terrain, x: np.ndarray) -> list[Ridge]:
    """The eigenvectors of J at one point, each in both signs, most negative real part first.

    Marginal and attracting directions are kept too: the saddle of the iterated prisoner's dilemma has no other kind.
    """
    pairs = terrain.eigenpairs(x[None])
    directions = real_directions(pairs.values[0], pairs.vectors[0])
    order = np.argsort(pairs.values[0].real, kind="stable")[: KRYLOV_DIRECTIONS if terrain.is_large else DIRECTIONS]
    values, directions = pairs.values[0, order], directions[order]
    new = ~np.tril(np.abs(directions @ directions.T) > 1 - 1e-9, -1).any(axis=1)
    values, directions = values[new], directions[new]
    return [
        Ridge(x, sign * direction, complex(value), sign, float(stride), bool(value.real > 0 and not value.imag))
        for value, direction, stride in zip(values, directions, terrain.stride(x, directions), strict=True)
        for sign in (1, -1)
    ]


def choose_from_archive(archive: list[Ridge]) -> list[Ridge]:
    """The frontier, as one batch: fresh ridges before continued ones, and a solution's before a start's."""
    return sorted(archive, key=lambda ridge: (ridge.leg, not ridge.depth, ridge.depth, ridge.eigenvalue.real))[:BATCH]


def update_ridge(terrain: Terrain, front: Front) -> Front:
    """At the new x, the eigenvector that overlaps most with the last direction.

    For a complex pair or a repeated eigenvalue, that is the nearest direction in the whole invariant subspace.
    """
    pairs, rows = terrain.eigenpairs(front.x, near=front.direction), np.arange(len(front.x))
    directions = real_directions(pairs.values, pairs.vectors)
    folded, size = pairs.values.real + 1j * np.abs(pairs.values.imag), np.abs(pairs.values).max(axis=1)
    paired = (folded[:, :, None] == folded[:, None, :]) * 1.0
    shares = np.matvec(directions, front.direction) ** 2
    value = folded[rows, np.matvec(paired, shares).argmax(axis=1)]
    span = directions * (np.abs(folded - value[:, None]) <= REPEATED * size[:, None])[:, :, None]
    gram = span @ span.mT + 1e-12 * np.eye(span.shape[1])
    nearest = (span.mT @ np.linalg.solve(gram, span @ front.direction[:, :, None]))[:, :, 0]
    overlap = np.linalg.norm(nearest, axis=1)
    direction = np.where(overlap[:, None] > 0.1, nearest / overlap[:, None], front.direction)
    clear = (np.abs(value.real) > MARGINAL * size) | (front.side != 0)
    side = np.where(clear & (np.abs(value.real) > 1e-12 * size), np.sign(value.real), front.side)
    return replace(
        front,
        direction=direction,
        eigenvalue=value,
        side=side,
        crossed=side * front.side < 0,
        overlap=np.where(np.isfinite(pairs.v).all(axis=1), overlap, 0.0),
        uphill=np.vecdot(pairs.v, direction) > 0,
    )


def end_ride(front: Front) -> np.ndarray:
    """For each ride, why it ends here, or "" if it goes on.

    A climb goes on through its folds, up to the pass: before that, the optimiser would only roll back down.
    """
    may_end = (front.strides >= SHORTEST) & ~front.climbing
    reasons = {
        "pass": front.climbing & ~front.uphill & (front.strides >= SHORTEST),
        "hopf": may_end & front.crossed & (front.eigenvalue.imag != 0),
        "fold": may_end & front.crossed,
        "overlap": may_end & (front.overlap < OVERLAP),
        "length": front.strides >= np.where(front.climbing, LONGEST, 1.0),
    }
    return np.select(list(reasons.values()), list(reasons), "")
