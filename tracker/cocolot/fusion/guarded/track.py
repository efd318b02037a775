"""All that the default policy keeps from one frame to the next."""

from cocolot.fusion.guarded.anchors import BoxAnchors
from cocolot.fusion.guarded.candidates import Candidate, Source
from cocolot.fusion.guarded.distractors import DistractorTracker
from cocolot.fusion.guarded.features import FeatureExtractor
from cocolot.fusion.guarded.motion_model import MotionModel
from cocolot.fusion.guarded.redetection import Redetector
from cocolot.fusion.guarded.scheduler import FlowScheduler, VerificationScheduler
from cocolot.fusion.guarded.state import State
from cocolot.geometry.box import Box


class Track:
    def __init__(self, box: Box, frame: Box, scheduler: VerificationScheduler, flow_scheduler: FlowScheduler) -> None:
        self.state, self.motion, self.distractors = State(), MotionModel(box, frame), DistractorTracker(box)
        self.extractor = FeatureExtractor(self.motion, self.distractors)
        self.scheduler, self.flow_scheduler = scheduler, flow_scheduler
        self.anchors, self.redetector = BoxAnchors(box), Redetector(box)
        # The last reported candidate, and while the target is lost, a box that is worth another look.
        self.reported = Candidate(box, Source.MOTION, predicted_iou=1.0, hit_probability=1.0)
        self.pending_box: Box | None = None
        # The object that the previous frame gave up for a rival.
        self.abandoned_box: Box | None = None
