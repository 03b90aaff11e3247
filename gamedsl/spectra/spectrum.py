"""The entry point: a rule's eigenvalues, and all that follows from them, at each equilibrium or at one point."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gamedsl import progress
from gamedsl.dynamics.calls import is_zero_sum, learner_for, missing_rates
from gamedsl.dynamics.conjectures import consistent_entries
from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.dynamics.rates import with_default_rate
from gamedsl.dynamics.starts import random_starts
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.linearise import linearise
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.starts import reach
from gamedsl.equilibria.judging.stability import stability_of
from gamedsl.equilibria.nonsmooth.soften import softened
from gamedsl.equilibria.solution import Point
from gamedsl.equilibria.solve import solve, system_of
from gamedsl.errors import GameError, listing
from gamedsl.language.check import Checked
from gamedsl.language.values import action_values
from gamedsl.model.evaluate import NUMPY
from gamedsl.model.game import Model
from gamedsl.results import Outcome, outcomes
from gamedsl.spectra import blocks, players, rates, words
from gamedsl.spectra.field import own_field, rule_field
from gamedsl.spectra.restricted import AT_REST, Replying, Restricted
from gamedsl.spectra.result import PointSpectrum, Spectrum
from gamedsl.spectra.steps import step_radius


@np.errstate(all="ignore")
def spectrum(
    game: Checked,
    *,
    at: Mapping[str, Any] | None = None,
    rule: str = "file",
    rate: Any = None,
    numerical_range: bool = False,
    seed: int = 0,
) -> Spectrum:
    """Without `at`, the points are those that `solve` finds."""
    model = game.model
    learner, setting = learner_for(game, rule, rate, seed=seed)
    if numerical_range and model.player_count != 2:
        raise GameError(f"the numerical range needs two players, and the game has {model.player_count:,}")
    points = solve(game, seed=seed).points if not at else ()
    places = [(point, point.w, point) for point in points] if not at else [(*_given(game, at), None)]
    if places and (soft := softened(model, places[0][0].z)):  # fixed draws hide the curvature that such kinks give
        game = replace(game, model=soft)
        learner, setting = learner_for(game, rule, rate, seed=seed)
    rated = not (missing_rates(learner, setting).any() or learner.scheduled)
    notes = [] if places else ["No point was found that meets the first-order conditions. Give one with `--at`."]
    if places and missing_rates(learner, setting).any() and not learner.is_plain(setting):
        x = learner.coordinates.of(np.array([outcome.z for outcome, *_ in places]), setting.params, NUMPY)
        setting, rated = with_default_rate(learner, setting, x), True
        notes.append(f"`{learner.name}` depends on the rate, and none was given: this is at {setting.rate.max():.3g}.")
    analysis = _Analysis(game, learner, setting, rated, seed if numerical_range else None)
    described: list[PointSpectrum] = []
    for outcome, w, point in places:
        progress.report("spectra", len(described), len(places))
        described.append(analysis.at(outcome, w, point))
    zero_sum, potential = is_zero_sum(model), _is_potential(analysis.system)
    return Spectrum(
        model, rule, zero_sum, potential, tuple(described), (*words.about_game(zero_sum, potential), *notes)
    )


def _given(game: Checked, at: Mapping[str, Any]) -> tuple[Outcome, np.ndarray]:
    """The user's point, with the multipliers and slopes of the solution there, if it is one."""
    model, values = game.model, action_values(game, at, "--at")
    if missing := [action.name for action in model.actions if action.name not in values]:
        raise GameError(f"--at gives no value for {listing(missing)}", remedy=f"Add `--at {missing[0]}=…`.")
    system, z = system_of(model), np.concatenate([values[action.name].ravel() for action in model.actions])[None]
    w = system.lifted(z)
    if system.size > system.sums.stop:
        roots = newton(system, w)
        if roots.converged[0] and np.all(np.abs(roots.w[:, system.actions] - z) <= AT_REST * reach(system, z)):
            w = roots.w
    outcome = outcomes(model, z, w[:, system.prices]).row(0)
    if not all(np.isfinite(values).all() for values in outcome.objectives.values()):
        raise GameError(
            "the costs are not finite at the point that --at gives", remedy="Choose one inside their domain."
        )
    return outcome, w[0]


def _is_potential(system: System) -> bool:
    """Whether uᵀJw = wᵀJu at some random points, for random moves u and w that keep to the simplices."""
    first, second, third = random_starts(system.model, 12, seed=0).reshape(3, 4, -1)
    linear = linearise(system, system.lifted(first))
    u, w = system.lifted(second - first), system.lifted(third - first)
    one_way, other_way = (u * linear.times(w))[linear.defined], (w * linear.times(u))[linear.defined]
    sizes = np.abs(one_way).sum(axis=1) + np.abs(other_way).sum(axis=1)
    return bool(linear.defined.any() and np.all(np.abs((one_way - other_way).sum(axis=1)) <= 1e-11 * sizes))


