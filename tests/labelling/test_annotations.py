"""Corrections, marks, prompts, times and both directions, through `cocolot track`."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from cocolot import Box, Result
from cocolot.labelling.directions import DirectionSelector
from cocolot.labelling.tracks import track_video
from cocolot.media import reverse
from cocolot.media.frames import Source, read_frames, read_image
from cocolot.media.targets import Annotation
from labelling_parts import draw_box_mask, write_masking_preset
from media_clips import (
    BOX,
    HOTSPOT,
    assert_true_boxes,
    get_true_box,
    launch_track,
    read_track_rows,
    render_scene,
    render_scenes,
    run_track,
    save_directory,
    save_image,
    save_video,
)

OUT = Path("t.csv")


def format_box_option(frame_index, name="it", target=0):
    return f"--box={name}={','.join(map(str, get_true_box(frame_index, target)))}@{frame_index}"


def save_lossless_video(images, name="a.mkv", **options):
    return save_video(Path(name), images, "ffv1", "bgr0", **options)


def render_drift_scenes():
    """The target is occluded on frames 10 and 11, when a distractor appears beside it and then stays there."""
    images = render_scenes(30)
    for frame_index, image in enumerate(images):
        image[:] = (50, 40, 30)
        x, y, w, h = get_true_box(frame_index)
        if frame_index not in (10, 11):
            image[y : y + h, x : x + w] = 250
        if frame_index >= 10:
            image[38:50, 28:40] = 250
    return images


@pytest.mark.parametrize("options", [[], ["--bidirectional"]])
def test_a_correction_keeps_the_name_and_repairs_the_frames_before_it(options):
    save_lossless_video(render_drift_scenes())
    assert run_track("a.mkv", *HOTSPOT, format_box_option(0), "--out", "drift.csv") == 0
    assert float(read_track_rows(Path("drift.csv"))[20][3]) == pytest.approx(38, abs=2)
    arguments = format_box_option(24), format_box_option(0), "--out", OUT, "--log", "l.jsonl", "--masks", "m"
    assert run_track("a.mkv", *write_masking_preset(), *arguments, "--overlay", "o.mp4", *options) == 0
    rows, good_indices = read_track_rows(OUT), [*range(10), *range(12, 30)]
    assert [row[:2] for row in rows] == [[str(index), "it"] for index in range(30)]
    assert_true_boxes([rows[index] for index in good_indices], good_indices)
    log, overlay = Path("l.jsonl").read_text().splitlines(), list(read_frames("o.mp4"))
    assert json.loads(log[20])["decision"]["box"] == pytest.approx(get_true_box(20), abs=1.5)
    assert (read_image("m/it/00000020.png") * draw_box_mask(get_true_box(20)) > 0).sum() > 120
    assert overlay[5][46, 34].max() < 99 < overlay[20][46, 34].min() and len(overlay) == 30


def test_a_correction_tracks_back_only_to_the_last_good_frames(monkeypatch):
    save_directory(Path("frames"), render_scenes(40))
    revisited_indices = []
    add_frame = DirectionSelector.add_frame
    monkeypatch.setattr(
        DirectionSelector, "add_frame", lambda *values: revisited_indices.append(values[1]) or add_frame(*values)
    )
    annotations = [Annotation("it", index, Box(*get_true_box(index))) for index in (0, 30)]
    assert [item.frame_index for item in track_video("frames", annotations, preset="HotSpot")] == list(range(40))
    assert revisited_indices == [29, 28, 27]


def test_a_pipe_takes_corrections_forward_only_and_rejects_bidirectional():
    data = save_lossless_video(render_drift_scenes()).read_bytes()
    arguments = "-", *HOTSPOT, format_box_option(0), format_box_option(24), "--out", OUT
    with launch_track(*arguments, "--bidirectional", stdin=subprocess.PIPE) as process:
        assert b"Standard input cannot seek, which --bidirectional needs" in process.communicate(data)[1]
    assert process.returncode == 1 and not OUT.exists()
    with launch_track(*arguments, "--end", "1.08s", stdin=subprocess.PIPE) as process:
        process.communicate(data)
    assert_true_boxes(read_track_rows(OUT)[24:], range(24, 28))


@pytest.mark.parametrize("source", ["a.mp4", "a.ts", "frames"])
def test_bidirectional_rows_are_in_frame_order_from_the_start(source, monkeypatch):
    monkeypatch.setattr(reverse, "MAX_CHUNK_BYTES", 7 * render_scene(0).nbytes)
    (save_directory if source == "frames" else save_video)(Path(source), render_scenes(40))
    boxes = format_box_option(30), format_box_option(9, "other", 1), format_box_option(30, "other", 1)
    assert run_track(source, *HOTSPOT, *boxes, "--bidirectional", "--out", OUT) == 0
    rows = read_track_rows(OUT)
    assert [row[1] for row in rows] == ["it", "other"] * 40
    assert_true_boxes(rows[::2], range(40))
    assert_true_boxes(rows[1::2], range(40), target=1)


def test_reading_backward_skips_missing_frames(monkeypatch):
    monkeypatch.setattr(reverse, "MIN_CHUNK_FRAME_COUNT", 2)
    save_directory(Path("frames"), render_scenes(20))
    for frame_index in range(4, 8):
        Path(f"frames/{frame_index}.png").unlink()
    frames = list(reverse.read_frames_backward(Source("frames"), 1, 10, 1))
    assert [frame_index for frame_index, _ in frames] == [9, 8, 3, 2, 1]
    assert all(np.array_equal(image, render_scene(frame_index)) for frame_index, image in frames)


@pytest.mark.parametrize(
    ("agreements", "differences", "expected"),
    [
        ("0000", [-0.8, -0.8, 0.8, 0.8], [2, 3]),
        ("1000", [-0.5, -0.1, -0.1, -0.1], [1, 2, 3]),
        ("0001", [0.1, 0.1, 0.1, 0.5], [3]),
        ("10101", [0.0, 0.7, 0.0, -0.7, 0.0], [1]),
    ],
)
def test_the_direction_changes_where_the_tracks_agree_or_else_by_predicted_iou(agreements, differences, expected):
    selector = DirectionSelector()
    for frame_index in reversed(range(len(differences))):
        backward = Result(Box(0 if agreements[frame_index] == "1" else 50, 0, 9, 9), 1.0, True)
        selector.add_frame(frame_index, Result(Box(0, 0, 9, 9), 1.0, True), backward, differences[frame_index])
    assert [index for index in selector.list_backward_frames() if differences[index]] == expected


@pytest.mark.parametrize("use_table", [False, True])
def test_marks_hold_in_both_directions(use_table):
    save_lossless_video(render_scenes(12))
    Path("b.csv").write_text(
        f"frame,target,x,y,w,h,mark\n4,it,,,,,Absent\n0,it,{BOX},\n7,it,24,20,12,12,\n9,it,,,,,end\n"
    )
    options = [format_box_option(0), "--absent", "it@4", format_box_option(7), "--ends", "0.36s"]
    arguments = ["--boxes", "b.csv"] if use_table else options
    assert run_track("a.mkv", *HOTSPOT, *arguments, "--bidirectional", "--out", OUT) == 0
    rows = read_track_rows(OUT)
    assert "".join(row[7] for row in rows) == "1111000111" and rows[5][2:7] == [*rows[3][2:6], "0"]
    assert run_track("a.mkv", *HOTSPOT, "--boxes", OUT, "--out", "again.csv") == 0
    assert [row[:6] + row[7:] for row in read_track_rows(Path("again.csv"))[:10]] == [r[:6] + r[7:] for r in rows]


def test_held_rows_are_written_if_the_source_is_corrupt():
    save_directory(Path("frames"), render_scenes(10))
    Path("frames/7.png").write_bytes(b"\x89PNG")
    message = run_track("frames", *HOTSPOT, format_box_option(0), format_box_option(9), "--out", OUT)
    assert "Frames 0 to 6 are written" in message
    assert_true_boxes(read_track_rows(OUT), range(7))


def test_times_are_true_for_a_variable_rate():
    save_video(Path("a.mp4"), render_scenes(8), timestamps=[0, 1, 2, 10, 11, 30, 31, 50])
    box = "--box=" + ",".join(map(str, get_true_box(3))) + "@420ms"
    assert run_track("a.mp4", *HOTSPOT, box, "--start", "0.4s", "--end", "0:01.9", "--out", OUT) == 0
    assert_true_boxes(rows := read_track_rows(OUT), range(3, 7))
    assert [row[8] for row in rows] == ["0.4", "0.44", "1.2", "1.24"]


def test_images_have_times_only_with_a_frame_rate():
    save_directory(Path("frames"), render_scenes(5))
    arguments = "frames", *HOTSPOT, "--box", BOX, "--out", OUT, "--overwrite"
    assert "have no times. Add --fps" in run_track(*arguments, "--end", "0.2s")
    assert run_track(*arguments) == 0 and {row[8] for row in read_track_rows(OUT)} == {""}
    assert run_track(*arguments, "--end", "0.2s", "--fps", 10) == 0
    assert [row[8] for row in read_track_rows(OUT)] == ["0", "0.1", "0.2"]


def test_points_and_a_mask_file_start_targets():
    save_lossless_video(render_scenes(6))
    save_image(Path("a=b@2.png"), draw_box_mask(get_true_box(2, 1))[..., None] * np.uint8([128, 0, 0]))
    points = "--point", "12,22", "--point", "18,28", "--negative-point", "60,60"
    assert run_track("a.mkv", *write_masking_preset(), *points, "--mask-file", "m=a=b@2.png@2", "--out", OUT) == 0
    assert_true_boxes([row for row in read_track_rows(OUT) if row[1] == "1"], range(6))
    assert_true_boxes([row for row in read_track_rows(OUT) if row[1] != "1"], range(2, 6), target=1)


def test_a_saved_target_is_found_in_another_video():
    save_lossless_video(render_scenes(4))
    assert run_track("a.mkv", *HOTSPOT, format_box_option(0), "--ends", 2, "--save-targets", "saved") == 0
    images = np.full((3, 192, 256, 3), 40, np.uint8)
    images[1:, 150:174, 200:224] = 230
    save_lossless_video(images, "b.mkv")
    assert run_track("b.mkv", *HOTSPOT, "--find", "it=saved/it.safetensors", "--out", OUT) == 0
    rows = read_track_rows(OUT)
    assert [row[7] for row in rows] == ["0", "1", "1"]
    assert list(map(float, rows[2][2:6])) == pytest.approx([200, 150, 24, 24], abs=2)


@pytest.mark.parametrize(
    ("arguments_text", "message"),
    [
        ("--box it=1,2,3,4 --box it=5,6,7,8", "'it' is used twice on frame 0"),
        ("--box it=1,2,3,4 --point it=5,6", "'it' is used twice on frame 0"),
        ("--box it=1,2,3,4 --absent other@2", "names no target with a box. Name one of: it"),
        ("--box it=1,2,3,4 --ends it@1 --box it=1,2,3,4@3", "ends on frame 1"),
        ("--box 1,2,3,4@9s", "past the end"),
        ("--box 1,2,3,4@1:75", "is not a frame number"),
        ("--box 1,2,3,4 --start -1", "is not a frame number"),
        ("--box 1,2,3,4 --bidirectional --drop", "Remove --drop"),
        ("--box 1,2,3,4 --point 5,6@2", "needs a segmenter"),
        ("--point 5", "is not two numbers"),
        ("--point 500,6@2", "lies outside the 128x96 frame"),
        ("--negative-point 5,6", "no point on the target"),
        ("--mask-file none.png", "no file named 'none.png'"),
        ("--mask-file small.png@2", "The mask has shape"),
        ("--mask-file colors.png", "not binary"),
        ("--find small.png", "not a saved target"),
    ],
)
def test_bad_annotations_are_rejected_before_any_file_is_written(arguments_text, message):
    save_lossless_video(render_scenes(4))
    save_image(Path("small.png"), np.full((9, 9), 255, np.uint8))
    save_image(Path("colors.png"), render_scene(0))
    assert message in run_track("a.mkv", *HOTSPOT, *arguments_text.split(), "--out", "new/t.csv")
    assert not Path("new").exists()
