"""The one table of commands, for the command line and the REPL. Each makes the library call of its name."""

from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from gamedsl import records
from gamedsl.errors import GameError, listing, suggestion
from gamedsl.shell import options as o
from gamedsl.shell.session import Session, require_free
from gamedsl.storage import bundled_games

app = App(
    name="gamedsl",
    help="Write a differentiable game; find, judge and explore its equilibria.\n\nTry: gamedsl solve polynomial",
    group_parameters="Options",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), json_list=False, show_default=False),
)
COMMANDS: dict[str, Any] = {}


def command(function: Any) -> Any:
    name = function.__name__.removesuffix("_")
    operand = "[NAME]" if name == "games" else "[FILE]" if name == "repl" else "FILE"
    usage = f"Usage: gamedsl {name} {operand} [OPTIONS]"
    app.command(function, name=name, usage=usage, sort_key=len(COMMANDS), version_flags=())
    COMMANDS[name] = function
    return function


def option_names(name: str) -> list[str]:
    arguments = app[name].assemble_argument_collection(default_parameter=app.default_parameter)
    return [option for argument in arguments if argument.parse for option in argument.names if option.startswith("-")]


def execute(words: Sequence[str], session: Session) -> int | None:
    if words and words[0] not in COMMANDS and not words[0].startswith("-"):
        remedy = suggestion(words[0], COMMANDS, f"The commands are {listing(COMMANDS)}.")
        raise GameError(f"there is no command `{words[0]}`", remedy=remedy)
    try:
        function, bound, unparsed = app.parse_args(words, exit_on_error=False, print_error=False, verbose=False)
    except CycloptsError as error:
        topic = f"{words[0]} " if words[0] in COMMANDS else ""
        raise GameError(str(error), remedy=f"`{session.prefix}{topic}--help` lists the options.") from None
    return function(*bound.args, **bound.kwargs, **dict.fromkeys(unparsed, session))


def _given(**options: Any) -> dict[str, Any]:
    """The options that the user gave, so that the library alone holds the defaults. NAME=EXPR lists become dicts."""
    from gamedsl.language.values import assignments

    return {
        name: assignments(value, f"--{name}") if isinstance(value, list) else value
        for name, value in options.items()
        if value is not None and value is not False
    }


@command
def solve(
    file: o.File = None,
    /,
    *,
    exact: o.Exact = False,
    latex: o.Latex = False,
    sensitivity: o.Sensitivity = False,
    time_limit: o.TimeLimit = None,
    settings: o.Settings = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
    out: o.Out = None,
    plot: o.Plot = None,
    session: o.Context,
) -> int | None:
    """Find the equilibria and judge each."""
    if latex and as_json:
        raise GameError("`--latex` and `--json` cannot both be printed", remedy="Choose one; the JSON holds the LaTeX.")
    game = session.open(file, settings)
    given = _given(exact=exact or latex, sensitivity=sensitivity, time_limit=time_limit, seed=seed)
    return session.answer(game, lambda: game.solve(**given), as_json=as_json, as_latex=latex, out=out, plot=plot)


@command
def run(
    file: o.File = None,
    /,
    *,
    rules: o.Rules = None,
    rate: o.Rate = None,
    steps: o.Steps = None,
    tol: o.Tol = None,
    start: o.Start = None,
    starts: o.Starts = None,
    noise: o.Noise = None,
    optimizer: o.Optimizer = None,
    every: o.Every = None,
    path_angle: o.PathAngle = False,
    vary: o.Vary = None,
    points: o.Points = None,
    scheduler: o.Scheduler = None,
    settings: o.Settings = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
    out: o.Out = None,
    plot: o.Plot = None,
    session: o.Context,
) -> int | None:
    """Run learning dynamics; several rules give one comparison."""
    game = session.open(file, settings)
    given = _given(rate=rate, steps=steps, tol=tol, start=start, starts=starts, noise=noise, optimizer=optimizer)
    given |= _given(every=every, path_angle=path_angle, vary=vary, points=points, scheduler=scheduler, seed=seed)
    return session.answer(game, lambda: game.run(rules or ["file"], **given), as_json=as_json, out=out, plot=plot)


