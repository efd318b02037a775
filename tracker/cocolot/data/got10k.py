"""GOT-10k's metadata and its submission archive."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np

from cocolot.measures.arrays import Floats
from cocolot.measures.runs import Results
from cocolot.measures.success import fill_gaps

SEQUENCE_PREFIX = "GOT-10k_"
METADATA_PATTERNS = {"fps": r"anno_fps\s*[:=]\s*(\d+)", "resolution": r"resolution\s*[:=]\s*(\(.*\))"}


def read_got10k_metadata(directory: Path) -> dict[str, str]:
    """Return the frame rate and the resolution in meta_info.ini, as properties of a `sequence` file."""
    path = directory / "meta_info.ini"
    text = path.read_text("utf-8", "replace") if path.is_file() else ""
    return {key: match[1] for key, pattern in METADATA_PATTERNS.items() if (match := re.search(pattern, text))}


def parse_resolution(text: str) -> tuple[int, int] | None:
    """Parse "(width, height)"."""
    match = re.fullmatch(r"\((\d+), *(\d+)\)", text)
    return (int(match[1]), int(match[2])) if match else None


def write_got10k_archive(archive: zipfile.ZipFile, results: Results) -> None:
    """Write NAME/NAME_001.txt, ... with a box for every frame, and NAME/NAME_time.txt with a column per repetition.

    The format has no absence, so the first row is the initial label and a missing box repeats the previous one.
    """
    for runs in results:
        name = runs[0].labels.name
        for repetition, run in enumerate(runs, 1):
            archive.writestr(f"{name}/{name}_{repetition:03d}.txt", _format_rows(fill_gaps(run).boxes, "%.3f"))
        # GOT-10k's evaluation skips times of 0.
        seconds = [np.zeros(len(run.codes)) if run.seconds is None else np.nan_to_num(run.seconds) for run in runs]
        archive.writestr(f"{name}/{name}_time.txt", _format_rows(np.column_stack(seconds), "%.8f"))


def _format_rows(values: Floats, number_format: str) -> str:
    text = io.StringIO()
    np.savetxt(text, values, number_format, ",")
    return text.getvalue()
