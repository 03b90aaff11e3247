"""Expressions to terms: names are resolved, shapes checked, and constants found to be numbers."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from gamedsl import limits
from gamedsl.errors import GameError, shortened, suggestion
from gamedsl.language import calls, indexing
from gamedsl.language.context import Scope, article
from gamedsl.language.library import CONSTANTS, LIBRARY
from gamedsl.language.operators import chain, common_shape, elementwise, literal, stacked
from gamedsl.language.syntax import Node
from gamedsl.model.terms import Term, is_condition, make, number

OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "div", "@": "matmul"}
COMPARISONS = {"<": "lt", "<=": "le", ">": "lt", ">=": "le", "==": "eq", "!=": "ne"}
OTHER_SPELLINGS = {
    "e": "Write exp(x) for e^x.",
    "ln": "Write `log`: it is the natural logarithm.",
    "log2": "Write log(x)/log(2).",
    "log10": "Write log(x)/log(10).",
    "sign": "Write `1 if x > 0 else -1`.",
    "pow": "Write a^b.",
    "step": "`step` is known only in a `rate` statement.",
    "transpose": "Write A' to transpose.",
    "range": "Write a range as 1..n.",
    "Σ": "Write sum(x[j] for j in 1..n).",
}
MAY_FAIL = frozenset({"div", "pow", "log", "sqrt", "exp", "sinh", "cosh", "mul", "inv", "solve"})


class UnknownShape(Exception):
    """An array uses its earlier entries before anything has shown what shape they have."""


def anything(node: Node, scope: Scope) -> Term:
    """The term for an expression that is either a value or a condition."""
    names = scope.names
    if node.children:
        names.count_operation(node)
    if names.depth > limits.DEPTH:
        raise _too_deep(node)
    names.depth += 1
    try:
        term = BUILDERS[node.kind](node, scope)
    finally:
        names.depth -= 1
    if term.depth > limits.DEPTH:
        raise _too_deep(node)
    if len(term.shape) + len(term.free) > limits.AXES:
        raise node.error(f"this has more than {limits.AXES} axes and indices")
    _check_constant(term, node, scope)
    return term


def value(node: Node, scope: Scope) -> Term:
    term = anything(node, scope)
    if is_condition(term):
        raise node.error("a condition is not a number", "Write `1 if CONDITION else 0`.")
    return term


def condition(node: Node, scope: Scope) -> Term:
    term = anything(node, scope)
    if not is_condition(term):
        raise node.error(
            "this is not a condition", f"Compare it with something, as in `{shortened(node.place.text)} != 0`."
        )
    return term


def _too_deep(node: Node) -> GameError:
    remedy = "Write a long chain as a state over time: let k[t in 1..T] = …"
    return node.error(f"this builds on a chain of more than {limits.DEPTH:,} operations", remedy)


def _check_constant(term: Term, node: Node, scope: Scope) -> None:
    """Finds 1/0, log(-1) and 9^9^9 where they are written, rather than as NaN in a result."""
    if term.op not in MAY_FAIL or not term.is_known or term.room > limits.ARRAY_ENTRIES:
        return
    if any(guard.shape or not guard.is_known for guard in scope.conditions):
        return
    values = scope.names.value(term, node, "")
    faulty = scope.counts(~np.isfinite(values), term)
    if faulty.any() and all(np.isfinite(scope.names.value(arg, node, "")).all() for arg in term.args):
        if term.op == "div":
            raise node.error("this divides by zero", "Check the params, or guard it: `A/B if B != 0 else 0`.")
        if term.op in ("log", "sqrt") or np.isnan(values[faulty]).any():
            raise node.error("this is not a real number", "The argument lies outside the function's domain.")
        raise node.error("this is too large to be a number", "Numbers end at 1e308. Rescale the game.")


def unknown_name(node: Node, scope: Scope) -> GameError:
    scope.names.abandon_if_unread(node)
    return node.error(f"`{shortened(node.text)}` is not defined", _remedy_for_unknown(node.text, scope), lack="name")


def _remedy_for_unknown(name: str, scope: Scope) -> str:
    own = {*scope.local, *scope.names.definitions}
    for cut in range(1, min(len(name), 20)):
        if {name[:cut], name[cut:]} <= own:
            return f"Write `*` to multiply: `{name[:cut]}*{name[cut:]}`."
    array, _, position = name.rpartition("_")
    if array in own and (position in scope.local or position.isdecimal()):
        return f"Indices go in brackets: `{array}[{position}]`."
    for family, indices, *_ in (statement.children for statement in scope.names.document.of_kind("player")):
        if indices and indices.children[0].children[0].text == name:
            return f"An index is known only where it is named, as in `cost {family.text}[{name}] = …`."
    known = sorted({*own, *scope.names.reports, *CONSTANTS, *LIBRARY, *calls.SPECIAL} - {name})
    otherwise = f"Define it with `param {name} = …` or `let {name} = …`, or declare it as a player's action."
    return OTHER_SPELLINGS.get(name) or suggestion(name, known, otherwise)


def _name(node: Node, scope: Scope) -> Term:
    name, names = node.text, scope.names
    if name in scope.local:
        return scope.local[name]
    if definition := names.definitions.get(name):
        definition.used = True
        if definition.build is None:
            remedy = f"Call it: {name}(…)." if definition.kind == "function" else "Use one of its actions instead."
            raise node.error(f"`{name}` is {article(definition.kind)}, not a value", remedy)
        return names.resolve(definition, node)
    if name in CONSTANTS:
        return CONSTANTS[name]
    if name in names.reports:
        return names.resolve(names.reports[name], node)
    if name in LIBRARY or name in calls.SPECIAL:
        raise node.error(f"`{name}` is a function, not a value", f"Call it: {name}(…).")
    raise unknown_name(node, scope)


def _arithmetic(node: Node, scope: Scope) -> Term:
    first, *rest = [value(operand, scope) for operand in node.children[::2]]
    ops = [OPERATORS[token.text] for token in node.children[1::2]]
    return chain(node, first, list(zip(ops, rest, strict=True)))


def _signed(node: Node, scope: Scope) -> Term:
    term = value(node.children[1], scope)
    return elementwise(node, "neg", term) if node.children[0].text == "-" else term


def _power(node: Node, scope: Scope) -> Term:
    base, exponent = node.children
    return elementwise(node, "pow", value(base, scope), value(exponent, scope))


def _superscript(node: Node, scope: Scope) -> Term:
    return number(float(node.text))


def _transpose(node: Node, scope: Scope) -> Term:
    term = value(node.children[0], scope)
    return make("transpose", term) if len(term.shape) > 1 else term


def _comparison(node: Node, scope: Scope) -> Term:
    sides = [value(side, scope) for side in node.children[::2]]
    links = []
    for token, left, right in zip(node.children[1::2], sides, sides[1:], strict=False):
        links.append(
            elementwise(node, COMPARISONS[token.text], *((right, left) if ">" in token.text else (left, right)))
        )
    return reduce(lambda a, b: elementwise(node, "and", a, b), links)


def _logic(node: Node, scope: Scope) -> Term:
    """The second operand counts only where the first has not decided, so `i > 1 and x[i-1] > 0` is in range."""
    op = "and" if node.kind == "conjunction" else "or"
    result = condition(node.children[0], scope)
    for operand in node.children[1:]:
        undecided = result if op == "and" else make("not", result)
        result = elementwise(node, op, result, condition(operand, scope.given(undecided)))
    return result


def _conditional(node: Node, scope: Scope) -> Term:
    yes, test, no = node.children
    holds = condition(test, scope)
    is_known = holds.is_known and not holds.free and not holds.shape
    if is_known and not holds.symbols:
        return value(yes if scope.names.value(holds, test, "") else no, scope)
    branches = []
    for branch, guard in ((yes, holds), (no, make("not", holds))):
        try:
            branches.append(value(branch, scope.given(guard)))
        except UnknownShape:
            continue
    if not branches:
        raise UnknownShape
    if len(branches) == 1:
        return branches[0]
    if is_known and branches[0].shape != branches[1].shape:
        return branches[0 if scope.names.value(scope.names.frozen(holds, test, ""), test, "") else 1]
    common_shape(node, [holds, *branches])
    return make("where", holds, *branches)


def _array(node: Node, scope: Scope) -> Term:
    for entry in node.children:
        for sign in entry.children[1::2] if entry.kind == "sum" else ():
            text, at = sign.place.source.text, sign.place.start
            if text[at - 1].isspace() and not text[at + 1].isspace():
                remedy = f"Put a comma before `{sign.text}` for two entries, or a space after it for one."
                raise sign.error("this could be two entries or one", remedy)
    return stacked(node, [value(entry, scope) for entry in node.children])


def _misplaced(message: str, remedy: str) -> Callable[[Node, Scope], Term]:
    def refuse(node: Node, scope: Scope) -> Term:
        raise node.error(message, remedy)

    return refuse


BUILDERS: dict[str, Callable[[Node, Scope], Term]] = {
    "NAME": _name,
    "NUMBER": lambda node, scope: literal(node),
    "INFINITY": lambda node, scope: CONSTANTS["inf"],
    "SUPERSCRIPT": _superscript,
    "group": lambda node, scope: anything(node.children[0], scope),
    "sum": _arithmetic,
    "product": _arithmetic,
    "signed": _signed,
    "power": _power,
    "raised": _power,
    "transpose": _transpose,
    "comparison": _comparison,
    "conjunction": _logic,
    "disjunction": _logic,
    "inverted": lambda node, scope: make("not", condition(node.children[0], scope)),
    "conditional": _conditional,
    "array": _array,
    "range": lambda node, scope: indexing.span(node, scope),
    "subscript": lambda node, scope: indexing.subscript(node, scope),
    "comprehension": lambda node, scope: indexing.comprehension(node, scope),
    "call": lambda node, scope: calls.call(node, scope),
    "generator": lambda node, scope: indexing.comprehension(node, scope),
    "STRING": _misplaced("text is not a value", "Only `game` and `load` take text."),
    "tuple": _misplaced("a list in round brackets is not a value", "Write arrays in [ ], and decimals with a point."),
}
