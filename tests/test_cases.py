"""Games with known answers, through the command line. The answers were computed apart from gamedsl.

A case has `args` and either `error`, the pieces of text that its message must hold, or `expect`, a part of its JSON.
Numbers match within `tol`, relative above 1. Keys that start with `$` are the operators in `holds`.
"""

import json
import math
import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from gamedsl.shell.cli import main

FOLDER = Path(__file__).parent / "cases"
CASES = [case for path in sorted(FOLDER.glob("*.json")) for case in json.loads(path.read_text("utf-8"))]


def matches(pattern, value, tol):
    if isinstance(pattern, dict):
        return all(
            holds(key, pattern, value, tol)
            if key[0] == "$"
            else key in (value or {}) and matches(want, value[key], tol)
            for key, want in pattern.items()
        )
    if isinstance(pattern, list):
        return len(value or []) == len(pattern) and all(
            matches(*pair, tol) for pair in zip(pattern, value, strict=True)
        )
    if type(pattern) in (int, float):
        return type(value) in (int, float) and abs(value - pattern) <= tol * max(1, abs(pattern))
    return pattern == value


def each_has_its_own(patterns, items, tol):
    fits = np.array([[matches(pattern, item, tol) for item in items] for pattern in patterns], bool)
    fits = fits.reshape(len(patterns), len(items))
    return fits[linear_sum_assignment(fits, maximize=True)].sum() == len(patterns)


def holds(operator, pattern, value, tol):
    want = pattern[operator]
    if operator == "$oneof":
        return any(matches(option, value, tol) for option in want)
    if operator == "$between":
        return want[0] <= value <= want[1]
    if operator == "$formula":
        return matches(want["equals"], eval(value.replace("^", "**"), vars(math) | want["at"]), tol)
    chosen = [item for item in value if matches(pattern.get("$where", {}), item, tol)]
    return {
        "$where": lambda: True,
        "$includes": lambda: each_has_its_own(want, value, tol),
        "$exactly": lambda: len(want) == len(chosen) and each_has_its_own(want, chosen, tol),
        "$none": lambda: not any(matches(want, item, tol) for item in value),
        "$every": lambda: all(matches(want, item, tol) for item in value),
        "$count": lambda: want[0] <= len(chosen) <= want[1],
    }[operator]()


@pytest.mark.parametrize("known", CASES, ids=lambda known: known["args"][:70])
def test_case(known, capsys, monkeypatch):
    monkeypatch.chdir(FOLDER)
    status = main([*shlex.split(known["args"]), *["--json"] * ("expect" in known)])
    output, messages = capsys.readouterr()
    if "error" in known:
        assert status == 2
        assert all(piece.lower() in messages.lower() for piece in known["error"]), messages
    else:
        assert status == 0, messages
        assert matches(known["expect"], json.loads(output), known.get("tol", 1e-6)), f"{known['why']}: {output[:2000]}"
