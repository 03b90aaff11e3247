"""The entry point: Algorithm 1 of Lorraine et al. (2021), with the frontier as one batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamedsl import limits, progress
from gamedsl.dynamics.calls import learner_for, whole
from gamedsl.dynamics.starts import random_starts, starting_actions
from gamedsl.equilibria.solve import judge, stationary_points
from gamedsl.errors import GameError, listing, shortened, suggestion
from gamedsl.grr import optimise, origins, ridges
from gamedsl.grr.catalogue import Catalogue, Place
from gamedsl.grr.optimise import Descent, Optimiser
from gamedsl.grr.result import Ride, Solution, Status, Tree
from gamedsl.grr.ridges import Front, Ridge
from gamedsl.grr.riding import Trail, ride
from gamedsl.grr.terrain import SATURATED, Terrain
from gamedsl.language.check import Checked
from gamedsl.results import outcomes

ORIGINS = ("saddle", "lyapunov", "random")
DEPTH, LEGS = 12, 3
RIDE_WORK, FEWEST_RIDES, MOST_RIDES = 2_000_000, 16, 3000
PATIENCE, PATIENCE_WITHOUT_FRESH_RIDGES = 100, 40
NUDGE = 1e-3
FAR = 10  # in the game's units: a run that has gone further without settling counts as lost


@dataclass(frozen=True)
class Parts:
    """The inputs of Algorithm 1. Each can be replaced, by a keyword of `grr`."""

    get_ridges: Callable[[Terrain, np.ndarray], list[Ridge]] = ridges.get_ridges
    choose_from_archive: Callable[[list[Ridge]], list[Ridge]] = ridges.choose_from_archive
    update_ridge: Callable[[Terrain, Front], Front] = ridges.update_ridge
    end_ride: Callable[[Front], np.ndarray] = ridges.end_ride
    optimize: Callable[[Optimiser, np.ndarray], list[Descent]] = optimise.optimize


@np.errstate(all="ignore")
def grr(
    game: Checked,
    *,
    origin: str = "saddle",
    start: Mapping[str, Any] | None = None,
    rule: str = "file",
    rate: Any = None,
    steps: int | None = None,
    rides: int | None = None,
    depth: int = DEPTH,
    seed: int = 0,
    **parts: Callable[..., Any],
) -> Tree:
    """`steps` caps each optimisation, `rides` the whole search, and `depth` the rides from a start to a leaf."""
    _check_names(origin, parts)
    if start and origin != "saddle":
        raise GameError(f"both --start and --from {origin} say where to start", remedy="Keep one.")
    learner, setting = learner_for(game, rule, rate, seed=seed)
    terrain = Terrain(game, setting.rate)
    affordable = int(np.clip(RIDE_WORK / terrain.system.work, FEWEST_RIDES, MOST_RIDES))
    budget = whole(affordable if rides is None else rides, "the number of rides", 1, limits.RIDES)
    depth = whole(depth, "the depth", 1, limits.RIDE_DEPTH)
    x = terrain.allowed(_starts(game, terrain, origin, start, seed))
    optimiser = Optimiser(terrain, learner, setting, x, steps, insists=rate is not None)
    if origin == "lyapunov":
        x = terrain.allowed(origins.lyapunov_point(terrain, optimiser.some_steps, x, seed)[None])
    search = Search(terrain, optimiser, Parts(**parts), seed, x, depth)
    notes = search.run(budget, patient=rides is not None)
    return Tree(
        game.model,
        rule,
        optimiser.rates,
        "given" if start else origin,
        tuple(outcomes(game.model, terrain.actions(x)).row(row) for row in range(len(x))),
        tuple(search.rides),
        search.leaves(game, "solution"),
        search.leaves(game, "cycle"),
        terrain.evaluations,
        notes,
        learner,
        optimiser.setting,
    )


def _check_names(origin: Any, parts: Mapping[str, Any]) -> None:
    if origin not in ORIGINS:
        remedy = suggestion(str(origin), ORIGINS, f"Use {listing(ORIGINS)}.")
        raise GameError(f"Ridge Rider cannot start from `{shortened(str(origin))}`", remedy=remedy)
    for name, part in parts.items():
        if name not in (known := Parts.__annotations__):
            raise GameError(
                f"`grr` has no option `{name}`", remedy=suggestion(name, known, f"Its parts are {listing(known)}.")
            )
        if not callable(part):
            raise GameError(f"`{name}` must be a function, not {type(part).__name__}")


def _starts(game: Checked, terrain: Terrain, origin: str, start: Any, seed: int) -> np.ndarray:
    """Rows of x. For `lyapunov`, they are the candidates."""
    model = game.model
    if start is not None and start != {}:
        return terrain.unsaturated(terrain.position(starting_actions(game, start, None, seed)), 2 * SATURATED)
    if origin != "saddle":
        return terrain.position(random_starts(model, 1 if origin == "random" else origins.CANDIDATES, seed))
    if terrain.coordinates.in_logits.any():
        uniform = np.where(terrain.coordinates.in_logits, 0.0, starting_actions(game, None, None, seed)[0])
        return origins.max_entropy_saddle(terrain, uniform)[None]
    found = stationary_points(game, seed)
    terrain.landmarks = found.z
    return origins.unstable_points(found) if len(found.z) else starting_actions(game, None, None, seed)


class Search:
    """The archive, and the tree as far as it has grown."""

    def __init__(
        self, terrain: Terrain, optimiser: Optimiser, parts: Parts, seed: int, x: np.ndarray, depth: int
    ) -> None:
        self.terrain, self.optimiser, self.parts, self.depth = terrain, optimiser, parts, depth
        self.starts, self.random = x, np.random.default_rng([seed, 1])
        self.catalogue = Catalogue(terrain, x[0], optimiser.follows_own_field)
        self.archive: list[Ridge] = []
        self.rides: list[Ride] = []
        self.last_news, self.too_deep = 0, False

    def run(self, budget: int, patient: bool) -> tuple[str, ...]:
        """Ride until the archive is empty, and otherwise say why not."""
        for number, x in enumerate(self.starts):
            self.archive += [replace(ridge, start=number) for ridge in self.parts.get_ridges(self.terrain, x)]
        # The first start is also optimised as it is, since it may be a solution that every ridge leads away from.
        self.archive.insert(0, Ridge(self.starts[0], 0 * self.starts[0], 0j, 0, 0.0, leg=-1))
        while self.archive:
            progress.report("riding ridges", len(self.rides), min(budget, len(self.rides) + len(self.archive)))
            left = f"with {len(self.archive):,} ridges left"
            if len(self.rides) >= budget:
                return (f"The search stopped at its limit of {budget:,} rides, {left}.", *self._notes())
            patience = PATIENCE_WITHOUT_FRESH_RIDGES if all(ridge.leg > 0 for ridge in self.archive) else PATIENCE
            idle = len(self.rides) - self.last_news
            room = budget if patient else max(patience, self.last_news) - idle
            if room <= 0:
                return (f"The search stopped after {idle:,} rides that found nothing new, {left}.", *self._notes())
            chosen = list(self.parts.choose_from_archive(list(self.archive)))[: min(room, budget - len(self.rides))]
            if not chosen:
                break
            self.archive = [ridge for ridge in self.archive if ridge not in chosen]
            self._optimise(chosen, ride(self.terrain, chosen, self.parts.update_ridge, self.parts.end_ride))
        return self._notes()

    def _notes(self) -> tuple[str, ...]:
        running = sum(ride.status == "running" for ride in self.rides)
        notes = [f"Some branches were cut at a depth of {self.depth}."] if self.too_deep else []
        if running:
            notes.append(f"After {self.optimiser.steps:,} steps, {running:,} of the runs had not settled; see --steps.")
        return tuple(notes)

    def _optimise(self, chosen: list[Ridge], trails: list[Trail]) -> None:
        """Lines 10 and 11. A nudge first takes each ride off any line of symmetry, along which a saddle attracts."""
        terrain, x = self.terrain, np.array([trail.points[-1] for trail in trails])
        nudged = terrain.feasible(x + NUDGE * terrain.units(x) * self.random.standard_normal(x.shape))
        descents = self.parts.optimize(self.optimiser, nudged)
        for ridge, trail, descent, place in zip(chosen, trails, descents, self.catalogue.file(descents), strict=True):
            number, is_new = len(self.rides), bool(place and self.catalogue.is_news(place))
            self.rides.append(self._recorded(ridge, trail, descent, place))
            if place:
                place.rides.append(number)
            if place and is_new:
                self.last_news = number
                terrain.landmarks = np.vstack([terrain.landmarks, place.z])
                self._archive(ridge, self.parts.get_ridges(terrain, terrain.unsaturated(terrain.position(place.z))), 0)
            elif ridge.sign and ridge.leg + 1 < LEGS:
                self._archive(ridge, self._branches(ridge, trail), ridge.leg + 1)

    def _branches(self, ridge: Ridge, trail: Trail) -> list[Ridge]:
        """From the end of a ride that found nothing new: further along, and at a bifurcation every other way down."""
        if trail.ending == "bound":
            return []
        if trail.strides >= ridges.LONGEST:
            # The climb has turned into a wall. The part of its first direction that it gave up may lead to a pass.
            rest = ridge.direction - (ridge.direction @ trail.direction) * trail.direction
            length = np.linalg.norm(rest)
            return [replace(ridge, direction=rest / length)] if length > 0.5 and not ridge.leg else []
        x = trail.points[-1]
        branches = [Ridge(x, trail.direction, trail.eigenvalue, ridge.sign, 2 * ridge.stride)]
        if trail.events and not ridge.leg:
            others = [one for one in self.parts.get_ridges(self.terrain, x) if one.eigenvalue.real < 0]
            branches += [one for one in others if abs(one.direction @ trail.direction) < ridges.OVERLAP][:2]
        return branches

    def _archive(self, parent: Ridge, found: list[Ridge], leg: int) -> None:
        if parent.depth + 1 >= self.depth and parent.sign:
            self.too_deep = self.too_deep or bool(found)
            return
        number, depth = len(self.rides) - 1, parent.depth + abs(parent.sign)
        self.archive += [replace(ridge, start=parent.start, parent=number, depth=depth, leg=leg) for ridge in found]

    def _recorded(self, ridge: Ridge, trail: Trail, descent: Descent, place: Place | None) -> Ride:
        drift = np.abs(descent.path[-1] - ridge.x) / self.terrain.units(ridge.x[None])[0]
        is_lost = descent.status == "diverged" or np.any(drift[~self.terrain.coordinates.in_logits] > FAR)
        status: Status = place.status if place else "diverged" if is_lost else "running"
        return Ride(
            len(self.rides),
            ridge.start,
            ridge.parent,
            ridge.eigenvalue if ridge.sign else None,
            ridge.sign,
            trail.ending,
            tuple(trail.events),
            self.terrain.actions(np.array(trail.points)),
            descent.path,
            status,
            self.catalogue.of(status).index(place) if place and status != "unstable" else None,
        )

    def leaves(self, game: Checked, status: Status) -> tuple[Solution, ...]:
        places = self.catalogue.of(status)
        if not places:
            return ()
        z = np.array([place.z for place in places])
        points = self.catalogue.verdicts(judge(game, z), z) if status == "solution" else [None] * len(z)
        outcome = outcomes(game.model, z)
        return tuple(
            Solution(point or outcome.row(row), point, self._path(place.rides[0]), len(place.rides))
            for row, (place, point) in enumerate(zip(places, points, strict=True))
        )

    def _path(self, number: int | None) -> tuple[Ride, ...]:
        return () if number is None else (*self._path(self.rides[number].parent), self.rides[number])
