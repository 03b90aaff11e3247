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
from gamedsl.equilibria.finding.newton import newton
from gamedsl.equilibria.finding.search import PACES, start_budget
from gamedsl.equilibria.finding.starts import reach, starts
from gamedsl.equilibria.judging.deviations import Replies, best_replies
from gamedsl.equilibria.leaders.anticipation import Anticipating
from gamedsl.proofs.structure import structure

TRIES = 6
REPAIRS = 3
ITERATIONS, FLOW_ITERATIONS = 30, 30
ALIKE = 1e-4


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
        self.tries = int(np.clip(start_budget(self.base) // 2, 1, TRIES))
        self.several = self.misleading = False
        self.stubborn = self.convex and not system.functions.rows  # then an answer that is missing is Newton's fault
        self.seen = np.zeros((0, self.base.size))  # first-order answers, as starts on other branches

    def answers(self, w: np.ndarray, careful: bool = False) -> Answers:
        """Each row holds the leaders' actions, and a guess at the rest."""
        tries = self.tries if careful or self.several or self.misleading else 1
        asked = np.tile(np.arange(len(w)), tries)
        ended, converged = self._solved(self._guesses(w, tries), np.zeros((len(asked), self.system.model.size), bool))
        lost = np.flatnonzero(~converged[: len(w)])
        if len(lost) and (careful or self.stubborn):
            # Newton alone cannot find the active set of a linear program, for one.
            inside = flow(SecondStage(self.system), w[lost], np.full(len(lost), PACES[0]), FLOW_ITERATIONS)
            inside = np.where(self.system.second, inside, w[lost])
            ended[lost], converged[lost] = self._solved(inside, np.zeros((len(lost), self.system.model.size), bool))
            self.stubborn |= bool(converged[lost].sum() > len(w) / 20)
        found = self._distinct(Answers(ended[converged], asked[converged]))
        if careful and not len(self.seen):
            self.seen = found.w
        if not self.convex and (careful or self.misleading):
            missing = np.setdiff1d(np.arange(len(w)), found.asked)
            found = self._tested(found, Answers(ended[missing], missing))
        self.several |= len(np.unique(found.asked)) < len(found.asked)
        return found

    def replies(self, w: np.ndarray) -> Replies:
        return best_replies(self.base, w, movable=~self.system.model.leads)

    def _guesses(self, w: np.ndarray, tries: int) -> np.ndarray:
        guesses, count = np.tile(w, (tries, 1)), (tries - 1) * len(w)
        if count:
            others = self.base.lifted(self.rng.permutation(starts(self.base, max(count, 64), self.rng))[:count])
            if len(self.seen):
                others[: count // 2] = self.rng.choice(self.seen, count // 2)
            guesses[len(w) :, self.system.following] = others[:, self.system.following]
        return guesses

    def _solved(self, w: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Newton on the second stage, without the actions that are held."""
        box = self.system.second_stage(w)
        for end in box:
            np.copyto(end[:, self.base.actions], w[:, self.base.actions], where=held)
        roots = newton(self.base, w, box=box, iterations=ITERATIONS)
        return roots.w, roots.converged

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
        (free, settled), (held, answered) = self._solved(w, np.zeros_like(moving)), self._solved(w, moving)
        left = ~settled | (moving & (np.abs(free - w)[:, actions] > 1e-2 * reach(self.base, own))).any(axis=1)
        back = settled & self._alike(free, answers.w)
        moved = [
            _taken(Answers(free, answers.asked), settled & ~back),
            _taken(Answers(held, answers.asked), answered & left),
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
