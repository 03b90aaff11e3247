"""The scalar form of a function: straight-line code over a small, closed set of operations on real numbers.

A tape means the same over floats, intervals and symbols; `Tape.evaluate` takes the meaning of each operation. Inputs
and outputs are all real: an integer stands as its value (exact up to 2^53), and a truth value as 0 or 1.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import Any, NamedTuple

import jax
import numpy as np

FUNCTIONS = (
    *("abs", "sign", "floor", "sqrt", "exp", "expm1", "log", "log1p", "logistic", "erf"),
    *("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh"),
)
CONDITIONS = ("lt", "le", "eq", "is_finite", "and", "or", "not")
OPERATIONS = (
    "constant",  # (value): a Fraction, which is exact, or a float, which is rounded or not finite
    "power",  # (x, n): n is a Python int, at least 2
    "select",  # (condition, if_true, if_false): the branches are real
    *("add", "sub", "mul", "div", "neg", "pow", "max", "min"),
    *FUNCTIONS,
    *CONDITIONS,  # these alone give truth values, which only `select`, `and`, `or` and `not` take
)
THREEFRY = "threefry"  # (two keys, two counts, 0 or 1): a word of their hash. Only steps that draw have it.


class Instruction(NamedTuple):
    """One operation. Operands are positions among the inputs followed by the instructions; `literal` comes last."""

    operation: str
    operands: tuple[int, ...]
    literal: Any = None

    def apply(self, operations: Mapping[str, Callable], values: Any) -> Any:
        arguments = [values[position] for position in self.operands]
        return operations[self.operation](*arguments, *(() if self.literal is None else (self.literal,)))


@dataclass(frozen=True)
class Tape:
    inputs: int
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    shapes: tuple[tuple[int, ...], ...]
    dtypes: tuple[np.dtype, ...]
    tree: Any

    def __len__(self) -> int:
        return len(self.instructions)

    def evaluate(self, operations: Mapping[str, Callable], inputs: Iterable) -> list:
        """Every output scalar, from one value for each scalar of the arguments (leaf by leaf, in C order)."""
        values = list(inputs)
        if len(values) != self.inputs:
            raise ValueError(f"the tape takes {self.inputs} inputs, not {len(values)}")
        for instruction in self.instructions:
            values.append(instruction.apply(operations, values))
        return [values[position] for position in self.outputs]

    def unflatten(self, values: Sequence) -> Any:
        """What `evaluate` returned, as the function's own output with object arrays for leaves."""
        remaining = iter(values)
        leaves = [np.fromiter(islice(remaining, prod(shape)), object).reshape(shape) for shape in self.shapes]
        return jax.tree.unflatten(self.tree, leaves)


class NotScalar(Exception):
    """The function has no scalar form worth having, so its array form is used."""


class TooLarge(NotScalar):
    """The tape would pass its budget."""


class Unsupported(NotScalar):
    """The function uses a primitive or a type that tapes lack."""
