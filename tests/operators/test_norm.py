"""Normalisation at sizes, layouts and precisions that PyTorch's samples lack."""

import copy

import pytest
import torch
import torch.nn.functional as F

from support import assert_same, check, gradients, sample, scattered
from support.releases import IS_TORCH_2_2

LAYOUTS = {
    "contiguous": lambda x: x,
    "channels_last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "scattered": scattered,
}


def parameters(*shape):
    return sample(*shape).requires_grad_(), sample(*shape).requires_grad_()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(3, 5, 4, 7), (6, 4, 40, 52), (2, 300, 2, 2)])
@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_in_every_layout(layout, shape, training):
    x = LAYOUTS[layout](sample(*shape) + 3).requires_grad_()
    running = scattered(sample(shape[1])), sample(shape[1]).abs() + 0.5

    def normalize(*tensors):
        return F.batch_norm(*tensors, training=training) / 8  # keeps long sums within the tolerance

    check(normalize, x, *running, *parameters(shape[1]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("groups", [1, 3, 12])
def test_group_norm_in_every_layout(layout, groups):
    x = LAYOUTS[layout](sample(3, 12, 10, 18)).requires_grad_()
    check(lambda x, weight, bias: F.group_norm(x, groups, weight, bias), x, *parameters(12))


@pytest.mark.parametrize("shape", [(700, 24), (5, 768), (3, 4099), (2, 9000), (0, 8), (40, 1)])
def test_layer_and_rms_norm_of_any_row_length(shape):
    x, (weight, bias) = sample(*shape).requires_grad_(), parameters(shape[1])
    check(lambda x, weight, bias: F.layer_norm(x, shape[1:], weight, bias, 0.1), x, weight, bias)
    if not IS_TORCH_2_2:
        check(lambda x, weight: F.rms_norm(x, shape[1:], weight, 0.1), x, weight)


def test_rows_with_gaps_are_read_in_place():
    check(lambda x: F.layer_norm(x[:, 1:9], (8,)), sample(6, 12).requires_grad_())


@pytest.mark.parametrize(
    "normalize",
    [
        lambda x: F.layer_norm(x, (16,), eps=1e-12),
        lambda x: F.group_norm(x[:, None], 1, eps=1e-12),
        lambda x: F.batch_norm(x.T, None, None, training=True, eps=1e-12),
    ],
)
def test_a_tiny_variance_does_not_cancel(normalize):
    wiggle = torch.tensor([1.0, -1.0, 3.0, -3.0] * 4)
    x = torch.stack([wiggle * 2.0**-13, 64 + wiggle * 2.0**-4])
    assert_same(normalize(x.to("gpu")), normalize(x.double()).float())


@pytest.mark.parametrize("layer", [torch.nn.BatchNorm2d(8), torch.nn.GroupNorm(2, 8), torch.nn.LayerNorm(6)])
def test_half_inputs_take_float_parameters(layer):
    ours, theirs = copy.deepcopy(layer).to("gpu"), copy.deepcopy(layer)
    x = (sample(4, 8, 5, 6) * 300).half().requires_grad_()  # whose squares overflow a half
    moved = x.detach().to("gpu").requires_grad_()
    actual, expected = ours(moved), theirs(x.float()).half()
    assert_same((actual, ours.state_dict()), (expected, theirs.state_dict()))
    assert_same(
        gradients(actual, [moved, *ours.parameters()]), gradients(expected, [x, *theirs.parameters()])
    )


@pytest.mark.parametrize(("dim", "shape"), [(0, (4, 1, 1)), (2, (1, 1, 5))])
def test_weight_norm(dim, shape):
    check(lambda v, g: torch._weight_norm(v, g, dim), sample(4, 3, 5).requires_grad_(), parameters(*shape)[0])


def test_parameters_of_the_wrong_size_are_refused():
    x, short = sample(2, 4, 3).to("gpu"), sample(3).to("gpu")
    with pytest.raises(RuntimeError, match="weight should contain 4 elements"):
        torch.native_batch_norm(x, short, None, None, None, True, 0.1, 1e-5)
    with pytest.raises(RuntimeError, match="running_mean should contain 4 elements"):
        torch.native_batch_norm(x, None, None, short, short, True, 0.1, 1e-5)


def synchronized_batch_norm(x, eps):
    halves = [torch.batch_norm_stats(part, eps) for part in (x[:1], x[1:])]
    means, scales = (torch.stack(parts) for parts in zip(*halves))
    counts = torch.tensor([1.0, len(x) - 1]).to(x.device) * x.size(2)
    statistics = torch.batch_norm_gather_stats_with_counts(x, means, scales, None, None, 0, eps, counts)
    return torch.batch_norm_elemt(x, None, None, *statistics, eps)


def by_variance(x, eps):
    variance, mean = torch.var_mean(x, -1, correction=0, keepdim=True)
    return (x - mean) * (variance + eps).rsqrt()


# Each with the dimensions that it normalises together.
NORMS = {
    "layer": (lambda x, eps: F.layer_norm(x, x.shape[2:], eps=eps), [2]),
    "group": (lambda x, eps: F.group_norm(x, 1, eps=eps), [1, 2]),
    "instance": (lambda x, eps: F.instance_norm(x, eps=eps), [2]),
    "batch": (lambda x, eps: F.batch_norm(x, None, None, training=True, eps=eps), [0, 2]),
    "synchronized": (synchronized_batch_norm, [0, 2]),
    "var_mean": (by_variance, [2]),
}
FUSED = [("batch", True), ("instance", True), ("var_mean", True)]


@pytest.mark.parametrize(("name", "compiled"), [*((name, False) for name in NORMS), *FUSED])
def test_a_large_mean_hides_no_spread(name, compiled):
    normalize, dims = NORMS[name]
    normalize = torch.compile(normalize, dynamic=False) if compiled else normalize
    for length in (768, 9001):
        for value in (3.3, 100.1, 1234.567, 1e30):
            assert not normalize(torch.full((3, 2, length), value).gpu(), 1e-12).any()
        x = 1000 + sample(3, 2, length) / 100
        variance, mean = torch.var_mean(x.double(), dims, correction=0, keepdim=True)
        half_a_step = 2.0**-15  # of float32 near the mean
        error = normalize(x.gpu(), 1e-12).cpu() - (x - mean) / variance.sqrt()
        assert error.abs().max() < 2 * half_a_step * 100


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
@pytest.mark.parametrize("dim", [0, 1, None])
def test_the_variance_of_a_small_spread_is_exact(dim, compiled):
    x = 1e4 + sample(700, 300) / 100
    variance = torch.compile(lambda x: (x * 2).var(dim)) if compiled else lambda x: (x * 2).var(dim)
    torch.testing.assert_close(variance(x.gpu()).cpu().double(), (x * 2).double().var(dim), rtol=2e-6, atol=0)
