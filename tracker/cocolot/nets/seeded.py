"""Stand-ins for the networks' weights, for tests and timing. They cost as much to run, and track nothing.

Each tensor is a function of its key and shape alone, with gains that keep activations near 1. The tensors recorded
from the paper's release were computed on the same values.
"""

import math
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from numpy.typing import NDArray
from safetensors.torch import save_file
from torch import Tensor

from cocolot.errors import CocolotError
from cocolot.nets.dino import Dino
from cocolot.nets.paper.authors import shapes, store
from cocolot.nets.resnet import ResNet
from cocolot.nets.sam.model import Sam
from cocolot.runtime import hub
from cocolot.runtime.checkpoints.store import CHECKPOINTS, STARK, Checkpoint

GAINS = {
    "box_head.conv1_": 0.1,
    "box_head.conv5_": 1.0,
    "query_embed": 16.0,
    "in_proj_weight": 1.25,
    "downsample.0": 1.25,
    "bottleneck": 1.25,
    "out_proj": 0.5,
    "linear2": 0.5,
    "filter_conv": 0.25,
    "iou_predictor": 2.0,
    "conv3.0": 0.02,
}
DEFAULT_GAIN = 1.6


def install_seeded(cache_folder: str | os.PathLike[str]) -> None:
    """Fills a temporary cache, which COCOLOT_CACHE should then name, with stand-ins for all five checkpoints."""
    folder = Path(cache_folder).resolve()
    users_own = Path(platformdirs.user_cache_dir("cocolot")).resolve()
    if folder == users_own or any(checkpoint.path(folder).exists() for checkpoint in CHECKPOINTS):
        raise CocolotError(f"Seeded weights track nothing, so they stay out of {folder}. Give a new temporary folder.")
    store({checkpoint: seeded_tensors(checkpoint) for checkpoint in CHECKPOINTS}, folder)


def write_seeded_hub(folder: Path) -> None:
    """Fills a new folder, which COCOLOT_WEIGHTS should then name, with stand-ins for the model hub's weights."""
    networks = Sam("tiny", 224, 1), ResNet(18, 3), Dino(84), Sam("small", 224, 1)
    for weights, network in zip(hub.HUB_WEIGHTS, networks, strict=True):
        (path := folder / weights.relative_path).parent.mkdir(parents=True)
        save_file({key: seeded_tensor(key, x.shape) for key, x in network.state_dict().items() if x.ndim}, path)


def seeded_tensors(checkpoint: Checkpoint) -> dict[str, Tensor]:
    tensors = {key: seeded_tensor(key, shape) for key, shape in shapes(checkpoint).items()}
    if checkpoint is STARK:
        _separate_corners(tensors)
    return tensors


def seeded_tensor(key: str, shape: tuple[int, ...]) -> Tensor:
    noise: NDArray[Any] = 2 * np.random.RandomState(zlib.crc32(key.encode())).random_sample(shape) - 1
    if "filter_optimizer" in key:
        values = (1 + 0.1 * noise) * _optimiser_base(key, 0.1 * np.arange(noise.size).reshape(shape))
    elif len(shape) > 1:
        gain = next((gain for part, gain in GAINS.items() if part in key), DEFAULT_GAIN)
        noise -= noise.mean(tuple(range(1, len(shape))), keepdims=True)
        values = noise * (gain * math.sqrt(3 / noise[0].size))
    elif key.endswith("running_var"):
        values = 1 + 0.3 * noise
    elif key.endswith("weight"):
        values = (1 + 0.2 * noise) * (0.3 if key.endswith("bn3.weight") else 1)
    else:
        values = 0.1 * noise
    return torch.from_numpy(values.astype(np.float32))


def _optimiser_base(key: str, distance: NDArray[Any]) -> NDArray[Any]:
    bases = {
        "log_step_length": np.full_like(distance, -0.2),
        "filter_reg": np.full_like(distance, 0.1),
        "label_map": np.exp(-(distance**2) / 2),
        "target_mask": 3 * np.tanh(2 - distance),
        "spatial_weight": 1 + np.exp(-distance),
    }
    return next(base for part, base in bases.items() if part in key)


def _separate_corners(tensors: dict[str, Tensor]) -> None:
    """Draws each of STARK's corners towards its own corner of the crop, so that boxes have a positive size."""
    for corner, edge, pull in (("tl", 0, 1.7), ("br", 2, 2.3)):
        tensors[f"box_head.conv3_{corner}.1.weight"][0] = 0
        tensors[f"box_head.conv3_{corner}.1.bias"][0] = 1
        taps = tensors[f"box_head.conv4_{corner}.0.weight"][0].zero_()[0]
        taps[1, 1], taps[edge, 1], taps[1, edge] = 2, -1, -1
        tensors[f"box_head.conv5_{corner}.weight"][0, 0] = pull
