"""The commands that only the REPL has. Each takes the rest of its line; its docstring is its help."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from gamedsl import records
from gamedsl.errors import GameError, listing, printable, suggestion
from gamedsl.language import values
from gamedsl.language.mistakes import FORMS
from gamedsl.language.syntax import STATEMENT_WORDS
from gamedsl.shell import display, probes
from gamedsl.shell.commands import COMMANDS, execute
from gamedsl.shell.draft import data_files, differences
from gamedsl.shell.session import PICTURE_FORMATS, is_among, require_free, require_picture
from gamedsl.shell.views import comparison, games, points, text
from gamedsl.shell.workbench import Position, Workbench

VERBS: dict[str, Callable[[Workbench, str], None]] = {}
NEXT_ASSIGNMENT = re.compile(r"(?:\s*,\s*|\s+)(?=\w+\s*=(?!=))")
PIECE = re.compile(r""""[^"]*"|(?<![\w)\]])'[^']*'|#.*|\s+|.""")
OTHER_ENTRIES = [
    ["STATEMENT", "Any line of a .game file adds to the game, or replaces its namesake: cost p1 = x^2 + x*y."],
    ["EXPRESSION", "Its value at the current point."],
]


def verb(function: Callable[[Workbench, str], None]) -> Callable[[Workbench, str], None]:
    VERBS[function.__name__.removesuffix("_")] = function
    return function


def split_words(line: str) -> list[str]:
    """As a shell would, except that brackets hold together: `--rule lola(alpha = 0.3)` needs no quotes."""
    words, depth = [""], 0
    for piece in PIECE.findall(printable(line)):
        if piece == '"':
            raise GameError("a quotation mark is never closed")
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if piece.isspace() and depth <= 0:
            words.append("")
        elif not piece.startswith("#"):
            is_quoted = depth <= 0 and len(piece) > 1 and piece[0] in "'\""
            words[-1] += piece[1:-1] if is_quoted else piece
    return [os.path.expanduser(word) for word in words if word]


def _assignments(rest: str, word: str) -> dict[str, str]:
    """`a = 1, b = f(x, k = 2)` by name."""
    parts: list[str] = []
    for piece in NEXT_ASSIGNMENT.split(rest):
        is_open = parts and sum(map(parts[-1].count, "([")) > sum(map(parts[-1].count, ")]"))
        parts.append(f"{parts.pop()}, {piece}" if is_open else piece)
    return values.assignments(parts, word)


def _one_word(rest: str, usage: str) -> str:
    words = split_words(rest)
    if len(words) != 1:
        raise GameError("this needs one name", remedy=f"Write `{usage}`, with quotes around a name that has spaces.")
    return words[0]


def _nothing_more(rest: str, word: str) -> None:
    if rest:
        raise GameError(f"`{word}` takes nothing after it", remedy=f"`help {word}` says what it does.")


@verb
def set_(bench: Workbench, rest: str) -> None:
    """set NAME = EXPR: Change a param, or several with commas; alone, list the params."""
    if not rest:
        bench.terminal.show(games.params(bench.game_at_hand().model))
        return
    bench.edit(bench.draft.with_params(bench.from_here(_assignments(rest, "set"), bench.draft)))


@verb
def drop(bench: Workbench, rest: str) -> None:
    """drop WHAT: Remove a statement: drop conjecture p1, drop constraint 2, drop leader."""
    if not split_words(rest):
        raise GameError("`drop` needs to know what", remedy="Write, say, `drop conjecture p1` or `drop constraint 2`.")
    draft, dropped = bench.draft.without(" ".join(split_words(rest)))
    bench.edit(draft)
    for statement in dropped:
        bench.terminal.note(f"Dropped: {statement}")


@verb
def undo(bench: Workbench, rest: str) -> None:
    """undo: Take back the last edit or load."""
    _nothing_more(rest, "undo")
    if not bench.earlier:
        raise GameError("there is nothing to undo")
    undone, bench.draft = bench.draft, bench.earlier.pop()
    if undone.name != bench.draft.name:
        bench.terminal.note(f"Back to {bench.draft.name if bench.draft.text else 'no game'}.")
        return
    removed, restored = differences(undone.document, bench.draft.document)
    for statement in removed:
        bench.terminal.note(f"Removed: {statement}")
    for statement in restored:
        bench.terminal.note(f"Restored: {statement}")


@verb
def list_(bench: Workbench, rest: str) -> None:
    """list: Print the game's text."""
    _nothing_more(rest, "list")
    games.print_source(bench.terminal, bench.draft.text, "game")


@verb
def point(bench: Workbench, rest: str) -> None:
    """point N: Make a point of the last result the current one; or give one: point x = 1, y = 2."""
    if "=" in rest:
        bench.position = _given_point(bench, _assignments(rest, "point"))
    elif rest:
        found = display.points(bench.last.result) if bench.last else []
        number = _one_word(rest, "point 2")
        if not bench.last or not found:
            raise GameError("there are no points to choose from", remedy="Find some with `solve`.")
        if number not in map(str, range(1, len(found) + 1)):
            raise GameError(f"the last result has no point `{number}`", remedy=f"Its points are 1 to {len(found)}.")
        chosen = found[int(number) - 1]
        bench.position = Position(bench.last.game, chosen.z, f"point {number}", chosen)
    position = bench.position if rest and bench.position else bench.current()
    bench.terminal.show(points.detail(position.game.model, position.name, bench.outcome(position)))


