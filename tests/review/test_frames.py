"""Frames and previews are those that the tracker numbers, in any order of requests."""

import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import simplejpeg

from cocolot.errors import CocolotError
from cocolot.exports.indexed_video import IndexedVideo
from cocolot.review import frames, previews
from media_clips import render_scenes, save_directory, save_video, wait_until

FRAME_COUNT = 40
GROUPS_OF_12 = {"encoder_settings": {"gop_size": 12}}


def identify_frame(data):
    """The first square moves right by two pixels on each frame, from x = 10."""
    image = simplejpeg.decode_jpeg(data)
    columns = np.flatnonzero((image[: len(image) // 2, :, 0] > 150).any(axis=0))
    return round(((columns.mean() + 0.5) * 128 / image.shape[1] - 16) / 2)


@pytest.mark.parametrize("name", ["video.mp4", "video.ts", "video.h264", "dropped.avi", "frames"])
def test_every_request_gets_its_frame(name, monkeypatch):
    monkeypatch.setattr(frames, "MAX_CACHE_BYTES", 0)
    monkeypatch.setattr(previews, "MAX_SEEK_PIXEL_COUNT", 0)
    monkeypatch.setattr(previews, "MAX_PIXEL_COUNT", 64 * 48)
    images, expected = render_scenes(FRAME_COUNT), list(range(FRAME_COUNT))
    if name == "frames":
        (save_directory(Path(name), images) / "7.png").unlink()
        expected[7] = 6
    elif name == "dropped.avi":
        timestamps = [index for index in expected if index != 7]
        save_video(Path(name), [images[index] for index in timestamps], "mpeg4", timestamps=timestamps, **GROUPS_OF_12)
        expected[7] = 6
    else:
        save_video(Path(name), images, **GROUPS_OF_12)
    video = IndexedVideo(name)
    with closing(frames.FrameServer(video)) as server, closing(previews.PreviewCache(video, server)) as cache:
        for frame_index in [*random.Random(0).sample(range(FRAME_COUNT), FRAME_COUNT), *range(FRAME_COUNT)[::-1]]:
            server.request_frame(FRAME_COUNT - 1 - frame_index).cancel()
            assert identify_frame(server.request_frame(frame_index).result(60)) == expected[frame_index]
        if name == "frames":
            assert cache.size is None
        else:
            wait_until(lambda: not cache.is_writing)
            assert [identify_frame(cache.read_preview(index)) for index in range(FRAME_COUNT)] == expected
            assert simplejpeg.decode_jpeg(cache.read_preview(0)).shape == (48, 64, 3)


def test_a_corrupt_frame_fails_alone():
    directory = save_directory(Path("frames"), render_scenes(4))
    video = IndexedVideo(directory)
    (directory / "2.png").write_bytes(b"corrupt")
    with closing(frames.FrameServer(video)) as server:
        with pytest.raises(CocolotError, match=r"2\.png"):
            server.request_frame(2).result(60)
        assert [identify_frame(server.request_frame(index).result(60)) for index in (1, 3)] == [1, 3]


def test_raw_thermal_frames_are_scaled_to_their_range():
    images = [image[..., 0].astype(np.uint16) + 7000 for image in render_scenes(3)]
    with closing(frames.FrameServer(IndexedVideo(save_directory(Path("frames"), images)))) as server:
        assert identify_frame(server.request_frame(2).result(60)) == 2
