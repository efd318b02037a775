"""Finding the authors' checkpoints among a user's files, checking them, and storing them in the cache.

The check of keys and shapes also rejects STARK-ST101's file, which has the same name as ST50's.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
import torch
from torch import Tensor

from cocolot.errors import CocolotError
from cocolot.nets.paper.authors import COUNTER, shapes, store
from cocolot.runtime.checkpoints.store import CHECKPOINTS, META_UPDATER, SUPERDIMP, Checkpoint
from cocolot.runtime.checkpoints.tf_files import read_tf_checkpoint
from cocolot.runtime.checkpoints.torch_files import read_torch_file

FILE_NAMES = {checkpoint.file: checkpoint for checkpoint in CHECKPOINTS if checkpoint is not META_UPDATER} | {
    f"{META_UPDATER.file}.index": META_UPDATER,
    "meta_updater.npz": META_UPDATER,
}
# The release holds several meta-updaters, and runs the one in this folder.
META_UPDATER_FOLDER = "dimp_mu_votlt"
# SuperDiMP's settings that change its arithmetic and leave no trace in its tensors.
SUPERDIMP_SETTINGS = {
    "fun_name": "dimpnet50",
    "bin_displacement": 0.1,
    "score_act": "relu",
    "target_mask_act": "sigmoid",
    "init_filter_norm": False,
}


def import_checkpoints(places: Sequence[Path], cache_folder: Path) -> dict[Checkpoint, Path]:
    """Imports every checkpoint among these files and folders, or none if one is refused. Returns what it imported."""
    files = find_checkpoints(places)
    store({checkpoint: read_checkpoint(checkpoint, path) for checkpoint, path in files.items()}, cache_folder)
    return files


def find_checkpoints(places: Sequence[Path]) -> dict[Checkpoint, Path]:
    known = {name.lower(): checkpoint for name, checkpoint in FILE_NAMES.items()}
    found: dict[Checkpoint, set[Path]] = {}
    for place in places:
        if not place.exists():
            raise CocolotError(f"{place} does not exist. Give the folder that holds the downloaded checkpoints.")
        paths = place.rglob("*") if place.is_dir() else [place]
        # Browsers and Google Drive number a second download: `super_dimp.pth (1).tar`.
        named = ((known.get(re.sub(r" ?\(\d+\)", "", path.name).lower()), path) for path in paths)
        matches = [(checkpoint, path) for checkpoint, path in named if checkpoint and path.is_file()]
        if not matches:
            raise CocolotError(
                f"There is no checkpoint in {place}. Unpack any archive, and keep the published names: "
                f"{', '.join(FILE_NAMES)}. `cocolot weights` says where each is published."
            )
        for checkpoint, path in matches:
            found.setdefault(checkpoint, set()).add(path.parent.resolve() / path.name)
    return {checkpoint: _only(checkpoint, found[checkpoint]) for checkpoint in CHECKPOINTS if checkpoint in found}


def read_checkpoint(checkpoint: Checkpoint, path: Path) -> dict[str, Tensor]:
    """The tensors that tracking needs, after checking every key, shape and value."""
    expected = shapes(checkpoint)
    try:
        if checkpoint is META_UPDATER:
            arrays = _read_npz(path) if path.suffix.lower() == ".npz" else read_tf_checkpoint(path, expected)
            return _checked({name: torch.from_numpy(array) for name, array in arrays.items()}, expected, ())
        contents = read_torch_file(path)
        tensors = contents.get(checkpoint.entry) if checkpoint.entry and isinstance(contents, Mapping) else contents
        if not isinstance(tensors, Mapping):
            raise CocolotError(
                f"it has no tensors under {checkpoint.entry or 'the top level'!r}, as if another model's"
            )
        checked = _checked(tensors, expected, checkpoint.unused)
        if checkpoint is SUPERDIMP:
            _check_settings(contents.get("constructor"))
        return checked
    except CocolotError as cause:
        raise CocolotError(
            f"{path} is refused: {cause}. Nothing was imported. Download {checkpoint.file} from {checkpoint.source}."
        ) from None


def _only(checkpoint: Checkpoint, paths: set[Path]) -> Path:
    if checkpoint is META_UPDATER:
        paths = {path for path in paths if path.parent.name == META_UPDATER_FOLDER} or paths
    if len(paths) > 1:
        raise CocolotError(
            f"There are {len(paths)} files for {checkpoint.name}: {', '.join(sorted(map(str, paths)))}. "
            "Keep only the right one in the folder, or name each file with a --from of its own."
        )
    return next(iter(paths))


def _read_npz(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            return {name: archive[name].astype(np.float32, casting="equiv") for name in archive}
    except (BadZipFile, ZlibError, EOFError, ValueError, TypeError, AttributeError) as error:
        raise CocolotError("it is truncated, corrupt, or not an archive of float32 arrays") from error


def _checked(
    tensors: Mapping[Any, Any], expected: dict[str, tuple[int, ...]], unused: tuple[str, ...]
) -> dict[str, Tensor]:
    if missing := [key for key in expected if key not in tensors]:
        raise CocolotError(f"it lacks {len(missing)} of the tensors, such as {missing[0]!r}, as if another model's")
    others = (str(key) for key in tensors if key not in expected)
    if extra := [key for key in others if not key.startswith(unused) and not key.endswith(COUNTER)]:
        raise CocolotError(f"it has {len(extra)} tensors too many, such as {extra[0]!r}, as if another model's")
    for key, shape in expected.items():
        tensor = tensors[key]
        if not isinstance(tensor, Tensor) or tensor.dtype != torch.float32:
            raise CocolotError(f"its {key!r} is not a float32 tensor")
        if tensor.shape != shape:
            raise CocolotError(f"its {key!r} has the shape {tuple(tensor.shape)}, not {shape}, as if another model's")
        if not tensor.isfinite().all():
            raise CocolotError(f"its {key!r} holds values that are not finite")
    return {key: tensors[key].detach().clone(memory_format=torch.contiguous_format) for key in expected}


def _check_settings(constructor: Any) -> None:
    keywords = getattr(constructor, "kwds", None)
    settings = (keywords if isinstance(keywords, dict) else {}) | {"fun_name": getattr(constructor, "fun_name", None)}
    for name, wanted in SUPERDIMP_SETTINGS.items():
        if settings.get(name, wanted) != wanted:
            raise CocolotError(f"it was trained with {name} = {settings[name]!r}, not {wanted!r}")
