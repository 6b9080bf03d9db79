"""The backend for bitsandbytes, against that library's own kernels for the CPU."""

import copy
import importlib.metadata
import io
from pathlib import Path

import pytest
import torch

import rekindle
from support import assert_same, gradients, run_python

bnb = pytest.importorskip("bitsandbytes")
ops = torch.ops.bitsandbytes


@pytest.fixture(autouse=True)
def uncompiled():
    with torch.compiler.set_stance("force_eager"):  # its CPU path would call Inductor
        yield


@pytest.mark.parametrize("kind", ["nf4", "fp4"])
@pytest.mark.parametrize(
    ("shape", "block", "dtype", "storage"),
    [
        ((8, 256), 64, torch.float32, torch.uint8),
        ((7, 33), 32, torch.float16, torch.bfloat16),
        ((5000,), 4096, torch.bfloat16, torch.uint8),
    ],
)
def test_four_bits_have_the_cpus_codes_and_values(kind, shape, block, dtype, storage):
    values = torch.randn(shape).to(dtype)
    values.view(-1)[:block] = 0
    ours, theirs = (ops.quantize_4bit(x, block, kind, storage) for x in (values.gpu(), values))
    assert torch.equal(ours[1].cpu(), theirs[1]) and ours[0].shape == theirs[0].shape
    assert torch.equal(ours[0].cpu().view(torch.uint8), theirs[0].view(torch.uint8))
    out = torch.empty_like(values.gpu())
    ops.dequantize_4bit.out(*ours, block, kind, shape, dtype, out)
    count = values.numel()
    flat = bnb.backends.default.ops._dequantize_4bit_compute(
        theirs[0].view(torch.uint8).flatten(),
        theirs[1],
        bnb.functional.get_4bit_type(kind, "cpu"),
        block,
        [count],
        dtype,
    )
    assert torch.equal(out.cpu().flatten(), flat)


@pytest.mark.parametrize("block", [256, 100])
def test_blockwise_codes_are_the_nearest_levels(block):
    values, levels = torch.randn(3, 350) ** 3, bnb.functional.create_dynamic_map()
    codes, scales = ops.quantize_blockwise(values.gpu(), levels.gpu(), block)
    assert torch.equal(scales.cpu(), ops.quantize_blockwise(values, levels, block)[1])
    parts = values.flatten() / scales.cpu().repeat_interleave(block)[: values.numel()]
    errors = (levels[codes.cpu().flatten().long()] - parts).abs()
    assert (errors <= (levels - parts[:, None]).abs().amin(1) + 1e-7).all()
    back = ops.dequantize_blockwise(codes, scales, levels.gpu(), block, torch.float32)
    assert torch.equal(
        back.cpu(), ops.dequantize_blockwise(codes.cpu(), scales.cpu(), levels, block, torch.float32)
    )


@pytest.mark.parametrize(("kind", "nested"), [("nf4", True), ("fp4", False)])
def test_a_four_bit_layer_is_one_launch_and_trains(kind, nested):
    layer = bnb.nn.Linear4bit(128, 48, compress_statistics=nested, quant_type=kind).to("gpu")
    on_cpu = copy.deepcopy(layer).to("cpu")
    for shape in [(1, 128), (2, 11, 128)]:
        x = torch.randn(shape, requires_grad=True)
        given = x.detach().gpu().requires_grad_()
        actual, expected = layer(given), on_cpu(x)
        assert_same(actual, expected)
        assert_same(gradients(actual, [given, layer.bias]), gradients(expected, [x, on_cpu.bias]))
    one = given[0, :1].detach()
    before = rekindle.counters()["launches"]
    product = layer(one)
    assert rekindle.counters()["launches"] == before + 1
    by_gemv = bnb.functional.gemv_4bit(one, layer.weight.data, state=layer.weight.quant_state) + layer.bias
    assert_same(by_gemv, product.cpu())


@pytest.mark.parametrize("threshold", [0.0, 2.0])
def test_an_eight_bit_layer_equals_the_cpus(threshold):
    layer = bnb.nn.Linear8bitLt(64, 24, has_fp16_weights=False, threshold=threshold).half().eval()
    on_cpu, x = copy.deepcopy(layer).to("cpu"), torch.randn(5, 64).half()
    assert_same(layer.to("gpu")(x.gpu()), on_cpu(x))


