"""The demo: synthetic sequences through the toolkit's own `vot evaluate` and `vot analysis`."""

import configparser
import json
from pathlib import Path
from typing import Any

from rich.text import Text

from cocolot.data import scenes
from cocolot.errors import CocolotError
from cocolot.toolkit.offline import run_vot
from cocolot.toolkit.registry import format_registry, get_tracker_identifier
from cocolot.toolkit.workspace.directory import create_workspace
from cocolot.toolkit.workspace.provenance import list_result_files

STACKS = {"longterm": scenes.COLOUR, "thermal": scenes.THERMAL}
MARKER = ".cocolot-demo"


def claim_directory(directory: Path) -> None:
    """Takes a new or empty directory, or an earlier demo's."""
    if directory.exists() and not (directory / MARKER).exists() and (directory.is_file() or any(directory.iterdir())):
        raise CocolotError(f"{directory} exists and is not a demo's directory. Name a new or empty one with --out.")
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MARKER).touch()


def run_stack(directory: Path, stack: str, preset: str) -> dict[str, Any]:
    """Fills the workspace `directory/stack` and runs `preset` afresh in it. Returns its scores by name."""
    workspace, data_directory = directory / stack, directory / "footage" / stack
    tracker = get_tracker_identifier(preset)
    for scene in STACKS[stack]:
        scene.write(data_directory)
    create_workspace(workspace, stack, data_directory)
    _register_preset(workspace / "trackers.ini", preset)
    results, report = workspace / "results" / tracker, workspace / "analysis" / f"{tracker}.json"
    for path in [path for parent in results.glob("*/*/") for path in list_result_files(parent)]:
        if path.name.startswith(f"{path.parent.name}_"):
            path.unlink()
    report.unlink(missing_ok=True)

    # The stacks cannot run without the plugin, whatever the user's switch says.
    variables = {"COCOLOT_PLUGIN": "on"}
    run_vot("evaluate", tracker, "--workspace", workspace, env=variables, capture=False)
    process = run_vot("analysis", tracker, "--workspace", workspace, "--name", tracker, env=variables)
    if not report.is_file():
        cause = Text.from_ansi(process.stderr.strip().rpartition("\n")[2]).plain
        raise CocolotError(f"The demo did not finish: {cause}\nSee the messages above, or run `cocolot doctor`.")
    experiments = json.loads(report.read_text("utf-8"))["results"].values()
    return {
        name: value for experiment in experiments for (row,) in experiment["results"] for name, value in row[-1].items()
    }


def _register_preset(path: Path, preset: str) -> None:
    """Lists a preset that the workspace lacks, such as a TOML file, and keeps the other trackers."""
    listed, expected = configparser.RawConfigParser(), configparser.RawConfigParser()
    listed.read(path, "utf-8")
    expected.read_string(format_registry([preset]))
    key = get_tracker_identifier(preset), "env_COCOLOT_PRESET"
    if listed.get(*key, fallback=None) != expected.get(*key):
        listed.read_string(format_registry([preset]))
        with path.open("w", encoding="utf-8") as file:
            listed.write(file)
