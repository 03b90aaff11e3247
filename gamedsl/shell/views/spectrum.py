"""The table of `spectrum`, and the eigenvalues in the complex plane."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model
from gamedsl.results import Outcome
from gamedsl.shell.views import points, text, verdicts
from gamedsl.shell.views.chart import Chart, Series
from gamedsl.shell.views.text import Column

if TYPE_CHECKING:
    from gamedsl.spectra.result import PointSpectrum, Spectrum

MOST_IN_FULL = 4
MOST_SKETCHED = 9


def numbered(spectrum: "Spectrum") -> list[Outcome]:
    return [point.outcome for point in spectrum.points]


def table(spectrum: "Spectrum", width: int) -> Iterator[RenderableType]:
    count = len(spectrum.points)
    yield text.heading(
        spectrum.model.title, f"the spectrum of {text.rule(spectrum.rule)} at {counted(count, 'point')}", width
    )
    yield from map(text.words, spectrum.summary)
    listed = list(enumerate(spectrum.points, 1))
    if count > MOST_IN_FULL:
        yield Text()
        yield _rows(spectrum, width)
        yield from text.left_out(count, "point")
        yield text.words(f"{MOST_IN_FULL} of them follow in full; --at gives any other.", "dim")
        listed.sort(key=lambda item: item[1].stability != "stable")
    for number, point in listed[:MOST_IN_FULL]:
        yield Text()
        yield from _in_full(spectrum.model, number, point)


def _in_full(model: Model, number: int, point: "PointSpectrum") -> Iterator[RenderableType]:
    title = Text.assemble((f"Point {number}: ", "bold"), text.words(text.assigned(point.actions)))
    if point.verdict:
        title.append(", ").append(verdicts.label(model, point))
    yield title
    eigenvalues = text.eigenvalues(point.eigenvalues)
    facts = [("eigenvalues", f"{eigenvalues} (partial: the extreme ones)" if point.partial else eigenvalues)]
    if hessians := [f"{name}: {text.brief(values.squeeze(), 4)}" for name, values in point.hessians.items()]:
        facts.append(("own Hessians", text.some(hessians, separator="; ")))
    measures = {"max_rate": point.max_rate, "tau_star": point.tau_star, "rotation": point.rotation}
    known = [f"{name} {text.number(value, 4)}" for name, value in measures.items() if value is not None]
    facts.append(("stability", ", ".join([point.stability, *known])))
    if bounds := point.bounds:
        facts.append(("bounds", f"Re in {text.brief(bounds.real, 4)}, |Im| ≤ {text.number(bounds.imaginary, 4)}"))
    yield text.indented(text.pairs(facts))
    yield text.indented(text.words(" ".join(point.summary)))


def _rows(spectrum: "Spectrum", width: int) -> RenderableType:
    shown = spectrum.points[: text.MOST_ROWS]
    after = [
        Column("eigenvalues", [text.eigenvalues(point.eigenvalues, 2) for point in shown], False),
        Column("stability", [point.stability for point in shown], False),
        Column("max_rate", [text.number(point.max_rate, 3) for point in shown]),
    ]
    before = points.numbering(len(shown))
    actions = points.quantities(spectrum.model, numbered(spectrum)[: text.MOST_ROWS])[: len(spectrum.model.actions)]
    columns, _ = points.fitted(actions, width - text.width_of([before, *after]) - text.GAP)
    return text.grid([before, *columns, *after])


def sketch(spectrum: "Spectrum") -> Iterator[RenderableType]:
    shown = spectrum.points[:MOST_SKETCHED]
    series = [Series("", 0, 0, False, "+")]
    for point in shown:
        if point.numerical_range is not None:
            series.append(Series("numerical range", point.numerical_range.real, point.numerical_range.imag, False, "."))
    for number, point in reversed(list(enumerate(shown, 1))):
        label, mark = ("", str(number)) if len(shown) > 1 else ("eigenvalue", "x")
        series.append(Series(label, np.real(point.eigenvalues), np.imag(point.eigenvalues), False, mark))
    if any(len(point.eigenvalues) for point in shown):
        by_number = ", by point" if len(shown) > 1 else ""
        yield Chart(f"Eigenvalues in the complex plane{by_number}; the right half attracts", series)
