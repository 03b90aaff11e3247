"""What is played at a point and what comes of it: many points as rows, or one in full."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model, Role, entry_labels
from gamedsl.results import Outcome
from gamedsl.shell.views import text, verdicts
from gamedsl.shell.views.text import Column

MOST_SPREAD_ENTRIES = 12
MOST_COLUMNS = 40
MOST_MEMBERS = 20
MOST_CONSTRAINTS = 10
FIRST_MEMBERS, LAST_MEMBERS = 8, 3
DETAILED_DIGITS, DETAILED_ENTRIES = 6, 40
SUMMARIES: dict[str, Any] = {"least": np.min, "mean": np.mean, "most": np.max}


@dataclass(frozen=True, eq=False)
class Quantity:
    """An action, an objective or a report, with its value at each of some points."""

    group: str  # "actions", "objectives" or "reports"
    kind: str  # "", "cost", "payoff" or "objective"
    name: str
    values: np.ndarray
    errors: np.ndarray  # the standard errors of values that are means, and otherwise 0

    def heading(self, label: str) -> str:
        return f"{self.kind}\n{label}".strip()

    def phrase(self, label: str) -> str:
        return f"{self.kind} {label}".strip()

    def entries(self) -> Iterator[tuple[str, np.ndarray]]:
        flat = self.values.reshape(len(self.values), -1)
        return zip(entry_labels(self.name, self.values.shape[1:]), flat.T, strict=True)

    def columns(self, digits: int) -> Iterator[Column]:
        """One for each entry."""
        for (label, values), errors in zip(self.entries(), self.errors.reshape(len(self.errors), -1).T, strict=True):
            yield Column(self.heading(label), text.estimates(values, errors, digits))

    def whole(self, digits: int, most: int) -> Column:
        """One for all the entries. They have few digits, so what would be lost in them is written as 0."""
        if self.values.ndim == 1:
            return next(self.columns(max(digits, 3)))
        cells = [text.brief(text.denoised(row, 10.0**-digits), digits, most) for row in text.denoised(self.values)]
        return Column(self.heading(self.name), cells)


def objective_name(model: Model, player: int) -> str:
    return f"{'cost' if model.signs[player] > 0 else 'payoff'} of {model.player_name(player)}"


def objective_kind(model: Model, role: Role) -> str:
    signs = set(model.signs[role.part].tolist())
    return "cost" if signs == {1} else "payoff" if signs == {-1} else "objective"


def quantities(model: Model, outcomes: Sequence[Outcome], errors: Sequence[Outcome] = ()) -> list[Quantity]:
    def quantity(kind: str, group: str, name: str) -> Quantity:
        values = _gathered(outcomes, group, name)
        return Quantity(group, kind, name, values, _gathered(errors, group, name) if errors else np.zeros(values.shape))

    return [
        *(quantity("", "actions", action.name) for action in model.actions),
        *(quantity(objective_kind(model, role), "objectives", role.name) for role in model.roles),
        *(quantity("", "reports", name) for name in model.reports),
    ]


def _gathered(outcomes: Sequence[Outcome], group: str, name: str) -> np.ndarray:
    values = [getattr(outcome, group)[name] for outcome in outcomes]
    if len(set(map(np.shape, values))) > 1:  # a size was varied: repeat entries, to a length that is shown as a range
        length = max(MOST_SPREAD_ENTRIES + 1, *map(np.size, values))
        values = [np.resize(value, length) for value in values]
    return np.array(values, float)


def fitted(measured: Sequence[Quantity], width: int) -> tuple[list[Column], bool]:
    """The fullest columns that fit the width, and whether they show every number."""
    sizes = [quantity.values[0].size for quantity in measured]
    if sum(sizes) <= MOST_SPREAD_ENTRIES:
        for digits in (text.DIGITS, text.DIGITS - 1):
            columns = [column for quantity in measured for column in quantity.columns(digits)]
            if text.width_of(columns) <= width:
                return columns, True
    for digits, most in ((4, text.LISTED_ENTRIES), (3, text.LISTED_ENTRIES), (2, text.LISTED_ENTRIES), (3, 2)):
        columns = [quantity.whole(digits, most) for quantity in measured[:MOST_COLUMNS]]
        if text.width_of(columns) <= width:
            return columns, max(sizes) <= most and len(columns) == len(measured)
    while len(columns) > 1 and text.width_of(columns) > width:
        columns.pop()
    return columns, False


def numbering(count: int) -> Column:
    return Column("#", [str(number) for number in range(1, count + 1)])


def rows(
    model: Model,
    outcomes: Sequence[Outcome],
    before: Sequence[Column],
    after: Sequence[Column],
    width: int,
    errors: Sequence[Outcome] = (),
) -> tuple[list[RenderableType], bool]:
    """A row for each outcome between the other columns, and whether that shows every number.

    If it helps, the actions get a second table, beside the first of the columns.
    """
    measured, split = quantities(model, outcomes, errors), len(model.actions)
    room = width - text.width_of([*before, *after]) - text.GAP
    columns, is_full = fitted(measured, room)
    if not is_full:
        actions, has_all_actions = fitted(measured[:split], width - before[0].width - text.GAP)
        if has_all_actions or len(columns) < len(measured):
            results, has_all_results = fitted(measured[split:], room)
            tables = text.grid([*before, *results, *after]), Text(), text.grid([before[0], *actions])
            return list(tables), has_all_actions and has_all_results
    return [text.grid([*before, *columns, *after])], is_full


def detail(model: Model, name: str, outcome: Outcome) -> RenderableType:
    """One point in full, with its verdict if it has one."""
    title = Text(text.capitalised(name), "bold")
    facts = []
    if point := judged(outcome):
        title.append(": ").append(verdicts.label(model, point))
        facts = [*remarks(model, point), ("learning", _learning(point))]
        facts += [("deviation", verdicts.deviation(point.deviation))] if point.deviation else []
    return Group(title, text.indented(Group(*values(model, outcome, facts))))


def judged(outcome: Outcome) -> Any:
    return outcome if hasattr(outcome, "verdict") else None


def values(model: Model, outcome: Outcome, facts: Sequence[tuple[str, str]] = ()) -> Iterator[RenderableType]:
    """A table for each family, with a row for each member, and then all that is left."""
    left = [replace(each, values=each.values[0]) for each in quantities(model, [outcome])]
    for role in model.roles:
        if role.index:
            own = [quantity for quantity in left if _is_by_member(model, role, quantity)]
            left = [quantity for quantity in left if quantity not in own]
            yield _members(role, own)
            yield Text()
    listed = [(quantity.phrase(quantity.name), _in_full(quantity.values)) for quantity in left]
    yield text.pairs([*listed[: text.MOST_ROWS * 2], *facts])
    yield from text.left_out(len(listed), "value", shown=text.MOST_ROWS * 2)


def _in_full(array: np.ndarray) -> str:
    if array.size > DETAILED_ENTRIES:
        size = " × ".join(f"{length:,}" for length in array.shape)
        return f"{size} values, {text.brief(array)}, with mean {text.number(array.mean())}"
    return "\n".join(
        text.brief(row, DETAILED_DIGITS, DETAILED_ENTRIES) for row in (array if array.ndim > 1 else [array])
    )


def _is_by_member(model: Model, role: Role, quantity: Quantity) -> bool:
    if quantity.kind or quantity.values.shape[:1] != (role.count,):
        return bool(quantity.kind) and quantity.name == role.name
    owners = next((action.owners for action in model.actions if action.name == quantity.name), None)
    return owners is not None and bool(np.all(role.first + np.arange(role.count) == owners.T))


def _members(role: Role, own: Sequence[Quantity]) -> RenderableType:
    is_long = role.count > MOST_MEMBERS
    shown = (
        [*range(FIRST_MEMBERS), None, *range(role.count - LAST_MEMBERS, role.count)] if is_long else range(role.count)
    )
    summaries = SUMMARIES if is_long else {}
    columns = [Column(role.name, [*("…" if k is None else f"{k + 1:,}" for k in shown), *summaries])]
    for quantity in own:
        array = text.denoised(quantity.values)
        digits = DETAILED_DIGITS if array.ndim == 1 else 4
        most = DETAILED_ENTRIES if array.size <= 3 * DETAILED_ENTRIES else text.LISTED_ENTRIES
        cells = ["…" if k is None else text.brief(array[k], digits, most) for k in shown]
        cells += [text.brief(summary(array, axis=0), digits) for summary in summaries.values()]
        columns.append(Column(quantity.kind or quantity.name, cells, is_numeric=array.ndim == 1))
    return text.grid(columns)


def _learning(point: Any) -> str:
    if not len(point.eigenvalues):
        return verdicts.MOTION[point.stability]
    some = "extreme " if point.partial_spectrum else ""
    return f"{verdicts.MOTION[point.stability]}; {some}eigenvalues {text.eigenvalues(point.eigenvalues, 5)}"


def _multipliers(model: Model, point: Any) -> list[tuple[str, str]]:
    """Of many constraints, only the first that bind."""
    priced = list(zip(model.constraints, point.multipliers, strict=False))
    shown = (
        priced if len(priced) <= MOST_CONSTRAINTS else [pair for pair in priced if np.any(pair[1])][:MOST_CONSTRAINTS]
    )
    said = [("multiplier", f"{_in_full(np.asarray(price))}  for {constraint.text}") for constraint, price in shown]
    if others := len(priced) - len(shown):
        said.append(("note", f"--json has the multipliers of {counted(others, 'more constraint')}"))
    return said


def remarks(model: Model, point: Any) -> list[tuple[str, str]]:
    """All that is known of a point besides its values, its verdict, its deviation and its stability."""
    said = _multipliers(model, point)
    for believer, slopes in list((point.slopes or {}).items())[: text.LISTED_ENTRIES]:
        expected = [f"{opponent} to move {text.brief(slope)}" for opponent, slope in slopes.items()]
        said.append(("slope", f"{believer} expects {text.some(expected)} per unit of its own action"))
    if point.expectation_error:
        errors = {
            group: max(map(np.max, found.values()), default=0) for group, found in point.expectation_error.items()
        }
        said.append(
            ("error", ", ".join(f"about {text.number(size, 1)} in the {group}" for group, size in errors.items()))
        )
    if not point.isolated:
        said.append(("note", "one of a continuum of such points"))
    if point.on_kink:
        said.append(("note", "it lies on a kink, a jump or the edge of a function's domain"))
    return said + [("note", note) for note in point.notes]
