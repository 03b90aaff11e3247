"""The derivative of each smooth function of one argument, for terms and for tapes alike."""

import math
from collections.abc import Callable
from typing import Any

# Each rule takes the argument, the function's value, a way to apply a function by name, and a way to make a number.
Rule = Callable[[Any, Any, Callable[..., Any], Callable[[Any], Any]], Any]

SLOPES: dict[str, Rule] = {
    "exp": lambda x, y, f, n: y,
    "expm1": lambda x, y, f, n: f("exp", x),
    "log": lambda x, y, f, n: n(1) / x,
    "log1p": lambda x, y, f, n: n(1) / (n(1) + x),
    "sqrt": lambda x, y, f, n: n(0.5) / y,
    "sin": lambda x, y, f, n: f("cos", x),
    "cos": lambda x, y, f, n: -f("sin", x),
    "tan": lambda x, y, f, n: n(1) + y * y,
    "atan": lambda x, y, f, n: n(1) / (n(1) + x * x),
    "sinh": lambda x, y, f, n: f("cosh", x),
    "cosh": lambda x, y, f, n: f("sinh", x),
    # Unlike 1 − tanh², this keeps its sign and its digits far from zero.
    "tanh": lambda x, y, f, n: n(4) * (f("logistic", n(2) * x) * f("logistic", -(n(2) * x))),
    "erf": lambda x, y, f, n: n(2) / f("sqrt", n(math.pi)) * f("exp", -(x * x)),
    "logistic": lambda x, y, f, n: y * f("logistic", -x),
    "softplus": lambda x, y, f, n: f("logistic", x),
}
