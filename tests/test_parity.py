"""Every tensor recorded from the paper's release, reproduced within its tolerance.

Each function below gives all the outputs of the file that it is named after, and leaving one out is a failure.
"""

import csv
from contextlib import ExitStack
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cocolot.geometry.box import Box
from cocolot.geometry.frame import Frame
from cocolot.media.frames import read_image
from cocolot.members.base import Verdict
from cocolot.members.paper import stark as stark_member
from cocolot.members.paper import superdimp
from cocolot.members.paper.dimp import refine
from cocolot.members.paper.dimp.memory import Memory
from cocolot.members.paper.dimp.patches import ROTATIONS, Target, View, cut_patch, first_patches
from cocolot.members.paper.dimp.peaks import localise
from cocolot.members.paper.dimp.track import Recipe, Track
from cocolot.nets.paper import authors
from cocolot.nets.paper.dimp import DimpNet, correlate
from cocolot.nets.paper.importing import import_checkpoints
from cocolot.nets.paper.inference import float32
from cocolot.nets.paper.mdnet import MdNet, normalise_and_pool
from cocolot.nets.paper.meta_updater import MetaUpdaterNet, shrink
from cocolot.nets.paper.metric import MetricNet, metric_crop
from cocolot.nets.paper.prroi import precise_pool
from cocolot.nets.seeded import seeded_tensor
from cocolot.runtime.checkpoints import store
from cocolot.verifiers import mdnet as mdnet_verifier
from cocolot.verifiers.mdnet_head import Examples, Head
from cocolot.verifiers.mdnet_samples import crops, distinct_grids
from paper_rig import seeded_runtime

pytestmark = pytest.mark.parity

START = Box(121.0, 92.0, 46.0, 34.0)
tensor = torch.from_numpy


def read_tsv(path):
    with path.open() as file:
        return list(csv.DictReader(file, delimiter="\t"))


def shape_of(text):
    return tuple(int(size) for size in text.split(",") if size)


def recipe(given, frames, runtime):
    stored = {}
    for checkpoint in store.STARK, store.SUPERDIMP, store.MDNET:
        stored |= load_file(checkpoint.path(runtime.cache))
    stored["branches.0.1.bias"] = seeded_tensor("branches.0.1.bias", (2,))
    return {key: stored[key] for key in given}


def stark(given, frames, runtime):
    got = {"clip_out": [stark_member.confined(Box(*box), 320, 240) for box in given["clip_in"]]}
    cut = []
    for case, (*box, factor, size) in enumerate(given["crop_cases"]):
        cut.append(stark_member.crop(frames[1], Box(*box), factor, int(size)))
        got[f"crop{case}"], got[f"crop{case}_mask"] = cut[-1]
        got[f"crop{case}_resize"] = size / stark_member.crop_side(Box(*box), factor)

    member = stark_member.Stark(runtime)
    member.init(Frame(frames[0]), Box(*given["init_box"]))
    got["template_tokens"], got["template_pos"], _ = member.templates[0]
    taps = {
        "layer1": "backbone.0.body.layer1",
        "layer3": "backbone.0.body.layer3",
        "encoder_layer0": "transformer.encoder.layers.0",
        "memory": "transformer.encoder",
        "query": "transformer.decoder",
        "map_tl": "box_head.conv5_tl",
        "map_br": "box_head.conv5_br",
        "logit": "cls_head",
    }
    for name, case in ("inside", 1), ("border", 2):
        with ExitStack() as hooks:
            for tap, path in taps.items():
                keep = lambda _, __, out, key=f"{name}_{tap}": got.update({key: out.clone()})  # noqa: E731
                hooks.enter_context(member.net.get_submodule(path).register_forward_hook(keep))
            search = member.net.tokens(*map(tensor, cut[case]))
            corners = member.net(member.templates, search)[:4]
        got[f"{name}_tokens"], got[f"{name}_pos"], got[f"{name}_token_mask"] = search
        got[f"{name}_box"] = torch.cat([(corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]])

    for name in "track", "track_update":
        member = stark_member.Stark(runtime, int(given[f"{name}_interval"]))
        member.init(Frame(frames[0]), Box(*given["init_box"]))
        steps = []
        for image, next_factor in zip(frames[1:], [*given[f"{name}_factors"][1:], 5], strict=True):
            proposal = member.propose(Frame(image))
            member.commit(Frame(image), Verdict(narrow=next_factor == 2.5))
            steps.append((proposal.box, proposal.confidence, member.templates[1].values.flatten()[::61].numpy()))
        got[f"{name}_boxes"], got[f"{name}_conf"], got["track_update_dynamic"] = zip(*steps, strict=True)
    return got


