"""Point prompts on real first frames."""

import pytest

from cocolot import Tracker
from cocolot.data.labels import read_boxes
from cocolot.media.frames import read_frames


@pytest.mark.parametrize(("name", "point"), [("otb_girl2", (317.5, 187.5)), ("otb_liquor", (290.5, 255.5))])
def test_a_point_on_a_shirt_or_a_label_selects_the_whole_object(reference, name, point):
    directory = reference / "data/shortterm" / name
    result = Tracker("CoCoLoT-segmenter").init(next(read_frames(directory / "video.mp4")), points=point)
    assert result.box.iou(read_boxes(directory / "groundtruth.txt")[0]) > 0.6
