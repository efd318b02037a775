from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from cocolot.data.cells import Cells
from cocolot.data.labels import format_regions, read_boxes, read_labels
from cocolot.data.trajectories import read_run
from cocolot.errors import CocolotError
from scored_runs import build_labels

NUMBERS = ["0", "1", "2", "20", "-3.5", "1e2", "0.30000000000000004", "nan"]
HEADERS = ["", "x,y,w,h\n", "x,y,w,h,confidence\n", "frame,target,x,y,w,h,confidence,visible\n"]


def tables(cells):
    rows = st.sampled_from([0, 1, 4, 4, 5, 6, 8]).flatmap(
        lambda n: st.lists(st.sampled_from(cells), min_size=n, max_size=n)
    )
    return st.lists(rows.map(",".join), max_size=4).map("\n".join)


@given(tables(NUMBERS))
def test_clean_files_read_as_they_do_through_the_general_reader(tmp_path_factory, text):
    plain, marked = (tmp_path_factory.getbasetemp() / name for name in ("plain.txt", "marked.txt"))
    plain.write_text(text)
    marked.write_text(text, "utf-8-sig")
    fast, general = Cells.read(plain), Cells.read(marked)
    np.testing.assert_array_equal(fast.parse_numbers(), general.parse_numbers())
    assert (fast.widths.tolist(), fast.lines.tolist()) == (general.widths.tolist(), general.lines.tolist())


@settings(max_examples=300)
@given(st.sampled_from(HEADERS), tables([*NUMBERS, "", "m4", "inf", "x", "1e999"]))
def test_any_table_gives_boxes_or_a_message(tmp_path_factory, header, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(header + text)
    with suppress(CocolotError):
        assert not np.isinf(read_boxes(path)).any()
    with suppress(CocolotError):
        run = read_run(path, build_labels([1] * max(len(text.split()), 1)))
        assert ((run.overlap >= 0) & (run.overlap <= 1)).all()


@given(
    st.lists(
        st.sampled_from(["m1,2,3,2,1,4", "m-1,0,0,0,0", "1,2,3,4", "0", "nan,nan,nan,nan", ""]), min_size=1
    ).filter(any)
)
def test_masks_read_as_they_do_through_the_general_reader(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "masks.txt"
    for encoding in ("utf-8", "utf-8-sig"):
        path.write_text("\n".join(lines), encoding)
        assert (Cells.read(path).values is None) == (encoding == "utf-8-sig")
        assert format_regions(read_labels(path)) == list(filter(None, lines))
