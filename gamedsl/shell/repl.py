"""The REPL: each entry is a command, a statement or an expression."""

import importlib
import io
import re
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

import platformdirs

from gamedsl import limits, records
from gamedsl.errors import GameError, suggestion
from gamedsl.language.library import CONSTANTS
from gamedsl.language.parse import is_unfinished, open_brackets, parse_document
from gamedsl.language.syntax import RESERVED, STATEMENT_WORDS
from gamedsl.language.values import assignments
from gamedsl.shell.commands import COMMANDS, execute
from gamedsl.shell.draft import Draft, rebased
from gamedsl.shell.terminal import ANSWERED, Terminal
from gamedsl.shell.verbs import VERBS, announce, split_words
from gamedsl.shell.views import text
from gamedsl.shell.workbench import Workbench

GREETING = "Type a command, a statement or an expression. `help` lists them; Ctrl-D leaves."
FIRST_WORD = re.compile(r"\s*(\w*)(.*)", re.DOTALL)
# After a command's name these make the line an expression in a name of the user's: `point - 1`, `solve(A, b)`.
GOES_ON_AS_EXPRESSION = re.compile(r"[(\[']|\s*[+*^@<>=!]|\s*[-/]\s|[-/]")
GOES_ON_AS_COMMAND = re.compile(r"\s*$|\s+(\w|--)")
GOES_ON_AS_ASSIGNMENT = re.compile(r"\s*=(?!=)")
CONTINUES_STATEMENT = re.compile(r"\s*([*/^@<>=≤≥×·]|[-+−]\s|(if|else|and|or|for)\b)|\s+[-+−]")
ALIASES = {"exit": "quit"}


class Typed(NamedTuple):
    """Statements as they were entered."""

    text: str
    base: Draft  # the game before them
    comments: str


class Reader(Protocol):
    def read(self) -> str | None:
        """The next whole entry, or None at the end."""

    def confirm(self, question: str) -> bool: ...


class Script:
    """Entries from a pipe or a file."""

    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.ahead: str | None = None
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace", newline=None)

    def read(self) -> str | None:
        if (line := self._line()) is None:
            return None
        entry = line
        # Inside brackets only the new line is looked at, so that a long matrix is not read again for each row.
        depth = open_brackets(line) if needs_more(entry) else 0
        while ((depth > 0 and line) or needs_more(entry)) and len(entry) <= limits.FILE_LENGTH:
            line = self._line()
            if line is None or (line.strip() and _is_new_entry(line)):
                self.ahead = line
                break
            entry += "\n" + line
            depth += open_brackets(line)
        if entry and self.terminal.output.isatty():
            self.terminal.note(f"> {entry}")
        return entry

    def confirm(self, question: str) -> bool:
        """A script answers on its next line. If that is no answer, the answer is no."""
        line = self._line()
        answer = (line or "").strip().lower()
        self.ahead = None if answer in ("y", "yes", "n", "no") else line
        return answer in ("y", "yes")

    def _line(self) -> str | None:
        line, self.ahead = self.ahead, None
        if line is None and sys.stdin:
            read = sys.stdin.readline(limits.FILE_LENGTH + 1)
            if len(read) > limits.FILE_LENGTH:
                raise GameError(f"a line is longer than the limit of {limits.FILE_LENGTH:,} characters")
            line = read.removesuffix("\n") if read else None
        return line


