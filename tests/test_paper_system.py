"""The paper's parts in whole trackers, on seeded weights."""

import shutil

import numpy as np
import pytest
from PIL import Image
from safetensors.torch import load_file

from cocolot import Tracker
from cocolot.runtime.checkpoints.store import CHECKPOINTS, STARK
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.workspace.directory import create_workspace
from paper_rig import save_like_authors, scene, seeded_runtime
from user_data import cocolot


@pytest.fixture
def sequence(tmp_path):
    folder = tmp_path / "data/crossing"
    (folder / "color").mkdir(parents=True)
    for step in range(3):
        Image.fromarray(scene(step)[0]).save(folder / f"color/{step + 1:08d}.jpg", quality=95)
    np.savetxt(folder / "groundtruth.txt", [scene(step)[1] for step in range(3)], "%g", ",")
    return folder


def test_vot_evaluates_the_papers_tracker_on_imported_checkpoints(sequence, tmp_path, tmp_path_factory, monkeypatch):
    seeded = seeded_runtime(tmp_path_factory).cache
    for checkpoint in CHECKPOINTS:
        save_like_authors(checkpoint, load_file(checkpoint.path(seeded)), tmp_path / "downloads")
    monkeypatch.setenv("COCOLOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VOT_RESULTS_BINARY", "false")
    imported = cocolot("weights", "--from", tmp_path / "downloads")
    assert imported.returncode == 0 and imported.stdout.count("Imported") == 5, imported.stderr
    shutil.rmtree(tmp_path / "downloads")

    create_workspace(tmp_path / "workspace", "longterm", sequence.parent)
    run = run_vot("evaluate", "--experiments", "longterm", "CoCoLoT-paper", cwd=tmp_path / "workspace")
    shutil.rmtree(tmp_path / "cache")
    results = tmp_path / "workspace/results/CoCoLoT-paper/longterm/crossing"
    assert (results / "crossing_001.txt").is_file(), run.stderr
    boxes = np.loadtxt(results / "crossing_001.txt", delimiter=",", skiprows=1)
    confidences = np.loadtxt(results / "crossing_001_confidence.value", skiprows=1)
    assert boxes.shape == (2, 4) and (boxes[:, 2:] > 0).all() and (boxes[:, :2] + boxes[:, 2:] <= (161, 121)).all()
    assert confidences.shape == (2,) and ((confidences > 0) & (confidences < 1)).all()


def test_tracking_without_the_checkpoints_says_how_to_get_them(sequence, tmp_path, monkeypatch):
    monkeypatch.setenv("COCOLOT_CACHE", str(tmp_path / "cache"))
    out = tmp_path / "track.csv"
    run = cocolot("track", sequence / "color", "--box", "50,40,32,24", "--tracker", "CoCoLoT-paper", "--out", out)
    assert run.returncode == 1 and "Traceback" not in run.stderr and not out.exists()
    assert all(part in run.stderr for part in (STARK.file, STARK.source, STARK.licence, "cocolot weights --from"))


def test_a_users_file_pairs_a_default_member_with_one_of_the_papers(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("COCOLOT_CACHE", str(seeded_runtime(tmp_path_factory).cache))
    preset = tmp_path / "mixed.toml"
    preset.write_text(
        'extends = "CoCoLoT-paper"\nmembers = ["stark", "filter"]\nverifier = "dino"\n'
        "[parts.stark]\nupdate_interval = 2\n"
    )
    tracker = Tracker(preset, precision="float32")
    tracker.init(*scene(0))
    for step in 1, 2, 3:
        image, box = scene(step)
        result = tracker.update(image)
        boxes = [each["answer"]["box"] for each in tracker.explain()["evidence"] if each["ask"] == "propose"]
        assert len(boxes) == 2 and max(map(box.iou, boxes)) > 0.5
        assert max(map(result.box.iou, boxes)) == pytest.approx(1)
