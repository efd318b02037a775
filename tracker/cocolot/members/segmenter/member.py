"""SAM 2.1 on an adaptive window around the target."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat
from typing import Annotated, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.geometry.mask import Mask
from cocolot.geometry.points import PointPrompt
from cocolot.geometry.windows import fit_window, from_crop, to_crop
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.members.segmenter.edges import refine_edges
from cocolot.members.segmenter.emergence import Emergence
from cocolot.members.segmenter.masks import (
    FULL_EXTENT,
    TRIMMED,
    BoxCalibration,
    BoxStyle,
    MaskCandidate,
    compute_mask_area,
    compute_mask_box,
    describe_mask,
    rasterize_box,
    split_mask,
)
from cocolot.members.segmenter.points import load_point_segmenter, segment_points
from cocolot.members.segmenter.probe import FeatureMaps, MaskProbe
from cocolot.members.segmenter.prompt import (
    MIN_TARGET_SIZE,
    PROMPT_CROP_SIZE,
    convert_to_corners,
    encode_window,
    score_prompted_masks,
    segment_box,
)
from cocolot.members.tiles import next_tile
from cocolot.members.undo import Undo
from cocolot.nets.sam.model import POINTERS, Sam
from cocolot.nets.sam.prompter import SamPrompter
from cocolot.runtime import hub
from cocolot.runtime.engine import load_steps, torch_threads
from cocolot.runtime.settings import Runtime

WEIGHTS = {"tiny": hub.SAM_TINY, "small": hub.SAM_SMALL}
# What a mask's quality is lowered by, per unit of log size change, per target size moved, and for being a component.
SIZE_PENALTY, DISTANCE_PENALTY, COMPONENT_PENALTY = 0.15, 0.1, 0.1
# How much of a mask's size its own window takes up on each frame, when no policy places the window.
SIZE_RATE = 0.7
# The window widens by this many search factors per target size of recent position error, up to the limit.
WIDENING_RATE, MAX_WIDENING = 3.0, 2.0
# When the confidence falls below the first value, a window wider by the second looks for a sudden jump.
MIN_CONFIDENCE, JUMP_WIDENING = 0.3, 3.5
# A mask under this fraction of the predicted size is segmented again on a tighter window.
MIN_SIZE_FRACTION = 0.5
# Masks whose boxes overlap by more are one hypothesis.
DUPLICATE_IOU, MAX_MASK_COUNT = 0.93, 4
# The probe's score below which a pixel counts as leaked, and the logits per unit of score at the cut.
LEAK_THRESHOLD, LEAK_SLOPE = -0.25, 20.0
MEMORY_INTERVAL = 5
# Up to this size the encoder's last stage may be left out: it has at most 8x8 cells, and changes 4% of a mask.
MAX_PRUNED_CROP_SIZE = 256


@dataclass(frozen=True)
class _Segmentation:
    """One window's hypotheses, best first, with each one's mask, and what a memory update needs."""

    window: Box
    features: Tensor
    pointers: Tensor
    proposals: list[Proposal]
    masks: list[MaskCandidate]


class Segmenter(Member):
    """Keeps the first frame and `memory_frame_count` later ones in its memory bank, and propagates their masks.

    It follows deformation and rotation well. Alone, its mask can leak from a part to the whole, or onto the ground.
    """

    def __init__(
        self,
        runtime: Runtime,
        *,
        model: Literal["tiny", "small"] = "tiny",
        crop_size: Literal[128, 160, 192, 224, 256, 320, 384, 448] = 224,
        search_factor: Annotated[float, Field(ge=2, le=10)] = 2.5,
        memory_frame_count: Annotated[int, Field(ge=1, le=6)] = 3,
        prune_encoder: bool = True,
    ) -> None:
        super().__init__(runtime)
        is_pruned = prune_encoder and crop_size <= MAX_PRUNED_CROP_SIZE
        self.steps = load_steps(runtime, Sam, WEIGHTS[model], model, crop_size, memory_frame_count, is_pruned)
        self.model_size = model
        self.prompt_steps = load_steps(runtime, SamPrompter, WEIGHTS[model], model, PROMPT_CROP_SIZE)
        self.crop_size, self.search_factor, self.memory_frame_count = crop_size, search_factor, memory_frame_count

    @torch_threads(1)
    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self.box, self.position_error, self.last_shift_index, self.is_newest_confirmed = box, 0.15, 0, True
        self.was_found = True
        window = fit_window(box, self.search_factor, MIN_TARGET_SIZE, frame.box)
        box_in_crop, maps = to_crop(box, window, self.crop_size), self._encode(frame, window)
        masks, qualities, pointers = self.steps["prompt"](*maps, convert_to_corners(box_in_crop))
        pixels = rasterize_box(box_in_crop, self.crop_size)
        segmented = (mask or segment_box(self.prompt_steps, frame, box)).sample(window, pixels.shape)
        if (pixels & segmented).any():
            pixels &= segmented
        mask_boxes = {
            style: from_crop(compute_mask_box(pixels, style), window, self.crop_size)
            for style in (TRIMMED, FULL_EXTENT)
        }
        self.emergence = Emergence.detect(compute_mask_area(pixels, window), mask_boxes[FULL_EXTENT], box)
        # A box that includes an occluder says nothing about how loosely the user draws.
        label = mask_boxes[FULL_EXTENT] if self.emergence else box
        self.calibrations = {style: BoxCalibration.fit(mask_boxes[style], label, style) for style in mask_boxes}
        self.first_fill_fraction = int(pixels.sum()) / compute_mask_box(pixels, TRIMMED).area
        self.memory_bank = self._encode_memory(maps[2], pixels).repeat(1 + self.memory_frame_count, 1, 1)
        self.pointers = pointers[0, int(score_prompted_masks(masks, qualities, box_in_crop).argmax())].repeat(
            POINTERS, 1, 1
        )
        self.undo = Undo[tuple[Tensor, Tensor]]()
        first_mask = Mask(np.where(pixels, 1, -1).astype(np.float32), window)
        # Off-center windows show the probe more background, and keep it from learning the crop's center.
        wide_windows = (
            fit_window(box.shifted((sign * box.w, sign * box.h / 2)), 4, MIN_TARGET_SIZE, frame.box) for sign in (-1, 1)
        )
        self.probe = MaskProbe(
            [(window, maps), *((wide, self._encode(frame, wide)) for wide in wide_windows)], first_mask
        )
        self.selected_mask: Mask | None = first_mask

    @torch_threads(1)
    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        self.predicted_box = around or self.box
        search_factor = self.search_factor + min(WIDENING_RATE * self.position_error, MAX_WIDENING)
        self.cache = self._segment(frame, self.predicted_box, search_factor)
        if second_pass := self._plan_second_pass(self.cache.proposals[0], search_factor):
            second = self._segment(frame, *second_pass)
            if second.proposals[0].confidence > 0.8 * self.cache.proposals[0].confidence:
                self.cache = second
        self._select_mask(0)
        best, *others = self.cache.proposals
        return replace(
            self.emergence.mark_proposal(frame, best) if self.emergence else best, alternatives=tuple(others)
        )

    @torch_threads(1)
    def commit(self, frame: Frame, verdict: Verdict) -> None:
        cache, proposal = self.cache, self.cache.proposals[verdict.candidate_index]
        self.memory_bank, self.pointers = self.undo.apply((self.memory_bank, self.pointers), verdict)
        self._select_mask(verdict.candidate_index)
        is_found = proposal.cues["presence"] > 0
        self.was_found = proposal.confidence > 1.5 * MIN_CONFIDENCE and verdict.learn is not False
        distance = math.dist(proposal.box.centre, self.predicted_box.centre) / max(self.predicted_box.side, 8.0)
        self.position_error += 0.4 * ((distance if is_found else 0.6) - self.position_error)
        if verdict.box is not None:
            self.box = verdict.box
        elif is_found and verdict.learn is not False:
            self.box = Box.around(proposal.box.centre, self.box.blend(proposal.box, SIZE_RATE).size)
        if not cache.masks or not (proposal.learns if verdict.learn is None else verdict.learn):
            return
        candidate = cache.masks[verdict.candidate_index]
        pixels = candidate.pixels
        if bounds := verdict.bounds or (verdict.box and verdict.box.scaled(1.1)):
            pixels = pixels & rasterize_box(to_crop(bounds, cache.window, self.crop_size), self.crop_size)
        if not pixels.any():
            return
        _push_slot(self.pointers, cache.pointers[candidate.index])
        # The mask depends most on memory slot 1, so every update overwrites it. Its previous entry shifts to slot 2
        # only if that entry was confirmed and MEMORY_INTERVAL frames have passed since the last shift.
        memory = self._encode_memory(cache.features, pixels)[0]
        if self.is_newest_confirmed and frame.number - self.last_shift_index >= MEMORY_INTERVAL:
            self.last_shift_index = frame.number
            _push_slot(self.memory_bank, memory)
        self.memory_bank[1], self.is_newest_confirmed = memory, not verdict.tentative

    def rollback(self) -> None:
        self.memory_bank, self.pointers = self.undo.rollback((self.memory_bank, self.pointers))

    @torch_threads(1)
    def search(self, frame: Frame, size: tuple[float, float], turn: int) -> list[Proposal]:
        target, search_factor = Box.around(self.box.centre, size), 2 * self.search_factor
        tile = next_tile(frame, fit_window(target, search_factor, MIN_TARGET_SIZE, frame.box).size, target, turn)
        if not tile:
            return []
        segmentation = self._segment(frame, Box.around(tile.centre, size), search_factor)
        return segmentation.proposals[: bool(segmentation.masks)]

    def segment_points(self, frame: Frame, prompt: PointPrompt) -> Mask | None:
        with torch_threads(self.runtime.threads):
            network = load_point_segmenter(self.model_size, WEIGHTS[self.model_size].fetch(self.runtime.weights))
            return segment_points(partial(encode_window, self.prompt_steps), network, frame, prompt)

    def mask(self) -> Mask | None:
        return self.selected_mask

    def refine_mask(self, frame: Frame, mask: Mask) -> Mask:
        return refine_edges(mask, frame)

    def _select_mask(self, index: int) -> None:
        self.selected_mask = Mask(self.cache.masks[index].logits, self.cache.window) if self.cache.masks else None

    def _plan_second_pass(self, proposal: Proposal, search_factor: float) -> tuple[Box, float] | None:
        """The box and search factor of a second window, if the first missed the target, cut it or was too wide."""
        predicted_box = self.predicted_box
        if proposal.confidence < MIN_CONFIDENCE:
            return (predicted_box, search_factor + JUMP_WIDENING) if self.was_found else None
        is_off_center = math.dist(proposal.box.centre, predicted_box.centre) > 0.4 * predicted_box.side
        if proposal.cues["is_truncated"] and is_off_center:
            return Box.around(proposal.box.centre, predicted_box.blend(proposal.box, 0.5).size), search_factor
        is_small = max(proposal.box.side, MIN_TARGET_SIZE) < MIN_SIZE_FRACTION * predicted_box.side
        return (proposal.box, search_factor) if is_small and proposal.confidence > 2 * MIN_CONFIDENCE else None

    def _segment(self, frame: Frame, predicted_box: Box, search_factor: float) -> _Segmentation:
        window = fit_window(predicted_box, search_factor, MIN_TARGET_SIZE, frame.box)
        maps = self._encode(frame, window)
        memory = torch.cat([self.memory_bank.flatten(0, 1), self.pointers.flatten(0, 1)])[None]
        masks, scores, pointers = self.steps["follow"](*maps, memory)
        # These are queued before the first read from the device, so that their launches overlap the network's steps.
        device_probe_scores = self.probe.score_pixels(maps)
        device_similarities = F.cosine_similarity(pointers[0].flatten(1)[:, None], self.pointers[:2].flatten(1), dim=2)
        logits, (*qualities, presence) = masks[0].cpu().numpy(), scores[0].tolist()
        # The first of the four masks answers unambiguous prompts, which tracking never gives.
        candidates = [candidate for index in range(1, 4) for candidate in split_mask(logits[index], index)]
        if not candidates:
            proposal = Proposal(predicted_box, 0.0, cues={"presence": min(presence, 0.0)})
            return _Segmentation(window, maps[2], pointers[0], [proposal], [])

        def compute_box(candidate: MaskCandidate, style: BoxStyle = TRIMMED) -> Box:
            box = candidate.trimmed_box if style is TRIMMED else compute_mask_box(candidate.pixels, style)
            calibrated = self.calibrations[style].apply(from_crop(box, window, self.crop_size))
            return calibrated.clipped(frame.width, frame.height)

        def rank_mask(candidate: MaskCandidate) -> float:
            penalty = _compute_motion_penalty(compute_box(candidate), predicted_box)
            return penalty + COMPONENT_PENALTY * (not candidate.is_whole) - qualities[candidate.index]

        best, *others = sorted(candidates, key=rank_mask)
        probe_scores, pointer_similarities = device_probe_scores.cpu().numpy(), device_similarities.tolist()
        hypotheses = [(best, compute_box(best), ""), (best, compute_box(best, FULL_EXTENT), "is_full_extent")]
        unleaked = split_mask(np.minimum(best.logits, LEAK_SLOPE * (probe_scores - LEAK_THRESHOLD)), best.index)
        for candidate, kind in [*((mask, "is_leak_removed") for mask in islice(unleaked, 1)), *zip(others, repeat(""))]:
            box = compute_box(candidate)
            if len(hypotheses) <= MAX_MASK_COUNT and all(box.iou(other) < DUPLICATE_IOU for _, other, _ in hypotheses):
                hypotheses.append((candidate, box, kind))

        whole_boxes = [candidate.trimmed_box for candidate in candidates if candidate.is_whole]
        # An occluder or a distractor still gets a presence logit of 1 or 2, where the target gets 4 or more.
        presence_probability = (1 + math.tanh((presence - 1) / 2)) / 2
        proposals = []
        for candidate, box, kind in hypotheses:
            first_similarity, last_similarity = pointer_similarities[candidate.index]
            cues = describe_mask(candidate, probe_scores, window, frame.box) | {
                "presence": presence,
                "quality": qualities[candidate.index],
                "candidate_box_iou": min(map(candidate.trimmed_box.iou, whole_boxes), default=0.0),
                "first_pointer_similarity": first_similarity,
                "last_pointer_similarity": last_similarity,
            }
            cues["fill_ratio"] = cues["fill_fraction"] / self.first_fill_fraction
            confidence = qualities[candidate.index] * presence_probability
            proposals.append(Proposal(box, confidence, confidence > 0.5, cues | ({kind: 1.0} if kind else {})))
        return _Segmentation(window, maps[2], pointers[0], proposals, [mask for mask, _, _ in hypotheses])

    def _encode(self, frame: Frame, window: Box) -> FeatureMaps:
        return self.steps["encode"](
            torch.from_numpy(frame.crop(window, (self.crop_size, self.crop_size), "edge"))[None]
        )

    def _encode_memory(self, features: Tensor, pixels: NDArray[np.bool_]) -> Tensor:
        return self.steps["remember"](features, torch.from_numpy(pixels.astype(np.uint8))[None])[0]


def _compute_motion_penalty(box: Box, predicted_box: Box) -> float:
    size_change = float(np.abs(np.log(np.maximum(box.size, 1.0) / np.maximum(predicted_box.size, 1.0))).sum())
    distance = math.dist(box.centre, predicted_box.centre) / max(predicted_box.side, 1.0)
    return SIZE_PENALTY * size_change + DISTANCE_PENALTY * distance


def _push_slot(slots: Tensor, newest: Tensor) -> None:
    """Slot 0 keeps the first frame permanently; the others hold the newest first."""
    slots[2:] = slots[1:-1].clone()
    slots[1] = newest
