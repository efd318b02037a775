"""The paper's networks, built from the checkpoints in the cache.

They need only torch, where the release needs TensorFlow 1, torch 1.4 and a CUDA kernel for precise RoI pooling. The
release's unused box regressor and overwritten ImageNet weights are omitted. These optimizations change only rounding:

- Batch norms are folded into their convolutions, which run channels-last, and STARK's templates are stored as tokens.
- The overlap network and the filter's initializer are computed only around the boxes that are pooled from them.
- The filter's correlation is one matrix product, and each optimizer step reuses the previous step's scores.
- The verifier's crops run in batches. Equal crops are computed, stored and scored once.
- Each score map passes through the meta-updater's convolutions once, not twenty times.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from cocolot.errors import CocolotError
from cocolot.nets.paper.dimp import DimpNet
from cocolot.nets.paper.inference import float32, fold_batch_norms
from cocolot.nets.paper.mdnet import MdNet
from cocolot.nets.paper.meta_updater import MetaUpdaterNet
from cocolot.nets.paper.metric import MetricNet
from cocolot.nets.paper.stark import StarkNet
from cocolot.runtime.checkpoints.store import IMPORT_COMMAND, MDNET, META_UPDATER, METRIC, STARK, SUPERDIMP, Checkpoint
from cocolot.runtime.settings import Runtime
from cocolot.runtime.sharing import share_between_copies

ARCHITECTURES: dict[Checkpoint, type[nn.Module]] = {
    STARK: StarkNet,
    SUPERDIMP: DimpNet,
    METRIC: MetricNet,
    META_UPDATER: MetaUpdaterNet,
    MDNET: MdNet,
}
COUNTER = "num_batches_tracked"


def load[Net: nn.Module](architecture: type[Net], runtime: Runtime) -> Net:
    """The network, ready for inference in float32. Equal runtimes and copies of a tracker share it."""
    checkpoint = next(key for key, value in ARCHITECTURES.items() if value is architecture)
    with float32(runtime):
        return cast(Net, _load(checkpoint, runtime))


def shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    """The key and shape of every tensor that tracking needs."""
    tensors = _empty(checkpoint).state_dict()
    return {key: tuple(tensor.shape) for key, tensor in tensors.items() if not key.endswith(COUNTER)}


def store(weights: Mapping[Checkpoint, dict[str, Tensor]], cache_folder: Path) -> None:
    """Puts checked tensors in the cache. No file there is replaced until all the new ones are written."""
    try:
        cache_folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=cache_folder, prefix="importing-") as staging:
            for checkpoint, tensors in weights.items():
                # `save_file` would make a file that only its owner can read, which breaks a shared cache.
                Path(staging, checkpoint.name).write_bytes(save(tensors))
            for checkpoint in weights:
                checkpoint.path(cache_folder).parent.mkdir(exist_ok=True)
                Path(staging, checkpoint.name).replace(checkpoint.path(cache_folder))
    except OSError as error:
        raise CocolotError(
            f"The cache {cache_folder} cannot be written: {error.strerror}. Set COCOLOT_CACHE to a folder with room."
        ) from error


def _empty(checkpoint: Checkpoint) -> nn.Module:
    with torch.device("meta"):
        return ARCHITECTURES[checkpoint]()


@cache
def _load(checkpoint: Checkpoint, runtime: Runtime) -> nn.Module:
    path, net = checkpoint.require(runtime.cache), _empty(checkpoint)
    try:
        net.load_state_dict(load_file(path), assign=True)
    except (SafetensorError, RuntimeError) as error:
        raise CocolotError(f"{path} is damaged. Import {checkpoint.file} again with `{IMPORT_COMMAND}`.") from error
    fold_batch_norms(net.eval().requires_grad_(False))
    net.requires_grad_(False).to(runtime.torch_device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return share_between_copies(net, load, type(net), runtime)
