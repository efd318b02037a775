import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional as F

from cocolot import CocolotError, Tracker
from cocolot.nets.dino import Dino
from cocolot.nets.pixels import typical_picture
from cocolot.runtime import hub
from cocolot.runtime.engine import load_steps, resolved_precision, torch_threads
from cocolot.runtime.settings import Runtime
from drawn import drifting, follow


def describe(**options):
    return load_steps(Runtime.create(**options), Dino, hub.DINOV2, 84)["describe"](typical_picture(84))[0].cpu()


@pytest.mark.parametrize("precision", ["int8", "bfloat16", "float16"])
def test_low_precisions_stay_close_to_float32(precision):
    low, exact = describe(device="cpu", precision=precision), describe(device="cpu", precision="float32")
    assert low.dtype == torch.float32 and not torch.equal(low, exact)
    assert F.cosine_similarity(low, exact, dim=2).mean() > 0.97


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_the_whole_tracker_runs_in_half_precision(precision):
    frames, boxes = drifting(3)
    assert follow(Tracker("CoCoLoT-fast", precision=precision), frames, boxes[0])[-1].box.iou(boxes[-1]) > 0.7


def test_a_gpu_gets_the_more_exact_half_precision(monkeypatch):
    exact = describe(device="cpu", precision="float32")
    errors = {half: (describe(device="cpu", precision=half) - exact).norm() for half in ("bfloat16", "float16")}
    monkeypatch.setattr(Runtime, "torch_device", torch.device("cuda"))
    assert resolved_precision(Runtime.create(precision="auto")) == min(errors, key=errors.get) == "float16"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_gives_what_the_cpu_does():
    exact = describe(device="cpu", precision="float32")
    assert F.cosine_similarity(describe(device="cuda"), exact, dim=2).mean() > 0.99


def test_the_callers_threads_are_restored():
    before = torch.get_num_threads()
    with torch_threads(before + 1):
        assert torch.get_num_threads() == before + 1
    assert torch.get_num_threads() == before


def test_weights_come_from_a_named_folder_and_its_faults_are_named(tmp_path):
    with pytest.raises(CocolotError, match=r"dinov2-small/model.safetensors are missing. Save https://huggingface.co"):
        describe(weights=tmp_path)
    file = tmp_path / "dinov2-small" / "model.safetensors"
    file.parent.mkdir()
    save_file({"other": torch.zeros(1)}, file)
    with pytest.raises(CocolotError, match="is not the weights of Dino"):
        describe(weights=tmp_path, precision="float32")
    file.write_bytes(b"cut off")
    with pytest.raises(CocolotError, match="is damaged"):
        describe(weights=tmp_path)
    file.unlink()
    file.symlink_to(hub.DINOV2.fetch())
    assert torch.equal(describe(weights=tmp_path), describe())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "cuda:99"}, "no device 'cuda:99'"),
        ({"precision": "half"}, "no precision 'half'"),
        ({"threads": 0}, "must be an integer >= 1"),
        ({"weights": "/no/such/folder"}, "does not exist"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(CocolotError, match=cause):
        Tracker("CoCoLoT-filter", **options)


def test_weights_that_cannot_be_fetched_give_one_message(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    done = subprocess.run([sys.executable, "scripts/prepare.py"], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "facebook/sam2.1-hiera-tiny cannot be fetched" in done.stderr and "COCOLOT_WEIGHTS" in done.stderr


def test_a_missing_system_library_is_named_with_its_remedy(tmp_path, monkeypatch):
    (tmp_path / "cv2.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = subprocess.run([sys.executable, "-m", "cocolot", "doctor"], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "libGL.so.1" in done.stderr and "apt-get install libgl1" in done.stderr


def test_help_does_not_import_torch():
    command = [sys.executable, "-X", "importtime", "-m", "cocolot", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "benchmark" in done.stdout and "torch" not in done.stderr
