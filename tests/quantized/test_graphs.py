"""Packed weights under torch.compile and in model files."""

import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import rekindle
from compiler.checks import launches
from export.files import runner
from quantized.files import language_model
from quantized.weights import gguf_blocks
from support import assert_same, gradients
from support.releases import later_only, needs_later_torch

ROWS, COLUMNS = 192, 256


class Cast(torch.nn.Module):
    """As ComfyUI and diffusers keep a weight narrow."""

    def __init__(self, dtype):
        super().__init__()
        self.register_buffer("weight", (torch.randn(ROWS, COLUMNS) * 3).to(dtype))
        self.register_buffer("bias", torch.randn(ROWS))

    def forward(self, x):
        return F.linear(x, self.weight.to(x.dtype), self.bias)


def of_diffusers():
    utils = pytest.importorskip("diffusers.quantizers.gguf.utils")
    layer = utils.GGUFLinear(COLUMNS, ROWS, bias=True, compute_dtype=torch.float32)
    blocks = torch.from_numpy(gguf_blocks("Q4_K", ROWS, COLUMNS, spread=0.1))
    layer.weight = utils.GGUFParameter(blocks, quant_type=utils.gguf.GGMLQuantizationType.Q4_K)
    return layer.gpu()


def of_transformers():
    from rekindle._quantized.tensor import PackedTensor

    layer = torch.nn.Linear(COLUMNS, ROWS)
    blocks = torch.from_numpy(gguf_blocks("Q6_K", ROWS, COLUMNS, spread=0.1))
    layer.weight = torch.nn.Parameter(PackedTensor(blocks, "Q6_K", COLUMNS, torch.float32), False)
    return layer.gpu()


LAYERS = {
    "e4m3": lambda: Cast(torch.float8_e4m3fn).gpu(),
    "e5m2": lambda: Cast(torch.float8_e5m2).gpu(),
    "int8": lambda: Cast(torch.int8).gpu(),
    "diffusers": of_diffusers,
    "transformers": of_transformers,
    "bitsandbytes": lambda: pytest.importorskip("bitsandbytes").nn.LinearNF4(COLUMNS, ROWS).to("gpu"),
}


@pytest.fixture(autouse=True)
def fresh_compiler():
    torch.compiler.reset()


@pytest.mark.parametrize("name", [*list(LAYERS)[:3], *map(later_only, list(LAYERS)[3:])])
def test_a_compiled_layer_is_one_launch_and_has_eager_modes_gradient(name):
    layer = LAYERS[name]()
    # Torch 2.7 cannot trace the weights of diffusers, and leaves that layer to eager mode.
    compiled = torch.compile(layer, fullgraph=name != "diffusers" or torch.__version__ >= "2.8")
    with torch.no_grad():
        assert launches(compiled, torch.randn(2, COLUMNS)) == 1
    for count in (2, 20):
        x = torch.randn(3, count, COLUMNS, device="gpu", requires_grad=True)
        actual, expected = compiled(x), layer(x)
        assert_same([actual, *gradients(actual, x)], [it.cpu() for it in (expected, *gradients(expected, x))])


def test_a_cast_that_rounds_is_not_fused_away():
    weight, x = torch.randn(8, 32, device="gpu"), torch.randn(2, 32, device="gpu")
    narrow = (weight * 3).to(torch.float8_e4m3fn)

    def products(x):
        return x @ narrow.to(torch.float8_e5m2).float().t(), x @ narrow.to(torch.int8).float().t()

    assert_same(torch.compile(products)(x), [it.cpu() for it in products(x)])


@needs_later_torch
@pytest.mark.parametrize("name", LAYERS)
def test_a_file_keeps_the_weights_packed_and_the_runner_runs_it(tmp_path, name):
    layer, path = LAYERS[name](), tmp_path / "layer.rkm"
    batch = {0: torch.export.Dim("batch", max=99)}
    rekindle.export(layer, torch.randn(3, COLUMNS), path, dynamic_shapes=(batch,))
    assert path.stat().st_size < 1.2 * ROWS * COLUMNS
    loaded = rekindle.load(path)
    for count in (1, 40):
        x = torch.randn(count, COLUMNS)
        assert_same(loaded(x), layer(x.gpu()).detach().cpu())
    np.save(tmp_path / "x.npy", x.numpy())
    subprocess.run(
        [runner(), path, "--input", tmp_path / "x.npy", "--output", tmp_path / "y.npy"], check=True
    )
    assert_same(torch.from_numpy(np.load(tmp_path / "y.npy")), loaded(x).cpu())


def test_a_file_holds_eight_bits_of_bitsandbytes_and_does_not_round_the_input(tmp_path):
    layer = (
        pytest.importorskip("bitsandbytes").nn.Linear8bitLt(COLUMNS, ROWS, has_fp16_weights=False).to("gpu")
    )
    x, weight = torch.randn(3, COLUMNS), layer.weight.data * layer.weight.SCB[:, None] / 127
    rekindle.export(layer, x, tmp_path / "layer.rkm")
    assert (tmp_path / "layer.rkm").stat().st_size < 1.2 * ROWS * COLUMNS
    assert_same(rekindle.load(tmp_path / "layer.rkm")(x), F.linear(x, weight.cpu(), layer.bias.cpu()))


@pytest.mark.one_in(3)
def test_a_language_model_compiles_and_exports_from_the_host(tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("transformers.quantizers.quantizer_gguf")
    sizes = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=512, use_cache=False, tie_word_embeddings=True, **sizes)
    load, tokens = language_model(tmp_path, "llama", config), torch.arange(5)[None]
    model, expected = load(), load(device_map="cpu")(tokens).logits
    rekindle.export(model, tokens, tmp_path / "model.rkm")
    assert (tmp_path / "model.rkm").stat().st_size < model.num_parameters()
    assert_same(rekindle.load(tmp_path / "model.rkm")(tokens)["logits"], expected)
    with torch.no_grad():
        assert_same(torch.compile(model.to("gpu"), fullgraph=True)(tokens.gpu()).logits, expected)
