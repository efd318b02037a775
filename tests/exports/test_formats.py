"""Each format, read back by an independent library where one can be installed beside this package."""

import configparser
import json
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import motmetrics
import numpy as np
import pandas
import pycocotools.mask
import pytest
import supervision
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools.coco import COCO
from vot.dataset import load_dataset as load_toolkit_dataset
from vot.region import Mask, Special

from cocolot.data.discovery import load_targets
from cocolot.exports.formats.coco import _compute_run_lengths
from cocolot.media.frames import read_frames, read_image
from cocolot.toolkit.workspace.directory import create_workspace
from media_clips import HEIGHT, WIDTH, render_scene, render_scenes, save_directory, save_video
from saved_tracks import CLASS_OPTIONS, EXPECTED_BOXES, HEADER, TARGETS, create_mask, run_export, save_track

TARGET_BY_CLASS = {"small": "car", "large": "bus"}


def assert_expected_boxes(boxes):
    assert boxes.keys() == EXPECTED_BOXES.keys()
    np.testing.assert_allclose([boxes[key] for key in EXPECTED_BOXES], [*EXPECTED_BOXES.values()], atol=1e-3)


def assert_shows_frame(image, frame_index):
    errors = [np.abs(image - render_scene(index).astype(float)).mean() for index in range(10)]
    assert np.argmin(errors) == frame_index and min(errors) < 3


def read_detections(dataset):
    """Return `(boxes, masks)` by frame and target from a supervision data set, and check its images."""
    boxes, masks = {}, {}
    assert len(dataset) == 8
    for path, image, detections in dataset:
        frame_index = int(Path(path).stem.removeprefix("video_"))
        assert_shows_frame(image[..., ::-1], frame_index)
        for (left, top, right, bottom), mask, _, class_id, *_ in detections:
            key = frame_index, TARGET_BY_CLASS[dataset.classes[class_id]]
            boxes[key], masks[key] = (left, top, right - left, bottom - top), mask
    return boxes, masks


@pytest.mark.parametrize("has_masks", [False, True])
def test_coco(has_masks):
    assert run_export("coco", "out", *CLASS_OPTIONS, *["--masks", "masks"] * has_masks) == 0
    coco, boxes = COCO("out/annotations.json"), {}
    for annotation in coco.anns.values():
        name = TARGET_BY_CLASS[coco.cats[annotation["category_id"]]["name"]]
        key = coco.imgs[annotation["image_id"]]["frame_id"], name
        boxes[key] = annotation["bbox"]
        assert annotation["track_id"] == TARGETS.index(name) + 1
        assert annotation["area"] == (create_mask(*key).sum() if has_masks else 12 * 11)
        assert not has_masks or (coco.annToMask(annotation) == create_mask(*key)).all()
    assert_expected_boxes(boxes)
    boxes, masks = read_detections(supervision.DetectionDataset.from_coco("out/images", "out/annotations.json"))
    assert_expected_boxes(boxes)
    assert not has_masks or all((mask == create_mask(*key)).all() for key, mask in masks.items())


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=5)).filter(np.any))
def test_run_lengths_encode_any_mask(mask):
    encoded = pycocotools.mask.frPyObjects({"size": mask.shape, "counts": _compute_run_lengths(mask)}, *mask.shape)
    assert encoded["counts"] == pycocotools.mask.encode(np.asfortranarray(mask, np.uint8))["counts"]


def test_yolo_boxes():
    assert run_export("YOLO", "out", *CLASS_OPTIONS, "--class-names", "small, unused,large") == 0
    dataset = supervision.DetectionDataset.from_yolo("out/images", "out/labels", "out/data.yaml")
    assert dataset.classes == ["small", "unused", "large"]
    assert_expected_boxes(read_detections(dataset)[0])


def test_yolo_polygons_keep_holes_and_detached_parts():
    assert run_export("yolo", "out", *CLASS_OPTIONS, "--masks", "masks") == 0
    _, masks = read_detections(supervision.DetectionDataset.from_yolo("out/images", "out/labels", "out/data.yaml"))
    assert masks.keys() == EXPECTED_BOXES.keys()
    for key, mask in masks.items():
        assert np.count_nonzero(mask != create_mask(*key)) <= 2  # The edges that join the contours.


def test_yolo_clips_boxes_and_has_empty_files_only_for_tracked_frames():
    save_track(["0,a,-16,72,48,48,1,1", "1,a,5,5,5,5,0,0", "3,a,5,5,5,5,0,0"])
    assert run_export("yolo", "out", "--no-images") == 0
    labels = {path.name: path.read_text() for path in Path("out").glob("*/*")}
    expected_row = "0 0.125000 0.875000 0.250000 0.250000\n"
    assert labels == {"video_000000.txt": expected_row, "video_000001.txt": "", "video_000003.txt": ""}