def test_quantizing_by_rows_and_by_columns():
    x = torch.randn(32, 64).half()
    by_row, by_column, row_scales, column_scales, _ = ops.int8_double_quant(x.gpu())
    assert_same([by_row, row_scales], ops.int8_vectorwise_quant(x)[:2])
    assert_same(column_scales, x.abs().amax(0).float())
    assert ((by_column * column_scales / 127).cpu() - x).abs().le(column_scales.cpu() / 253).all()


def encode_exactly(values, levels, scales, codes, block):
    """The library's quantizer for the CPU rounds to 16 bits first, and can miss the nearest level."""
    parts = [part / part.abs().max() for part in values.split(block)]
    scales.copy_(torch.stack([part.abs().max() for part in values.split(block)]))
    codes.copy_((torch.cat(parts)[:, None] - levels).abs().argmin(1))


def trained(name, device, size=5000, steps=3, **options):
    torch.manual_seed(1)
    parameter = torch.randn(size).to(device).requires_grad_()
    start = parameter.detach().cpu().clone()
    options |= {"momentum": 0.9} if name.startswith(("SGD", "LARS")) else {}
    optimizer = getattr(bnb.optim, name)([parameter], lr=0.01, weight_decay=0.1, **options)
    for _ in range(steps):
        parameter.grad = (torch.rand(size) + 0.5).mul(torch.arange(size) % 3 - 0.7).to(device)
        optimizer.step()
    return parameter.detach().cpu() - start, optimizer


@pytest.mark.parametrize(
    "name", ["Adam", "AdamW", "AdEMAMix", "Adagrad", "LAMB", "LARS", "Lion", "RMSprop", "SGD"]
)
def test_optimizers_take_the_cpus_steps(name, monkeypatch):
    monkeypatch.setattr(bnb.backends.cpu.ops, "_quant_blockwise_fp32_direct", encode_exactly)
    options = {"max_unorm": 1e-3} if name == "LARS" else {}
    ours, theirs = (trained(name, device, **options)[0] for device in ("gpu", "cpu"))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-6)
    ours, theirs = (trained(f"{name}8bit", device)[0] for device in ("gpu", "cpu"))
    assert (ours - theirs).norm() < 2e-4 * theirs.norm()  # at a few ties, the codes are neighbours


@pytest.mark.parametrize("name", ["AdamW8bit", "AdamW32bit", "AdEMAMix8bit"])
def test_a_paged_optimizer_keeps_its_state_on_the_host_also_after_loading(name):
    (paged, optimizer), (plain, _) = (trained(kind + name, "gpu", size=100_096) for kind in ("Paged", ""))
    assert torch.equal(paged, plain)
    file = io.BytesIO()
    torch.save(optimizer.state_dict(), file)
    file.seek(0)
    optimizer.load_state_dict(torch.load(file))
    optimizer.step()
    (state,) = optimizer.state.values()
    assert state["state1"].is_cpu and state["state2"].is_cpu and state["step"] == 4


@pytest.mark.parametrize("order", ["bitsandbytes, rekindle", "rekindle, bitsandbytes"])
def test_the_order_of_imports_does_not_matter(order):
    run_python("-c", f"import {order}; assert 'gpu' in bitsandbytes.supported_torch_devices")


def test_a_release_without_backends_still_imports(tmp_path):
    (tmp_path / "bitsandbytes.py").write_text("__version__ = '0.45.5'")
    script = f"import sys, rekindle; sys.path.insert(0, {str(tmp_path)!r}); import bitsandbytes as bnb"
    assert run_python("-c", f"{script}; print(bnb.__version__)").stdout == "0.45.5\n"


def test_the_entry_point_imports_no_rekindle_unasked():
    points = [
        it for it in importlib.metadata.entry_points(group="bitsandbytes.backends") if it.name == "rekindle"
    ]
    if not points:
        pytest.skip("this build was not installed by pip")
    assert points[0].load()() is None
    run_python("-c", "import bitsandbytes, sys; assert 'rekindle' not in sys.modules")


@pytest.mark.weights
@pytest.mark.one_in(4)
@pytest.mark.parametrize(("task", "limit"), [("generate", "6GiB"), ("train", "8GiB")])
def test_a_llama_of_seven_billion_weights_fits_a_small_card(task, limit, request):
    pytest.importorskip("peft")
    card = torch.gpu.get_device_properties()
    is_full = request.config.getoption("--models") != "small" and not card.is_cpu and card.total_memory > 9e9
    script = Path(__file__).with_name("seven_billion.py")
    print(run_python(script, task, "full" if is_full else "small", REKINDLE_MEMORY_LIMIT=limit).stdout)
