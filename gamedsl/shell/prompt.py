"""Line editing in a real terminal: completion, highlighting, history, and entries of several lines."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.styles import Style

from gamedsl.language.beliefs import KINDS
from gamedsl.language.calls import SPECIAL
from gamedsl.language.library import LIBRARY
from gamedsl.language.syntax import STATEMENT_WORDS
from gamedsl.shell.commands import COMMANDS, option_names
from gamedsl.shell.lexer import GameLexer
from gamedsl.shell.verbs import VERBS
from gamedsl.shell.workbench import Workbench
from gamedsl.storage import bundled_games

# The terminal's own colours read well on both light and dark backgrounds.
STYLE = Style.from_dict(
    {
        "prompt": "bold",
        "pygments.keyword": "ansimagenta bold",
        "pygments.operator": "",
        "pygments.operator.word": "ansimagenta",
        "pygments.literal.number": "ansicyan",
        "pygments.literal.string": "ansigreen",
        "pygments.name.function": "ansiblue",
        "pygments.comment": "ansibrightblack",
    }
)
CHOICES = {"--from": ("saddle", "lyapunov", "random"), "--optimizer": ("adam",), "--scheduler": ("local",)}
TAKES_FILE = ("load", "save", "--out", "--plot", "-o", "--output")


class Prompt:
    def __init__(
        self, bench: Workbench, needs_more: Callable[[str], bool], on_typing: Callable[[], None], history: Path
    ) -> None:
        keys = KeyBindings()

        @keys.add("enter")
        def enter(event: Any) -> None:
            buffer = event.current_buffer
            if needs_more(buffer.text):
                buffer.newline(copy_margin=False)
            else:
                buffer.validate_and_handle()

        is_writable = os.access(history if history.exists() else history.parent, os.W_OK)
        self.session: PromptSession[str] = PromptSession(
            [("class:prompt", "> ")],
            prompt_continuation=". ",
            multiline=True,
            key_bindings=keys,
            lexer=PygmentsLexer(GameLexer),
            style=STYLE,
            include_default_pygments_style=False,
            completer=Words(bench),
            complete_while_typing=False,
            reserve_space_for_menu=4,
            auto_suggest=AutoSuggestFromHistory(),
            history=FileHistory(history) if is_writable else InMemoryHistory(),
        )
        self.session.default_buffer.on_text_changed += lambda _: on_typing()

    def read(self) -> str | None:
        while True:
            try:
                return self.session.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return None

    def confirm(self, question: str) -> bool:
        try:
            return PromptSession[str]().prompt(f"{question} [y/N] ").strip().lower() in ("y", "yes")
        except EOFError:
            return False


class Words(Completer):
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        line = document.text_before_cursor
        *before, last = re.split(r"\s+", line.lstrip())
        if before and before[-1] in TAKES_FILE:
            yield from PathCompleter(expanduser=True).get_completions(Document(last), complete_event)
        stem = last if last.startswith("-") and before and before[0] in COMMANDS else re.split(r"\W", last)[-1]
        for word in dict.fromkeys(self._words(before, last, line)):
            if word.startswith(stem):
                yield Completion(word, -len(stem))

    def _words(self, before: list[str], last: str, line: str) -> Iterable[str]:
        draft = self.bench.draft
        params, players = (draft.named(kind) for kind in ("param", "player"))
        first, previous = (before[0], before[-1]) if before else ("", "")
        if not before and (last.isidentifier() or not last):
            return [*COMMANDS, *VERBS, *STATEMENT_WORDS, *draft.names]
        if previous == "--rule":
            self.bench.prepare()
            from gamedsl.dynamics.rules import RULES

            return ["file", *draft.named("rule"), *RULES]
        if previous in TAKES_FILE or previous == "games":
            return bundled_games() if previous in ("load", "games") and "/" not in last else ()
        if first in COMMANDS and "=" not in last:
            by_option = {"--set": params, "--vary": params, "--start": draft.action_names, "--at": draft.action_names}
            return (by_option | CHOICES).get(previous, option_names(first))
        if first == "conjecture" and ":" in line and "(" not in line:
            return KINDS
        if first == "plot":
            return (players, ["against"], draft.action_names, ())[min(len(before), 4) - 1]
        after = {"set": params, "help": [*COMMANDS, *VERBS], "drop": [*STATEMENT_WORDS, *draft.names]}
        return after.get(previous, [*draft.names, *LIBRARY, *SPECIAL])
