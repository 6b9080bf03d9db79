"""Operators in which many threads meet at one element give the same bits every time."""

import re

import pytest
import torch
import torch.nn.functional as F
from torchvision import ops

from support import ROOT, assert_same, sample


@pytest.fixture(autouse=True)
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


def gradient(function, x):
    leaf = x.clone().requires_grad_()
    result = function(leaf)
    return torch.autograd.grad(
        result, leaf, torch.linspace(-1, 1, result.numel()).to(x.device).view_as(result)
    )[0]


WRITES = {
    "scatter": lambda at, values: values.new_zeros(5).scatter(0, at, values),
    "index_put": lambda at, values: values.new_zeros(5).index_put((at,), values),
    "index_copy": lambda at, values: values.new_zeros(5).index_copy(0, at, values),
}
SUMS = {
    "scatter_add": lambda at, values: values.new_zeros(5).scatter_add(0, at, values),
    "index_put": lambda at, values: values.new_zeros(5).index_put((at,), values, accumulate=True),
    "bincount": lambda at, values: at.bincount(values),
    "embedding": lambda at, values: gradient(lambda table: F.embedding(at, table), values[:10].view(5, 2)),
    "grid_sample": lambda at, values: gradient(
        lambda image: F.grid_sample(image, values.view(1, 50, -1, 2), align_corners=True),
        values[:9].view(1, 1, 3, 3),
    ),
    "roi_pool": lambda at, values: gradient(
        lambda image: ops.roi_pool(image, [torch.stack([at * 0, at * 0, at, at], 1)[:500].float()], 2),
        values[:25].view(1, 1, 5, 5),
    ),
}


@pytest.mark.parametrize("name", WRITES)
def test_the_last_write_wins(name):
    index, values = torch.randint(5, (20000,)), sample(20000)
    expected = torch.stack([values[index == place][-1] for place in range(5)])
    assert torch.equal(WRITES[name](index.gpu(), values.gpu()).cpu(), expected)


@pytest.mark.parametrize("name", SUMS)
def test_sums_repeat_exactly(name):
    index, values = torch.randint(5, (20000,)), sample(20000)
    first, *others = (SUMS[name](index.gpu(), values.gpu()) for _ in range(4))
    assert all(torch.equal(first, other) for other in others)
    assert_same(first / 100, SUMS[name](index, values) / 100)


@pytest.mark.parametrize(("reduce", "is_negative"), [("amax", False), ("amin", True)])
def test_extremes_choose_between_the_zeros_by_their_signs(reduce, is_negative):
    index, zeros = torch.randint(5, (20000,)).gpu(), sample(20000).gpu() * 0
    found = zeros[:5].scatter_reduce(0, index, zeros, reduce, include_self=False)
    assert found.signbit().tolist() == [is_negative] * 5


def test_no_other_kernel_swaps_atomically():
    """Swaps and sums of floats let the order of threads show, so each needs a test above."""
    kernels = (ROOT / "src/ops").rglob("*.kernel")
    swapping = {path.name for path in kernels if re.search("atomic_(swap_if|add_float)", path.read_text())}
    assert swapping == {"extremes.kernel", "grid_sample.kernel", "scattering.kernel"}


def test_new_memory_is_filled():
    assert torch.empty(5, device="gpu").isnan().all()
    assert torch.ones(1, dtype=torch.int32, device="gpu").resize_(2).tolist() == [1, 2**31 - 1]
