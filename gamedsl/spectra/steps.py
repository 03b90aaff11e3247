"""The spectral radius of a rule's whole step, with its memory and its multipliers."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from gamedsl.dynamics.learner import Learner, Setting
from gamedsl.equilibria.finding.krylov import ritz_pairs
from gamedsl.spectra.field import step_field
from gamedsl.spectra.restricted import Restricted

DENSE_STATE = 60


def step_radius(learner: Learner, setting: Setting, jacobian: Restricted, memory: Any) -> Callable[[Any], float]:
    """From the rates to the factor by which a small error grows in a step."""
    size = learner.model.size
    state = learner.init(jacobian.y[:size])
    state = state._replace(
        multipliers=jacobian.prices if learner.rows else None, memory=memory if memory is not None else state.memory
    )
    origin = np.zeros(sum(leaf.size for leaf in jax.tree.leaves(state[:4])))

    def meaningful(change: np.ndarray) -> np.ndarray:
        """Without the moves of logits that change no probability, which a step leaves as they are."""
        return np.r_[jacobian.centred(change[:size]), change[size:]]

    def radius(rate: Any) -> float:
        field = step_field(learner, setting._replace(rate=rate * np.ones(size)), state)
        if len(origin) > DENSE_STATE:
            values = ritz_pairs(lambda change: meaningful(field.times(origin, meaningful(change))), len(origin))[0]
        else:
            kept = np.apply_along_axis(meaningful, 1, np.eye(len(origin)))
            values = np.linalg.eigvals(field.times(origin, kept) @ kept)
        return float(np.abs(values).max())

    return radius
