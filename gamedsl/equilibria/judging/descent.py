"""Every player's own optimisation problem at once, for a batch of what the others play.

The method is the spectral projected gradient (Birgin, Martínez and Raydan 2000), with one step length for each player.
Constraints enter through an augmented Lagrangian.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gamedsl.compiler.program import program
from gamedsl.dynamics.coordinates import onto_simplex
from gamedsl.equilibria.conditions import System, Varied, rows_of
from gamedsl.equilibria.groups import Groups
from gamedsl.model.evaluate import NUMPY

STIFFNESS = (10.0, 100.0, 1e3, 1e4)
NEGLIGIBLE = 1e-13  # of the stakes


@dataclass(frozen=True, eq=False)
class Problems:
    """One row for each set of problems. Columns run over z, over players or over the constraints that they face."""

    z: np.ndarray
    varied: Varied
    lower: np.ndarray
    upper: np.ndarray
    lengths: np.ndarray
    stakes: np.ndarray  # by how much each player's cost varies over those lengths
    spans: np.ndarray  # and each faced constraint
    prices: np.ndarray

    def take(self, rows: np.ndarray) -> "Problems":
        arrays = {field.name: getattr(self, field.name)[rows] for field in fields(self) if field.name != "varied"}
        return Problems(varied=rows_of(self.varied, rows), **arrays)


@dataclass(frozen=True, eq=False)
class Values:
    costs: np.ndarray
    gaps: np.ndarray
    merits: np.ndarray
    slopes: np.ndarray  # of the merits


Watcher = Callable[[np.ndarray, np.ndarray, Values], None]


class Descent:
    def __init__(self, system: System) -> None:
        self.system, self.players, functions = system, system.by_player, system.functions
        self.facing = Groups(functions.faced_players, system.model.player_count)
        self.equalities = functions.equalities[functions.faced_rows]

    def evaluate(self, own: np.ndarray, problems: Problems, stiffness: float = 0.0, weight: float = 1.0) -> Values:
        """The merit is weight · cost + Σ (λ + ρ c)₊² / 2ρ, with ρ the stiffness in the problem's units."""
        rho = stiffness * self.facing.spread(problems.stakes) / problems.spans**2
        penalty = (np.full(len(own), weight), weight * problems.prices, rho) if self.system.functions.rows else ()
        slopes, (costs, *faced) = self._run(own, problems.z, penalty, problems.varied)
        if not faced:
            return Values(costs, np.zeros((len(own), 0)), costs, slopes)
        gaps, pressure = faced
        return Values(costs, gaps, weight * costs + self.facing.sum(pressure**2 / (2 * rho)), slopes)

    def slopes(self, own: np.ndarray, z: np.ndarray, varied: Varied) -> np.ndarray:
        """Each player's gradient at its own deviation, in a game without constraints."""
        return self._run(own, z, (), varied)[0]

    def _run(self, own: np.ndarray, z: np.ndarray, penalty: tuple, varied: Varied) -> Any:
        system, functions = self.system, self.system.functions

        def evaluate(own: Any, z: Any, penalty: Any, varied: Any, params: Any) -> Any:
            params = system.merged(varied, params)

            def merit(own: Any) -> Any:
                costs = functions.costs(own, z, params)
                if not functions.rows:
                    return costs.sum(), (costs,)
                weight, prices, rho = penalty
                gaps = functions.faced(own, z, params)
                pressure = prices + rho * gaps
                pressure = jax.lax.stop_gradient(jnp.where(self.equalities, pressure, jnp.maximum(pressure, 0.0)))
                return weight * costs.sum() + (pressure * gaps).sum(), (costs, gaps, pressure)

            return jax.grad(merit, has_aux=True)(own)

        kernel = program((system.model.digest, "own problems"), evaluate, (0, 0, 0, 0, None))
        return kernel(own, z, penalty, dict(varied), system.resident_params)

    def violations(self, gaps: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """For each player, by how much it breaks its constraints, in their units."""
        return self.facing.sum(np.where(self.equalities, np.abs(gaps), np.maximum(gaps, 0.0)) / spans)

    def projected(self, own: np.ndarray, problems: Problems) -> np.ndarray:
        inside = np.clip(own, problems.lower, problems.upper)
        for sets in self.system.model.simplices:
            held = problems.lower[:, sets] == problems.upper[:, sets]
            inside[:, sets] = np.where(held, inside[:, sets], onto_simplex(own[:, sets], NUMPY))
        return inside

    def distances(self, own: np.ndarray, centre: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        return self.players.max(np.abs(own - centre) / lengths)

    def within(self, own: np.ndarray, centre: np.ndarray, lengths: np.ndarray, radius: np.ndarray) -> np.ndarray:
        """Each player's move from the centre, shortened to the radius."""
        share = self.players.spread(radius / self.distances(own, centre, lengths))
        return np.where(share < 1, centre + share * (own - centre), own)

    def minimise(
        self, own: np.ndarray, problems: Problems, centre: np.ndarray, radius: np.ndarray, steps: int, watch: Watcher
    ) -> None:
        """`watch` is shown every trial: its rows, its actions and their values."""
        if not self.system.functions.rows:
            self._descend(own, problems, (centre, radius), steps, watch, 0.0, 1.0)
            return
        own = self._descend(own, problems, (centre, radius), steps // 3, watch, 1.0, 0.0)
        # Far outside the feasible set a cost may fall faster than any penalty rises.
        radius = np.minimum(radius, 3 + 2 * self.distances(own, centre, problems.lengths))
        problems = problems.take(np.arange(len(own)))
        for stiffness in STIFFNESS:
            own = self._descend(own, problems, (centre, radius), steps // 3, watch, stiffness, 1.0)
            rho = stiffness * self.facing.spread(problems.stakes) / problems.spans**2
            prices = np.nan_to_num(problems.prices + rho * self.evaluate(own, problems, 1.0).gaps)
            problems.prices[:] = np.where(self.equalities, prices, np.maximum(prices, 0.0))
        self._descend(own, problems, (centre, radius), steps // 2, watch, 1.0, 0.0)

    def _descend(
        self,
        own: np.ndarray,
        problems: Problems,
        ball: tuple[np.ndarray, np.ndarray],
        steps: int,
        watch: Watcher,
        stiffness: float,
        weight: float,
    ) -> np.ndarray:
        players, ends, rows, (centre, radius) = self.players, own.copy(), np.arange(len(own)), ball
        values = self.evaluate(own, problems, stiffness, weight)
        watch(rows, own, values)
        merits, slopes = np.where(np.isnan(values.merits), np.inf, values.merits), self._usable(values.slopes, problems)
        steepness = players.sum(slopes**2)
        first = 0.1 * np.minimum(radius, 1 + self.distances(own, centre, problems.lengths)) / np.sqrt(steepness)
        rates = np.nan_to_num(first if weight else 2 * merits / steepness, posinf=0.0)
        for step in range(steps):
            lengths = problems.lengths
            trial = self.projected(own - players.spread(rates) * slopes * lengths, problems)
            trial = self.within(trial, centre, lengths, radius)
            move = (trial - own) / lengths
            # A gain that rounding would hide is not worth a step, and after a while nor is a negligible one.
            least = 1e-16 * np.abs(merits) + weight * NEGLIGIBLE * problems.stakes * (step > steps // 4)
            gains = ~(np.abs(players.sum(move * slopes)) < least) | np.isinf(merits)
            going = (gains & (players.max(np.abs(move)) > 1e-10 * np.minimum(radius, 1))).any(axis=1)
            if not going.all():
                keep = np.flatnonzero(going)
                if not len(keep):
                    break
                problems, state = problems.take(keep), (rows, own, trial, move, merits, slopes, rates, centre, radius)
                rows, own, trial, move, merits, slopes, rates, centre, radius = (array[keep] for array in state)
            values = self.evaluate(trial, problems, stiffness, weight)
            watch(rows, trial, values)
            better, new_slopes = values.merits < merits, self._usable(values.slopes, problems)
            curvature, squares = players.sum(move * (new_slopes - slopes)), players.sum(move**2)
            spectral = np.where(curvature > 0, squares / curvature, np.inf)
            shorter = np.fmin(spectral, 0.25 * np.fmin(rates, np.sqrt(squares / players.sum(slopes**2)) * 2))
            rates = np.where(better, np.minimum(spectral, 8 * rates), np.fmax(shorter, 1e-3 * rates))
            taken = players.spread(better)
            own, slopes = np.where(taken, trial, own), np.where(taken, new_slopes, slopes)
            merits, ends[rows] = np.where(better, values.merits, merits), own
        return ends

    def _usable(self, slopes: np.ndarray, problems: Problems) -> np.ndarray:
        """In units, finite, and without the part that a simplex absorbs."""
        slopes = np.where(np.isfinite(slopes), slopes, 0.0) * problems.lengths * (problems.lower < problems.upper)
        return self.system.model.centred(slopes)
