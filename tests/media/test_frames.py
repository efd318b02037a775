import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cocolot import CocolotError
from cocolot.media.frames import Source, list_frame_files, read_frames, read_image
from media_clips import render_scene, render_scenes, save_directory, save_image, save_video


def read_until_error(path):
    frames = []
    with pytest.raises(CocolotError) as caught:
        frames.extend(read_frames(path))
    return frames, str(caught.value)


def test_frames_come_in_natural_order_without_strays(tmp_path):
    expected = ["Frame1.PNG", "frame2.jpg", "frame09.Tiff", "frame10.BMP", "frame100.jpeg"]
    for name in [*expected, "._frame1.png", ".DS_Store", "Thumbs.db", "groundtruth.txt", "cover.jpg"]:
        (tmp_path / name).touch()
    (tmp_path / "3.png").mkdir()
    assert [path.name for path in list_frame_files(tmp_path)] == expected


def test_a_sequence_directory_is_read_from_its_one_subdirectory_of_frames(tmp_path):
    save_directory(tmp_path / "color", render_scenes(2))
    np.testing.assert_array_equal(list(read_frames(tmp_path)), render_scenes(2))
    save_directory(tmp_path / "ir", render_scenes(2))
    with pytest.raises(CocolotError, match="Name one of its subdirectories"):
        Source(tmp_path)


@given(
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([(), (3,)]),
    st.sampled_from(
        [(".png", np.uint8), (".png", np.uint16), (".TIF", np.uint8), (".tiff", np.uint16), (".bmp", np.uint8)]
    ),
)
def test_images_keep_their_values(tmp_path_factory, size, channels, kind):
    image = np.random.default_rng(0).integers(0, np.iinfo(kind[1]).max, size + channels, kind[1])
    path = tmp_path_factory.mktemp("image") / f"é 帧%d{kind[0]}"
    save_image(path, image)
    np.testing.assert_array_equal(read_image(path), image, strict=True)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_alpha_and_palettes_give_plain_pixels(tmp_path, mode):
    image = Image.fromarray(render_scene(0)).convert(mode)
    image.save(tmp_path / "a.png")
    assert (np.atleast_3d(read_image(tmp_path / "a.png")) == np.asarray(image.convert("RGB"))).all()


def test_a_photograph_is_turned_as_its_tag_says(tmp_path):
    tags = Image.Exif()
    tags[0x0112] = 6
    Image.fromarray(np.rot90(render_scene(0))).save(tmp_path / "a.jpg", exif=tags, quality=100, subsampling=0)
    np.testing.assert_allclose(read_image(tmp_path / "a.jpg"), render_scene(0), atol=6)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
@pytest.mark.parametrize("fraction", [0, 0.0002, 0.6])
def test_a_truncated_image_is_refused(tmp_path, suffix, fraction):
    path = tmp_path / f"a{suffix}"
    save_image(path, render_scene(0, noise=20))
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(CocolotError, match="is corrupt"):
        read_image(path)


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.MOV", "libx264", "yuv420p10le"),
        ("a.mkv", "libx264", "yuv444p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("b.avi", "libx264", "yuv420p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.gif", "gif", "rgb8"),
    ],
)
def test_common_videos_give_every_frame_in_rgb(tmp_path, name, codec, pixel_format):
    frames = list(read_frames(save_video(tmp_path / name, render_scenes(12), codec, pixel_format)))
    assert len(frames) == 12 and frames[0].dtype == np.uint8
    assert np.abs(np.subtract(frames, render_scenes(12), dtype=float)).mean() < (25 if codec == "gif" else 4)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.flv"])
def test_audio_that_outlasts_the_video_is_not_truncated(tmp_path, name):
    assert len(list(read_frames(save_video(tmp_path / name, render_scenes(12), audio_seconds=2)))) == 12


def test_a_clip_trimmed_without_encoding_is_not_truncated(tmp_path):
    with (
        av.open(str(save_video(tmp_path / "a.mp4", render_scenes(30)))) as original,
        av.open(str(tmp_path / "b.mp4"), "w") as trimmed,
    ):
        stream = trimmed.add_stream_from_template(original.streams.video[0])
        for packet in original.demux():
            if packet.size:
                shift = 10 * packet.duration
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                trimmed.mux(packet)
    np.testing.assert_array_equal(list(read_frames(tmp_path / "b.mp4")), list(read_frames(tmp_path / "a.mp4"))[10:])


@pytest.mark.parametrize(("pixels", "dtype"), [("gray", np.uint8), ("gray16le", np.uint16)])
def test_grey_video_keeps_its_values(tmp_path, pixels, dtype):
    images = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (3, 17, 33), dtype)
    path = save_video(tmp_path / "a.mkv", images, "ffv1", pixels, pixels)
    np.testing.assert_array_equal(list(read_frames(path)), images, strict=True)


@pytest.mark.parametrize("quarter_turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_video_is_turned_as_a_player_shows_it(tmp_path, quarter_turns, mirrored):
    path = save_video(tmp_path / "a.mov", render_scenes(2), "png", "rgb24", rotation=(90 * quarter_turns, mirrored))
    expected = np.rot90(render_scenes(2), quarter_turns, (1, 2))
    np.testing.assert_array_equal(list(read_frames(path)), expected[:, :, ::-1] if mirrored else expected)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mp4", "libx264", {"movflags": "faststart"}), ("a.mkv", "libx264", {}), ("a.avi", "mpeg4", {})],
)
def test_a_truncated_video_gives_only_true_frames_and_says_where_it_stops(tmp_path, name, codec, options):
    path = save_video(tmp_path / name, render_scenes(40, noise=30), codec, **options)
    original, data = list(read_frames(path)), path.read_bytes()
    with av.open(str(path)) as container:
        truncation_points = [
            packet.pos + offset for packet in list(container.demux())[17:22] for offset in (0, packet.size // 2)
        ]
    for byte_count in truncation_points:
        path.write_bytes(data[:byte_count])
        frames, message = read_until_error(path)
        assert f"is truncated or corrupt at frame {len(frames)}" in message
        assert 13 < len(frames) < 22
        np.testing.assert_array_equal(frames, original[: len(frames)])


def test_damage_inside_a_video_stops_it_there(tmp_path):
    path = save_video(tmp_path / "a.mov", render_scenes(20), "png", "rgb24")
    with av.open(str(path)) as container:
        position = list(container.demux())[12].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(bytes(64))
    frames, message = read_until_error(path)
    assert "corrupt at frame 12" in message
    np.testing.assert_array_equal(frames, render_scenes(12))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.mp4", b"", "is empty"),
        ("a.mp4", b"not a video" * 99, "cannot be opened as video"),
        ("groundtruth.txt", b"10,20,30,40\n" * 999, "holds no video|cannot be opened as video"),
        ("a.png", b"x", "is an image file"),
    ],
)
def test_what_is_not_video_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(CocolotError, match=message):
        Source(tmp_path / name)


def test_a_camera_is_opened_as_a_capture_device(tmp_path):
    with pytest.raises(CocolotError, match=r"cannot be opened as video.*Check that it is on"):
        Source(f"camera:{save_video(tmp_path / 'a.mp4', render_scenes(2))}")