class _Analysis:
    """What is the same at every point."""

    def __init__(self, game: Checked, learner: Learner, setting: Setting, rated: bool, range_seed: int | None) -> None:
        self.model, self.system = game.model, System(game.model)
        self.learner, self.setting, self.rated, self.range_seed = learner, setting, rated, range_seed
        # Logits hide which way a force points at a bound, so the players' own tests use the actions themselves.
        actions = tuple(replace(action, logits=False) for action in self.model.actions)
        self.without_logits = replace(game, model=replace(self.model, actions=actions))

    def at(self, outcome: Outcome, w: np.ndarray, point: Point | None) -> PointSpectrum:
        z, prices, learner = outcome.z, w[self.system.prices], self.learner
        slopes = _slopes(self.model, w) if learner.name == "file" and learner.rule.memory else None
        jacobian = Restricted(rule_field(learner, self.setting, slopes), self.system, learner.coordinates, z, prices)
        if learner.rule.jumps:
            gradient_play, own = self._gradient_play(z, prices)
            jacobian = Replying(gradient_play.field, self.system, gradient_play.coordinates, z, prices, own)
            if jacobian.is_large:
                raise GameError(f"the game is too large for the spectrum of `{learner.name}`", remedy="Use `simgrad`.")
        eigenvalues = jacobian.eigenvalues()
        is_own = point is not None and learner.name == "file"
        # `solve` knows how far rounding blurs a multiple root, and with it an eigenvalue at 0.
        blurred = is_own and point is not None and slopes is None and point.stability == "marginal"
        found = PointSpectrum(
            Outcome(z, outcome.actions, outcome.objectives, outcome.reports),
            eigenvalues,
            "marginal" if blurred else stability_of(eigenvalues),
            partial=bool(jacobian.is_large),
            at_rest=is_own or jacobian.is_at_rest,
            verdict=point.verdict if point else None,
        )
        if point and point.on_kink:
            summary = ("The point lies on a kink or a jump, where the field has no Jacobian.",)
            return replace(found, eigenvalues=point.eigenvalues, stability=point.stability, summary=summary)
        found = self._with_players(self._with_rates(found, jacobian, slopes), prices)
        if learner.rule.jumps and not (found.differential_nash and found.verdict in (None, "equilibrium")):
            summary = ("Best replies are not known to rest here, so they have no spectrum.",)
            return replace(
                found,
                eigenvalues=eigenvalues[:0],
                stability="unstable",
                at_rest=False,
                step_radius=None,
                summary=summary,
            )
        second = None
        if len(eigenvalues) and not jacobian.is_large:
            owners = jacobian.owners if self.model.player_count == 2 else None
            second = owners == 1 if owners is not None and np.ptp(owners) else None
            found = self._with_blocks(found, jacobian.matrix, second)
        names = None if second is None or learner.rule.jumps else [self.model.player_name(k) for k in (0, 1)]
        return replace(found, summary=words.about_point(found, names, learner.rule.jumps))

    def _with_rates(self, found: PointSpectrum, jacobian: Restricted, slopes: Any) -> PointSpectrum:
        learner, setting, eigenvalues = self.learner, self.setting, found.eigenvalues
        if not len(eigenvalues):
            return found
        if learner.rule.jumps:
            return replace(found, step_radius=float(np.abs(1 - eigenvalues).max()))
        radius = step_radius(learner, setting, jacobian, slopes)
        limit = None
        if learner.is_plain(setting):
            limit = rates.max_rate(eigenvalues) if found.stability == "stable" else None
        else:
            limit = rates.first_failing_rate(radius, 1 / (np.abs(eigenvalues).max() or 1.0))
        return replace(found, max_rate=limit, step_radius=radius(setting.rate) if self.rated else None)

    def _with_blocks(self, found: PointSpectrum, matrix: np.ndarray, second: np.ndarray | None) -> PointSpectrum:
        found = replace(found, rotation=blocks.rotation(matrix), bounds=blocks.bounds(matrix, second))
        if second is not None and not self.learner.rule.jumps:
            found = replace(found, tau_star=rates.tau_star(matrix, second))
        if second is not None and self.range_seed is not None:
            found = replace(found, numerical_range=blocks.numerical_range(matrix, second, self.range_seed))
        return found

    def _with_players(self, found: PointSpectrum, prices: np.ndarray) -> PointSpectrum:
        model, z = self.model, found.outcome.z
        gradient_play, own = self._gradient_play(z, prices)
        # Unless something is `fixed`, the own Hessians are blocks of J, and need no program of their own.
        if not (gradient_play.is_large or any(term.op == "fixed" for term in self.system.terms)):
            own = gradient_play
        hessians = players.hessians(own)
        found = replace(found, hessians={model.player_name(player): values for player, values in hessians.items()})
        if hessians:
            nash = gradient_play.is_at_rest and all(map(players.curves_upward, hessians.values()))
            found = replace(found, differential_nash=nash)
        if model.player_count != 2 or own.is_large or own.owners is None:
            return found
        leader = model.owners[model.leads.argmax()]
        if model.leads.any() and not np.array_equal(model.leads, model.owners == leader):
            return found
        if not players.curves_upward(hessians[1 - leader]) or players.leader_would_move(gradient_play, leader):
            return replace(found, differential_stackelberg=False)
        leading = self._restricted("stackelberg", z, prices)
        if leading.owners is None:
            return found
        passes = players.is_differential_stackelberg(leading, leading.owners == leader)
        return replace(found, differential_stackelberg=passes)

    def _gradient_play(self, z: np.ndarray, prices: np.ndarray) -> tuple[Restricted, Restricted]:
        """J, and the part of it that is the players' own Hessians."""
        is_plain_game = self.model.concept in ("nash", "generalized")  # whose own rule's program serves again
        whole = self._restricted("file" if is_plain_game and self.learner.name == "file" else "simgrad", z, prices)
        return whole, replace(whole, field=own_field(self.without_logits.model, self.system.params))

    def _restricted(self, rule: str, z: np.ndarray, prices: np.ndarray) -> Restricted:
        learner, setting = learner_for(self.without_logits, rule, 1.0)
        return Restricted(rule_field(learner, setting), self.system, learner.coordinates, z, prices)


def _slopes(model: Model, w: np.ndarray) -> np.ndarray:
    """The consistent slopes among a solution's unknowns, as the rule remembers them."""
    slopes, unknown = np.zeros((model.size, model.size)), consistent_entries(model)
    slopes[unknown] = w[len(w) - unknown.sum() :]
    return slopes
