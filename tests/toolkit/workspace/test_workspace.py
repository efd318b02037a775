import shutil

import numpy as np
import pytest
import yaml
from vot.experiment.multistart import find_anchors
from vot.workspace import Workspace

from cocolot.errors import CocolotError
from cocolot.fusion.preset import preset_names
from cocolot.media.frames import read_frames, read_image
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from user_data import answers, cocolot, contents, one_pass_stack, rows, write_lines, write_sequence, write_video


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    monkeypatch.setattr("vot.dataset.download_dataset", lambda *_: pytest.fail("A download was started"))


@pytest.fixture
def data(tmp_path):
    return write_sequence(tmp_path / "data/clip").parent


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "workspace"


def write_video_sequence(directory, frames=6, labels=6):
    write_video(directory / "My Film.MP4", frames)
    write_lines(directory / "groundtruth.txt", rows(labels))
    return directory


def test_stock_commands_run_a_moved_workspace_with_awkward_paths(tmp_path):
    data = tmp_path / "mes données 100%d"
    write_video_sequence(data / "影片 50%")
    write_sequence(data / "café [1]")
    before = contents(data)
    made = cocolot("workspace", tmp_path / "made", "--stack", "longterm", "--data", data)
    assert made.returncode == 0 and "holds 2 sequences" in made.stdout, made.stderr
    directory = (tmp_path / "made").rename(tmp_path / "工作 é 5%s")
    log = run_vot("evaluate", "HotSpot", "--workspace", directory, "--experiments", "longterm").stderr
    names = ("café (1)", "影片 50%")
    expected = {f"longterm/{name}/{name}_001{end}" for name in names for end in (".bin", "_confidence.value")}
    assert answers(directory, "HotSpot").keys() == expected, log
    assert contents(data) == before


def test_a_video_gives_the_pixels_that_tracking_it_would(tmp_path, directory):
    create_workspace(directory, "longterm", write_video_sequence(tmp_path / "film"))
    sequence = Workspace.load(str(directory)).dataset["film"]
    decoded = list(read_frames(tmp_path / "film/My Film.MP4"))
    assert np.array_equal([read_image(frame.filename()) for frame in sequence], decoded)
    assert (len(decoded), sequence.metadata("fps")) == (6, 25)


def test_a_video_is_extracted_again_only_when_it_changes(tmp_path, directory):
    frame = directory / "sequences/film/color/00000001.png"
    create_workspace(directory, "longterm", write_video_sequence(tmp_path / "film"))
    stamp = frame.stat().st_mtime_ns
    write_lines(directory / "results/HotSpot/longterm/film/film_001.txt", rows(6))
    assert create_workspace(directory, None, tmp_path / "film").notes == []
    assert frame.stat().st_mtime_ns == stamp
    (note,) = create_workspace(directory, None, write_video_sequence(tmp_path / "film", 4, 4)).notes
    assert "have changed" in note and len(list(frame.parent.iterdir())) == 4


@pytest.mark.parametrize(("frames", "labels"), [(6, 5), (8, 6), (4, 6)])
def test_a_video_of_another_length_than_its_labels_changes_nothing(tmp_path, directory, frames, labels):
    create_workspace(directory, "longterm", write_video_sequence(tmp_path / "film"))
    before = contents(directory)
    with pytest.raises(CocolotError, match=f"has {labels} rows, but .*MP4 has {frames} frames"):
        create_workspace(directory, None, write_video_sequence(tmp_path / "film", frames, labels))
    assert contents(directory) == before


def test_reference_footage(reference, tmp_path, directory):
    write_lines(tmp_path / "one.txt", ["otb_couple"])
    create_workspace(directory, "vot2015/tir", reference / "data/shortterm", tmp_path / "one.txt")
    sequence = open_workspace(directory).dataset["otb_couple"]
    decoded = read_frames(reference / "data/shortterm/otb_couple/video.mp4")
    assert all(np.array_equal(frame.image(), image) for frame, image in zip(sequence, decoded, strict=True))


