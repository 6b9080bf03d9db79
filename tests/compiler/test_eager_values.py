"""Where torch's own tracing, or a fused kernel, would give other values or errors than eager mode."""

import sys

import pytest
import torch
import torch.nn.functional as F

from compiler.checks import check_compiled, launches, leaf
from operators.test_resample import FILTERS
from support import assert_same, channels_last, sample
from support.releases import since


@pytest.mark.one_in(3)
@pytest.mark.parametrize(("rank", "options"), FILTERS, ids=str)
def test_a_fractional_factor_samples_where_eager_mode_does(rank, options):
    def resize(x):
        return [F.interpolate(x, scale_factor=factor, **options) for factor in (1.2, 2.2)]

    check_compiled(resize, leaf(1, 2, *[3, 4, 9][:rank]))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_a_fractional_factor_with_sizes_that_vary(mode):
    def resize(x):
        return F.interpolate(x.sin(), scale_factor=(2.2, 1 / 3), mode=mode) * 2

    check_compiled(resize, channels_last(sample(2, 5, 4, 9)).requires_grad_(), dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for sizes in [(7, 12), (3, 31)]:
            check_compiled(resize, channels_last(sample(2, 5, *sizes)).requires_grad_(), dynamic=True)


def test_resizing_in_inference_mode_leaves_other_backends_their_decompositions():
    before = dict(torch.ops.aten.upsample_nearest2d.default.py_kernels)
    with torch.inference_mode():
        check_compiled(lambda x: F.interpolate(x, scale_factor=2.2), sample(1, 1, 4, 3))
    assert torch.ops.aten.upsample_nearest2d.default.py_kernels == before


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32], ids=str)
def test_an_integer_bound_past_the_range_is_no_bound(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max

    def function(x):
        return x.clamp(low - 1, high + 1), x.clamp_min(-sys.maxsize), x.clamp_max(high + 5), x.clamp(5, 2**40)

    values = torch.tensor([low, 0, 10, high], dtype=dtype)
    compiled = torch.compile(function, fullgraph=True)
    assert_same(compiled(values.gpu()), [values, values, values, values.clamp(min=5)])
    assert_same(torch.compile(F.hardtanh)(values.gpu(), low - 7, high + 7, inplace=True), values)
    assert_same(torch.compile(F.hardtanh)(values.gpu()), values.clamp(max(low, -1), 1))


def test_a_bound_that_varies_may_pass_the_range():
    compiled = torch.compile(lambda x, n: (x.clamp(max=n), *torch._foreach_clamp_max([x], n)), dynamic=True)
    for dtype in (torch.uint8, torch.int32):
        for bound in (7, 2**32 + 7):
            wanted = torch.tensor([3, min(bound, 200)], dtype=dtype)
            assert_same(compiled(torch.tensor([3, 200], dtype=dtype).gpu(), bound), [wanted, wanted])


OVERFLOWS = {
    "masked_fill": (torch.half, lambda x: x.masked_fill(x > 0, -1e9)),
    "masked_fill by a tensor": (torch.int8, lambda x: x.masked_fill(x > 0, x.float().sum() * 0 - 1e9)),
    "full_like": (torch.half, lambda x: torch.full_like(x, 65520) + x),
    "fill_": (torch.int8, lambda x: (x + 1).fill_(128)),
    "float bound": (torch.float32, lambda x: (x + 1).clamp(max=1e300)),
    "bound that excludes all": (torch.uint8, lambda x: (x + 1).clamp(min=300)),
    "alpha": (torch.int8, lambda x: x.add(x, alpha=300) + 1),
    "size": (torch.int32, lambda x: x.new_full(x.shape, x.size(0) * 2**30) + x),
}


@pytest.mark.parametrize(("dtype", "function"), OVERFLOWS.values(), ids=OVERFLOWS)
def test_a_number_that_the_dtype_cannot_hold_raises(dtype, function):
    x = sample(6, dtype=dtype)
    for run, given in [(function, x), (torch.compile(function, dynamic=True), x.gpu())]:
        with pytest.raises(RuntimeError, match=r"without overflow|outside the (representable )?range"):
            run(given).cpu()


@pytest.mark.one_in(2)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32, torch.half, torch.float32], ids=str)
def test_comparisons_and_arithmetic_with_numbers_past_the_range(dtype):
    def function(x):
        numbers = [-1, 266, 70_000, 2**32 + 10, 1e300]
        return [(x < n, x == n, x + n, x * n, n - x) for n in numbers]

    x = torch.tensor([0, 10, 250], dtype=dtype).gpu()
    assert_same(torch.compile(function, fullgraph=True)(x), [[y.cpu() for y in row] for row in function(x)])


def test_numbers_at_the_ends_and_loss_scales_stay_fused():
    def function(x):
        lowest = x.masked_fill(x > 0, torch.finfo(x.dtype).min)
        return lowest.masked_fill(x < -1, -torch.inf) / 2.0**16

    x = sample(40, dtype=torch.half)
    assert launches(check_compiled(function, x), x) == 1


@since("2.11")
def test_a_number_past_int64():
    check_compiled(lambda x: x * 2**63 + torch.full_like(x, 2**63), sample(4, dtype=torch.bfloat16))


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x.mul_(0.5), "can't be cast"),
        (lambda x: torch._foreach_div_([x], 2), "can't be cast"),
        (lambda x: (x > 1) - True, "Subtraction"),
    ],
)
def test_arithmetic_that_eager_mode_refuses(function, error):
    for run, x in [(function, torch.arange(4)), (torch.compile(function), torch.arange(4).gpu())]:
        with pytest.raises(RuntimeError, match=error):
            run(x)


def test_integers_change_in_place():
    check_compiled(lambda x: x.mul_(3).clamp_(max=20).add_(x > 4).lt_(9.5), sample(9, dtype=torch.int32))


@pytest.mark.parametrize("trains", [False, True])
def test_a_singular_matrix_raises(trains):
    compiled = torch.compile(lambda x: torch.linalg.inv(x + 1) * 2, fullgraph=True)
    assert_same(compiled((torch.eye(3) - 1).gpu().requires_grad_(trains)), torch.eye(3) * 2)
    with pytest.raises(RuntimeError, match="singular"):
        compiled(torch.zeros(3, 3).gpu().requires_grad_(trains)).cpu()
