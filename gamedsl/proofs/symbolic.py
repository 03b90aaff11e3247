"""A tape as SymPy expressions near one point: every branch is the one that the point takes."""

import io
import math
import operator
import pickle
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sympy

from gamedsl.compiler.tape import Tape
from gamedsl.model.evaluate import NUMPY
from gamedsl.proofs.nodes import exactly

SMOOTH = ("sqrt", "exp", "log", "erf", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")


class Value(NamedTuple):
    expression: Any
    number: np.float64


def exact_number(value: Fraction | float) -> sympy.Expr:
    """A float that stands for no known number stays a Float."""
    meant = exactly(value) if isinstance(value, float) else value
    if isinstance(meant, Fraction):
        return sympy.Rational(meant.numerator, meant.denominator)
    return sympy.pi if meant == math.pi else sympy.Float(meant)


def quadrature_number(value: float) -> sympy.Expr:
    """The nodes and weights of short Gauss rules are ±√q or ½ ± √q for a simple fraction q."""
    for centre in (Fraction(0), Fraction(1, 2)):
        offset = value - float(centre)
        square = Fraction(offset**2).limit_denominator(1000)
        if abs(math.sqrt(square) - abs(offset)) < 1e-14:
            return exact_number(centre) + int(np.sign(offset)) * sympy.sqrt(exact_number(square))
    return sympy.Float(value)


def _both(symbolic: Callable[..., Any], numeric: Callable[..., Any], *values: Value) -> Value:
    return Value(symbolic(*(value.expression for value in values)), numeric(*(value.number for value in values)))


def _constant(value: Fraction | float) -> Value:
    return Value(exact_number(value), np.float64(value))


def expressions(tape: Tape, inputs: Sequence[Value]) -> tuple[list[sympy.Expr], list[sympy.Expr]]:
    """The outputs, and expressions that must be at least 0 for the same branches to be taken."""
    signs: list[sympy.Expr] = []

    def is_below(test: Callable[..., bool], a: Value, b: Value) -> bool:
        holds = bool(test(a.number, b.number))
        signs.append(b.expression - a.expression if holds else a.expression - b.expression)
        return holds

    less, zero = partial(is_below, operator.lt), _constant(Fraction(0))
    arithmetic = {name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "pow")}
    operations: dict[str, Callable[..., Any]] = {
        **{name: partial(_both, function, function) for name, function in arithmetic.items()},
        **{name: partial(_both, getattr(sympy, name), NUMPY[name]) for name in SMOOTH},
        "constant": _constant,
        "div": partial(_both, operator.truediv, operator.truediv),
        "power": lambda x, n: Value(x.expression**n, x.number**n),
        "expm1": partial(_both, lambda x: sympy.exp(x) - 1, np.expm1),
        "log1p": partial(_both, lambda x: sympy.log(1 + x), np.log1p),
        "logistic": partial(_both, lambda x: 1 / (1 + sympy.exp(-x)), NUMPY["sigmoid"]),
        "abs": lambda x: _both(operator.neg, operator.neg, x) if less(x, zero) else x,
        "sign": lambda x: _constant(float(np.sign(x.number))),
        "floor": lambda x: _constant(float(np.floor(x.number))),
        "max": lambda a, b: b if less(a, b) else a,
        "min": lambda a, b: a if less(a, b) else b,
        "select": lambda condition, if_true, if_false: if_true if condition else if_false,
        "lt": less,
        "le": partial(is_below, operator.le),
        "eq": lambda a, b: a.number == b.number,
        "is_finite": lambda x: np.isfinite(x.number),
        "and": operator.and_,
        "or": operator.or_,
        "not": operator.not_,
    }
    with np.errstate(all="ignore"):
        return [value.expression for value in tape.evaluate(operations, inputs)], signs


def solved(problems: dict[int, dict[str, Any]], seconds: float) -> tuple[dict[int, Any], bool]:
    """The last answer of algebra.py to each problem, and whether it ran out of time.

    SymPy cannot be interrupted, and a process with JAX's threads must not fork, so a fresh interpreter does the work.
    """
    command = [sys.executable, "-P", str(Path(__file__).with_name("algebra.py"))]
    try:
        output = subprocess.run(command, input=pickle.dumps(problems), capture_output=True, timeout=seconds).stdout
        is_late = False
    except subprocess.TimeoutExpired as stopped:
        output, is_late = stopped.stdout or b"", True
    answers, stream = {}, io.BytesIO(output)
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            key, answer = pickle.load(stream)
            answers[key] = answer
    return answers, is_late
