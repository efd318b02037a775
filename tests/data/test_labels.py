import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cocolot.data.labels import build_mask, format_regions, read_boxes, read_labels
from cocolot.errors import CocolotError

CLEAN = "10,20,30,40\nnan,nan,nan,nan\n11.5,21,30,40\n"
BOXES = [[10, 20, 30, 40], [np.nan] * 4, [11.5, 21, 30, 40]]
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "no last newline": CLEAN.strip(),
    "header": "x,y,w,h\n" + CLEAN,
    "long header": "Left,Top,Width (px),Height (px)\n" + CLEAN,
    "other order": "w,h,x,y\n30,40,10,20\n0,0,0,0\n30,40,11.5,21\n",
    "corners": "x1,y1,x2,y2\n10,20,40,60\nnan,nan,nan,nan\n11.5,21,41.5,61\n",
    "NaN": CLEAN.replace("nan", "NaN"),
    "NAN": CLEAN.replace("nan", "NAN"),
    "zero box": CLEAN.replace("nan", "0"),
    "minus one": CLEAN.replace("nan", "-1"),
    "empty cells": CLEAN.replace("nan", ""),
    "code": CLEAN.replace("nan,nan,nan,nan", "0"),
    "polygons": "10,20,40,20,40,60,10,60\nnan,nan,nan,nan\n11.5,61,11.5,21,41.5,21,41.5,61\n",
    "polygons and boxes": "10,20,40,20,40,60,10,60\nnan,nan,nan,nan\n11.5,21,30,40\n",
    "named polygons": "x1,y1,x2,y2,x3,y3,x4,y4\n10,20,40,20,40,60,10,60\n0,0,0,0,0,0,0,0\n"
    "11.5,61,11.5,21,41.5,21,41.5,61\n",
    "tlp": "1,10,20,30,40,0\n2,5,5,5,5,1\n3,11.5,21,30,40,0\n",
    "shuffled frames": "frame,x,y,w,h\n2,11.5,21,30,40\n0,10,20,30,40\n1,0,0,0,0\n",
    "masks": "m10,20,30,40,0,1200\nm0,0,0,0,0\n11.5,21,30,40\n",
}


def read(tmp_path, text):
    (tmp_path / "labels.txt").write_bytes(text.encode())
    return read_boxes(tmp_path / "labels.txt")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    np.testing.assert_array_equal(read(tmp_path, FORMS[form]), BOXES)


@pytest.mark.parametrize(
    "row", ["1,2,3", "1,2,3,4,5", "1,2,3,4,5,6", "m1,2,3,4,5,8", "7", "1,2,x,4", "1,2,inf,4", "1,2,3,4e", "1,,3,4"]
)
def test_a_wrong_row_is_named_by_file_and_line(tmp_path, row):
    with pytest.raises(CocolotError, match=r"labels\.txt, line 5"):
        read(tmp_path, f"{CLEAN}\n{row}\n1,2,3,4\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no boxes"),
        ("x,y,w,h\n", "holds no boxes|line 1"),
        ("cx,cy,w,h\n1,2,3,4\n", "Name the box's columns"),
        ("frame,x,y,w,h\n0,1,2,3,4\n2,1,2,3,4\n", "line 3.*leave none out"),
        ("1,1,2,3,4\n2,1,2,3,4\n", "line 1.*5 columns"),
    ],
)
def test_an_unusable_file_is_rejected(tmp_path, text, cause):
    with pytest.raises(CocolotError, match=cause):
        read(tmp_path, text)


@given(arrays(bool, st.tuples(st.integers(1, 6), st.integers(1, 6))).filter(np.any))
def test_a_mask_gives_its_bounding_box(mask):
    edges = np.flatnonzero(np.diff(mask.ravel(), prepend=False))
    lengths = np.diff([0, *edges, mask.size])
    rows, columns = np.nonzero(mask)
    expected = [3 + columns.min(), 5 + rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1]
    assert build_mask([3, 5, *mask.shape[::-1], *lengths]).box.tolist() == expected


@pytest.mark.parametrize("later", ["m5,6,2,2,0,4", "m5,6,2,2," + "0,0," * 20 + "0,4"])
def test_a_short_first_mask_is_a_row_like_any_other(tmp_path, later):
    (tmp_path / "groundtruth.txt").write_text(f"m1,2,3,3,0,9\n{later}\n{later}\n")
    assert read_boxes(tmp_path / "groundtruth.txt").tolist() == [[1, 2, 3, 3], [5, 6, 2, 2], [5, 6, 2, 2]]


def test_each_kind_of_region_is_written_back_unchanged(tmp_path):
    lines = ["1,2,3.5,4", "5,0,10,5,5,10,0,5", "m1,2,3,3,1,8", "m0,0,0,0,0", "0,0,0,0", "nan,nan,nan,nan", "0", "1"]
    (tmp_path / "groundtruth.txt").write_text("\n".join(lines))
    labels = read_labels(tmp_path / "groundtruth.txt")
    assert format_regions(labels) == lines
    assert labels.visible.tolist() == [True] * 3 + [False] * 5
    assert np.flatnonzero(~labels.labelled).tolist() == [6]
    assert format_regions(labels.select_frames(slice(1, 3)).pad_unlabelled(3)) == [*lines[1:3], "0"]
    assert set(format_regions(labels.mark_absent(np.ones(8, bool)))) == {"nan,nan,nan,nan"}
