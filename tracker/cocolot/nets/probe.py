"""A linear probe: ridge regression from a network's frozen features onto target and background."""

import torch
from torch import Tensor

RIDGE = 0.01


def fit_probe(target: Tensor, background: Tensor) -> tuple[Tensor, Tensor]:
    """The weights and bias that map rows of `target` to 1 and rows of `background` to -1, both classes weighing alike.

    Where a class has no rows, as when a box fills the frame, every score is 0.
    """
    if not (len(target) and len(background)):
        return target.new_zeros(target.shape[1]), target.new_zeros(())
    mean = (target.mean(0) + background.mean(0)) / 2
    covariance = sum((rows - mean).T @ (rows - mean) / (2 * len(rows)) for rows in (target, background))
    system = covariance + RIDGE * torch.eye(len(mean), device=mean.device)
    weights = torch.linalg.solve(system, target.mean(0) - mean)
    return weights, -mean @ weights
