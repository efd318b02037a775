"""On stand-in weights, so that these run on a machine without a network."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from cocolot import Tracker
from cocolot.fusion.preset import load_preset
from cocolot.nets.dino import Dino
from cocolot.nets.pixels import typical_picture
from cocolot.nets.sam.model import Sam
from cocolot.nets.seeded import install_seeded, write_seeded_hub
from cocolot.runtime import hub
from cocolot.runtime.engine import load_steps
from cocolot.runtime.graphs import graphed
from cocolot.runtime.settings import Runtime
from drawn import drifting, follow

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", autouse=True)
def stand_ins(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    install_seeded(folder)
    write_seeded_hub(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COCOLOT_CACHE", str(folder))
        patch.setenv("COCOLOT_WEIGHTS", str(folder))
        yield


def test_a_graph_follows_its_arguments_and_keeps_earlier_answers():
    scaled = graphed(lambda pair, factor: (pair[0] + pair[1]) * factor)
    asked = [(2, 1.0, 3), (2, 5.0, 3), (2, 5.0, 4), (3, 2.0, 3)]
    answers = [scaled((torch.ones(n, device="cuda"), torch.full((n,), x)), factor) for n, x, factor in asked]
    assert [answer.tolist() for answer in answers] == [[6] * 2, [18] * 2, [24] * 2, [9] * 3]


SHORT = pytest.mark.xfail(raises=AssertionError, reason="its least cosine on an H200 is 0.982")


@pytest.mark.parametrize("precision", ["float32", pytest.param("bfloat16", marks=SHORT), "float16"])
def test_every_step_gives_what_the_cpu_does(precision):
    def outputs(runtime):
        sam, picture = load_steps(runtime, Sam, hub.SAM_TINY, "tiny", 224, 1), typical_picture(224)
        maps = sam["encode"](picture)
        prompted = sam["prompt"](*maps, torch.tensor([[[60.0, 70], [150, 160]]]))
        (frame,) = sam["remember"](maps[2], (picture[..., 0] > 128).byte())
        memory = torch.cat([frame, frame, prompted[2][:, 0].repeat(1, 16, 1)], 1)
        described = load_steps(runtime, Dino, hub.DINOV2, 84)["describe"](typical_picture(84))
        return [x.cpu().flatten() for x in (*maps, *prompted, frame, *sam["follow"](*maps, memory), *described)]

    pairs = zip(outputs(Runtime.create("cuda", precision)), outputs(Runtime.create("cpu", "float32")), strict=True)
    assert min(F.cosine_similarity(ours, exact, dim=0) for ours, exact in pairs) > 0.99


@pytest.mark.parametrize("name", ["CoCoLoT-filter", "STARK", "SuperDiMP", "CoCoLoT-paper"])
def test_a_track_is_the_cpus(name):
    frames, boxes = drifting(6)
    ours, exact = (
        [(*result.box, 10 * result.confidence) for result in follow(tracker, frames, boxes[0])]
        for tracker in (Tracker(name, device=device, precision="float32") for device in ("cuda", "cpu"))
    )
    np.testing.assert_allclose(ours, exact, atol=0.5)


@pytest.mark.parametrize("name", ["CoCoLoT", "CoCoLoT-fast", "CoCoLoT-large"])
def test_targets_that_share_graphs_do_not_disturb_each_other(name):
    frames, boxes = drifting(15)
    preset = load_preset(name)
    alone = follow(Tracker(preset, device="cuda"), frames, boxes[0])
    first, second = Tracker(preset, device="cuda"), Tracker(preset, device="cuda")
    together = [first.init(frames[0], boxes[0])]
    second.init(frames[0], (20, 20, 60, 50))
    for image in frames[1:]:
        second.update(image)
        together.append(first.update(image))
    assert together == alone
