import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from cocolot.errors import CocolotError
from cocolot.nets import seeded
from cocolot.nets.paper.importing import find_checkpoints, import_checkpoints, read_checkpoint
from cocolot.runtime.checkpoints.store import CHECKPOINTS, MDNET, META_UPDATER, METRIC, STARK, SUPERDIMP
from paper_rig import save_like_authors, save_like_tensorflow

tensors_of = cache(seeded.seeded_tensors)


@pytest.fixture(autouse=True)
def free_the_disk(tmp_path):
    yield
    shutil.rmtree(tmp_path)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def refused(folder, path, *causes):
    """Importing `path`, after a sound file, fails for these causes and leaves the cache as it was."""
    save_like_authors(META_UPDATER, tensors_of(META_UPDATER), folder / "sound")
    kept = META_UPDATER.path(folder / "cache")
    kept.parent.mkdir(parents=True, exist_ok=True)
    kept.write_bytes(b"earlier")
    with pytest.raises(CocolotError) as caught:
        import_checkpoints([path] if path.suffix == ".npz" else [folder / "sound", path], folder / "cache")
    assert all(part in str(caught.value) for part in (str(path), "Download", *causes)), caught.value
    assert sorted((folder / "cache").rglob("*")) == [kept.parent, kept] and kept.read_bytes() == b"earlier"


@pytest.mark.parametrize("zipped", [False, True], ids=["legacy", "zip"])
def test_imports_every_published_file(tmp_path, zipped):
    for checkpoint in CHECKPOINTS:
        save_like_authors(checkpoint, tensors_of(checkpoint), tmp_path / "my downloads" / checkpoint.name, zipped)
    assert tuple(import_checkpoints([tmp_path / "my downloads"], tmp_path / "cache")) == CHECKPOINTS
    assert all(same(load_file(each.path(tmp_path / "cache")), tensors_of(each)) for each in CHECKPOINTS)
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["weights"]


def test_accepts_pytrackings_older_package_name(tmp_path):
    path = save_like_authors(SUPERDIMP, tensors_of(SUPERDIMP), tmp_path, package="dlframework.common.utils")
    assert same(read_checkpoint(SUPERDIMP, path), tensors_of(SUPERDIMP))


def test_the_real_meta_updater_converts_from_tensorflow_and_from_numpy(tmp_path, reference):
    arrays = dict(np.load(reference / "paper/meta_updater.npz"))
    training = {f"{name}/Adam": np.ones_like(array) for name, array in arrays.items()}
    index = save_like_tensorflow(arrays | training, tmp_path / META_UPDATER.file)
    for path in index, reference / "paper/meta_updater.npz":
        assert same(read_checkpoint(META_UPDATER, path), {name: torch.from_numpy(a) for name, a in arrays.items()})


def test_the_meta_updater_as_a_numpy_archive(tmp_path):
    path = tmp_path / "meta_updater.npz"
    np.savez(path, **{key: value.numpy() for key, value in tensors_of(META_UPDATER).items()})
    assert same(read_checkpoint(META_UPDATER, path), tensors_of(META_UPDATER))
    path.write_bytes(path.read_bytes()[:-100])
    refused(tmp_path, path, "truncated")
    np.savez(path, objects=np.array([{}]))
    refused(tmp_path, path, "not an archive of float32 arrays")


@pytest.mark.parametrize("zipped", [False, True], ids=["legacy", "zip"])
def test_a_truncated_file_is_refused(tmp_path, zipped):
    path = save_like_authors(MDNET, tensors_of(MDNET), tmp_path, zipped)
    whole = path.read_bytes()
    for length in 0, 20, 400, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        refused(tmp_path, path, "truncated")


def test_a_web_page_saved_under_the_name_is_refused(tmp_path):
    (tmp_path / STARK.file).write_text("<!DOCTYPE html><title>Google Drive - Virus scan warning</title>")
    refused(tmp_path, tmp_path / STARK.file, "not a PyTorch checkpoint")


@pytest.mark.parametrize(("checkpoint", "cause"), [(STARK, "no tensors under 'net'"), (METRIC, "'model.conv1.weight'")])
def test_another_models_file_is_refused(tmp_path, checkpoint, cause):
    path = save_like_authors(MDNET, tensors_of(MDNET), tmp_path).rename(tmp_path / checkpoint.file)
    refused(tmp_path, path, cause, "another model's")


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("fc6.weight", torch.zeros(2), "too many"),
        ("conv1.0.bias", torch.zeros(64), "(64,), not (96,)"),
        ("conv1.0.bias", torch.zeros(96).half(), "not a float32 tensor"),
        ("conv1.0.bias", "zeros", "not a float32 tensor"),
        ("conv1.0.bias", torch.full((96,), torch.nan), "not finite"),
    ],
)
def test_a_wrong_tensor_is_named(tmp_path, key, value, cause):
    refused(tmp_path, save_like_authors(MDNET, tensors_of(MDNET) | {key: value}, tmp_path), key, cause)


@pytest.mark.parametrize("setting", [{"fun_name": "klcedimpnet50"}, {"bin_displacement": 1.0}, {"init_filter_norm": 1}])
def test_a_dimp_trained_otherwise_is_refused(tmp_path, setting):
    refused(tmp_path, save_like_authors(SUPERDIMP, tensors_of(SUPERDIMP), tmp_path, **setting), *setting)


@pytest.mark.parametrize("zipped", [False, True], ids=["legacy", "zip"])
def test_a_pickle_that_names_anything_else_is_refused_and_not_run(tmp_path, zipped):
    class Marker:
        def __reduce__(self):
            return shutil.copy, (str(tmp_path / MDNET.file), str(tmp_path / "ran"))

    torch.save({"shared_layers": Marker()}, tmp_path / MDNET.file, _use_new_zipfile_serialization=zipped)
    refused(tmp_path, tmp_path / MDNET.file, "'shutil.copy'")
    assert not (tmp_path / "ran").exists()


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


def test_finds_renamed_downloads_and_the_releases_meta_updater(tmp_path):
    wanted = {
        STARK: "starkst_ep0050.pth.tar",
        SUPERDIMP: "super_dimp.pth (1).tar",
        META_UPDATER: f"dimp_mu_votlt/{META_UPDATER.file}.index",
    }
    touch(tmp_path, *wanted.values(), f"other/{META_UPDATER.file}.index", "._metric_model.pt", "super_dimp_simple.pth")
    found = find_checkpoints([tmp_path, tmp_path / wanted[STARK]])
    assert found == {checkpoint: tmp_path / name for checkpoint, name in wanted.items()}


def test_two_candidates_an_empty_folder_and_no_folder_are_explained(tmp_path):
    touch(tmp_path, f"baseline/{STARK.file}", f"baseline_R101/{STARK.file}", "packed/models.zip")
    for place, cause in (
        (tmp_path, "2 files.*baseline_R101"),
        (tmp_path / "packed", "Unpack"),
        (Path("no"), "not exist"),
    ):
        with pytest.raises(CocolotError, match=cause):
            find_checkpoints([place])
