"""The followers' equilibria at a batch of leaders' actions.

Newton finds where their first-order conditions hold. Unless their problems are known to be convex, the search for
deviations then tests each answer, and where it finds a better reply the followers start again from there.
"""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from gamedsl.compiler.lower import Params
from gamedsl.equilibria.conditions import System
from gamedsl.equilibria.finding.flow import flow
from gamedsl.equilibria.finding.newton import Roots, newton
from gamedsl.equilibria.finding.search import PACES, start_budget
from gamedsl.equilibria.finding.starts import reach, starts
from gamedsl.equilibria.judging.deviations import Replies, best_replies
from gamedsl.equilibria.leaders.anticipation import Anticipating
from gamedsl.proofs.structure import structure

TRIES = 6
REPAIRS = 3
ITERATIONS, FLOW_ITERATIONS = 30, 30
ALIKE, STRAYED = 1e-4, 1e-2  # of the actions' size
RESCUED = 0.05  # if the flow answers a greater share of the rows, it is always worth trying


@dataclass(frozen=True, eq=False)
class Answers:
    w: np.ndarray  # rows of the simultaneous game's unknowns
    asked: np.ndarray  # the row of leaders' actions that each answers; a row may have none, or several


class SecondStage(System):
    """The conditions with no force and no bound on the first stage's unknowns, so that `flow` leaves those alone."""

    name = "second stage"

    def __init__(self, system: Anticipating) -> None:
        super().__init__(system.model, system.params)
        self.base, self.free, self.extra_count = system.base, system.second, system.base.extra_count
        self.box = np.where(self.free, self.base.box[0], -np.inf), np.where(self.free, self.base.box[1], np.inf)

    def residual(self, w: Array, params: Params) -> Array:
        return jnp.where(self.free, self.base.residual(w, params), 0.0)


