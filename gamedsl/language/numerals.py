"""Numbers as spreadsheets write them: with a decimal point or comma, thousands, currency signs or a percent sign."""

import re

from gamedsl.errors import UNDECODED

DIGITS = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([eE][-+]?\d+)?%?|[-+]?inf", re.ASCII | re.IGNORECASE)
PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
ORNAMENTS = str.maketrans({"−": "-", "–": "-"} | dict.fromkeys("$€£¥'’\u00a0\u202f"))
SPARE_SPACES = re.compile(r"(?<=\d) (?=\d{3}\b)|(?<!\d) | (?!\d)")  # between thousands, or beside a sign
ONE_MARK_BEFORE_THREE_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}%?")
OTHER_MARK = {".": ",", ",": "."}
GROUPED_BY = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+(?![\d{mark}])") for mark in OTHER_MARK}


def is_numeral(cell: str) -> bool:
    """A sign in another encoding leaves a numeral that has no value, and never a label that could be passed over."""
    return bool(DIGITS.fullmatch(cell) or DIGITS.fullmatch(_bare(cell.replace(UNDECODED, ""))))


def reads_two_ways(cell: str) -> bool:
    """`1,234` is a little over one, or over a thousand."""
    return bool(ONE_MARK_BEFORE_THREE_DIGITS.fullmatch(_bare(cell)))


def decimal_mark_of(cell: str) -> str | None:
    """The decimal mark that this cell proves its table to have, if it proves one."""
    marks = re.findall("[.,]", cell)
    if not marks or not is_numeral(cell) or reads_two_ways(cell):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else OTHER_MARK[marks[-1]]


def value(cell: str, decimal_mark: str) -> float | None:
    """None if the cell is no number under this mark."""
    if decimal_mark == "." and PLAIN.fullmatch(cell):
        return float(cell)
    digits, thousands_mark = _bare(cell), OTHER_MARK[decimal_mark]
    if GROUPED_BY[thousands_mark].match(digits):
        digits = digits.replace(thousands_mark, "")
    if thousands_mark in digits or digits.count(decimal_mark) > 1 or not DIGITS.fullmatch(digits):
        return None
    number = float(digits.removesuffix("%").replace(decimal_mark, "."))
    return number / 100 if digits.endswith("%") else number


def _bare(cell: str) -> str:
    """Without currency signs and spaces. Accountants write a loss in brackets."""
    bare = SPARE_SPACES.sub("", cell.translate(ORNAMENTS))
    return f"-{bare[1:-1]}" if bare.startswith("(") and bare.endswith(")") else bare
