from dataclasses import replace

import pytest
import torch
from torch import nn

from cocolot.errors import CocolotError
from cocolot.nets import seeded
from cocolot.nets.paper import authors
from cocolot.nets.paper.inference import fold_batch_norms
from cocolot.nets.paper.mdnet import MdNet, normalise_and_pool
from cocolot.nets.resnet import ResNet
from cocolot.runtime.checkpoints.store import MDNET
from cocolot.runtime.settings import Runtime
from paper_rig import seeded_runtime


@pytest.mark.parametrize(("checkpoint", "architecture"), authors.ARCHITECTURES.items())
def test_a_missing_checkpoint_says_how_to_get_it(tmp_path, checkpoint, architecture):
    with pytest.raises(CocolotError) as caught:
        authors.load(architecture, replace(Runtime.create(), cache=tmp_path))
    for part in checkpoint.file, checkpoint.source, checkpoint.licence, "cocolot weights --from DIR":
        assert part in str(caught.value)


def test_a_damaged_cache_says_to_import_again(tmp_path):
    authors.store({MDNET: seeded.seeded_tensors(MDNET)}, tmp_path)
    MDNET.path(tmp_path).write_bytes(MDNET.path(tmp_path).read_bytes()[:-8])
    with pytest.raises(CocolotError, match=f"damaged. Import {MDNET.file} again"):
        authors.load(MdNet, replace(Runtime.create(), cache=tmp_path))


def test_stored_files_have_the_usual_permissions_and_an_unusable_cache_is_named(tmp_path):
    (tmp_path / "file").touch()
    authors.store({MDNET: {"any": torch.ones(1)}}, tmp_path)
    assert MDNET.path(tmp_path).stat().st_mode == (tmp_path / "file").stat().st_mode
    with pytest.raises(CocolotError, match="Set COCOLOT_CACHE"):
        authors.store({MDNET: {"any": torch.ones(1)}}, tmp_path / "file")


def test_equal_runtimes_share_a_network_in_float32(tmp_path_factory):
    runtime = replace(seeded_runtime(tmp_path_factory), precision="bfloat16")
    net = authors.load(MdNet, runtime)
    assert net is authors.load(MdNet, replace(runtime))
    assert {(each.dtype, each.requires_grad) for each in net.parameters()} == {(torch.float32, False)}


def test_seeded_weights_stay_out_of_a_real_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(seeded.platformdirs, "user_cache_dir", lambda name: str(tmp_path / "own"))
    authors.store({MDNET: {"real": torch.ones(1)}}, tmp_path / "filled")
    before = sorted(tmp_path.rglob("*"))
    for folder in "own", "filled":
        with pytest.raises(CocolotError, match="temporary folder"):
            seeded.install_seeded(tmp_path / folder)
    assert sorted(tmp_path.rglob("*")) == before


def test_folding_batch_norms_changes_no_output():
    net, image = ResNet(50, 1).eval(), torch.linspace(-2, 2, 3 * 32 * 32).sin().view(1, 3, 32, 32)
    for key, tensor in net.state_dict().items():
        tensor.copy_(seeded.seeded_tensor(key, tuple(tensor.shape)) if tensor.ndim else 0)
    before = net(image)[0]
    fold_batch_norms(net)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in net.modules())
    torch.testing.assert_close(net(image)[0], before, atol=1e-4, rtol=0)


def test_mdnets_normalisation_is_torchs_own():
    x = 100 * seeded.seeded_tensor("x", (2, 6, 7, 7))
    wanted = nn.functional.max_pool2d(nn.functional.local_response_norm(x.relu(), 2, alpha=1e-4), 3, 2)
    torch.testing.assert_close(normalise_and_pool(x), wanted)
