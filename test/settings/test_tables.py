import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocp_ros.settings import InputError
from ocp_ros.settings.tables import Table, read_table

FORMS = {
    "clean": "time,wind\n0,1.5\n0.25,-2e-3\n",
    "windows": "\ufeffTime,WIND\r\n0,1.5\r\n0.25,-2e-3",
    "european": "time;wind\n0;1,5\n0,25;-0,002\n",
    "quoted decimal commas": 'time,wind\n"0","1,5"\n"0,25","-0,002"\n',
    "tabs": "time\twind\n0\t1,5\n0,25\t-0,002\n",
    "spaces": "# time wind\n  0     1.5\n  0.25  -0.002\n",
    "trailing commas": "time, wind,\n0, 1.5,\n0.25, −0.002,\n,,\n",
    "titles": "Flight 3 of 12,\nAuthor,Bo\n\ntime,wind\n(s),m/s\n0,1.5\n\n# gust\n0.25,-0.002\n",
    "units in the names": "Time (s),wind [m/s^2]\n0,1.5\n0.25,-0.002\n",
    "sep line": "sep=;\ntime;wind\n0;1.5\n0.25;-0.002\n",
    "index and text": ',time,note,wind\n0,0,"calm, dry",1.5\n1,0.25,,-0.002\n',
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_numbers(tmp_path, text):
    (path := tmp_path / "table.csv").write_bytes(text.encode())
    assert read_table(path).columns(["time", "Wind"]).tolist() == [[0, 1.5], [0.25, -0.002]]


def table(text, **options):
    return Table("t.csv", text.split("\n"), **options)


def test_separators_in_names_do_not_matter():
    assert table("Wind X,x^0\n1,2").columns(["wind_x", "x0"]).tolist() == [[1, 2]]


def test_a_unit_that_needs_a_factor_is_not_overlooked():
    assert "time" not in table("time (ms),x\n1,2")


def test_one_column_with_decimal_commas():
    assert table("wind\n1,5\n2\n-0,25")["wind"].tolist() == [1.5, 2, -0.25]


def test_one_column_with_a_comma_after_each_cell():
    assert table("wind,\n1.5,\n-0.25,")["wind"].tolist() == [1.5, -0.25]


def test_a_file_with_no_header_takes_the_given_names():
    assert table("1,2\n3,4", names=["a", "b"])["b"].tolist() == [2, 4]


def test_gaps_are_nan_and_may_begin_in_the_first_row():
    read = table("a,b,c\n1,,\n2,NA,5\n3,4,6\n4,5,7")
    assert np.array_equal(read["b"], [np.nan, np.nan, 4, 5], equal_nan=True)
    assert dict(read).keys() == {"a", "b", "c"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
        ("1,2\n3,4", "no header"),
        ("aa,b\n1,2", "no column 'a'; did you mean 'aa'"),
        ("a,A\n1,2", "more than one column"),
        ("a,b\n1,2\n\nx,3", "line 4: a = 'x' is not a number"),
        ("a,b\n1,2\n#DIV/0!,3", "line 3: a = '#DIV/0!' is not a number"),
        ("a,b\n1,2\n,3", "line 3: a is empty"),
        ("a,b\n1,5,2,5", "separate the cells by semicolons"),
        ('a,b\n"1,234",2.5', "ambiguous"),
        ("a;b\n1.234;2,5", "ambiguous"),
        ("a,b\n" + "1" * 200_000, "not a table"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        table(text).columns(["a"])


def test_a_file_over_the_limit_is_refused(tmp_path):
    (path := tmp_path / "table.csv").write_text("a\n" + "1\n" * 100)
    with pytest.raises(InputError, match="the limit is 50"):
        read_table(path, max_bytes=50)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1, max_size=8),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", ".")]),
)
def test_any_numbers_come_back_exactly(rows, dialect):
    delimiter, point = dialect
    lines = [delimiter.join(map(str, row)).replace(".", point) for row in [("x", "y", "z"), *rows]]
    assert Table("t.csv", lines).columns("xyz").tolist() == list(map(list, rows))


@given(st.text('ab1.,;-e"\t\n #\0', max_size=60))
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        read = table(text)
        assert all(len(read[name]) == read.rows for name in read)
    except InputError as error:
        assert "\n" not in str(error)
