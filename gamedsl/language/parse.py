"""Text to syntax trees. Statements are read one by one, so that an error in one hides none in the others."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.resources import files
from itertools import islice
from pathlib import Path

from lark import Lark, Token, Tree, UnexpectedToken
from lark.parsers.lalr_interactive_parser import InteractiveParser

from gamedsl import limits
from gamedsl.errors import Diagnostic, GameError, Place, Source
from gamedsl.language.mistakes import check_brackets, check_plain_text, explain, place_of
from gamedsl.language.syntax import RESERVED, STATEMENT_WORDS, Document, Node
from gamedsl.model.terms import deep_recursion
from gamedsl.storage import cache_folder

PLAIN_OPERATORS = str.maketrans(
    dict(zip("−–⁻×·⋅∗÷∕⁰¹²³⁴⁵⁶⁷⁸⁹", "---****//0123456789", strict=True))
    | {"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!="}
)
LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})  # as pasted from a PDF
OPERATOR_TYPES = frozenset({"SIGN", "TIMES", "_POWER", "COMPARE"})
JOINING_WORDS = RESERVED - {"all"} | {"=", "~", "..", "∈", ":", ","}
TOO_LONG = 'Keep large arrays in a file of their own, read with load("data.csv"), and write alike players as a family.'


@cache
def _parser() -> Lark:
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
    return Lark(
        files("gamedsl.grammars").joinpath("game.lark").read_text("utf-8"),
        parser="lalr",
        lexer="basic",
        start=["statement", "expression"],
        propagate_positions=True,
        cache=str(cache_folder() / "grammar"),
    )


def parse_document(text: str, name: str = "<game>", folder: Path | None = None) -> Document:
    """Never raises for a fault of syntax: those are kept in the document, for the checker to report with its own."""
    source = _source(name, text)
    statements: list[Node] = []
    errors: list[Diagnostic] = []
    unread: set[str] = set()
    for tokens in _statements(source):
        if len(statements) == limits.STATEMENTS:
            message = f"the file passes the limit of {limits.STATEMENTS:,} statements here"
            raise GameError(message, place_of(tokens[0], source), TOO_LONG)
        try:
            statements.append(_parse(tokens, source, "statement"))
        except GameError as error:
            errors += error.diagnostics
            unread.update(map(str, tokens))
            if len(errors) > limits.ERRORS_SHOWN:
                break
    return Document(source, folder or Path(), tuple(statements), tuple(errors), frozenset(unread))


def parse_expression(text: str, name: str) -> Node:
    source = _source(name, text)
    tokens = _tokens(source)
    if not tokens:
        raise GameError(f"{name} has no value", remedy="Write a number or an expression.")
    return _parse(tokens, source, "expression")


def is_unfinished(text: str) -> bool:
    """Whether a next line would continue the text's last statement."""
    statements = list(_statements(_source("", text)))
    return bool(statements) and (sum(map(_nesting, statements[-1])) > 0 or _joins(statements[-1][-1]))


def open_brackets(line: str) -> int:
    """How many more it opens than it closes."""
    return sum(map(_nesting, _lex(line)))


def _source(name: str, text: str) -> Source:
    if len(text) > limits.FILE_LENGTH:
        raise GameError(f"{name} is longer than the limit of {limits.FILE_LENGTH:,} characters", remedy=TOO_LONG)
    return Source(name, "\n".join(text.removeprefix("\ufeff").splitlines()))


def _lex(text: str) -> Iterator[Token]:
    """`Lark.lex` would build a new lexer at each call."""
    parser = _parser().parse_interactive(text, start="statement")
    return parser.lexer_thread.lex(parser.parser_state)


def _tokens(source: Source) -> list[Token]:
    tokens = list(islice(_lex(source.text), limits.TOKENS + 1))
    check_plain_text(tokens, source)
    if len(tokens) > limits.TOKENS:
        message = f"the file passes the limit of {limits.TOKENS:,} names, numbers and signs here"
        raise GameError(message, place_of(tokens[-1], source), TOO_LONG)
    return tokens


def _statements(source: Source) -> Iterator[list[Token]]:
    tokens = _tokens(source)
    current: list[Token] = []
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if current and token.line != current[-1].line:
            continues = depth > 0 or _joins(current[-1]) or _joins(token)
            if not continues or _opens_statement(token, following):
                yield current
                current, depth = [], 0
        current.append(token)
        depth += _nesting(token)
    if current:
        yield current


def _nesting(token: Token) -> int:
    return (token in ("(", "[")) - (token in (")", "]"))


def _joins(token: Token) -> bool:
    return token.type in OPERATOR_TYPES or token in JOINING_WORDS


def _opens_statement(token: Token, following: Token | None) -> bool:
    """A keyword and then a name cannot be part of an expression, even inside a bracket that was left open."""
    if following is None or following.line != token.line or token not in STATEMENT_WORDS:
        return False
    return following == "all" or (following.isidentifier() and following not in RESERVED)


def _parse(tokens: list[Token], source: Source, start: str) -> Node:
    check_brackets(tokens, source)
    parser = _parser().parse_interactive(start=start)
    for at, token in enumerate([*tokens, Token.new_borrow_pos("$END", "", tokens[-1])]):
        try:
            tree = _feed(parser, token)
        except UnexpectedToken:
            raise explain(tokens, at, _expected_after(tokens[:at], start), source) from None
    with deep_recursion():
        return _node(tree, source, 0)


def _feed(parser: InteractiveParser, token: Token) -> Tree:
    """A keyword is an ordinary name wherever it cannot stand."""
    if token.type not in parser.choices() and token.isidentifier() and token not in RESERVED:
        token = token.update("NAME")
    return parser.feed_token(token)


def _expected_after(tokens: list[Token], start: str) -> set[str]:
    """From a new parser, since one that has failed may have closed some rules already."""
    parser = _parser().parse_interactive(start=start)
    for token in tokens:
        _feed(parser, token)
    return parser.accepts()


def _node(part: Tree | Token, source: Source, depth: int) -> Node:
    if isinstance(part, Token):
        return Node(str(part.type), place_of(part, source), text=_plain_text(part, source))
    place = Place(source, part.meta.start_pos, part.meta.end_pos)
    if depth > limits.DEPTH // 4:
        raise GameError("this expression is nested too deeply", place, "Name its parts with `let`.")
    children = [child if child is None else _node(child, source, depth + 1) for child in part.children]
    return Node(str(part.data), place, tuple(children))


def _plain_text(token: Token, source: Source) -> str:
    if token.type == "STRING":
        return token[1:-1]
    if token.type != "NAME":
        return token.translate(PLAIN_OPERATORS)
    if not unicodedata.normalize("NFKC", token).isidentifier():
        raise GameError(f"`{token}` is not a name", place_of(token, source), "Use letters, digits and `_`.")
    return unicodedata.normalize("NFC", token.translate(LIGATURES))
