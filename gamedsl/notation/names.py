"""The user's names and titles in LaTeX, where they must stay text."""

import re
import unicodedata

GREEK = re.compile(
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|upsilon|phi|chi|psi|"
    "omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Upsilon|Phi|Psi|Omega"
)
ESCAPES = str.maketrans(
    {special: "\\" + special for special in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def words(text: str) -> str:
    return rf"\text{{{text.translate(ESCAPES)}}}"


def symbol(name: str, subscripts: tuple[str, ...] = ()) -> str:
    """`q1` is q₁, `θ` and `theta` are θ, and a longer word is set as one word."""
    parts = re.fullmatch(r"(.+?)(?:_?([0-9]+))?", unicodedata.normalize("NFKC", name))
    assert parts
    stem, digits = parts.groups()
    below = ", ".join((digits, *subscripts) if digits else subscripts)
    return _stem(stem) + (f"_{{{below}}}" if below else "")


def _stem(stem: str) -> str:
    spelled = stem
    if len(stem) == 1 and (letter := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(stem, ""))):
        spelled = letter[2].lower().replace("lamda", "lambda")
        spelled = spelled if letter[1] == "SMALL" else spelled.capitalize()
    if GREEK.fullmatch(spelled):
        return rf"{{\{spelled}}}"
    if not stem.isascii():
        return words(stem)
    return stem if len(stem) == 1 and stem.isalpha() else rf"\mathit{{{stem.translate(ESCAPES)}}}"
