"""`cocolot track` rejects bad arguments before it loads a network or changes a file."""

from pathlib import Path

import numpy as np
import pytest

from cocolot.geometry.frame import MAX_SIDE
from cocolot.labelling import command
from media_clips import BOX, DEFAULT_ARGUMENTS, OUT, run_track, save_directory


def read_all_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("arguments_text", "message"),
    [
        ("none.mp4 --box 1,2,3,4", "no file or directory named 'none.mp4'"),
        ("0 --box 1,2,3,4", "write camera:0"),
        ("empty.mp4 --box 1,2,3,4", "empty.mp4 is empty"),
        ("bare --box 1,2,3,4", "holds no frames"),
        ("wide --box 1,0,3,1", f"limit of {MAX_SIDE}"),
        ("a.mkv", "no screen to draw one on"),
        ("a.mkv --box 1,2,3,4 --show", "--show needs a screen"),
        ("a.mkv --box 1,2,3", "is not four numbers"),
        ("a.mkv --box nan,2,3,4", "is not finite"),
        ("a.mkv --box 1,2,0,4", "is empty"),
        ("a.mkv --box 1,2,3,4 --box 500,2,3,4@5", "outside the 128x96 frame"),
        ("a.mkv --boxes none.csv", "none.csv cannot be read"),
        ("a.mkv --box 1,2,3,4 --start 10", "Frame 10 is past the end of a.mkv, whose frames are 0 to 9"),
        ("frames --box 1,2,3,4 --start 10", "Frame 10 is past the end of frames, whose frames are 0 to 9"),
        ("a.mkv --box 1,2,3,4 --box 1,2,3,4@50", "Frame 50 is past the end"),
        ("a.mkv --box 1,2,3,4 --start 5 --end 4", "--end 4 is before --start 5"),
        ("a.mkv --box 1,2,3,4@2 --start 5", "on frame 2, before --start 5"),
        ("a.mkv --box 1,2,3,4@7 --end 5", "on frame 7, after --end 5"),
        ("a.mkv --box 1,2,3,4 --tracker Nope", "no preset or file named 'Nope'"),
        ("a.mkv --box 1,2,3,4 --fps 0", "is not a frame rate"),
        ("a.mkv --box 1,2,3,4 --out b.csv", "b.csv exists"),
        ("a.mkv --box 1,2,3,4 --out o.mp4", "--overlay makes a video"),
        ("a.mkv --box 1,2,3,4 --out x.json", "--log F.jsonl writes JSON Lines"),
        ("a.mkv --box 1,2,3,4 --out x.XML", "to_xml(...) converts the CSV"),
        ("a.mkv --box 1,2,3,4 --mot x.json", "--mot writes MOTChallenge text, not .json"),
        ("a.mkv --box 1,2,3,4 --overlay other/../a.mkv", "write over the input"),
        ("a.mkv --box 1,2,3,4 --overwrite --overlay other/../a.mkv", "write over the input"),
        ("a.mkv --box 1,2,3,4 --out other/../b.csv", "b.csv exists"),
        ("a.mkv --box 1,2,3,4 --overwrite --out b.csv --mot linked.csv", "--out and --mot both name"),
        ("a.mkv --box 1,2,3,4 --tracker bare/../child.toml --overwrite --out base.txt", "write over the input"),
        ("frames --box frames=1,2,3,4 --overwrite --masks other/..", "write over the input"),
        ("a.mkv --box 1,2,3,4 --out bare", "--out needs a file"),
        ("a.mkv --box 1,2,3,4 --out b.csv/t.csv", "b.csv is a file"),
        ("a.mkv --box 1,2,3,4 --masks b.csv", "b.csv is a file"),
        ("a.mkv --box 1,2,3,4 --overlay o.xyz", "is not a video's name"),
        ("a.mkv --box 1,2,3,4 --out ./new/l.jsonl", "--out and --log both name"),
        ("a.mkv --box 1,2,3,4 --overwrite --overlay frames/../a.mkv", "write over the input"),
        ("a.mkv --box 1,2,3,4 --overwrite --out soft.csv", "write over the input"),
        ("a.mkv --box 1,2,3,4 --overwrite --out hard.csv", "write over the input"),
        ("a.mkv --boxes b.csv --overwrite --out b.csv", "write over the input"),
        ("frames --box 1,2,3,4 --overwrite --out frames/3.png", "write over the input"),
        ("frames --box frames=1,2,3,4 --overwrite --masks .", "write over the input"),
    ],
)
def test_bad_input_is_refused_before_any_network_or_file(arguments_text, message, monkeypatch):
    monkeypatch.setattr(command, "MultiTracker", None)
    Path("empty.mp4").touch()
    Path("bare").mkdir()
    Path("b.csv").write_text(BOX)
    Path("linked.csv").hardlink_to("b.csv")
    Path("base.txt").write_text('extends = "HotSpot"')
    Path("child.toml").write_text('extends = "base.txt"')
    Path("soft.csv").symlink_to("a.mkv")
    Path("hard.csv").hardlink_to("a.mkv")
    save_directory(Path("wide"), [np.zeros((1, MAX_SIDE + 1), np.uint8)])
    before = read_all_files()
    assert message in run_track(*arguments_text.split(), "--log", "new/l.jsonl")
    assert read_all_files() == before


@pytest.mark.parametrize(
    ("arguments_text", "message"),
    [("--masks m", "HotSpot makes no masks"), ("--threads 0", "threads"), ("--weights w", "weights")],
)
def test_a_tracker_that_cannot_start_leaves_old_output_alone(arguments_text, message):
    OUT.write_text("old")
    before = read_all_files()
    assert message in run_track("a.mkv", *DEFAULT_ARGUMENTS, "--overwrite", *arguments_text.split())
    assert read_all_files() == before


@pytest.mark.parametrize(
    "arguments_text",
    [
        "rtps://me:secret@127.0.0.1/secret?key=secret",
        "rtsp:/me:secret@127.0.0.1/secret",
        "rtsp//me:secret@127.0.0.1/secret",
        "me:secret@127.0.0.1/secret",
        "a.mkv --overlay rtmp://me:secret@127.0.0.1/secret",
        "a.mkv --boxes=http://127.0.0.1/secret.csv",
        "a.mkv rtsp://me:secret@127.0.0.1/",
    ],
)
def test_no_error_holds_more_of_a_url_than_its_host(arguments_text):
    message = run_track(*arguments_text.split(), *DEFAULT_ARGUMENTS)
    assert message.startswith("cocolot: ") and "secret" not in message and "me:" not in message
