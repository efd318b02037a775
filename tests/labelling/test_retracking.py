"""Which frames an edit tracks again, and what they then hold."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cocolot import Box
from cocolot.errors import CocolotError
from cocolot.labelling.editing import runner
from cocolot.labelling.editing.target import Direction, Status
from edited_tracks import EditedTrack, write_drifting_track
from media_clips import (
    BOX,
    HOTSPOT,
    get_true_box,
    read_track_rows,
    render_scenes,
    run_track,
    save_directory,
    save_video,
)

FRAME_COUNT = 60


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("video") / "video.mp4", render_scenes(FRAME_COUNT))


def test_a_new_target_gets_the_rows_of_cocolot_track(video):
    with EditedTrack(video) as track:
        track.add_target(0)
        assert track.track_frames() == list(range(1, FRAME_COUNT))
    assert run_track(video, "--box", f"target 1={BOX}", "--out", "expected.csv", *HOTSPOT) == 0
    rows = [line.split(",")[:9] for line in Path("track.csv").read_text().splitlines()[1:]]
    assert rows == read_track_rows(Path("expected.csv"))


def test_a_correction_tracks_only_the_drift_and_the_frames_that_confirm_its_ends(video):
    write_drifting_track("track.csv", FRAME_COUNT, range(20, 30))
    with EditedTrack(video) as track:
        (target_id,) = track.editor.targets
        assert track.track_frames() == []
        track.editor.set_box(target_id, 25, Box(*get_true_box(25)))
        assert track.track_frames() == [*range(24, 16, -1), *range(26, 40)]
        track.assert_on_square(target_id, range(FRAME_COUNT))
        confidences = track.editor.targets[target_id].rows["confidence"]
        assert set(confidences[[*range(17), *range(40, FRAME_COUNT)]]) == {0.9}


def test_a_pass_stops_at_fixed_rows_and_at_the_last_row(video):
    write_drifting_track("track.csv", 40, range(40))
    with EditedTrack(video) as track:
        (target_id,) = track.editor.targets
        track.editor.accept_rows(target_id, 10, 14)
        track.editor.set_box(target_id, 20, Box(*get_true_box(20)))
        assert sorted(track.track_frames()) == [*range(15, 20), *range(21, 40)]
        track.assert_on_square(target_id, range(15), square=1)
        track.assert_on_square(target_id, range(20, 40))
        assert track.editor.targets[target_id].list_frames()[-1] == 39


def test_an_absent_range_is_skipped_and_a_box_inside_ends_it(video):
    write_drifting_track("track.csv", FRAME_COUNT, range(20, 25))
    with EditedTrack(video) as track:
        (target_id,) = track.editor.targets
        track.editor.mark_absent(target_id, 20, 22)
        assert track.track_frames()[0] == 23
        track.assert_on_square(target_id, [*range(20), *range(24, FRAME_COUNT)])
        track.editor.mark_absent(target_id, 40, 50)
        track.editor.set_box(target_id, 45, Box(*get_true_box(45)))
        track.run_steps()
        visible = track.editor.targets[target_id].rows["visible"]
        assert set(np.flatnonzero(~visible)) - {23} == {20, 21, 22, *range(40, 45)}


def test_passes_merge_and_keep_their_trackers_through_a_stop(video, monkeypatch):
    prompts, apply_prompt = [], runner.apply_prompt
    monkeypatch.setattr(runner, "apply_prompt", lambda *values: prompts.append(values[1]) or apply_prompt(*values))
    with EditedTrack(video) as track:
        first_id = track.add_target(0)
        track.run_steps(10)
        second_id = track.add_target(5, square=1)
        steps = track.run_steps(7)
        assert [(step.frame_index, len(step.prompts)) for step in steps][4:] == [(10, 1), (11, 2), (12, 2)]
        track.scheduler.stop_passes()
        assert track.track_frames() == []
        track.scheduler.resume_passes()
        assert track.track_frames() == list(range(13, FRAME_COUNT))
        assert [prompt.frame_index for prompt in prompts] == [0, 5]
        track.assert_on_square(first_id, range(FRAME_COUNT))
        track.assert_on_square(second_id, range(5, FRAME_COUNT), square=1)


def test_unfinished_passes_continue_from_the_file(video):
    with EditedTrack(video) as track:
        track.editor.extend_target(track.add_target(30), Direction.BACKWARD)
        track.run_steps(5)
    with EditedTrack(video) as track:
        assert track.track_frames() == []
        track.scheduler.resume_passes()
        assert sorted(track.track_frames()) == [*range(25), *range(31, FRAME_COUNT)]
        track.assert_on_square(*track.editor.targets, range(FRAME_COUNT))
    assert not any(line.endswith("ward") for line in Path("track.csv").read_text().splitlines())


def test_a_result_that_arrives_after_an_edit_never_replaces_it(video):
    with EditedTrack(video) as track:
        target_id = track.add_target(0)
        step = track.scheduler.plan_step()
        track.editor.mark_absent(target_id, 1, 1)
        track.scheduler.apply_results(step, track.runner.run_step(step))
        assert not track.editor.targets[target_id].rows["visible"][1]


def test_a_missing_frame_gets_no_row():
    (save_directory(Path("frames"), render_scenes(8)) / "3.png").unlink()
    with EditedTrack("frames") as track:
        with pytest.raises(CocolotError, match="Frame 3 is missing"):
            track.add_target(3)
        target_id = track.add_target(0)
        assert track.track_frames() == [1, 2, 4, 5, 6, 7]
        track.editor.mark_absent(target_id, 2, 4)
    with EditedTrack("frames") as track:
        assert track.file.targets[0].list_frames().tolist() == [0, 1, 2, 4, 5, 6, 7]


def describe_targets(targets):
    return {
        target.name: (
            np.column_stack([target.rows[name] for name in ("box", "confidence", "visible", "status")])
            .round(4)
            .tolist(),
            set(target.cursors),
        )
        for target in targets
    }


FRAME_INDICES = st.integers(0, FRAME_COUNT - 1)
ACTIONS = st.sampled_from(["add", "box", "box", "absent", "accept", "end", "extend", "delete", "undo", "redo"])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(ACTIONS, FRAME_INDICES, st.integers(0, 15)), min_size=3, max_size=10))
def test_any_edits_are_saved_undoable_and_never_overwritten(video, edits):
    Path("track.csv").unlink(missing_ok=True)
    with EditedTrack(video) as track:
        editor = track.editor
        track.add_target(20)
        for action, frame_index, count in edits:
            target_id, last_index = max(editor.targets, default=0), min(frame_index + count, FRAME_COUNT - 1)
            method, *arguments = {
                "add": (track.add_target, frame_index, 1),
                "box": (editor.set_box, target_id, frame_index, Box(*get_true_box(frame_index, count % 2))),
                "absent": (editor.mark_absent, target_id, frame_index, last_index),
                "accept": (editor.accept_rows, target_id, frame_index, last_index),
                "end": (editor.end_target, target_id, frame_index),
                "extend": (editor.extend_target, target_id, list(Direction)[count % 2]),
                "delete": (editor.delete_target, target_id),
                "undo": (editor.undo,),
                "redo": (editor.redo,),
            }[action]
            before = describe_targets(editor.targets.values())
            try:
                method(*arguments)
                editor.redo() if action == "undo" else editor.undo()
            except CocolotError:
                assert describe_targets(editor.targets.values()) == before
                continue
            assert describe_targets(editor.targets.values()) == before
            editor.undo() if action == "undo" else editor.redo()
            fixed_rows = [
                (target, target.rows["status"] > Status.TRACKED, target.rows.copy())
                for target in editor.targets.values()
            ]
            track.run_steps(count)
            assert all((target.rows[is_fixed] == rows[is_fixed]).all() for target, is_fixed, rows in fixed_rows)
        editor.save_track()
        Path("copy.csv").write_bytes(Path("track.csv").read_bytes())
        with EditedTrack(video, "copy.csv") as copy:
            assert describe_targets(copy.file.targets) == describe_targets(editor.targets.values())
        track.run_steps()
        assert not any(target.cursors for target in editor.targets.values())
