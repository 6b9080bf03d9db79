"""Direct and Winograd convolution, each forced on every shape that it can serve."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F

import rekindle
from support import DIRECT, WINOGRAD, check, forced_method, run_script, sample, scattered

LAYOUTS = {
    "contiguous": lambda tensor: tensor,
    "channels_last": lambda tensor: tensor.contiguous(memory_format=torch.channels_last),
    "scattered": scattered,
}


def operands(image, weight, layout="contiguous", dtype=torch.float32, transposed=False):
    scale = (image[1] * weight[-1]) ** -0.5
    tensors = [sample(*image, dtype=dtype), sample(*weight, dtype=dtype) * scale]
    bias = sample(weight[1 if transposed else 0], dtype=dtype)
    return [tensor.requires_grad_() for tensor in (*map(LAYOUTS[layout], tensors), bias)]


def launches_of(function, *inputs):
    inputs = [tensor.detach().gpu() for tensor in inputs]
    before = rekindle.counters()["launches"]
    function(*inputs)
    return rekindle.counters()["launches"] - before


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("size", "padding"), [((8, 12), 1), ((7, 5), 0), ((1, 3), (3, 1))], ids=str)
def test_winograd(layout, size, padding):
    convolve, inputs = partial(F.conv2d, padding=padding), operands((3, 5, *size), (6, 5, 3, 3), layout)
    with forced_method(WINOGRAD):
        check(convolve, *inputs)
        assert launches_of(convolve, *inputs) == 6


def test_winograd_transposed_and_in_half():
    with forced_method(WINOGRAD):
        check(F.conv_transpose2d, *operands((2, 4, 6, 5), (4, 3, 3, 3), transposed=True))
        check(F.conv2d, *operands((1, 4, 6, 6), (4, 4, 3, 3), dtype=torch.float16))


def test_winograd_loses_less_than_two_digits():
    image, weight = sample(1, 128, 12, 12), sample(16, 128, 3, 3)
    exact = F.conv2d(image.double(), weight.double())
    with forced_method(WINOGRAD):
        assert (F.conv2d(image.gpu(), weight.gpu()).cpu() - exact).norm() < 3e-6 * exact.norm()


def factors(*shape):
    """None is near 0. Inside its windows, an outlier's error follows the usual factor, not its own."""
    return sample(*shape).sign() * (torch.rand(shape) + 0.5)


def passes(image, weight, slopes, bias):
    image, weight = image.detach().requires_grad_(), weight.detach().requires_grad_()
    output = F.conv2d(image, weight, bias, padding=1)
    return output.detach(), *torch.autograd.grad(output, (image, weight), slopes)


def assert_each_result_has_the_errors_of_its_own_terms(*tensors):
    """A result with a term that is not finite must not be finite either."""
    exact, scales = passes(*(x.double() for x in tensors)), passes(*(x.double().abs() for x in tensors))
    for ours, wanted, scale in zip(passes(*(x.gpu() for x in tensors)), exact, scales):
        ours, is_clean = ours.cpu().double(), scale < 1e37
        assert ((ours - wanted).abs() <= 2e-5 * scale)[is_clean].all()
        assert not ours[~scale.isfinite()].isfinite().any()


@pytest.mark.parametrize("layout", ["contiguous", "channels_last"])
@pytest.mark.parametrize("value", [1e4, 1e9, -3.4e38, float("inf"), float("nan")])
@pytest.mark.parametrize(
    "spoiled", ["pixel", "corner", "masked region", "gradient", "one tap", "large channel"]
)
def test_an_outlier_stays_in_its_windows(layout, value, spoiled):
    image, weight, slopes = factors(2, 16, 14, 11), factors(18, 16, 3, 3) / 12, factors(2, 18, 14, 11)
    if spoiled == "gradient":
        slopes[1, 3, 6, 5] = value
    elif spoiled == "masked region":
        image[0, :, 5:9, 2:10], slopes[0, :, 4:10, 1:] = value, 0
    else:
        image[(1, 2, 0, 0) if spoiled == "corner" else (1, 2, 9, 5)] = value
    if spoiled == "one tap":
        weight[1:, 2] = 0
    if spoiled == "large channel":  # whose results must not hide the errors of the others
        image[0, 0, 0, 9], slopes[:, 0], weight[0, 3] = value, slopes[:, 0] * 1e6, weight[0, 3] * 1e12
    with forced_method(WINOGRAD):
        assert_each_result_has_the_errors_of_its_own_terms(
            LAYOUTS[layout](image), weight, LAYOUTS[layout](slopes), sample(18)
        )