def _given_point(bench: Workbench, given: dict[str, str]) -> Position:
    game = bench.game_at_hand()
    actions = values.action_values(game.checked, given, "`point`")
    if missing := [action.name for action in game.model.actions if action.name not in actions]:
        try:
            actions = game.model.unflatten(bench.current().z) | actions
        except GameError:
            raise GameError(f"`point` gives no value for {listing(missing)}", remedy="Give every action.") from None
    return Position(game, np.concatenate([actions[action.name].ravel() for action in game.model.actions]), "your point")


@verb
def plot(bench: Workbench, rest: str) -> None:
    """plot WHO against ACTION: Show why the current point is or is not a best reply. Alone, draw the last result.
    Add a .png, .svg or .pdf file to save the picture."""
    words = split_words(rest)
    file = words.pop() if words and (len(words) in (1, 4) or words[-1].endswith(PICTURE_FORMATS)) else None
    if len(words) not in (0, 3) or words[1:2] not in ([], ["against"]) or (file and not Path(file).suffix):
        raise GameError("`plot` cannot read this", remedy="Write `plot p1 against x`, `plot`, or `plot picture.png`.")
    require_picture(file)
    require_free(bench.game_at_hand(), file)
    if words:
        game, position = bench.game_at_hand(), bench.current()
        move = getattr(position.found, "deviation", None)
        cut = bench.compute(lambda: probes.cut(game.model, words[0], words[2], position.z, move and move.z))
        bench.terminal.show(display.render(cut))
        if file:
            display.plot(cut, file)
    elif not bench.last:
        raise GameError("there is no result to draw", remedy="Try `solve` or `run` first.")
    elif file:
        bench.last.result.plot(file)
    else:
        bench.terminal.show(*display.sketches(bench.last.result) or ["This needs a file: `plot picture.png`."])
    if file:
        bench.terminal.note(f"Wrote {file}.")


@verb
def compare(bench: Workbench, rest: str) -> None:
    """compare: Show the last two solves side by side."""
    _nothing_more(rest, "compare")
    if len(bench.solves) < 2:
        raise GameError("`compare` needs two solves", remedy="Solve, change the game, and solve again.")
    before, after = bench.solves
    edits = differences(before.game.checked.document, after.game.checked.document)
    for statements, answer in zip(edits, bench.solves, strict=True):
        statements += [f"--set {name}={value}" for name, value in answer.game.checked.overrides.items()]
    bench.terminal.show(comparison.table(before.result, after.result, edits))


@verb
def load(bench: Workbench, rest: str) -> None:
    """load FILE: Take up a file or a bundled game."""
    file = _one_word(rest, "load cournot")
    bench.load(file, {})
    announce(bench)


def announce(bench: Workbench) -> None:
    if bench.is_whole:
        bench.terminal.note(games.summary(bench.draft.game))


@verb
def save(bench: Workbench, rest: str) -> None:
    """save [FILE]: Write the game, with its comments."""
    draft = bench.draft
    if not draft.text:
        raise GameError("there is no game to save")
    file = Path(_one_word(rest, "save variant.game")) if rest else draft.file
    if file is None:
        raise GameError("the game has no file yet", remedy="Name one: `save variant.game`.")
    records.require_writable(file)
    if is_among(file, data_files(draft.document.statements, draft.folder)):
        raise GameError(f"writing `{file}` would destroy the game's data", remedy="Name another file.")
    if file.is_file() and not _is_known(bench, file) and not bench.confirm(f"Overwrite {file}?"):
        raise GameError(f"`{file}` exists, and was left as it is", remedy="Name another file, or answer y.")
    moved = draft.moved_to(file)
    with records.atomically(file) as stream:
        stream.write(moved.text)
    bench.draft = moved
    bench.earlier = [old.moved_to(file) if old.name == draft.name else old for old in bench.earlier]
    bench.saved = {replace(old) for old in bench.saved if not (old.file and is_among(file, [old.file]))} | {moved}
    bench.terminal.note(f"Saved {file}.")


def _is_known(bench: Workbench, file: Path) -> bool:
    """Whether it is the game's own file, which nobody else has changed since it was loaded or saved."""
    if not (bench.draft.file and is_among(file, [bench.draft.file])):
        return False
    on_disk = file.read_text("utf-8-sig", errors="replace").splitlines()
    return any(draft.text.splitlines() == on_disk for draft in bench.saved)


@verb
def help_(bench: Workbench, rest: str) -> None:
    """help [COMMAND]: List the commands, or one command's options."""
    topic = _one_word(rest, "help solve") if rest else ""
    if topic in COMMANDS:
        execute([topic, "--help"], bench)
    elif topic in VERBS:
        bench.terminal.show(text.pairs([_usage(topic)]))
    elif topic in STATEMENT_WORDS:
        bench.terminal.show(
            text.words(f"A statement, which joins the game or replaces its namesake: `{FORMS[topic]}`.")
        )
    elif topic:
        remedy = suggestion(topic, [*COMMANDS, *VERBS, *STATEMENT_WORDS], "`help` lists them.")
        raise GameError(f"there is no command `{topic}`", remedy=remedy)
    else:
        commands = [[name, function.__doc__] for name, function in COMMANDS.items() if name != "repl"]
        bench.terminal.show(text.pairs([*OTHER_ENTRIES, *commands, *map(_usage, VERBS)]))


def _usage(name: str) -> list[str]:
    """How a verb is written, and what it does."""
    return " ".join((VERBS[name].__doc__ or "").split()).split(": ", 1)


@verb
def quit_(bench: Workbench, rest: str) -> None:
    """quit: Leave. So do exit and Ctrl-D."""
    bench.has_left = True
