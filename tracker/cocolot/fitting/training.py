"""Trains the IoU predictor's perceptron."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from cocolot.fitting.samples import Samples
from cocolot.fusion.guarded.features import OPTIONAL_PREFIXES
from cocolot.fusion.guarded.iou_predictor import HIT_IOU, Layer, Parameters
from cocolot.fusion.guarded.rules import BLEND_TEMPERATURE, MIN_BLEND_IOU

HIDDEN_SIZE, STEP_COUNT, BATCH_SIZE = 48, 1800, 128
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.4
# Few sequences stand behind many rows, so the inputs are blurred by this many standard deviations.
INPUT_NOISE, DROPOUT = 0.6, 0.1
# The fraction of frames on which a default component's cues are hidden, as if a user's component stood in for it.
CUE_DROPOUT = 0.1
# The weight of the reported box's IoU in the loss, beside the two predictions' cross-entropies.
SELECTION_WEIGHT = 5.0
MIN_DEVIATION = 0.1


def train_predictor(samples: Samples, is_training: NDArray[np.bool_]) -> Parameters:
    """Fits to the groups that `is_training` marks. The same samples give the same parameters."""
    features, boxes, ious, is_valid, true_boxes, weights = (
        torch.from_numpy(array[is_training])
        for array in (
            samples.features, samples.boxes, samples.ious, samples.is_valid, samples.true_boxes, samples.weights,
        )
    )  # fmt: skip
    rows = features[is_valid].float()
    mean, deviation = rows.mean(0), rows.std(0).clamp(min=MIN_DEVIATION)
    is_optional = torch.tensor([[n.startswith(prefix) for n in samples.feature_names] for prefix in OPTIONAL_PREFIXES])
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.manual_seed(0)
        hidden, output = nn.Linear(len(mean), HIDDEN_SIZE), nn.Linear(HIDDEN_SIZE, 2)
        network = nn.Sequential(hidden, nn.ReLU(), nn.Dropout(DROPOUT), output)
        optimizer = torch.optim.AdamW(network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, STEP_COUNT)
        for batch in torch.multinomial(weights, STEP_COUNT * BATCH_SIZE, replacement=True).view(STEP_COUNT, -1):
            is_hidden = (torch.rand(BATCH_SIZE, len(is_optional), 1) < CUE_DROPOUT) & is_optional
            inputs = (features[batch] * ~is_hidden.any(1, keepdim=True) - mean) / deviation
            # One draw for a group keeps the differences between its candidates.
            logits = network(inputs + INPUT_NOISE * torch.randn(BATCH_SIZE, 1, len(mean)))
            valid, targets = is_valid[batch], torch.stack([ious[batch], (ious[batch] > HIT_IOU).float()], 2)
            entropy = F.binary_cross_entropy_with_logits(logits[valid], targets[valid]) * 2
            reported_boxes = blend_boxes(boxes[batch], logits[..., 0].sigmoid(), valid)
            loss = entropy - SELECTION_WEIGHT * compute_iou(reported_boxes, true_boxes[batch].nan_to_num()).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    with torch.no_grad():
        input_weights = hidden.weight.T / deviation[:, None]
        layers = (input_weights, hidden.bias - mean @ input_weights), (output.weight.T, output.bias)
    return Parameters(
        feature_names=samples.feature_names,
        layers=[Layer(weights=_round_values(matrix), biases=_round_values(vector)) for matrix, vector in layers],
    )


def blend_boxes(boxes: Tensor, predicted_ious: Tensor, is_valid: Tensor) -> Tensor:
    """The policy's `select_candidate` for a batch of groups, in a form that has gradients."""
    scores = predicted_ious.masked_fill(~is_valid, -torch.inf)
    best_boxes = boxes[torch.arange(len(boxes)), scores.argmax(1), None]
    scores = scores.masked_fill(compute_iou(boxes, best_boxes) <= MIN_BLEND_IOU, -torch.inf)
    return ((scores / BLEND_TEMPERATURE).softmax(1)[..., None] * boxes).sum(1)


def compute_iou(first: Tensor, second: Tensor) -> Tensor:
    far_corners = torch.minimum(first[..., :2] + first[..., 2:], second[..., :2] + second[..., 2:])
    shared = (far_corners - torch.maximum(first[..., :2], second[..., :2])).clamp(min=0).prod(-1)
    return shared / (first[..., 2:].prod(-1) + second[..., 2:].prod(-1) - shared)


def _round_values(values: Tensor) -> list:
    return values.detach().double().round(decimals=4).tolist()
