"""A frame as users name it: by its index, or by a time."""

import re

from cocolot.errors import CocolotError
from cocolot.media.frames import Source
from cocolot.media.read.table import parse_number

_DECIMAL = r"(\d+(?:[.,]\d*)?|[.,]\d+)"
TIME_WITH_UNIT = re.compile(rf"{_DECIMAL} ?(ms|s|sec|min|h)", re.IGNORECASE)
CLOCK_TIME = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d*)?)")
UNIT_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "min": 60, "h": 3600}


def parse_time(text: str) -> float | None:
    """Return the seconds in a time such as 1.5s, 40ms, 2:03.5 or 1:02:03, or None if `text` is no time."""
    if match := TIME_WITH_UNIT.fullmatch(text.strip()):
        return float(match[1].replace(",", ".")) * UNIT_SECONDS[match[2].lower()]
    if match := CLOCK_TIME.fullmatch(text.strip()):
        return 3600 * int(match[1] or 0) + 60 * int(match[2]) + float(match[3].replace(",", "."))
    return None


def parse_frame_index(text: str, location: str, source: Source) -> int:
    """Parse a frame's index, or a time, which gives the frame of `source` that is displayed then."""
    try:
        if (time := parse_time(text)) is not None:
            return source.find_frame(time)
    except CocolotError as error:
        raise CocolotError(f"{location}: {error}") from None
    value = -1.0 if ":" in text else parse_number(text.strip(), location)
    if not (value >= 0 and value.is_integer()):
        raise CocolotError(
            f"{location}: {text!r} is not a frame number. Give a whole number from 0, or a time like 1.5s or 2:03.5."
        )
    return int(value)
