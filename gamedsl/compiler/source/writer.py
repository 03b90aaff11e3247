"""Writes a jaxpr as a Python function: what is used once stays inside its expression, and the rest gets a name.

The user's text reaches the source only as a quoted string or as an identifier made by `Names`.
"""

import ast
import builtins
import keyword
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from gamedsl.compiler.source import spelling
from gamedsl.compiler.source.verbatim import VERBATIM, Text, written_tape
from gamedsl.compiler.tape import NotScalar
from gamedsl.compiler.trace import Equation, Traced, callee, is_gaussian, scan_operands, trace
from gamedsl.compiler.unroll import unroll_traced

SHORT_EXPRESSION, LONGEST_EXPRESSION = 20, 100
LONGEST_TAPE = 1000
RESERVED = {"jax", "jnp", "lax", "carry", "row", "new", "old", *spelling.HELPERS, *keyword.kwlist, *dir(builtins)}


class Names:
    def __init__(self, taken: Iterable[str]) -> None:
        self.taken, self.counts = {*RESERVED, *taken}, Counter[str]()

    def fresh(self, wish: str) -> str:
        # Python reads identifiers in NFKC, so two names that differ only before it would be one variable.
        stem = unicodedata.normalize("NFKC", wish)
        name = stem = stem if stem.isidentifier() and not stem.startswith("__") else "value"
        while name in self.taken:
            self.counts[stem] += 1
            name = f"{stem}{self.counts[stem]}" if stem == "t" else f"{stem}_{self.counts[stem] + 1}"
        self.taken.add(name)
        return name


@dataclass(eq=False)
class Value:
    template: str
    operands: tuple["Value", ...] = ()
    name: str | None = None  # wished for
    is_number: bool = False  # a Python number, whose arithmetic is not JAX's


