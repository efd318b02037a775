"""Finding zeroed sectors inside a packet. Entropy decoders take zeros for valid data, and so report no error."""

from collections.abc import Iterator

import av

from cocolot.media.read.images import check_jpeg

ZERO_RUN = bytes(16)
MIN_RUN_LENGTH = 48
# Flat frames of 1280x720 have runs of up to 22 zeros in VP8, and up to 5 in the others. Runs grow with the frame.
PIXELS_PER_ZERO = {"vp8": 2000, "vp9": 20_000, "av1": 20_000, "ffv1": 20_000}
START_CODE = b"\0\0\1"


def has_zeroed_data(packet: av.Packet, decoder: av.VideoCodecContext) -> bool:
    """Return whether picture data holds more consecutive zeros than its encoder writes. Trailing zeros are padding."""
    codec_name = decoder.codec.canonical_name
    if codec_name not in ("h264", "hevc", "mjpeg", *PIXELS_PER_ZERO) or ZERO_RUN not in (data := bytes(packet)):
        return False
    if codec_name in PIXELS_PER_ZERO:
        run_length = max(decoder.width * decoder.height // PIXELS_PER_ZERO[codec_name], MIN_RUN_LENGTH)
        return bytes(run_length) in data.rstrip(b"\0")
    if codec_name == "mjpeg":
        try:
            if bytes(MIN_RUN_LENGTH) in data:  # Flat areas can be runs of zeros, so libjpeg decides.
                check_jpeg(data)
        except ValueError:
            return True
        return False
    # Three zeros in a row are illegal in a slice. Cameras do write them in their metadata units.
    slices = (unit for unit in _split_nal_units(data, decoder.extradata) if unit and _is_slice(unit[0], codec_name))
    return any(ZERO_RUN in unit.rstrip(b"\0") for unit in slices)


def _split_nal_units(data: bytes, extradata: bytes | None) -> Iterator[bytes]:
    """MP4 and Matroska, whose extradata begins with version 1, prefix each unit with its length."""
    if not extradata or extradata[0] != 1:
        yield from data.split(START_CODE)
        return
    position = 0
    while position < len(data):
        end = position + 4 + int.from_bytes(data[position : position + 4])
        yield data[position + 4 : end]
        position = end


def _is_slice(header: int, codec_name: str) -> bool:
    return 1 <= header & 0x1F <= 5 if codec_name == "h264" else header >> 1 < 32
