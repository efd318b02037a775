"""DAVIS 2016 and 2017: JPEGImages/RESOLUTION/NAME, Annotations/RESOLUTION/NAME, and splits in ImageSets."""

from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from cocolot.data.annotations import read_names
from cocolot.data.channels import FrameSource, list_visible
from cocolot.data.layouts.entry import Entry
from cocolot.data.masks import MaskFiles, read_mask_labels, read_object_ids
from cocolot.data.sequence import Sequence, Target
from cocolot.errors import CocolotError, abridge
from cocolot.media.frames import list_frame_files

RESOLUTIONS = ("480p", "Full-Resolution", "1080p")
DEFAULT_SPLITS = ("2017/val.txt", "480p/val.txt", "2016/val.txt")


def find_annotations(root: Path) -> Path | None:
    """Return the directory with one subdirectory of masks per sequence, if `root` is a DAVIS data set."""
    return next((path for name in RESOLUTIONS if (path := root / "Annotations" / name).is_dir()), None)


def list_entries(path: Path, use_lists: bool) -> list[Entry]:
    """`path` is a split's file under ImageSets, or the data set's root, which stands for its validation split."""
    is_split = path.is_file() and path.parent.parent.name == "ImageSets"
    root = path.parents[2] if is_split else path
    if not (annotations := find_annotations(root)):
        return []
    names = [directory.name for directory in list_visible(annotations) if directory.is_dir()]
    defaults = (file for name in DEFAULT_SPLITS if use_lists and (file := root / "ImageSets" / name).is_file())
    note = None
    if split := path if is_split else next(defaults, None):
        # DAVIS 2016 lists each frame, as "/JPEGImages/480p/NAME/00000.jpg /Annotations/480p/NAME/00000.png".
        listed = list(dict.fromkeys(PurePosixPath(line).parent.name or line for line in read_names(split)))
        if missing := [name for name in listed if name not in names]:
            raise CocolotError(f"{split} names sequences that {annotations} lacks: {abridge(missing)}. Add them.")
        if not is_split and len(listed) < len(names):
            note = f"{split} names {len(listed)} of {len(names)} sequences. --data takes another split's file."
        names = listed
    # The 2017 archive's 2016 splits use the 2017 masks, in which the single target is divided into objects.
    merge_objects = split is not None and split.parent.name == "2016"
    videos = root / "JPEGImages" / annotations.name
    return [
        Entry(root / name, partial(_read_sequence, annotations / name, videos / name, merge_objects), note)
        for name in names
    ]


def _read_sequence(mask_directory: Path, frame_directory: Path, merge_objects: bool) -> list[Sequence]:
    name, paths = mask_directory.name, tuple(list_frame_files(mask_directory))
    first_ids = np.unique(read_object_ids(paths[0])).tolist() if paths else []
    object_ids = [object_id for object_id in first_ids if object_id]
    if not object_ids:
        raise CocolotError(f"{mask_directory} has no object in its first mask. Download or copy the masks again.")
    ids: dict[str, int | None] = {f"{name}_{object_id}": object_id for object_id in object_ids}
    if merge_objects or len(ids) == 1:
        ids = {name: None}
    targets = tuple(
        Target(labels, mask_directory, str(object_id) if object_id else None)
        for labels, object_id in zip(read_mask_labels(paths, ids), ids.values(), strict=True)
    )
    return [Sequence(name, FrameSource(frame_directory), targets, metadata={"fps": "24"})]


def attach_masks(sequences: list[Sequence], directory: Path) -> list[Sequence]:
    """Return those single-target `sequences` that have masks in `directory`/NAME, with these masks attached.

    `directory` may also be a DAVIS data set. The labels become the masks' bounding boxes.
    """
    directory = find_annotations(directory) or directory
    labelled = []
    for sequence in sequences:
        if not (directory / sequence.name).is_dir():
            continue
        target, paths = sequence.target, tuple(list_frame_files(directory / sequence.name))
        if len(paths) != len(sequence):
            raise CocolotError(
                f"{directory / sequence.name} has {len(paths)} masks for {len(sequence)} frames. Give one per frame."
            )
        object_id = None
        if sequence.name != target.labels.name:
            if not target.id or not target.id.isdecimal():
                raise CocolotError(
                    f"{target.path} has no numeric id, so its mask is unknown. Name it by its pixel value."
                )
            object_id = int(target.id)
        (labels,) = read_mask_labels(paths, {target.labels.name: object_id})
        labels = replace(labels, tags=target.labels.tags, shapes=None)
        labelled.append(sequence.replace_target(labels=labels, masks=MaskFiles(paths, object_id)))
    if not labelled:
        raise CocolotError(f"{directory} has masks for none of the sequences. Give a directory of NAME/*.png for each.")
    return labelled
