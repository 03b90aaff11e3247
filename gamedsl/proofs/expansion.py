"""A small game's costs and constraints as scalar nodes, straight from its terms.

Tracing them through JAX would bring in the `max` that keeps softplus and softmax from overflowing, and with it kinks
that the game does not have. Params are exact constants here.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, partial, reduce
from types import SimpleNamespace
from typing import Any

import numpy as np

from gamedsl.compiler.elimination import cofactors
from gamedsl.compiler.graph import Graph, Node
from gamedsl.compiler.lower import DRAWS, WEIGHTS, Functions
from gamedsl.compiler.sampling import expectation
from gamedsl.model.evaluate import NUMPY, Backend, Evaluator
from gamedsl.model.game import Model
from gamedsl.model.terms import FUNCTIONS, Index, Term, walk
from gamedsl.proofs.nodes import MOST_NODES, ancestors, builders, exactly, jacobian, substituted
from gamedsl.proofs.ranges import TAPE_NAMES, OutOfReach

MOST_SCALARS = 30_000
LARGEST_MATRIX = 6


class _Arrays:
    """The array operations of the language, on object arrays of nodes and floats."""

    def __init__(self, graph: Graph) -> None:
        self.graph, build = graph, builders(graph)
        scalar = {name: build[TAPE_NAMES.get(name, name)] for name in (*FUNCTIONS, *TAPE_NAMES, "floor", "neg")}
        scalar |= {name: build[name] for name in ("lt", "le", "eq", "and", "or", "not", "pow")}
        scalar |= {name: partial(self._keeping_domains, name, build[name]) for name in ("add", "sub", "mul", "div")}
        scalar |= {"ne": lambda a, b: ~build["eq"](a, b), "gate": lambda _, x: x, "number": lambda x: x}
        self.ops = {name: partial(self.lifted, function) for name, function in scalar.items()}

    def node(self, value: Any) -> Node:
        if isinstance(value, Node):
            return value
        return self.graph.constant(value if isinstance(value, Fraction) else exactly(value))

    def lifted(self, function: Callable[..., Node], *arrays: Any) -> np.ndarray:
        return self.graph.lift(lambda *values: function(*map(self.node, values)), *arrays)

    def _keeping_domains(self, name: str, build: Callable[..., Node], a: Node, b: Node) -> Node:
        """0·sqrt(x) is not 0: it ends at x = 0, where an equilibrium may then lie."""
        result = build(a, b)
        if result is self.graph.zero and any(node.operation in ("sqrt", "pow") for node in ancestors([a, b])):
            return self.graph.apply(name, a, b)
        return result

    def reduced(self, name: str, array: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
        axes = tuple(np.atleast_1d(axis))
        moved = np.moveaxis(array, axes, range(len(axes)))
        rows = moved.reshape(math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :])
        if not len(rows):
            return np.full(rows.shape[1:], float(name == "mul"))
        return reduce(self.ops[name], rows[1:], self.ops["number"](rows[0]))

    def einsum(self, a: np.ndarray, a_labels: list, b: np.ndarray, b_labels: list, kept: list) -> np.ndarray:
        labels = [*kept, *(set(a_labels) - set(kept))]

        def aligned(array: np.ndarray, own: list) -> np.ndarray:
            padded = np.reshape(array, (*np.shape(array), *(1,) * (len(labels) - len(own))))
            return np.moveaxis(padded, range(len(own)), [labels.index(label) for label in own])

        return self.reduced("add", self.ops["mul"](aligned(a, a_labels), aligned(b, b_labels)), -1)

    def matmul(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        left, right = list(range(1, a.ndim)), list(range(a.ndim, a.ndim + b.ndim - 1))
        return self.einsum(a, [*left, 0], b, [0, *right], [*left, *right])

    def eliminated(self, part: int, matrices: np.ndarray) -> np.ndarray:
        """The inverses (part 0) or determinants (part 1) of a stack of matrices."""
        if matrices.shape[-1] > LARGEST_MATRIX:
            raise OutOfReach
        flat = self.ops["number"](matrices).reshape(-1, *matrices.shape[-2:])
        results = np.array([cofactors(self.graph, matrix)[part] for matrix in flat], object)
        return results.reshape(matrices.shape[: matrices.ndim - 2 * part])

    def solve(self, matrices: np.ndarray, columns: np.ndarray) -> np.ndarray:
        products = self.ops["mul"](self.eliminated(0, matrices)[..., None], columns[..., None, :, :])
        return self.reduced("add", products, -2)

    def positions(self, array: np.ndarray) -> np.ndarray:
        values = [self.node(value).exact for value in np.ravel(array)]
        if None in values:
            raise OutOfReach
        return np.rint(np.array(values, float)).reshape(np.shape(array))

    def backend(self) -> Backend:
        ops, total = self.ops, partial(self.reduced, "add")
        moves = ("broadcast_to", "moveaxis", "concatenate", "take", "take_along_axis", "expand_dims", "clip")
        xp = SimpleNamespace(**{name: getattr(np, name) for name in moves})
        xp.einsum, xp.matmul, xp.rint = self.einsum, self.matmul, self.positions
        reductions = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}
        special: dict[str, Callable[..., Any]] = {
            **ops,
            **{name: partial(self.reduced, pairwise) for name, pairwise in reductions.items()},
            "pi": lambda: ops["number"](math.pi),
            "integer_power": lambda x, n: self.lifted(lambda node: self.graph.power(node, n), x),
            "cumsum": lambda x, axis: np.cumsum(ops["number"](x), axis),
            "norm": lambda x: ops["sqrt"](total(ops["mul"](x, x), -1)),
            "logsumexp": lambda x: ops["log"](total(ops["exp"](x), -1)),
            "softmax": lambda x: ops["div"](ops["exp"](x), total(ops["exp"](x), -1)[..., None]),
            "inv": partial(self.eliminated, 0),
            "det": partial(self.eliminated, 1),
            "solve": self.solve,
            "scan": NUMPY["scan"],
        }
        return Backend(xp, special)


class Expansion:
    """The graph's inputs are z, the multipliers of simplices and constraints, and `own`.

    Raises OutOfReach or TooLarge if the game is too large for that.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.functions, self.expected = model, Functions(model), expectation(model)
        terms = list(walk(*model.objectives, *(row.gap for row in self.functions.inequalities)))
        scalars = sum(term.entries for term in terms) * len(self.expected.params.get(WEIGHTS, [1]))
        if scalars > MOST_SCALARS or not self.expected.exact or any(term.op == "grad" for term in terms):
            raise OutOfReach
        self.simplices = [entries for sets in model.simplices for entries in sets]
        self.equalities = np.concatenate([np.ones(len(self.simplices), bool), self.functions.equalities])
        sizes = np.cumsum([model.size, len(self.equalities), model.size])
        self.graph = Graph(sizes[-1], MOST_NODES)
        self.z, self.prices, self.own = np.split(np.array(self.graph.inputs, object), sizes[:-1])
        self.arrays = _Arrays(self.graph)
        self.backend = self.arrays.backend()

    def nodes(self, terms: Sequence[tuple[Term, Sequence[Index]]]) -> list[np.ndarray]:
        """Each term's expected value, flattened."""
        model = self.model
        named = {"param": model.params, "action": model.unflatten(self.z), "own": model.unflatten(self.own)}

        def drawn(draws: dict[str, np.ndarray]) -> list[np.ndarray]:
            evaluator = Evaluator(self.backend, {**named, "draw": draws})
            return [np.ravel(self.backend["number"](evaluator.evaluate(term, over))) for term, over in terms]

        if not any(term.names("draw") for term, _ in terms):
            return drawn({})
        draws, weights = self.expected.params[DRAWS], self.expected.params[WEIGHTS]
        values = [drawn({name: rows[k, ...] for name, rows in draws.items()}) for k in range(len(weights))]
        return [self.arrays.matmul(weights, np.array(rows)) for rows in zip(*values, strict=True)]

    def _by_player(self, terms: Sequence[Term]) -> list[Node]:
        values = np.concatenate(
            self.nodes([(term, role.indices) for term, role in zip(terms, self.model.roles, strict=True)])
        )
        return [value if sign > 0 else -value for value, sign in zip(values, self.model.signs, strict=True)]

    @cached_property
    def costs(self) -> list[Node]:
        """Each player's cost when it alone plays `own`."""
        return self._by_player(self.functions.cost_terms)

    @cached_property
    def resting_costs(self) -> list[Node]:
        """Each player's cost at z, with every domain that it has as written."""
        return self._by_player(self.model.objectives)

    @cached_property
    def faced(self) -> list[tuple[int, int, Node]]:
        """(player, row, gap when that player alone plays `own`). The simplices' sums are the first rows."""
        owners, functions = self.model.owners, self.functions
        sums = [
            (int(owners[entries[0]]), row, sum(self.own[entries], -self.graph.one))
            for row, entries in enumerate(self.simplices)
        ]
        values = self.nodes([(gap, role.indices) for gap, role, *_ in functions.faced_terms])
        gaps = [gap for value, seen in zip(values, functions.faced_terms, strict=True) for gap in value[seen[2]]]
        return sums + list(zip(functions.faced_players, functions.faced_rows + len(sums), gaps, strict=True))

    def at_rest(self, nodes: Sequence[Node]) -> list[Node]:
        return substituted(self.graph, nodes, dict(zip(self.own, self.z, strict=True)))

    @cached_property
    def gaps(self) -> list[Node]:
        """Each row at z, where it must be at most 0, or 0."""
        by_row = {row: gap for _, row, gap in self.faced}
        return self.at_rest([by_row[row] for row in range(len(self.prices))])

    def lagrangian(self, player: int, prices: Sequence[Node] | np.ndarray, weight: Node) -> Node:
        terms = (prices[row] * gap for holder, row, gap in self.faced if holder == player)
        return sum(terms, weight * self.costs[player])

    def field(self, prices: Sequence[Node], weight: Node) -> list[Node]:
        """Each player's own gradient of weight·cost + Σ price·gap, at z."""
        slopes = np.empty(self.model.size, object)
        for player in range(self.model.player_count):
            mine = self.model.owners == player
            slopes[mine] = jacobian(self.graph, [self.lagrangian(player, prices, weight)], self.own[mine])[0]
        return self.at_rest(list(slopes))