def prroi(given, frames, runtime):
    got = {}
    for bins in 1, 3, 4, 5:
        features, rois = tensor(given["features"]).requires_grad_(), tensor(given["rois"]).requires_grad_()
        with torch.enable_grad():
            out = torch.cat([precise_pool(features[int(roi[0].item())], roi[None, 1:] / 8, bins) for roi in rois])
            gradients = torch.autograd.grad(out, (features, rois), tensor(given[f"grad_out_{bins}"]))
        got[f"out_{bins}"], got[f"grad_features_{bins}"], got[f"grad_rois_{bins}"] = out.detach(), *gradients
    return got


def dimp_patch(given, frames, runtime):
    got = {"coords": []}
    for case, (tiles, y, x, side, size, inside) in enumerate(given["cases"]):
        image = np.tile(frames[1], (int(tiles), int(tiles), 1))
        patch, bounds = cut_patch(image, np.float32([y, x]), np.float32(side), int(size), bool(inside))
        got[f"patch{case}"] = patch.transpose(2, 0, 1)
        got["coords"].append(bounds)
    return got


def dimp(given, frames, runtime):
    net, target = authors.load(DimpNet, runtime), Target.of(Box(*given["init_box"]))
    patches, boxes = map(np.stack, zip(*first_patches(frames[0], target, given["aug_uniform"]), strict=True))
    got = {"aug_boxes": boxes, "init_scale": target.scale}
    got["aug_patches"], got["aug_patches_rotated"] = np.split(patches.transpose(0, 3, 1, 2), [9])

    track = Track(net, frames[0], target.box, Recipe(None))
    samples, boxes, _ = track.memory.contents()
    got["init_features"], got["init_features_rotated"] = samples.permute(0, 3, 1, 2).split(9)
    got["init_boxes"], (got["modulation3"], got["modulation4"]) = boxes, track.modulation
    optimise = net.classifier.filter_optimizer
    label, mask, spatial = optimise.maps(boxes)
    got["map_label"], got["map_mask"], got["map_weight"] = label[1], mask[1], spatial[1]
    filters = {}
    for count in 13, 9:
        filters[count] = [net.classifier.filter_initializer(samples[:count], boxes[:count])]
        weights = torch.full((count,), 1 / count)
        filters[count] += [
            optimise(*filters[count][:1], samples[:count], boxes[:count], weights, n) for n in range(1, 11)
        ]
    got |= {"filter_0": filters[13][0], "filter_1": filters[13][1], "filter_10": track.kernel}
    got |= {f"filter9_{steps}": filters[9][steps] for steps in (0, 1, 2, 10)}
    got["weighted_filter"] = optimise(filters[9][1], samples[:9], boxes[:9], tensor(given["weighted_weights"]), 2)
    got["filter_losses"] = []
    for kernel in filters[13]:
        scores = correlate(samples, kernel)
        errors = spatial * (torch.where(scores > 0, scores, mask * scores) - label)
        got["filter_losses"].append(float(errors.square().sum() / 13 + optimise.ridge * kernel.square().sum()))

    patch, got["test_coords"] = cut_patch(frames[2], target.centre, target.scale * 352, 352, inside=True)
    features, view, overlap = net(tensor(patch)), View.of(got["test_coords"]), net.bb_regressor
    got["test_layer2"], got["test_layer3"] = features.fine, features.coarse
    got["test_features"] = features.sample.permute(2, 0, 1)
    got["test_scores"] = correlate(features.sample[None], track.kernel)
    got["test_scores9"] = correlate(features.sample[None], filters[9][10])
    got["test_iou3"] = overlap.conv3_2t(overlap.conv3_1t(features.fine))
    got["test_iou4"] = overlap.conv4_2t(overlap.conv4_1t(features.coarse))
    got["proposals"] = refine.with_jittered(view.to_patch(target), given["jitter_uniform"])
    score, starts = overlap.scorer(features, track.modulation), tensor(got["proposals"])
    with torch.enable_grad():
        scores = score(variables := starts.clone().requires_grad_())
        got["iou"], got["iou_grad"] = scores.detach(), *torch.autograd.grad(scores.sum(), variables)
    got["refined_1"], _ = refine.ascend(score, starts, 1)
    got["refined"], got["refined_iou"] = refine.ascend(score, starts)
    state = view.to_frame(refine.best_box(got["refined"].numpy(), got["refined_iou"].numpy()))
    got["refined_state"] = [*state.centre, *state.size, state.scale]

    found = [
        localise(scores, Target.at(state[:2], state[2:4]), View(state[4:6], state[6]))
        for scores, state in zip(given["loc_maps"], given["loc_state"].astype(np.float32), strict=True)
    ]
    got["loc_shift"], got["loc_flags"] = zip(*found, strict=True)
    memory, steps = Memory(torch.zeros(15, 1), torch.zeros(15, 4)), []
    for rate in given["memory_rates"].tolist():
        memory.add(torch.zeros(1), torch.zeros(4), rate)
        steps.append((memory.latest, memory.weights.copy()))
    got["memory_slots"], got["memory_weights"] = zip(*steps, strict=True)
    return got


