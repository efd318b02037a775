import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from cocolot.nets.paper.dimp import correlate, correlate_adjoint
from cocolot.nets.paper.prroi import LocalMap, precise_pool

place, side = st.floats(-40, 200, width=32), st.floats(1, 120, width=32)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def test_a_bin_is_the_mean_of_the_bilinear_interpolant():
    features, (left, top, right, bottom) = noise(2, 5, 6), (-1.5, 0.7, 4.2, 5.5)
    steps = (torch.arange(300) + 0.5) / 300
    xs, ys = (left + steps * (right - left)) / 2.5 - 1, (top + steps * (bottom - top)) / 2 - 1
    dense = F.grid_sample(
        features[None], torch.stack(torch.meshgrid(xs, ys, indexing="xy"), 2)[None], align_corners=True
    )
    pooled = precise_pool(features, torch.tensor([[left, top, right, bottom]]), 3)
    torch.testing.assert_close(pooled, F.avg_pool2d(dense, 100), atol=1e-3, rtol=0)


def test_an_empty_or_inverted_box_gives_zero_values_and_gradients():
    corners = torch.tensor([[2.0, 1, 2, 3], [3, 3, 1, 1], [1, 3, 4, 2]], requires_grad=True)
    pooled = precise_pool(noise(2, 5, 6), corners, 2)
    pooled.sum().backward()
    assert not pooled.any() and not corners.grad.any()


@given(st.lists(st.tuples(place, place, side, side), min_size=1, max_size=4))
def test_a_local_map_pools_as_the_whole_map_does_wherever_boxes_move(path):
    source, kernel = noise(1, 3, 20, 22), noise(3, 3, 3, 3) / 5

    def convolve(x):
        return F.conv2d(F.conv2d(x, kernel, padding=1).relu() + 1, kernel, padding=1)

    local = LocalMap(convolve, source, stride=8, reach=2, slack=1)
    for x, y, w, h in path:
        whole = precise_pool(convolve(source)[0], torch.tensor([[x, y, x + w, y + h]]) / 8, 3)
        torch.testing.assert_close(local.pool(torch.tensor([[x, y, w, h]]), 3), whole, atol=2e-3, rtol=0)


def test_the_filters_correlation_and_its_adjoint_are_those_of_a_convolution():
    samples, kernel, residuals = noise(2, 22, 22, 512), noise(512, 4, 4).requires_grad_(), noise(2, 23, 23)
    scores = F.conv2d(samples.permute(0, 3, 1, 2), kernel[None], padding=2)[:, 0]
    (scores * residuals).sum().backward()
    torch.testing.assert_close(correlate(samples, kernel), scores, atol=2e-3, rtol=0)
    torch.testing.assert_close(correlate_adjoint(samples, residuals), kernel.grad, atol=2e-3, rtol=0)
