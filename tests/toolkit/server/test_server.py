"""The tracker process, driven over TraX."""

import os
import socket
import subprocess
import sys

import cv2
import numpy as np
import pytest
import trax

from cocolot import Tracker
from cocolot.geometry.box import iou
from cocolot.media.frames import list_frame_files, read_image
from cocolot.media.read.table import read_table
from trax_rig import HEIGHT, WIDTH, Painter, connect, lane

DISCS = Painter(lane(8, away=(4, 5)), lane(8, y=60))
TALKER = """
import os, sys
from cocolot.members.thermal.hotspot import HotSpot

class Talker(HotSpot):
    def propose(self, frame, around=None):
        print("\\r50% \\u2588\\u2588", end="", flush=True)
        os.write(2, b"@@TRAX:state \\xff" * 9000)
        print("last words", flush=True)
        if frame.raw.max() == 0:
            raise ZeroDivisionError("black frame")
        return super().propose(frame, around)
"""


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return list_frame_files(DISCS.write(tmp_path_factory.mktemp("with space")) / "color")


@pytest.fixture(scope="module")
def server():
    with connect() as connection:
        yield connection


def rectangle(index=0, lane=0):
    return trax.Rectangle.create(*DISCS.box(index, lane))


def drawn(mask):
    pixels = mask.array(normalize=True)
    return np.pad(pixels, [(0, HEIGHT - pixels.shape[0]), (0, WIDTH - pixels.shape[1])])


def track(server, frames, *regions):
    return [server.initialize(frames[0], *regions), *(server.frame(frame) for frame in frames[1:])]


@pytest.mark.parametrize("preset", ["HotSpot", "CoCoLoT"])
def test_the_api_the_command_and_trax_give_the_same_boxes(preset, frames, tmp_path):
    tracker = Tracker(preset)
    results = [tracker.init(read_image(frames[0]), DISCS.box(0)), *(tracker.update(read_image(f)) for f in frames[1:])]
    expected = np.array([[*result.box, result.confidence] for result in results])
    with connect(preset) as server:
        replies = [[*box.bounds(), float(more["confidence"])] for ((box, more),) in track(server, frames, rectangle())]
        masked = track(server, frames, trax.Mask.create(DISCS.mask(0)))
        again = [box.bounds() for ((box, _),) in track(server, frames, rectangle())]
    assert server.process.returncode == 0
    np.testing.assert_allclose(replies, expected, atol=1e-3)
    np.testing.assert_allclose(again, expected[:, :4], atol=1e-3)
    if preset == "CoCoLoT":
        found, label = drawn(masked[3][0][0]), DISCS.mask(3)
        assert (found & label).sum() / (found | label).sum() > 0.7

    out, box = tmp_path / "track.csv", ",".join(map(str, DISCS.box(0)))
    command = ["track", frames[0].parent, "--box", box, "--tracker", preset, "--out", out]
    subprocess.run([sys.executable, "-m", "cocolot", *command], check=True, capture_output=True)
    np.testing.assert_allclose(np.array(read_table(out).rows)[:, 2:7].astype(float), expected, atol=0.011)


def test_an_absent_target_gets_a_real_box_and_each_target_its_own_confidence(server, frames):
    (gone, low), (seen, high) = track(server, frames[:5], rectangle(), rectangle(lane=1))[-1]
    assert min(gone.bounds()[2:]) >= 1
    assert 0 <= float(low["confidence"]) < 0.5 < float(high["confidence"]) <= 1
    assert iou(seen.bounds(), DISCS.box(4, 1)) > 0.7


def test_a_polygon_is_tracked_as_its_bounding_box(server, frames):
    diamond = trax.Polygon.create([(28, 20), (36, 28), (28, 36), (20, 28)])
    by_polygon, by_box = (track(server, frames[:3], region)[-1][0][0].bounds() for region in (diamond, rectangle()))
    assert by_polygon == by_box


@pytest.mark.parametrize(
    ("x", "y", "w", "h"), [(0, 0, WIDTH, HEIGHT), (0, 0, 40, 40), (20, 20, 16, 16), (-5, -9, 300, 60)]
)
def test_a_mask_of_any_size_and_offset_marks_the_same_pixels(server, frames, x, y, w, h):
    part = np.pad(DISCS.mask(0), 300)[300 + y : 300 + y + h, 300 + x : 300 + x + w].copy()
    first, second = track(server, frames[:2], trax.Mask.create(part, x, y))
    np.testing.assert_array_equal(drawn(first[0][0]), DISCS.mask(0))
    assert iou(second[0][0].bounds(), DISCS.box(1)) > 0.7  # HotSpot makes no masks.


def test_an_empty_mask_is_absent_and_leaves_the_others_in_order(server, frames):
    empty = trax.Mask.create(np.zeros((HEIGHT, WIDTH), np.uint8))
    for index, ((nothing, properties), (other, _)) in enumerate(track(server, frames[:3], empty, rectangle(lane=1))):
        assert not nothing.array().any() and float(properties["confidence"]) == 0
        assert iou(other.bounds(), DISCS.box(index, 1)) > 0.7


