"""`constraint` statements, as rows of the form gap <= 0."""

import math
from itertools import pairwise

import numpy as np

from gamedsl.language import expressions
from gamedsl.language.context import Scope, described, require_only, require_room, tabulated
from gamedsl.language.operators import common_shape
from gamedsl.language.roster import Roster
from gamedsl.language.syntax import Node
from gamedsl.model.game import Constraint, Inequality, Who
from gamedsl.model.terms import Shape, Term, broadcast


def constraint(roster: Roster, statement: Node, position: int) -> Constraint:
    name, players, relation = statement.children
    _check_form(relation)
    scope = Scope(roster.names)
    is_shared = any(node.kind == "everyone" for node in players.children)
    if is_shared and len(players.children) > 1:
        raise players.error("`all` cannot stand in a list", "Name the players, or write `all` alone.")
    holders: list[tuple[Who | None, Scope]] = [(None, scope)]
    if not is_shared:
        holders = [(mention.who, mention.bind(scope)) for mention in roster.mentions(players)]
    inequalities: list[Inequality] = []
    slot = 0
    for holder, inner in holders:
        sides = [expressions.value(side, inner) for side in relation.children[::2]]
        shape = common_shape(relation, sides)
        inequalities += _inequalities(relation, sides, shape, holder, slot, inner)
        slot += math.prod(shape) * (len(holder.players) if holder else 1)
    is_several = len(holders) > 1 or any(holder and holder.index for holder, _ in holders)
    shape = (slot // math.prod(shape), *shape) if is_several else shape
    text = " ".join(relation.place.text.split())
    return Constraint(name.text if name else str(position), text, shape, tuple(inequalities))


def _check_form(relation: Node) -> None:
    if relation.kind != "comparison":
        remedy = "Write A <= B, A >= B, A == B or A <= B <= C. Give each condition a statement of its own."
        raise relation.error("a constraint must be a comparison", remedy)
    signs = relation.children[1::2]
    for sign in signs:
        if sign.text not in ("<=", ">=", "=="):
            raise sign.error(f"a constraint cannot use `{sign.text}`", "Feasible sets are closed: use <=, >= or ==.")
    if [sign.text for sign in signs[1:]] not in ([], [signs[0].text]) or (signs[1:] and signs[0].text == "=="):
        raise relation.error("a chain has three parts, and runs one way", "Write A <= B <= C.")


def _inequalities(
    relation: Node, sides: list[Term], shape: Shape, holder: Who | None, slot: int, scope: Scope
) -> list[Inequality]:
    for side in sides:
        require_only(side, relation, "a constraint", "param", "action")
    if not any("action" in side.kinds for side in sides):
        raise relation.error("this constraint involves no action", "Constrain what the players choose.")
    if 0 in shape:
        raise relation.error(f"this compares {described(shape)}, which is nothing")
    sign = relation.children[1].text
    sides = sides[::-1] if sign == ">=" else sides
    indices = (holder.index,) if holder and holder.index else ()
    inequalities = []
    for position, (low, high) in enumerate(pairwise(sides)):
        gap = broadcast(low - high, shape)
        require_room(tabulated(gap, indices).size, relation)
        binding = np.ones(tabulated(gap, indices).size, bool)
        for side, never_binds in ((low, -np.inf), (high, np.inf)):
            if side.is_known:
                limits = scope.names.value(tabulated(broadcast(side, shape), indices), relation, "").ravel()
                if np.any(limits == -never_binds) or (sign == "==" and np.isinf(limits).any()):
                    raise relation.error("no action can meet this constraint, since its limit is infinite")
                binding &= limits != never_binds
        counts = -1 if len(sides) == 3 and position == 0 else 1
        inequalities.append(Inequality(holder, gap, sign == "==", counts, np.flatnonzero(binding), slot))
    return inequalities
