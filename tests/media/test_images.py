import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from cocolot import CocolotError
from cocolot.media.frames import Source, read_frames, read_image
from cocolot.media.read import images as image_reader
from media_clips import render_scene, render_scenes, save_image


@pytest.mark.parametrize(("suffix", "mode"), [(".png", "RGBA"), (".png", "LA"), (".webp", "RGBA"), (".tif", "RGBA")])
def test_transparent_pixels_are_composited_on_black(tmp_path, suffix, mode):
    image = Image.fromarray(render_scene(0)).convert(mode)
    image.putalpha(Image.fromarray(np.tile(np.arange(128, dtype=np.uint8) * 2, (96, 1))))
    image.save(tmp_path / f"a{suffix}", lossless=True, exact=True)
    expected = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA")).convert("RGB")
    np.testing.assert_allclose(read_image(tmp_path / f"a{suffix}"), expected, atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
def test_cmyk_is_converted(tmp_path, suffix):
    Image.fromarray(render_scene(0)).convert("CMYK").save(
        tmp_path / f"a{suffix}", quality=100 if suffix == ".jpg" else None
    )
    np.testing.assert_allclose(read_image(tmp_path / f"a{suffix}"), render_scene(0), atol=8)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_oriented_as_its_tag_says(tmp_path, suffix, orientation):
    image = Image.fromarray(render_scene(0)).convert("L").convert("RGB")
    exif = image.getexif()
    exif[0x0112] = orientation
    image.save(tmp_path / f"a{suffix}", exif=exif, lossless=True)
    np.testing.assert_allclose(read_image(tmp_path / f"a{suffix}"), ImageOps.exif_transpose(image), atol=60)


@pytest.mark.parametrize("seed", range(10))
def test_a_jpeg_with_a_zeroed_block_is_refused_by_name(tmp_path, seed):
    path = tmp_path / "7.jpg"
    save_image(path, np.tile(render_scene(seed, noise=60), (2, 2, 1)))
    data = path.read_bytes()
    position = np.random.default_rng(seed).integers(1000, len(data) - 5000)
    path.write_bytes(data[:position] + bytes(4096) + data[position + 4096 :])
    with pytest.raises(CocolotError, match=r"7\.jpg is corrupt"):
        read_image(path)


def test_a_jpeg_with_a_camera_s_padding_is_read(tmp_path):
    save_image(path := tmp_path / "a.jpg", render_scene(0))
    expected, data = read_image(path), path.read_bytes()
    path.write_bytes(data[:-2] + bytes(14) + data[-2:] + bytes(999))
    np.testing.assert_array_equal(read_image(path), expected)


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30000, 30000, 8, 0, 0, 0, 0)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\x0d" + header + zlib.crc32(header).to_bytes(4))
    with pytest.raises(CocolotError, match="is 30000x30000, past the limit of 16384"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16])
def test_thermal_values_are_passed_on_as_floats(tmp_path, dtype):
    values = np.linspace(-20, 80, 48).reshape(6, 8).astype(dtype)
    values[0, 0] = np.nan if values.dtype.kind == "f" else 0
    tifffile.imwrite(tmp_path / "a.tif", values)
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), values.astype(np.float32), strict=True)


def test_every_page_of_every_tiff_is_a_frame_except_thumbnails(tmp_path, monkeypatch):
    monkeypatch.setattr(image_reader, "PAGE_BATCH_BYTES", 2 * render_scene(0).nbytes)
    scenes = render_scenes(11)
    for name, images in (("part2.tif", scenes[:6]), ("part3.tif", scenes[6:])):
        with tifffile.TiffWriter(tmp_path / name) as file:
            for index, image in enumerate(images):
                file.write(image, compression="zlib")
                if index == 0:
                    file.write(image[::4, ::4], subfiletype=1)
    np.testing.assert_array_equal(list(read_frames(tmp_path)), scenes)
    np.testing.assert_array_equal(list(read_frames(tmp_path / "part3.tif")), scenes[6:])
    np.testing.assert_array_equal(next(Source(tmp_path).read_frames(9))[1], scenes[9])


def test_a_truncated_tiff_raises_after_its_intact_pages(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as file:
        for image in render_scenes(6):
            file.write(image)
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 7 // 12])
    images = []
    with pytest.raises(CocolotError, match=r"a\.tif is corrupt.*page 4"):
        images.extend(read_frames(path))
    np.testing.assert_array_equal(images, render_scenes(3))
