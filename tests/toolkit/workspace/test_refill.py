"""Refilling a workspace removes only files that it generated and that nobody has changed."""

import shutil

import pytest

from cocolot.errors import CocolotError
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from user_data import contents, rows, write_frames, write_lines, write_sequence, write_video


@pytest.fixture
def data(tmp_path):
    write_lines(write_sequence(tmp_path / "data/walk") / "blur.tag", "010000")
    return tmp_path / "data"


@pytest.fixture
def workspace(tmp_path, data):
    create_workspace(tmp_path / "workspace", "longterm", data)
    return tmp_path / "workspace"


def test_added_files_stay_and_obsolete_generated_files_go(workspace, data):
    added = [workspace / "sequences" / name for name in ("walk/mine.tag", "walk/notes/a.txt", ".new-mine/a.txt")]
    for path in added:
        write_lines(path, "111111")
    (data / "walk/blur.tag").unlink()
    write_lines(data / "walk/groundtruth.txt", rows(6, offset=1))
    assert not create_workspace(workspace, None, data).notes
    assert all(path.read_text().split() == ["1"] * 6 for path in added)
    assert not (workspace / "sequences/walk/blur.tag").exists()
    assert (workspace / "sequences/walk/groundtruth.txt").read_text().split() == rows(6, offset=1)


def test_an_edited_file_stays_and_conflicts_with_a_change_in_the_data(workspace, data):
    labels = workspace / "sequences/walk/groundtruth.txt"
    write_lines(labels, rows(6, offset=2))
    for _ in range(2):
        assert "that you edited" in create_workspace(workspace, None, data).notes[0]
    write_lines(data / "walk/groundtruth.txt", rows(6, offset=1))
    before = contents(workspace)
    with pytest.raises(CocolotError, match=r"added or edited.*groundtruth\.txt"):
        create_workspace(workspace, None, data)
    assert contents(workspace) == before and labels.read_text().split() == rows(6, offset=2)


def test_frames_change_between_links_and_extracted_files(workspace, data):
    original = shutil.move(data / "walk/color", data.parent / "color")
    before = contents(original)
    write_video(data / "walk/video.mp4", 6)
    create_workspace(workspace, None, data)
    assert len(list(workspace.glob("sequences/walk/color/*.png"))) == 6
    (data / "walk/video.mp4").unlink()
    (data / "walk/color").symlink_to(original)
    write_lines(workspace / "sequences/walk/color/mine.txt", [])
    with pytest.raises(CocolotError, match=r"color/mine\.txt"):
        create_workspace(workspace, None, data)
    (workspace / "sequences/walk/color/mine.txt").unlink()
    create_workspace(workspace, None, data)
    assert (workspace / "sequences/walk/color").resolve() == original and contents(original) == before


def test_nothing_is_written_through_a_link_that_the_user_made(workspace, data, tmp_path):
    write_frames(tmp_path / "mine", 6, "{:08d}.png")
    before = contents(tmp_path / "mine")
    (workspace / "sequences/walk/color").unlink()
    (workspace / "sequences/walk/color").symlink_to(tmp_path / "mine")
    shutil.rmtree(data / "walk/color")
    write_video(data / "walk/video.mp4", 6)
    with pytest.raises(CocolotError, match="added or edited"):
        create_workspace(workspace, None, data)
    assert contents(tmp_path / "mine") == before


def test_an_edited_list_and_configuration_comments_are_backed_up(workspace, data):
    write_lines(workspace / "sequences/list.txt", ["walk", "walk"])
    write_lines(workspace / "config.yaml", ["# My comment", (workspace / "config.yaml").read_text()])
    create_workspace(workspace, "vot2021/longterm", data)
    (backup,) = workspace.glob("replaced/*")
    assert (backup / "sequences/list.txt").read_text().split() == ["walk", "walk"]
    assert "My comment" in (backup / "config.yaml").read_text()


def test_an_edited_registry_only_gains_the_missing_presets(workspace, data):
    write_lines(workspace / "trackers.ini", ["[Mine]", "protocol = trax", "command = mine"])
    create_workspace(workspace, None, data)
    registry = workspace / "cocolot.ini"
    registry.write_text(edited := registry.read_text().replace("[HotSpot]", "[Renamed]"))
    create_workspace(workspace, None, data)
    assert registry.read_text().startswith(edited)
    assert {"Mine", "Renamed", "HotSpot"} <= set(open_workspace(workspace).registry.identifiers())
