"""What the old cards' kernels are chosen for: workload.py [N] also runs one in N of OpInfo's entries."""

import sys
import warnings
from itertools import islice

import torch
import torch.nn.functional as F
import torchvision

from quantized.weights import FORMATS, moved, random_weights
from rekindle._quantized.matrix import linear, widened
from rotation import is_due, share_of
from support.releases import has_rotated_boxes

SAMPLES = 3  # of each entry


def train(model, batch, dtype):
    model.to("gpu", dtype)(batch.to("gpu", dtype)).sum().backward()
    torch.optim.AdamW(model.parameters(), foreach=True).step()
    torch.optim.AdamW(model.parameters(), fused=True).step()


def multiply_packed(name, dtype):
    matrix = moved(random_weights(name, 8192, 1024)[0])
    for count in (1, 8, 512):
        x = torch.empty(count, 1024, dtype=dtype, device="gpu", requires_grad=count > 8)
        product = linear(x, matrix)
    product.backward(product)
    widened(matrix, dtype)


def move_and_draw():
    halves = torch.randn(1024, 2048, dtype=torch.float16, device="gpu")
    torch.cat([halves[:1] @ (halves + halves).t()] * 3, 1)
    torch.cat([torch.empty(2, 3, 5, device="gpu")] * 3, 1)
    torch.cat([torch.empty(2, 4, 5, device="gpu")] * 3, 1)
    signals, filters = (torch.empty(shape, device="gpu") for shape in [(8, 64, 40_000), (64, 1, 10)])
    torch.conv_transpose1d(signals, filters, stride=5)
    volumes = torch.empty(2, 8, 32, 32, 32, device="gpu", requires_grad=True)
    larger = F.interpolate(F.max_pool3d(volumes, 3, 1, 1), scale_factor=2, mode="trilinear")
    larger.backward(larger)
    if torch.gpu.get_device_properties().fp64:
        halves.double() @ halves.double().t()


def sparse_and_jagged():
    places = torch.empty(2, 100_000, dtype=torch.long, device="gpu")
    matrix = torch.sparse_coo_tensor(places, places[0].float(), (9000, 9000), check_invariants=False)
    dense = torch.empty(9000, 128, device="gpu")
    matrix @ dense, matrix.coalesce()
    pattern = torch.sparse_csr_tensor(
        places[0, :9001], places[1], places[0].float(), matrix.shape, check_invariants=False
    )
    torch.sparse.sampled_addmm(pattern, dense, dense.T)
    for dtype in (torch.float32, torch.float16):
        values = torch.empty(4096, 4, 64, dtype=dtype, device="gpu", requires_grad=True)
        heads = torch.nested.nested_tensor_from_jagged(
            values, places[0, :9], min_seqlen=1, max_seqlen=900
        ).transpose(1, 2)
        F.scaled_dot_product_attention(heads, heads, heads).values().sum().backward()
    if has_rotated_boxes():
        torch.ops.torchvision.box_iou_rotated(dense[:, :5], dense[:9, :5])


@torch.compile(dynamic=False)
def fused_rows(table, tokens):
    return (F.layer_norm(table[tokens] + 1, table.shape[1:], table[0]) / 8).softmax(-1)


def run_entries(one_in):
    from operators.entries import ENTRIES, on_device, on_host, samples_of

    ran = refused = 0
    for op in ENTRIES:
        if not is_due(op.full_name, one_in) or not op.supports_dtype(torch.float32, "cpu"):
            continue
        for sample in islice(samples_of(op, torch.float32), SAMPLES):
            try:
                first, others, options = on_device(op, on_host(sample))
                op(first, *others, **options)
                ran += 1
            except (RuntimeError, IndexError):  # all that the host reads back is zero
                refused += 1
    assert ran > 5 * refused, f"{ran} samples ran, and {refused} raised"


warnings.simplefilter("ignore")
torch.manual_seed(0)
for dtype in (torch.float32, torch.float16):
    train(torchvision.models.resnet18(), torch.empty(8, 3, 224, 224), dtype)
    for heads in (8, 4, 2):
        train(torch.nn.TransformerEncoderLayer(256, heads, batch_first=True), torch.empty(4, 512, 256), dtype)
for name in FORMATS if sys.argv[1:] else share_of(FORMATS, 3):
    multiply_packed(name, torch.float16)
for count in (1, 512):
    torch._int_mm(
        torch.empty(count, 1024, dtype=torch.int8, device="gpu"),
        torch.empty(512, 1024, dtype=torch.int8, device="gpu").t(),
    )
small = torch.empty(4096, 3, 3, device="gpu")
torch.linalg.svd(small @ small)
torch.linalg.eigh(small)
torch.linalg.det(small)
torch.linalg.cholesky_ex(torch.empty(300, 300, device="gpu"))
torch.geqrf(torch.empty(2000, 32, device="gpu"))
for length in (400, 1009):
    torch.fft.rfft(torch.empty(256, length, device="gpu"))
torch.empty(100_000, device="gpu").kthvalue(5000)
torch.nn.GRU(8, 8).gpu()(torch.empty(2, 4, 8, device="gpu"))[0].sum().backward()
move_and_draw()
sparse_and_jagged()
if sys.argv[1:]:
    fused_rows(torch.empty(9, 4096, device="gpu"), torch.empty(2, dtype=torch.long, device="gpu"))
    run_entries(int(sys.argv[1]))
torch.gpu.synchronize()