def test_filling_a_workspace_keeps_its_results_trackers_and_options(directory, data):
    config = {"stack": "vot2021/longterm", "registry": ["./trackers.ini"], "report": {"style": {}}}
    write_lines(directory / "config.yaml", [yaml.safe_dump(config)])
    write_lines(directory / "trackers.ini", ["[Mine]", "protocol = trax", "command = mine"])
    write_lines(directory / "results/Mine/longterm/clip/clip_001.txt", rows(6))
    before = contents(directory)
    with pytest.raises(CocolotError, match="has no sequences yet"):
        open_workspace(directory)
    for stack, name in ((None, "vot2021/longterm"), ("longterm", "longterm.yaml")):
        create_workspace(directory, stack, data)
        workspace = Workspace.load(str(directory))
        assert workspace.stack.name == name
        assert set(workspace.registry.identifiers()) == {"Mine", *preset_names()}
    assert "report" in (directory / "config.yaml").read_text()
    del before["config.yaml"]
    assert before.items() <= contents(directory).items()


@pytest.mark.parametrize(("name", "stack"), [("ltb50", None), ("ltb50", "longterm"), ("tir2015", "thermal")])
def test_filling_a_ready_workspace_changes_none_of_its_files(request, tmp_path, data, name, stack):
    checkout, directory = request.config.rootpath, tmp_path / "workspace" / name
    directory.mkdir(parents=True)
    for file in (checkout / "workspace" / name).glob("*.yaml"):
        shutil.copy(file, directory)
    shutil.copy(checkout / "trackers.ini", tmp_path)
    before = contents(directory)
    create_workspace(directory, stack, data)
    assert before.items() <= contents(directory).items()
    assert Workspace.load(str(directory)).dataset.list() == ["clip"]


def test_a_stack_that_runs_an_experiment_differently_is_refused_over_results(directory, data):
    create_workspace(directory, "thermal", data)
    write_lines(directory / "results/HotSpot/baseline/clip/clip_001.txt", rows(6))
    with pytest.raises(CocolotError, match="'baseline', which the stack otb100 runs differently"):
        create_workspace(directory, "otb100", data)
    create_workspace(directory, "vot2015/tir", data)
    assert open_workspace(directory).stack.name == "vot2015/tir"


@pytest.mark.parametrize("inside", ["sequences", "."])
def test_data_inside_the_workspace_is_left_alone(directory, inside):
    write_sequence(directory / "sequences/clip")
    before = contents(directory / "sequences")
    for _ in range(2):
        assert create_workspace(directory, "longterm", directory / inside).sequences == ["clip"]
    assert contents(directory / "sequences") == before
    assert len(Workspace.load(str(directory)).dataset["clip"]) == 6


def test_refilling_and_deleting_a_workspace_spare_the_linked_frames(directory, data):
    before = contents(data)
    for _ in range(2):
        create_workspace(directory, "longterm", data)
    shutil.rmtree(directory)
    assert contents(data) == before


def test_absent_frames_on_a_supervised_stack_are_explained(directory, data):
    write_lines(data / "clip/groundtruth.txt", [*rows(5), "nan,nan,nan,nan"])
    (note,) = create_workspace(directory, "thermal", data).notes
    assert "--stack longterm" in note and note.endswith("absent frames: clip.")


def test_a_multistart_stack_gets_anchors_where_the_target_shows(tmp_path, directory):
    clip = write_sequence(tmp_path / "clip", 120)
    write_lines(clip / "groundtruth.txt", ["0,0,0,0" if n in (50, 51) else row for n, row in enumerate(rows(120))])
    create_workspace(directory, one_pass_stack(tmp_path, "multistart"), clip)
    assert find_anchors(open_workspace(directory).dataset["clip"]) == ([0, 52], [100, 119])


@pytest.mark.parametrize(
    ("workspace_path", "stack", "source", "message"),
    [
        ("workspace", "longtrem", "data", "no stack or file named 'longtrem'. Use longterm, thermal"),
        ("workspace", None, "data", "Choose its stack"),
        ("workspace", "longterm", "nowhere", "does not exist"),
        ("workspace", "longterm", "data/clip/color", "holds no sequences"),
        ("data/clip/inner", "longterm", "data", "would write into the sequence"),
        ("data/clip/groundtruth.txt", "longterm", "data", "is a file"),
    ],
)
def test_bad_arguments_write_nothing(tmp_path, data, workspace_path, stack, source, message):
    before = contents(tmp_path)
    with pytest.raises(CocolotError, match=message):
        create_workspace(tmp_path / workspace_path, stack, tmp_path / source)
    assert contents(tmp_path) == before
