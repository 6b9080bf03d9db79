"""The GEMM engine: every tile that the tuner can pick, and the shapes that OpInfo's small samples miss."""

import pytest
import torch
import torch.nn.functional as F

import rekindle
from support import PLAIN_TILES, assert_same, check, forced_candidate, launches_of, sample, scattered
from support.releases import needs_later_torch


@pytest.fixture(params=PLAIN_TILES)
def tile(request):
    rekindle._C.force_candidate(request.param)
    yield request.param
    rekindle._C.force_candidate(-1)


@pytest.fixture(params=["default", "fma"])
def inner_product(request):
    """A CPU device takes the serial one unless a tile of a GPU is forced, such as the leanest."""
    rekindle._C.force_candidate(-1 if request.param == "default" else rekindle._C.tile_count() - 2)
    yield
    rekindle._C.force_candidate(-1)


def parameter(*shape, scale=1.0, **options):
    return (sample(*shape, **options) * scale).requires_grad_()


def test_each_tile_multiplies_aligned_and_odd_matrices(tile):
    for m, n, k in [(260, 264, 72), (259, 131, 37), (8, 12, 1100), (133, 261, 300)]:
        check(torch.addmm, sample(n), sample(m, k), sample(k, n) / k**0.5)


def test_each_tile_runs_the_passes_of_a_convolution(tile):
    # A CPU device needs seconds for each kernel, so there each tile runs a different part.
    everything = not torch.gpu.get_device_properties().is_cpu
    for number, layout in enumerate([torch.contiguous_format, torch.channels_last]):
        x, weight = (
            t.contiguous(memory_format=layout) for t in (sample(3, 8, 11, 9), sample(20, 8, 3, 3) / 8)
        )
        if everything or number == tile % 2:
            weight.requires_grad_(everything or tile % 6 < 2)
            check(lambda x, weight: F.conv2d(x, weight, padding=1), x.requires_grad_(everything), weight)


@pytest.mark.parametrize(
    "options",
    [
        {"stride": 2, "padding": 3},
        {"stride": (3, 2), "dilation": (2, 2), "padding": 1},
        {"stride": 4, "groups": 2},
        {"stride": 2, "dilation": (1, 2)},
    ],
    ids=str,
)
def test_strided_convolutions_and_their_transposes(options):
    groups = options.get("groups", 1)
    x, weight = scattered(parameter(2, 6, 14, 13)), parameter(4, 6 // groups, 3, 2, scale=0.2)
    check(lambda *tensors: F.conv2d(*tensors, **options), x, weight, parameter(4))
    check(
        lambda *tensors: F.conv_transpose2d(*tensors, **options, output_padding=1),
        parameter(2, 4, 5, 6),
        weight,
        parameter(6),
    )


def test_channels_last_stays_channels_last():
    x = sample(2, 4, 6, 6).contiguous(memory_format=torch.channels_last).gpu()
    assert F.conv2d(x, sample(8, 4, 3, 3).gpu()).is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64, torch.complex64], ids=str)
def test_other_dtypes_with_a_split_depth(dtype):
    check(torch.bmm, sample(1, 5, 700, dtype=dtype), sample(1, 700, 3, dtype=dtype))


@pytest.mark.parametrize("tile", [12, 20], ids=["wide", "leanest"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64, torch.int64], ids=str)
def test_wide_numbers_find_their_places_in_a_tile(dtype, tile):
    with forced_candidate(tile):
        check(torch.mm, sample(132, 20, dtype=dtype), sample(20, 68, dtype=dtype))


# Four elements in one access, and then one by one.
ALIGNED_AND_ODD = [(36, 40, 24), (35, 37, 21)]


def whole_range(*shape, dtype):
    return torch.randint(torch.iinfo(dtype).min, torch.iinfo(dtype).max + 1, shape, dtype=dtype)


@pytest.mark.usefixtures("inner_product")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.int16, torch.complex32], ids=str)
def test_narrow_encodings_decode(dtype):
    make = whole_range if dtype == torch.int16 else sample
    wide = {torch.int16: torch.int64, torch.complex32: torch.complex64}.get(dtype, torch.float32)
    for m, n, k in ALIGNED_AND_ODD:
        a, b = make(m, k, dtype=dtype), make(k, n, dtype=dtype)
        assert_same(a.gpu() @ b.gpu(), (a.to(wide) @ b.to(wide)).to(dtype))


