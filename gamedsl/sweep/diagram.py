"""The bifurcation diagram of a game over one range: its branches, and the events on them in the game's own words."""

from collections.abc import Iterable, Sequence

import numpy as np

from gamedsl import limits
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import is_dense
from gamedsl.equilibria.finding.search import start_budget
from gamedsl.sweep.axes import Axis, Grid
from gamedsl.sweep.cells import in_search, outcome_of, values_at, varied_params
from gamedsl.sweep.continuation import Atlas, Stretch
from gamedsl.sweep.family import GameFamily
from gamedsl.sweep.isolas import anywhere
from gamedsl.sweep.results import Branch, Event
from gamedsl.sweep.roots import MOST_ROOTS, Search
from gamedsl.sweep.sightings import Sighting

FEWEST_SCOUTS, MOST_SCOUTS = 9, 211  # values of the param that are searched afresh, however few the samples are
AT_END = 1e-8
WORDS = {
    "fold": "two points meet and vanish",
    "branch": "branches cross",
    "hopf": "a complex pair of eigenvalues crosses the imaginary axis",
}


class Diagram:
    def __init__(self, system: System, grid: Grid, seed: int) -> None:
        self.model, self.system, self.grid = system.model, system, grid
        self.axis = grid.axes[0]
        self.low, self.high = self.axis.values[[0, -1]]
        self.atlas: Atlas | None = None
        self.largest, self.skipped_far = np.inf, False  # of the actions from which a branch is followed
        if is_dense(system):
            self._scout(seed)

    def _scout(self, seed: int) -> None:
        count = int(np.clip(start_budget(self.system), FEWEST_SCOUTS, MOST_SCOUTS))
        values = self.low + (self.high - self.low) * (np.arange(count) + 0.382) / count
        scouts = Grid((Axis(self.axis.label, self.axis.name, self.axis.at, values, continuous=True),))
        roots = Search(self.system, scouts, range(count), seed).roots(effort=4)
        roots = roots.take(np.flatnonzero(in_search(self.model, roots.w[:, self.system.actions])))
        if np.bincount(roots.cell).max(initial=0) > MOST_ROOTS:
            # A periodic game has branches without end, and the far ones would set a scale that hides the near ones.
            self.largest = 5 * np.quantile(np.abs(roots.w[:, self.system.actions]).max(axis=1), 0.2)
        self.follow(zip(values[roots.cell], roots.w, strict=True))
        t, w = anywhere(self.system, self.grid, seed)
        searched = in_search(self.model, w[:, self.system.actions])
        self.follow(zip(t[searched], w[searched], strict=True))

    @np.errstate(all="ignore")
    def follow(self, solutions: Iterable[tuple[float, np.ndarray]]) -> None:
        """Add the branches through these solutions, each given with the param's value."""
        points = np.array([np.append(w, value) for value, w in solutions]).reshape(-1, self.system.size + 1)
        near = np.abs(points[:, self.system.actions]).max(axis=1) <= self.largest
        self.skipped_far |= not near.all()
        if near.any():
            self.atlas = self.atlas or Atlas(GameFamily(self.system, self.grid, points[near, :-1]), self.low, self.high)
            for y in points[near]:
                self.atlas.explore(y)

    def crossings(self) -> tuple[np.ndarray, np.ndarray]:
        """The samples that the branches pass, and about where."""
        cells, w = self.atlas.arcs.crossings(self.axis.values) if self.atlas else (np.zeros(0, int), np.zeros(0))
        return cells, w.reshape(-1, self.system.size)

    def events(self) -> tuple[Event, ...]:
        room, model, actions = AT_END * (self.high - self.low), self.model, self.system.actions
        seen = [
            sighting
            for sighting in (self.atlas.sightings.distinct() if self.atlas else ())
            if self.low - room <= sighting.y[-1] <= self.high + room and in_search(model, sighting.y[None, actions])
        ]
        if not seen:
            return ()
        y = np.array([np.where(np.abs(each.y) < 1e-11 * each.scale, 0.0, each.y) for each in seen])
        t = np.clip([[float(f"{value:.13g}")] for value in y[:, -1]], self.low, self.high)
        values = values_at(self.system, y[:, :-1], varied_params(model, self.grid, t))
        outcomes, labels = outcome_of(model, y[:, actions], values), model.labels()
        events = []
        for row in np.lexsort([*y[:, actions].T[::-1], t[:, 0]]):
            words = WORDS.get(seen[row].kind) or self._bound_words(seen[row], labels)
            events.append(Event(seen[row].kind, self.grid.named(t[row]), outcomes.row(row), words))
        return tuple(events)

    def _bound_words(self, sighting: Sighting, labels: Sequence[str]) -> str:
        assert sighting.changing is not None
        system, model = self.system, self.model
        phrases = []
        for side, unknown in sighting.changing[:4]:
            if unknown < model.size:
                phrases.append(f"{labels[unknown]} meets its {('lower', 'upper')[side]} bound")
            elif unknown < system.prices.stop:
                statement = model.constraints[system.functions.row_statements[unknown - system.prices.start]]
                phrases.append(f"constraint {statement.name} starts or stops binding")
            else:
                phrases.append("the point meets a kink")
        more = f"; and {len(sighting.changing) - 4} more" if len(sighting.changing) > 4 else ""
        return "; ".join(dict.fromkeys(phrases)) + more

    def branches(self) -> tuple[Branch, ...]:
        parts = [part for stretch in self.atlas.stretches for part in self._cut(stretch)] if self.atlas else []
        return tuple(parts)

    def _cut(self, stretch: Stretch) -> Iterable[Branch]:
        """The parts of a stretch within the range. Between a marginal point and another, the other decides."""
        y, words, exact = map(np.array, zip(*stretch, strict=True))
        between = np.where(exact[:-1] | (words[:-1] == "marginal"), words[1:], words[:-1])
        t = y[:, -1]
        shown = (np.maximum(t[:-1], t[1:]) >= self.low) & (np.minimum(t[:-1], t[1:]) <= self.high)
        for first, last in np.flatnonzero(np.diff(shown, prepend=False, append=False)).reshape(-1, 2):
            part = y[first : last + 1].copy()
            for end, inner in ((0, 1), (-1, -2)):
                if beyond := part[end, -1] - part[end, -1].clip(self.low, self.high):
                    part[end] -= (part[end] - part[inner]) * beyond / (part[end, -1] - part[inner, -1])
            yield Branch(part[:, -1].clip(self.low, self.high), part[:, self.system.actions], between[first:last])

    def notes(self) -> list[str]:
        if not (atlas := self.atlas):
            return []
        notes = []
        if atlas.skipped_large:
            most = limits.FOLLOWED_UNKNOWNS
            notes.append(f"Branches with over {most} free unknowns are not followed, so their events are not located.")
        if atlas.exhausted or self.skipped_far:
            remedy = "A shorter range or `search` narrows them."
            notes.append(f"There are more branches and events than could be followed, so some may be missing. {remedy}")
        if places := list(dict.fromkeys(f"{value:.5g}" for value in atlas.stalls)):
            where = ", ".join(places[:6]) + (", …" if len(places) > 6 else "")
            notes.append(f"A branch ends, or cannot be followed further, at {self.axis.label} = {where}.")
        return notes
