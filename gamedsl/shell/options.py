"""The commands' options: how each is spelt, and what the help says of it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

from cyclopts import Parameter, Token

from gamedsl.errors import GameError, shortened
from gamedsl.shell.session import Session


def _option(value: str, text: str, name: str | list[str] | None = None) -> Any:
    return Parameter(name, metavar=value, help=text)


def _count(value: str, text: str) -> Any:
    return Parameter(metavar=value, help=text, converter=_whole_number)


def _whole_number(_: type, tokens: Sequence[Token]) -> int:
    """1e6 is one. Cyclopts' own conversion would round 1.5."""
    written = tokens[-1].value
    with suppress(ValueError):
        if float(written).is_integer():
            return int(written) if written.isdecimal() else int(float(written))
    raise GameError(f"`{tokens[-1].keyword}` takes a whole number, not `{shortened(written)}`")


Context = Annotated[Session, Parameter(parse=False)]
File = Annotated[str | None, Parameter(help="A .game file, a bundled game, or - for standard input.")]
Name = Annotated[str | None, Parameter(help="The game to print.")]
Settings = Annotated[list[str] | None, _option("NAME=EXPR", "Give a param another value. Repeatable.", "--set")]
Json = Annotated[bool, Parameter("--json", help="Print the result as JSON.")]
Seed = Annotated[int | None, _count("N", "Seed of the random starts and draws.")]
Plot = Annotated[str | None, _option("FILE", "Draw the result in a .png, .svg or .pdf file.")]
Out = Annotated[str | None, _option("FILE", "Write the result as CSV.")]
Latex = Annotated[bool, Parameter(help="Print LaTeX.")]

Exact = Annotated[bool, Parameter(help="Give closed forms in the params.")]
Sensitivity = Annotated[bool, Parameter(help="Show how each point moves with each param.")]
TimeLimit = Annotated[float | None, _option("SECONDS", "Spend up to this long on proofs and closed forms.")]

Rule = Annotated[str | None, _option("RULE", "A learning rule, such as sos or 'lola(alpha=0.3)'.")]
Rules = Annotated[
    list[str] | None,
    _option("RULE", "A learning rule, such as sos or 'lola(alpha=0.3)'. Repeat it to compare rules.", "--rule"),
]
Rate = Annotated[float | None, _option("RATE", "Every player's learning rate.")]
Steps = Annotated[int | None, _count("N", "Take at most this many steps.")]
Tol = Annotated[float | None, _option("TOL", "Stop once this close to rest; 0 takes all the steps.")]
Start = Annotated[list[str] | None, _option("NAME=EXPR", "Where an action starts. Repeatable.")]
Starts = Annotated[int | None, _count("N", "Run from this many random starts.")]
Noise = Annotated[float | None, _option("SD", "Add Gaussian noise to each step's direction.")]
Optimizer = Annotated[str | None, _option("adam", "Feed the rule's direction to Adam.")]
Every = Annotated[int | None, _count("K", "Record each K-th step.")]
PathAngle = Annotated[bool, Parameter(help="Measure the field along the line from start to end.")]

Origin = Annotated[str | None, _option("WHERE", "Start at a saddle, a lyapunov point or a random one.", "--from")]
At = Annotated[list[str] | None, _option("NAME=EXPR", "Look at this point, not the equilibria. Repeatable.")]
NumericalRange = Annotated[bool, Parameter(help="Add the quadratic numerical range.")]

Vary = Annotated[
    list[str] | None, _option("NAME=LO..HI", "What to vary: a range, or a list as in n=2,3,5. Twice: a grid.")
]
Points = Annotated[int | None, _count("N", "Sample a range at this many values.")]
Scheduler = Annotated[str | None, _option("ADDRESS", "Work on this Dask cluster; local starts one here.")]

Module = Annotated[str | None, _option("FILE", "Write the module to this file.", ["--output", "-o"])]
