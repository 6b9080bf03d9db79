"""Runs each engine on small shapes with ragged edges, for a memory and race checker to watch."""

import importlib.util
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import torch
import torch.nn.functional as F

import rekindle
from operators.sparse_samples import check_sparse, with_repeats
from operators.test_jagged import check_attention, jagged, offsets_of
from quantized.weights import assert_product, moved, random_weights
from rekindle._quantized.matrix import linear, widened
from support import (
    DIRECT,
    MATRIX_TILES,
    PLAIN_TILES,
    WINOGRAD,
    assert_same,
    check,
    forced_candidate,
    forced_method,
    sample,
    scattered,
)
from support.releases import has_rotated_boxes


def leaf(*shape):
    return sample(*shape).requires_grad_()


def pointwise():
    for x in (sample(1029), sample(1029)[1:], scattered(sample(5, 7)), sample(3, 8)):
        check(lambda x: (x + x[..., :1], x.half(), x > 0), x)
    check(lambda x: x.to(torch.float8_e4m3fn)[1:].float(), sample(1029))
    check(lambda a: torch._foreach_add(a, a), [sample(2051), sample(6)[1:], sample(4)])
    check(torch.cat, [sample(size) for size in (2051, 1, 4, 3) * 2])
    check(torch.cat, [sample(size, 1, 1, 1, 1) for size in (2051, 1, 4, 3) * 2])
    check(lambda x: x.mT.contiguous(), sample(3, 17, 1301))
    F.dropout(torch.randn(1027, device="gpu"))


def reductions():
    for shape in [(2, 17001), (600, 12), (601, 7), (5, 36)]:
        check(lambda x: [(x.mean(dim), x.max(dim)) for dim in (0, 1)], sample(*shape))
    check(lambda x: torch.var_mean(x, 0), sample(70, 5))
    for shape in [(2, 4100), (9, 40), (3, 1027), (70, 3)]:
        check(lambda x: (x.softmax(1), x.log_softmax(0)), leaf(*shape))
    check(lambda x: x.log_softmax(0), leaf(8201))
    check(
        lambda x, labels, weights: F.cross_entropy(x, labels, weights),
        leaf(5, 4),
        torch.tensor([0, 3, -100, 1, 1]),
        torch.rand(4),
    )


def pooling():
    check(
        lambda x: (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 2, padding=1),
            F.adaptive_avg_pool2d(x, (4, 9)),
        ),
        leaf(2, 2, 7, 6),
    )


def contractions():
    last = PLAIN_TILES[-1]
    for tile in PLAIN_TILES:
        rekindle._C.force_candidate(tile)
        check(torch.addmm, sample(11), sample(35, 9), sample(9, 11))
        check(torch.addmm, sample(12), sample(36, 20), sample(20, 12))
    for tile in (last - 1, last):
        rekindle._C.force_candidate(tile)
        check(torch.mm, sample(5, 2000) / 30, sample(2000, 6))
        for layout in (torch.contiguous_format, torch.channels_last):
            x, weight = (
                t.contiguous(memory_format=layout).requires_grad_()
                for t in (sample(2, 8, 5, 6), sample(4, 8, 3, 3))
            )
            check(lambda x, weight: F.conv2d(x, weight, stride=2, padding=1), x, weight)
    rekindle._C.force_candidate(-1)


def matrix_units():
    def wide_on_the_cpu(function):
        return lambda *tensors: function(*(it if it.is_gpu else it.float() for it in tensors)).half()

    for tile in (MATRIX_TILES[0], MATRIX_TILES[-1]):
        with forced_candidate(tile):
            check(wide_on_the_cpu(torch.mm), sample(35, 9).half(), sample(9, 12).half())
    with forced_candidate(4):
        check(
            wide_on_the_cpu(F.scaled_dot_product_attention), *(leaf(1, 1, n, 4).half() for n in (17, 35, 35))
        )


def few_vectors():
    check(torch.bmm, sample(500, 3, 2), sample(500, 2, 3))
    for matrix in (sample(132, 128), sample(129, 131).T, sample(5, 9001)):
        check(F.linear, sample(2, matrix.shape[1]) / 30, matrix, sample(len(matrix)))


