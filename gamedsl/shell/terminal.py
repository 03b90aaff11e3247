"""Results to standard output; progress, warnings and errors to standard error; and never a traceback."""

import codecs
import io
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TextIO

from gamedsl import progress
from gamedsl.errors import Diagnostic, DiskError, GameError, printable

if TYPE_CHECKING:
    from rich.console import Console

ANSWERED, FAILED, BAD_INPUT = 0, 1, 2
QUIET_SECONDS = 1.5
STYLES = {"place": "bold", "error": "bold red", "warning": "bold yellow", "message": "bold", "gutter": "blue"}
ASCII_FORMS = (
    dict(zip("−–×·…’“”≈●◐○◇", '--x*~\'""~*+o?', strict=True))
    | dict(zip("─━│┌┐└┘├", "--|+++++", strict=True))
    | {"≤": "<=", "≥": ">=", "≠": "!=", "±": "+/-", "→": "->", "²": "^2", "³": "^3"}
    | {"∞": "inf", "∈": "in", "∂": "d", "λ": "lambda", "✓": "yes"}
)


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(ASCII_FORMS.get(letter) or ascii(letter)[1:-1] for letter in letters), error.end


codecs.register_error("gamedsl.ascii", _in_ascii)


class Terminal:
    """The two output streams. Rich is imported by the first thing that needs it, which JSON does not."""

    def __init__(self) -> None:
        self.output, self.errors = (_lenient(stream) for stream in (sys.stdout, sys.stderr))
        self.is_closed = False

    @cached_property
    def console(self) -> "Console":
        return _console(self.output)

    @cached_property
    def error_console(self) -> "Console":
        return _console(self.errors)

    def show(self, *renderables: Any, wrap: bool = True) -> None:
        for renderable in renderables:
            with self.console.capture() as captured:
                self.console.print(renderable, soft_wrap=not wrap)
            self.output.write("".join(f"{line.rstrip(' ')}\n" for line in captured.get().splitlines()))
        self.output.flush()

    def write(self, text: str) -> None:
        """Text that another program may read: into a file or a pipe it goes as UTF-8, whatever the locale."""
        text = text.removesuffix("\n") + "\n"
        if hasattr(self.output, "buffer") and not self.output.isatty():
            self.output.buffer.write(text.encode(errors="replace"))
        else:
            self.output.write(text)
        self.output.flush()

    def note(self, text: str) -> None:
        self._tell([(printable(text), "")])

    def complain(self, diagnostics: Iterable[Diagnostic]) -> None:
        for number, diagnostic in enumerate(diagnostics):
            self._tell([("\n" if number else "", ""), *diagnostic.parts()])

    def _tell(self, parts: list[tuple[str, str]]) -> None:
        from rich.text import Text

        styled = Text.assemble(*((text, STYLES.get(role, "")) for text, role in parts))
        with suppress(OSError):
            self.error_console.print(styled, soft_wrap=True)  # a wrapped source line would lose its marks

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """A bar for the task in hand, once the work has proved to be long."""
        began = time.monotonic()
        bars: list[Any] = []

        def listen(task: str, done: float, total: float) -> None:
            if not bars and time.monotonic() - began > QUIET_SECONDS:
                bars.append(stack.enter_context(self._bar()))
                bars[0].add_task(task)
            for bar in bars:
                bar.update(bar.task_ids[0], description=printable(task), completed=done, total=total)

        with ExitStack() as stack, progress.listening(listen if self.errors.isatty() else None):
            yield

    def _bar(self) -> Any:
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        return Progress(*columns, console=self.error_console, transient=True, redirect_stdout=False)

    def attempt(self, action: Callable[[], int | None]) -> int:
        """Do it, say what went wrong if anything did, and give the exit status."""
        try:
            status = action()
            self.output.flush()
            return status or ANSWERED
        except GameError as error:
            self.complain(error.diagnostics)
            return FAILED if isinstance(error, DiskError) else BAD_INPUT
        except KeyboardInterrupt:
            self.note("Interrupted.")
        except BrokenPipeError:
            self.is_closed = True
        except OSError as error:
            self._fail(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        except MemoryError:
            self._fail("there is not enough memory", "Try a smaller game, or fewer starts or points.")
        except Exception as error:
            remedy = "This is a fault in gamedsl. Set GAMEDSL_DEBUG=1 to see where it arose, and please report it."
            first_line, _, _ = str(error).strip().partition("\n")
            self._fail(f"{type(error).__name__}: {first_line}", remedy)
        return FAILED

    def _fail(self, message: str, remedy: str = "") -> None:
        if os.environ.get("GAMEDSL_DEBUG"):
            traceback.print_exc(file=self.errors)
        self.complain([Diagnostic(message, remedy=remedy)])


def _lenient(stream: TextIO | None) -> TextIO:
    """The stream, made to spell out what its encoding lacks. A stream that was closed at launch is None."""
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="gamedsl.ascii")
    return stream or io.StringIO()


def _console(stream: TextIO) -> "Console":
    from rich.console import Console

    class Plain(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError  # rather than end the process, which may still have files to write

    # With markup off, brackets and colons in a user's names and titles stay text.
    return Plain(file=stream, markup=False, emoji=False, highlight=False, force_jupyter=False)
