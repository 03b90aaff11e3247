"""Numbers from tables as spreadsheets save them: any usual separator, titles, empty rows, decimal commas."""

import csv
import io
from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from gamedsl.errors import listing, shortened, suggestion
from gamedsl.language import numerals
from gamedsl.language.numerals import is_numeral

SEPARATORS = "\t;|, "
SAMPLED_LINES = 200  # that decide the separator, and among which the headings must stand
YEARS = range(1800, 2200)
TOTALS = ("total", "totals", "sum", "grand total", "average", "mean")


class TableError(Exception):
    """Holds a message and a remedy."""


class Row(NamedTuple):
    line: int
    cells: list[str]


@lru_cache(maxsize=8)  # each change of a param checks the game, and loads its data, again
def read_table(text: str, column: str | None = None) -> np.ndarray:
    """The column with this heading, or else all the numbers: a matrix, or a vector if there is one row or column."""
    separator = _separator(text, column)
    rows = _rows(text, separator)
    if column is None and separator != "," and '"' not in text:
        _refuse_lone_commas(rows)
    body = _whole(rows) if column is None else _column(rows, column)
    mark = _decimal_mark(body, rows, separator)
    numbers = (_number(cell, row.line, mark) for row in body for cell in row.cells)
    values = np.fromiter(numbers, float).reshape(len(body), -1)
    values.flags.writeable = False
    return values.ravel() if 1 in values.shape else values


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise TableError(f"line {reader.line_num} cannot be read: {error}", "Check its quotation marks.") from None
    return [row for row in rows if any(row.cells) and not row.cells[0].startswith("# ")]


def _separator(text: str, column: str | None) -> str:
    sample = "\n".join(text.split("\n", SAMPLED_LINES)[:SAMPLED_LINES])
    return max(SEPARATORS, key=lambda separator: _fit(sample, separator, column))


def _fit(sample: str, separator: str, column: str | None) -> tuple[bool, bool, bool]:
    """Whether the separator reveals the heading, gives the rows of numbers one length, and splits them at all."""
    try:
        rows = _rows(sample, separator)
    except TableError:
        return False, False, False
    lengths = Counter(len(row.cells) for row in rows if any(map(is_numeral, row.cells)))
    length, count = lengths.most_common(1)[0] if lengths else (0, 0)
    strays = lengths.total() - count  # a title may hold a year, and a row may have a fault
    is_even = count > 0 and (strays == 0 or (length > 1 and count > 1 and strays <= 2))
    header = next((row for row in rows if column is not None and _holds(row, column)), None)
    if header is None:
        return False, is_even, length > 1
    return count > 0 or len(rows) == 1, is_even and len(header.cells) >= length, length > 1


def _refuse_lone_commas(rows: list[Row]) -> None:
    """Without a heading, `1,2` above `3` is a column with a decimal comma or a matrix with a hole."""
    if all(len(row.cells) == 1 and is_numeral(row.cells[0]) for row in rows):
        for row in (row for row in rows if "," in row.cells[0]):
            message = f"`{shortened(row.cells[0])}` on line {row.line} could be one number or several"
            raise TableError(message, "Make the rows equally long, or put a heading above the one column.")


def _key(heading: str) -> str:
    return " ".join(heading.replace("_", " ").casefold().split())


def _holds(row: Row, heading: str) -> bool:
    return _key(heading) in map(_key, row.cells)


def _column(rows: list[Row], heading: str) -> list[Row]:
    start = _header_position(rows, heading)
    header = rows[start]
    place, *others = [at for at, cell in enumerate(header.cells) if _key(cell) == _key(heading)]
    if others:
        raise TableError(f"{1 + len(others)} columns are headed `{heading}`", "Give each a heading of its own.")
    body = _without_footer(rows[start + 1 :], _filled(header))
    for row in body:
        if any(row.cells[len(header.cells) :]):
            remedy = "Put cells that hold the separator in quotes, and write decimals with a point."
            raise TableError(f"line {row.line} has more cells than the headings", remedy)
    return [Row(row.line, row.cells[place : place + 1] or [""]) for row in body]


def _header_position(rows: list[Row], heading: str) -> int:
    """A title may be the same word as the heading. The next row that holds it is then fuller, or has no data above."""
    top = rows[:SAMPLED_LINES]
    match [at for at, row in enumerate(top) if _holds(row, heading)]:
        case [first, second, *_] if second + 1 < len(rows):
            has_data_between = any(is_numeral(cell) for row in top[first + 1 : second] for cell in row.cells)
            is_title = _filled(top[first]) < _filled(top[second])
            is_repeated = _filled(top[first]) == _filled(top[second]) and not has_data_between
            return second if is_title or is_repeated else first
        case [first, *_]:
            return first
    wordy = [row for row in top if not any(map(is_numeral, row.cells))]
    headings = [shortened(cell) for cell in max(wordy, key=_filled).cells if cell] if wordy else []
    remedy = f"The headings are {listing(headings)}." if headings else "The table has no row of headings."
    raise TableError(f"no column is headed `{heading}`", suggestion(heading, headings, remedy))


