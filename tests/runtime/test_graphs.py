"""What a CUDA graph cannot hold is found without a GPU, on tensors that have no values and are not on the CPU."""

import sys
from copy import deepcopy

import torch
from torch import nn

from cocolot import Box, Tracker
from cocolot.members.paper.dimp.track import _ascended
from cocolot.nets.dino import Dino
from cocolot.nets.paper.dimp import DimpNet
from cocolot.nets.paper.meta_updater import MetaUpdaterNet
from cocolot.nets.sam.model import Sam
from cocolot.runtime import graphs
from drawn import drifting, follow
from paper_rig import seeded_runtime


def copy_to_meta_device(network):
    """`deepcopy` returns a loaded network itself, as trackers share it, and `to` would then discard its weights."""
    duplicate = object.__new__(type(network))
    vars(duplicate).update(deepcopy({name: x for name, x in vars(network).items() if not name.startswith("__")}))
    return duplicate.to("meta")


def run_without_values(function, arguments):
    """Fails if the function reads a value, or mixes in a tensor from the host."""
    moved = [copy_to_meta_device(x) if isinstance(x, nn.Module) else x for x in arguments]
    with torch.no_grad():
        answer = function(*graphs._mapped(lambda x: torch.empty(x.shape, dtype=x.dtype, device="meta"), moved))
    assert {x.device.type for x in graphs._tensors(answer)} == {"meta"}


def test_the_functions_that_tracking_replays_never_wait_for_the_gpu(tmp_path_factory, monkeypatch):
    calls, tensors = {}, graphs._tensors

    def spy(value):
        if function := sys._getframe(1).f_locals.get("function"):
            calls[function.__qualname__] = function, value
        return tensors(value)

    cache_directory = seeded_runtime(tmp_path_factory).cache
    frames, _ = drifting(2)
    with monkeypatch.context() as patch:
        patch.setattr(graphs, "_tensors", spy)
        follow(Tracker("CoCoLoT-filter", device="cpu"), frames, Box(100, 80, 40, 30))
        patch.setenv("COCOLOT_CACHE", str(cache_directory))
        for name in ("STARK", "SuperDiMP"):
            follow(Tracker(name, device="cpu"), frames, Box(100, 80, 40, 30))
    assert {
        "_fitted",
        "_project_features",
        "compute_responses",
        "StarkNet.forward",
        "DimpNet.forward",
        "MetricNet.forward",
    } < set(calls)
    for function, arguments in calls.values():
        run_without_values(function, arguments)

    net, patch = calls["DimpNet.forward"][1]
    assert isinstance(net, DimpNet)
    modulation = torch.ones(1, 256, 1, 1), torch.ones(1, 256, 1, 1)
    run_without_values(_ascended, (net, net(patch), modulation, torch.ones(10, 4)))
    run_without_values(MetaUpdaterNet.forward, (MetaUpdaterNet(), torch.ones(1, 20, 10)))
    assert not any(parameter.is_meta for parameter in net.parameters())


@torch.no_grad()
def test_nor_do_the_networks_steps():
    for network in (Sam("tiny", 128, 1), Dino(84)):
        network.prepare()
        for name, inputs in network.examples().items():
            run_without_values(getattr(type(network), name), (network, *inputs))
