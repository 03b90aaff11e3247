"""A spectrum in plain words."""

import numpy as np

from gamedsl.errors import listing
from gamedsl.spectra.result import PointSpectrum

TURNING = 1e-9


def about_game(zero_sum: bool, potential: bool) -> tuple[str, ...]:
    kinds = {
        (True, True): "Zero-sum and potential: the players do not affect each other's gradients.",
        (True, False): "Zero-sum: the costs add up to a constant.",
        (False, True): "A potential game: gradient play descends one function, and cannot cycle.",
        (False, False): "Neither zero-sum nor a potential game.",
    }
    return (kinds[zero_sum, potential],)


def about_point(point: PointSpectrum, players: list[str] | None, jumps: bool) -> tuple[str, ...]:
    """`players` names the two players, where `tau_star` was computed. A rule that `jumps` has no rate."""
    sentences = ["The rule does not rest here, so this is only its slope nearby."]
    if point.at_rest:
        sentences = [] if jumps else [_motion(point)]
    if point.at_rest and point.step_radius is not None and len(point.eigenvalues):
        trend = "shrinks" if point.step_radius < 1 - 1e-12 else "grows" if point.step_radius > 1 + 1e-12 else None
        change = f"{trend} by {100 * abs(point.step_radius - 1):.3g}% a step" if trend else "keeps its size"
        sentences.append(f"{'Under best replies' if jumps else 'At the rates given'}, a small error {change}.")
    if point.at_rest and players:
        sentences.append(_ratios(point, *players))
    if point.rotation and point.rotation > 0.005:
        sentences.append(f"Rotation makes up {point.rotation:.0%} of the Jacobian.")
    sentences.append(_concepts(point))
    if point.partial:
        sentences.append("The game is large: these are estimates of the extreme eigenvalues only.")
    return tuple(sentence for sentence in sentences if sentence)


def _motion(point: PointSpectrum) -> str:
    values = point.eigenvalues
    if not len(values):
        return "Every direction is blocked: bounds or constraints hold the point in place."
    turning = np.abs(values.imag) > TURNING * np.abs(values)
    leaving, arriving = (sign * values.real > TURNING * np.abs(values).max() for sign in (-1, 1))
    if point.stability == "stable":
        flow = "Spirals in" if turning.any() else "Attracts without turning"
    elif point.stability == "marginal" and turning.any():
        flow = "Circles, neither closing in nor moving away to first order"
    elif point.stability == "marginal":
        flow = "Flat in some direction, so the eigenvalues do not settle whether it attracts"
    elif (leaving & turning).any():
        flow = "Spirals out"
    else:
        flow = "A saddle, which attracts in some directions and repels in others" if arriving.any() else "Repels"
    if point.max_rate is None:
        return (
            f"{flow} as a flow, but the rule's steps converge at no rate."
            if point.stability == "stable"
            else f"{flow}."
        )
    if np.isinf(point.max_rate):
        return f"{flow}; the rule's steps converge at every rate tried."
    rate = f"{'about ' * point.partial}{point.max_rate:.3g}"
    if point.stability == "stable":
        return f"{flow}; steps above {rate} diverge."
    return f"{flow}; yet the rule's steps converge at rates below {rate}."


def _ratios(point: PointSpectrum, first: str, second: str) -> str:
    if point.tau_star == 0:
        return "It is stable whatever the ratio of the players' rates."
    if point.tau_star is not None:
        return f"It is stable when `{second}` learns more than {point.tau_star:.3g} times as fast as `{first}`."
    return f"It stops being stable when `{second}` learns fast enough." if point.stability == "stable" else ""


def _concepts(point: PointSpectrum) -> str:
    tests = {"Nash": point.differential_nash, "Stackelberg": point.differential_stackelberg}
    passed, failed = ([name for name, holds in tests.items() if holds is wanted] for wanted in (True, False))
    clauses = [f"a differential {' and '.join(passed)} equilibrium"] if passed else []
    clauses += [f"not a differential {' or '.join(failed)} equilibrium"] if failed else []
    falling = [name for name, values in point.hessians.items() if (values < -TURNING * np.abs(values).sum()).any()]
    reason = f": the cost curves downward for {listing(falling, 4)}" if falling and not point.differential_nash else ""
    return f"It is {', but '.join(clauses)}{reason}." if clauses else ""
