"""Where else the target may be, when it is lost or in doubt: a search of the whole frame, or a nearby rival."""

from cocolot.fusion.guarded.candidates import FILTER_INDEX, SEPARATE_IOU, Candidate, Source
from cocolot.fusion.guarded.features import Observation
from cocolot.fusion.guarded.motion_model import MotionModel, compute_distance
from cocolot.fusion.guarded.rating import CandidateGroup, CandidateRater
from cocolot.fusion.guarded.state import (
    SUSPICION_FRAME_COUNT,
    VISIBLE_PROBABILITY,
    State,
    lose_track,
)
from cocolot.geometry.box import Box
from cocolot.members.base import Proposal

# A search hit is worth the verifier's time from this confidence, and this fraction of the best hit's.
MIN_HIT_CONFIDENCE, MIN_HIT_FRACTION = 0.11, 0.6
# A hit that overlaps the present box by this much is no other place.
SAME_PLACE_IOU = 0.3
# While a track is in doubt, a tile is searched whenever its miss probabilities add up to this.
DOUBT_PER_SEARCH = 2.0
# One blurred frame must not hand the track to a look-alike, so its hit probability decays by this factor a frame.
PROBABILITY_DECAY = 0.9
# A track is plausible from this hit probability. The target's reach, in its own sizes, then grows by this much a frame.
PLAUSIBLE_PROBABILITY, MIN_REACH, REACH_RATE = 0.35, 1.0, 0.1
# A rival leads the tracked object by the first value in its colors, as identical objects differ only in their poses,
# and by the second with half of its lead in the first frame's filter.
MIN_COLOR_LEAD, MIN_TOTAL_LEAD = 0.04, 0.1
# Under this score the frozen probe takes a box for background, whose colors can match a blurred or shaded target's.
MIN_RIVAL_PROBE = -0.1


class Redetector:
    """A rival is an object that resembles the target's earlier appearance more than the tracked one does."""

    def __init__(self, box: Box) -> None:
        self.search_index, self.doubt = 0, 0.0
        # The track's highest recent hit probability, which a search hit must beat.
        self.recent_probability = 1.0
        # The last reliable box, and the number of rated frames since.
        self.reliable_box, self.unreliable_count = box, 0
        # The rival on the last verified frame.
        self.rival_box: Box | None = None

    @property
    def is_search_due(self) -> bool:
        return self.doubt >= DOUBT_PER_SEARCH

    def search_tile(self, rater: CandidateRater, state: State, current_box: Box | None) -> Candidate | None:
        """The likeliest hit in the next tile that is not at `current_box`."""
        size, tile_index = _plan_search(rater.extractor.motion, self.search_index)
        self.search_index, self.doubt = self.search_index + 1, 0.0
        hits = rater.evidence.search(FILTER_INDEX, size, tile_index)
        hits = [
            hit
            for hit in hits
            if hit.confidence > max(MIN_HIT_CONFIDENCE, MIN_HIT_FRACTION * hits[0].confidence)
            and not (current_box and hit.box.iou(current_box) >= SAME_PLACE_IOU)
        ]
        if not hits:
            return None
        observation = Observation(Proposal(hits[0].box, hits[0].confidence, alternatives=tuple(hits[1:])))
        candidates = [Candidate(hit.box, Source.SEARCH) for hit in hits]
        rater.rate_candidates(candidates, observation, lose_track(state), use_verifier=True)
        return max(candidates, key=lambda candidate: candidate.hit_probability)

    def may_take_over(self, hit: Candidate, tracked: Candidate, state: State) -> bool:
        """A track that is still plausible is given up only for a hit that the target can have reached."""
        max_distance = MIN_REACH + REACH_RATE * self.unreliable_count
        is_reachable = state.is_after_cut or compute_distance(hit.box, self.reliable_box) <= max_distance
        is_plausible = tracked.hit_probability >= PLAUSIBLE_PROBABILITY
        return hit.hit_probability > tracked.hit_probability and (is_reachable or not is_plausible)

    def update_doubt(self, selected: Candidate, state: State, is_reliable: bool) -> None:
        hit_probability = selected.hit_probability
        is_in_doubt = state.continuous_count < SUSPICION_FRAME_COUNT or hit_probability < VISIBLE_PROBABILITY
        self.doubt = self.doubt + 1 - hit_probability if is_in_doubt else 0.0
        self.recent_probability = max(hit_probability, PROBABILITY_DECAY * self.recent_probability)
        self.unreliable_count += 1
        if is_reliable:
            self.search_index, self.reliable_box, self.unreliable_count = 0, selected.box, 0

    def find_rival(self, group: CandidateGroup, selected: Candidate) -> Box | None:
        """Takes each verified group with its selected candidate. Returns the box of a rival that led twice."""
        may_have_switched = group.state.is_accepted and group.state.continuous_count < SUSPICION_FRAME_COUNT
        others = [item for item in group.candidates if item.is_observed and item.box.iou(selected.box) < SEPARATE_IOU]
        rival = next((item for item in others if may_have_switched and _is_leading(item, selected)), None)
        previous_box, self.rival_box = self.rival_box, rival.box if rival else None
        if previous_box and self.rival_box and previous_box.iou(self.rival_box) > 0:
            rival_box, self.rival_box = self.rival_box, None
            return rival_box
        return None


def _is_leading(rival: Candidate, selected: Candidate) -> bool:
    color_lead, peak_lead = (
        rival.features.get(name, 0.0) - selected.features.get(name, 0.0)
        for name in ("appearance_layout_similarity", "peak_first_frame_height")
    )
    is_object = rival.features.get("appearance_probe", 0.0) > MIN_RIVAL_PROBE
    return is_object and color_lead > MIN_COLOR_LEAD and color_lead + peak_lead / 2 > MIN_TOTAL_LEAD


def _plan_search(motion: MotionModel, search_index: int) -> tuple[tuple[float, float], int]:
    """A size and a tile's index. Successive indices cover the frame at about the reference, last and first sizes."""
    reference_box = motion.reference_box
    boxes = reference_box, reference_box.scaled(1.7), motion.box, reference_box.scaled(0.6), motion.first_box
    tile_index, size_index = divmod(search_index, len(boxes))
    # The reference size and the last one are usually alike, and share the tiles between them.
    if size_index in (0, 2):
        tile_index = 2 * tile_index + size_index // 2
    return boxes[size_index].size, tile_index