def _whole(rows: list[Row]) -> list[Row]:
    """The block of numbers, without the titles and headings above it and the labels beside it."""
    width = max(map(_filled, rows), default=0)
    start = next((at for at, row in enumerate(rows) if _is_data(row, width)), len(rows))
    body = _without_footer(rows[start:], width)
    length = max(len(row.cells) for row in body)
    body = [Row(row.line, row.cells + [""] * (length - len(row.cells))) for row in body]
    if len(body) > 1 and _is_heading(body):
        body = [Row(row.line, row.cells[1:]) for row in body[1:]]
    elif start > 0 and _has_empty_corner(rows[start - 1], length):
        body = [Row(row.line, row.cells[1:]) for row in body]
    kept = [at for at in range(len(body[0].cells)) if any(is_numeral(row.cells[at]) for row in body)]
    if not kept:
        raise TableError("there are no numbers", "Check that it is the right file.")
    return [Row(row.line, [row.cells[at] for at in kept]) for row in body]


def _has_empty_corner(header: Row, length: int) -> bool:
    """As pandas and R write it: the one column without a heading holds the rows' labels, even if they are numbers."""
    corner, *headings = header.cells
    return not corner and len(headings) == length - 1 and all(headings)


def _is_heading(body: list[Row]) -> bool:
    """Numbers head the columns if they count up from an empty corner, or are years above labelled rows."""
    corner, *headings = [cell for at, cell in enumerate(body[0].cells) if cell or at == 0]
    labels = [row.cells[0] for row in body[1:]]
    if not _counts_up(headings) or not all(labels):
        return False
    if any(map(is_numeral, labels)):
        return not corner and _counts_up(labels) and labels[0] == headings[0]
    return not corner or (len(headings) > 1 and int(headings[0]) in YEARS)


def _counts_up(cells: list[str]) -> bool:
    first = int(cells[0]) if cells and cells[0].isdecimal() and len(cells[0]) < 5 else None
    return first is not None and cells == [str(first + step) for step in range(len(cells))]


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_data(row: Row, width: int) -> bool:
    """A title may hold a year, but it does not fill its row."""
    numbers = sum(map(is_numeral, row.cells))
    return numbers > 0 and (numbers == _filled(row) or _filled(row) == width)


def _without_footer(body: list[Row], width: int) -> list[Row]:
    while body and width > 1 and _filled(body[-1]) == 1 and _is_note(body):
        body = body[:-1]
    if not body:
        raise TableError("there are no numbers", "Check that it is the right file.")
    if _key(body[-1].cells[0]).rstrip(":") in TOTALS:
        raise TableError(f"line {body[-1].line} seems to sum up the others", "Remove it, or rename it if it is data.")
    return body


def _is_note(body: list[Row]) -> bool:
    """A last line of text is a note if an empty line sets it off; otherwise it is a row whose numbers are missing."""
    return not any(map(is_numeral, body[-1].cells)) and len(body) > 1 and body[-1].line > body[-2].line + 1


def _decimal_mark(body: list[Row], rows: list[Row], separator: str) -> str:
    """Decided for the table as a whole, from the numbers that can be read in one way only."""
    has_commas = any("," in "".join(row.cells) for row in body)
    if not has_commas and separator != ";":
        return "."
    for row in chain(body, rows):
        for mark in filter(None, map(numerals.decimal_mark_of, row.cells)):
            return mark
    if has_commas and separator == ";":
        return ","
    for row in body:
        for cell in filter(numerals.reads_two_ways, row.cells):
            remedy = "Write it without a thousands separator, or with another number of decimals."
            raise TableError(f"`{cell}` on line {row.line} could be a decimal or thousands", remedy)
    return "," if has_commas else "."


def _number(cell: str, line: int, mark: str) -> float:
    if (number := numerals.value(cell, mark)) is not None:
        return number
    if not cell:
        raise TableError(f"line {line} lacks a number", "Fill the empty cell, or remove the row.")
    remedy = f"The decimal mark in this table is `{mark}`." if is_numeral(cell) else "Keep only numbers in it."
    raise TableError(f"`{shortened(cell)}` on line {line} is not a number", remedy)
