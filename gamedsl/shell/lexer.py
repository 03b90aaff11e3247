"""Highlighting of .game files, for Pygments and all that uses it."""

from typing import ClassVar

from pygments.lexer import RegexLexer, bygroups, words
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from gamedsl.language.syntax import RESERVED, STATEMENT_WORDS

NAME = r"[^\W\d⁰¹²³⁴-⁹ᵀ][^\W⁰¹²³⁴-⁹ᵀ]*"


class GameLexer(RegexLexer):
    """A statement's word is a keyword only at the start of a line and before a name: elsewhere it may be the user's."""

    name = "gamedsl"
    aliases: ClassVar = ["game", "gamedsl"]
    filenames: ClassVar = ["*.game"]
    mimetypes: ClassVar = ["text/x-game"]
    tokens: ClassVar = {
        "root": [
            (r"#.*", Comment.Single),
            (rf"^([ \t]*)({'|'.join(STATEMENT_WORDS)})(?=[ \t]+[\w\"“])", bygroups(Whitespace, Keyword)),
            (r"\n|[^\S\n]+", Whitespace),
            (r"[\"“”„][^\"“”\n]*[\"“”]?", String),
            (r"via[ \t]+logits\b|about(?=[ \t]+\w)", Keyword),
            (words(sorted(RESERVED), suffix=r"\b"), Operator.Word),
            (r"([0-9]+\.(?!\.)[0-9]*|\.[0-9]+|[0-9]+)([eE][-+−]?[0-9]+)?|∞|inf\b", Number),
            (rf"{NAME}(?=\()", Name.Function),
            (NAME, Name),
            (r"\.\.|[-+*/^@<>=!~'−–×·⋅÷≤≥≠∈′’ᵀ⁻⁰¹²³⁴-⁹]", Operator),
            (r"[()\[\],:]", Punctuation),
            (r".", Text),
        ]
    }
