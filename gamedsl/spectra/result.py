"""What `spectrum` returns."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np

from gamedsl.model.game import Model
from gamedsl.results import AtOutcome, Outcome, Result, plain


@dataclass(frozen=True)
class Bounds:
    """A box that holds every eigenvalue, and the kind of matrix whose theorem gave it."""

    real: tuple[float, float]
    imaginary: float
    kind: Literal["zero-sum", "potential", "general"]
    complex_real: tuple[float, float] | None = None  # a narrower range for the real parts of those that are not real

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


@dataclass(frozen=True, eq=False)
class PointSpectrum(AtOutcome):
    """A rule's Jacobian at one point, on the directions that nothing blocks. None means "does not apply"."""

    outcome: Outcome
    eigenvalues: np.ndarray
    stability: str
    partial: bool  # only the extreme eigenvalues of a large game were computed
    at_rest: bool  # whether the rule stands still here; if not, the eigenvalues only describe the field nearby
    verdict: str | None  # solve's, where the point is one of solve's
    max_rate: float | None = None
    step_radius: float | None = None  # the spectral radius of the whole step, at the rates given
    tau_star: float | None = None
    rotation: float | None = None
    bounds: Bounds | None = None
    hessians: dict[str, np.ndarray] = field(default_factory=dict)  # player → its own Hessian's eigenvalues
    differential_nash: bool | None = None
    differential_stackelberg: bool | None = None
    numerical_range: np.ndarray | None = None  # complex samples of the quadratic numerical range
    summary: tuple[str, ...] = ()  # the above in plain words, a sentence each

    def to_dict(self) -> dict[str, Any]:
        return self.outcome.to_dict() | plain({one.name: getattr(self, one.name) for one in fields(self)[1:]})


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Result):
    model: Model
    rule: str
    zero_sum: bool  # the players' costs add up to a constant
    potential: bool  # the game's Jacobian is symmetric
    points: tuple[PointSpectrum, ...]
    summary: tuple[str, ...]  # about the game as a whole

    def to_dict(self) -> dict[str, Any]:
        return plain({one.name: getattr(self, one.name) for one in fields(self)[1:]})
