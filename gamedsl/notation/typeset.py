"""Statements in LaTeX, straight from the syntax tree, so that they keep the user's own form and names."""

from collections.abc import Callable, Container

from gamedsl.language.syntax import Node
from gamedsl.notation.names import symbol, words

SIGNS = {"<=": r"\le", ">=": r"\ge", "==": "=", "!=": r"\ne", "*": r"\cdot", "@": r"\,"}
OPERATORS = {"sum": r"\sum", "prod": r"\prod", "min": r"\min", "max": r"\max", "mean": r"\operatorname*{mean}"}
ENCLOSURES = {
    "sqrt": r"\sqrt{%s}",
    "abs": r"\left\lvert %s \right\rvert",
    "norm": r"\left\lVert %s \right\rVert",
    "dot": r"\left\langle %s \right\rangle",
}


def _bracketed(inner: str) -> str:
    return rf"\left({inner}\right)"


class Typesetter:
    """One method for each kind of node. `defined` holds the user's names, which win over the built-ins' notation."""

    def __init__(self, defined: Container[str]) -> None:
        self.defined = defined

    def of(self, node: Node) -> str:
        method: Callable[..., str] = getattr(self, f"_{node.kind.lower()}")
        return method(*node.children) if node.kind.islower() else method(node.text)

    def _list(self, *nodes: Node) -> str:
        return r",\ ".join([self.of(node) for node in nodes])

    _players = _indices = _arguments = _loops = _list

    def _bare(self, node: Node) -> str:
        return self.of(node.children[0] if node.kind == "group" else node)

    def _name(self, name: str) -> str:
        return r"\infty" if name == "inf" and name not in self.defined else symbol(name)

    def _number(self, digits: str) -> str:
        mantissa, _, exponent = digits.lower().partition("e")
        return rf"{{{mantissa} \times 10^{{{exponent}}}}}" if exponent else mantissa

    def _infinity(self, _: str) -> str:
        return r"\infty"

    def _string(self, text: str) -> str:
        return words(f"“{text}”")

    def _sign(self, sign: str) -> str:
        return SIGNS.get(sign, sign)

    _compare = _superscript = _sign

    def _group(self, *inner: Node) -> str:
        return _bracketed(self._list(*inner))

    _tuple = _group

    def _sum(self, *parts: Node) -> str:
        return " ".join([self.of(part) for part in parts])

    _comparison = _signed = _sum

    def _product(self, first: Node, *rest: Node) -> str:
        result, only = self._factor(first), first
        for sign, factor in zip(rest[::2], rest[1::2], strict=True):
            if sign.text == "/":
                result = rf"\frac{{{self._bare(only) if only is first else result}}}{{{self._bare(factor)}}}"
            else:
                is_numeric = factor.place.text[0] in "0123456789."
                result += (r" \cdot " if is_numeric else r" \, ") + self._factor(factor, after=True)
            only = factor
        return result

    def _factor(self, node: Node, after: bool = False) -> str:
        is_open_ended = node.kind == "call" and node.children[0].text in OPERATORS and not after
        return _bracketed(self.of(node)) if is_open_ended or (after and node.kind == "signed") else self.of(node)

    def _power(self, base: Node, exponent: Node) -> str:
        return f"{{{self._factor(base)}}}^{{{self._bare(exponent)}}}"

    _raised = _power

    def _transpose(self, matrix: Node) -> str:
        return rf"{{{self._factor(matrix)}}}^\top"

    def _subscript(self, base: Node, *positions: Node) -> str:
        below = tuple(self.of(position) for position in positions)
        return symbol(base.text, below) if base.kind == "NAME" else f"{{{self._factor(base)}}}_{{{', '.join(below)}}}"

    def _whole(self) -> str:
        return r"{\cdot}"

    def _range(self, first: Node, last: Node) -> str:
        return f"{self.of(first)}..{self.of(last)}"

    def _conjunction(self, *parts: Node) -> str:
        return words(" and ").join([self.of(part) for part in parts])

    def _disjunction(self, *parts: Node) -> str:
        return words(" or ").join([self.of(part) for part in parts])

    def _inverted(self, test: Node) -> str:
        return words("not ") + self.of(test)

    def _conditional(self, yes: Node, test: Node, no: Node) -> str:
        cases = rf"{self.of(yes)} & {words('if ')} {self.of(test)} \\ {self.of(no)} & {words('otherwise')}"
        return rf"\begin{{cases}} {cases} \end{{cases}}"

    def _array(self, *entries: Node) -> str:
        if entries and all(entry.kind == "array" and len(entry.children) <= 10 for entry in entries):
            rows = r" \\ ".join(" & ".join(map(self.of, entry.children)) for entry in entries)
            return rf"\begin{{bmatrix}} {rows} \end{{bmatrix}}"
        return rf"\left[{self._list(*entries)}\right]"

    def _comprehension(self, body: Node, loops: Node) -> str:
        return rf"\left[{self.of(body)}\right]_{{{self.of(loops)}}}"

    _generator = _comprehension

    def _loop(self, name: Node, values: Node) -> str:
        return rf"{self.of(name)} \in {self.of(values)}"

    _binding = _loop

    def _filter(self, test: Node) -> str:
        return self.of(test)

    def _keyword(self, name: Node, value: Node) -> str:
        return f"{self.of(name)} = {self.of(value)}"

    def _call(self, name: Node, arguments: Node) -> str:
        if name.text in self.defined:
            return self.of(name) + _bracketed(self.of(arguments))
        if name.text in ENCLOSURES:
            return ENCLOSURES[name.text] % self.of(arguments)
        if name.text in OPERATORS and arguments.children[0].kind == "generator":
            body, loops = arguments.children[0].children
            inner = _bracketed(self.of(body)) if body.kind in ("sum", "signed") else self.of(body)
            return f"{OPERATORS[name.text]}_{{{self.of(loops)}}} {inner}"
        if name.text == "sum" and [argument.kind for argument in arguments.children] == ["NAME"]:
            return rf"\sum {self.of(arguments)}"
        return rf"\operatorname{{{name.text}}}" + _bracketed(self.of(arguments))

    def _who(self, name: Node, position: Node | None) -> str:
        return words(name.text) + (f"_{{{self.of(position)}}}" if position else "")

    def _everyone(self) -> str:
        return words("all")

    def _action(self, head: Node, within: Node | None, via: Node | None, loops: Node | None) -> str:
        result = self.of(head)
        if head.kind != "comparison":
            result += r" \in " + (self._set(within) if within else r"\mathbb{R}")
        return result + (words(" via logits") if via else "") + (words(" for ") + self.of(loops) if loops else "")

    def _set(self, node: Node) -> str:
        if node.kind in ("power", "raised"):
            sizes = node.children[1].children if node.children[1].kind == "tuple" else node.children[1:]
            return "{" + self._set(node.children[0]) + "}^{" + r" \times ".join(map(self._bare, sizes)) + "}"
        if node.kind == "call":
            return rf"\Delta_{{{self.of(node.children[1])}}}"
        return r"\mathbb{R}" if node.kind == "NAME" else rf"\left[{self._list(*node.children)}\right]"

    def _player(self, name: Node, indices: Node | None, *actions: Node) -> str:
        return rf"{self._who(name, indices)} {words(' chooses ')} {self._list(*actions)}"

    def _let(self, name: Node, indices: Node | None, body: Node) -> str:
        if indices is None:
            return self._keyword(name, body)
        below = tuple(self.of(binding.children[0]) for binding in indices.children)
        return rf"{symbol(name.text, below)} = {self.of(body)}, \quad {self.of(indices)}"

    def _function(self, name: Node, parameters: Node, body: Node) -> str:
        return f"{self.of(name)}{_bracketed(self.of(parameters))} = {self.of(body)}"

    def _cost(self, players: Node, body: Node) -> str:
        return rf"{self.of(players)} {words(' minimises ')} {self.of(body)}"

    def _payoff(self, players: Node, body: Node) -> str:
        return rf"{self.of(players)} {words(' maximises ')} {self.of(body)}"

    def _constraint(self, _: Node | None, players: Node, relation: Node) -> str:
        return rf"{self.of(players)} \colon\ {self.of(relation)}"

    def _conjecture(self, believers: Node, opponents: Node | None, kind: Node) -> str:
        about = words(" about ") + self.of(opponents) if opponents else ""
        return rf"{self.of(believers)}{about} \colon\ {words(kind.text) if kind.text else self.of(kind)}"

    def _leader(self, players: Node) -> str:
        return words("first to move: ") + self.of(players)

    def _random(self, name: Node, law: Node) -> str:
        return rf"{self.of(name)} \sim {self.of(law)}"

    _param = _keyword
