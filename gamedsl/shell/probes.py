"""Values that the REPL and the pictures need beyond what a result holds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamedsl.errors import GameError, listing, suggestion
from gamedsl.model.evaluate import NUMPY, Evaluator
from gamedsl.model.game import Model
from gamedsl.model.terms import Term, deep_recursion, walk

SAMPLES = 401
MOST_NUMBERS = 10_000_000
TOLERANCE = 1e-9


def needs_jax(term: Term) -> bool:
    """Only an expectation or a derivative does."""
    return bool(term.names("draw")) or any(part.op == "grad" for part in walk(term))


def value(model: Model, term: Term, z: np.ndarray, multipliers: dict[str, np.ndarray]) -> np.ndarray:
    with deep_recursion(), np.errstate(all="ignore"):
        if not needs_jax(term):
            known = {"param": model.params, "action": model.unflatten(z), "multiplier": multipliers}
            try:
                return np.asarray(Evaluator(NUMPY, known).evaluate(term), float)
            except np.linalg.LinAlgError:
                raise GameError("a matrix in this expression is singular at the current point") from None
        from gamedsl.compiler.lower import Functions
        from gamedsl.compiler.program import program
        from gamedsl.compiler.sampling import expectation

        def evaluate(z: Any, params: Any, multipliers: Any) -> Any:
            return Functions(model).value(term, z, params, multiplier=multipliers)

        # As one of the model's reports, the term gets a rule of integration that suits its own degree.
        params = expectation(replace(model, reports={"": term})).params
        return program((model.digest, term.digest, "value"), evaluate, (None, None, None))(z, params, multipliers)


def costs(model: Model, own: np.ndarray, z: np.ndarray) -> np.ndarray:
    """For each row, what each player minimises when it alone moves from z to `own`; NaN where it may not."""
    import jax.numpy as jnp

    from gamedsl.compiler.lower import Functions
    from gamedsl.compiler.program import program
    from gamedsl.compiler.sampling import expectation

    functions = Functions(model)

    def evaluate(own: Any, z: Any, params: Any) -> Any:
        gaps = functions.faced(own, z, params) if functions.rows else jnp.zeros(0)
        return functions.costs(own, z, params), gaps

    found, gaps = program((model.digest, "costs to draw"), evaluate, (0, 0, None))(own, z, expectation(model).params)
    gaps = np.where(functions.equalities[functions.faced_rows], np.abs(gaps), gaps)
    rows, broken = np.nonzero(gaps > TOLERANCE * np.abs(np.nan_to_num(gaps)).max(axis=0, initial=0.0))
    found[rows, functions.faced_players[broken]] = np.nan
    return found


def own_learning(model: Model) -> tuple[Any, Any]:
    """The learner and the setting of the game's own rule, at equal rates unless a conjecture needs the file's."""
    from gamedsl.compiler.sampling import expectation
    from gamedsl.dynamics.conjectures import uses_rate
    from gamedsl.dynamics.learner import Learner, Setting
    from gamedsl.dynamics.rules import file_rule

    rates = np.full(model.size, np.nan if uses_rate(model) else 1.0)
    learner = Learner(model, "file", file_rule(model), scheduled=uses_rate(model))
    return learner, Setting(expectation(model).params, rates, {})


def motion(learner: Any, setting: Any, z: np.ndarray) -> np.ndarray:
    """The direction in which the actions move from each row of z, without noise."""
    import jax

    from gamedsl.compiler.program import program
    from gamedsl.compiler.sampling import expectation

    learner, coordinates = replace(learner, noisy=False, draws=False), learner.coordinates

    def direction(x: Any, setting: Any) -> Any:
        rates = jax.numpy.where(jax.numpy.isnan(setting.rate), 1.0, setting.rate)
        move = coordinates.tangent(-rates * learner.field(x, setting), np.ones(len(x), bool))
        return jax.jvp(lambda x: coordinates.actions(x, setting.params), (x,), (move,))[1]

    setting = setting._replace(params=expectation(learner.model).params)
    return program(learner.key("motion"), direction, (0, None))(coordinates.of(z, setting.params, NUMPY), setting)


@dataclass(frozen=True, eq=False)
class Cut:
    """One player's cost or payoff as one entry of the actions moves away from a point."""

    model: Model
    player: str
    sign: float  # 1 for a cost, -1 for a payoff
    action: str
    is_own: bool
    positions: np.ndarray
    values: np.ndarray
    position: float
    value: float

    @property
    def objective(self) -> str:
        return f"{'cost' if self.sign > 0 else 'payoff'} of {self.player}"

    @property
    def best(self) -> int:
        return int(np.argmin(np.nan_to_num(self.sign * self.values, nan=np.inf)))

    @property
    def gain(self) -> float:
        gain = self.sign * (self.value - self.values[self.best])
        scale = np.abs(self.values[np.isfinite(self.values)]).max(initial=0.0)
        return float(gain) if self.is_own and gain > TOLERANCE * scale else 0.0


def cut(model: Model, who: str, action: str, z: np.ndarray, deviation: np.ndarray | None = None) -> Cut:
    """The range holds the point, and the deviation if one is known."""
    names = [model.player_name(player) for player in range(model.player_count)]
    player, entry = _place(who, names, "player"), _place(action, model.labels(), "action")
    is_own = bool(model.owners[entry] == player)
    lower, upper = (bound[entry] for bound in model.bounds())

    def along(positions: np.ndarray) -> np.ndarray:
        moved = _moved(model, z, entry, positions)
        return costs(model, moved, np.broadcast_to(z, moved.shape) if is_own else moved)[:, player]

    marks = [z[entry], *([] if deviation is None else [deviation[entry]])]
    reach = 0.5 * np.ptp(marks) or 1.5 * np.abs(marks).max() or np.abs(z).max() or 1.0
    low, high = (lower, upper) if np.isfinite(upper - lower) else (min(marks) - reach, max(marks) + reach)
    positions = np.union1d(
        np.linspace(max(low, lower), min(high, upper), np.clip(MOST_NUMBERS // model.size, 11, SAMPLES)), marks
    )
    values = model.signs[player] * along(positions)
    now = int(np.searchsorted(positions, z[entry]))
    return Cut(model, who, model.signs[player], action, is_own, positions, values, z[entry], values[now])


def _place(name: str, names: list[str], kind: str) -> int:
    compact = [each.replace(" ", "") for each in names]
    if name.replace(" ", "") in compact:
        return compact.index(name.replace(" ", ""))
    if parts := [each for each in names if each.startswith(name.partition("[")[0] + "[")]:
        raise GameError(f"`{name}` is not one {kind}", remedy=f"Name one of `{parts[0]}` to `{parts[-1]}`.")
    remedy = suggestion(name, names[:1000], f"The {kind}s are {listing(names)}.")
    raise GameError(f"the game has no {kind} `{name}`", remedy=remedy)


def _moved(model: Model, z: np.ndarray, entry: int, positions: np.ndarray) -> np.ndarray:
    """A copy of z for each position of the entry. In a simplex the others make room, keeping their proportions."""
    moved = np.tile(z, (len(positions), 1))
    moved[:, entry] = positions
    for row in (row for simplex in model.simplices for row in simplex if entry in row):
        others = row[row != entry]
        shares = z[others] if z[others].sum() > 0 else np.ones(len(others))
        moved[:, others] = np.outer(1 - positions, shares / shares.sum())
    return moved