def test_mot():
    assert run_export("mot", "out", *CLASS_OPTIONS) == 0
    ids = pandas.read_csv("out/ids.csv", index_col="id")
    class_names, boxes = Path("out/gt/labels.txt").read_text().split(), {}
    for (frame_number, track_id), row in motmetrics.io.loadtxt("out/gt/gt.txt", "mot16", min_confidence=1).iterrows():
        boxes[frame_number - 1, ids.target[track_id]] = row.X, row.Y, row.Width, row.Height
        assert TARGET_BY_CLASS[class_names[int(row.ClassId) - 1]] == ids.target[track_id]
    assert_expected_boxes(boxes)
    (parser := configparser.ConfigParser()).read("out/seqinfo.ini")
    assert parser.getint("Sequence", "seqLength") == len(list(Path("out/img1").iterdir())) == 9
    assert_shows_frame(read_image("out/img1/000004.jpg"), 3)


@pytest.mark.parametrize("has_masks", [False, True])
def test_vot(has_masks):
    assert run_export("vot", "out", *["--masks", "masks"] * has_masks) == 0
    dataset, frames, boxes = load_toolkit_dataset("out"), list(read_frames("video.mp4")), {}
    for name, start in (("car", 1), ("bus", 2)):
        sequence = dataset[f"video_from{start}"]
        assert len(sequence) == 9 - start
        for index, region in enumerate(sequence.groundtruth()):
            assert (sequence.frame(index).image() == frames[start + index]).all()
            if isinstance(region, Mask):
                assert (region.rasterize((0, 0, WIDTH - 1, HEIGHT - 1)) == create_mask(start + index, name)).all()
                boxes[start + index, name] = EXPECTED_BOXES[start + index, name]
            elif not isinstance(region, Special) and not region.is_empty():
                assert not has_masks
                boxes[start + index, name] = region.x, region.y, region.width, region.height
    assert_expected_boxes(boxes)
    create_workspace(Path("workspace"), "longterm", Path("out"))
    visible_counts = [sequence.labels.visible.sum() for sequence in load_targets(Path("workspace")).sequences]
    assert visible_counts == [6, 7]


def test_vot_keeps_raw_values_and_marks_frames_without_a_row_as_unlabelled():
    images = [np.full((HEIGHT, WIDTH), 8000 + index, np.uint16) for index in range(3)]
    save_directory(Path("100% raw"), images)
    save_track([f"{index},{name},5,5,9,9,1,1" for index in (0, 2) for name in ("_a", "a", "rect")])
    assert run_export("vot", "out", video="100% raw") == 0
    sequences = load_targets(Path("out")).sequences
    assert [sequence.labels.labelled.tolist() for sequence in sequences] == [[True, False, True]] * 3
    np.testing.assert_array_equal(list(sequences[0].read_frames()), images)


def read_cvat_shapes(path, tag):
    """Return the shape on each frame and target, extending every shape up to the next keyframe as CVAT does."""
    root, shapes = ElementTree.parse(path).getroot(), {}
    frame_count = int(root.findtext("meta/task/size"))
    for track in root.iterfind(f"track[{tag}]"):
        assert track.get("label") in [name.text for name in root.iterfind("meta/task/labels/label/name")]
        starts = [int(shape.get("frame")) for shape in track]
        assert starts == sorted(set(starts)) and starts[-1] < frame_count
        for shape, start, stop in zip(track, starts, [*starts[1:], frame_count], strict=True):
            if shape.get("outside") == "0":
                shapes |= {(index, shape.findtext("attribute")): shape.attrib for index in range(start, stop)}
    return shapes


