"""Which players are convex at every cell of a grid, by one proof for them all.

Convexity is proved whatever the other players do. So the varied params are handed to one more player, as its actions.
"""

from dataclasses import replace

import numpy as np

from gamedsl.model.game import Action, Model, Role
from gamedsl.model.terms import ZERO, Term, broadcast, data, deep_recursion, leaf, make, number, rewrite
from gamedsl.proofs.structure import structure
from gamedsl.sweep.axes import Grid

NATURE = "~nature"


def convex_throughout(model: Model, grid: Grid) -> np.ndarray:
    with deep_recursion():
        return structure(_with_nature(model, grid)).convex[:-1]


def _with_nature(model: Model, grid: Grid) -> Model:
    moved, choices = grid.moved(model), []
    chosen: dict[str, Term] = {}
    for count, axis in enumerate(grid.axes):
        ends = number(float(axis.values.min())), number(float(axis.values.max()))
        name, owner, shape = f"~{axis.label}", np.array(model.player_count), model.params[axis.name].shape
        choices.append(Action(name, (), model.size + count, owner, *ends, simplex=False, logits=False))
        term = leaf("action", name)
        if axis.at:
            is_entry = np.zeros(shape)
            is_entry[axis.at] = 1
            rest = chosen.get(axis.name, data(model.params[axis.name]))
            term = make("where", make("lt", ZERO, data(is_entry)), broadcast(term, shape), rest)
        chosen[axis.name] = term

    def replacement(term: Term) -> Term | None:
        if term.op != "param" or term.detail not in moved:
            return None
        return chosen[term.detail] if term.detail in chosen else freed(model.definitions[term.detail])

    def freed(term: Term) -> Term:
        return rewrite(term, replacement)

    def widest(end: Term, infinity: float) -> Term:
        return broadcast(number(infinity), end.shape) if end.names("param") & moved else end

    actions = [replace(a, lower=widest(a.lower, -np.inf), upper=widest(a.upper, np.inf)) for a in model.actions]
    constraints = [
        replace(whole, inequalities=tuple(replace(part, gap=freed(part.gap)) for part in whole.inequalities))
        for whole in model.constraints
    ]
    return replace(
        model,
        roles=(*model.roles, Role(NATURE, model.player_count, None)),
        actions=(*actions, *choices),
        objectives=(*map(freed, model.objectives), ZERO),
        signs=np.append(model.signs, 1),
        rates=(*model.rates, ZERO),
        constraints=tuple(constraints),
        leads=np.append(model.leads, np.zeros(len(choices), bool)),
    )
