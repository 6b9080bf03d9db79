"""torchvision's operators against its CPU kernels."""

import pytest
import torch

from support import assert_same, check, run_python, sample, scattered
from support.releases import has_rotated_boxes

torchvision = pytest.importorskip("torchvision")
ops = torchvision.ops

POOLS = {
    "align": lambda x, rois: ops.roi_align(x, rois, (3, 2), 0.5),
    "align, aligned": lambda x, rois: ops.roi_align(x, rois, (3, 2), 0.5, sampling_ratio=2, aligned=True),
    "pool": lambda x, rois: ops.roi_pool(x, rois, (3, 2), 0.5),
    "ps_align": lambda x, rois: ops.ps_roi_align(x, rois, 2, 0.5),
    "ps_pool": lambda x, rois: ops.ps_roi_pool(x, rois, 2, 0.5),
}


def boxes(count, extent, dtype=torch.float32):
    corners = torch.rand(count, 2, dtype=dtype) * extent - extent / 8
    return torch.cat([corners, corners + torch.rand_like(corners) * extent / 2 + 0.1], 1)


def regions(count, dtype=torch.float32):
    return torch.cat([torch.randint(2, (count, 1)), boxes(count, 36, dtype)], 1)


@pytest.fixture(params=[False, True], ids=["atomic", "deterministic"])
def either_way(request):
    torch.use_deterministic_algorithms(request.param, warn_only=True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("count", [0, 1, 256, 1500])
def test_suppression(count):
    inputs = scattered(boxes(count, 100)), torch.rand(count).round(decimals=2)
    check(lambda boxes, scores: [ops.nms(boxes, scores, limit) for limit in (0, 0.3, 0.7)], *inputs)
    check(
        lambda *given: ops.batched_nms(*given, 0.4), inputs[0], torch.rand(count), torch.randint(3, (count,))
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_regions(pool, dtype):
    for count in (0, 40):
        check(pool, scattered(sample(2, 8, 13, 17, dtype=dtype)).requires_grad_(), regions(count, dtype))


def test_half_images_take_float_regions():
    x, rois = sample(2, 8, 13, 17).half().requires_grad_(), regions(20)
    check(lambda x, rois: POOLS["align"](x if x.is_gpu else x.float(), rois).half(), x, rois)


def test_vast_regions_are_quick_and_bad_ones_show():
    x = sample(1, 2, 6, 5)
    check(lambda x, rois: ops.roi_align(x, rois, 2) * 1e4, x, torch.tensor([[0.0, -300, -200, 500, 100]]))
    rois = torch.tensor([[0, -1e9, -1e9, 1e9, 1e9], [0, 0, 0, torch.inf, 3], [0, torch.nan, 0, 2, 3]])
    assert ops.roi_align(x.gpu(), rois.gpu(), 2).isnan().flatten(1).all(1).tolist() == [False, True, True]
    with pytest.raises(IndexError, match="image 4 of a batch of 1"):
        ops.roi_align(x.gpu(), torch.tensor([[4.0, 0, 0, 2, 2]]).gpu(), 2).cpu()


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("batch", [0, 3])
def test_deformable_convolution(batch, masked):
    def convolve(x, offsets, weight, bias, mask):
        options = {"stride": (2, 1), "padding": (1, 0), "dilation": (1, 2), "mask": mask if masked else None}
        return ops.deform_conv2d(x, offsets * 2, weight, bias, **options)

    shapes = [(batch, 6, 9, 8), (batch, 36, 5, 6), (4, 3, 3, 2), (4,), (batch, 18, 5, 6)]
    check(convolve, *(scattered(sample(*shape)).requires_grad_() for shape in shapes))


def test_deformable_convolution_under_autocast():
    inputs = sample(1, 2, 5, 5).half(), sample(1, 18, 3, 3), sample(2, 2, 3, 3)
    with torch.autocast("gpu"):
        actual = ops.deform_conv2d(*(tensor.gpu() for tensor in inputs))
    assert_same(actual, ops.deform_conv2d(*(tensor.float() for tensor in inputs)).half())


def test_overlaps_of_rotated_boxes():
    if not has_rotated_boxes():
        pytest.skip("this torchvision has no rotated boxes")
    boxes = torch.rand(60, 5) * torch.tensor([20, 20, 15, 15, 720]) + torch.tensor([1000, -50, 1, 1, -360])
    check(lambda a, b: ops.box_iou(a, b, "cxcywhr"), boxes[:25], boxes[25:])
    square = torch.tensor([[0.0, 0, 2, 2, 0]])
    others = [
        [0, 0, 2, 2, 90],
        [2, 0, 2, 2, 0],
        [1, 0, 2, 2, 180],
        [0, 0, 2, 2, 45],
        [0, 0, 1, 1, 30],
        [0, 0, 0, 3, 0],
        [0, 9, 2, 2, 10],
    ]
    overlaps = ops.box_iou(square.gpu(), torch.tensor(others).float().gpu(), "cxcywhr")
    assert_same(overlaps, torch.tensor([[1, 0, 1 / 3, 0.5**0.5, 1 / 4, 0, 0]]))
    assert ops.box_iou(square[:0].gpu(), square.gpu(), "cxcywhr").shape == (0, 1)


def test_transforms():
    from torchvision.transforms import v2

    steps = [v2.RandomResizedCrop(24), v2.RandomHorizontalFlip(1), v2.ColorJitter(0.3, 0.3, 0.3, 0.1)]
    steps += [
        v2.RandomRotation(20, v2.InterpolationMode.BILINEAR),
        v2.GaussianBlur(3),
        v2.Normalize([0.5], [0.3]),
    ]

    def transform(images):
        torch.manual_seed(0)
        return v2.Compose([v2.RandomEqualize(1), v2.ToDtype(torch.float32, scale=True), *steps])(images)

    check(transform, torch.randint(256, (2, 3, 40, 30), dtype=torch.uint8))


@pytest.mark.parametrize("order", ["rekindle, torchvision", "torchvision, rekindle"])
def test_either_package_may_be_imported_first(order):
    call = "torchvision.ops.nms(torch.tensor([[0.0, 0, 1, 1]] * 2).gpu(), torch.ones(2).gpu(), 0.5).tolist()"
    assert run_python("-c", f"import torch, {order}; print({call})").stdout == "[0]\n"
