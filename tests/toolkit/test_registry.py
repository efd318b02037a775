"""trackers.ini, and the workspaces that come with the repository."""

import shutil
from pathlib import Path

import pytest
import yaml
from vot.tracker import Registry

from cocolot import CocolotError
from cocolot.fusion.preset import preset_names
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.registry import format_registry, resolve_preset_name
from cocolot.toolkit.workspace.configuration import STACK_DIRECTORY
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from trax_rig import Painter, evaluate, lane, make_workspace

ROOT = Path(__file__).parents[2]


def test_the_top_level_file_lists_every_preset():
    assert (ROOT / "trackers.ini").read_text() == format_registry(preset_names())
    assert set(Registry([str(ROOT)]).identifiers()) == set(preset_names())


@pytest.mark.parametrize("absolute", [False, True])
def test_a_users_own_preset_runs(tmp_path, absolute):
    file = tmp_path / "présets 5%" / "my own.toml"
    listed = file if absolute else file.relative_to(tmp_path)
    folder = make_workspace(tmp_path, {"type": "unsupervised"}, Painter(lane(3)), [listed])
    file.parent.mkdir()
    file.write_text('extends = "HotSpot"\n')
    assert evaluate(folder, "my-own")().properties(2)["confidence"] > 0.5


def test_two_presets_cannot_share_a_name():
    with pytest.raises(CocolotError, match="would both be called a-b"):
        format_registry(["a b.toml", "other/a-b.toml"])


def test_a_preset_is_named_so_that_any_folder_finds_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text('extends = "HotSpot"\n')
    assert (resolve_preset_name("hotspot"), resolve_preset_name("mine.toml")) == (
        "HotSpot",
        str(tmp_path / "mine.toml"),
    )


def checkout(folder, name):
    shutil.copy(ROOT / "trackers.ini", folder)
    (folder / "workspace" / name).mkdir(parents=True)
    for file in (ROOT / "workspace" / name).glob("*.yaml"):
        shutil.copy(file, folder / "workspace" / name)
    return folder / "workspace" / name


@pytest.mark.parametrize(("name", "stack"), [("ltb50", "longterm"), ("tir2015", "thermal")])
def test_a_checked_in_workspace_has_our_stack_without_its_download_and_takes_data_unchanged(tmp_path, name, stack):
    folder = checkout(tmp_path, name)
    ours = yaml.safe_load((STACK_DIRECTORY / f"{stack}.yaml").read_text())
    ours.pop("dataset", None)
    assert yaml.safe_load((folder / f"{stack}.yaml").read_text()) == ours

    before = {file: file.read_bytes() for file in folder.iterdir()}
    create_workspace(folder, stack, Painter(lane(3)).write(tmp_path / "data" / "disc").parent)
    assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before
    assert set(open_workspace(folder).registry.identifiers()) == set(preset_names())


def test_a_workspace_without_sequences_says_how_to_add_them(tmp_path):
    ours = checkout(tmp_path, "ltb50")
    (tmp_path / "config.yaml").write_text("registry: [trackers.ini]\nstack: vot2015/tir\n")
    for folder in (ours, tmp_path):
        done = run_vot("evaluate", "CoCoLoT", cwd=folder)
        assert done.returncode == 1 and "Add sequences with `cocolot workspace" in done.stderr
