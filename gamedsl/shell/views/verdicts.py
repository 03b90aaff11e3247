"""Verdicts in the field's words."""

from typing import Any

from rich.text import Text

from gamedsl.errors import counted
from gamedsl.model.game import Model
from gamedsl.shell.views import text

WORDS = {
    "nash": ("Nash equilibrium", "local Nash", "not Nash"),
    "generalized": ("generalized Nash equilibrium", "local Nash", "not Nash"),
    "stackelberg": ("Stackelberg equilibrium", "local Stackelberg", "not Stackelberg"),
    "conjectural": ("differential GCVE", "local GCVE", "GCVE, not differential"),
}
STYLES = {"equilibrium": "bold green", "local": "yellow", "degenerate": "magenta", "stationary": ""}
MOTION = {"stable": "attracts", "unstable": "repels", "marginal": "neutral"}
MEANINGS = {
    "equilibrium": "no player gains by changing its own action",
    "local": "no small change gains, but a large one does",
    "stationary": "some player gains by an arbitrarily small change",
}
CONJECTURAL_MEANINGS = MEANINGS | {
    "equilibrium": "each player is at an optimum along the reaction that it expects (a conjectural equilibrium)",
    "stationary": "the first-order conditions hold, but some player is not at an optimum along its conjecture",
    "degenerate": "the second-order test is singular, and settles nothing",
}


def name(model: Model, verdict: str, stability: str = "") -> str:
    if verdict == "degenerate":
        return "degenerate GCVE"
    said = WORDS[model.concept][list(MEANINGS).index(verdict)]
    return f"attracts, but {said}" if said.startswith("not ") and stability == "stable" else said


def tally(model: Model, equilibria: int, local: int, total: int) -> str:
    """How many points there are of each kind."""
    sought, others = name(model, "equilibrium"), total - equilibria - local
    said = [
        (equilibria, counted(equilibria, sought, plural(sought))),
        (local, f"{local:,} {name(model, 'local')}"),
        (others, counted(others, "other point" if equilibria or local else "stationary point")),
    ]
    return ", ".join(words for count, words in said if count)


def plural(said: str) -> str:
    return said.replace("equilibrium", "equilibria").replace("GCVE", "GCVEs")


def label(model: Model, point: Any) -> Text:
    """The verdict of a point; where a rule rests although the first-order conditions fail, there is none."""
    if not getattr(point, "verdict", None):
        return Text("rest point of the rule")
    said = name(model, point.verdict, point.stability)
    return Text(said, "red" if said.startswith("attracts") else STYLES[point.verdict])


def meaning(model: Model, verdict: str) -> str:
    return (CONJECTURAL_MEANINGS if model.is_conjectural else MEANINGS)[verdict]


def deviation(move: Any) -> str:
    gain = text.number(move.gain, 4)
    if move.unbounded:
        gain = f"without limit, already {gain}"
    return f"{move.player} gains {gain} by moving to {text.assigned(move.actions, 4)}"
