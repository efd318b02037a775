"""A video's frames as the image files of a data set."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import cv2

from cocolot.exports.tracked_video import TrackedVideo
from cocolot.geometry.frame import Pixels
from cocolot.media.frame_result import FrameResult
from cocolot.media.threads import WriteBehind
from cocolot.media.view.painter import Painter

# The files to write for each frame index, all with one suffix.
type ImagePaths = Mapping[int, Sequence[Path]]


def write_images(video: TrackedVideo, image_paths: ImagePaths, report_progress: Callable[[int], None]) -> None:
    """A PNG file keeps the frame's values, and a JPEG file has 8 bits. A missing frame repeats the next one."""
    for directory in {path.parent for paths in image_paths.values() for path in paths}:
        directory.mkdir(parents=True, exist_ok=True)
    painter = Painter([])

    def write_image(item: tuple[Pixels, list[Path]]) -> None:
        image, paths = item
        if paths[0].suffix != ".png" or image.dtype.kind != "u":
            image = painter.paint_frame(FrameResult(0, image, {}))
        _, data = cv2.imencode(paths[0].suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image)
        for path in paths:
            path.write_bytes(data.data)

    next_index = min(image_paths)
    with closing(WriteBehind(write_image)) as writer:
        for frame_index, image in video.read_frames(next_index, max(image_paths)):
            if paths := [path for index in range(next_index, frame_index + 1) for path in image_paths.get(index, ())]:
                writer.put((image, paths))
            next_index = frame_index + 1
            report_progress(next_index)


def get_image_stem(video: TrackedVideo, frame_index: int) -> str:
    """The video's name is included, so that the exports of several videos can be merged."""
    return f"{video.name}_{frame_index:06d}"