def test_cvat():
    assert run_export("cvat", "out.xml", *CLASS_OPTIONS, "--masks", "masks") == 0
    boxes = {}
    for key, shape in read_cvat_shapes("out.xml", "box").items():
        left, top, right, bottom = (float(shape[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
        boxes[key] = left, top, right - left, bottom - top
    assert_expected_boxes(boxes)
    masks = read_cvat_shapes("out.xml", "mask")
    assert masks.keys() == EXPECTED_BOXES.keys()
    for key, shape in masks.items():
        left, top, width, height = (int(shape[name]) for name in ("left", "top", "width", "height"))
        run_lengths = [int(text) for text in shape["rle"].split(",")]
        pixels = np.repeat(np.arange(len(run_lengths)) % 2, run_lengths).reshape(height, width)
        assert (np.pad(pixels, [(top, HEIGHT - top - height), (left, WIDTH - left - width)]) == create_mask(*key)).all()


@pytest.mark.parametrize("video", ["frames", "dropped.avi"])
def test_cvat_counts_only_stored_frames(video):
    (save_directory(Path("frames"), render_scenes(8)) / "2.png").unlink()
    save_video(Path("dropped.avi"), render_scenes(7), "mjpeg", "yuvj420p", timestamps=[0, 1, 3, 4, 5, 6, 7])
    save_track([f'{index},"<a & ""b"">",{index},5,9,9,1,1' for index in (1, 3, 7)])
    assert run_export("cvat", "out.xml", video=video) == 0
    lefts = {key: shape["xtl"] for key, shape in read_cvat_shapes("out.xml", "box").items()}
    assert lefts == {(1, '<a & "b">'): "1.00", (2, '<a & "b">'): "3.00", (6, '<a & "b">'): "7.00"}


def read_label_studio_boxes():
    """Return the box on each frame and target, extending every enabled keyframe as Label Studio does."""
    (task,), boxes = json.loads(Path("out/tasks.json").read_text()), {}
    configuration = ElementTree.parse("out/config.xml")
    for region in task["predictions"][0]["result"]:
        value = region["value"]
        assert configuration.find(f"VideoRectangle[@name='{region['from_name']}']").get("toName") == region["to_name"]
        assert configuration.find(f"Labels/Label[@value='{value['labels'][0]}']") is not None
        for number in range(value["sequence"][0]["frame"], value["framesCount"] + 1):
            *_, keyframe = (keyframe for keyframe in value["sequence"] if keyframe["frame"] <= number)
            if keyframe["enabled"] or keyframe["frame"] == number:
                box = np.multiply([keyframe[name] for name in ("x", "y", "width", "height")], [WIDTH, HEIGHT] * 2) / 100
                boxes[number - 1, *region["meta"]["text"]] = box
    return boxes, float(configuration.find("Video").get("framerate")), task["data"]["video"]


def test_label_studio():
    assert run_export("label-studio", "out", *CLASS_OPTIONS) == 0
    boxes, *settings = read_label_studio_boxes()
    assert_expected_boxes(boxes)
    assert settings == [25, "/data/local-files/?d=video.mp4"]


def test_label_studio_frames_follow_the_times_of_a_variable_rate():
    save_video(Path("variable.mkv"), render_scenes(4), timestamps=[0, 1, 4, 5])
    save_track([f"{index},a,{index},5,9,9,1,1" for index in range(4)])
    assert run_export("label_studio", "out", "--video-url", "s3://bucket/a.mkv", video="variable.mkv") == 0
    boxes, *settings = read_label_studio_boxes()
    assert [round(box[0]) for box in boxes.values()] == [0, 1, 1, 1, 2, 3]
    assert settings == [25, "s3://bucket/a.mkv"]


def test_trajectory_has_true_times_and_gaps():
    save_video(Path("variable.mp4"), render_scenes(6), timestamps=[0, 1, 3, 4, 5, 10])
    rows = ["0,=a,0,0,10,20,1,1", "1,=a,3,4,10,20,1,1", "2,=a,6,8,10,20,1,1", "3,=a,9,9,9,9,0,0"]
    save_track([*rows, "4,=a,50,50,10,20,1,1", "5,=a,50,60,10,20,1,1"])
    assert run_export("trajectory", "out.csv", video="variable.mp4") == 0
    table, nan = pandas.read_csv("out.csv"), np.nan
    assert set(table.target) == {"'=a"}
    np.testing.assert_allclose(table.time, [0, 0.04, 0.12, 0.16, 0.2, 0.4])
    np.testing.assert_allclose(table.center_y, [10, 14, 18, nan, 60, 70])
    np.testing.assert_allclose(table.speed, [nan, 125, 62.5, nan, nan, 50])
    np.testing.assert_allclose(table.distance, [0, 5, 10, nan, 10, 20])


def test_trajectory_scales_wide_pixels_and_takes_the_rate_of_images():
    save_video(Path("wide.mp4"), render_scenes(2), encoder_settings={"sample_aspect_ratio": Fraction(2)})
    save_directory(Path("frames"), render_scenes(2))
    save_track(["0,a,0,0,10,10,1,1,fish", "1,a,3,8,10,10,1,1,fish"], f"{HEADER},class")
    assert run_export("trajectory", "wide.csv", "--scale", "0.5", video="wide.mp4") == 0
    assert pandas.read_csv("wide.csv").iloc[1].tolist() == [1, "a", "fish", 0.04, 8, 6.5, 125, 5]
    assert "Give --fps" in run_export("trajectory", "out.csv", video="frames")
    assert run_export("trajectory", "out.csv", "--fps", "10", video="frames") == 0
    assert pandas.read_csv("out.csv").speed[1] == pytest.approx(10 * np.hypot(3, 8))