def dimp_track(given, frames, runtime):
    got = {}
    for name, rotations in ("track", ROTATIONS), ("track9", ()):
        track = Track(authors.load(DimpNet, runtime), frames[0], START, Recipe(None, rotations, refresh_interval=3))
        steps = []
        for image in frames[1:]:
            seen = track.look(image, track.target)
            track.advance(seen, seen.learns)
            steps.append((seen.target.box, seen.scores.numpy(), seen.flag, seen.target.scale))
        keys = (f"{name}_{part}" for part in ("boxes", "scores", "flags", "scale", "filter"))
        got |= zip(keys, (*zip(*steps, strict=True), track.kernel), strict=True)
    return got


def gated_track(given, frames, runtime):
    member, steps, logits = superdimp.SuperDimp(runtime), [], []
    member.recipe = Recipe(None, ())
    propose = member.propose

    def recorded(frame):
        proposal = propose(frame)
        cues = proposal.cues
        steps.append((proposal.box, cues["peak"], cues["distance"], member.sighting.flag, proposal.learns))
        logits.extend([(cues["keep"], cues["update"])] if "keep" in cues else [])
        return proposal

    with mock.patch.object(superdimp, "GATE_START", 20), mock.patch.object(member, "propose", recorded):
        member.init(Frame(frames[0]), START)
        for index in given["order"][1:]:
            member.propose(Frame(frames[index]))
            member.commit(Frame(frames[index]), Verdict())
    names = "boxes", "peaks", "distances", "flags", "updates"
    return {"logits": logits, **dict(zip(names, zip(*steps, strict=True), strict=True))}


class Unshuffled(np.random.RandomState):
    def permutation(self, rows):
        return rows


def mdnet(given, frames, runtime):
    net, stored = authors.load(MdNet, runtime), tensor(given["crops"].reshape(6, 107, 107, 3))
    grids, rows = distinct_grids(given["boxes"], 320, 240)
    got = {"crops": crops(frames[3], grids)[rows], "conv3": net(stored)}
    got["conv1"] = normalise_and_pool(net.conv1(stored.permute(0, 3, 1, 2).float() - 128))
    head = Head(net, Unshuffled(0), dropout=0)
    head.weights[4].copy_(seeded_tensor("branches.0.1.weight", (2, 512)))
    head.weights[5].copy_(seeded_tensor("branches.0.1.bias", (2,)))
    own = mdnet_verifier.MdnetVerifier(runtime).examples(Frame(frames[3]), given["boxes"])
    got["fc6"], got["fc6_from_frame"] = head(got["conv3"]), head(own.take(own.rows))

    random = np.random.RandomState(11)
    positives, negatives = (tensor(random.random_sample((count, 4608))).float() for count in (40, 1100))
    positives[:, ::3] = 0
    got["train_losses"] = head.train(Examples(positives, np.arange(40)), Examples(negatives, np.arange(1100)), 4, 0.001)
    got["train_fc6"] = head(torch.cat([positives[:4], negatives[:4]]))
    samplers = mdnet_verifier.POSITIVE, mdnet_verifier.NEGATIVE, mdnet_verifier.FIRST_NEGATIVES[1]
    for name, sampler in zip(("pos", "neg", "whole"), samplers, strict=True):
        got[f"samples_{name}"] = sampler(START, frames[0].size, np.random.RandomState(1))[:200]
    return got


