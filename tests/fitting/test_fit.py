"""`cocolot fit`, on logs in which one feature tells the right candidate."""

import json

import numpy as np
import pytest
import torch

from cocolot import Box, CocolotError
from cocolot.cli.fit import fit
from cocolot.fitting import training
from cocolot.fitting.samples import find_logs, read_samples
from cocolot.fusion.guarded.candidates import Candidate, Source
from cocolot.fusion.guarded.iou_predictor import load_predictor
from cocolot.fusion.guarded.rules import select_candidate
from user_data import write_sequence

TRUE_BOX = [10, 10, 20, 20]


def write_log(directory, name, true_boxes):
    candidates = [
        {"box": box, "group_index": 0, "features": {"quality": quality}}
        for box, quality in (([60, 10, 20, 20], 0.0), (TRUE_BOX, 1.0))
    ]
    directory.mkdir(exist_ok=True)
    (directory / f"{name}.jsonl").write_text(
        (json.dumps({"decision": {"candidates": candidates}}) + "\n") * len(true_boxes)
    )
    np.savetxt(directory / f"{name}.true-boxes.txt", [TRUE_BOX, *true_boxes], delimiter=",")


def test_each_fold_is_fitted_without_its_own_sequences(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(training, "STEP_COUNT", 80)
    training_names = []

    def train_predictor(samples, is_training):
        training_names.append(set(samples.sequence_names[is_training].tolist()))
        return training.train_predictor(samples, is_training)

    monkeypatch.setattr("cocolot.fitting.cross_validation.train_predictor", train_predictor)
    names = ["a", "b", "c", "d", "pair_1", "pair_2"]
    for name in names:
        write_sequence(tmp_path / "data" / name)
        write_log(tmp_path / "study", name, [TRUE_BOX] * 5)
    fit([tmp_path / "study"], tmp_path / "data", tmp_path / "fit", ["pair_*"])

    folds = json.loads((tmp_path / "fit/folds.json").read_text())
    assert folds["pair_1"] == folds["pair_2"] and set(folds.values()) == set(range(5))
    assert training_names == [*({name for name in names if folds[name] != fold} for fold in range(5)), set(names)]
    assert "IoU of the selected box, out of fold: 1.0000" in capsys.readouterr().out
    candidates = [Candidate(Box(*TRUE_BOX), Source.MASK, features={"quality": quality}) for quality in (0, 1)]
    load_predictor(tmp_path / "fit/iou_predictor.json").rate_candidates(candidates)
    assert candidates[0].hit_probability < 0.5 < candidates[1].hit_probability
    with pytest.raises(CocolotError, match="Give a new directory"):
        fit([tmp_path / "study"], tmp_path / "data", tmp_path / "fit")


def test_an_absent_target_has_iou_0_and_an_unlabelled_frame_is_left_out(tmp_path):
    write_log(tmp_path, "a", [TRUE_BOX, [np.nan] * 4, [np.inf] * 4])
    assert sorted(read_samples(find_logs([tmp_path])).ious[:, 1]) == [0, 1]


def test_a_truncated_log_and_a_directory_without_logs_are_named(tmp_path):
    with pytest.raises(CocolotError, match="holds no logs"):
        find_logs([tmp_path])
    write_log(tmp_path, "a", [TRUE_BOX] * 2)
    (tmp_path / "a.jsonl").write_text((tmp_path / "a.jsonl").read_text()[:-9])
    with pytest.raises(CocolotError, match=r"a\.jsonl is corrupt"):
        read_samples(find_logs([tmp_path]))


@pytest.mark.parametrize("seed", range(5))
def test_training_blends_boxes_as_the_policy_does(seed):
    generator = np.random.default_rng(seed)
    boxes, ious = generator.normal(TRUE_BOX, 3, (6, 4)), generator.uniform(0.7, 0.8, 6)
    candidates = [Candidate(Box(*box), Source.PEAK, predicted_iou=iou) for box, iou in zip(boxes, ious, strict=True)]
    blended = training.blend_boxes(torch.tensor(boxes)[None], torch.tensor(ious)[None], torch.ones(1, 6, dtype=bool))
    assert blended[0].tolist() == pytest.approx(select_candidate(candidates).box)
