import copy

import pytest
import torch

import rekindle
from support import assert_same, channels_last, check, sample, scattered, to_gpu
from support.releases import later_only

pytestmark = pytest.mark.every_release

SIZES = [(3, 4), (), (5000,), (0,), (7, 3, 2), (2049,)]


def tensors(dtype=torch.float32):
    return [sample(*size, dtype=dtype).abs() + 1 for size in SIZES]


NUMBERS = [0.5 + i for i in range(len(SIZES))]
CALLS = {
    **{
        name: lambda a, b, c: ()
        for name in ["abs", "neg", "reciprocal", "sqrt", "rsqrt", "exp", "log", "sigmoid", "tanh", "sign"]
    },
    **{
        f"{name}.list": lambda a, b, c: (b,)
        for name in ["add", "sub", "mul", "div", "pow", "maximum", "minimum", "clamp_min", "clamp_max"]
    },
    **{
        f"{name}.number": lambda a, b, c: (1.5,)
        for name in ["add", "sub", "mul", "div", "pow", "maximum", "clamp_max"]
    },
    **{f"{name}.numbers": lambda a, b, c: (NUMBERS,) for name in ["add", "div", "clamp_min"]},
    **{f"{name}.tensor": lambda a, b, c: (b[1],) for name in ["mul", "div"]},
    "addcmul.number": lambda a, b, c: (b, c, -2),
    "addcdiv.numbers": lambda a, b, c: (b, c, NUMBERS),
    "lerp.list": lambda a, b, c: (b, c),
    "lerp.number": lambda a, b, c: (b, 0.1),
}


@pytest.mark.parametrize("case", [later_only(case) if case == "rsqrt" else case for case in CALLS])
def test_a_list_takes_one_launch_and_matches_the_cpu(case):
    name = "_foreach_" + case.split(".")[0]

    def both_forms(a, b, c):
        before = rekindle.counters()["launches"]
        results = getattr(torch, name)(a, *CALLS[case](a, b, c))
        getattr(torch, name + "_")(a, *CALLS[case](a, b, c))
        assert rekindle.counters()["launches"] - before == (2 if a[0].is_gpu else 0)
        return results

    check(both_forms, tensors(), tensors(), tensors())


def test_alpha_scales_a_list_and_a_shared_tensor():
    check(
        lambda a, b: (torch._foreach_sub(a, b, alpha=3), torch._foreach_add(a, b[1], alpha=2)),
        tensors(),
        tensors(),
    )


def test_long_lists_across_many_segments_and_odd_offsets():
    large = [sample(3_000_000)[1:] for _ in range(14)]
    check(lambda a: torch._foreach_mul(a, 2.0), [*large, *(sample(5)[1:] for _ in range(150))])


def test_lists_that_do_not_qualify_still_run_on_the_device():
    check(
        lambda a, b: torch._foreach_add(a, b),
        [scattered(sample(3, 4)), sample(2, dtype=torch.int64)],
        [sample(4), sample(2)],
    )


def test_operators_without_a_launch_for_lists_still_run_on_the_device():
    def function(a, b, c):
        torch._foreach_copy_(b, torch._foreach_cos(a))
        torch._foreach_zero_(c)
        return torch._foreach_norm(a), torch._foreach_pow(2.0, b)

    check(function, tensors(), tensors(), tensors())


@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.float32, torch.int64, torch.complex128])
@pytest.mark.parametrize("trailing", [(), (1, 1, 1, 1)], ids=["by the join kernel", "as a list"])
def test_many_blocks_are_joined_in_few_launches(dtype, trailing):
    if dtype == torch.complex128 and not torch.gpu.get_device_properties().fp64:
        pytest.skip("the device has no float64")
    parts = [sample(size + 1, *trailing, dtype=dtype)[1:] for size in (0, 1, 3, 4, 2049, 5000) * 15]
    moved = [to_gpu(part) for part in parts]
    before = rekindle.counters()["launches"]
    joined = torch.cat(moved)
    assert rekindle.counters()["launches"] - before <= 15
    assert torch.equal(joined.cpu(), torch.cat(parts))


@pytest.mark.parametrize("dim", [0, 1])
def test_many_parts_of_any_layout_and_dtype_are_joined(dim):
    images = [sample(2, 3, 4, 5, dtype=torch.complex64) for _ in range(8)]
    check(lambda parts: torch.cat(parts, dim), [channels_last(image) for image in images])
    odd = [scattered(images[0]), channels_last(images[1]), images[2].conj(), sample(2, 3, 4, 5)]
    check(lambda parts: torch.cat(parts, dim), [*images, *odd])


def test_an_in_place_update_is_seen_by_autograd():
    weight = sample(3).gpu().requires_grad_()
    loss = (weight * weight).sum()
    with torch.no_grad():
        torch._foreach_mul_([weight], 2.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    "name", ["SGD", "Adam", "AdamW", "Adadelta", "Adagrad", "Adamax", "NAdam", "RAdam", "RMSprop", "ASGD"]
)
def test_stock_optimizers_follow_the_cpu(name):
    def train(model):
        options = {"momentum": 0.9} if name == "SGD" else {}
        optimizer = getattr(torch.optim, name)(model.parameters(), lr=0.05, weight_decay=0.1, **options)
        for _ in range(3):
            optimizer.zero_grad()
            sum((weight - 5).square().sum() for weight in model.parameters()).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        return list(model.parameters())

    model = torch.nn.Linear(5, 3)
    assert_same(train(copy.deepcopy(model).gpu()), train(model))


def test_tensors_that_share_memory_are_changed_in_turn():
    def function(x):
        torch._foreach_add_([x, x, x[1:]], 1)
        torch._foreach_mul_([x[:2500], x[2500:]], [x[2500:], x[:2500]])

    check(function, sample(5000))