@pytest.mark.parametrize("times_all", [False, True])
def test_an_outlier_stays_in_its_windows_whoever_convolves(times_all):
    if torch.gpu.get_device_properties().is_cpu:
        pytest.skip("only a GPU has cuDNN and the tuner")
    image, weight, slopes = factors(8, 64, 32, 32), factors(64, 64, 3, 3) / 24, factors(8, 64, 32, 32)
    image[0, 0, 0, 9] = slopes[1, 0, 9, 9] = 1e9
    with torch.backends.cudnn.flags(enabled=True, benchmark=times_all, allow_tf32=False):
        assert_each_result_has_the_errors_of_its_own_terms(image, weight, slopes, sample(64))


def test_winograd_works_in_chunks_when_memory_is_small():
    script = """
        from support import WINOGRAD, check, forced_method, sample
        image, weight = sample(3, 8, 61, 59).requires_grad_(), (sample(8, 8, 3, 3) / 8).requires_grad_()
        with forced_method(WINOGRAD):
            check(lambda image, weight: torch.conv2d(image, weight) / 100, image, weight)
            image, weight, before = image.gpu(), weight.gpu(), rekindle.counters()["launches"]
            torch.conv2d(image, weight)
        assert rekindle.counters()["launches"] - before > 7
    """
    run_script(script, REKINDLE_MEMORY_LIMIT="16MiB", with_support=True)


@pytest.mark.parametrize(
    ("image", "weight", "options"),
    [
        ((2, 6, 11, 9), (6, 1, 3, 3), {"padding": 1}),
        ((2, 6, 18, 7), (6, 1, 3, 3), {"padding": 1, "stride": 2}),
        ((3, 4, 13, 14), (8, 1, 2, 3), {"padding": (4, 1), "stride": (3, 2), "dilation": 2}),
        ((2, 8, 9, 5), (8, 4, 3, 1), {"padding": (0, 2)}),
        ((1, 3, 12, 13), (3, 3, 9, 9), {"padding": 4}),
    ],
    ids=str,
)
def test_direct(image, weight, options):
    convolve = partial(F.conv2d, groups=image[1] // weight[1], **options)
    with forced_method(DIRECT):
        for layout in LAYOUTS:
            check(convolve, *operands(image, weight, layout))


def test_direct_in_one_dimension_and_in_bfloat16():
    with forced_method(DIRECT):
        check(partial(F.conv1d, groups=5, stride=2, padding=3), *operands((2, 5, 41), (5, 1, 7)))
        check(partial(F.conv1d, groups=2), *operands((1, 2, 6), (2, 1, 2), dtype=torch.bfloat16))


def test_a_weight_gradient_ignores_pixels_that_no_output_reads():
    image, weight, _ = operands((1, 2, 8, 7), (2, 1, 3, 3))
    image.detach()[:, :, -1] = float("inf")
    with forced_method(DIRECT):
        check(partial(F.conv2d, groups=2, stride=2), image, weight)


@pytest.mark.parametrize(("taps", "stride", "padding"), [(10, 5, 0), (7, 3, 2), (3, 1, 1)])
def test_direct_sums_over_deep_channels(taps, stride, padding):
    convolve = partial(F.conv1d, stride=stride, padding=padding)
    with forced_method(DIRECT):
        check(convolve, *operands((2, 1, 61), (37, 1, taps)))
        check(convolve, *operands((2, 37, 61), (3, 37, taps)))
