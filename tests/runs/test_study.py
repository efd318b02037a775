import json

import cv2
import numpy as np
import pytest

from cocolot.data.discovery import load_targets
from cocolot.errors import CocolotError
from cocolot.fusion.preset import Preset
from cocolot.report.study import format_study
from cocolot.runs.splits import write_folds
from cocolot.runs.study import load_presets, plan_study
from user_data import HEIGHT, WIDTH, box, cocolot, write_sequence


@pytest.fixture
def data(tmp_path):
    write_sequence(tmp_path / "data/day/a", 24)
    write_sequence(tmp_path / "data/night/b", 24)
    return tmp_path / "data"


def parse_table(text):
    headings, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return {(row[0], row[2]): dict(zip(headings, row, strict=True)) for row in rows}


def test_the_command_compares_logs_and_resumes(data, tmp_path):
    out = tmp_path / "out"
    run = cocolot("study", "--data", data, "--out", out, "--tracker", "HotSpot", "--tracker", "SRDCFir", "--starts", 2)
    assert "Jobs: 8 to run" in run.stderr, run.stderr
    table = parse_table(run.stdout)
    assert [group for group, _ in table] == ["day", "day", "night", "night", "all", "all"]
    first, second = (float(table["all", name]["AO"].split()[0]) for name in ("HotSpot", "SRDCFir"))
    assert float(table["all", "SRDCFir"]["AO less the first's"].split()[0]) == pytest.approx(second - first, abs=0.0011)
    log = (out / "HotSpot/plain/1/a.jsonl").read_text().splitlines()
    assert len(log) == 21 and json.loads(log[0])["evidence"][0]["ask"] == "propose"

    arguments = load_presets(["HotSpot", "SRDCFir"]), load_targets(data).sequences, out
    assert format_study(plan_study(*arguments, start_count=2)) == run.stdout.rstrip()
    with pytest.raises(CocolotError, match="no case 'fog'"):
        plan_study(*arguments, cases=["fog"])
    with pytest.raises(CocolotError, match="There is no result"):
        format_study(plan_study(*arguments, cases=["cut"]))


def test_masks_start_the_tracker_and_give_j(data, tmp_path):
    masks = np.zeros((24, HEIGHT, WIDTH), np.uint8)
    (tmp_path / "masks/a").mkdir(parents=True)
    for index, mask in enumerate(masks):
        x, y, w, h = box(index)
        mask[y : y + h, x : x + w] = np.tri(h, w, 2) * 255
        cv2.imwrite(str(tmp_path / f"masks/a/{index + 1:08d}.png"), mask)
    arguments = load_presets(["HotSpot"]), load_targets(data).sequences, tmp_path / "out"
    study = plan_study(*arguments, cases=["third-rate"], mask_directory=tmp_path / "masks")
    study.run(0)
    (job,) = study
    predicted = np.zeros((8, HEIGHT, WIDTH), bool)
    for mask, (x, y, w, h) in zip(predicted, job.read_result().boxes, strict=True):
        mask[round(y) : round(y + h), round(x) : round(x + w)] = True
    truth = masks[::3] > 0
    expected = ((predicted & truth).sum((1, 2)) / (predicted | truth).sum((1, 2)))[1:-1].mean()
    assert job.read_mask_ious()[0] == 1  # The first result is the given mask.
    assert float(parse_table(format_study(study))["day", "HotSpot"]["J"]) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(CocolotError, match="masks for none of the sequences"):
        plan_study(*arguments, mask_directory=tmp_path / "out")
    (tmp_path / "masks/a/00000024.png").unlink()
    with pytest.raises(CocolotError, match="23 masks for 24 frames"):
        plan_study(*arguments, mask_directory=tmp_path / "masks")


def test_each_sequence_runs_with_the_parameters_of_its_fold(data, tmp_path):
    presets = load_presets(["HotSpot"])
    presets["fitted"] = Preset(members=["hotspot"], policy={"name": "plain_parts.FittedSettings"})
    sequences, folds = load_targets(data).sequences, tmp_path / "folds"

    def plan(presets=presets):
        return plan_study(presets, sequences, tmp_path / "out", fold_directory=folds)

    write_folds(folds, {"a": 3})
    with pytest.raises(CocolotError, match="no fold for b"):
        plan()
    write_folds(folds, {"a": 3, "b": 0})
    (folds / "fold-0.json").write_text("[0]")
    with pytest.raises(CocolotError, match=r"missing: .*fold-3\.json"):
        plan()
    (folds / "fold-3.json").write_text("[3]")
    expected = [None, None, str(folds / "fold-3.json"), str(folds / "fold-0.json")]
    assert [job.preset.policy.get("parameters") for job in plan()] == expected
    plan().run(0)
    (folds / "fold-3.json").write_text("[4]")
    with pytest.raises(CocolotError, match=r"weights of preset\.policy\.parameters"):
        plan().run(0)
    with pytest.raises(CocolotError, match="No tracker's policy has the setting"):
        plan(load_presets(["HotSpot"]))