class Repl:
    def __init__(self, terminal: Terminal) -> None:
        self.terminal = terminal
        self.is_interactive = bool(sys.stdin and sys.stdin.isatty())
        self.bench = Workbench(terminal, lambda question: self.reader.confirm(question), self._await_jax)
        self.last_statement: Typed | None = None  # which the next line may continue
        self.comments = ""  # typed since the last entry; they go with the next statement
        self.jax = threading.Thread(target=importlib.import_module, args=["gamedsl.compiler.lower"], daemon=True)
        self.reader = self._reader()

    def _reader(self) -> Reader:
        if not self.is_interactive:
            return Script(self.terminal)
        from gamedsl.shell.prompt import Prompt

        return Prompt(self.bench, needs_more, on_typing=self._fetch_jax, history=state_folder() / "history")

    def _fetch_jax(self) -> None:
        """JAX loads while the user types, and in a thread, because Ctrl-C would leave an import half done."""
        if self.jax.ident is None:
            self.jax.start()

    def _await_jax(self) -> None:
        self._fetch_jax()
        self.jax.join()

    def converse(self, file: str | None, settings: list[str]) -> int:
        """The exit status: that of a script's first failure. Whoever types has seen the errors already."""
        if file is not None:
            self.bench.load(file, assignments(settings, "--set"))
        elif settings:
            raise GameError("`--set` needs a game", remedy="Name a file or a bundled game.")
        if self.is_interactive:
            announce(self.bench)
            self.terminal.note(GREETING)
        statuses = []
        while not (self.bench.has_left or self.terminal.is_closed) and (entry := self.reader.read()) is not None:
            statuses.append(self.terminal.attempt(partial(self.enter, entry)))
        if self.bench.is_unsaved:
            self._rescue()
        return (
            ANSWERED if self.is_interactive else next((status for status in statuses if status != ANSWERED), ANSWERED)
        )

    def enter(self, entry: str) -> None:
        earlier, self.last_statement = self.last_statement, None
        comments, self.comments = self.comments, ""
        word, rest = _first_word(entry)
        if all(not line.strip() or line.lstrip().startswith("#") for line in entry.splitlines()):
            self.last_statement = earlier
            self.comments = f"{comments}{entry}\n" if comments or entry.strip() else ""
        elif entry.strip() == "?":
            self._command("help", "")
        elif earlier and CONTINUES_STATEMENT.match(entry):
            self._state(earlier._replace(text=f"{earlier.text}\n{entry}"))
        elif _is_command(word, rest):
            self._command(ALIASES.get(word, word), rest.strip())
        elif _is_statement(entry):
            self._state(Typed(entry, self.bench.draft, comments))
        else:
            self._evaluate(entry)

    def _command(self, word: str, rest: str) -> None:
        if word == "repl":
            raise GameError("this is the REPL already", remedy="`load FILE` takes up another game.")
        if word in COMMANDS:
            execute([word, *split_words(rest)], self.bench)
        elif rest in ("--help", "-h"):
            VERBS["help"](self.bench, word)
        else:
            VERBS[word](self.bench, "" if rest.startswith("#") else rest)

    def _state(self, typed: Typed) -> None:
        self.last_statement = typed
        document = parse_document(typed.text, "<input>")
        if document.errors:
            raise GameError.gather(document.errors)
        statements = rebased(document.source.text, document.statements, Path(), typed.base.folder)
        draft, replaced = typed.base.with_statements(parse_document(typed.comments + statements))
        self.bench.edit(draft)
        for statement in replaced:
            self.terminal.note(f"Replaced: {statement}")

    def _evaluate(self, entry: str) -> None:
        word, rest = _first_word(entry)
        draft = self.bench.draft
        is_unknown = word.isidentifier() and word not in (*draft.names, *CONSTANTS, *RESERVED)
        if is_unknown and GOES_ON_AS_COMMAND.match(rest):
            near = suggestion(word, [*draft.names, *COMMANDS, *VERBS, *STATEMENT_WORDS], "`help` lists the commands.")
            raise GameError(f"there is no command or name `{word}`", remedy=near)
        if GOES_ON_AS_ASSIGNMENT.match(rest):
            way = "point" if word in draft.action_names else "set" if word in draft.named("param") else "let"
            raise GameError("this is neither a statement nor an expression", remedy=f"Write `{way} {entry.strip()}`.")
        self.terminal.show(text.array(self.bench.evaluate(entry.partition("#")[0].strip())))

    def _rescue(self) -> None:
        """Typed edits are worth keeping; a script can be run again."""
        message = "The game had unsaved edits."
        if self.is_interactive:
            with suppress(GameError), records.atomically(copy := state_folder() / "unsaved.game") as stream:
                stream.write(self.bench.draft.moved_to(copy).text)
                message += f" A copy is in {copy}."
        self.terminal.note(message)


def state_folder() -> Path:
    folder = platformdirs.user_state_path("gamedsl")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def needs_more(entry: str) -> bool:
    """Whether the entry goes on onto another line, which an empty one prevents."""
    word, rest = _first_word(entry)
    if entry.endswith("\n") or (_is_command(word, rest) and word not in ("set", "point")):
        return False
    try:
        return is_unfinished(entry)
    except GameError:
        return False


def _first_word(entry: str) -> tuple[str, str]:
    found = FIRST_WORD.match(entry)
    assert found
    return found[1], found[2]


def _is_command(word: str, rest: str) -> bool:
    return (word in COMMANDS or word in VERBS or word in ALIASES) and not GOES_ON_AS_EXPRESSION.match(rest)


def _is_statement(entry: str) -> bool:
    word, rest = _first_word(re.sub(r"^(\s*#.*\n)*", "", entry))
    following = re.match(r"\s+(\w+|[\"“”„])", rest)
    openers = {"all", "for"} if word == "constraint" else {"all"}
    return word in STATEMENT_WORDS and following is not None and following[1] not in RESERVED - openers


def _is_new_entry(line: str) -> bool:
    """A bracket left open must not swallow the rest of a script."""
    return _is_statement(line) or (not line[0].isspace() and _is_command(*_first_word(line)))
