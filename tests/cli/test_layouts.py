"""Every command finds the same sequences, frames and labels in every layout."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from cocolot.cli.ablate import ablate
from cocolot.cli.benchmark import benchmark
from cocolot.cli.evaluate import evaluate
from cocolot.cli.report import report
from cocolot.cli.score import score
from cocolot.cli.study import study
from cocolot.cli.workspace import workspace
from cocolot.data.discovery import load_dataset, load_targets
from cocolot.errors import CocolotError
from cocolot.media.frames import read_image
from cocolot.toolkit.regions import convert_regions
from cocolot.toolkit.workspace.directory import open_workspace
from user_data import HEIGHT, WIDTH, box, one_pass_stack, picture, rows, write_frames, write_lines, write_video

LENGTH = 12
NAN_ROW = "nan,nan,nan,nan"


def get_boxes(length=LENGTH, offset=0, absent=()):
    return [[np.nan] * 4 if index in absent else box(index, offset) for index in range(length)]


# Each writer returns the --data path and, by target name, the boxes and the index of the first frame's `picture`.
def write_vot(root):
    write_frames(root / "group/bike/night", LENGTH, "t{:03d}.png")
    write_frames(root / "group/bike/depth", LENGTH, "d{:03d}.png", offset=20)
    write_lines(root / "group/bike/sequence", ["channels.depth=depth/d%03d.png", "channels.ir=night/t%03d.png"])
    write_lines(root / "group/bike/groundtruth.txt", [*rows(LENGTH - 1), NAN_ROW])
    write_frames(root / "group/pair/color", LENGTH)
    for object_id, offset in (("1", 0), ("2", 20)):
        write_lines(root / f"group/pair/groundtruth_{object_id}.txt", rows(LENGTH, offset))
    return root, {"bike": (get_boxes(absent=[11]), 0), "pair_1": (get_boxes(), 0), "pair_2": (get_boxes(offset=20), 0)}


def write_video_layout(root):
    write_video(root / "film/video.mp4", LENGTH)
    write_lines(root / "film/groundtruth.txt", rows(LENGTH))
    return root, {"film": (get_boxes(), 0)}


def write_lasot(root):
    for name in ("cat/cat-1", "cat/cat-2"):
        write_frames(root / name / "img", LENGTH)
        write_lines(root / name / "groundtruth.txt", rows(LENGTH))
        write_lines(root / name / "out_of_view.txt", [",".join("01" + "0" * 10)])
    write_lines(root / "testing_set.txt", ["cat-2"])
    return root, {"cat-2": (get_boxes(absent=[1]), 0)}


def write_tlp(root):
    write_frames(root / "Basketball/img", LENGTH, "{:05d}.jpg")
    lines = [f"{index + 1},{row},{int(index == 2)}" for index, row in enumerate(rows(LENGTH))]
    write_lines(root / "Basketball/groundtruth_rect.txt", lines)
    return root, {"Basketball": (get_boxes(absent=[2]), 0)}


def write_otb(root):
    write_frames(root / "Football1/img", 81, "{:04d}.jpg")
    write_lines(root / "Football1/groundtruth_rect.txt", rows(1) * 74)
    write_frames(root / "Jogging/img", LENGTH, "{:04d}.jpg")
    for object_id, offset in (("1", 0), ("2", 20)):
        write_lines(root / f"Jogging/groundtruth_rect.{object_id}.txt", rows(LENGTH, offset))
    return root, {
        "Football1": ([box(0)] * 74, 0),
        "Jogging_1": (get_boxes(), 0),
        "Jogging_2": (get_boxes(offset=20), 0),
    }


def write_got10k(root):
    directory = root / "val/GOT-10k_Val_000001"
    write_frames(directory, LENGTH)
    write_lines(directory / "groundtruth.txt", rows(LENGTH))
    write_lines(directory / "absence.label", "0001" + "0" * 8)
    write_lines(directory / "cover.label", "8880" + "8" * 8)
    return root, {directory.name: (get_boxes(absent=[3]), 0)}


def write_uav123(root):
    def format_struct(name, first, last):
        return (
            rf"struct('name','{name}','path','d:\data_seq\UAV123\bird1\','startFrame',{first},'endFrame',{last},'nz',6)"
        )

    write_frames(root / "data_seq/UAV123/bird1", 26, "{:06d}.jpg")
    config = [f"seqUAV20L = {{{format_struct('bird1', 1, 26)}}};", f"seqUAV123={{{format_struct('bird1_1', 1, 12)},..."]
    write_lines(root / "configSeqs.m", [*config, f"    {format_struct('bird1_2', 15, 26)}}};", "seqs = seqUAV123;"])
    write_lines(root / "anno/UAV123/bird1_1.txt", [*rows(LENGTH - 1), "NaN,NaN,NaN,NaN"])
    write_lines(root / "anno/UAV123/bird1_2.txt", rows(26)[14:])
    write_lines(root / "anno/UAV123/att/bird1_2.txt", ["1,0,0,0,0,0,0,0,0,0,1,0"])
    write_lines(root / "anno/UAV20L/bird1.txt", rows(26))
    return root, {"bird1_1": (get_boxes(absent=[11]), 0), "bird1_2": (get_boxes(26)[14:], 14)}


def write_uav20l(root):
    write_uav123(root)
    return root / "anno/UAV20L", {"bird1": (get_boxes(26), 0)}


def write_davis(root):
    for name in ("dogs", "train"):
        write_frames(root / "JPEGImages/480p" / name, LENGTH, "{:05d}.jpg", first=0)
        (root / "Annotations/480p" / name).mkdir(parents=True)
        for index in range(LENGTH):
            object_ids = np.zeros((HEIGHT, WIDTH), np.uint8)
            object_ids[-1] = 255
            for object_id, offset in ((1, 0), (2, 20))[: 1 + (index != 5)]:
                x, y, w, h = box(index, offset)
                object_ids[y : y + h, x : x + w] = object_id
            image = Image.fromarray(object_ids)
            image.putpalette([value for value in range(256) for _ in "rgb"])
            image.save(root / "Annotations/480p" / name / f"{index:05d}.png")
    write_lines(root / "ImageSets/2017/val.txt", ["dogs"])
    return root, {"dogs_1": (get_boxes(), 0), "dogs_2": (get_boxes(offset=20, absent=[5]), 0)}


WRITERS = [write_vot, write_video_layout, write_lasot, write_tlp, write_otb, write_got10k]
WRITERS += [write_uav123, write_uav20l, write_davis]


def assert_targets(targets, expected):
    """`targets` holds `(name, boxes, images)` for each. The images identify their frame by the square's position."""
    assert sorted(name for name, _, _ in targets) == sorted(expected)
    for name, boxes, images in targets:
        expected_boxes, first_index = expected[name]
        np.testing.assert_array_equal(boxes, expected_boxes)
        assert len(images) == len(boxes)
        assert np.array_equal(images[0][..., 0] > 150, picture(first_index)[..., 0] > 150)


