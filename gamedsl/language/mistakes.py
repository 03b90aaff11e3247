"""Says what was probably meant where a statement cannot be parsed."""

import re
import unicodedata

from lark import Token

from gamedsl import limits
from gamedsl.errors import UNDECODED, GameError, Place, Source, listing, shortened, suggestion
from gamedsl.language.syntax import RESERVED, STATEMENT_WORDS
from gamedsl.model.terms import FUNCTIONS

CLOSERS = {"(": ")", "[": "]"}
FORMS = {
    "game": 'game "Title"',
    "param": "param a = 2",
    "player": "player p1: x >= 0` or `player firm[i in 1..n]: q[i] >= 0",
    "let": "let price = 100 - x` or `let u(c) = log(c)",
    "cost": "cost p1 = x^2",
    "payoff": "payoff p1 = x*(1 - x)",
    "constraint": "constraint p1: x + y <= 1",
    "conjecture": "conjecture p1: implicit",
    "leader": "leader p1",
    "random": "random shock ~ normal(0, 1)",
    "rate": "rate all = 0.1",
    "start": "start x = 1",
    "search": "search x in [-10, 10]",
    "report": "report total = x + y",
    "rule": "rule mine(alpha) = g - alpha*Jo(g)",
}
INSTEAD = {
    ";": "Put each statement on a line of its own. Write a matrix as [[1, 2], [3, 4]].",
    "{": "Group with ( ), and write arrays with [ ]. For a choice among a few options, write `p in simplex(3)`.",
    "}": "Group with ( ), and write arrays with [ ].",
    "&": "Write `and`.",
    "|": "Write `or`, or abs(x) for |x|.",
    "!": "Write `not`, or `!=`.",
    "%": "Write 5% as 0.05. Comments start with #.",
    "√": "Write sqrt(x).",
    "∑": "Write sum(x[j] for j in 1..n).",
    "…": "Write a range with two full stops: 1..n.",
    "—": "Write a minus sign: -.",
    ".": "Call functions by their bare name, as in exp(x). A range has two full stops: 1..n.",
    "\\": "A statement goes on after a line that ends in an operator. LaTeX commands are not understood.",
    '"': "Close the text with a second quotation mark on the same line.",
}
SYNONYMS = {
    **dict.fromkeys(("utility", "profit", "reward", "max", "maximize", "maximise"), "payoff"),
    **dict.fromkeys(("loss", "min", "minimize", "minimise"), "cost"),
}
STARTS_OPERAND = frozenset({"NAME", "NUMBER", "LPAR", "INFINITY"})
SPELLINGS = {
    "EQUAL": "`=`",
    "COLON": "`:`",
    "TILDE": "`~`",
    "IN": "`in`",
    "ELSE": "`else`",
    "STRING": "text in double quotes",
    "NAME": "a name",
}


def place_of(token: Token, source: Source) -> Place:
    return Place(source, token.start_pos or 0, token.end_pos or 0)


def check_plain_text(tokens: list[Token], source: Source) -> None:
    """One message for a file that was saved in the wrong form, in place of one for each of its lines."""
    remedy = "Save it as plain text, with the encoding UTF-8."
    if source.text.startswith("{\\rtf"):
        raise GameError("the file is rich text", place_of(tokens[0], source), remedy)
    for token in tokens:
        if UNDECODED in token or token == "\0":
            raise GameError("the file is not UTF-8 text", place_of(token, source), remedy)


def check_brackets(tokens: list[Token], source: Source) -> None:
    open_brackets: list[Token] = []
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token in ("'", "‘") and before in ("(", ",", "game"):
            remedy = 'Put text in double quotes: "like this".'
            raise GameError("single quotes do not make text", place_of(token, source), remedy)
        if token.type == "STRAY":
            raise _stray(token, source)
        if token in CLOSERS:
            open_brackets.append(token)
            if len(open_brackets) > limits.NESTING:
                message = f"brackets are nested more than {limits.NESTING} deep"
                raise GameError(message, place_of(token, source), "Name the inner parts with `let`.")
        elif token in (")", "]"):
            if not open_brackets:
                raise GameError(f"this `{token}` closes nothing", place_of(token, source), "Remove it, or open it.")
            opener = open_brackets.pop()
            if CLOSERS[opener] != token:
                message = f"this `{token}` does not match the `{opener}` at {opener.line}:{opener.column}"
                remedy = f"Close it with `{CLOSERS[opener]}`. Intervals include both ends: [0, 1], [0, inf]."
                raise GameError(message, place_of(token, source), remedy)
    if open_brackets:
        opener = open_brackets[-1]
        raise GameError(f"this `{opener}` is never closed", place_of(opener, source), f"Add a `{CLOSERS[opener]}`.")


