import numpy as np
import pytest

import gamedsl
from gamedsl import limits
from gamedsl.language.tables import TableError, read_table


@pytest.mark.parametrize(
    "text",
    [
        "name,cost\na,10\nb,17.5\nc,1025",
        "Firms, 2026\n\nname;Cost\na;10\nb;17,5\nc;1.025\n\n",
        "name\t COST \r\na\t10\r\n\t\r\nb\t17.5\r\nc\t1,025\r\n",
        'name,cost\n"a, Inc.",$10\nb,"$17.50"\nc,"$1,025.00"',
        "sep=;\nname;cost;;\na;10;;\nb;17,5;;\nc;1 025;;",
        "cost\n10\n17,5\n1025",
        "Cost\n\nname,cost\na,10\nb,17.5\nc,1.025e3\n\nSource: a survey",
        "name  cost\na   10\nb   17.5\nc  1025",
        "Costs,,\nid,2025,cost\n1,9,10\n2,9,17.5\n3,9,1025",
    ],
)
def test_a_column_however_it_was_saved(text):
    assert read_table(text, "cost").tolist() == [10, 17.5, 1025]


@pytest.mark.parametrize(
    "text",
    [
        "1,-2.5\n3,4",
        "1;−2,5\n3;4\n",
        "1 -2.5\n3 4",
        "Payoffs 2026\na,b\n1,-2.5\n3,4",
        ",left,right\nup,1,-2.5\ndown,3,4",
        ",a,b\n0,1,-2.5\n1,3,4",
        '"","a","b"\n"1",1,-2.5\n"2",3,4',
        ",0,1\n0,1,-2.5\n1,3,4",
        "firm,2025,2026\na,1,-2.5\nb,3,4",
        ",,\n,1,-2.5\n,3,4",
        "1,-2.5,\n\n3,4,\n",
        "# made by numpy\n1e0 -2.5e0\n3e0 4e0",
    ],
)
def test_a_matrix_however_it_was_saved(text):
    assert read_table(text).tolist() == [[1, -2.5], [3, 4]]


@pytest.mark.parametrize("text", ["1\n2\n3", "1,2,3", "c\n1\n2\n3", "a,1\nb,2\nc,3"])
def test_one_row_or_column_is_a_vector(text):
    assert read_table(text).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("text", "column", "cause"),
    [
        ("name,cost\na,1\nb,", "cost", "line 3 lacks a number"),
        ("name,cost\na,1\nb,n/a", "cost", "`n/a` on line 3"),
        ('name,cost\na,"1,234"', "cost", "decimal or thousands"),
        ("name;cost\na;1.234", "cost", "decimal or thousands"),
        ("name;cost\na;1.5\nb;2,5", "cost", "not a number"),
        ("name,cost\na,1\nb,17,5\nc,2\nd,3", "cost", "more cells"),
        ("name,cost\na,1\nb,2\nTotal,3", "cost", "sum up"),
        ("name,cost\na,1\n\nname,cost\nb,2", "cost", "`cost` on line 4"),
        ("name,cost,cost\na,1,2", "cost", "2 columns"),
        ("name,costs\na,1", "cost", "Did you mean `costs`"),
        ("1,2\n3", None, "one number or several"),
        ("1,2,3\n4,5\n6,7,8", None, "line 2 lacks"),
        (",2,3\n4,5,6\n7,8,9", None, "line 1 lacks"),
        ("1,x\n3,4", None, "`x` on line 1"),
        ("1,,3\n4,5,6", None, "line 1 lacks"),
        ("\ufffd1\n2\n3", None, "line 1 is not a number"),
        ("", None, "no numbers"),
    ],
)
def test_what_is_ambiguous_is_refused(text, column, cause):
    with pytest.raises(TableError, match=cause):
        read_table(text, column)


def test_data_is_found_beside_the_game(tmp_path):
    np.save(tmp_path / "A.npy", np.eye(2))
    np.save(tmp_path / "code.npy", np.array([print], object))
    (tmp_path / "a.game").write_text('param A = load("A.npy")\nplayer p: x\ncost p = trace(A)*x^2')
    assert gamedsl.load(tmp_path / "a.game").params["A"].tolist() == [[1, 0], [0, 1]]
    with pytest.raises(gamedsl.GameError, match="not an array of numbers"):
        gamedsl.load(tmp_path / "a.game", A=f'load("{tmp_path / "code.npy"}")')


def test_one_long_row_is_read():
    assert read_table(",".join(map(str, range(50_000)))).tolist() == list(range(50_000))


def loaded(folder, content, heading):
    (folder / "a.csv").write_bytes(content)
    return gamedsl.parse(f'param c = load("{folder / "a.csv"}", "{heading}")\nplayer p: x\ncost p = sum((x - c)^2)')


def test_labels_in_another_encoding_do_no_harm(tmp_path):
    assert loaded(tmp_path, "firm;cost\nBörse;1,5\nb;2".encode("cp1252"), "cost").params["c"].tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("text", "encoding", "heading"),
    [("cost\n1\n2", "utf-16", "cost"), ("cost\n1 €\n2 €", "cp1252", "cost"), ("Größe\n1\n2", "cp1252", "Größe")],
)
def test_an_encoding_that_matters_is_named_as_the_cause(tmp_path, text, encoding, heading):
    with pytest.raises(gamedsl.GameError, match="is not UTF-8"):
        loaded(tmp_path, text.encode(encoding), heading)


def test_a_table_with_too_many_lines_is_refused(tmp_path):
    with pytest.raises(gamedsl.GameError, match="limit of 2,000,000 lines"):
        loaded(tmp_path, b"cost\n" + b"1\n" * limits.TABLE_LINES, "cost")