def test_an_absent_mask_target_gets_an_empty_mask_or_on_request_a_box(server, frames):
    assert not track(server, frames[:5], trax.Mask.create(DISCS.mask(0)))[-1][0][0].array().any()
    with connect(COCOLOT_ABSENT="box") as boxing:
        assert min(track(boxing, frames[:5], trax.Mask.create(DISCS.mask(0)))[-1][0][0].bounds()[2:]) >= 1


def test_a_target_joins_later_and_a_new_start_forgets_all(server, frames):
    track(server, frames[:2], rectangle())
    assert len(server.frame(frames[2], rectangle(2, 1))) == 2
    assert iou(server.frame(frames[3])[1][0].bounds(), DISCS.box(3, 1)) > 0.7
    assert len(server.initialize(frames[6], rectangle(6, 1))) == 1
    assert iou(server.frame(frames[7])[0][0].bounds(), DISCS.box(7, 1)) > 0.7


@pytest.mark.parametrize("directory_name", ["häuser 热", "100%41 %"])
def test_a_bare_client_may_send_any_path(server, frames, tmp_path, directory_name):
    (tmp_path / directory_name).symlink_to(frames[0].parent)
    paths = [tmp_path / directory_name / frame.name for frame in frames[:3]]
    assert iou(track(server, paths, rectangle())[-1][0][0].bounds(), DISCS.box(2)) > 0.7


def test_a_client_on_a_socket_may_send_any_path(frames, tmp_path):
    (path := tmp_path / "热.png").symlink_to(frames[0])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        environment = {**os.environ, "COCOLOT_PRESET": "HotSpot", "TRAX_SOCKET": str(listener.getsockname()[1])}
        with (
            subprocess.Popen([sys.executable, "-m", "cocolot.toolkit.server"], env=environment) as process,
            listener.accept()[0] as connection,
            connection.makefile("rw", encoding="utf-8") as stream,
        ):
            assert stream.readline().startswith("@@TRAX:hello")
            print(f'@@TRAX:initialize "20,20,16,16"\n@@TRAX:frame "file://{path}"', file=stream, flush=True)
            assert stream.readline().startswith('@@TRAX:state "20.0000,20.0000,16.0000,16.0000"')
            print("@@TRAX:quit", file=stream, flush=True)
    assert process.returncode == 0


def test_quit_straight_after_the_handshake():
    with connect(COCOLOT_CHANNEL="ir") as server:
        assert server.client.channels == ["ir"]
    assert server.process.returncode == 0


@pytest.mark.parametrize(
    ("preset", "variables", "box", "message"),
    [
        ("Nüll", {}, (1, 1, 9, 9), r"no preset or file named 'N\\xfcll'. Use one of .*HotSpot"),
        ("HotSpot", {"COCOLOT_CHANNEL": "uv"}, (1, 1, 9, 9), "COCOLOT_CHANNEL cannot be 'uv'. Use one of color"),
        ("CoCoLoT-filter", {"COCOLOT_WEIGHTS": "."}, (1, 1, 9, 9), "model.safetensors are missing. Save .* there"),
        ("HotSpot", {}, (500, 1, 9, 9), "lies outside the 128x96 frame"),
        ("HotSpot", {}, (1, 1, 0, 9), "is empty"),
    ],
)
def test_bad_input_ends_the_session_with_our_message(frames, preset, variables, box, message):
    with connect(preset, **variables) as server, pytest.raises(trax.TraxException, match=message):
        server.initialize(frames[0], trax.Rectangle.create(*box))
    assert server.process.returncode == 1
    assert "Traceback" not in "".join(server.log)


def test_a_missing_frame_is_named(frames):
    with connect() as server, pytest.raises(trax.TraxException, match=r"gone\.png"):
        track(server, [frames[0], frames[0].with_name("gone.png")], rectangle())


def test_what_a_part_prints_stays_off_the_protocol_until_it_fails(frames, tmp_path):
    (tmp_path / "talker.py").write_text(TALKER)
    (tmp_path / "talker.toml").write_text('members = ["talker.Talker"]\n[policy]\nname = "alone"\n')
    cv2.imwrite(str(tmp_path / "black.png"), np.zeros((HEIGHT, WIDTH), np.uint8))
    with connect("talker.toml", PYTHONPATH=str(tmp_path)) as server:
        assert iou(track(server, frames[:3], rectangle())[-1][0][0].bounds(), DISCS.box(2)) > 0.7
        assert "last words" not in "".join(server.log)
        with pytest.raises(trax.TraxException, match="ZeroDivisionError: black frame"):
            server.frame(tmp_path / "black.png")
    assert "last words" in "".join(server.log) and "talker.py" in "".join(server.log)
