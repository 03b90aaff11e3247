"""Numbers, arrays and tables as all views write them. Every string becomes a Text, so that none is read as markup."""

import itertools
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from gamedsl.errors import counted, printable, shortened

DIGITS = 5
ROUNDING_NOISE = 1e-12
RUNAWAY = 1e6  # larger values may be those of a run that diverged, and must not make their neighbours look like noise
MOST_ROWS = 30
MOST_TITLE_LINES = 3
LISTED_ENTRIES = 6
PRINTED_ENTRIES = 200
GAP = 2
NO_NUMBER = "–"
Cell = str | Text


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[Cell]
    is_numeric: bool = True

    @property
    def width(self) -> int:
        return max(cell_len(line) for cell in (self.heading, *self.cells) for line in str(cell).split("\n"))


def number(value: Any, digits: int = DIGITS) -> str:
    if value is None or math.isnan(value):
        return NO_NUMBER
    if 10**digits <= abs(value) + 0.5 < 1e9:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e").replace("e+", "e")


def denoised(values: Any, relative: float = ROUNDING_NOISE) -> np.ndarray:
    """With 0 for what is lost in rounding beside the largest of the values."""
    values = np.asarray(values, float)
    sizes = np.abs(values)
    scale = sizes[sizes < RUNAWAY].max(initial=0.0)
    return np.where(sizes < relative * scale, 0.0, values)


def numbers(values: Any, digits: int = DIGITS) -> list[str]:
    return [number(value, digits) for value in denoised(values).ravel().tolist()]


def estimates(values: np.ndarray, errors: np.ndarray, digits: int = DIGITS) -> list[str]:
    """Each value with its standard error, where that would show in the column's digits."""
    shows = errors > 10.0**-digits * np.abs(values[np.abs(values) < RUNAWAY]).max(initial=0.0)
    plain = numbers(values, digits)
    return [
        _with_error(value, error) if is_shown else cell
        for cell, value, error, is_shown in zip(plain, values, errors, shows, strict=True)
    ]


def _with_error(value: float, error: float) -> str:
    """Both are rounded at the error's first digit."""
    decimals = -math.floor(math.log10(error)) if math.isfinite(error) else 0
    return f"{number(round(value, decimals), DIGITS + 1)} ±{number(round(error, decimals))}"


def brief(values: Any, digits: int = DIGITS, most: int = LISTED_ENTRIES) -> str:
    """A number, a short array in full, or the range of a long one."""
    values = denoised(values)
    if values.ndim == 0:
        return number(values.item(), digits)
    if values.size <= most:
        return "[" + ", ".join(brief(row, digits, most) for row in values) + "]"
    low, high = number(values.min(), digits), number(values.max(), digits)
    if low != high:
        return f"{low} … {high}"
    return low if low == NO_NUMBER else f"all {low}"


def array(values: np.ndarray) -> Text:
    """With as many digits and entries as someone who asked for this very value would want."""
    formats: Any = {
        "bool": lambda value: str(value).lower(),
        "float_kind": lambda value: number(value, 10).replace(NO_NUMBER, "nan"),
    }
    return Text(np.array2string(values, sys.maxsize, separator=", ", formatter=formats, threshold=PRINTED_ENTRIES))


def assigned(values: Mapping[str, Any], digits: int = DIGITS) -> str:
    return some(f"{name} = {brief(value, digits)}" for name, value in values.items())


def some(items: Iterable[str], most: int = LISTED_ENTRIES, separator: str = ", ") -> str:
    """The first few, and an ellipsis for any others."""
    shown = list(itertools.islice(items, most + 1))
    return separator.join([*shown[:most], "…"] if len(shown) > most else shown)


def eigenvalue(value: complex, digits: int = 4, sign: str = "") -> str:
    real, imaginary = denoised([value.real, value.imag], 1e-9)
    if imaginary == 0:
        return number(real, digits)
    sign = sign or ("+" if imaginary > 0 else "-")
    turning = f"{number(abs(imaginary), digits)}i"
    return f"{number(real, digits)} {sign} {turning}" if real else sign.strip("+") + turning


def eigenvalues(values: np.ndarray, most: int = 8) -> str:
    """A conjugate pair is written once, and a repeated value once with its count."""
    values = np.asarray(values, complex)
    real, imaginary = denoised([values.real, values.imag], 1e-10)
    counts: dict[str, int] = {}
    for value in real[imaginary >= 0] + 1j * imaginary[imaginary >= 0]:
        text = eigenvalue(value, sign="±")
        counts[text] = counts.get(text, 0) + 1
    shown = [text if count == 1 else f"{text} (×{count:,})" for text, count in counts.items()]
    return ", ".join(shown if len(shown) <= most else [*shown[: most - 2], "…", *shown[-2:]]) or "none"


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many of the places 0 to count - 1, evenly spread, with both ends."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int))


def rule(name: str) -> str:
    return "the game's own rule" if name == "file" else name


def joined(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def words(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def heading(title: str, finding: str, width: int) -> Text:
    """On one line if they fit."""
    if title and cell_len(title + finding) + 2 <= width:
        return words(f"{title}: {finding}", "bold")
    lines = shortened(title, MOST_TITLE_LINES * width), capitalised(finding)
    return Text("\n").join(words(line, "bold") for line in lines if line)


def capitalised(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def spaced(blocks: Iterable[Iterable[Any]]) -> Iterator[Any]:
    """The parts of each block, with an empty line between blocks."""
    for number, block in enumerate(blocks):
        if number:
            yield Text()
        yield from block


def indented(renderable: Any) -> Padding:
    return Padding(renderable, (0, 0, 0, 2), expand=False)


def width_of(columns: Iterable[Column]) -> int:
    return sum(column.width + GAP for column in columns) - GAP


def grid(columns: Sequence[Column]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), header_style="bold")
    for column in columns:
        justify: Any = "right" if column.is_numeric else "left"
        table.add_column(Text(column.heading), justify=justify, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        table.add_row(*map(_cell, row))
    return table


def pairs(rows: Iterable[Sequence[Cell]]) -> Table:
    """Names on the left, and what is said of them on the right."""
    table = Table.grid(padding=(0, GAP))
    table.add_column(style="bold", overflow="fold")
    table.add_column(overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    return table


def left_out(total: int, noun: str, plural: str = "", shown: int = MOST_ROWS) -> list[Text]:
    more = f"… and {counted(total - shown, 'more ' + noun, plural and 'more ' + plural)}; --json has them all."
    return [words(more, "dim")] if total > shown else []


def _cell(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else Text(cell)
