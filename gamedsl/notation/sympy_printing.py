"""SymPy expressions in the language's own syntax, and in LaTeX."""

from typing import Any

import sympy
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from gamedsl.notation.names import symbol


class _Text(StrPrinter):
    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        return super()._print_Pow(power, rational).replace("**", "^")

    def _print_Sum(self, total: sympy.Sum) -> str:
        loops = " ".join(f"for {index} in {first}..{last}" for index, first, last in total.limits)
        return f"sum({self._print(total.function)} {loops})"

    def _print_Piecewise(self, choice: sympy.Piecewise) -> str:
        *cases, (otherwise, _) = choice.args
        listed = "".join(f"{self._print(value)} if {self._print(test)} else " for value, test in cases)
        return f"({listed}{self._print(otherwise)})"

    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_And(self, both: sympy.And) -> str:
        return f"({' and '.join(map(self._print, both.args))})"

    def _print_Or(self, either: sympy.Or) -> str:
        return f"({' or '.join(map(self._print, either.args))})"

    def _print_Not(self, negation: sympy.Not) -> str:
        return f"(not {self._print(negation.args[0])})"

    def _print_KroneckerDelta(self, delta: sympy.KroneckerDelta) -> str:
        return f"δ({self.stringify(delta.args, ', ')})"

    def _print_Function(self, call: sympy.Function) -> str:
        name = type(call).__name__
        return f"{name.lower() if name == 'Abs' else name}({self.stringify(call.args, ', ')})"

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"

    def _print_Infinity(self, _: sympy.Expr) -> str:
        return "inf"


class _Latex(LatexPrinter):
    def _print_Symbol(self, name: sympy.Symbol, style: str = "plain") -> str:
        return f"{{{symbol(name.name)}}}"

    def _print_Indexed(self, entry: sympy.Indexed) -> str:
        return f"{{{symbol(entry.base.name, tuple(map(self._print, entry.indices)))}}}"


def text(expression: sympy.Basic) -> str:
    return _Text({"full_prec": False}).doprint(expression)


def latex(expression: sympy.Basic) -> str:
    return _Latex({"full_prec": False}).doprint(expression)
