"""The float8 dtypes: casts of every code and at every rounding boundary, comparisons, and scaled products."""

import pytest
import torch

import rekindle
from support import assert_same, scattered, to_gpu

pytestmark = pytest.mark.every_release

NAMES = ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz", "e8m0fnu"]
# Early releases cannot cast all of theirs on the CPU.
NAMES = NAMES if torch.__version__ >= "2.7" else NAMES[:2]
each_dtype = pytest.mark.parametrize("dtype", [getattr(torch, f"float8_{name}") for name in NAMES], ids=NAMES)


def every_code(dtype):
    return torch.arange(256).to(torch.uint8).view(dtype)


def assert_identical(actual, expected):
    """Zeros keep their sign, and any NaN is as good as another."""
    assert actual.is_gpu and actual.dtype == expected.dtype
    ours, theirs = actual.cpu().double(), expected.double()
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(ours.nan_to_num(0).signbit(), theirs.nan_to_num(0).signbit())


@pytest.mark.one_in(1)
@each_dtype
def test_every_code_widens_as_on_the_cpu(dtype):
    codes = every_code(dtype)
    for wide in (torch.float32, torch.float16, torch.bfloat16):
        assert_identical(codes.gpu().to(wide), codes.to(wide))
    assert_identical(codes.gpu()[1::3].float(), codes[1::3].float())


@pytest.mark.one_in(1)
@each_dtype
def test_every_rounding_boundary_narrows_as_on_the_cpu(dtype):
    heads = torch.arange(-(1 << 15), 1 << 15, dtype=torch.int32)  # they hold each tie of each dtype
    floats = torch.cat([(heads << 16) + step for step in (-1, 0, 1)]).view(torch.float32)
    if "e8m0" in str(dtype) and torch.__version__ < "2.16":  # we round a subnormal as the newest torch does
        floats = floats[~(floats.abs() < torch.finfo().tiny)]
    for wide in (floats, heads.short().view(torch.float16)):
        assert_identical(wide.gpu().to(dtype), wide.to(dtype))


@each_dtype
def test_other_dtypes_and_layouts_are_cast_too(dtype):
    numbers, other = torch.arange(1, 121).view(8, 15), torch.float8_e5m2
    assert_identical(to_gpu(scattered(numbers)).to(dtype), numbers.to(dtype))
    codes = numbers.to(dtype)
    assert_identical(codes.gpu().to(other), codes.float().to(other))
    assert_same((codes.gpu().int(), codes.gpu().bool()), (codes.float().int(), codes.float().bool()))
    assert_identical(torch._neg_view(numbers.float().gpu() * 9).to(dtype), (numbers * -9.0).to(dtype))


@each_dtype
def test_comparisons_round_a_number_to_the_dtype_and_tensors_print(dtype):
    codes = every_code(dtype)
    wide, moved, rounded = codes.float(), codes.gpu(), torch.tensor(1.9).to(dtype).float()
    ours = moved == moved.flip(0), moved != 1.9, moved < 1.9, moved.isnan(), moved == torch.tensor(1.9).gpu()
    assert_same(ours, (wide == wide.flip(0), wide != rounded, wide < rounded, wide.isnan(), wide == rounded))
    assert torch.equal(moved[1:99], moved[1:99].clone())
    assert repr(torch.tensor([0.5, 2]).to(dtype).gpu()).startswith("tensor([0.5000, 2.0000], device=")


def test_arithmetic_is_refused_as_on_the_cpu():
    codes = every_code(torch.float8_e4m3fn).gpu()
    for call in (codes.exp, codes.sum, codes.sort, lambda: codes + codes):
        with pytest.raises(NotImplementedError, match="cannot compute in Float8_e4m3fn"):
            call()


def scaled_mm(*factors, **options):
    result = torch._scaled_mm(*factors, **options)
    return result[0] if isinstance(result, tuple) else result  # before 2.5, with the largest magnitude


@pytest.mark.parametrize(
    ("rows", "left", "right", "by_row"),
    [(1, 0, 0, False), (37, 0, 1, True), (64, -2, -3 % len(NAMES), False)],
)
def test_a_scaled_product_equals_widening_first(rows, left, right, by_row):
    a = torch.randn(rows, 48).to(getattr(torch, f"float8_{NAMES[left]}"))
    b = torch.randn(32, 48).to(getattr(torch, f"float8_{NAMES[right]}")).T
    scale_a, scale_b = (torch.rand(rows, 1), torch.rand(1, 32)) if by_row else torch.rand(2)
    bias = torch.randn(32).half()
    expected = (a.float() * scale_a) @ (b.float() * scale_b) + bias
    options = {"scale_a": scale_a.gpu(), "scale_b": scale_b.gpu(), "bias": bias.gpu()}
    for dtype in (torch.float32, torch.float16):
        assert_same(scaled_mm(a.gpu(), b.gpu(), out_dtype=dtype, **options), expected.to(dtype))
    with pytest.raises(RuntimeError, match="scale_a"):
        scaled_mm(a.gpu(), b.gpu(), **options | {"scale_a": torch.ones(3, 5).gpu()})


@pytest.mark.skipif(not hasattr(torch.nn.functional, "scaled_mm"), reason="this torch has no such function")
def test_a_scaled_product_takes_recipes_for_tensors_and_rows():
    product, kinds = torch.nn.functional.scaled_mm, torch.nn.functional.ScalingType
    a, b = (torch.randn(rows, 48).to(torch.float8_e4m3fn) for rows in (5, 32))
    for kind, shapes in [(kinds.TensorWise, [(), ()]), (kinds.RowWise, [(5, 1), (1, 32)])]:
        scale_a, scale_b = map(torch.rand, shapes)
        result = product(
            a.gpu(), b.gpu().T, scale_a.gpu(), kind, scale_b.gpu(), kind, output_dtype=torch.float32
        )
        assert_same(result, (a.float() * scale_a) @ (b.float().T * scale_b))
    with pytest.raises(NotImplementedError, match="TensorWise or RowWise"):
        product(a.gpu(), b.gpu().T, scale_a.gpu(), kinds.BlockWise1x128, scale_b.gpu(), kinds.BlockWise1x128)


@pytest.mark.skipif(torch.__version__ < "2.8", reason="the CPU has no such operator")
def test_a_float8_product_is_scaled_as_on_the_cpu():
    def product(a, *scales):
        return torch._scaled_mm(a, a.T, *scales[:2], scale_result=scales[2], out_dtype=a.dtype)

    operands = torch.randint(-4, 5, (16, 16)).to(torch.float8_e4m3fn), *torch.tensor([0.5, 4, 8])
    assert_identical(product(*map(to_gpu, operands)), product(*operands))


def test_a_layer_that_widens_its_weight_stays_on_the_device_when_compiled():
    weight, x = torch.randn(5, 8).to(torch.float8_e4m3fn), torch.randn(3, 8)
    layer = torch.compile(lambda x, weight: (x @ weight.to(x.dtype).T).relu(), fullgraph=True)
    moved, before = (x.gpu(), weight.gpu()), rekindle.counters()["bytes_to_host"]
    result = layer(*moved)
    assert rekindle.counters()["bytes_to_host"] == before
    assert_same(result, (x @ weight.float().T).relu())