@needs_later_torch
@pytest.mark.usefixtures("inner_product")
def test_each_operand_has_its_own_encoding():
    for m, n, k in ALIGNED_AND_ODD:
        a, b = whole_range(m, k, dtype=torch.uint8), whole_range(k, n, dtype=torch.int8)
        assert_same(torch._int_mm(a.gpu(), b.gpu()), a.int() @ b.int())


@needs_later_torch
@pytest.mark.usefixtures("inner_product")
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
def test_integers_are_summed_as_floats_without_a_widened_copy(dtype):
    for m, n, k in [*ALIGNED_AND_ODD, (8, 128, 2048), (1, 128, 2048)]:  # then a split depth, and a vector
        x, weight = sample(m, k, dtype=dtype), whole_range(n, k, dtype=torch.int8)
        scales = (torch.rand(n) / 128 / k**0.5).to(dtype)
        moved = x.gpu(), weight.gpu(), scales.gpu()
        torch.gpu.reset_peak_memory_stats()
        before = torch.gpu.memory_allocated()
        result = torch._weight_int8pack_mm(*moved)
        assert m > 1 or torch.gpu.max_memory_allocated() - before < weight.numel()
        assert_same(result, (x.float() @ weight.float().T * scales).to(dtype))


@pytest.mark.parametrize("few", [1, 3])
@pytest.mark.parametrize(("lines", "depth"), [(132, 128), (131, 129), (4, 20000), (1, 16391), (17001, 1)])
def test_a_matrix_times_a_few_vectors(few, lines, depth):
    for matrix in (sample(lines, depth), sample(depth, lines).T, scattered(sample(lines, depth))):
        vectors = sample(few, depth) / depth**0.5
        check(F.linear, vectors, matrix, sample(lines))
        check(lambda out, a, b: out.addmm_(a, b.T, beta=0.5, alpha=2), sample(lines, few), matrix, vectors)


def test_batches_of_matrices_times_vectors():
    check(torch.bmm, parameter(7, 1, 64, scale=0.1), parameter(7, 64, 44))
    check(torch.dot, sample(20000, dtype=torch.int64), sample(20000, dtype=torch.int64))


def test_a_zero_factor_hides_nan_and_an_empty_depth_gives_the_addend():
    check(lambda bias, a: torch.addmm(bias, a, a, beta=0), torch.full((4, 4), float("nan")), sample(4, 4))
    check(F.linear, parameter(6, 0), parameter(2, 0), parameter(2))


def test_tuning_leaves_an_accumulated_output_alone():
    check(lambda out, a: out.addmm_(a, a), sample(400, 400), sample(400, 400) / 20)


@pytest.mark.parametrize(
    ("taps", "options"),
    [(4, {"stride": 4}), (2, {"stride": 3, "groups": 2}), (2, {"stride": 4, "dilation": 3})],
    ids=str,
)
@pytest.mark.parametrize("side", [12, 14])
def test_windows_that_never_meet_take_one_product_backward(taps, options, side):
    x, weight = (
        parameter(2, 4, side, side),
        parameter(6, 4 // options.get("groups", 1), taps, taps, scale=0.2),
    )
    check(lambda *tensors: F.conv2d(*tensors, **options), x, weight)

    def transposed(*tensors):
        return F.conv_transpose2d(*tensors, **options, output_padding=side - 12)

    tensors = parameter(2, 6, 3, 3), weight, parameter(4)
    check(transposed, *tensors)
    assert launches_of(transposed, *(it.detach().gpu() for it in tensors)) <= 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64, torch.complex64], ids=str)
def test_many_tiny_products(dtype):
    a, b, extra = (sample(*shape, dtype=dtype) for shape in [(500, 3, 5), (500, 5, 4), (4,)])
    check(lambda *tensors: torch.baddbmm(*tensors, alpha=2, beta=3), extra, scattered(a), b)
    check(torch.mm, a.flatten(0, 1), b[0])