def convolution_methods():
    with forced_method(WINOGRAD):
        for width in (5, 8):
            check(lambda *tensors: F.conv2d(*tensors, padding=1), leaf(2, 3, 5, width), leaf(2, 3, 3, 3))
        spoiled = sample(2, 3, 9, 6).index_fill(2, torch.tensor([4]), torch.nan).requires_grad_()
        check(lambda *tensors: F.conv2d(*tensors, padding=1), spoiled, leaf(2, 3, 3, 3))
    with forced_method(DIRECT):
        check(lambda *tensors: F.conv2d(*tensors, None, 2, 1, 1, 3), leaf(2, 3, 11, 6), leaf(3, 1, 3, 3))


def indexing():
    index = torch.tensor([2, -4, 5, 0, 2] * 60)
    check(lambda x, index: (x[index], x.tril(), x[x > 0], (x > 0).nonzero()), leaf(6, 5), index)
    check(lambda x, index: x[:1].index_add(0, index * 0, x), sample(100, 2), index[:100])
    check(lambda mask: mask.nonzero(), sample(9001) > 1)
    check(lambda x, index: x[:6].scatter_reduce(0, index, x, "amax"), sample(300), index.abs())
    check(lambda weights, index: F.embedding_bag(index, weights), leaf(6, 3), index.abs().view(20, 15))
    check(
        lambda table, index, weights: F.embedding_bag(index, table, mode="sum", per_sample_weights=weights),
        *(leaf(6, 9), index.abs().view(20, 15), leaf(20, 15)),
    )


def ordering():
    for x in (sample(3, 37), sample(4500)):
        check(lambda x: (x.sort(stable=True), x.cumsum(-1) / 64), x)
    check(lambda x: x.kthvalue(2000), sample(4500))
    check(
        lambda x, edges: (torch.searchsorted(edges, x), x.histc(7, -2, 2)),
        sample(300),
        torch.linspace(-1, 1, 9),
    )


def attention():
    attend = F.scaled_dot_product_attention
    rekindle._C.force_candidate(0)
    check(attend, leaf(1, 1, 17, 4), leaf(1, 1, 65, 4), leaf(1, 1, 65, 4))
    tensors = [leaf(1, 2, 5, 3), leaf(1, 1, 9, 3), leaf(1, 1, 9, 5), sample(5, 9)]
    attend(*(tensor.gpu() for tensor in tensors), dropout_p=0.5).sum().backward()
    check(attend, sample(1, 1, 3, 8), sample(1, 1, 259, 8), sample(1, 1, 259, 12))
    rekindle._C.force_candidate(3)  # the small tile, in slices
    check(attend, leaf(1, 1, 17, 4), leaf(1, 1, 65, 4), leaf(1, 1, 65, 67))
    rekindle._C.force_candidate(-1)


def layers():
    def norms(x, weight):
        return (
            F.batch_norm(x, None, None, weight, training=True),
            F.group_norm(x, 2, weight),
            F.layer_norm(x, (5,)),
        )

    def resampled(x, grid):
        scaled = F.interpolate(x, (7, 4), mode="bilinear")
        return (
            scaled,
            F.pad(x, (1, 2, 0, 1), "reflect"),
            F.unfold(x, 2, padding=1),
            F.grid_sample(x, grid, align_corners=False),
        )

    if hasattr(torch.ops.aten, "_upsample_inter_area2d"):
        check(lambda x: [F.interpolate(x, size, mode="inter-area") for size in (2, 7)], sample(1, 2, 3, 5))
    check(norms, leaf(2, 4, 3, 5), leaf(4))
    check(resampled, leaf(1, 2, 3, 5), leaf(1, 3, 2, 2))
    check(
        lambda x, draws: F.fractional_max_pool2d(x, 2, (3, 3), _random_samples=draws),
        leaf(1, 2, 7, 6),
        torch.rand(1, 2, 2),
    )
    check(
        lambda x, labels: (F.multi_margin_loss(x, labels), torch.cdist(x, x + 1, p=1)),
        leaf(3, 4),
        torch.tensor([0, 3, 1]),
    )
    check(
        lambda x, labels: F.ctc_loss(x.log_softmax(2), labels, [6, 5], [2, 1]),
        leaf(6, 2, 4),
        torch.tensor([[1, 1], [3, 2]]),
    )