class Writer:
    """Writes the functions of one module, and collects the loop bodies and the constants that they need."""

    def __init__(self) -> None:
        self.names = Names(())
        self.helpers: list[str] = []
        self.constants: dict[str, str] = {}  # expression → name

    def function(self, name: str, summary: str, function: Callable, **examples: Any) -> str:
        """The source of `function`, whose arguments and result are arrays in plain dicts and tuples."""
        inputs = []
        for argument, example in examples.items():
            for path, _ in jax.tree.flatten_with_path(example)[0]:
                place = (argument + jax.tree_util.keystr(path)).replace("{", "{{").replace("}", "}}")
                wish = getattr(path[-1], "key", None) if path else None
                inputs.append(Value(place, name=wish and f"own_{wish}" if argument == "own" else wish))
        forms = [trace(function, *examples.values())]
        with suppress(NotScalar):
            forms.append(trace(partial(written_tape, unroll_traced(forms[0], budget=LONGEST_TAPE)), *examples.values()))

        def body(writer: Writer, form: Traced) -> list[str]:
            return writer._statements(writer._run(form.jaxpr, inputs, {}), form.tree, examples)

        # Small functions read best scalar by scalar, and the others array by array.
        lines = body(self, min(forms, key=lambda form: len("".join(body(Writer(), form)))) if forms[1:] else forms[0])
        return "\n    ".join([f"def {name}({', '.join(examples)}):", f'"""{summary}"""', *lines])

    def _helper(self, wish: str, jaxpr: Any, shape: Any) -> str:
        name, arguments = self.names.fresh(wish), [f"a{k}" for k in range(len(jaxpr.in_avals))]
        outputs = self._run(jaxpr, list(map(Value, arguments)), {})
        lines = self._statements(outputs, jax.tree.structure(shape), arguments)
        self.helpers.append("\n    ".join([f"def {name}({', '.join(arguments)}):", *lines]))
        return name

    def _constant(self, constant: Any, known: dict) -> Value:
        text = spelling.array(constant)
        if len(text) > LONGEST_EXPRESSION * 2 // 3:
            if text not in self.constants:
                self.constants[text] = self.names.fresh("TABLE")
            text = self.constants[text]
        return known.setdefault(text, Value(text, is_number=np.ndim(constant) == 0))

    def _run(self, closed: Any, inputs: list[Value], known: dict) -> list[Value]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, inputs, strict=True))
        for var, constant in zip(jaxpr.constvars, getattr(closed, "consts", ()), strict=True):
            values[var] = self._constant(constant, known)

        def read(var: Any) -> Value:
            if not isinstance(var, Literal):
                return values[var]
            aval: Any = var.aval
            return self._constant(np.asarray(var.val, aval.dtype), known)

        for eqn in jaxpr.eqns:
            values |= zip(eqn.outvars, self._apply(eqn, list(map(read, eqn.invars)), known), strict=True)
        return list(map(read, jaxpr.outvars))

    def _apply(self, eqn: Equation, operands: list[Value], known: dict) -> list[Value]:
        if is_gaussian(eqn):
            return [Value("jnp.exp(-({0} ** 2))", tuple(operands))]
        if call := callee(eqn, operands):
            return self._run(*call, known)
        if eqn.primitive is VERBATIM:
            text, name = eqn.params["template"], eqn.params["name"]
        else:
            text, name = self._control(eqn) or spelling.template(eqn), None
        if text == "{0}" and name is None:
            return operands
        if operands and all(operand.is_number for operand in operands) and not text.startswith("jnp."):
            operands = [Value("jnp.asarray({0})", (operands[0],)), *operands[1:]]
        if eqn.primitive.name in ("squeeze", "reshape"):
            text, operands = _reshaped(text, operands[0], eqn)
        value = known.setdefault((text, *operands), Value(text, tuple(operands), name))
        if not eqn.primitive.multiple_results:
            return [value]
        return [Value(f"{{0}}[{k}]", (value,)) for k in range(len(eqn.outvars))]

    def _control(self, eqn: Equation) -> str | None:
        """The template of a loop or a branch, whose bodies become functions of their own."""
        params, slots, results = eqn.params, [f"{{{k}}}, " for k in range(len(eqn.invars))], [0] * len(eqn.outvars)
        match eqn.primitive.name:
            case "scan":
                captured, carry, rows = scan_operands(eqn, slots)
                body = self._helper("turn", params["jaxpr"], (results[: len(carry)], results[len(carry) :]))
                step = f"lambda carry, row: {body}({''.join(captured)}*carry, *row)"
                order = f"length={params['length']}" + ", reverse=True" * params["reverse"]
                return f"jax.tree.leaves(lax.scan({step}, [{''.join(carry)}], [{''.join(rows)}], {order}))"
            case "while":
                first, last = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]
                test = f"{self._helper('goes_on', params['cond_jaxpr'], 0)}({''.join(slots[:first])}*carry)"
                body = f"{self._helper('turn', params['body_jaxpr'], results)}({''.join(slots[first:last])}*carry)"
                if params["cond_jaxpr"].out_avals[0].shape:
                    # Under vmap the loop goes on while any row does, and the other rows stay as they are.
                    keep = f"jnp.where({test}.T, new.T, old.T).T"
                    test, body = f"{test}.any()", f"[{keep} for new, old in zip({body}, carry)]"
                return f"lax.while_loop(lambda carry: {test}, lambda carry: {body}, [{''.join(slots[last:])}])"
            case "cond":
                branches = ", ".join(self._helper("branch", branch, results) for branch in params["branches"])
                return f"lax.switch({{0}}, [{branches}], {''.join(slots[1:])})"
        return None

    def _statements(self, outputs: Sequence[Value], tree: Any, arguments: Iterable[str]) -> list[str]:
        names, lines, texts = Names([*self.names.taken, *arguments, "t"]), [], dict[Value, str]()
        order, uses = _in_order(outputs)

        def written(value: Value) -> str:
            return value.template.format(*(texts[operand] for operand in value.operands))

        def assign(value: Value) -> None:
            name = names.fresh(value.name or "t")
            lines.append(tidy(f"{name} = {texts[value]}"))
            texts[value] = name

        for value in order:
            for operand in sorted(value.operands, key=lambda operand: -len(texts[operand])):
                if len(written(value)) > LONGEST_EXPRESSION and len(texts[operand]) > SHORT_EXPRESSION:
                    assign(operand)
            texts[value] = written(value)
            if value.name or (uses[value] > 1 and not value.is_number and not texts[value].isidentifier()):
                assign(value)
        return [*lines, tidy(f"return {tree.unflatten(Text(texts[output]) for output in outputs)!r}")]


def _reshaped(text: str, operand: Value, eqn: Equation) -> tuple[str, list[Value]]:
    """x[2] where JAX has a slice and a squeeze, and one reshape where it has two."""
    row = re.fullmatch(r"\{0\}\[(\d+):\d+\]", operand.template)
    if row and eqn.invars[0].aval.shape == (1, *eqn.outvars[0].aval.shape):
        return f"{{0}}[{row[1]}]", list(operand.operands)
    is_twice = text.startswith("jnp.reshape") and operand.template.startswith("jnp.reshape")
    return text, list(operand.operands) if is_twice else [operand]


def _in_order(outputs: Sequence[Value]) -> tuple[list[Value], Counter[Value]]:
    """The values that the outputs need, each after its operands, and how often each is written."""
    order, seen, uses = [], set(), Counter(outputs)
    stack = [(output, False) for output in reversed(outputs)]
    while stack:
        value, is_ready = stack.pop()
        if is_ready:
            order.append(value)
        elif value not in seen:
            seen.add(value)
            for k, operand in enumerate(value.operands):
                uses[operand] += value.template.count(f"{{{k}}}")
            stack += [(value, True), *((operand, False) for operand in reversed(value.operands))]
    return order, uses


def tidy(statement: str) -> str:
    """Without needless parentheses and commas. Nothing is run."""
    return ast.unparse(ast.parse(statement))
