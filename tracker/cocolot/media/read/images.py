"""Image files."""

import io
import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import imagesize
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, JpegImagePlugin

from cocolot.errors import CocolotError
from cocolot.geometry.frame import MAX_SIDE, Pixels
from cocolot.media.read.display import composite_on_black

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
TIFF_SUFFIXES = (".tif", ".tiff")
JPEG_SIGNATURE = b"\xff\xd8"
TIFF_SIGNATURES = (b"II", b"MM")
# libjpeg's warnings about lost pixels. Cameras pad their files with a few bytes, or with any number before a header.
JPEG_DATA_LOSS = re.compile(
    r"premature end|bad (huffman|arithmetic) code|instead of RST"
    r"|(\d{3,}|[2-9]\d) extraneous bytes before marker 0xd[0-79]",
    re.IGNORECASE,
)
# OpenCV walks through all earlier pages of a TIFF file on each call, so pages are decoded in batches of this size.
PAGE_BATCH_BYTES = 32 << 20


def read_image(path: str | os.PathLike[str]) -> Pixels:
    """Return the image that a viewer shows: HxWx3 RGB or HxW grey, at the stored depth, oriented by its EXIF tag.

    Transparent pixels are black.
    """
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise CocolotError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    try:
        _check_size(path, *imagesize.get(io.BytesIO(data)))
        if data.startswith(JPEG_SIGNATURE) and (image := _decode_jpeg(data)) is not None:
            return image
        return _decode_with_opencv(data)
    except (ValueError, SyntaxError, struct.error, cv2.error) as error:
        raise _create_corrupt_error(path, error) from None


def check_jpeg(data: bytes) -> None:
    """Raise a `ValueError` if libjpeg finds that pixels are lost."""
    _decode_jpeg(data)


def list_pages(path: Path) -> list[int]:
    """Return the indices of a file's frames: every page of a TIFF file that is not a thumbnail, else only 0."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return [0]
    import tifffile  # Slow to import.

    try:
        with tifffile.TiffFile(path) as file:
            if file.pages.first.offset and not file.pages.is_multipage and not file.is_imagej:
                return [0]
            pages = [page for page in file.pages if isinstance(page, tifffile.TiffPage)]
            for page in pages:
                _check_size(path, page.imagewidth, page.imagelength)
            stated_count = (file.imagej_metadata or {}).get("images", 0)
            file.filehandle.seek(file.pages.next_page_offset or 0)
            is_last_page_linked = any(file.filehandle.read(file.tiff.offsetsize))
    except OSError, ValueError, IndexError, struct.error:
        return [0]  # `read_image` reports it, after the frames before it.
    indices = [index for index, page in enumerate(pages) if not page.is_reduced and not page.is_mask] or [0]
    # An index past the last page makes `read_pages` raise there.
    return [*indices, len(pages)] if is_last_page_linked or stated_count > len(pages) else indices


def read_pages(path: Path, page_indices: Sequence[int]) -> Iterator[Pixels]:
    """Yield the pages of `path` at the increasing `page_indices`, as `read_image` returns a first page."""
    if list(page_indices) == [0]:
        yield read_image(path)
        return
    data = np.memmap(path, np.uint8, "r")
    batch: Sequence[Pixels] = []
    batch_start, batch_size = 0, 1
    for page_index in page_indices:
        # A batch fails as a whole, so its first page is tried again alone.
        for size in (batch_size, 1):
            if page_index >= batch_start + len(batch):
                batch, batch_start = [], page_index
                with suppress(cv2.error):
                    page_range = page_index, min(page_index + size, page_indices[-1] + 1)
                    batch = cv2.imdecodemulti(data, cv2.IMREAD_UNCHANGED, range=page_range)[1]
        if not batch:
            raise _create_corrupt_error(path, ValueError(f"page {page_index + 1} cannot be decoded"))
        image = batch[page_index - batch_start]
        batch_size = max(PAGE_BATCH_BYTES // image.nbytes, 1)
        yield _convert_to_rgb(image, is_tiff=True)


def _check_size(path: str | os.PathLike[str], width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise CocolotError(f"{path} is {width}x{height}, past the limit of {MAX_SIDE} pixels a side. Scale it down.")


def _decode_jpeg(data: bytes) -> Pixels | None:
    """Return None for the rare JPEG variants that only OpenCV decodes. OpenCV cannot report corrupt data."""
    try:
        colorspace = simplejpeg.decode_jpeg_header(data)[2]
        image = simplejpeg.decode_jpeg(data, "GRAY" if colorspace == "Gray" else "RGB", strict=True)
    except ValueError as error:
        if JPEG_DATA_LOSS.search(str(error)):
            raise
        return None
    if colorspace in ("CMYK", "YCCK"):
        return None
    exif = JpegImagePlugin.JpegImageFile(io.BytesIO(data)).getexif() if b"Exif\0" in data[:65536] else Image.Exif()
    return _apply_orientation(image[..., 0] if colorspace == "Gray" else image, exif)


def _decode_with_opencv(data: bytes) -> Pixels:
    image, metadata_types, metadata = cv2.imdecodeWithMetadata(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if image is None:
        raise ValueError("it cannot be decoded")
    if data.startswith(b"BM") and image.shape[2:] == (4,) and not image[..., 3].any():
        image = image[..., :3]  # Most 32-bit BMP files leave their fourth byte unused.
    exif = Image.Exif()
    for metadata_type, payload in zip(metadata_types, metadata, strict=True):
        if metadata_type == cv2.IMAGE_METADATA_EXIF:
            exif.load(payload.tobytes())
    return _apply_orientation(_convert_to_rgb(image, is_tiff=data.startswith(TIFF_SIGNATURES)), exif)


def _convert_to_rgb(image: Pixels, is_tiff: bool) -> Pixels:
    """Convert from OpenCV's BGR or BGRA. Signed and 32-bit integers, as thermal cameras write, become floats."""
    if image.dtype not in (np.uint8, np.uint16, np.float32):
        image = image.astype(np.float32)
    if image.ndim == 2:
        return image
    # libtiff has already multiplied 8-bit colours by their alpha.
    if image.shape[2] == 4 and not (is_tiff and image.dtype == np.uint8):
        image = composite_on_black(image)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image if image.flags.c_contiguous else None)


def _apply_orientation(image: Pixels, exif: Image.Exif) -> Pixels:
    orientation = exif.get(ExifTags.Base.Orientation)
    if orientation in (5, 6, 7, 8):
        image = image.swapaxes(0, 1)
    return image[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _create_corrupt_error(path: str | os.PathLike[str], error: Exception) -> CocolotError:
    cause = error if isinstance(error, ValueError) else "it cannot be decoded"
    return CocolotError(f"{path} is corrupt or is not an image: {cause}. Replace it, or move it away.")
