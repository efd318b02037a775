"""UAV123, UAV20L and UAV123@10fps: anno/SUBSET/NAME.txt, and frame ranges of data_seq/*/VIDEO in configSeqs.m."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path, PureWindowsPath

import numpy as np

from cocolot.data.annotations import read_flags
from cocolot.data.channels import FrameSource, list_visible
from cocolot.data.labels import read_labels
from cocolot.data.layouts.entry import Entry
from cocolot.data.sequence import Sequence, Target
from cocolot.errors import CocolotError

SUBSETS = ("UAV123", "UAV20L", "UAV123_10fps")
# The columns of anno/SUBSET/att/NAME.txt.
ATTRIBUTES = ("SV", "ARC", "LR", "FM", "FOC", "POC", "OV", "BC", "IV", "VC", "CM", "SOB")
CELL_ARRAY = re.compile(r"^\s*seq(\w+)\s*=\s*\{(.*?)\}", re.MULTILINE | re.DOTALL)
STRUCT = re.compile(r"'name','([^']+)','path','([^']+)','startFrame',(\d+),'endFrame',(\d+)")


def list_entries(path: Path) -> list[Entry]:
    """`path` is anno/SUBSET, or the data set's root, which stands for the first of SUBSETS that it has."""
    if path.name in SUBSETS and path.parent.name == "anno" and path.is_dir():
        root, subsets = path.parent.parent, [path.name]
    elif not (subsets := [name for name in SUBSETS if (path / "anno" / name).is_dir()]):
        return []
    else:
        root = path
    note = f"{subsets[0]} is used. For {subsets[1]}, give --data {root / 'anno' / subsets[1]}." if subsets[1:] else None
    sources = _read_frame_sources(root, subsets[0])
    label_paths = [file for file in list_visible(root / "anno" / subsets[0]) if file.suffix == ".txt"]
    return [Entry(path / file.stem, partial(_read_sequence, file, sources), note) for file in label_paths]


def _read_frame_sources(root: Path, subset: str) -> dict[str, FrameSource]:
    config_path = root / "configSeqs.m"
    if not config_path.is_file():
        raise CocolotError(f"{config_path} is missing. It holds the sequences' frame ranges: copy it from the archive.")
    structs = dict(CELL_ARRAY.findall(config_path.read_text("latin-1"))).get(subset, "")
    videos = root / "data_seq" / ("UAV123" if subset == "UAV20L" else subset)
    return {
        name: FrameSource(videos / PureWindowsPath(video).name, labelled_range=range(int(first) - 1, int(last)))
        for name, video, first, last in STRUCT.findall(re.sub(r"\s", "", structs))
    }


def _read_sequence(path: Path, sources: dict[str, FrameSource]) -> list[Sequence]:
    if path.stem not in sources:
        raise CocolotError(f"configSeqs.m has no frame range for {path}. Add it to seq{path.parent.name} there.")
    labels = read_labels(path, path.stem)
    attribute_path = path.parent / "att" / path.name
    flags = read_flags(attribute_path) if attribute_path.is_file() else [False] * len(ATTRIBUTES)
    if len(flags) != len(ATTRIBUTES):
        raise CocolotError(f"{attribute_path} has {len(flags)} flags, expected {len(ATTRIBUTES)}. Copy it again.")
    tags = {name: np.ones(len(labels), bool) for name, flag in zip(ATTRIBUTES, flags, strict=True) if flag}
    metadata = {"fps": "10" if path.parent.name.endswith("10fps") else "30"}
    target = Target(replace(labels, tags=tags), path)
    return [Sequence(path.stem, sources[path.stem], (target,), metadata=metadata)]
