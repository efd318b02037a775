"""The default verifier, on DINOv2's patch tokens: a frozen linear probe, and kernel ridge regression learned online."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.windows import to_crop
from cocolot.nets.dino import PATCH, Dino
from cocolot.nets.probe import fit_probe
from cocolot.runtime import hub
from cocolot.runtime.engine import load_steps, torch_threads
from cocolot.runtime.settings import Runtime
from cocolot.runtime.transfer import upload_array
from cocolot.verifiers.background import BackgroundTemplates
from cocolot.verifiers.base import Verifier
from cocolot.verifiers.color_layout import ColorLayoutModel, compute_layout
from cocolot.verifiers.histograms import ColorHistogramModel, compute_grayness

CROP_SIZE, CONTEXT_FACTOR, RIDGE = 84, 1.5, 0.1
TOKEN_GRID_SIZE = CROP_SIZE // PATCH
# The first frame's crops: on and around the target, and anywhere in the frame.
NEAR_COUNT, FAR_COUNT = 20, 14
FIRST_COUNT = NEAR_COUNT + FAR_COUNT
# An update adds a set of two samples: the target, and a distractor or a shifted box.
SET_SIZE, SET_COUNT, UPDATE_INTERVAL = 2, 40, 10
# A crop that was scored on this frame is reused as the target from the first IoU, and as a distractor under the second.
MIN_TARGET_IOU, MAX_DISTRACTOR_IOU = 0.75, 0.1
# The shifts of the second sample on even and odd updates, in sizes of the target.
SHIFT_RANGES = (0.4, 1.0), (1.0, 2.5)
# For the probe, tokens within the first distance of the box's center, in half sizes, are the target. Those beyond the
# second are the background.
TARGET_RADIUS, BACKGROUND_RADIUS = 0.6, 1.15
# The tokens within this distance are matched one by one with the first frame's, wherever they lie in the box.
MATCH_RADIUS = 0.8
# A box that overlaps an earlier one by more is read from that one's crop.
SHARED_CROP_IOU = 0.55
SCORE_MAP_SIZE = 24
NETWORK_SCORE_NAMES = "first_match", "regression", "first_regression"


class _Crop(NamedTuple):
    box: Box
    tokens: Tensor


class DinoVerifier(Verifier):
    """The probe sees the first frame alone, so it cannot drift. The regression also keeps the latest SET_COUNT sets of
    later samples, so it follows changes of appearance.
    """

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self.steps = load_steps(runtime, Dino, hub.DINOV2, CROP_SIZE)

    @torch_threads(1)
    def init(self, frame: Frame, box: Box) -> None:
        self.random = np.random.default_rng(0)
        self.last_update_index, self.update_count = 0, 0
        self.histograms, self.background = ColorHistogramModel(frame, box, SET_COUNT), BackgroundTemplates(frame, box)
        self.layout, self.grayness = ColorLayoutModel(compute_layout(frame, box)), compute_grayness(frame, box)
        boxes = [box, *(self._perturb_box(box, radius) for radius in np.geomspace(0.04, 2.0, NEAR_COUNT - 1))]
        for x, y, factor in self.random.uniform((0, 0, 1), (frame.width, frame.height, 3), (FAR_COUNT, 3)).tolist():
            boxes.append(Box.around((x, y), box.scaled(factor).size))
        tokens = self._extract_tokens(frame, boxes)
        radii = torch.from_numpy(np.stack([_compute_token_radii(crop_box, box) for crop_box in boxes]))
        self.probe = fit_probe(tokens[radii < TARGET_RADIUS], tokens[radii > BACKGROUND_RADIUS])
        self.background_token = tokens[radii > BACKGROUND_RADIUS].mean(0).nan_to_num()
        self.target_tokens = F.normalize(tokens[radii < MATCH_RADIUS] - self.background_token, dim=1)
        self.matched_indices = (radii[0] < MATCH_RADIUS).nonzero()[:, 0].to(tokens.device)
        self.scored_crops: list[_Crop] = []
        slot_count = FIRST_COUNT + SET_SIZE * SET_COUNT
        self.training_features = tokens.new_zeros(slot_count, tokens[0].numel())
        self.training_ious, self.kernel = tokens.new_zeros(slot_count), tokens.new_zeros(slot_count, slot_count)
        self._fit_regression(0, tokens, [box.iou(other) for other in boxes])
        self.first_weights = self.weights

    def score(self, frame: Frame, boxes: Sequence[Box]) -> list[float]:
        return [self.describe(frame, [box])[0]["score"] for box in boxes]

    @torch_threads(1)
    def describe(self, frame: Frame, boxes: Sequence[Box]) -> list[dict[str, float]]:
        """Give the likeliest boxes first: a box that is close to an earlier one shares its crop and its regression."""
        crops: list[_Crop] = []
        crop_indices = []
        for box in boxes:
            ious = [crop.box.iou(box) for crop in crops]
            if max(ious, default=0) < SHARED_CROP_IOU:
                crops.append(self._extract_crop(frame, box))
                ious.append(1)
            crop_indices.append(ious.index(max(ious)))
        self.scored_crops = crops
        # A GPU runs the network while the host compares templates and histograms, so its results are read last.
        device_scores = [self._score_tokens(crop.tokens) for crop in crops]
        host_scores = [self._score_pixels(frame, crop.box) for crop in crops]
        similarities = [self.histograms.compute_similarities(frame, box) for box in boxes]
        network_scores = [np.split(scores.cpu().numpy(), [len(NETWORK_SCORE_NAMES)]) for scores in device_scores]
        descriptions = []
        for box, index, (first_similarity, similarity) in zip(boxes, crop_indices, similarities, strict=True):
            crop_box, (crop_scores, token_scores) = crops[index].box, network_scores[index]
            scores = dict(zip(NETWORK_SCORE_NAMES, crop_scores.tolist(), strict=True)) | host_scores[index]
            scores |= _pool_probe_scores(token_scores, box, crop_box)
            scores |= {"first_histogram_similarity": first_similarity, "histogram_similarity": similarity}
            descriptions.append(scores | {"score": _combine_scores(scores), "crop_iou": crop_box.iou(box)})
        return descriptions

    @torch_threads(1)
    def commit(self, frame: Frame, box: Box, learn: bool) -> None:
        crops, self.scored_crops = self.scored_crops, []
        if not learn or frame.number - self.last_update_index < UPDATE_INTERVAL:
            return
        target = next((crop for crop in crops if crop.box.iou(box) >= MIN_TARGET_IOU), None)
        distractor = next((crop for crop in crops if crop.box.iou(box) < MAX_DISTRACTOR_IOU), None)
        shifted_box = self._perturb_box(box, self.random.uniform(*SHIFT_RANGES[self.update_count % 2]))
        samples = target or self._extract_crop(frame, box), distractor or self._extract_crop(frame, shifted_box)
        self.histograms.update(frame, box)
        self.background.update(frame, box)
        self.layout.update(compute_layout(frame, box))
        first_slot = FIRST_COUNT + SET_SIZE * (self.update_count % SET_COUNT)
        self.last_update_index, self.update_count = frame.number, self.update_count + 1
        tokens = torch.cat([crop.tokens for crop in samples])
        self._fit_regression(first_slot, tokens, [box.iou(crop.box) for crop in samples])

    def _extract_crop(self, frame: Frame, box: Box) -> _Crop:
        return _Crop(box, self._extract_tokens(frame, [box]))

    def _score_pixels(self, frame: Frame, box: Box) -> dict[str, float]:
        """One crop's scores that need no network."""
        background_match, target_match = self.background.match_box(frame, box)
        first_layout_similarity, layout_similarity = self.layout.compute_similarities(compute_layout(frame, box))
        return {
            "first_layout_similarity": first_layout_similarity,
            "layout_similarity": layout_similarity,
            "background_match": background_match,
            "target_match": target_match,
            "grayness": self.grayness,
        }

    def _score_tokens(self, tokens: Tensor) -> Tensor:
        """One crop's scores in the order of NETWORK_SCORE_NAMES, followed by the probe's score of each token."""
        similarities, (weights, bias) = self._compute_kernel(tokens), self.probe
        matched_tokens = F.normalize(tokens[0, self.matched_indices] - self.background_token, dim=1)
        first_match = (matched_tokens @ self.target_tokens.T).amax(1).mean()[None]
        regressions = similarities @ self.weights, similarities[:, :FIRST_COUNT] @ self.first_weights
        return torch.cat([first_match, *regressions, tokens[0] @ weights + bias])

    def _fit_regression(self, first_slot: int, tokens: Tensor, ious: list[float]) -> None:
        slots = slice(first_slot, first_slot + len(tokens))
        count = self.sample_count = FIRST_COUNT + SET_SIZE * min(self.update_count, SET_COUNT)
        self.training_features[slots] = _flatten_tokens(tokens)
        self.training_ious[slots] = upload_array(np.array(ious, np.float32), tokens.device)
        similarities = self._compute_kernel(tokens)
        self.kernel[slots, :count], self.kernel[:count, slots] = similarities, similarities.T
        system = self.kernel[:count, :count] + RIDGE * torch.eye(count, device=tokens.device)
        # The system is positive definite, and `solve` would wait for the GPU to check that it is not singular.
        self.weights = torch.linalg.solve_ex(system, self.training_ious[:count]).result

    def _compute_kernel(self, tokens: Tensor) -> Tensor:
        return torch.exp(_flatten_tokens(tokens) @ self.training_features[: self.sample_count].T - 1)

    def _extract_tokens(self, frame: Frame, boxes: Sequence[Box]) -> Tensor:
        """Each box's patch tokens, as unit vectors."""
        crops = (frame.crop(box.scaled(CONTEXT_FACTOR), (CROP_SIZE, CROP_SIZE)) for box in boxes)
        return F.normalize(
            torch.cat([self.steps["describe"](torch.from_numpy(crop)[None])[0] for crop in crops]), dim=2
        )

    def _perturb_box(self, box: Box, radius: float) -> Box:
        """The box shifted by `radius` times its size in a random direction, and a little rescaled."""
        angle, factor = self.random.uniform(0, 2 * np.pi), float(np.exp(self.random.normal(0, 0.15)))
        return box.shifted((radius * box.w * float(np.cos(angle)), radius * box.h * float(np.sin(angle)))).scaled(
            factor
        )


