"""Boxes, crops and masks."""

from cocolot.errors import CocolotError

# Every layer above passes through here, so this is where a bare system's missing libraries are named.
try:
    import cv2  # noqa: F401
except ImportError as error:
    if ".so" not in str(error):
        raise
    raise CocolotError(
        f"OpenCV needs a system library that is missing ({error}). Install it with "
        "`sudo apt-get install libgl1 libglib2.0-0`, or on Fedora `sudo dnf install mesa-libGL glib2`."
    ) from None
