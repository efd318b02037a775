"""SAM 2.1 for point prompts. It runs once for a target, on any number of points, so it is not compiled."""

import torch
from torch import Tensor

from cocolot.nets.sam.model import Sam


class PointSegmenter(Sam):
    """Encodes crops of `crop_size` pixels, and takes the feature maps of crops of any size."""

    def __init__(self, size: str, crop_size: int) -> None:
        super().__init__(size, crop_size, 0)

    def prompt_points(self, maps: list[Tensor], points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Return four masks and their predicted IoUs. `points` are x, y from 0 to 1, with `labels` 1 on the target."""
        fine, middle, coarse = maps
        centers = (torch.arange(coarse.shape[1]) + 0.5) / coarse.shape[1]
        tokens = self._place(points) + self.embeddings["point_embed"].weight[labels]
        tokens = torch.cat([tokens[None], self._no_points(coarse, 1)], 1)
        image = coarse.flatten(1, 2) + self.no_memory_embedding + self.embeddings["no_mask_embed"].weight
        position = self._place(torch.cartesian_prod(centers, centers).flip(1))
        return self.mask_decoder(image, position, tokens, fine, middle)[:2]
