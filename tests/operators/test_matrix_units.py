"""Products, convolutions and attention in halves. A device without matrix units runs their plain twin."""

import pytest
import torch
import torch.nn.functional as F

from support import (
    CHANNELS_LAST,
    MATRIX_TILES,
    channels_last,
    check,
    column_major,
    forced_candidate,
    forced_method,
    sample,
    scattered,
)
from support.releases import attention_backends, grouped_attention, needs_later_torch

pytestmark = needs_later_torch  # for halves on the CPU

HALVES = [torch.float16, torch.bfloat16]
FIRST_ATTENTION_TILE = 4


def whole_numbers(*shape, dtype):
    return torch.randint(-3, 4, shape).to(dtype)


@pytest.mark.parametrize("tile", MATRIX_TILES)
@pytest.mark.parametrize("transposed", [(False, False), (False, True), (True, False), (True, True)], ids=str)
def test_each_tile_sums_whole_numbers_exactly(tile, transposed):
    dtype = HALVES[(tile + sum(transposed)) % 2]
    for m, n, k in [(132, 136, 72), (67, 131, 37), (8, 12, 1100)]:
        a, b = whole_numbers(m, k, dtype=dtype), whole_numbers(k, n, dtype=dtype)
        a, b = (column_major(it) if turn else it for it, turn in zip((a, b), transposed, strict=True))
        bias = whole_numbers(n, dtype=dtype)
        with forced_candidate(tile):
            product = torch.addmm(bias.gpu(), a.gpu(), b.gpu())
        assert torch.equal(product.cpu(), torch.addmm(bias.float(), a.float(), b.float()).to(dtype))


def test_bfloat16_keeps_its_range_and_sums_are_float32():
    a = torch.full((16, 4096), 2.0**60, dtype=torch.bfloat16, device="gpu")
    with forced_candidate(MATRIX_TILES[-1]):
        assert (a @ (1 / a.T)).eq(4096).all()
        assert (torch.ones_like(a).half() @ torch.ones_like(a).half().T).eq(4096).all()


@pytest.mark.parametrize("tile", [MATRIX_TILES[0], MATRIX_TILES[-1]])
@pytest.mark.parametrize("layout", ["plain", "last", "copied"])
def test_the_passes_of_a_convolution(tile, layout):
    x, weight = whole_numbers(2, 8, 9, 7, dtype=torch.float16), sample(12, 8, 3, 3, dtype=torch.float16) / 8
    x, weight = (channels_last(it) if layout == "last" else it for it in (x, weight))

    def convolve(x, weight):
        return F.conv2d(*(it if it.is_gpu else it.float() for it in (x, weight)), padding=1).half()

    with forced_candidate(tile), forced_method(CHANNELS_LAST if layout == "copied" else -1):
        check(convolve, x.requires_grad_(), weight.requires_grad_())


def check_attention(queries, keys, width, dtype, *, mask=None, value_width=None, **options):
    shapes = (2, 4, queries, width), (2, 2, keys, width), (2, 2, keys, value_width or width)

    def attend(*tensors):
        if tensors[0].is_gpu:
            return grouped_attention(*tensors, **options)
        with attention_backends("MATH"):
            return grouped_attention(*(it.float() for it in tensors), **options).to(dtype)

    tensors = [sample(*shape, dtype=dtype).requires_grad_() for shape in shapes]
    check(attend, *tensors, *([] if mask is None else [mask.to(dtype)]))


@pytest.mark.one_in(4)
@pytest.mark.parametrize(
    ("tile", "width"), [(0, 40), (2, 48), (0, 64), (1, 64), (2, 64), (0, 80), (1, 96), (0, 128), (0, 160)]
)
def test_each_tile_of_attention(tile, width):
    with forced_candidate(FIRST_ATTENTION_TILE + tile):
        for causal in (False, True):
            check_attention(133, 70, width, HALVES[(tile + width // 32) % 2], is_causal=causal)


@pytest.mark.parametrize(("queries", "keys"), [(20, 700), (700, 20)])
def test_attention_splits_the_long_side(queries, keys):
    with forced_candidate(FIRST_ATTENTION_TILE):
        check_attention(queries, keys, 8, torch.float16, value_width=12)


@pytest.mark.parametrize("layout", [torch.clone, scattered])
def test_attention_follows_scores_that_keep_rising(layout):
    rising = torch.arange(200.0).expand(40, 200) * torch.linspace(0, 0.3, 40)[:, None]
    rising[3, :130] = rising[5] = -torch.inf
    with forced_candidate(FIRST_ATTENTION_TILE):
        check_attention(40, 200, 16, torch.float16, mask=layout(rising.half()))


def test_dropout_keeps_the_weights_that_the_plain_kernels_keep():
    tensors = [sample(1, 2, 70, 16, dtype=torch.float16).gpu().requires_grad_() for _ in range(3)]
    slope, results = sample(1, 2, 70, 16, dtype=torch.float16).gpu(), []
    for tile in (0, FIRST_ATTENTION_TILE):
        torch.manual_seed(1)
        with forced_candidate(tile):
            output = F.scaled_dot_product_attention(*tensors, dropout_p=0.3)
            results.append((output, torch.autograd.grad(output, tensors, slope)))
    torch.testing.assert_close(*results, rtol=1e-2, atol=1e-2)
