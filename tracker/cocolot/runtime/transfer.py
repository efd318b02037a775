"""Copies between the host and a device that do not wait for the device's queued work more than they must."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload_array(array: NDArray[Any], device: torch.device) -> Tensor:
    """Return `array` on `device`, without synchronizing. On the CPU the tensor shares the array's memory."""
    # CUDA has read pageable memory by the time the call returns, so `array` may be modified afterwards.
    return torch.from_numpy(array).to(device, non_blocking=True)
