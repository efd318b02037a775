"""The files that edits are saved in, and the commands that read them."""

import csv
import json
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from cocolot import Box
from cocolot.errors import CocolotError
from cocolot.exports.tracks import read_tracks
from cocolot.labelling.editing.target import Status
from edited_tracks import EditedTrack, write_drifting_track
from media_clips import (
    BOX,
    HOTSPOT,
    assert_true_boxes,
    get_true_box,
    read_track_rows,
    render_scenes,
    run_command,
    run_track,
    save_video,
)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("video") / "video.mp4", render_scenes(20))


def test_track_export_and_render_read_the_saved_files(video):
    with EditedTrack(video) as track:
        target_id = track.add_target(2)
        track.run_steps()
        track.editor.mark_absent(target_id, 8, 9)
        track.editor.set_box(target_id, 10, Box(*get_true_box(10)))
        track.editor.end_target(target_id, 15)
        track.editor.rename_target(target_id, 'red, "car"', "=vehicle")
        track.run_steps()
    assert run_track(video, "--boxes", "track.corrections.csv", "--out", "again.csv", *HOTSPOT) == 0
    rows = read_track_rows(Path("again.csv"))
    assert {row[1] for row in rows} == {'red, "car"'}
    assert_true_boxes([row for row in rows if row[7] == "1"], [*range(2, 8), *range(10, 16)])
    assert run_command("export", "track.csv", "--video", video, "--format", "coco", "--out", "labels") == 0
    labels = json.loads(Path("labels/annotations.json").read_text())
    assert (len(labels["annotations"]), labels["categories"][0]["name"]) == (12, "=vehicle")
    assert ",'=vehicle," in Path("track.csv").read_text()
    assert run_command("render", "track.csv", "--video", video, "--out", "overlay.mp4") == 0


def test_a_track_of_cocolot_track_opens_untouched_and_is_kept_on_the_first_change(video):
    correction = f"it={','.join(map(str, get_true_box(9)))}@9"
    assert run_track(video, "--box", f"it={BOX}", "--box", correction, "--out", "track.csv", *HOTSPOT) == 0
    Path("track.corrections.csv").write_text("the user's own file")
    original = Path("track.csv").read_text()
    with EditedTrack(video) as track:
        (target,) = track.file.targets
        assert Path("track.csv").read_text() == original
        track.editor.rename_target(target.id, "it", "car")
        track.editor.rename_target(target.id, "it", "bus")
    assert [row[:9] for row in csv.reader(Path("track.csv").read_text().splitlines())] == [
        *csv.reader(original.splitlines())
    ]
    assert {path.name: path.read_text() for path in Path().glob("*original*")} == {
        "track.original.csv": original,
        "track.corrections.original.csv": "the user's own file",
    }


def test_the_given_boxes_of_a_plain_track_are_fixed(video):
    confidences = [1, 0.9, 1, 1, 0.9, 1]
    lines = (f"{index};{BOX.replace(',', ';')};{value}\r\n" for index, value in enumerate(confidences))
    Path("track.csv").write_text("\ufeffFrame;X;Y;W;H;Confidence\r\n" + "".join(lines))
    with EditedTrack(video) as track:
        statuses = track.file.targets[0].rows["status"][:6]
    assert (statuses == Status.MANUAL).tolist() == [True, False, False, False, False, True]


def test_a_track_without_targets_opens_again(video):
    with EditedTrack(video) as track:
        track.editor.delete_target(track.add_target(0))
    with EditedTrack(video) as track:
        assert track.editor.targets == {}


def test_a_second_editor_is_refused_under_any_name(video):
    Path("link.csv").symlink_to("track.csv")
    with EditedTrack(video):
        for name in ("track.csv", "link.csv"):
            with pytest.raises(CocolotError, match="open in another"):
                EditedTrack(video, name)


def test_another_programs_change_is_never_overwritten(video):
    with EditedTrack(video) as track:
        target_id = track.add_target(0)
        write_drifting_track("track.csv", 20, ())
        expected = Path("track.csv").read_text()
        with pytest.raises(CocolotError, match="Another program has changed"):
            track.editor.delete_target(target_id)
        assert Path("track.csv").read_text() == expected and target_id in track.editor.targets


def test_a_full_disk_changes_nothing(video, monkeypatch):
    def fail_sync(_):
        raise OSError(28, "No space left on device")

    with EditedTrack(video) as track:
        target_id = track.add_target(0)
        contents = {path: path.read_bytes() for path in Path().iterdir()}
        monkeypatch.setattr(os, "fsync", fail_sync)
        with pytest.raises(CocolotError, match="No space left"):
            track.editor.mark_absent(target_id, 0, 5)
        assert {path: path.read_bytes() for path in Path().iterdir()} == contents
        assert (track.editor.version, track.editor.targets[target_id].list_frames().tolist()) == (1, [0])


def test_the_track_of_a_longer_video_is_refused(video):
    write_drifting_track("track.csv", 21, ())
    with pytest.raises(CocolotError, match="reaches frame 20"):
        EditedTrack(video)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a1 ,;\"'=#.\t\u00a0\u2028é", max_size=12))
@example("1 2 3 4 5 6 7 8 9 10 11")
@example("1;2;3;4;5;6;7;8;9;10;11")
@example("nan")
@example("'=1")
def test_a_name_is_refused_or_read_back(video, name):
    Path("track.csv").unlink(missing_ok=True)
    with EditedTrack(video) as track:
        target_id = track.add_target(0)
        try:
            track.editor.rename_target(target_id, name, name)
        except CocolotError as error:
            assert str(error).startswith("The name")
        target = track.editor.targets[target_id]
    (saved_track,) = read_tracks(Path("track.csv"))
    assert (saved_track.name, saved_track.class_name) == (target.name, target.class_name)
