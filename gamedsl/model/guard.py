"""Keeps a branch that is not taken from spoiling derivatives.

In `sqrt(x) if x > 0 else 0` the unused branch has the derivative NaN, and 0·NaN would reach x. A `gate` passes its
value on unchanged, but lets derivatives through only where the branch is taken.
"""

from gamedsl.model.terms import ELEMENTWISE, Term, deep_recursion, is_condition, make, unnamed, walk

MAY_BE_INFINITE = frozenset({"div", "pow", "log", "sqrt", "exp", "tan", "sinh", "cosh", "solve", "inv"})


def guarded(root: Term) -> Term:
    done: dict[Term, Term] = {}
    risky: set[Term] = set()
    with deep_recursion():
        for term in walk(root):
            args = [done[arg] for arg in term.args]
            if term.op == "where":
                for side, taken in ((1, args[0]), (2, make("not", args[0]))):
                    if term.args[side] in risky:
                        args[side] = _gated(args[side], taken, {})
            if term.symbols and (_may_be_infinite(term) or not risky.isdisjoint(term.args)):
                risky.add(term)
            done[term] = term.with_args(args)
    return done[root]


def _may_be_infinite(term: Term) -> bool:
    if term.op in ("pow", "div") and unnamed(term.args[1]).op == "number":
        value = unnamed(term.args[1]).detail
        return term.op == "pow" and (value < 0 or value % 1 != 0)
    return term.op in MAY_BE_INFINITE


def _gated(term: Term, taken: Term, done: dict[Term, Term]) -> Term:
    """The term with gates as far inside as they can go without making it larger."""
    if not term.symbols or is_condition(term) or term.op in ("gate", "shift"):
        return make("gate", taken, term) if term.op == "gate" else term
    if term not in done:
        whole = not taken.shape and set(taken.free) <= set(term.free) and term.op not in ("take", "scan", "grad")
        if term.op in ELEMENTWISE or term.op == "named" or (whole and term.args):
            done[term] = term.with_args([_gated(arg, taken, done) for arg in term.args])
        else:
            done[term] = make("gate", taken, term)
    return done[term]
