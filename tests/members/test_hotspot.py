from cocolot import Tracker
from cocolot.geometry.box import Box
from warm_scene import draw, follow, walk


def test_coasts_through_a_gap_past_a_nearer_look_alike():
    boxes = walk(16, (6, 0))
    waiting = Box(boxes[9].x, boxes[9].y + 30, 18, 24)
    images = [draw(*([] if t in (10, 11, 12) else [box, waiting] if t > 12 else [box])) for t, box in enumerate(boxes)]
    assert follow(Tracker("HotSpot"), images, boxes[0])[-1].box.iou(boxes[-1]) > 0.8


def test_a_loose_box_keeps_its_margins():
    boxes = walk(10)
    result = follow(Tracker("HotSpot"), [draw(box) for box in boxes], boxes[0].scaled(1.8))[-1]
    assert result.box.iou(boxes[-1].scaled(1.8)) > 0.9


def test_a_hot_target_in_a_cold_halo_is_hot():
    boxes = walk(10, growth=0.98)
    images = [draw(box.scaled(2.4), background=120, target=60) + draw(box, background=0, target=130) for box in boxes]
    result = follow(Tracker("HotSpot"), images, boxes[0].scaled(1.8))[-1]
    assert result.box.iou(boxes[-1].scaled(1.9)) > 0.8
