"""Each golden file holds a game, a rule of dashes, and the messages it must get. UPDATE_GOLDEN=1 rewrites them."""

import os
from pathlib import Path

import pytest

import gamedsl
from gamedsl import limits

RULE = "\n-----\n"
GOLDEN = sorted((Path(__file__).parent / "golden").glob("*.txt"))
ONE_PLAYER = "player p: x\ncost p = "


def messages(text):
    try:
        return "\n\n".join(map(str, gamedsl.parse(text).warnings)) + "\n"
    except gamedsl.GameError as error:
        return f"{error}\n"


@pytest.mark.parametrize("path", GOLDEN, ids=lambda path: path.stem)
def test_message(path):
    text, expected = path.read_text("utf-8").split(RULE)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text + RULE + (expected := messages(text)), "utf-8")
    assert messages(text) == expected
    assert expected.startswith("<game>:")


def doubling(first, link, count):
    return "\n".join([first, *(link.format(new=k + 1, old=k) for k in range(count))]) + "\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("#" * (limits.FILE_LENGTH + 1), "longer than the limit"),
        (ONE_PLAYER + "-" * 50_000 + "x", "nested too deeply"),
        (ONE_PLAYER + "x" + "^x" * 5_000, "nested too deeply"),
        (ONE_PLAYER + "x" + "*x" * 5_000, "chain of more than"),
        (ONE_PLAYER + "a9000\n" + doubling("let a0 = x", "let a{new} = a{old} + 1", 9_000), "chain of more than"),
        (
            ONE_PLAYER + "f60(x)\n" + doubling("let f0(z) = z", "let f{new}(z) = f{old}(z + 1)*f{old}(2*z)", 60),
            "operations",
        ),
        (
            ONE_PLAYER + "sum(a60)\n" + doubling("let a0 = [x]", "let a{new} = concat(a{old}, a{old})", 60),
            "past the limit",
        ),
        (ONE_PLAYER + "x*a60\n" + doubling("param a0 = 3", "param a{new} = a{old}*a{old}", 60), "too large"),
        (ONE_PLAYER + "sum(x for i in 1..10^12)", "past the limit"),
        (ONE_PLAYER + "x" + "+x" * limits.TOKENS, "names, numbers and signs"),
        ("leader p\n" * (limits.STATEMENTS + 1), "statements"),
        (ONE_PLAYER + "x\nlet k[t in 1..10^6] = 1 if t == 1 else k[t-1]", "a state can have"),
        (ONE_PLAYER + "x\n" + doubling("", "let a{new} = ones(5000, 5000)", 5), "arrays hold more"),
        (doubling("conjecture all: implicit\ncost all = 0", "player p{new}: x{new}", 201), "pairs of named players"),
        (ONE_PLAYER + "x\n" + doubling("", "let a{new} = b{new}", 1000), "more errors"),
        ("oops\n" * 1000, "more errors"),
    ],
    ids=lambda value: value[:20],
)
def test_input_past_a_limit_is_refused(text, cause):
    assert cause in messages(text)


def test_shared_parts_are_not_multiplied_out():
    game = gamedsl.parse(ONE_PLAYER + "a200\n" + doubling("let a0 = x", "let a{new} = (a{old} + a{old})/2", 200))
    assert game.with_params().model.digest == game.model.digest


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in messages("player p: x \x1b[2J")


@pytest.mark.parametrize(
    ("params", "cause"),
    [({"m": 3}, "no param `m`"), ({"n": "2 +"}, "--set n:1:3"), ({"n": None}, "real number"), ({"n": 0}, "empty")],
)
def test_bad_overrides(case, params, cause):
    with pytest.raises(gamedsl.GameError, match=cause):
        case("cournot", **params)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('player p: x\ngame "café"'.encode("cp1252"), "2:6: error: the file is not UTF-8"),
        ("player p: x\ncost p = x^2".encode("utf-16"), "1:1: error: the file is not UTF-8"),
        ("player p: x\ncost p = x^2".encode("utf-16-le"), "1:2: error: the file is not UTF-8"),
        (b"PK\x03\x04\x14\x00\x06\x00\xdf\xa4", "1:6: error: the file is not UTF-8"),
        (b"{\\rtf1\\ansi\nplayer p: x\\par}", "1:1: error: the file is rich text"),
    ],
)
def test_a_file_that_is_not_plain_text_gets_one_message(tmp_path, content, said):
    (tmp_path / "a.game").write_bytes(content)
    with pytest.raises(gamedsl.GameError, match=said) as caught:
        gamedsl.load(tmp_path / "a.game")
    assert len(caught.value.diagnostics) == 1


def test_a_comment_may_be_in_any_encoding(tmp_path):
    (tmp_path / "a.game").write_bytes("player p: x  # café\r\ncost p = x^2\r\n".encode("cp1252"))
    assert gamedsl.load(tmp_path / "a.game").model.digest == gamedsl.parse(ONE_PLAYER + "x^2").model.digest


def test_only_the_first_warnings_are_listed():
    warnings = gamedsl.parse(ONE_PLAYER + "x\n" + doubling("", "let a{new} = 1", 100)).warnings
    assert [len(warnings), warnings[-1].message] == [21, "there are more warnings than these 20"]


def test_an_action_that_is_only_taken_as_given_is_idle():
    (warning,) = gamedsl.parse("player p: x, y\nlet s = x + y\ncost p = fixed(s)*y").warnings
    assert warning.message == "the cost of `p` does not depend on its action `x`"


def test_names_pasted_from_a_paper_are_understood_or_matched():
    assert not gamedsl.parse("player p: x\nlet proﬁt = x - x^2\npayoff p = profit").warnings
    assert "Did you mean `x`?" in messages(ONE_PLAYER + "𝑥^2")


def test_a_shared_constraint_needs_no_name():
    texts = (ONE_PLAYER + f"x^2\nconstraint {who}: x >= 1" for who in ("all", "for all"))
    assert len({gamedsl.parse(text).model.digest for text in texts}) == 1
