"""What the engine needs of a network, and how its weights are loaded."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from cocolot.errors import CocolotError


class Network(nn.Module):
    """A module whose steps are stateless methods from tensors of fixed shapes to a tuple of tensors."""

    convolutional = False

    def prepare(self) -> None:
        """Computes, once the weights are loaded, all that depends on them alone."""

    def examples(self) -> dict[str, tuple[Tensor, ...]]:
        """Typical inputs of each step, by its method's name, for a batch of one."""
        raise NotImplementedError


def load_network(kind: type[Network], arguments: tuple[Any, ...], weights: Path) -> Network:
    """The network on the CPU in float32, ready to run."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        network = kind(*arguments)
        try:
            missing = network.load_state_dict(load_file(weights), strict=False).missing_keys
        except (SafetensorError, RuntimeError) as error:
            raise _unusable(weights, kind, str(error).splitlines()[-1].strip()) from None
        if missing:
            raise _unusable(weights, kind, f"it lacks {missing[0]}")
        network.prepare()
    return network.eval().requires_grad_(False)


def _unusable(weights: Path, kind: type, cause: str) -> CocolotError:
    return CocolotError(
        f"{weights} is damaged or is not the weights of {kind.__name__}: {cause}. Delete it and fetch it again."
    )
