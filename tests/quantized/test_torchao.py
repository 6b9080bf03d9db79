"""torchao's int8 and int4 weights."""

import copy

import pytest
import torch

from quantized.weights import assert_product, pairs_of
from support import assert_same, run_python, run_script

quantization = pytest.importorskip("torchao.quantization")


@pytest.mark.parametrize("config", ["Int8WeightOnlyConfig", "Int8DynamicActivationInt8WeightConfig"])
def test_int8_layers_equal_the_cpus_eager_and_compiled(config):
    on_cpu = torch.nn.Sequential(torch.nn.Linear(64, 40))
    model, x = copy.deepcopy(on_cpu).gpu(), torch.randn(20, 64)
    for each in (model, on_cpu):
        quantization.quantize_(each, getattr(quantization, config)())
    with torch.no_grad():
        assert_same([model(x.gpu()), torch.compile(model)(x.gpu())], [on_cpu(x)] * 2)


def test_int8_weights_with_scales_by_row():
    x, codes, scales = (
        torch.randn(3, 96).half(),
        torch.randint(-128, 128, (7, 96)).char(),
        torch.rand(7).half(),
    )
    product = torch._weight_int8pack_mm(x.gpu(), codes.gpu(), scales.gpu())
    assert_product(product, x, (codes.float() * scales[:, None]).t())


def test_int4_weights_are_refused_by_torchaos_check_and_run_past_it():
    """It asks for a card of capability 8.0, which the kernels do not need."""
    run_script(
        """
        from unittest import mock
        rekindle.as_cuda()
        from torchao.quantization import Int4WeightOnlyConfig, quantize_

        model = torch.nn.Sequential(torch.nn.Linear(256, 20)).to("cuda", torch.bfloat16)
        x = torch.randn(3, 256).to("cuda", torch.bfloat16)
        dense = model(x).float()
        with mock.patch("torch.cuda.get_device_capability", lambda *device: (8, 0)):
            quantize_(model, Int4WeightOnlyConfig(32, int4_packing_format="tile_packed_to_4d"))
        with torch.no_grad():
            assert 0 < (model(x) - dense).norm() < 0.12 * dense.norm()  # the error of four bits
            torch.testing.assert_close(torch.compile(model)(x), model(x), rtol=2e-2, atol=2e-2)
        """
    )


@pytest.mark.parametrize("tiles", [2, 4, 8])
def test_int4_tiles_are_laid_out_as_by_torch_cuda(tmp_path, tiles):
    if not torch.backends.cuda.is_built() or torch.gpu.get_device_properties().is_cpu:
        pytest.skip("torch.cuda serves no GPU here")
    pairs, file = pairs_of(torch.randint(16, (24, 256))).view(24, 128), tmp_path / "pairs.pt"
    torch.save(pairs, file)
    theirs = f"""
import sys, torch
if torch.cuda.is_available() and torch.cuda.get_device_capability() >= (8, 0):
    print(torch._convert_weight_to_int4pack(torch.load(sys.argv[1]).cuda(), {tiles}).tolist())"""
    if not (expected := run_python("-c", theirs, file).stdout.strip()):
        pytest.skip("torch.cuda has no int4 kernels for this card")
    assert str(torch._convert_weight_to_int4pack(pairs.gpu(), tiles).tolist()) == expected
