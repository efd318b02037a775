"""A correlation filter on ResNet-18's features, with a scale filter for the target's size."""

import math
from dataclasses import dataclass
from typing import Annotated, Literal

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame, Pixels
from cocolot.geometry.mask import Mask
from cocolot.geometry.windows import search_window, to_crop
from cocolot.members.base import Member, Proposal, Verdict
from cocolot.members.filter.model import FilterModel, compute_responses
from cocolot.members.filter.peaks import Peak, find_peaks
from cocolot.members.filter.scale import ScaleFilter
from cocolot.members.tiles import next_tile
from cocolot.members.undo import Undo
from cocolot.nets.features import Features
from cocolot.runtime import hub
from cocolot.runtime.engine import load_steps, torch_threads
from cocolot.runtime.graphs import graphed
from cocolot.runtime.settings import Runtime

STRIDE, CHANNEL_COUNT = 8, 64
# The peak heights from which the filter, running alone, follows a peak, learns from it and estimates its size.
MIN_FOLLOW_PEAK, MIN_UPDATE_PEAK, MIN_SCALE_PEAK = 0.2, 0.3, 0.35
# Another peak is proposed as an alternative from this height, and this fraction of the selected one's.
MIN_ALTERNATIVE_PEAK, MIN_ALTERNATIVE_FRACTION = 0.12, 0.45
UPDATE_INTERVAL = 3
MIN_BOX_SIZE = 3.0
MAX_SCALE_STEP_COUNT, SCALE_TOLERANCE = 4, 0.004
# The pixels that a center crop leaves out at each side of a crop: a whole number of the coarser stage's cells.
MARGIN = 32
# A center crop that needs the full crop after all is wasted, and the next would be too. None follows for this long.
CENTER_CROP_BACKOFF = 8


@dataclass(frozen=True)
class _ProposalCache:
    """The latest proposal's inputs, for a model update. `features` is None after a center crop."""

    proposal: Proposal
    window: Box
    features: Tensor | None


