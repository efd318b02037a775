"""Saved tracks as users edit them, bad input, and what an export may replace."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas
import pytest

from cocolot.exports.tracks import read_tracks
from cocolot.media.write.guard import claim_outputs
from media_clips import BOX, HOTSPOT, render_scenes, run_command, run_track, save_directory, save_image, save_video
from saved_tracks import HEADER, read_tree, run_export, run_render, save_track

ROW = "1,car,5,5,9,9,1,1"


def describe_tracks():
    return [
        (track.name, track.frame_indices.tolist(), track.boxes.tolist(), track.visible.tolist())
        for track in read_tracks(Path("track.csv"))
    ]


def test_a_new_track_is_exported():
    assert run_track("video.mp4", *HOTSPOT, "--box", f"-a={BOX}", "--out", "track.csv", "--overwrite") == 0
    assert run_export("trajectory", "out.csv") == 0
    table = pandas.read_csv("out.csv")
    assert set(table.target) == {"'-a"} and table.speed.mean() == pytest.approx(50, abs=3)


def test_the_rows_of_releases_up_to_0_2_1_are_read():
    save_track(["0,'-a,10,20,12,12,1,1", "0,NA,1,2,3,4,1,1", '0,"1,5",1,2,3,4,1,1', "1,'-a,12.5,20,12,12,0.0312,0"])
    assert describe_tracks() == [
        ("-a", [0, 1], [[10, 20, 12, 12], [12.5, 20, 12, 12]], [True, False]),
        ("NA", [0], [[1, 2, 3, 4]], [True]),
        ("1,5", [0], [[1, 2, 3, 4]], [True]),
    ]


@pytest.mark.parametrize(
    "resave",
    [
        lambda text, table: "\ufeffMy title\r\n\r\n" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text, table: text.replace(HEADER, HEADER.upper()).replace("\n5,", "\n,,,,,,,\n5,"),
        lambda text, table: table.astype({"visible": bool}).assign(time=0.5).to_csv(),
        lambda text, table: table.sort_values(["target", "frame"], ascending=False).iloc[:, ::-1].to_csv(sep="\t"),
    ],
)
def test_a_resaved_track_reads_the_same(resave):
    expected = describe_tracks()
    Path("track.csv").write_bytes(resave(Path("track.csv").read_text(), pandas.read_csv("track.csv")).encode())
    assert describe_tracks() == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no rows"),
        ([ROW, "2,car,5,5,9"], "line 3.*needs the 8 columns"),
        ([ROW, ROW], "line 3.*another row on this frame"),
        ([ROW, "2,Car,5,5,9,9,1,1"], "'Car' and 'car'"),
        (["1,\xe9,5,5,9,9,1,1", "2,e\u0301,5,5,9,9,1,1"], "read alike"),
        ([ROW, "2,,5,5,9,9,1,1"], "line 3.*target's name"),
        ([ROW, "2.5,car,5,5,9,9,1,1"], "line 3.*integer >= 0"),
        ([ROW, "2,car,5,5,0,9,1,1"], "line 3.*w > 0"),
        ([ROW, "2,car,5,5,9,9,1,2"], "line 3.*0 or 1"),
        ([ROW, "2,c\x07r,5,5,9,9,1,1"], "not plain text"),
        ([ROW, "10,car,5,5,9,9,1,1"], "reaches frame 10.*frames 0 to 9"),
        (["1000,car,5,5,9,9,1,1"], "reaches frame 1000"),
        ([ROW, "2,car,500,5,9,9,1,1"], "frame 2 is outside the 128x96"),
    ],
)
def test_bad_rows_are_rejected(rows, message):
    save_track(rows)
    assert re.search(message, run_export("coco", "out"))
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("voc out", "must be one of coco"),
        ("coco out.json", "directory's name"),
        ("cvat out.csv", "ends in .xml"),
        ("trajectory track.csv --overwrite", "write over the input"),
        ("trajectory out.csv --scale 0", "> 0"),
        ("yolo out --scale 2", "applies to --format trajectory"),
        ("yolo . --overwrite", "write over the input"),
        ("yolo masks/car --masks masks --overwrite", "write over the input"),
        ("yolo masks", "exists"),
        ("yolo out --masks masks/car", "00000001.png is missing"),
        ("yolo out --class van=a", "targets are car, bus"),
        ("yolo out --class a --class b", "contradicts"),
        ("yolo out --class car=", "not plain text"),
        ("yolo out --class-names a,b", "lacks object"),
        ("yolo out --fps 10", "has its own times"),
        ("yolo out --video camera:0", "not a file or a directory"),
    ],
)
def test_bad_arguments_change_nothing(arguments, message):
    expected = read_tree()
    assert message in run_export(*arguments.split())
    assert read_tree() == expected


@pytest.mark.parametrize(
    "run",
    [
        lambda *options: run_export("yolo", "out", *options),
        lambda *options: run_export("cvat", "out.xml", *options),
        lambda *options: run_render("out.mp4", *options),
    ],
)
def test_a_late_failure_keeps_the_earlier_output(run):
    assert run() == 0
    save_image(Path("masks/bus/00000008.png"), np.ones((4, 4), np.uint8))
    expected = read_tree()
    assert "is 4x4, but the video is 128x96" in run("--masks", "masks", "--overwrite")
    assert read_tree() == expected


def test_overwriting_removes_only_the_earlier_export():
    assert run_export("yolo", "out") == 0
    Path("out/images/mine.jpg").write_text("mine")
    save_track([ROW])
    with claim_outputs([], [Path("out")], overwrite=True):
        assert "another run" in run_export("coco", "out", "--overwrite")
    assert run_export("coco", "out", "--overwrite") == 0
    names = sorted(path.name for path in Path("out").rglob("[!.]*"))
    assert names == ["annotations.json", "images", "mine.jpg", "video_000001.jpg"]


def test_an_export_does_not_replace_the_frames_that_it_reads():
    assert run_export("mot", "out") == 0
    expected = read_tree()
    assert "write over the input" in run_export("mot", "out", "--overwrite", video="out/img1")
    assert read_tree() == expected


def test_missing_files_and_damage_matter_only_on_tracked_frames():
    (save_directory(Path("frames"), render_scenes(10)) / "4.png").unlink()
    assert "frame 4, whose file is missing" in run_export("coco", "out", video="frames")
    data = save_video(Path("cut.mkv"), render_scenes(30, noise=60), "mjpeg", "yuvj420p").read_bytes()
    Path("cut.mkv").write_bytes(data[: len(data) * 2 // 3])
    assert run_export("coco", "out", video="cut.mkv") == 0
    assert "truncated or corrupt" in run_render("out.mp4", video="cut.mkv")


def test_the_examples_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/exporting.md").read_text("utf-8")
    for command in "".join(re.findall("```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        assert run_command(*shlex.split(command)[1:]) == 0
    for example in re.findall("```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert all(Path(name).exists() for name in ("labels/data.yaml", "blurred.mp4", "labels.xml"))
