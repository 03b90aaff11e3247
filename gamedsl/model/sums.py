"""Rewrites that keep a sum over a large family linear in its size, or make it a product with a matrix of weights."""

from functools import reduce

from gamedsl.model.terms import ZERO, Index, Term, make, number, substitute, table, total, unnamed, walk

# Below this many members the plain form is cheap, and it suffers no cancellation.
LARGE_FAMILY = 16


def separated_sum(body: Term, index: Index) -> Term:
    """Σ over the index, with whatever does not depend on it taken out, so that no table of all pairs is formed."""
    done: dict[Term, Term] = {}

    def summed(term: Term) -> Term:
        if term not in done:
            done[term] = _separate(unnamed(term))
        return done[term]

    def _separate(term: Term) -> Term:
        if index not in term.free:
            return number(index.size) * term
        varies = [index in arg.free for arg in term.args]
        match term.op, varies:
            case (("add" | "sub" | "neg"), _):
                return term.with_args([summed(arg) for arg in term.args])
            case (("mul" | "div"), [True, False]):
                return term.with_args([summed(term.args[0]), term.args[1]])
            case "mul", [False, True]:
                return term.args[0] * summed(term.args[1])
            case "mul", [True, True] if regrouped := _regrouped(term, index):
                return regrouped[0] * summed(regrouped[1])
            case "mul", [True, True] if distributed := _distributed(term):
                return summed(distributed[0])
            case "pow", [True, False] if square := _expanded_square(term, index):
                return summed(square[0])
            case "where", [True, _, False] if masked := _masked(term):
                return summed(masked[0])
            case "where", [True, _, False] if other := _left_out(term, index):
                whole = summed(term.args[1])
                if not _has_pairs(whole, index):
                    return whole - substitute(term.args[1], index, other[0])
        return total(table(term, index), [0])

    return summed(body)


def _regrouped(product: Term, index: Index) -> list[Term]:
    """(a·u)·v as [a, u·v], where a does not depend on the index."""
    for inner, other in (product.args, product.args[::-1]):
        if unnamed(inner).op == "mul":
            for outside, inside in (unnamed(inner).args, unnamed(inner).args[::-1]):
                if index not in outside.free:
                    return [outside, inside * other]
    return []


def _weighted(product: Term) -> list[Term]:
    """w·u as [w, u], where w is a known weight for each pair, as in a network, and u is not known."""
    factors = _factors(product)
    weights = [factor for factor in factors if factor.is_known and not factor.shape]
    others = [factor for factor in factors if factor not in weights]
    if not any(len(weight.free) > 1 for weight in weights) or all(factor.is_known for factor in others):
        return []
    return [reduce(Term.__mul__, weights), reduce(Term.__mul__, others)]


def _factors(term: Term, depth: int = 3) -> list[Term]:
    term = unnamed(term)
    return (
        [factor for arg in term.args for factor in _factors(arg, depth - 1)] if term.op == "mul" and depth else [term]
    )


def _distributed(product: Term) -> list[Term]:
    """w·(a ± b) multiplied out, which leaves products of a matrix with vectors. A square would lose digits."""
    if not (parts := _weighted(product)) or len(parts[1].free) < 2:
        return []
    weight, value = parts
    is_sum = value.op in ("add", "sub", "neg") and all(arg.shape == value.shape for arg in value.args)
    return [value.with_args([weight * arg for arg in value.args])] if is_sum else []


def _masked(choice: Term) -> list[Term]:
    """`w·u if … else 0` with the choice made in the weights, if u and its slopes are finite where it is left out."""
    condition, kept, otherwise = choice.args
    if otherwise != ZERO or not condition.is_known or condition.shape or not (parts := _weighted(kept)):
        return []
    weight, value = parts
    return [make("where", condition, weight, ZERO) * value] if all(map(_is_polynomial, walk(value))) else []


def _is_polynomial(part: Term) -> bool:
    is_square = part.op == "pow" and part.args[1] == number(2)
    return is_square or part.op in ("add", "sub", "neg", "mul", "take", "named", "action", "index", "number")


def _expanded_square(power: Term, index: Index) -> list[Term]:
    """(a ± u)² multiplied out, where a belongs to another member and u to the index."""
    base = unnamed(power.args[0])
    if power.args[1] != number(2) or base.op not in ("add", "sub"):
        return []
    left, right = base.args
    if not (left.free and right.free) or set(left.free) & set(right.free) or not base.symbols:
        return []
    return [make(base.op, left * left + right * right, number(2) * (left * right))]


def _left_out(choice: Term, index: Index) -> list[Term]:
    """[i] for `term if j != i else 0`, where i is sure to be one of j's values."""
    condition = unnamed(choice.args[0])
    if choice.args[2] != ZERO or condition.op != "ne" or any(arg.op != "index" for arg in condition.args):
        return []
    others = [arg for arg in condition.args if arg.detail != index]
    return [arg for arg in others if (arg.detail.first, arg.detail.size) == (index.first, index.size)]


def _has_pairs(term: Term, index: Index) -> bool:
    """Whether the sum still runs over pairs. Then the term left out may well be singular, as 1/(x[i] - x[j]) is."""
    if term.op == "sum" and term.args[0].op == "table" and term.args[0].detail == index:
        return bool(term.free)
    return any(_has_pairs(arg, index) for arg in term.args if arg.free)