@command
def grr(
    file: o.File = None,
    /,
    *,
    origin: o.Origin = None,
    start: o.Start = None,
    rule: o.Rule = None,
    rate: o.Rate = None,
    steps: o.Steps = None,
    settings: o.Settings = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
    plot: o.Plot = None,
    session: o.Context,
) -> int | None:
    """Game Ridge Rider: a tree of diverse solutions."""
    game = session.open(file, settings)
    given = _given(origin=origin, start=start, rule=rule, rate=rate, steps=steps, seed=seed)
    return session.answer(game, lambda: game.grr(**given), as_json=as_json, plot=plot)


@command
def spectrum(
    file: o.File = None,
    /,
    *,
    at: o.At = None,
    rule: o.Rule = None,
    rate: o.Rate = None,
    numerical_range: o.NumericalRange = False,
    settings: o.Settings = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
    plot: o.Plot = None,
    session: o.Context,
) -> int | None:
    """Eigenvalues and stability, at each equilibrium or at one point."""
    game = session.open(file, settings)
    given = _given(at=at, rule=rule, rate=rate, numerical_range=numerical_range, seed=seed)
    return session.answer(game, lambda: game.spectrum(**given), as_json=as_json, plot=plot)


@command
def sweep(
    file: o.File = None,
    /,
    *,
    vary: o.Vary = None,
    points: o.Points = None,
    scheduler: o.Scheduler = None,
    settings: o.Settings = None,
    seed: o.Seed = None,
    as_json: o.Json = False,
    out: o.Out = None,
    plot: o.Plot = None,
    session: o.Context,
) -> int | None:
    """Follow the equilibria as a param moves; two params give a grid."""
    game = session.open(file, settings)
    require_free(game, out, plot)
    given = _given(points=points, scheduler=scheduler, seed=seed, out=out)
    varied = _given(vary=vary or [])["vary"]
    return session.answer(game, lambda: game.sweep(varied, **given), as_json=as_json, plot=plot)


@command
def check(file: o.File = None, /, *, settings: o.Settings = None, as_json: o.Json = False, session: o.Context) -> None:
    """Report errors and warnings."""
    from gamedsl.shell.views import games, text

    game = session.open(file, settings)
    if as_json:
        model = game.model
        sizes = {"players": model.player_count, "unknowns": model.size, "concept": model.concept}
        session.print_json({"title": game.title, **sizes, "warnings": [*map(str, game.warnings)]})
    else:
        session.terminal.show(text.words(f"No errors. {games.summary(game)}"))


@command
def show(file: o.File = None, /, *, latex: o.Latex = False, settings: o.Settings = None, session: o.Context) -> None:
    """Print the game as mathematics, with its conditions and Jacobian."""
    from gamedsl.notation.describe import as_latex, describe
    from gamedsl.shell.views import games

    game = session.open(file, settings)
    sections = describe(game.checked)
    if latex:
        session.terminal.write(as_latex(sections, game.model.title))
    else:
        session.terminal.show(*games.mathematics(game.title, sections, session.terminal.console.width))


@command
def compile_(
    file: o.File = None,
    /,
    *,
    rule: o.Rule = None,
    rate: o.Rate = None,
    output: o.Module = None,
    settings: o.Settings = None,
    seed: o.Seed = None,
    session: o.Context,
) -> None:
    """Write a JAX module that runs without gamedsl."""
    from gamedsl.shell.views import games

    game = session.open(file, settings)
    require_free(game, output)
    source = session.compute(lambda: game.compile(**_given(rule=rule, rate=rate, seed=seed)))
    if output is None:
        games.print_source(session.terminal, source, "python")
    else:
        with records.atomically(output) as stream:
            stream.write(source)


@command
def repl(file: o.File = None, /, *, settings: o.Settings = None, session: o.Context) -> int:
    """Explore a game interactively, or run a piped script."""
    from gamedsl.shell.repl import Repl

    return Repl(session.terminal).converse(file, settings or [])


@command
def games(name: o.Name = None, /, *, as_json: o.Json = False, session: o.Context) -> None:
    """List the bundled games, or print one."""
    from gamedsl.shell.views import games, text

    files = bundled_games()
    if name is not None and name not in files:
        remedy = suggestion(name, files, f"`{session.prefix}games` lists them.")
        raise GameError(f"there is no bundled game `{name}`", remedy=remedy)
    if as_json:
        session.print_json(games.catalogue(files) if name is None else {name: files[name].read_text("utf-8")})
    elif name is None:
        session.terminal.show(text.pairs(games.catalogue(files).items()))
    else:
        games.print_source(session.terminal, files[name].read_text("utf-8"), "game")
