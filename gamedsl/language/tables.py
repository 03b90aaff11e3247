"""Numbers from tables as spreadsheets save them: any usual separator, titles, empty rows, decimal commas."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from gamedsl.errors import listing, shortened, suggestion

SEPARATORS = "\t;|, "
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?|[-+]?inf", re.ASCII | re.IGNORECASE)
ORNAMENTS = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys("$€£¥'’\u00a0\u202f"))
SPACED_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}\b)|(?<!\d) | (?!\d)")
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")
YEARS = range(1800, 2200)
TOTALS = ("total", "totals", "sum", "grand total", "average", "mean")


class TableError(Exception):
    """Holds a message and a remedy."""


class Row(NamedTuple):
    line: int
    cells: list[str]


def read_table(text: str, column: str | None = None) -> np.ndarray:
    """The column with this heading, or else all the numbers: a matrix, or a vector if there is one row or column."""
    if "\0" in text:
        raise TableError("the text is not UTF-8", "Save it as CSV UTF-8.")
    separator = _separator(text, column)
    rows = _rows(text, separator)
    if column is None and separator != "," and '"' not in text:
        _refuse_lone_commas(rows)
    body = _whole(rows) if column is None else _column(rows, column)
    mark = _decimal_mark(body, rows, separator)
    values = np.array([[_number(cell, row.line, mark) for cell in row.cells] for row in body])
    return values.ravel() if 1 in values.shape else values


def _rows(text: str, separator: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise TableError(f"line {reader.line_num} cannot be read: {error}", "Check its quotation marks.") from None
    return [row for row in rows if any(row.cells) and not row.cells[0].startswith("# ")]


def _separator(text: str, column: str | None) -> str:
    """The one under which the rows that hold numbers agree best in their length."""
    sample = "\n".join(text.split("\n", 200)[:200])

    def fit(separator: str) -> tuple[bool, bool, bool]:
        rows = _rows(sample, separator)
        lengths = Counter(len(row.cells) for row in rows if any(map(_is_number, row.cells)))
        length, count = (lengths.most_common(1) or [(0, 0)])[0]
        headed = [row for row in rows if column is not None and _key(column) in map(_key, row.cells)]
        is_even = count > 0 and (count == lengths.total() or (length > 1 and count >= max(2, lengths.total() - 2)))
        is_even &= not headed or len(headed[0].cells) >= length
        return bool(headed) and (count > 0 or len(rows) == 1), is_even, length > 1

    return max(SEPARATORS, key=fit)


def _refuse_lone_commas(rows: list[Row]) -> None:
    """Without a heading, `1,2` above `3` is a column with a decimal comma or a matrix with a hole."""
    if all(len(row.cells) == 1 and _is_number(row.cells[0]) for row in rows):
        for row in (row for row in rows if "," in row.cells[0]):
            message = f"`{shortened(row.cells[0])}` on line {row.line} could be one number or several"
            raise TableError(message, "Make the rows equally long, or put a heading above the one column.")


def _key(heading: str) -> str:
    return " ".join(heading.replace("_", " ").casefold().split())


def _bare(cell: str) -> str:
    bare = cell.translate(ORNAMENTS)
    bare = SPACED_THOUSANDS.sub("", bare) if " " in bare else bare
    return f"-{bare[1:-1]}" if bare[:1] + bare[-1:] == "()" else bare


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or NUMBER.fullmatch(_bare(cell)))


def _column(rows: list[Row], heading: str) -> list[Row]:
    candidates = [at for at, row in enumerate(rows[:200]) if _key(heading) in map(_key, row.cells)]
    if not candidates:
        above = [row for row in rows[:200] if not any(map(_is_number, row.cells))]
        headings = [shortened(cell) for cell in max(above, key=_filled).cells if cell] if above else []
        remedy = f"The headings are {listing(headings)}." if headings else "The table has no row of headings."
        raise TableError(f"no column is headed `{heading}`", suggestion(heading, headings, remedy))
    start = max(reversed(candidates[:2]), key=lambda at: _filled(rows[at]) if at + 1 < len(rows) else 0)
    header = rows[start]
    places = [at for at, cell in enumerate(header.cells) if _key(cell) == _key(heading)]
    if len(places) > 1:
        raise TableError(f"{len(places)} columns are headed `{heading}`", "Give each a heading of its own.")
    body = _without_footer(rows[start + 1 :], _filled(header))
    for row in body:
        if any(row.cells[len(header.cells) :]):
            remedy = "Put cells that hold the separator in quotes, and write decimals with a point."
            raise TableError(f"line {row.line} has more cells than the headings", remedy)
    return [Row(row.line, row.cells[places[0] : places[0] + 1] or [""]) for row in body]


def _whole(rows: list[Row]) -> list[Row]:
    """The block of numbers, without the titles and headings above it and the labels beside it."""
    width = max(map(_filled, rows), default=0)
    start = next((at for at, row in enumerate(rows) if _is_data(row, width)), len(rows))
    body = _without_footer(rows[start:], width)
    length = max(len(row.cells) for row in body)
    body = [Row(row.line, row.cells + [""] * (length - len(row.cells))) for row in body]
    if len(body) > 1 and _is_heading(body):
        body = [Row(row.line, row.cells[1:]) for row in body[1:]]
    kept = [at for at in range(len(body[0].cells)) if any(_is_number(row.cells[at]) for row in body)]
    if not kept:
        raise TableError("there are no numbers", "Check that it is the right file.")
    return [Row(row.line, [row.cells[at] for at in kept]) for row in body]


def _is_heading(body: list[Row]) -> bool:
    """Numbers head the columns if they count up from an empty corner, or are years above labelled rows."""
    corner, *headings = [cell for at, cell in enumerate(body[0].cells) if cell or at == 0]
    labels = [row.cells[0] for row in body[1:]]
    if not _counts_up(headings) or not all(labels):
        return False
    if any(map(_is_number, labels)):
        return not corner and _counts_up(labels) and labels[0] == headings[0]
    return not corner or (len(headings) > 1 and int(headings[0]) in YEARS)


def _counts_up(cells: list[str]) -> bool:
    first = int(cells[0]) if cells and cells[0].isdecimal() and len(cells[0]) < 5 else None
    return first is not None and cells == [str(first + step) for step in range(len(cells))]


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _is_data(row: Row, width: int) -> bool:
    """A title may hold a year, but it does not fill its row."""
    numbers = sum(map(_is_number, row.cells))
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
    return not any(map(_is_number, body[-1].cells)) and len(body) > 1 and body[-1].line > body[-2].line + 1


def _decimal_mark(body: list[Row], rows: list[Row], separator: str) -> str:
    """Decided for the table as a whole, from the numbers that can be read in one way only."""
    marked = [(row.line, _bare(cell)) for row in body for cell in row.cells if "," in cell]
    if not marked and separator != ";":
        return "."
    for group in (body, rows):
        for cell in (_bare(cell) for row in group for cell in row.cells if _is_number(cell)):
            marks = re.findall("[.,]", cell)
            if marks and not EITHER_WAY.fullmatch(cell):
                return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")
    doubtful = [(row.line, cell) for row in body for cell in row.cells if EITHER_WAY.fullmatch(_bare(cell))]
    if doubtful and not (separator == ";" and marked):
        line, cell = doubtful[0]
        remedy = "Write it without a thousands separator, or with another number of decimals."
        raise TableError(f"`{cell}` on line {line} could be a decimal or thousands", remedy)
    return "," if marked else "."


def _number(cell: str, line: int, mark: str) -> float:
    if not cell:
        raise TableError(f"line {line} lacks a number", "Fill the empty cell, or remove the row.")
    grouping = "," if mark == "." else "."
    bare = cell if NUMBER.fullmatch(cell) else _bare(cell)
    if grouping in bare and re.match(rf"[-+]?[1-9]\d{{0,2}}(\{grouping}\d{{3}})+(?![\d\{grouping}])", bare):
        bare = bare.replace(grouping, "")
    if grouping in bare or bare.count(mark) > 1 or not NUMBER.fullmatch(bare):
        remedy = f"The decimal mark in this table is `{mark}`." if _is_number(cell) else "Keep only numbers in it."
        raise TableError(f"`{shortened(cell)}` on line {line} is not a number", remedy)
    return float(bare.removesuffix("%").replace(mark, ".")) / (100 if bare.endswith("%") else 1)