class Filter(Member):
    """Searches a crop of `search_factor` times the target's size. Its peak falls when the target is occluded.

    After a `narrow` verdict it tries a center crop first, for half the work. It keeps its box's aspect ratio, so alone
    it is loose on a target that deforms.
    """

    can_skip_frames = True

    def __init__(
        self,
        runtime: Runtime,
        *,
        crop_size: Literal[160, 192, 224, 256, 288, 320] = 192,
        search_factor: Annotated[float, Field(ge=3, le=8)] = 4.5,
    ) -> None:
        super().__init__(runtime)
        self.crop_size, self.search_factor = crop_size, search_factor
        self.steps = load_steps(runtime, Features, hub.RESNET18, crop_size - 2 * MARGIN, crop_size, 2 * crop_size)

    @torch_threads(1)
    def init(self, frame: Frame, box: Box, mask: Mask | None = None) -> None:
        self.box, self.last_update_index, self.narrow, self.full_crop_peak = box, 0, False, 0.0
        self.last_commit_index = self.next_center_crop_index = 0
        window, map_size = search_window(box, self.search_factor), self.crop_size // STRIDE
        crop = frame.crop(window, (self.crop_size, self.crop_size), "edge")
        samples = [self._extract_maps("crop", image) for image in _augment_crop(crop)]
        self.projection = _fit_projection(samples, self.search_factor)
        box_in_cells = to_crop(box, window, map_size)
        self.model = FilterModel([(_project_features(maps, self.projection), box_in_cells) for maps in samples])
        self.first_spectrum = self.model.spectrum
        self.scale = ScaleFilter(frame, box)
        self.undo = Undo[tuple[FilterModel, ScaleFilter]]()

    @torch_threads(1)
    def propose(self, frame: Frame, around: Box | None = None) -> Proposal:
        predicted_box = around or self.box
        window = search_window(predicted_box, self.search_factor)
        use_full_crop = True
        if self.narrow and frame.number >= self.next_center_crop_index:
            center_size = self.crop_size - 2 * MARGIN
            center = self._extract_features("glance", frame, window.scaled(center_size / self.crop_size), center_size)
            features = F.pad(center, [MARGIN // STRIDE] * 4)
            (peak, *other_peaks), first_response = self._locate_peaks(features, window, predicted_box, frame)
            use_full_crop = (
                peak.height < max(MIN_UPDATE_PEAK, 0.8 * self.full_crop_peak)
                or math.dist(peak.box.centre, predicted_box.centre) > predicted_box.side / 2
            )
            self.next_center_crop_index = frame.number + CENTER_CROP_BACKOFF * use_full_crop
        if use_full_crop:
            features = self._extract_features("crop", frame, window, self.crop_size)
            (peak, *other_peaks), first_response = self._locate_peaks(features, window, predicted_box, frame)
            self.full_crop_peak = peak.height

        def describe_peak(peak: Peak) -> dict[str, float]:
            nearby = first_response[max(peak.row - 1, 0) : peak.row + 2, max(peak.column - 1, 0) : peak.column + 2]
            return {"first_frame_peak": float(nearby.max())}

        min_height = max(MIN_ALTERNATIVE_PEAK, MIN_ALTERNATIVE_FRACTION * peak.height)
        proposal = Proposal(
            self._estimate_size(frame, peak.box) if peak.height >= MIN_SCALE_PEAK else peak.box,
            peak.confidence,
            peak.height >= MIN_UPDATE_PEAK,
            describe_peak(peak) | {"second_peak_score": max((other.height for other in other_peaks), default=0.0)},
            tuple(
                Proposal(other.box, other.confidence, cues=describe_peak(other))
                for other in other_peaks
                if other.height >= min_height
            ),
        )
        self.cache = _ProposalCache(proposal, window, features if use_full_crop else None)
        return proposal

    @torch_threads(1)
    def commit(self, frame: Frame, verdict: Verdict) -> None:
        proposal, window, features = self.cache.proposal, self.cache.window, self.cache.features
        self.model, self.scale = self.undo.apply((self.model, self.scale), verdict)
        self.narrow, self.last_commit_index = verdict.narrow, frame.number
        if verdict.box is not None:
            self.box = verdict.box
        elif proposal.confidence >= MIN_FOLLOW_PEAK if verdict.learn is None else verdict.learn:
            self.box = proposal.box
        if not (proposal.learns if verdict.learn is None else verdict.learn):
            return
        elapsed_count = frame.number - self.last_update_index
        is_distinct = proposal.confidence > max(0.4, 2 * proposal.cues["second_peak_score"])
        if is_distinct and proposal.box.iou(self.box) > 0.5 and elapsed_count < UPDATE_INTERVAL:
            return
        self.scale.learn(frame, self.box, min(elapsed_count, 6))
        self.last_update_index = frame.number
        if (centered := search_window(self.box, self.search_factor)).iou(window) < 0.5 or features is None:
            window, features = centered, self._extract_features("crop", frame, centered, self.crop_size)
        box_in_cells = to_crop(self.box, window, self.crop_size // STRIDE)
        self.model.add(features, box_in_cells)
        self.model.fit(box_in_cells, 2 if is_distinct else 4)

    def rollback(self) -> None:
        self.model, self.scale = self.undo.rollback((self.model, self.scale))

    @torch_threads(1)
    def search(self, frame: Frame, size: tuple[float, float], turn: int) -> list[Proposal]:
        target = Box.around(self.box.centre, size)
        if not (tile := next_tile(frame, search_window(target, 2 * self.search_factor).size, target, turn)):
            return []
        model, _ = self.undo.get_confirmed((self.model, self.scale))
        features = self._extract_features("tile", frame, tile, 2 * self.crop_size)
        (response,) = compute_responses(features, model.get_spectrum(features.shape[1:])).cpu().numpy()
        return [Proposal(peak.box, peak.confidence) for peak in find_peaks(response, tile, size, frame)]

    def _locate_peaks(
        self, features: Tensor, window: Box, predicted_box: Box, frame: Frame
    ) -> tuple[list[Peak], NDArray[np.float32]]:
        """The peaks, by their height discounted with distance from `predicted_box`, and the first filter's response."""
        response, first_response = compute_responses(features, self.model.spectrum, self.first_spectrum).cpu().numpy()
        peaks, radius = find_peaks(response, window, predicted_box.size, frame), window.side / 2
        peaks.sort(
            key=lambda peak: -peak.height * math.exp(-((math.dist(peak.box.centre, window.centre) / radius) ** 2))
        )
        return peaks, first_response

    def _estimate_size(self, frame: Frame, box: Box) -> Box:
        """The scale filter takes up only part of a change in one step, so it also takes those of skipped frames."""
        for _ in range(min(max(frame.number - self.last_commit_index, 1), MAX_SCALE_STEP_COUNT)):
            min_factor, max_factor = MIN_BOX_SIZE / max(box.size), max(frame.width / box.w, frame.height / box.h)
            factor = min(max(self.scale.change(frame, box), min(min_factor, 1.0)), max(max_factor, 1.0))
            box = box.scaled(factor)
            if abs(factor - 1) < SCALE_TOLERANCE:
                break
        return box

    def _extract_features(self, step: str, frame: Frame, window: Box, size: int) -> Tensor:
        return _project_features(self._extract_maps(step, frame.crop(window, (size, size), "edge")), self.projection)

    def _extract_maps(self, step: str, pixels: Pixels) -> tuple[Tensor, ...]:
        return self.steps[step](torch.from_numpy(pixels)[None])


def _fit_projection(samples: list[tuple[Tensor, ...]], search_factor: float) -> tuple[Tensor, Tensor]:
    """The PCA basis and offset of the target and its near surroundings, in a crop that may be mostly sky."""
    maps = [
        torch.cat([_normalize_features(fine), _upsample(_normalize_features(coarse))], 3) for fine, coarse in samples
    ]
    map_size, rows = maps[0].shape[1], torch.cat(maps).flatten(1, 2)
    offsets = (torch.arange(map_size, device=rows.device) + 0.5) / map_size - 0.5
    weights = torch.exp(-(offsets[:, None].square() + offsets.square()) * search_factor**2 / 4).flatten()
    mean = rows.mean((0, 1))
    weighted = ((rows - mean) * weights[:, None]).flatten(0, 1)
    basis = torch.linalg.eigh((weighted.T @ weighted).double().cpu())[1][:, -CHANNEL_COUNT:].to(rows)
    energy = (((rows[0] - mean) @ basis).square().sum(1) * weights).sum() / weights.sum()
    basis = basis / (energy * (map_size / search_factor) ** 2).clamp(min=1e-3).sqrt()
    return basis.contiguous(), mean @ basis


@graphed
def _project_features(maps: tuple[Tensor, ...], projection: tuple[Tensor, Tensor]) -> Tensor:
    """The principal components of both stages, channels first, at the finer one's resolution."""
    (fine, coarse), (basis, offset) = maps, projection
    split = fine.shape[3]
    cells = _normalize_features(fine) @ basis[:split] + _upsample(_normalize_features(coarse) @ basis[split:]) - offset
    return cells[0].permute(2, 0, 1).contiguous()


def _upsample(cells: Tensor) -> Tensor:
    return F.interpolate(cells.permute(0, 3, 1, 2), scale_factor=2, mode="bilinear").permute(0, 2, 3, 1)


def _normalize_features(cells: Tensor) -> Tensor:
    return cells / (torch.linalg.vector_norm(cells, dim=3, keepdim=True) + 1e-3)


def _augment_crop(crop: Pixels) -> list[Pixels]:
    """The crop as it is, mirrored, blurred and rotated both ways."""
    size = crop.shape[0]
    rotations = (cv2.getRotationMatrix2D(((size - 1) / 2, (size - 1) / 2), angle, 1.0) for angle in (-12, 12))
    rotated = [cv2.warpAffine(crop, rotation, (size, size), borderMode=cv2.BORDER_REPLICATE) for rotation in rotations]
    return [crop, cv2.flip(crop, 1), cv2.GaussianBlur(crop, (0, 0), 2.0), *rotated]
