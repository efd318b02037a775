import subprocess
import sys

import huggingface_hub
import pytest

from cocolot.cli import main
from cocolot.nets.seeded import seeded_tensors
from cocolot.runtime.checkpoints.store import CHECKPOINTS, MDNET
from cocolot.runtime.hub import DEFAULT_WEIGHTS, HUB_WEIGHTS, SAM_SMALL, HubWeights
from paper_rig import save_like_authors


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """An empty cache, and the repositories that were downloaded into it."""
    fetched = {}
    monkeypatch.setenv("COCOLOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("COCOLOT_WEIGHTS", raising=False)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda name, file, **_: fetched.get(name))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, file, **_: fetched.setdefault(name, file))
    monkeypatch.setattr(HubWeights, "_is_intact", lambda self, path: True)
    return fetched


@pytest.fixture
def weights(hub, monkeypatch, capsys):
    def run(*args):
        monkeypatch.setattr(sys, "argv", ["cocolot", "weights", *map(str, args)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code, capsys.readouterr().out

    return run


def test_lists_every_set_with_its_source_licence_and_state(weights, hub):
    code, text = weights()
    wanted = [part for each in HUB_WEIGHTS for part in (each.name, each.repository, each.licence)]
    wanted += [part for each in CHECKPOINTS for part in (each.name, each.file, each.source, each.licence)]
    assert code == 0 and all(part in text for part in wanted) and not hub
    assert (text.count("not fetched"), text.count("not imported")) == (len(HUB_WEIGHTS), len(CHECKPOINTS))


def test_fetches_the_defaults_or_one_by_name(weights, hub):
    assert weights("--fetch", SAM_SMALL.name.upper())[0] == 0 and list(hub) == [SAM_SMALL.repository]
    hub.clear()
    assert weights("--fetch")[0] == 0 and list(hub) == [each.repository for each in DEFAULT_WEIGHTS]
    assert weights()[1].count("ready") == len(DEFAULT_WEIGHTS)


def test_imports_what_is_there_and_names_the_rest(weights, tmp_path):
    path = save_like_authors(MDNET, seeded_tensors(MDNET), tmp_path / "downloads")
    code, text = weights("--from", path.parent)
    assert code == 0 and f"Imported mdnet from {path}" in text and "also needs STARKST_ep0050.pth.tar" in text
    assert f"ready, {MDNET.path(tmp_path / 'cache')}" in weights()[1]


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["--fetch", "resnet18", "sam3"], "Use one of sam2.1-tiny"),
        (["--fetch", "mdnet"], "py-MDNet"),
        (["downloads"], "--from DIR"),
        (["--from", "no such folder"], "does not exist"),
    ],
)
def test_a_mistake_gets_one_message_and_changes_nothing(weights, hub, tmp_path, args, cause):
    assert cause in weights(*args)[0] and not hub and not (tmp_path / "cache").exists()


def test_listing_does_not_import_torch():
    code = "import sys; from cocolot.cli.weights import weights; weights(); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
