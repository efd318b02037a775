import json
from dataclasses import replace

import numpy as np
import pytest

from cocolot.benchmark.forced_updates import ForcedUpdateSettings, write_forced_update_preset
from cocolot.data.scenes import THERMAL
from cocolot.fusion.preset import load_preset
from user_data import cocolot


def test_the_benchmark_measures_every_size_and_interface(tmp_path):
    for scene in THERMAL:
        replace(scene, length=50).write(tmp_path)
    done = cocolot("benchmark", "--data", tmp_path, "--tracker", "HotSpot", "--no-peers", "--frames", 12, "--json")
    rows = json.loads(done.stdout)["rows"]
    sizes = [(size, way) for size in ("320x240", "1080p", "4K") for way in ("API", "command", "TraX")]
    sizes.insert(6, ("1080p", "API, 8 targets"))
    assert [(row["size"], row["interface"]) for row in rows] == [("as given", "API"), *sizes]
    assert all(np.isfinite([row["mean_ms"], row["p99_ms"], row["first_result_s"], row["cpu_ms"]]).all() for row in rows)
    assert rows[7]["cpu_times_api"] == pytest.approx(rows[7]["cpu_ms"] / rows[4]["cpu_ms"])


def test_a_preset_with_the_papers_verifier_is_timed_learning_and_keeps_its_settings(tmp_path):
    mine = tmp_path / 'my "é".toml'
    mine.write_text('extends = "CoCoLoT-paper"\n[policy]\nwindow = 7\nnarrow = false\naspect_range = [0.5, 2]')
    given, timed = load_preset(mine), load_preset(write_forced_update_preset(str(mine), tmp_path))
    assert isinstance(timed.policy_settings(), ForcedUpdateSettings)
    assert timed.policy_settings().model_dump() == given.policy_settings().model_dump()
    assert (timed.members, timed.verifier) == (given.members, given.verifier)
    assert write_forced_update_preset("CoCoLoT", tmp_path) == "CoCoLoT"
