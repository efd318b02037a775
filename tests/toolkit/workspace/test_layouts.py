"""Each data set's layout becomes a workspace that the toolkit reads rightly, and is left as it was."""

from pathlib import Path

import cv2
import numpy as np
import pytest
from vot.dataset import otb
from vot.region import Mask, Polygon, is_special

from cocolot.data.layouts.directory import load_otb_table
from cocolot.errors import CocolotError
from cocolot.media.frames import read_image
from cocolot.toolkit.workspace.directory import create_workspace, open_workspace
from user_data import box, contents, rows, write_frames, write_lines, write_sequence


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def load(tmp_path, data):
    def load(stack="longterm", list_path=None):
        before = contents(data)
        load.notes = " ".join(create_workspace(tmp_path / "workspace", stack, data, list_path).notes)
        assert contents(data) == before
        return open_workspace(tmp_path / "workspace").dataset

    return load


def get_boxes(sequence):
    return [None if r.is_empty() else [r.x, r.y, r.width, r.height] for r in sequence.groundtruth()]


def get_frame_paths(sequence, channel=None):
    return [Path(frame.filename(channel)).resolve() for frame in sequence]


def get_tagged_indices(sequence, tag):
    return [index for index in range(len(sequence)) if tag in sequence.tags(index)]


def test_ltb50(data, load):
    for name in ("bike", "car"):
        write_frames(data / name / "color", 4)
        write_lines(data / name / "groundtruth.txt", [*rows(2), "nan,nan,nan,nan", rows(4)[3]])
        write_lines(data / name / "sequence", ["channels.color=color/%08d.jpg", "fps=25", "uid=abc"])
    write_lines(data / "list.txt", ["car", "", "bike"])
    dataset = load()
    assert dataset.list() == ["car", "bike"]
    assert get_boxes(dataset["car"]) == [box(0), box(1), None, box(3)]
    assert get_frame_paths(dataset["car"]) == sorted((data / "car/color").iterdir())
    assert (dataset["car"].metadata("fps"), dataset["car"].size) == (25, (64, 48))


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_ltir(data, load, depth):
    write_lines(data / "ltir_v1_0/birds/groundtruth.txt", ["5,5,5,15,20,15,20,5.5"] * 3)
    write_lines(data / "ltir_v1_0/birds/occlusion.label", [0, 1, 0])
    image = np.random.default_rng(0).integers(0, np.iinfo(depth).max, (48, 64), depth)
    for index in (1, 2, 3):
        cv2.imwrite(str(data / f"ltir_v1_0/birds/{index:08d}.png"), image)
    birds = load("thermal")["birds"]
    assert isinstance(birds.groundtruth(2), Polygon)
    assert list(birds.groundtruth(2).points()) == [(5, 5), (5, 15), (20, 15), (20, 5.5)]
    assert get_tagged_indices(birds, "occlusion") == [1]
    assert np.array_equal(read_image(birds.frame(2).filename()), image)


def test_lasot(tmp_path, data, load):
    for name in ("cat/cat-1", "cat/cat-2", "dog/dog-1"):
        write_frames(data / name / "img", 4)
        write_lines(data / name / "groundtruth.txt", rows(4))
        (data / name / "full_occlusion.txt").write_text("0,1,0,0")
        (data / name / "out_of_view.txt").write_text("0,0,0,1")
        (data / name / "nlp.txt").write_text("an animal")
    write_lines(data / "testing_set.txt", ["cat-2", "dog-1"])
    dataset = load()
    assert dataset.list() == ["cat-2", "dog-1"]
    assert "names 2 of 3" in load.notes
    assert get_boxes(dataset["dog-1"]) == [box(0), None, box(2), None]
    assert (
        get_tagged_indices(dataset["dog-1"], "full_occlusion"),
        get_tagged_indices(dataset["dog-1"], "out_of_view"),
    ) == ([1], [3])
    write_lines(tmp_path / "training_set.txt", ["cat-1"])
    assert load(list_path=tmp_path / "training_set.txt").list() == ["cat-1"]