def assert_sequences(sequences, expected):
    assert_targets([(each.labels.name, each.labels.boxes, list(each.read_frames())) for each in sequences], expected)


@pytest.mark.parametrize("write_layout", WRITERS)
def test_every_command_reads_the_same_data(tmp_path, monkeypatch, capsys, write_layout):
    data, expected = write_layout(tmp_path / "data")
    directory, results, captured = tmp_path / "workspace", tmp_path / "out/HotSpot/plain/0", []

    # The workspace uses another directory than `sequences`, which holds a sequence of the user's.
    write_lines(directory / "sequences/mine/groundtruth.txt", rows(3))
    workspace(directory, data, one_pass_stack(tmp_path))
    toolkit = open_workspace(directory)
    (experiment,) = toolkit.stack
    parts = {part.name: part for part in experiment.transform(list(toolkit.dataset))}
    channels = {name: next(c for c in ("color", "ir") if c in part.channels()) for name, part in parts.items()}
    images = {name: [read_image(frame.filename(channels[name])) for frame in part] for name, part in parts.items()}
    assert_targets([(n, convert_regions(n, p.groundtruth()).boxes, images[n]) for n, p in parts.items()], expected)

    with monkeypatch.context() as patch:
        pool = nullcontext(lambda jobs: captured.extend(jobs) or [])
        patch.setattr("cocolot.toolkit.workspace.evaluate.open_pool", lambda *_: pool)
        evaluate(["HotSpot"], directory)
    assert {job.sequence: job.frame_count for job in captured} == {n: len(boxes) for n, (boxes, _) in expected.items()}

    study(data, tmp_path / "out", ["HotSpot"], starts=1, worker_count=0)
    for source in (data, directory):
        assert_sequences(load_targets(source).sequences, expected)
        capsys.readouterr()
        score(source, [results], as_json=True)
        assert json.loads(capsys.readouterr().out)["sequences"].keys() == expected.keys()

    monkeypatch.setattr(
        "cocolot.report.page.write_report", lambda _, title, evaluations, *__: captured.extend(evaluations)
    )
    report(data=data, results=[results])
    for (run,) in captured[-1].results["0"]:
        np.testing.assert_array_equal(run.labels.boxes, expected[run.labels.name][0])
        np.testing.assert_array_equal(run.boxes[0], expected[run.labels.name][0][0])

    monkeypatch.setattr("cocolot.runs.ablation.plan.Ablation.run", lambda ablation, _: captured.append(ablation.jobs))
    ablate(data, tmp_path / "ablation", "ablation/full", ("hotspot", "srdcfir"), tables=["IV"])
    assert_sequences({job.sequence for job in captured[-1]}, expected)

    monkeypatch.setattr(
        "cocolot.benchmark.suite.measure_trackers", lambda _, __, sequences, *___: captured.append(sequences) or []
    )
    monkeypatch.setattr("cocolot.benchmark.table.describe_hardware", str)
    benchmark(data, ["HotSpot"], peers=False)
    assert_sequences(captured[-1], expected)