def _flatten_tokens(tokens: Tensor) -> Tensor:
    return F.normalize(tokens.flatten(1), dim=1)


def _compute_token_radii(crop_box: Box, target_box: Box) -> NDArray[np.float64]:
    """Each token's Chebyshev distance from the target's center, in half sizes of the target."""
    target = to_crop(target_box, crop_box.scaled(CONTEXT_FACTOR), TOKEN_GRID_SIZE)
    x, y = (
        np.abs(np.arange(TOKEN_GRID_SIZE) + 0.5 - center) / (size / 2)
        for center, size in zip(target.centre, target.size, strict=True)
    )
    return np.maximum(y[:, None], x).ravel()


def _pool_probe_scores(token_scores: NDArray[np.float32], box: Box, crop_box: Box) -> dict[str, float]:
    """The probe's mean inside `box`, in its weakest half, and outside it."""
    score_map = cv2.resize(token_scores.reshape(TOKEN_GRID_SIZE, -1), (SCORE_MAP_SIZE,) * 2)
    x, y, w, h = to_crop(box, crop_box.scaled(CONTEXT_FACTOR), SCORE_MAP_SIZE).clipped(SCORE_MAP_SIZE, SCORE_MAP_SIZE)
    inside = score_map[round(y) : round(y) + max(round(h), 1), round(x) : round(x) + max(round(w), 1)]
    rows, columns = (max(size // 2, 1) for size in inside.shape)
    halves = inside[:rows], inside[-rows:], inside[:, :columns], inside[:, -columns:]
    return {
        "probe": cv2.mean(inside)[0],
        "probe_max": float(inside.max()),
        "probe_weakest_half": min(cv2.mean(half)[0] for half in halves),
        "probe_outside": float(score_map.sum() - inside.sum()) / max(score_map.size - inside.size, 1),
    }


def _combine_scores(scores: dict[str, float]) -> float:
    """One score from 0 to 1: the regression, lowered for new colors and, if doubtful, for a match in the background."""
    score = min(max(scores["regression"], 0), 1) * np.interp(scores["histogram_similarity"], (0.55, 0.85), (0.4, 1))
    if score < 0.5:  # Above that, a close match in the background is a distractor that looks like the target.
        margin = scores["background_match"] - scores["target_match"]
        score *= 1 - np.interp(scores["background_match"], (0.72, 0.82), (0, 1)) * np.interp(
            margin, (0.03, 0.13), (0, 1)
        )
    return float(score)