def _stray(token: Token, source: Source) -> GameError:
    character = str(token)
    shown = f"`{character}`" if character.isprintable() else f"the character U+{ord(character):04X}"
    name = "" if character.isascii() else f" ({unicodedata.name(character, 'unnamed').lower()})"
    return GameError(
        f"{shown}{name} has no meaning here", place_of(token, source), INSTEAD.get(character, "Remove it.")
    )


def explain(tokens: list[Token], at: int, expected: set[str], source: Source) -> GameError:
    """The error for the token at this position, which the grammar did not expect; past the last, for the end."""
    form = f"Write it like `{FORMS[tokens[0]]}`." if tokens[0] in FORMS else ""
    wanted = "a value" if "NUMBER" in expected else " or ".join(SPELLINGS[t] for t in SPELLINGS if t in expected)
    if at == len(tokens):
        if "IF" in {token.type for token in tokens} and "ELSE" in expected:
            wanted, form = "`else`", "A conditional needs both values: `A if CONDITION else B`."
        message = f"expected {wanted or 'more'} after `{shortened(tokens[-1])}`"
        return GameError(message, place_of(tokens[-1], source), form)
    token = shortened(tokens[at])
    if "PARAM" in expected:
        message, remedy = f"`{token}` does not start a statement", _statement_meant(tokens)
    elif token in RESERVED and "NAME" in expected and "NUMBER" not in expected:
        message, remedy = f"`{token}` is a reserved word", "Choose another name."
    elif "TIMES" in expected:
        message, remedy = _after_operand(tokens, at) or (f"did not expect `{token}` here", form)
    else:
        message, remedy = (
            f"expected {wanted}, but found `{token}`" if wanted else f"did not expect `{token}` here",
            form,
        )
    return GameError(message, place_of(tokens[at], source), remedy)


def _statement_meant(tokens: list[Token]) -> str:
    word = shortened(tokens[0])
    if tokens[1:2] == ["="]:
        return f"Write `param {word} = …` for a constant, or `let {word} = …` for an expression."
    if meant := SYNONYMS.get(word.lower()):
        return f"Write it like `{FORMS[meant]}`."
    return suggestion(word, STATEMENT_WORDS, f"Statements start with {listing(STATEMENT_WORDS, 20)}.")


def _after_operand(tokens: list[Token], at: int) -> tuple[str, str] | None:
    """The message and the remedy, if the token is one that people often put where an operator belongs."""
    token, before = shortened(tokens[at]), shortened(tokens[at - 1])
    following = tokens[at + 1] if at + 1 < len(tokens) else Token("$END", "")
    if token in STATEMENT_WORDS and following.isidentifier():
        return "two statements share a line", f"Start a new line before `{token}`."
    if tokens[at].type in STARTS_OPERAND or (token.isidentifier() and token not in RESERVED):
        if tokens[at - 1].type == "NUMBER" and re.fullmatch(r"_\d+|0\d\d", token):
            return f"did not expect `{token}` here", "Write numbers without separators."
        if before in FUNCTIONS:
            return f"`{before}` needs brackets", f"Write `{before}({token})`."
        is_listed = sum((other == "[") - (other == "]") for other in tokens[:at]) > 0
        remedy = f"Write `*` to multiply: `{before}*{token}`." + (" Separate entries with commas." if is_listed else "")
        return f"an operator is missing between `{before}` and `{token}`", remedy
    if token == "=":
        return "did not expect `=` here", "Write `==` to compare, and `<=` or `>=` for bounds."
    if token == ":" and tokens[0] != "constraint":
        return "did not expect `:` here", "Write a range with two full stops, both ends included: 1..n."
    if token == "," and before[-1].isdigit() and following.type == "NUMBER":
        return "did not expect `,` here", "Write numbers with a decimal point and no separators, and arrays in [ ]."
    return None
