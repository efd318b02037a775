import numpy as np
import pytest

from cocolot.data.results import ResultQuery, read_results
from cocolot.data.trajectories import read_run
from cocolot.errors import CocolotError
from cocolot.measures.runs import REGION, START
from scored_runs import build_labels, build_run, write_run

LABELS = build_labels([1, 1, 0, 1])
SHORT = "20,20,20,20,1\n20,20,10,20,0.9\n50,40,10,10,0.1\n20,20,20,20,0.8\n"
ROWS = [f"{frame},1,{row},{int(frame != 2)}\n" for frame, row in enumerate(SHORT.split())]
HEADER = "frame,target,x,y,w,h,confidence,visible\n"
TABLES = {
    "ours": HEADER + "".join(ROWS),
    "ours with times": HEADER.replace("\n", ",time\n") + "".join(ROWS).replace("\n", ",0.04\n"),
    "ours with empty times": HEADER.replace("\n", ",time\n") + "".join(ROWS).replace("\n", ",\n"),
    "ours without a header": "".join(ROWS),
    "ours sorted otherwise": HEADER + "".join(reversed(ROWS)),
    "ours with a named target": HEADER + "".join(row.replace(",1,", ',"red, car",', 1) for row in ROWS),
    "short": "x,y,w,h,confidence\n" + SHORT,
    "short without a header": SHORT,
    "from a spreadsheet": "\ufeff"
    + ("X,Y,W,H,Score\n" + SHORT).replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "zero box": "x,y,w,h,confidence\n" + SHORT.replace("50,40,10,10", "0,0,0,0"),
    "NaN box": "x y w h confidence\n\n" + SHORT.replace("50,40,10,10", "NaN,NaN,NaN,NaN").replace(",", " "),
}


def read_table(tmp_path, text, target=None):
    (tmp_path / "seq.csv").write_bytes(text.encode())
    return read_run(tmp_path / "seq.csv", LABELS, target)


def read_values(tmp_path, text):
    (tmp_path / "seq_001.txt").write_text("1\n" + "20,20,20,20\n" * 3)
    (tmp_path / "seq_001_confidence.value").write_bytes(text.encode())
    return read_run(tmp_path / "seq_001.txt", LABELS).confidence[1:].tolist()


@pytest.mark.parametrize("form", TABLES)
def test_every_table_reads_as_the_clean_one(tmp_path, form):
    run = read_table(tmp_path, TABLES[form])
    assert run.overlap.tolist() == [1, 0.5, 0, 1]
    assert run.confidence.tolist() == [1, 0.9, 0.1, 0.8]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "".join(ROWS[:3]), "line 4: the file has 3 rows.*4 labelled"),
        (SHORT + "1,2,3,4,1\n", "line 5: the file has 5 rows"),
        (HEADER + "".join(ROWS).replace("0.9,", ""), "line 3.*7 columns"),
        (HEADER + "".join(ROWS).replace("0.9", ""), "line 3.*confidence"),
        (HEADER + "".join(ROWS).replace("50,40", "50,"), "line 4.*all of x,y,w,h"),
        (HEADER + "".join(ROWS).replace("0.9", "inf"), "line 3.*finite"),
        (HEADER + "".join(ROWS[:3] + ROWS[2:3]), "line 5.*each frame once"),
        (HEADER + "".join(ROWS) + "0,2,1,1,1,1,1,1\n", "holds the targets 1, 2"),
        ("x,y,w,h,belief\n" + SHORT, "none named 'confidence'"),
        (HEADER + "-,-,px,px,px,px,-,-\n" + "".join(ROWS), "line 2.*'px' is not a plain number"),
        ("", "0 rows"),
    ],
)
def test_a_wrong_table_is_rejected(tmp_path, text, cause):
    with pytest.raises(CocolotError, match=f"seq.csv.*{cause}"):
        read_table(tmp_path, text)


