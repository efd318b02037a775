"""Corrupt videos, seeking, frame times, and the tags that change what a player shows."""

import itertools
import random
import socket
import struct
import threading

import av
import numpy as np
import pytest

from cocolot import CocolotError
from cocolot.media.frames import Source, read_frames
from cocolot.media.read.decoder import FrameDecoder
from media_clips import render_scene, render_scenes, save_video

FRAME_COUNT = 48
VARIABLE_TIMESTAMPS = [0, *itertools.accumulate(random.Random(0).choices([1, 1, 2, 5, 30], k=FRAME_COUNT - 1))]
ENCODER_OPTIONS = {
    "libx264": {"x264-params": "open-gop=1:scenecut=0"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:keyint=12:pools=none"},
    "libvpx": {"cpu-used": "8"},
    "libvpx-vp9": {"cpu-used": "8", "deadline": "realtime"},
    "mpeg2video": {"bf": "2"},
}
VIDEO_FORMATS = [
    ("a.mkv", "libx264"),
    ("a.mkv", "ffv1"),
    ("a.webm", "libvpx"),
    ("a.webm", "libvpx-vp9"),
    ("a.ts", "libx264"),
    ("a.ts", "mpeg2video"),
    ("a.avi", "mpeg4"),
    ("a.avi", "mjpeg"),
    ("a.avi", "libx264"),
    ("a.mp4", "libx264"),
    ("a.mp4", "libx265"),
]


def save_clip(path, codec, noise=0, **options):
    settings = {"gop_size": 12, "options": ENCODER_OPTIONS.get(codec, {})}
    pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    options |= {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    return save_video(
        path, render_scenes(FRAME_COUNT, noise), codec, pixel_format, encoder_settings=settings, **options
    )


def read_until_error(path):
    """Return the frames by index, and the error's message if there was one."""
    frames = {}
    try:
        frames.update(Source(path).read_frames(repeat_dropped=False))
    except CocolotError as error:
        return frames, str(error)
    return frames, None


@pytest.mark.parametrize(("name", "codec"), VIDEO_FORMATS)
def test_random_damage_never_gives_a_wrong_frame_without_an_error(tmp_path, name, codec):
    path = save_clip(tmp_path / name, codec, noise=12, audio_seconds=2 * (codec == "libx264" and name != "a.avi"))
    true_frames, data, generator = dict(Source(path).read_frames()), path.read_bytes(), random.Random(name + codec)
    error_count = 0
    for byte_count in [0, 512, 4096] * 5:
        position = generator.randrange(len(data) // 4, len(data))
        remainder = (bytes(byte_count) + data[position + byte_count :])[: len(data) - position] if byte_count else b""
        path.write_bytes(data[:position] + remainder)
        frames, message = read_until_error(path)
        error_count += bool(message)
        assert message is None or name in message
        # The last frame before an error may end in zeros that its decoder accepts.
        for frame_index in list(frames)[: -1 if message else None]:
            np.testing.assert_array_equal(frames[frame_index], true_frames[frame_index], f"{byte_count} at {position}")
    assert error_count >= 5


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.avi", "mjpeg"), ("a.mp4", "libx264")])
def test_a_lost_first_keyframe_is_an_error(tmp_path, name, codec):
    path = save_clip(tmp_path / name, codec, noise=12)
    with av.open(path) as container:
        first_packet = next(container.demux())
        start, end = max(first_packet.pos - 8 * (name != "a.mp4"), 0), first_packet.pos + first_packet.size
    data = path.read_bytes()
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    frames, message = read_until_error(path)
    assert not frames and name in message


def test_a_video_that_starts_late_is_intact(tmp_path):
    path = save_clip(tmp_path / "a.mkv", "libx264", timestamps=range(100, 100 + FRAME_COUNT))
    assert len(list(read_frames(path))) == FRAME_COUNT


def test_a_loss_of_exactly_16_transport_packets_is_found(tmp_path):
    path = save_clip(tmp_path / "a.ts", "libx264")
    data = path.read_bytes()
    transport_packets = [data[position : position + 188] for position in range(0, len(data), 188)]
    video_indices = [index for index, packet in enumerate(transport_packets) if packet[1:3] in (b"\1\0", b"\x41\0")]
    for index in video_indices[25:41]:
        transport_packets[index] = bytes(188)
    path.write_bytes(b"".join(transport_packets))
    assert "truncated or corrupt" in read_until_error(path)[1]


def test_concatenated_transport_streams_are_one_video(tmp_path):
    data = save_clip(tmp_path / "a.ts", "libx264").read_bytes()
    (tmp_path / "b.ts").write_bytes(data * 2)
    source = Source(tmp_path / "b.ts")
    np.testing.assert_allclose(source.video.complete_index().times, np.arange(2 * FRAME_COUNT) / 25, atol=1e-9)
    np.testing.assert_array_equal(
        next(source.read_frames(FRAME_COUNT + 30))[1], list(read_frames(tmp_path / "a.ts"))[30]
    )


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
@pytest.mark.parametrize("frame_counts", [(10, 10), (5, 5, 5), (17, 17, 17), (30, 4), (4, 30)])
@pytest.mark.parametrize("audio_seconds", [0, 1])
def test_short_concatenated_transport_streams_are_intact(tmp_path, codec, frame_counts, audio_seconds):
    """Their timestamps coincide or, where audio delays only the first file's, interleave."""
    parts, expected_frames = [], []
    for frame_count in frame_counts:
        images = render_scenes(frame_count, noise=12)
        path = save_video(tmp_path / "a.ts", images, codec, audio_seconds=0 if parts else audio_seconds)
        parts.append(path.read_bytes())
        expected_frames += read_frames(path)
    path.write_bytes(b"".join(parts))
    assert len(expected_frames) == sum(frame_counts)
    np.testing.assert_array_equal(list(read_frames(path)), expected_frames)


def test_b_frames_that_are_timestamped_in_decoding_order_are_no_damage(tmp_path):
    raw_path = save_video(tmp_path / "a.h264", render_scenes(FRAME_COUNT), encoder_settings={"gop_size": 12})
    with av.open(raw_path) as raw_video, av.open(tmp_path / "a.mp4", "w") as container:
        stream = container.add_stream_from_template(raw_video.streams.video[0])
        for packet_index, packet in enumerate(packet for packet in raw_video.demux() if packet.size):
            packet.stream, packet.pts, packet.dts = stream, *[packet_index * packet.duration] * 2
            container.mux(packet)
    source, true_frames = Source(tmp_path / "a.mp4"), list(read_frames(raw_path))
    np.testing.assert_allclose(source.video.complete_index().times, np.arange(FRAME_COUNT) / 25)
    np.testing.assert_array_equal([image for _, image in source.read_frames(30)], true_frames[30:])


def test_a_recording_that_begins_between_keyframes_is_read(tmp_path):
    path = save_clip(tmp_path / "a.ts", "libx264")
    true_frames, data = list(read_frames(path)), path.read_bytes()
    path.write_bytes(data[len(data) // 3 :])
    frames = list(read_frames(path))
    np.testing.assert_array_equal(frames[-20:], true_frames[-20:])


@pytest.mark.parametrize(
    ("name", "codec", "timestamps"),
    [
        *((name, codec, VARIABLE_TIMESTAMPS) for name, codec in VIDEO_FORMATS if name != "a.avi"),
        *((name, codec, None) for name, codec in VIDEO_FORMATS if name in ("a.avi", "a.ts")),
        ("a.flv", "libx264", VARIABLE_TIMESTAMPS),
        ("a.m2ts", "libx264", None),
        ("a.mpg", "mpeg2video", None),
        ("a.h264", "libx264", None),
    ],
)
def test_the_index_has_true_times_and_seeks_to_exact_frames(tmp_path, name, codec, timestamps):
    path = save_clip(tmp_path / name, codec, timestamps=timestamps)
    true_frames = list(read_frames(path))
    assert len(true_frames) == FRAME_COUNT
    source = Source(path)
    for frame_index in (30, 47, 36, 35, 23, 24, 25, 12, 11, 1, 0):
        actual_index, image = next(source.read_frames(frame_index))
        assert actual_index == frame_index
        np.testing.assert_array_equal(image, true_frames[frame_index])
    np.testing.assert_array_equal([image for _, image in source.read_frames(20)], true_frames[20:])
    index, true_times = Source(path).video.complete_index(), np.divide(timestamps or range(FRAME_COUNT), 25)
    np.testing.assert_allclose(index.times, true_times, atol=1e-6)
    assert [index.find_frame(time) for time in (true_times[9], true_times[9] - 0.01)] == [9, 8]


@pytest.mark.parametrize(("name", "is_indexed_first"), [("a.mp4", False), ("a.mkv", False), ("a.ts", True)])
def test_a_seek_decodes_only_from_the_last_keyframe(tmp_path, monkeypatch, name, is_indexed_first):
    source = Source(save_clip(tmp_path / name, "libx264"))
    if is_indexed_first:
        source.video.complete_index()
    decoded_frames = []
    monkeypatch.setattr(FrameDecoder, "_check_frame", lambda _, frame: decoded_frames.append(frame))
    assert next(source.read_frames(40))[0] == 40
    assert 5 <= len(decoded_frames) <= 12


def test_frames_that_an_avi_recorder_dropped_are_repeated_as_in_a_player(tmp_path):
    frame_indices = [0, 1, 4, 5, 7]
    images = [render_scene(index) for index in frame_indices]
    path = save_video(tmp_path / "a.avi", images, "png", "rgb24", timestamps=frame_indices)
    np.testing.assert_array_equal(list(read_frames(path)), [render_scene(index) for index in (0, 1, 1, 1, 4, 5, 5, 7)])
    np.testing.assert_array_equal(next(Source(path).read_frames(3))[1], render_scene(1))
    np.testing.assert_allclose(Source(path).video.complete_index().times, np.arange(8) / 25)


def test_empty_avi_chunks_that_pad_every_frame_are_not_frames(tmp_path):
    path = save_video(tmp_path / "a.avi", render_scenes(6), "png", "rgb24", timestamps=range(0, 12, 2))
    np.testing.assert_array_equal(list(read_frames(path)), render_scenes(6))


def test_a_clean_aperture_is_cropped_before_the_rotation(tmp_path):
    path = save_video(tmp_path / "a.mov", render_scenes(2), "png", "rgb24", rotation=(90, False))
    data = bytearray(path.read_bytes())
    # Width, height, and the center's horizontal and vertical offset, each as a fraction.
    clap = struct.pack(">I4s8i", 40, b"clap", 100, 1, 80, 1, 6, 1, -4, 1)
    position = data.rindex(b"moov")
    for box_type in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"png "):
        position = data.index(box_type, position)
        box_size = int.from_bytes(data[position - 4 : position])
        data[position - 4 : position] = (box_size + len(clap)).to_bytes(4)
    data[position - 4 + box_size : position - 4 + box_size] = clap
    path.write_bytes(data)
    expected = np.rot90(np.array(render_scenes(2))[:, 4:84, 20:120], 1, (1, 2))
    np.testing.assert_array_equal(list(read_frames(path)), expected)


def test_matroska_s_pixel_crop_is_applied(tmp_path):
    path = save_video(
        tmp_path / "a.mkv",
        render_scenes(2),
        "ffv1",
        "bgr0",
        encoder_settings={"color_primaries": 1, "color_trc": 1},
        write_crc32="0",
    )
    data = bytearray(path.read_bytes())
    # PixelCropTop and PixelCropLeft replace the Colour element, which has the same parent.
    position = data.index(b"\x55\xb0", data.index(b"\xba\x81\x60"))
    element_size = 3 + data[position + 2] - 0x80
    data[position : position + element_size] = (
        b"\x54\xbb\x81\x08\x54\xcc" + bytes([0x80 + element_size - 7]) + (20).to_bytes(element_size - 7)
    )
    path.write_bytes(data)
    np.testing.assert_array_equal(list(read_frames(path)), np.array(render_scenes(2))[:, 8:, 20:])


def test_an_unused_fourth_byte_is_not_transparency(tmp_path):
    image = np.dstack([render_scene(0), np.zeros((96, 128), np.uint8)])
    (frame,) = read_frames(save_video(tmp_path / "a.avi", [image], "rawvideo", "bgra", "rgba"))
    np.testing.assert_array_equal(frame, render_scene(0))


def test_transparent_video_is_composited_on_black(tmp_path):
    image = np.dstack([render_scene(0), np.full((96, 128), 255, np.uint8)])
    image[:48, :, 3] = 0
    (frame,) = read_frames(save_video(tmp_path / "a.mov", [image], "png", "rgba", "rgba"))
    assert not frame[:48].any()
    np.testing.assert_array_equal(frame[48:], render_scene(0)[48:])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize(("preview_size", "preview_count"), [((32, 24), 10), ((256, 192), 1), ((128, 96), 1)])
def test_a_thumbnail_or_a_preview_before_the_main_stream_is_skipped(tmp_path, name, preview_size, preview_count):
    preview = [np.zeros((*preview_size[::-1], 3), np.uint8)] * preview_count
    with av.open(tmp_path / name, "w") as container:
        streams = [container.add_stream("mpeg4", 25, width=w, height=h) for w, h in (preview_size, (128, 96))]
        for stream, images in zip(streams, (preview, render_scenes(10)), strict=True):
            for frame in (*(av.VideoFrame.from_ndarray(image, "rgb24") for image in images), None):
                container.mux(stream.encode(frame))
    assert np.abs(np.subtract(list(read_frames(tmp_path / name)), render_scenes(10), dtype=float)).mean() < 4


def test_rtsp_asks_for_tcp_first():
    session = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\n"
    requests = []

    def answer_requests(server):
        with server.accept()[0] as connection:
            while not (request := connection.recv(4096).decode()).startswith("SETUP") and request:
                body = session * request.startswith("DESCRIBE")
                header = f"RTSP/1.0 200 OK\r\nCSeq: {request.split('CSeq: ')[1][0]}\r\nContent-Length: {len(body)}"
                connection.sendall(f"{header}\r\n\r\n{body}".encode())
            requests.append(request)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer_requests, args=(server,), daemon=True).start()
        with pytest.raises(CocolotError, match="cannot be opened"):
            Source(f"rtsp://127.0.0.1:{server.getsockname()[1]}/live")
    assert "Transport: RTP/AVP/TCP" in requests[0]
