import json
import shutil
import sys
import zipfile

import pytest
import yaml

from cocolot.errors import CocolotError
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.submit import submit
from cocolot.toolkit.workspace.directory import create_workspace
from cocolot.toolkit.workspace.evaluate import evaluate
from user_data import add_scripted_tracker, cocolot, rows, write_lines, write_sequence

STACK = """
title: Every kind
experiments:
  longterm: {type: unsupervised}
  restarts: {type: supervised, repetitions: 2, skip_initialize: 2}
  anchors: {type: multistart}
"""


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    root = tmp_path_factory.mktemp("private")
    for name in ("a", "b"):
        write_sequence(root / "data" / name)
    write_lines(root / "all.yaml", [STACK])
    create_workspace(root / "workspace", str(root / "all.yaml"), root / "data")
    write_lines(root / "workspace/config.yaml", [f"stack: {root / 'all.yaml'}", "registry: [trackers.ini]"])
    add_scripted_tracker(root / "workspace", root / "control", TOKEN="hunter2")
    evaluate(root / "workspace", ["Scripted"])
    return root / "workspace"


@pytest.fixture
def directory(evaluated, tmp_path):
    return shutil.copytree(evaluated, tmp_path / "workspace", symlinks=True)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_archive_is_the_toolkits_less_private_details(evaluated, directory, tmp_path):
    run = cocolot("submit", "Scripted", "--workspace", directory, "--out", tmp_path / "entry.zip")
    assert run.returncode == 0, run.stderr
    run_vot("pack", "Scripted", "--workspace", directory)
    built_in, stock = members(tmp_path / "entry.zip"), members(*directory.glob("*.zip"))
    manifest, stock_manifest = built_in.pop("manifest.yml").decode(), stock.pop("manifest.yml").decode()
    assert built_in == stock
    assert {"longterm/a/a_001_confidence.value", "restarts/b/b_002.bin", "anchors/a/a_00000005.bin"} <= built_in.keys()
    assert yaml.safe_load(manifest).keys() == yaml.load(stock_manifest, yaml.BaseLoader).keys()
    assert str(evaluated.parent) not in manifest
    for private in ("hunter2", sys.executable):
        assert private not in manifest + stock_manifest


def test_records_hold_no_values_of_another_trackers_variables(evaluated):
    record = (evaluated / "results/Scripted/longterm/a/settings.json").read_text()
    assert "env_TOKEN" in record and "hunter2" not in record


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("restarts/b/b_002.bin", None, "restarts/b: results are missing"),
        ("anchors/a/a_00000005.bin", "\1", "anchors/a: a result file is truncated"),
        ("longterm/a/a_001.txt", "1\n1,2,3,4\n", "longterm/a: a_001.* has 2 rows for 6 frames"),
        ("longterm/b/b_001_confidence.value", None, "longterm/b: there are no confidences"),
        ("longterm/b/b_001_confidence.value", "\n1\n1\n", "confidence.value has 3 rows for 6 frames"),
        ("longterm/b/b_001_confidence.value", "\n1\n1\nnan\n1\n1\n", "no finite number on line 4"),
    ],
)
def test_incomplete_results_are_named_and_not_packed(directory, file, text, message):
    path = directory / "results/Scripted" / file
    path.unlink() if text is None else path.write_text(text)
    with pytest.raises(CocolotError, match=message):
        submit(directory, "Scripted")
    assert not list(directory.glob("*.zip"))


def test_a_tracker_without_confidences_can_be_packed_on_request(directory):
    for path in directory.glob("results/*/*/*/*_confidence.value"):
        path.unlink()
    assert "longterm/a/a_001.bin" in members(submit(directory, "Scripted", confidences=False))


def test_results_of_different_settings_are_not_packed_together(directory):
    path = directory / "results/Scripted/longterm/b/settings.json"
    record = json.loads(path.read_text())
    record["tracker"]["env_TOKEN"] = "another"
    path.write_text(json.dumps(record))
    with pytest.raises(CocolotError, match=r"longterm/b: the settings differ .*env_TOKEN"):
        submit(directory, "Scripted")


def test_results_of_other_labels_are_not_packed(directory):
    write_lines(directory / "sequences/a/groundtruth.txt", rows(6, offset=3))
    with pytest.raises(CocolotError, match="longterm/a, restarts/a, anchors/a: the frames, labels or experiment"):
        submit(directory, "Scripted")


@pytest.mark.parametrize("name", ["config.yaml", "missing/../config.yaml"])
def test_no_file_is_overwritten(directory, name):
    with pytest.raises(CocolotError, match="exists"):
        submit(directory, "Scripted", directory / name)
