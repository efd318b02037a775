"""Image files as numbered frames."""

from bisect import bisect_left
from collections.abc import Generator
from itertools import groupby, pairwise
from pathlib import Path

from cocolot.errors import CocolotError, abridge
from cocolot.geometry.frame import Pixels
from cocolot.media.read.file_order import number_frame_files
from cocolot.media.read.images import list_pages, read_pages


class ImageSeries:
    """Every page of the sorted `paths`. `notice` tells how uneven file numbers were read, and is otherwise empty."""

    def __init__(self, paths: list[Path]) -> None:
        self._pages = [(path, page_index) for path in paths for page_index in list_pages(path)]
        self._frame_indices, is_even = number_frame_files(paths)
        gaps = [
            f"{first + 1} to {second - 1}" if second > first + 2 else str(first + 1)
            for first, second in pairwise(self._frame_indices)
            if second > first + 1
        ]
        self.notice = ""
        if len(self._pages) > len(paths):
            if gaps:
                raise CocolotError(
                    f"The numbers of the multi-page files in {paths[0].parent} have a gap, so the frames after it "
                    "cannot be numbered. Add the missing file, or number the files consecutively."
                )
            self._frame_indices = list(range(len(self._pages)))
        elif gaps:
            self.notice = (
                f"The file numbers in {paths[0].parent} have gaps. Counted from {paths[0].name}, "
                f"these frames are missing: {abridge(gaps)}."
            )
        elif not is_even:
            self.notice = f"The file numbers in {paths[0].parent} have uneven gaps, so frames are counted by file."
        self.frame_count = self._frame_indices[-1] + 1

    def read_frames(self, start: int = 0) -> Generator[tuple[int, Pixels]]:
        """Yield `(frame_index, image)` from frame `start` on."""
        positions = range(bisect_left(self._frame_indices, start), len(self._pages))
        for path, group in groupby(positions, lambda position: self._pages[position][0]):
            file_positions = list(group)
            images = read_pages(path, [self._pages[position][1] for position in file_positions])
            yield from zip((self._frame_indices[position] for position in file_positions), images, strict=True)

    def find_frame(self, file_name: str) -> int | None:
        """Return the index of the first frame in the file of that name, if there is one."""
        frames = zip(self._frame_indices, self._pages, strict=True)
        return next((frame_index for frame_index, (path, _) in frames if path.name == file_name), None)

    def get_path(self, frame_index: int) -> Path:
        return self._pages[bisect_left(self._frame_indices, frame_index)][0]