def recurrent():
    for kind in (torch.nn.LSTM, torch.nn.GRU):
        kind(3, 5, bidirectional=True).gpu()(sample(2, 3, 3).gpu())[0].sum().backward()
    if importlib.util.find_spec("torchaudio"):
        lfilter = importlib.import_module("torchaudio.functional").lfilter
        check(lfilter, sample(3, 21), 0.1 ** torch.arange(11.0), sample(11) / 8)
    gates = sample(2, 15).gpu().requires_grad_()  # torch 2.2's GRUCell takes this operator for "cuda" alone
    torch.ops.aten._thnn_fused_gru_cell(gates, gates, sample(2, 5).gpu())[0].sum().backward()


def optimizer():
    weight = torch.ones(1029, device="gpu", requires_grad=True)
    weight.sum().backward()
    # The operators of GradScaler, which torch 2.2 has for "cuda" alone.
    overflowed, scale = torch.zeros(1, device="gpu"), torch.ones(1, device="gpu")
    torch._amp_foreach_non_finite_check_and_unscale_([weight.grad], overflowed, scale)
    torch.optim.Adam([weight], fused=True).step()
    torch._amp_update_scale_(scale, torch.zeros(1, dtype=torch.int32, device="gpu"), overflowed, 2.0, 0.5, 1)


def linear_algebra():
    for size in (5, 67):
        a = sample(size, size, dtype=torch.float64)
        check(lambda a: (a.inverse(), torch.linalg.cholesky(a @ a.T), torch.linalg.qr(a[:, :4])), a)
    check(lambda a: torch.linalg.lu_factor(a), sample(1025, 2, dtype=torch.complex128))
    check(lambda a: (torch.linalg.svdvals(a[:, :3]), torch.linalg.eigvalsh(a)), sample(65, 65) / 8)
    check(torch.geqrf, sample(150, 3))
    check(
        lambda a: (torch.linalg.svd(a).S, torch.linalg.eigh(a)[0]), sample(17, 3, 3) * torch.tensor([1, 0, 1])
    )
    a = sample(2, 7, 7, dtype=torch.complex64)
    check(lambda a: (torch.linalg.svdvals(a), torch.linalg.eigvals(a).abs().sort()[0]), a)
    for matrix in (a, sample(66, 66, dtype=torch.float64)):
        check(lambda a: torch.linalg.ldl_solve(*torch.linalg.ldl_factor(a + a.mT), a[..., :2]), matrix)


def fourier():
    check(lambda x: torch.fft.irfft2(torch.fft.rfft2(x), x.shape), sample(420, 11))
    check(lambda x: (torch.fft.rfft(x), torch.fft.fft(x.view(64, -1), dim=0)), sample(3, 1024))
    check(torch.fft.rfft, sample(1930, 34) / 8)


def vision():
    from torchvision import ops

    corners = torch.rand(300, 2) * 12 - 2
    boxes = torch.cat([corners, corners + 3], 1)
    check(lambda boxes, scores: ops.nms(boxes, scores, 0.5), boxes, torch.rand(300))
    for pool in (ops.roi_align, ops.roi_pool, ops.ps_roi_pool):
        check(lambda x, boxes, pool=pool: pool(x, [boxes], 2), leaf(1, 4, 7, 9), boxes[:9])
    check(ops.deform_conv2d, leaf(2, 2, 5, 4), leaf(2, 8, 4, 3), leaf(3, 2, 2, 2))
    if has_rotated_boxes():
        check(torch.ops.torchvision.box_iou_rotated, torch.rand(7, 5) + 1, torch.rand(3, 5) + 1)


