"""Guards the default tracker's accuracy on short real sequences."""

import numpy as np
import pytest

from cocolot import Tracker
from cocolot.data.labels import read_boxes
from cocolot.geometry.box import iou
from cocolot.measures import longterm
from cocolot.media.frames import read_frames
from drawn import follow


@pytest.mark.parametrize(
    ("sequences", "least"),
    [
        (["shortterm/otb_couple", "shortterm/otb_dragonbaby", "shortterm/vot_ball1"], 0.70),
        (["thermal/halm_bird_066", "thermal/halm_helicopter_004"], 0.70),
        (["longterm/tld_pedestrian2", "longterm/uav10_person12"], 0.60),
    ],
)
def test_f_score(reference, sequences, least):
    tracker, overlaps, confidences, visible = Tracker(), [], [], []
    for name in sequences:
        truth = read_boxes(reference / "data" / name / "groundtruth.txt")
        results = follow(tracker, read_frames(reference / "data" / name / "video.mp4"), truth[0])[1:]
        overlaps.append(iou([result.box for result in results], truth[1:]))
        confidences.append(np.array([result.confidence for result in results]))
        visible.append(~np.isnan(truth[1:, 0]))
    assert longterm.compute_precision_recall(overlaps, confidences, visible).f_score.max() >= least
