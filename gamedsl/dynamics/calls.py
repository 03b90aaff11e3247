"""From the text of a rule, and the options beside it, to a learner and its setting."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from gamedsl import limits
from gamedsl.compiler.sampling import expectation
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.rules import RULES, THE_RATE, Rule, file_rule, stated_rule
from gamedsl.dynamics.starts import random_starts
from gamedsl.errors import GameError, listing, shortened, suggestion
from gamedsl.language.check import Checked
from gamedsl.language.values import numbers, rule_call
from gamedsl.model.evaluate import NUMPY, Evaluator, constant
from gamedsl.model.game import Model
from gamedsl.results import outcomes

OPTIMIZERS = ("sgd", "adam")

_read: WeakKeyDictionary[Checked, dict[str, Any]] = WeakKeyDictionary()


def learner_for(
    game: Checked,
    text: str = "file",
    rate: Any = None,
    *,
    optimizer: str | None = None,
    noise: Any = 0.0,
    seed: int = 0,
    draws: bool = False,
) -> tuple[Learner, Setting]:
    """Without `draws`, random variables are averaged over. A rate that nobody gave is left NaN: see `missing_rates`."""
    model = game.model
    name, rule, arguments = read_rule(game, text)
    if optimizer not in (None, *OPTIMIZERS):
        remedy = suggestion(str(optimizer), OPTIMIZERS, f"Use {listing(OPTIMIZERS)}.")
        raise GameError(f"there is no optimizer `{shortened(str(optimizer))}`", remedy=remedy)
    if rule.jumps and optimizer == "adam":
        raise GameError(f"`{name}` jumps, so it takes no optimizer", remedy="Leave the optimizer out.")
    spread = amount(game, 0.0 if noise is None else noise, "the noise")
    rates = player_rates(game, rate)
    scheduled = bool(np.any(_schedules(model) & np.isnan(rates)))
    draws = draws and bool(model.randoms) and not rule.jumps
    params = dict(model.params) if draws else expectation(model).params
    learner = Learner(model, name, rule, optimizer == "adam", scheduled, spread > 0, draws)
    rates = np.ones(model.player_count) if rule.jumps else rates
    seed = np.uint32(whole(seed, "the seed", 0, 2**32 - 1))  # type: ignore[assignment]
    return learner, Setting(params, rates[model.owners], arguments, np.float64(spread), np.float64(0), seed)


def missing_rates(learner: Learner, setting: Setting) -> np.ndarray:
    """The entries that have neither a rate nor a schedule."""
    return np.isnan(setting.rate) & ~_schedules(learner.model)[learner.model.owners]


def rule_names(model: Model) -> list[str]:
    return list(dict.fromkeys(["file", *model.rules, *RULES]))


def read_rule(game: Checked, text: str) -> tuple[str, Rule, dict[str, np.float64]]:
    """The rule that a call names, with a value for each of its arguments. The file's own rules come first."""
    if not isinstance(text, str):
        raise GameError(f"a rule is text, not {type(text).__name__}", remedy='Write "sos", or "lola(alpha=0.3)".')
    # Parsing a call takes longer than a short run.
    known = _read.setdefault(game, {})
    if text not in known:
        known[text] = _bound(game, *rule_call(game, text))
    name, rule, arguments = known[text]
    return name, rule, dict(arguments)


def _bound(
    game: Checked, name: str, positional: list[float], keywords: dict[str, float]
) -> tuple[str, Rule, dict[str, np.float64]]:
    rule = _named(game.model, name)
    takes = f"It takes {listing(rule.defaults)}." if rule.defaults else "It takes none."
    if len(positional) > len(rule.defaults):
        raise GameError(f"`{name}` is given too many arguments", remedy=takes)
    given = dict(zip(rule.defaults, positional, strict=False))
    for argument in keywords:
        if argument not in rule.defaults:
            raise GameError(f"`{name}` has no argument `{argument}`", remedy=suggestion(argument, rule.defaults, takes))
        if argument in given:
            raise GameError(f"`{name}` is given `{argument}` twice")
    arguments = {**rule.defaults, **given, **keywords}
    for argument, value in arguments.items():
        if value is None:
            raise GameError(f"`{name}` needs `{argument}`", remedy=f"Write, say, `{name}({argument}=0.5)`.")
    return name, rule, {argument: np.float64(value) for argument, value in arguments.items()}


