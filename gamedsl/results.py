"""What every result has: the values at a point, strict JSON, and a way to the screen."""

import importlib
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from gamedsl.model.game import Model


class Result(ABC):
    """The answer to one call. The shell knows how to draw each kind; it is imported only when asked to."""

    model: Model

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""

    def plot(self, file: str | Path | None = None, **options: Any) -> Any:
        """A matplotlib figure, also saved if a file is named."""
        return importlib.import_module("gamedsl.shell.display").plot(self, file, **options)

    def __rich__(self) -> Any:
        return importlib.import_module("gamedsl.shell.display").render(self)

    def __repr__(self) -> str:
        return importlib.import_module("gamedsl.shell.display").as_text(self)

    def _repr_html_(self) -> str:
        return importlib.import_module("gamedsl.shell.display").as_html(self)


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is played at a point, or at a batch of points, and what comes of it."""

    z: np.ndarray = field(repr=False)
    actions: dict[str, np.ndarray]
    objectives: dict[str, np.ndarray]
    reports: dict[str, np.ndarray]

    def row(self, at: int) -> "Outcome":
        named = (self.actions, self.objectives, self.reports)
        return Outcome(self.z[at], *({name: values[at] for name, values in group.items()} for group in named))

    def to_dict(self) -> dict[str, Any]:
        return plain({"actions": self.actions, "objectives": self.objectives, "reports": self.reports})


class AtOutcome:
    """A point, run or solution, which shows its outcome under the names of the JSON."""

    outcome: Outcome

    @property
    def actions(self) -> dict[str, np.ndarray]:
        return self.outcome.actions

    @property
    def objectives(self) -> dict[str, np.ndarray]:
        return self.outcome.objectives

    @property
    def reports(self) -> dict[str, np.ndarray]:
        return self.outcome.reports


def outcomes(
    model: Model, z: np.ndarray, multipliers: np.ndarray | None = None, params: Mapping[str, Any] | None = None
) -> Outcome:
    """The outcome at each row of z. `multipliers` has the rows of `Functions.constraints`."""
    from gamedsl.compiler.lower import Functions
    from gamedsl.compiler.program import program, resident
    from gamedsl.compiler.sampling import expectation

    functions = Functions(model)

    def evaluate(point: Any, prices: Any, params: Any) -> tuple[Any, Any]:
        return functions.objectives(point, params), functions.reports(point, params, prices)

    prices = np.full((len(z), functions.rows), np.nan) if multipliers is None else multipliers
    evaluated = program((model.digest, "outcomes"), evaluate, (0, 0, None))
    objectives, reports = evaluated(z, prices, resident(expectation(model, params).params))
    return Outcome(z, model.unflatten(z), model.by_role(objectives), {name: reports[name] for name in model.reports})


def plain(value: Any) -> Any:
    """The value as strict JSON holds it: arrays as lists, complex numbers as [re, im], what is not finite as None."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic | complex):
        array = np.stack([np.real(value), np.imag(value)], axis=-1) if np.iscomplexobj(value) else np.asarray(value)
        if array.dtype.kind != "f":
            return array.tolist()
        numbers = np.asarray(array + 0.0).astype(object)  # adding 0 turns -0 into 0
        numbers[~np.isfinite(array)] = None
        return numbers.tolist()
    return None if isinstance(value, float) and not math.isfinite(value) else value
