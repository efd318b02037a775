import hashlib
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import constants

from cocolot import CocolotError, Tracker
from cocolot.fusion.preset import load_preset, preset_names
from cocolot.fusion.weights import get_weight_digests
from cocolot.nets.paper import authors
from cocolot.runtime import digests, engine, hub
from cocolot.runtime.checkpoints.store import STARK
from cocolot.runtime.compiled import MANIFEST_NAME, get_compiled_models
from cocolot.runtime.network import Network
from cocolot.runtime.settings import Runtime
from paper_rig import seeded_runtime

MODEL_BYTES = bytes(range(256)) * 10


@pytest.fixture
def export_calls(monkeypatch):
    """Replace the exporter's process, which takes tens of seconds, with one that writes two files."""
    calls = []

    def run_exporter(command, **options):
        calls.append(command)
        for name in ("encode", "decode"):
            Path(command[-1], f"{name}.onnx").write_bytes(MODEL_BYTES)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(subprocess, "run", run_exporter)
    return calls


@pytest.fixture
def weights_path(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "MIN_AGE_SECONDS", -1)
    (tmp_path / "weights").write_bytes(b"first")
    return tmp_path / "weights"


def overwrite_keeping_mtime(path, data):
    status = path.stat()
    while path.stat().st_ctime_ns == status.st_ctime_ns:
        path.write_bytes(data)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    ("name", "data"),
    [("encode.onnx", MODEL_BYTES[::-1]), ("encode.onnx", None), (MANIFEST_NAME, b"{"), (MANIFEST_NAME, None)],
    ids=["altered model", "missing model", "truncated manifest", "missing manifest"],
)
def test_a_corrupt_cache_entry_is_rebuilt(tmp_path, weights_path, export_calls, name, data):
    models = get_compiled_models(Network, (), weights_path, tmp_path)
    path = models["encode"].with_name(name)
    path.unlink() if data is None else overwrite_keeping_mtime(path, data)
    for _ in range(2):
        assert get_compiled_models(Network, (), weights_path, tmp_path) == models
    assert len(export_calls) == 2 and models["encode"].read_bytes() == MODEL_BYTES


def test_the_cache_key_follows_the_weights_contents_and_not_their_mtime(tmp_path, weights_path, export_calls):
    models = get_compiled_models(Network, (), weights_path, tmp_path)
    assert get_compiled_models(Network, (), Path(shutil.copy(weights_path, tmp_path / "copy")), tmp_path) == models
    overwrite_keeping_mtime(weights_path, b"other")
    assert get_compiled_models(Network, (), weights_path, tmp_path) != models
    assert len(export_calls) == 2


def test_an_unchanged_file_is_hashed_once(tmp_path, weights_path, monkeypatch):
    expected = hashlib.sha256(b"first").hexdigest()
    assert digests.get_file_digest(weights_path, tmp_path) == expected
    monkeypatch.delattr(hashlib, "file_digest")
    assert digests.get_file_digest(weights_path, tmp_path) == expected


def test_corrupt_hub_weights_are_downloaded_again_at_the_pinned_revision(weights_path, monkeypatch):
    weights = hub.HubWeights("model", "owner/model", "0" * 40, hashlib.sha256(b"intact").hexdigest())
    responses = iter([b"wrong", b"intact"])

    def download(repository, file_name, revision, force_download):
        assert (revision, force_download) == (weights.revision, True)
        assert constants.HF_HUB_ETAG_TIMEOUT * 1000 < 2**31
        overwrite_keeping_mtime(weights_path, next(responses))
        return str(weights_path)

    monkeypatch.setenv("COCOLOT_CACHE", str(weights_path.parent))
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, revision: str(weights_path))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.raises(CocolotError, match="does not have the SHA-256"):
        weights.fetch()
    assert weights.fetch().read_bytes() == b"intact"


@pytest.mark.parametrize("preset_name", preset_names())
def test_the_digests_name_the_weights_that_a_preset_loads(preset_name, monkeypatch, tmp_path_factory):
    loaded_names = set()
    runtime, fetch, load = seeded_runtime(tmp_path_factory), hub.HubWeights.fetch, authors._load
    monkeypatch.setenv("COCOLOT_CACHE", str(runtime.cache))
    monkeypatch.setattr(hub.HubWeights, "fetch", lambda self, path: loaded_names.add(self.name) or fetch(self, path))
    monkeypatch.setattr(authors, "_load", lambda weights, *rest: loaded_names.add(weights.name) or load(weights, *rest))
    engine.load_steps.cache_clear()
    tracker = Tracker(preset_name, device="cpu", precision="float32")
    engine.load_steps.cache_clear()
    assert get_weight_digests(tracker.preset, runtime).keys() == loaded_names


def test_the_digests_follow_local_weights(tmp_path):
    runtime = replace(Runtime.create(weights=tmp_path), cache=tmp_path)
    for preset_name, name, path in [
        ("CoCoLoT-filter", hub.RESNET18.name, tmp_path / hub.RESNET18.relative_path),
        ("STARK", STARK.name, STARK.path(tmp_path)),
    ]:
        assert get_weight_digests(load_preset(preset_name), runtime) == {}
        path.parent.mkdir()
        path.write_bytes(b"local")
        assert get_weight_digests(load_preset(preset_name), runtime) == {name: hashlib.sha256(b"local").hexdigest()}