def test_attributes_come_only_from_the_sequences_own_data_set(tmp_path):
    (basketball,) = load_targets(write_tlp(tmp_path / "tlp")[0]).sequences
    assert not basketball.labels.tags
    assert [sorted(each.labels.tags) for each in load_targets(write_uav123(tmp_path / "uav")[0])[0]] == [
        [],
        ["CM", "SV"],
    ]


def test_a_davis_split_is_selected_by_its_file(tmp_path):
    root, _ = write_davis(tmp_path)
    assert "names 1 of 2" in load_dataset(root).notes[0]
    write_lines(root / "ImageSets/2016/train.txt", ["train"])
    write_lines(
        root / "ImageSets/480p/train.txt", ["/JPEGImages/480p/train/00000.jpg /Annotations/480p/train/00000.png"]
    )
    (merged,) = load_targets(root / "ImageSets/2016/train.txt").sequences
    assert (merged.name, merged.labels.boxes[0].tolist(), merged.labels.shapes[0].area) == (
        "train",
        [8, 10, 32, 10],
        240,
    )
    assert [each.name for each in load_dataset(root / "ImageSets/480p/train.txt").sequences] == ["train"]


def test_a_study_takes_each_objects_masks_from_davis(tmp_path):
    root, _ = write_davis(tmp_path / "data")
    study(root, tmp_path, ["HotSpot"], starts=1, masks=root, worker_count=0)
    assert np.loadtxt(tmp_path / "HotSpot/plain-masks/0/dogs_1.mask-iou.txt").min() > 0.6


def test_a_second_label_file_is_never_ignored(tmp_path):
    root, _ = write_video_layout(tmp_path)
    write_lines(root / "film/groundtruth_2.txt", rows(LENGTH))
    with pytest.raises(CocolotError, match=r"both groundtruth\.txt and groundtruth_2\.txt"):
        score(root, [tmp_path])