def compiled():
    @torch.compile(dynamic=False)
    def fused(x, weight):
        hidden = (x @ weight).relu() + 1
        return (
            (x.sin() * x[:1]).half(),
            (hidden * hidden).sum(0).sqrt(),
            (x * 2).amax(1) + 1,
            weight / weight.square().sum(1, True),
            F.layer_norm(x[(x[:, 0] > 0).long() - 1] + 1, x.shape[1:]),
            torch.cat([(weight * 2).softmax(1), weight.sin()], 1),
        )

    for shapes in [((36, 600), (600, 12)), ((601, 17), (17, 19))]:
        inputs = [sample(*shape) for shape in shapes]
        assert_same(fused(*(tensor.gpu() for tensor in inputs)), fused.__wrapped__(*inputs))


def packed_weights():
    """Formats with each alignment, each kind of scale, and rows that end inside a block."""
    for name, columns in [("Q4_0", 96), ("Q4_K", 256), ("INT4_TILED4", 64), ("INT4", 77), ("E4M3", 64)]:
        matrix, values = random_weights(name, 5, columns)
        assert_same(widened(moved(matrix), torch.float32, torch.tensor([4, 0]).gpu()), values[[4, 0]])
        for count in (1, 3, 17):
            x = sample(count, columns)
            assert_product(linear(x.gpu(), moved(matrix)), x, values.t())
        assert_product(linear(x[:, :5].gpu(), moved(matrix), None, True), x[:, :5], values)
    levels, values = torch.linspace(-1, 1, 256).gpu(), sample(300).gpu()
    codes, scales = torch.ops.rekindle.encode_blocks(values, levels, None, 256, False)
    decoded = torch.ops.rekindle.decode_blocks(codes, scales, levels, 256, torch.float32)
    assert (decoded - values).abs().max() <= scales.max() / 254
    stepped = values.clone()
    torch.ops.rekindle.update_moments(
        "lion", stepped, values, [codes], [levels], [scales], 1, 0, 0, 0, 0, 0, 0, 1, 1, None
    )
    assert_same(stepped, (values - values.sign()).cpu())


def sparse_and_jagged():
    for width in (3, 20):
        repeated = with_repeats(301, 5, 70)
        check_sparse(
            lambda a, b: (a @ b, a.coalesce() @ b, a @ a.t(), a.to_dense()), repeated, sample(70, width)
        )
        if torch.__version__ >= "2.7":
            check_sparse(
                torch.sparse.sampled_addmm, repeated.to_sparse_csr(), sample(5, width), sample(width, 70)
            )
    if torch.__version__ >= "2.7":
        values, offsets = sample(21, 3).gpu(), offsets_of([4, 0, 17])
        padded = jagged(values, offsets).to_padded_tensor(0, (3, 17, 3))
        assert torch.ops.aten._padded_dense_to_jagged_forward(padded, [offsets]).equal(values)
        for tile, dtype in ((3, torch.float32), (4, torch.float16)):
            with forced_candidate(tile):
                check_attention([35, 0, 3], heads=(1, 1), dtype=dtype, is_causal=True)
    out = torch.empty(5, device="gpu")
    rekindle.kernel("if (GLOBAL_ID < p.threads) out[GLOBAL_ID] = 2;", "out")(out=out)
    assert out.sum() == 10


PARTS = [
    pointwise,
    reductions,
    pooling,
    contractions,
    matrix_units,
    few_vectors,
    convolution_methods,
    indexing,
    ordering,
    attention,
    layers,
    recurrent,
    optimizer,
    linear_algebra,
    fourier,
    vision,
    sparse_and_jagged,
    packed_weights,
    compiled,
]


def stray_write():
    """A planted fault, which shows that the checker is watching: the tensor claims more than its buffer."""
    small = torch.zeros(4, device="gpu")
    storage = torch._C._construct_storage_from_data_pointer(small.data_ptr(), small.device, 64)
    torch.empty(0, device="gpu").set_(storage, 0, (16,)).fill_(1)
    torch.gpu.synchronize()


if __name__ == "__main__":
    torch.manual_seed(0)
    for part in [globals()[name] for name in sys.argv[1:]] or PARTS:
        part()
    torch.gpu.synchronize()
    print("finished on", torch.gpu.get_device_name())
