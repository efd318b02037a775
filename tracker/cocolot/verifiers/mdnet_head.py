"""The three layers of MDNet that learn one target, and the features that they learn from."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from cocolot.nets.paper.mdnet import FEATURES, HIDDEN, MdNet
from cocolot.runtime.transfer import upload_array

POSITIVES, CANDIDATES, NEGATIVES = 32, 1024, 96
DROPOUT, MAX_NORM, MOMENTUM, DECAY = 0.5, 10.0, 0.9, 0.0005
# The learning rates of the weights and biases of each layer, relative to the first.
RATES = (1, 1, 1, 1, 10, 10)


class Examples(NamedTuple):
    """Example i has the features `table[rows[i]]`, so that equal examples are stored and scored once."""

    table: Tensor
    rows: NDArray[np.intp]

    def take(self, rows: NDArray[np.intp]) -> Tensor:
        return self.table.index_select(0, upload_array(rows, self.table.device))


class Recent:
    """The latest `sets` sets of examples, in a ring of `capacity` rows, which must be enough for any run of them."""

    def __init__(self, sets: int, capacity: int, device: torch.device) -> None:
        self._table = torch.empty(capacity, FEATURES, device=device)
        self._sets: deque[NDArray[np.intp]] = deque(maxlen=sets)
        self._next = 0

    def add(self, examples: Examples) -> None:
        slots = (self._next + np.arange(len(examples.table))) % len(self._table)
        self._table.index_copy_(0, upload_array(slots, self._table.device), examples.table)
        self._sets.append(slots[examples.rows])
        self._next = (self._next + len(slots)) % len(self._table)

    def examples(self) -> Examples:
        return Examples(self._table, np.concatenate(self._sets))


class Head:
    """A target's own copy of the fully connected layers, with a new last one. Its second logit is the target's."""

    def __init__(self, net: MdNet, random: np.random.RandomState, dropout: float = DROPOUT) -> None:
        self._random, self._dropout = random, dropout
        self.weights = [tensor.detach().clone() for tensor in (*net.fc4.parameters(), *net.fc5.parameters())]
        self.weights += [self.weights[0].new_tensor(random.normal(0, 0.01, (2, HIDDEN))), self.weights[0].new_zeros(2)]
        self._velocities = [torch.zeros_like(tensor.requires_grad_()) for tensor in self.weights]

    def __call__(self, features: Tensor, dropout: float = 0.0) -> Tensor:
        x = F.linear(features, *self.weights[:2])
        for weight, bias in (self.weights[2:4], self.weights[4:]):
            x = x.relu()
            if dropout:
                x = x * upload_array(self._random.random_sample(x.shape) >= dropout, x.device) / (1 - dropout)
            x = F.linear(x, weight, bias)
        return x

    @torch.no_grad()
    def train(self, positives: Examples, negatives: Examples, iterations: int, rate: float) -> Tensor:
        """Gradient descent on positives and the hardest negatives. Returns each iteration's loss."""
        labels = (torch.arange(POSITIVES + NEGATIVES, device=positives.table.device) < POSITIVES).long()
        losses = []
        for chosen, candidates in zip(
            self._batches(positives, iterations, POSITIVES),
            self._batches(negatives, iterations, CANDIDATES),
            strict=True,
        ):
            batch = torch.cat([positives.take(chosen), self._hardest(negatives, candidates)])
            with torch.enable_grad():
                loss = F.cross_entropy(self(batch, self._dropout), labels)
                gradients = torch.autograd.grad(loss, self.weights)
            self._descend(gradients, rate)
            losses.append(loss.detach())
        return torch.stack(losses)

    def stop(self) -> None:
        """Forgets the momentum."""
        for velocity in self._velocities:
            velocity.zero_()

    def _batches(self, examples: Examples, count: int, size: int) -> NDArray[np.intp]:
        shuffles = [self._random.permutation(examples.rows) for _ in range(0, count * size, len(examples.rows))]
        return np.concatenate(shuffles)[: count * size].reshape(count, size)

    def _hardest(self, negatives: Examples, candidates: NDArray[np.intp]) -> Tensor:
        rows, index = np.unique(candidates, return_inverse=True)
        features = negatives.take(rows)
        indices = upload_array(index, features.device)
        return features[indices[self(features)[indices, 1].topk(NEGATIVES).indices]]

    def _descend(self, gradients: tuple[Tensor, ...], rate: float) -> None:
        norm = torch.stack([gradient.flatten() @ gradient.flatten() for gradient in gradients]).sum().sqrt()
        clip = (MAX_NORM / (norm + 1e-6)).clamp(max=1)
        for weight, velocity, gradient, factor in zip(self.weights, self._velocities, gradients, RATES, strict=True):
            velocity.mul_(MOMENTUM).addcmul_(gradient, clip).add_(weight, alpha=DECAY)
            weight.sub_(velocity, alpha=rate * factor)