def _named(model: Model, name: str) -> Rule:
    if name in model.rules:
        defaults = {
            argument: (THE_RATE if argument == "alpha" else None)
            if term is None
            else float(constant(term, model.params))
            for argument, term in model.rules[name].defaults.items()
        }
        return stated_rule(model, name, defaults)
    if name == "file":
        rule = file_rule(model)
        if rule.memory and model.size > limits.CONSISTENT_UNKNOWNS:
            message = f"learning consistent conjectures is limited to {limits.CONSISTENT_UNKNOWNS:,} unknowns"
            raise GameError(message, remedy="Use `slope` or `implicit` conjectures in a game of this size.")
        return rule
    if name not in RULES:
        known = rule_names(model)
        raise GameError(f"there is no rule `{name}`", remedy=suggestion(name, known, f"Use {listing(known, 40)}."))
    if name == "lss" and not is_zero_sum(model):
        raise GameError("`lss` is for two-player zero-sum games only", remedy="Try `sga`, `sos` or `consensus`.")
    if name == "stackelberg" and model.player_count == 1 and not model.leads.any():
        raise GameError("`stackelberg` needs a follower, and the game has one player", remedy="Use `simgrad`.")
    return RULES[name]


def is_zero_sum(model: Model) -> bool:
    """Whether two players' costs have the same sum at some random points."""
    if model.player_count != 2:
        return False
    objectives = outcomes(model, random_starts(model, 16, seed=0)).objectives
    costs = np.column_stack(list(objectives.values())) * model.signs
    costs = costs[np.isfinite(costs).all(axis=1)]
    return not len(costs) or bool(np.ptp(costs.sum(axis=1)) <= 1e-12 * np.abs(costs).max())


def player_rates(game: Checked, rate: Any) -> np.ndarray:
    """Each player's constant rate, or NaN. `rate` is one number, one a player, or a dict by the players' names."""
    model = game.model
    rates = np.full(model.player_count, np.nan)
    if rate is not None and not isinstance(rate, Mapping):
        rates[:] = _rates_for(game, rate, model.player_count, "the rate")
        return rates
    evaluator = Evaluator(NUMPY, {"param": model.params, "input": {"step": np.float64(np.nan)}})
    for role, term in zip(model.roles, model.rates, strict=True):
        if not term.names("input"):
            rates[role.part] = evaluator.evaluate(term, role.indices)
    roles = {role.name: role for role in model.roles}
    for name, given in (rate or {}).items():
        if name not in roles:
            remedy = suggestion(str(name), roles, f"The players are {listing(roles)}.")
            raise GameError(f"the rates name `{name}`, which is not a player", remedy=remedy)
        rates[roles[name].part] = _rates_for(game, given, roles[name].count, f"the rate of `{name}`")
    return rates


def _rates_for(game: Checked, given: Any, count: int, what: str) -> np.ndarray:
    values = numbers(game, given, what)
    if values.shape not in ((), (count,)):
        raise GameError(f"{what} must be one number, or one for each of the {count:,} players")
    if not np.all(np.isfinite(values) & (values >= 0)) or not (values.any() or "`" in what):
        raise GameError(f"{what} must be a positive, finite number", remedy="Leave it out to have one chosen.")
    return values


def _schedules(model: Model) -> np.ndarray:
    """For each player, whether the file gives it a rate that may depend on the step."""
    scheduled = np.zeros(model.player_count, bool)
    evaluator = Evaluator(NUMPY, {"param": model.params, "input": {"step": np.float64(1)}})
    for role, term in zip(model.roles, model.rates, strict=True):
        if term.names("input"):
            scheduled[role.part] = ~np.isnan(evaluator.evaluate(term, role.indices))
    return scheduled


def amount(game: Checked, given: Any, what: str) -> float:
    value = numbers(game, given, what)
    if value.ndim or not 0 <= value < math.inf:
        raise GameError(f"{what} must be one finite number, and not negative")
    return float(value)


def whole(given: Any, what: str, least: int, most: int) -> int:
    is_whole = isinstance(given, Integral) or (isinstance(given, float) and given.is_integer())
    if isinstance(given, bool) or not is_whole or not least <= given <= most:
        raise GameError(f"{what} must be a whole number from {least:,} to {most:,}, not {shortened(repr(given))}")
    return int(given)
