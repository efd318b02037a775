"""Three boxes follow the target: the filter's, the track's and the reported one. Verifications tie them together."""

from cocolot.fusion.guarded.rules import MIN_BLEND_IOU
from cocolot.geometry.box import Box
from cocolot.geometry.windows import from_crop, to_crop

UNIT_BOX = Box(0, 0, 1, 1)
# Under this IoU with the track's box, the filter has left the target.
MIN_FILTER_IOU = 0.3


class BoxAnchors:
    """Holds the filter's own box, the track's box in its coordinates, and the reported box in the track's."""

    def __init__(self, box: Box) -> None:
        self.filter_box, self._relative_track, self._relative_report = box, UNIT_BOX, UNIT_BOX

    def compute_track_box(self, filter_box: Box) -> Box:
        return from_crop(self._relative_track, filter_box, 1)

    def compute_reported_box(self, track_box: Box) -> Box:
        return from_crop(self._relative_report, track_box, 1)

    def anchor_report(self, reported_box: Box, track_box: Box) -> bool:
        """Returns False, and reports the track's own box from then on, if the two boxes disagree."""
        do_agree = reported_box.iou(track_box) >= MIN_BLEND_IOU
        self._relative_report = to_crop(reported_box, track_box, 1) if do_agree else UNIT_BOX
        return do_agree

    def place_filter(self, box: Box, track_box: Box, is_verified: bool) -> None:
        """The filter goes on from its own `box`. One that has left the target is centered on it again."""
        is_separate = box.iou(track_box) < MIN_FILTER_IOU
        self.filter_box = Box.around(track_box.centre, box.size) if is_separate else box
        if is_verified or is_separate:
            self._relative_track = to_crop(track_box, self.filter_box, 1)