def test_tlp(data, load):
    write_frames(data / "Alladin/img", 3, "{:05d}.jpg")
    write_lines(
        data / "Alladin/groundtruth_rect.txt", [f"{n + 1},{row},{int(n == 1)}" for n, row in enumerate(rows(3))]
    )
    assert get_boxes(load()["Alladin"]) == [box(0), None, box(2)]


def test_otb(data, load):
    write_frames(data / "BlurCar1/img", 3, "{:04d}.jpg", first=247)
    write_lines(data / "BlurCar1/groundtruth_rect.txt", ["8,10,12,10", "9\t10\t12\t10", "10 11 12 10", ""])
    for name, first in (("Jogging", rows(3)), ("Human4", [])):
        write_frames(data / name / "img", 3, "{:04d}.jpg")
        write_lines(data / name / "groundtruth_rect.1.txt", first)
        write_lines(data / name / "groundtruth_rect.2.txt", rows(3, offset=5))
    for name, frames, labelled in (("David", 770, 471), ("Football1", 81, 74)):
        write_frames(data / name / "img", frames, "{:04d}.jpg")
        write_lines(data / name / "groundtruth_rect.txt", rows(labelled))
    dataset = load("otb100")
    assert dataset.list() == ["BlurCar1", "David", "Football1", "Human4", "Jogging_1", "Jogging_2"]
    assert get_boxes(dataset["BlurCar1"]) == get_boxes(dataset["Jogging_1"]) == [box(index) for index in range(3)]
    assert get_boxes(dataset["Human4"]) == get_boxes(dataset["Jogging_2"]) == [box(index, 5) for index in range(3)]
    ends = {
        name: (get_frame_paths(dataset[name])[0].stem, get_frame_paths(dataset[name])[-1].stem)
        for name in dataset.list()[:3]
    }
    assert ends == {"BlurCar1": ("0247", "0249"), "David": ("0300", "0770"), "Football1": ("0001", "0074")}
    assert sorted(dataset["Jogging_2"].tags(1)) == ["DEF", "OCC", "OPR"]


def test_got10k(data, load):
    val, test = data / "val/GOT-10k_Val_000001", data / "test/GOT-10k_Test_000001"
    for directory, labels in ((val, 3), (test, 1)):
        write_frames(directory, 3)
        write_lines(directory / "groundtruth.txt", rows(labels))
        write_lines(directory.parent / "list.txt", [directory.name])
    write_lines(val / "absence.label", [0, 0, 1])
    write_lines(val / "cover.label", [8, 1, 0])
    write_lines(val / "cut_by_image.label", [0, 1, 0])
    write_lines(val / "meta_info.ini", ["[METAINFO]", "url: a%20b", "anno_fps: 10Hz"])
    dataset = load()
    assert get_boxes(dataset[val.name]) == [box(0), box(1), None]
    assert [dataset[val.name].values(index)["cover"] for index in range(3)] == [8, 1, 0]
    assert sorted(dataset[val.name].tags(1)) == ["cut_by_image"]
    assert dataset[val.name].metadata("fps") == 10
    assert get_boxes(dataset[test.name]) == [box(0), None, None]
    assert f"not scored: {test.name}" in load.notes
    with pytest.raises(CocolotError, match=f"only the first: {test.name}"):
        load("thermal")


def test_channels_masks_and_objects(data, load):
    write_frames(data / "pair/both", 3, "v{:03d}.jpg")
    write_frames(data / "pair/both", 3, "t{:03d}.png")
    write_lines(data / "pair/sequence", ["channels.color=both/v%03d.jpg", "channels.ir=both/t%03d.png"])
    masks = ["m4,6,3,2,1,4,1", "m0,0,0,0,0", "m5,6,8,5," + ",".join(["2"] * 20)]
    write_lines(data / "pair/groundtruth_1.txt", masks)
    write_lines(data / "pair/groundtruth_2.txt", ["0", *masks[::2]])
    write_lines(data / "pair/groundtruth__ignore.txt", ["m0,0,0,0,0"] * 3)
    pair = load("vots2023")["pair"]
    assert [file.name for file in get_frame_paths(pair, "ir")] == ["t001.png", "t002.png", "t003.png"]
    assert [file.name for file in get_frame_paths(pair, "color")] == ["v001.jpg", "v002.jpg", "v003.jpg"]
    assert sorted(pair.objects()) == ["1", "2", "_ignore"]
    assert isinstance(pair.object("1", 0), Mask) and is_special(pair.object("2", 0))
    assert Path(pair.metadata("root"), "groundtruth_1.txt").read_text().split() == masks