def metric(given, frames, runtime):
    net, cut = authors.load(MetricNet, runtime), np.stack([metric_crop(frames[3], Box(*box)) for box in given["boxes"]])
    anchor, embeddings = net(tensor(metric_crop(frames[0], Box(*given["anchor_box"])))[None]), net(tensor(cut))
    return {"crops": cut, "anchor": anchor, "embeddings": embeddings, "distances": (embeddings - anchor).norm(dim=1)}


def meta_updater_io(given, frames, runtime):
    net = authors.load(MetaUpdaterNet, runtime)
    codes = net.encode(tensor(given["maps"]).flatten(0, 1)).view(12, 20, 4)
    logits = net(torch.cat([tensor(given["cues"]), codes], 2))
    return {"map_codes": codes, "logits": logits, "resize_out": shrink(tensor(given["resize_in"]))}


REPRODUCERS = recipe, stark, prroi, dimp_patch, dimp, dimp_track, gated_track, mdnet, metric, meta_updater_io


@pytest.fixture(scope="module")
def runtime(reference, tmp_path_factory):
    """Seeded networks and the real meta-updater, as the release ran."""
    seeded, cache = seeded_runtime(tmp_path_factory), tmp_path_factory.mktemp("parity")
    import_checkpoints([reference / "paper/meta_updater.npz"], cache)
    for checkpoint in set(store.CHECKPOINTS) - {store.META_UPDATER}:
        checkpoint.path(cache).hardlink_to(checkpoint.path(seeded.cache))
    return replace(seeded, cache=cache)


@pytest.fixture(scope="module")
def outputs(reference):
    return [row for row in read_tsv(reference / "paper/golden/index.tsv") if row["role"] == "output"]


def test_no_file_is_left_out(outputs):
    # The policy's decisions, in fusion.npz, are compared in fusion/test_vote.py.
    assert {row["file"] for row in outputs} == {f"{each.__name__}.npz" for each in REPRODUCERS} | {"fusion.npz"}


@pytest.mark.parametrize("reproduce", REPRODUCERS)
def test_every_output_is_within_its_tolerance(reproduce, outputs, reference, runtime):
    recorded = dict(np.load(reference / f"paper/golden/{reproduce.__name__}.npz"))
    frames = [read_image(reference / f"paper/frames/frame_{n}.png") for n in range(8)]
    with float32(runtime):
        got = reproduce(recorded, frames, runtime)
    rows = {row["array"]: row for row in outputs if row["file"] == f"{reproduce.__name__}.npz"}
    assert got.keys() == rows.keys()
    faults = {}
    for name, row in rows.items():
        values = got[name].numpy() if isinstance(got[name], torch.Tensor) else np.array(got[name])
        assert values.squeeze().shape == tuple(size for size in shape_of(row["full_shape"]) if size != 1), name
        values, wanted = values.ravel()[:: int(row["stride"])], recorded[name].ravel()
        errors = values != wanted if row["dtype"] == "str" else np.abs(values.astype(float) - wanted)
        if not errors.max() <= float(row["abs_tolerance"]):
            faults[name] = f"{errors.max():.3g} > {row['abs_tolerance']}"
    assert not faults


@pytest.mark.parametrize(
    ("checkpoint", "manifest"),
    [
        (store.STARK, "stark_st50"),
        (store.SUPERDIMP, "super_dimp"),
        (store.METRIC, "metric_model"),
        (store.MDNET, "mdnet"),
    ],
)
def test_the_networks_take_the_keys_of_the_published_files(checkpoint, manifest, reference):
    rows = read_tsv(reference / f"paper/manifests/{manifest}.tsv")
    assert authors.shapes(checkpoint) == {row["key"]: shape_of(row["shape"]) for row in rows if row["needed"] == "yes"}
    dropped = [row["key"] for row in rows if row["needed"] == "no"]
    assert all(key.startswith(checkpoint.unused) or key.endswith(authors.COUNTER) for key in dropped)
