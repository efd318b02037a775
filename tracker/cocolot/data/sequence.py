"""A labelled sequence, as every command sees it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from cocolot.data.channels import FrameSource
from cocolot.data.masks import MaskFiles
from cocolot.errors import CocolotError
from cocolot.geometry.box import Box
from cocolot.geometry.frame import Pixels
from cocolot.measures.runs import Labels
from cocolot.media.frames import Source, read_image

# Maps a frame's index in the sequence and its image to the image that the tracker receives. It must be picklable.
FrameTransform = Callable[[int, Pixels], Pixels]


@dataclass(frozen=True, eq=False)
class Target:
    """One object's `labels`, read from `path`. `id` is None unless its directory labels several objects."""

    labels: Labels
    path: Path
    id: str | None = None
    masks: MaskFiles | None = None


@dataclass(frozen=True, eq=False)
class Sequence:
    """Frames, with labels for each of the `targets`: one row per frame or, in a test set, only the first.

    `ignored_regions` are areas that the VOTS measures exclude. `values` are per-frame numbers, `metadata` the toolkit's
    properties, and `notes` messages for the user about how the files were read.

    A derived sequence has one target. It uses the source's frames at `frame_indices`, out of `source_frame_count`,
    passes them through `transform`, and may start the tracker from an `initial_box` other than its first label.
    """

    name: str
    source: FrameSource
    targets: tuple[Target, ...]
    ignored_regions: tuple[Target, ...] = ()
    group: str = ""
    values: dict[str, list[float]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    frame_indices: tuple[int, ...] | None = None
    source_frame_count: int | None = None
    transform: FrameTransform | None = None
    initial_box: Box | None = None

    def __len__(self) -> int:
        """The number of labelled frames."""
        return max(len(target.labels) for target in self.targets)

    @property
    def directory(self) -> Path:
        return self.source.directory

    @property
    def target(self) -> Target:
        """The only target: see `split_targets`."""
        (target,) = self.targets
        return target

    @property
    def labels(self) -> Labels:
        return self.target.labels

    @property
    def source_indices(self) -> tuple[int, ...]:
        return self.frame_indices or tuple(range(len(self)))

    @property
    def start_box(self) -> Box:
        return self.initial_box or Box(*self.labels.boxes[0].tolist())

    def split_targets(self) -> list[Sequence]:
        """Return one sequence per target. Its `labels.name` is unique in the data set, and names its result files."""
        return [replace(self, targets=(target,)) for target in self.targets]

    def replace_target(self, **changes: object) -> Sequence:
        return replace(self, targets=(replace(self.target, **changes),))  # type: ignore[arg-type]

    def select_frames(self, indices: Iterable[int]) -> Sequence:
        """Return the sequence of the frames at the increasing `indices`, with their labels and masks."""
        if self.transform:
            raise ValueError("select_frames must be called before transform is set, as it changes the frame indices.")
        selected, source_indices = list(indices), self.source_indices
        labels, masks = self.labels, self.target.masks
        return replace(
            self.replace_target(
                labels=labels.select_frames(np.array(selected)),
                masks=masks and replace(masks, paths=tuple(masks.paths[index] for index in selected)),
            ),
            values={name: np.take(values, selected).tolist() for name, values in self.values.items()},
            frame_indices=tuple(source_indices[index] for index in selected),
            source_frame_count=self.source_frame_count or len(self),
            initial_box=self.initial_box if selected[0] == 0 else None,
        )

    def read_frames(self) -> Iterator[Pixels]:
        """Yield one image per label, from the tracked channel."""
        channel, indices = self.source.tracked_channel, self.source_indices
        if isinstance(channel, list):
            self.check_frame_count(len(channel))
            images: Iterator[Pixels] = (read_image(channel[index]) for index in indices)
        else:
            images = self._decode_video(channel, indices)
        for index, image in enumerate(images):
            yield self.transform(index, image) if self.transform else image

    def check_frames(self) -> None:
        """Raise unless frames exist and match the labels. A video's frames are counted only when it is decoded."""
        if isinstance(channel := self.source.tracked_channel, list):
            self.check_frame_count(len(channel))

    def check_frame_count(self, frame_count: int) -> None:
        label_count = self.source_frame_count or len(self)
        if label_count not in (1, frame_count):
            channel = self.source.tracked_channel
            raise CocolotError(
                f"{self.targets[0].path} has {label_count} rows, but "
                f"{self.directory if isinstance(channel, list) else channel} has {frame_count} frames. Give one row "
                "for each frame (nan,nan,nan,nan where the target is absent), and check that no frame is missing."
            )

    def _decode_video(self, path: Path, indices: tuple[int, ...]) -> Iterator[Pixels]:
        """The frame count is checked if the last labelled frame is selected, or if the video ends early."""
        selected, last_labelled = set(indices), (self.source_frame_count or len(self)) - 1
        with closing(Source(path).read_frames(indices[0])) as frames:
            for index, image in frames:
                if index in selected:
                    yield image
                if index == indices[-1] < last_labelled:
                    return
        self.check_frame_count(index + 1)