def test_frames_of_any_name_and_format_keep_their_natural_order(data, load):
    write_frames(data / "clip/shots", 11, "shot {}.BMP", first=0)
    (data / "clip/shots/._shot 3.BMP").write_text("resource fork")
    write_lines(data / "clip/groundtruth.txt", rows(11))
    clip = load()["clip"]
    assert [file.name for file in get_frame_paths(clip)] == [f"shot {index}.BMP" for index in range(11)]
    assert np.array_equal(clip.frame(10).image(), read_image(data / "clip/shots/shot 10.BMP"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff8,10,12,10\r\nNaN,NaN,NaN,NaN\r\n\r\n10,11,12,10\r\n\r\n",
        "x\ty\tw\th\n8\t10\t12\t10\n0\t0\t0\t0\n10\t11\t12\t10",
        "8,0;10,0;12,0;10,0\n;;;\n10,0;11,0;12,0;10,0\n",
        "frame,x1,y1,x2,y2\n3,10,11,22,21\n1,8,10,20,20\n2,nan,nan,nan,nan\n",
        "frame,target,x,y,w,h,confidence,visible\n0,1,8,10,12,10,1,1\n1,1,9,9,9,9,0,0\n2,1,10,11,12,10,1,1\n",
    ],
)
def test_labels_as_people_save_them(data, load, text):
    (write_sequence(data / "clip", 3) / "groundtruth.txt").write_bytes(text.encode())
    assert get_boxes(load()["clip"]) == [box(0), None, box(2)]


@pytest.mark.parametrize(
    ("name", "lines", "message"),
    [
        ("groundtruth.txt", rows(5), r"groundtruth.txt has 5 rows, but .*clip has 6 frames"),
        ("groundtruth.txt", [*rows(5), "1,2,3"], r"groundtruth.txt, line 6"),
        ("groundtruth.txt", ["0,0,0,0", *rows(5)], "absent in the first frame"),
        ("groundtruth.txt", ["m1,1,2,2,0,4", "m1,1,2,2,0,5"], "line 2: .*not a whole mask"),
        ("groundtruth.txt", [], "holds no boxes"),
        ("groundtruth_2.txt", rows(6), "both groundtruth.txt and groundtruth_2.txt"),
        ("out_of_view.txt", ["0,0,1"], "out_of_view.txt has 3 values, but the labels have 6 rows"),
        ("occlusion.tag", [0, 2, 0, 0, 0, 0], "flag of frame 2 is 2"),
        ("occlusion.tag", [1] * 7, "has 7 values"),
        ("sequence", ["channels.color=frames/%08d.jpg"], "frames/00000001.jpg is missing"),
        ("../list.txt", ["clip", "gone"], "lacks, or that have no labels: gone"),
    ],
)
def test_bad_data_is_named_before_anything_is_written(tmp_path, data, load, name, lines, message):
    write_lines(write_sequence(data / "clip") / name, lines)
    with pytest.raises(CocolotError, match=message):
        load()
    assert not (tmp_path / "workspace").exists()


def test_every_faulty_sequence_is_named_at_once(data, load):
    for name in ("a", "b", "more/b"):
        write_sequence(data / name)
    (data / "a/color/00000003.jpg").unlink()
    with pytest.raises(CocolotError, match=r"(?s)2 problems.*a has 5 frames.*would both be called b"):
        load()


def test_footage_without_labels_is_noted(data, load):
    write_sequence(data / "a")
    write_frames(data / "b/color", 2)
    assert load().list() == ["a"]
    assert load.notes == f"{data / 'b'} is left out, since it has no groundtruth.txt."


def test_the_otb_table_agrees_with_the_toolkits():
    expected = {
        name.replace("_", ""): (",".join(facts["attributes"]), str(facts.get("stop", "")))
        for name, facts in otb._SEQUENCES.items()
    }
    table = load_otb_table()
    assert {name.replace("_", ""): (row["attributes"], row["last_frame"]) for name, row in table.items()} == expected