class Followers:
    """A careful call uses several starts and tests every answer. It also shows which of the two the others need."""

    def __init__(self, system: Anticipating, rng: np.random.Generator) -> None:
        self.system, self.base, self.rng = system, system.base, rng
        self.convex = bool(structure(system.model).convex[system.followers].all())
        self.is_alone = self.convex and system.followers.sum() == 1  # then a regular answer is the only one
        self.tries = int(np.clip(start_budget(self.base) // 2, 1, TRIES))
        self.several = self.misleading = False
        self.stubborn = self.convex and not system.functions.rows  # then an answer that is missing is Newton's fault
        self.seen = np.zeros((0, self.base.size))  # first-order answers, as starts on other branches

    def answers(self, w: np.ndarray, careful: bool = False) -> Answers:
        """Each row holds the leaders' actions, and a guess at the rest."""
        first = self._from_guesses(w, careful)
        found = Answers(first.w[first.converged], np.flatnonzero(first.converged))
        if careful or self.several or self.misleading:
            settled = first.converged & first.regular & self.is_alone
            found = _joined(found, self._from_elsewhere(w, np.flatnonzero(~settled)))
        found = self._distinct(found)
        if careful and not len(self.seen):
            self.seen = found.w
        if not self.convex and (careful or self.misleading):
            missing = np.setdiff1d(np.arange(len(w)), found.asked)
            found = self._tested(found, Answers(first.w[missing], missing))
        self.several |= len(np.unique(found.asked)) < len(found.asked)
        return found

    def replies(self, w: np.ndarray) -> Replies:
        return best_replies(self.base, w, movable=~self.system.model.leads)

    def _from_guesses(self, w: np.ndarray, careful: bool) -> Roots:
        roots = self._solved(w)
        lost = np.flatnonzero(~roots.converged)
        if len(lost) and (careful or self.stubborn):
            # Newton alone cannot find the active set of a linear program, for one.
            inside = flow(SecondStage(self.system), w[lost], np.full(len(lost), PACES[0]), FLOW_ITERATIONS)
            again = self._solved(np.where(self.system.second, inside, w[lost]))
            roots.w[lost], roots.converged[lost], roots.regular[lost] = again.w, again.converged, again.regular
            self.stubborn |= bool(again.converged.sum() > RESCUED * len(w))
        return roots

    def _from_elsewhere(self, w: np.ndarray, rows: np.ndarray) -> Answers:
        """More answers to these rows, from random starts and from answers to other rows."""
        asked = np.tile(rows, self.tries - 1)
        guesses, count = w[asked], len(asked)
        if not count:
            return Answers(guesses, asked)
        others = self.base.lifted(self.rng.permutation(starts(self.base, max(count, 64), self.rng))[:count])
        if len(self.seen):
            others[: count // 2] = self.rng.choice(self.seen, count // 2)
        guesses[:, self.system.following] = others[:, self.system.following]
        roots = self._solved(guesses)
        return _taken(Answers(roots.w, asked), roots.converged)

    def _solved(self, w: np.ndarray, held: np.ndarray | bool = False) -> Roots:
        """Newton on the second stage, without the actions that are held."""
        box = self.system.second_stage(w)
        for end in box:
            np.copyto(end[:, self.base.actions], w[:, self.base.actions], where=held)
        return newton(self.base, w, box=box, iterations=ITERATIONS)

    def _tested(self, found: Answers, failed: Answers) -> Answers:
        """The answers from which no follower gains, with those to which the gains lead."""
        kept, genuine = [], np.arange(len(found.w) + len(failed.w)) < len(found.w)
        pending = _joined(found, failed)
        for repair in range(REPAIRS + 1):
            if not len(pending.w):
                break
            replies = self.replies(pending.w)
            gaining = replies.gain > 0
            content = genuine & ~np.any(gaining, axis=1)
            kept.append(_taken(pending, content))
            self.misleading |= bool((genuine & ~content).any() or (repair and content.any()))
            # Players who all jump at once can chase each other, so after the first round only one of a few does.
            if repair and gaining.shape[1] <= 2 * REPAIRS:
                gaining &= replies.gain == replies.gain.max(axis=1, keepdims=True)
            rows = np.any(gaining, axis=1) & ~replies.unbounded.any(axis=1) & (repair < REPAIRS)
            pending = self._moved(_taken(pending, rows), replies.own[rows], self.base.by_player.spread(gaining[rows]))
            genuine = np.ones(len(pending.w), bool)
        return self._distinct(_joined(_taken(found, np.zeros(0, int)), *kept))

    def _moved(self, answers: Answers, own: np.ndarray, moving: np.ndarray) -> Answers:
        """Newton from the better replies. It leaves a reply that lies on a jump, so that is also tried held."""
        w, actions = answers.w.copy(), self.base.actions
        np.copyto(w[:, actions], own, where=moving)
        free, held = self._solved(w), self._solved(w, moving)
        strayed = moving & (np.abs(free.w - w)[:, actions] > STRAYED * reach(self.base, own))
        left, back = ~free.converged | strayed.any(axis=1), self._alike(free.w, answers.w)
        moved = [
            _taken(Answers(free.w, answers.asked), free.converged & ~back),
            _taken(Answers(held.w, answers.asked), held.converged & left),
        ]
        return self._distinct(_joined(*moved))

    def _alike(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        z, other = first[:, self.base.actions], second[:, self.base.actions]
        return (np.abs(z - other) <= ALIKE * reach(self.base, z)).all(axis=1)

    def _distinct(self, answers: Answers) -> Answers:
        """In the order of the rows asked about, and without repeats."""
        answers = _taken(answers, np.argsort(answers.asked, kind="stable"))
        fresh = np.ones(len(answers.w), bool)
        for gap in range(1, np.bincount(answers.asked).max(initial=0)):
            same_row = answers.asked[gap:] == answers.asked[:-gap]
            fresh[gap:] &= ~(same_row & self._alike(answers.w[gap:], answers.w[:-gap]))
        return _taken(answers, fresh)


def _taken(answers: Answers, rows: np.ndarray) -> Answers:
    return Answers(answers.w[rows], answers.asked[rows])


def _joined(*parts: Answers) -> Answers:
    return Answers(np.vstack([part.w for part in parts]), np.concatenate([part.asked for part in parts]))
