"""The path-angle and the path-norm of a run (Berard et al. 2020)."""

from dataclasses import replace

import numpy as np

from gamedsl.compiler.program import program
from gamedsl.compiler.sampling import expectation
from gamedsl.dynamics.learner import Learner, Setting, State
from gamedsl.dynamics.runs import PathAngle
from gamedsl.model.evaluate import Array

POSITIONS = np.arange(-10, 111) / 100


def path_angle(learner: Learner, setting: Setting, start: np.ndarray, end: State) -> PathAngle:
    """Along x_t = (1 − t)·start + t·end, in learning coordinates: the cosine between end − start and −v, and ‖v‖.

    v is the rule's field without noise or momentum, averaged over random variables, at the end's multipliers.
    """
    learner, setting = (
        replace(learner, noisy=False, draws=False),
        setting._replace(params=expectation(learner.model).params),
    )
    slopes = end.memory if learner.name == "file" else None

    def measure(t: Array, start: Array, end: Array, multipliers: Array, slopes: Array, setting: Setting) -> Array:
        v = learner.field((1 - t) * start + t * end, setting, multipliers, slopes)
        return v @ (start - end), v @ v

    measured = program(learner.key("path"), measure, (None, 0, 0, 0, 0, None))
    parts = [measured(t, start, end.x, end.multipliers, slopes, setting) for t in POSITIONS]
    along, squared = np.transpose(parts, (1, 2, 0))
    with np.errstate(all="ignore"):
        lengths = np.sqrt(squared) * np.linalg.norm(end.x - start, axis=1, keepdims=True)
        return PathAngle(POSITIONS, np.where(lengths == 0, 0, np.clip(along / lengths, -1, 1)), np.sqrt(squared))
