"""The rows, masks and log of `cocolot track`, mostly with the tracker that needs no weights."""

import json
from pathlib import Path

import numpy as np
import pytest

from cocolot import MultiTracker, Tracker
from cocolot.labelling import command
from cocolot.media.frame_result import FrameResult
from cocolot.media.frames import read_image
from cocolot.media.write.rows import format_csv_rows
from labelling_parts import draw_box_mask, write_masking_preset
from media_clips import (
    BOX,
    DEFAULT_ARGUMENTS,
    HOTSPOT,
    OUT,
    assert_true_boxes,
    format_box,
    get_true_box,
    read_track_rows,
    render_scene,
    render_scenes,
    run_track,
    save_image,
)


@pytest.mark.parametrize("source", ["a.mkv", "frames"])
def test_the_rows_are_the_api_s(source):
    assert run_track(source, *HOTSPOT, "--box", "10.125,20.5,12,11.75", "--out", OUT, "--log", "l.jsonl") == 0
    tracker, rows = Tracker("HotSpot"), read_track_rows(OUT)
    log = [json.loads(line) for line in Path("l.jsonl").read_text().splitlines()]
    assert_true_boxes(rows, range(10))
    for frame_index, (image, row, entry) in enumerate(zip(render_scenes(10), rows, log, strict=True)):
        result = tracker.update(image) if frame_index else tracker.init(image, (10.125, 20.5, 12, 11.75))
        assert list(map(float, row[2:8])) == pytest.approx(
            [*result.box, result.confidence, int(result.visible)], abs=1e-4
        )
        assert (entry.pop("frame"), entry.pop("target")) == (frame_index, "1")
        assert entry["decision"]["box"] == pytest.approx(result.box)
        assert frame_index == 0 or entry == json.loads(json.dumps(tracker.explain()))


def test_the_default_tracker_writes_the_api_s_boxes_and_masks():
    assert run_track("frames", "--box", BOX, "--end", 2, "--out", OUT, "--masks", "m", "--log", "l.jsonl") == 0
    tracker = MultiTracker(masks=True)
    results = [
        tracker.add("1", render_scene(0), get_true_box(0)),
        tracker.update(render_scene(1))["1"],
        tracker.update(render_scene(2))["1"],
    ]
    for frame_index, (row, result) in enumerate(zip(read_track_rows(OUT), results, strict=True)):
        assert list(map(float, row[2:6])) == pytest.approx(result.box, abs=0.01)
        assert result.mask.sum() > 72
        np.testing.assert_array_equal(read_image(f"m/1/{frame_index:08d}.png"), result.mask * 255)


def test_with_no_output_named_the_rows_alone_go_to_standard_output(capfd):
    assert run_track("a.mkv", *HOTSPOT, "--box", BOX) == 0
    OUT.write_text(capfd.readouterr().out)
    assert_true_boxes(read_track_rows(OUT), range(10))


@pytest.mark.parametrize(
    "arguments_text",
    [["--box", "10 20 12 12"], ["--box", "10\t20\t12\t12"], ["--box", 10, 20, 12, 12], ["--boxes", "b.csv"]],
)
def test_every_way_to_give_a_box_gives_the_same_track(arguments_text):
    Path("b.csv").write_bytes(b"\xef\xbb\xbfx,y,w,h\r\n10,20,12,12\r\n")
    assert (
        run_track("a.mkv", *DEFAULT_ARGUMENTS) == run_track("a.mkv", *HOTSPOT, *arguments_text, "--out", "u.csv") == 0
    )
    assert read_track_rows(Path("u.csv")) == read_track_rows(OUT)


@pytest.mark.parametrize("source", ["a.mkv", "frames"])
@pytest.mark.parametrize(("end", "frame_indices"), [(6, range(3, 7)), (3, [3]), (99, range(3, 10))])
def test_start_and_end_keep_the_source_s_numbers(source, end, frame_indices):
    assert (
        run_track(source, *HOTSPOT, "--box", format_box(get_true_box(3)), "--start", 3, "--end", end, "--out", OUT) == 0
    )
    assert_true_boxes(read_track_rows(OUT), frame_indices)


def test_each_target_starts_on_its_own_frame():
    Path("b.csv").write_text(f"frame,target,x,y,w,h\n1,=車,{format_box(get_true_box(1))}\n")
    late = f"late one={format_box(get_true_box(4, 1))}@4"
    assert run_track("a.mkv", *HOTSPOT, "--box", late, "--boxes", "b.csv", "--out", OUT) == 0
    assert_true_boxes([row for row in read_track_rows(OUT) if row[1] == "'=車"], range(1, 10))
    assert_true_boxes([row for row in read_track_rows(OUT) if row[1] == "late one"], range(4, 10), target=1)


def test_an_absent_target_has_a_csv_row_and_no_mot_row():
    save_image(Path("frames/5.png"), np.zeros_like(render_scene(0)))
    assert run_track("frames", *HOTSPOT, "--box", f"22={BOX}", "--out", OUT, "--mot", "m.txt") == 0
    rows = read_track_rows(OUT)
    assert "".join(row[7] for row in rows) == "1111101111"
    expected = [[str(int(row[0]) + 1), "22", *row[2:7], "-1", "-1", "-1"] for row in rows if row[7] == "1"]
    assert [line.split(",") for line in Path("m.txt").read_text().splitlines()] == expected


def test_masks_stay_in_their_folder_and_replace_an_earlier_run_s():
    arguments = ("a.mkv", *write_masking_preset(), "--box", f"../a={BOX}", "--masks", "m")
    assert run_track(*arguments) == 0
    Path("m/%2E.%2Fa/notes.txt").touch()
    assert "add --overwrite" in run_track(*arguments)
    assert run_track(*arguments, "--end", 1, "--overwrite") == 0
    assert sorted(path.name for path in Path("m/%2E.%2Fa").iterdir()) == ["00000000.png", "00000001.png", "notes.txt"]
    np.testing.assert_array_equal(read_image("m/%2E.%2Fa/00000000.png"), draw_box_mask(get_true_box(0)) * 255)


def test_the_tracker_s_options_reach_it(monkeypatch):
    received_options = {}
    monkeypatch.setattr(
        command, "MultiTracker", lambda name, **options: received_options.update(options) or MultiTracker(name)
    )
    options = ("--device", "cpu", "--precision", "float32", "--threads", 3, "--weights", "frames")
    assert run_track("a.mkv", *DEFAULT_ARGUMENTS, *options, "--overlay", "o.mp4") == 0
    assert received_options == {
        "masks": True,
        "device": "cpu",
        "precision": "float32",
        "threads": 3,
        "weights": Path("frames"),
    }


def test_a_formula_after_whitespace_is_escaped():
    result = Tracker("HotSpot").init(render_scene(0), get_true_box(0))
    assert format_csv_rows(FrameResult(0, render_scene(0), {" =1": result})).startswith("0,' =1,")
