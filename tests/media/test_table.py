import pytest
from hypothesis import given
from hypothesis import strategies as st

from cocolot import CocolotError
from cocolot.media.read.table import parse_number, read_table

ROWS = [["1.5", "2", "3", "4"], ["5", "6", "7", "8"]]
HEADER = ["x", "y", "w", "h"]


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv")

    return read_text


@pytest.mark.parametrize(
    ("text", "header", "lines"),
    [
        ("1.5,2,3,4\n5,6,7,8", None, [1, 2]),
        ("\ufeff1.5, 2, 3, 4\r\n\r\n5, 6, 7, 8\r\n\r\n", None, [1, 3]),
        ("1.5\t2\t3\t4\r5,6,7,8\r", None, [1, 2]),
        ("  1.5   2  3 4 \n5 6 7 8\n", None, [1, 2]),
        ("(1.5, 2, 3, 4)\n[5, 6, 7, 8]\n", None, [1, 2]),
        ("sep=;\nx;y;w;h\n1,5;2;3;4\n5;6;7;8\n", HEADER, [3, 4]),
        ('"x","y","w","h"\n"1,5","2","3","4"\n5,6,7,8\n', HEADER, [2, 3]),
        ("Boxes for video 3\n\nx,y,w,h\n1.5,2,3,4\n5,6,7,8\n", HEADER, [4, 5]),
        ("Boxes for the clip\n1.5,2,3,4\n5,6,7,8\n", None, [2, 3]),
        ("Boxes,,,\n,,,\n1.5,2,3,4\n5,6,7,8\n,,,\n", None, [3, 4]),
        ("# x y w h\n1.5 2 3 4\n# the second\n5 6 7 8\n", HEADER, [2, 4]),
        (",x,y,w,h,\n,1.5,2,3,4,\n,5,6,7,8,\n", HEADER, [2, 3]),
    ],
)
def test_every_way_of_saving_gives_the_same_cells(read_text, text, header, lines):
    table = read_text(text)
    assert (table.header, table.rows, table.line_numbers) == (header, ROWS, lines)


def test_missing_values_keep_their_rows(read_text):
    assert read_text("NA,N/A,null,NaN\n,,,\n1,2,3,4\n").rows == [["nan"] * 4, [""] * 4, ["1", "2", "3", "4"]]


def test_a_mistyped_first_row_is_not_taken_for_a_header(read_text):
    assert read_text("1O,2O,3O,4O\n1,2,3,4\n").line_numbers == [1, 2]
    assert read_text("name,x,y,w,h\ncar,,,,\nbus,1,2,3,4\n").line_numbers == [2, 3]


def test_a_header_may_be_wider_than_its_rows(read_text):
    assert read_text("x1,y1,x2,y2,frame\n1,2,3,4\n").header == ["x1", "y1", "x2", "y2", "frame"]


def test_a_comma_that_may_mark_thousands_is_not_guessed(read_text):
    with pytest.raises(CocolotError, match="line 1: '1,234' is not a plain number"):
        parse_number(read_text("1,234;2;3;4\n").rows[0][0], "line 1")
    assert read_text("1,234;2,5;3;4\n").rows == [["1.234", "2.5", "3", "4"]]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused_by_name(read_text, encoding):
    with pytest.raises(CocolotError, match="UTF-8"):
        read_text("vélo,1,2,3,4\n", encoding)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(CocolotError, match=r"none\.csv cannot be read"):
        read_table(tmp_path / "none.csv")


@given(
    st.lists(st.lists(st.floats(-1e20, 1e20), min_size=4, max_size=4), min_size=1, max_size=5),
    st.sampled_from([",", ", ", ";", "\t", " ", "  ", ",\t"]),
    st.booleans(),
)
def test_numbers_come_back_as_written(tmp_path_factory, rows, separator, has_header):
    path = tmp_path_factory.mktemp("table") / "t.txt"
    path.write_text("\n".join(separator.join(map(str, row)) for row in [HEADER] * has_header + rows))
    table = read_table(path)
    assert [[parse_number(cell, "") for cell in row] for row in table.rows] == rows
    assert table.header == (HEADER if has_header else None)
