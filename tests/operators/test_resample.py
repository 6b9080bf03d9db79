"""Padding, interpolation and sampling, at ratios and sizes that PyTorch's samples lack."""

import functools
import itertools

import pytest
import torch
import torch.nn.functional as F

from support import channels_last, check, sample, scattered


def images(*shape):
    return sample(*shape).requires_grad_()


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
@pytest.mark.parametrize("amounts", [(8, 8, 6, 0), (-2, 5, 3, -1)])
def test_padding_as_wide_as_the_input_or_negative(mode, amounts):
    check(lambda x: F.pad(x, amounts, mode), scattered(images(2, 3, 7, 9)))


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
        {"mode": "bilinear"},
        {"mode": "bilinear", "align_corners": True},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bicubic"},
        {"mode": "bicubic", "align_corners": True},
        {"mode": "bicubic", "antialias": True},
    ],
    ids=str,
)
@pytest.mark.parametrize(
    "target",
    [{"size": (1, 97)}, {"size": (50, 3)}, {"size": (13, 44)}, {"scale_factor": (2.3, 0.37)}],
    ids=str,
)
def test_interpolation_at_uneven_ratios(options, target):
    x = sample(2, 4, 13, 22).contiguous(memory_format=torch.channels_last).requires_grad_()
    check(lambda x: F.interpolate(x, **target, **options), x)


FILTERS = [
    *((rank, {"mode": mode}) for mode in ("nearest", "nearest-exact") for rank in (1, 2, 3)),
    *((rank, {"mode": mode}) for rank, mode in enumerate(["linear", "bilinear", "trilinear"], 1)),
    (2, {"mode": "bicubic"}),
    (2, {"mode": "bilinear", "antialias": True}),
    (2, {"mode": "bicubic", "antialias": True}),
]


@pytest.mark.parametrize(("rank", "options"), FILTERS, ids=str)
def test_a_fractional_factor_that_keeps_or_doubles_a_size(rank, options):
    """The CPU then ignores the factor in some kernels, which it picks by the layout and the size."""
    for channels, order, width in itertools.product((3, 4), (torch.clone, channels_last), (7, 140)):
        sizes = [5] * (rank - 1) + [width]
        for wholes in ([1, 1, 1], [1, 3, 2], [2, 1, 3]):
            factors = [whole + 0.9 / size for whole, size in zip(wholes[-rank:], sizes, strict=True)]
            resize = functools.partial(F.interpolate, scale_factor=factors, **options)
            check(resize, order(sample(1, channels, *sizes)).requires_grad_())


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_nearest_rounds_its_places_as_the_cpu_does(mode, dtype):
    for inputs, outputs in itertools.product(range(2, 100, 12), (14, 41, 74, 82, 110, 141)):
        for shape in ([inputs], [1, inputs]):
            resize = functools.partial(F.interpolate, size=[*shape[:-1], outputs], mode=mode)
            check(resize, sample(1, 1, *shape, dtype=dtype).requires_grad_())


def test_a_kept_dimension_keeps_a_nan_to_itself():
    x = sample(1, 1, 4, 5)
    x[0, 0, 1, 2] = torch.nan
    check(lambda x: F.interpolate(x, (7, 5), mode="bilinear"), x)


def test_fold_adds_overlapping_windows():
    options = {"kernel_size": (3, 2), "dilation": (1, 2), "padding": (2, 1), "stride": (2, 1)}
    check(lambda x: F.fold(F.unfold(x, **options), (9, 11), **options), scattered(images(2, 3, 9, 11)))


@pytest.mark.parametrize("deterministic", [False, True])
def test_grid_points_that_share_an_input_all_add_to_its_gradient(deterministic):
    grid = (sample(2, 20, 20, 2) / 4).requires_grad_()
    torch.use_deterministic_algorithms(deterministic)
    try:
        check(lambda x, grid: F.grid_sample(x, grid, align_corners=False), images(2, 11, 3, 4), grid)
    finally:
        torch.use_deterministic_algorithms(False)


def test_grid_points_far_outside_read_zeros():
    grid = torch.tensor([1e30, -1e30, 3e9, 0.0]).view(1, 1, 2, 2)
    check(lambda x, grid: F.grid_sample(x, grid, align_corners=False), sample(1, 2, 3, 3), grid)


@pytest.mark.parametrize("size", [(1, 30), (17, 7)])
def test_fractional_pooling_finds_every_window_backward(size):
    def pool(x, shifts):
        return F.fractional_max_pool2d(x, (3, 2), size, return_indices=True, _random_samples=shifts)

    check(pool, images(2, 3, 25, 31), torch.rand(2, 3, 2))


@pytest.mark.skipif(
    not hasattr(torch.ops.aten, "_upsample_lanczos2d_aa"), reason="this torch has no such mode"
)
@pytest.mark.parametrize("size", [(5, 4), (13, 29), (30, 6)], ids=str)
def test_lanczos_shrinks_and_grows(size):
    check(
        lambda x: F.interpolate(x, size, mode="lanczos", antialias=True),
        sample(1, 2, 13, 11).requires_grad_(),
    )


@pytest.mark.skipif(
    not hasattr(torch.ops.aten, "_upsample_inter_area2d"), reason="this torch has no such mode"
)
@pytest.mark.parametrize("size", [(5, 4), (7, 3), (50, 29), (30, 6), (9, 40)], ids=str)
def test_area_interpolation_weighs_by_overlap(size):
    check(lambda x: F.interpolate(x, size, mode="inter-area"), sample(1, 2, 21, 15))


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(9, 11), (50, 43)])
def test_bytes_are_rounded_and_clipped_after_each_side(mode, antialias, size):
    def resize(x, size):
        return torch.nn.functional.interpolate(x, size, mode=mode, antialias=antialias)

    image = expected = (torch.randint(2, (1, 3, 23, 29)) * 255).to(torch.uint8)
    for step in ((23, size[1]), size):
        expected = resize(expected.double(), step).round().clamp(0, 255)
    error = (resize(image.gpu(), size).cpu() - expected).abs()
    assert error.max() <= 1 and error.mean() < 0.02  # float32 may fall on the other side of a half


@pytest.mark.large
@pytest.mark.parametrize("layout", [torch.clone, channels_last, scattered])
def test_large_windows_that_share_nothing_place_their_gradients(layout):
    volumes = layout(sample(2, 5, 33, 50, 65)).requires_grad_()
    check(lambda x: F.max_pool3d(x, (2, 2, 3), (2, 3, 3), (1, 0, 1), ceil_mode=True), volumes)


def test_doubled_pixels_add_up_their_gradients():
    check(lambda x: F.interpolate(x, scale_factor=2.0), channels_last(sample(2, 3, 5, 4)).requires_grad_())


@pytest.mark.large
@pytest.mark.parametrize("layout", [torch.clone, channels_last])
def test_large_images_share_their_weights_between_any_number_of_channels(layout):
    images = layout(sample(1, 5, 330, 320)).requires_grad_()
    check(lambda x: F.interpolate(x, (660, 320), mode="bilinear"), images)
    check(lambda x: F.pad(x, (3, 1, 0, 2), "reflect"), images)


@pytest.mark.large
def test_large_volumes_add_the_gradients_of_overlapping_windows():
    check(lambda x: F.max_pool3d(x, 3, (1, 2, 1), 1), sample(1, 3, 44, 64, 65).requires_grad_())
