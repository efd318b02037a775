"""The column names that tables of boxes use, in labels, results and lists of targets."""

import re
from pathlib import Path

from cocolot.errors import CocolotError

_FRAME_NAMES = tuple(
    f"{prefix}frame{suffix}"
    for prefix in ("", "start", "first", "init", "initial", "key")
    for suffix in ("", "index", "idx", "number", "num", "no", "nr", "id", "n", "start")
)
_BOX_PREFIXES = ("bbox", "bb", "box", "roi", "")


def _add_box_prefixes(*names: str) -> tuple[str, ...]:
    return tuple(prefix + name for prefix in _BOX_PREFIXES for name in names)


# Each canonical name with its spellings, in lower case without separators, in order of precedence.
COLUMN_SPELLINGS = {
    "frame": (*_FRAME_NAMES, "start", "frames", "frm", "fr"),
    "target": ("target", "name", "id", "targetname", "targetid", "trackid", "objectid", "object", "label"),
    "x": _add_box_prefixes("xmin", "minx", "left", "x1", "xtl", "x"),
    "y": _add_box_prefixes("ymin", "miny", "top", "y1", "ytl", "y"),
    "w": _add_box_prefixes("w", "width"),
    "h": _add_box_prefixes("h", "height"),
    "right": _add_box_prefixes("xmax", "maxx", "right", "x2", "xbr"),
    "bottom": _add_box_prefixes("ymax", "maxy", "bottom", "y2", "ybr"),
    "confidence": ("confidence", "conf", "score"),
}
# In a table of targets, the columns that say which video, image or moment a row is about.
SOURCE_SPELLINGS = {
    "video": tuple(
        name + suffix
        for name in ("video", "clip", "sequence", "seq", "movie", "vid", "recording")
        for suffix in ("", "path", "file", "filename", "name", "id")
    ),
    "file": tuple(
        name + suffix
        for name in ("file", "image", "img", "source", "")
        for suffix in ("", "path", "name", "file", "id")
        if name or suffix == "path"
    ),
    "time": ("time", "timestamp", "starttime", "t", "seconds", "sec", "ms", "times", "timesec", "timems", "timecode"),
}
SIZE_COLUMNS, CORNER_COLUMNS = ("x", "y", "w", "h"), ("x", "y", "right", "bottom")
# What brackets after a name may say without changing its meaning. The names above are matched without it.
NEUTRAL_QUALIFIER = re.compile(
    r"(px|pix|pixels?|in|left|top|upper|corner|edge|min|box|int|float|index|idx|number|no|id|start|first"
    r"|(0|zero)(based|indexed)|from0)*"
)
# Unrecognized names that may hold the frame number or the box's width.
FRAME_LIKE = re.compile(
    r"(?!.*(width|height|rate|count$|total|end|last|stop|size|fps|[wh]$)).*frame.*|im(age|g)(index|idx|n.*)"
)
SIZE_LIKE = re.compile(r"(?!image|img|im|frame|video|orig|source|line|canvas).+(width|_w)")


def normalize_header(
    header: list[str], path: Path, column_spellings: dict[str, tuple[str, ...]] = COLUMN_SPELLINGS
) -> list[str]:
    """Return `header` in lower case without units or punctuation, with known spellings under their canonical names.

    A polygon's columns, x1, y1, x2, y2, x3, ..., keep their names. Raises for a box in other units, with another
    origin, or with two candidates for its width.
    """
    given_names = [_strip_separators(re.split(r"[(\[]", cell)[0]) for cell in header]
    names = ["" if name in column_spellings else name for name in given_names]
    for canonical_name, spellings in column_spellings.items():
        usable = (name for name in spellings if not ("x3" in given_names and name[-1].isdigit()))
        if spelling := next((name for name in usable if name in given_names), None):
            if given_names.count(spelling) > 1:
                raise CocolotError(f"{path} has two columns named {spelling!r}. Remove or rename one.")
            names[given_names.index(spelling)] = canonical_name
    box_columns = find_box_columns(names) or ()
    for name in box_columns:
        _check_qualifier(header[names.index(name)], name, path, "pixels, with x,y at the box's top left corner")
    other_widths = [cell for cell in header if SIZE_LIKE.fullmatch(cell.strip().casefold())]
    if "w" in box_columns and given_names[names.index("w")] == "width" and other_widths:
        raise CocolotError(
            f"Both {header[names.index('w')]!r} and {other_widths[0]!r} in {path} may be the box's width. "
            "Name the box's columns w and h."
        )
    return names


def find_box_columns(names: list[str]) -> tuple[str, ...] | None:
    """Return the box's columns among the normalized `names`, or None.

    Corners take precedence, because a width and a height beside them are often the image's.
    """
    return next((columns for columns in (CORNER_COLUMNS, SIZE_COLUMNS) if set(columns) <= set(names)), None)


def check_frame_column(header: list[str], names: list[str], path: Path) -> None:
    """Raise if frames are not counted from 0, or if a column that is not recognized may hold them."""
    if "frame" in names:
        _check_qualifier(header[names.index("frame")], "frame", path, "frame numbers from 0")
        return
    for cell, name in zip(header, names, strict=True):
        if FRAME_LIKE.fullmatch(name):
            raise CocolotError(
                f"The column {cell!r} of {path} may hold frame numbers. Name it frame if so, or else remove it."
            )


def _check_qualifier(cell: str, name: str, path: Path, expected: str) -> None:
    qualifier = _strip_separators("".join(re.split(r"[(\[]", cell)[1:]))
    if name in ("right", "bottom"):
        qualifier = re.sub("right|bottom|lower|max", "", qualifier)
    if "%" in cell or not NEUTRAL_QUALIFIER.fullmatch(qualifier):
        raise CocolotError(f"The column {cell!r} of {path} must hold {expected}. Convert it, and name it {name}.")


def _strip_separators(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
