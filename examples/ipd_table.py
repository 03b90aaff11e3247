"""The table of Lorraine et al. (2021): which searches find cooperation in the iterated prisoner's dilemma."""

import numpy as np

import gamedsl

game = gamedsl.load("ipd")


def count(losses):
    """Per round, tit-for-tat loses 1 and mutual defection 2."""
    cooperate, defect = (int(np.all(np.abs(np.array(losses) - mode) < 0.12, axis=1).sum()) for mode in (1, 2))
    return f"{cooperate:9} {defect:6} {len(losses) - cooperate - defect:7}"


def restarts(rule, steps):
    runs = game.run(rule, starts=20, steps=steps)
    return count(np.column_stack([runs.objectives["row"], runs.objectives["col"]]))


def branches(origin):
    """The start as it is, and its 20 ridges."""
    tree = game.grr(origin=origin, rule="simgrad", depth=1, rides=21)
    ends = [tree.solutions[ride.reached] if ride.status == "solution" else None for ride in tree.rides[1:]]
    return count([list(end.objectives.values()) if end else [np.nan, np.nan] for end in ends])


print(f"{'20 runs each':34} cooperate defect neither")
print(f"{'Random starts and LOLA':34}", restarts("taylor_lola(alpha=25)", 300))
print(f"{'Random starts and gradient play':34}", restarts("simgrad", 2000))
print(f"{'Maximum-entropy saddle and branch':34}", branches("saddle"))
print(f"{'Random start and branch':34}", branches("random"))