def test_a_target_is_picked_from_several(tmp_path):
    other = [f"{frame},2,20,20,5,20,1,1\n" for frame in range(4)]
    text = HEADER + "".join(a + b for a, b in zip(ROWS, other, strict=True))
    assert read_table(tmp_path, text, "2").overlap.tolist() == [0.25, 0.25, 0, 0.25]


def test_a_frame_number_is_not_taken_for_x(tmp_path):
    run = read_table(tmp_path, "".join(f"{frame},20,20,20,20\n" for frame in range(1, 5)))
    assert run.overlap.tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize(
    "text",
    [
        "\n0.9\n0.1\n0.8\n",
        "1\n0.9\n0.1\n0.8",
        "\ufeff\r\n0.9\r\n0.1\r\n0.8\r\n\r\n",
        "\n\n0.9\n\n0.1\n\n0.8\n\n",
        "1\n\n0.9\n0.1\n0.8\n",
        "NaN\n0.9\n0.1\n0.8\n",
        "confidence\n\n0.9\n0.1\n0.8\n",
        "confidence\n1\n0.9\n0.1\n0.8\n",
    ],
)
def test_confidences_stay_with_their_frames(tmp_path, text):
    assert read_values(tmp_path, text) == [0.9, 0.1, 0.8]


@pytest.mark.parametrize(
    "text", ["\n0.9\n0.1\n", "1\n0.9\n0.1\n", "\n0.9\n0.1\n0.8\n0.7\n", "\n0.9\n\n0.8\n", "", "\n1,2\n1\n1"]
)
def test_confidences_that_do_not_fit_are_rejected(tmp_path, text):
    with pytest.raises(CocolotError, match=r"confidence\.value, line \d"):
        read_values(tmp_path, text)


@pytest.mark.parametrize("suffix", [".txt", ".bin"])
def test_what_the_toolkit_writes_is_read_back(tmp_path, suffix):
    run = build_run(
        ["S", 0.5, "F", "-", "S", 1], [np.nan, 0.5, 0.1, np.nan, np.nan, 1], seconds=[1, 2, 3, np.nan, 4, 5]
    )
    write_run(tmp_path, run, suffix=suffix)
    ((read,),) = read_results(tmp_path, [ResultQuery(run.labels, "seq")])
    for name in ("boxes", "codes", "confidence", "seconds"):
        np.testing.assert_array_equal(getattr(read, name), getattr(run, name))


@pytest.mark.parametrize("suffix", [".txt", ".bin"])
def test_polygons_and_masks_become_their_boxes(tmp_path, suffix):
    from vot.region import Special
    from vot.region.io import write_trajectory
    from vot.region.shapes import Mask, Polygon

    pixels = np.zeros((9, 9), np.uint8)
    pixels[2:5, 3:7] = 1
    regions = [Special(1), Polygon([(1, 2), (5, 1), (6, 7), (2, 8)]), Mask(pixels, (10, 20)), Mask(0 * pixels)]
    write_trajectory(str(tmp_path / f"seq_001{suffix}"), regions)
    run = read_run(tmp_path / f"seq_001{suffix}", LABELS)
    np.testing.assert_array_equal(run.boxes[1:], [[1, 1, 5, 7], [13, 22, 4, 3], [np.nan] * 4])
    assert run.codes.tolist() == [START, REGION, REGION, REGION]


def test_damaged_short_and_doubled_trajectories_are_rejected(tmp_path):
    run = build_run(["S", 1, 1, 1])
    write_run(tmp_path, run, suffix=".bin")
    path = tmp_path / "seq/seq_001.bin"
    with pytest.raises(CocolotError, match="has 4 rows, and its sequence has 5"):
        read_run(path, build_labels([1] * 5))
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(CocolotError, match=r"truncated.*frame 3"):
        read_run(path, run.labels)
    write_run(tmp_path, run, suffix=".txt")
    with pytest.raises(CocolotError, match="both results"):
        read_results(tmp_path, [ResultQuery(run.labels, "seq")])
