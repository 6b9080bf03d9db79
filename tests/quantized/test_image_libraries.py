"""GGUF weights in diffusers, and in a stand-in with the names of ComfyUI-GGUF, which is no package."""

import importlib
import textwrap

import gguf
import pytest
import torch

import rekindle
from quantized.files import write_gguf
from quantized.weights import assert_product, random_weights
from support import assert_same, gradients


def count_launches(function):
    before = rekindle.counters()["launches"]
    return function(), rekindle.counters()["launches"] - before


def test_diffusers_runs_a_file_packed_with_a_lora(tmp_path):
    peft = pytest.importorskip("peft")
    diffusers = pytest.importorskip("diffusers", "0.36", "it must read a file that has its own names")
    sizes = {
        "attention_head_dim": 16,
        "num_attention_heads": 2,
        "axes_dims_rope": (4, 6, 6),
        "in_channels": 32,
    }
    sizes |= {"num_layers": 1, "num_single_layers": 1, "joint_attention_dim": 32, "pooled_projection_dim": 32}
    dense = diffusers.FluxTransformer2DModel(**sizes)
    dense.save_config(tmp_path)
    shapes = {name: list(weight.shape) for name, weight in dense.state_dict().items()}
    file = write_gguf(tmp_path / "flux.gguf", "flux", shapes)
    for tensor in gguf.GGUFReader(file).tensors:
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        dense.state_dict()[tensor.name].copy_(torch.tensor(values))
    options = {
        "quantization_config": diffusers.GGUFQuantizationConfig(torch.float32),
        "config": str(tmp_path),
    }
    packed = type(dense).from_single_file(file, **options)
    time = torch.rand(1) / 1000  # sines of 1000 times a larger one would magnify the last bit of exp
    inputs = [torch.randn(1, 20, 32), torch.randn(1, 3, 32), torch.randn(1, 32), time]
    inputs += [torch.zeros(20, 3), torch.zeros(3, 3)]
    results = []
    for model, device in ((packed, "gpu"), (dense, "cpu")):
        torch.manual_seed(0)
        model.add_adapter(peft.LoraConfig(r=2, target_modules=["to_q", "proj_mlp"], init_lora_weights=False))
        sample = model.to(device)(*(x.to(device) for x in inputs)).sample
        results.append(
            [sample, gradients(sample, [it for name, it in model.named_parameters() if "lora" in name])]
        )
    assert_same(*results)
    assert packed.proj_out.weight.dtype == torch.uint8 and packed.proj_out.weight.is_gpu


@pytest.mark.every_release
def test_diffusers_multiplies_and_widens_in_one_launch_each():
    utils = pytest.importorskip("diffusers.quantizers.gguf.utils")
    (matrix, values), x = random_weights("Q5_K", 6, 256), torch.randn(2, 256)
    layer, given = utils.GGUFLinear(256, 6, compute_dtype=torch.float32), x.gpu()
    layer.weight = utils.GGUFParameter(matrix.data.gpu(), quant_type=utils.gguf.GGMLQuantizationType.Q5_K)
    product, launches = count_launches(lambda: layer(given))
    assert_product(product, x, values.t())
    wide, more = count_launches(lambda: utils.dequantize_gguf_tensor(layer.weight))
    assert torch.equal(wide.cpu(), values.half()) and (launches, more) == (1, 1)


COMFY = {
    "__init__": "from . import ops, loader",
    "loader": "",
    "dequant": """
        import gguf
        TORCH_COMPATIBLE_QTYPES = ()
        dequantize_functions = {gguf.GGMLQuantizationType.Q4_K: None}
        """,
    "ops": """
        import torch
        from .dequant import dequantize_functions

        class GGMLTensor(torch.Tensor):
            shape = property(lambda self: vars(self).get("tensor_shape", self.size()))

        class GGMLOps:
            class Linear:
                bias = None

                def forward_ggml_cast_weights(self, x):
                    blocks = self.weight.to(x.device).reshape(-1, 144)
                    wide = dequantize_functions[self.weight.tensor_type](blocks, 256, 144, x.dtype)
                    return x @ (wide.reshape(self.weight.shape) + sum(self.weight.patches)).t()
        """,
}


def test_comfyui_gguf_streams_its_weights_and_widens_those_with_a_lora(tmp_path, monkeypatch):
    (package := tmp_path / "some_x_folder").mkdir()
    for name, source in COMFY.items():
        (package / f"{name}.py").write_text(textwrap.dedent(source))
    monkeypatch.syspath_prepend(tmp_path)
    ops = importlib.import_module(package.name).ops
    (matrix, values), x = random_weights("Q4_K", 6, 512), torch.randn(2, 512)
    layer, given = ops.GGMLOps.Linear(), x.gpu()
    # On the host, as when memory is short. Its converter may also have given the blocks another shape.
    for data, patches, is_direct in [
        (matrix.data, [], True),
        (matrix.data, [1], False),
        (matrix.data.view(12, -1), [], True),
    ]:
        layer.weight = data.as_subclass(ops.GGMLTensor)
        vars(layer.weight).update(
            tensor_type=next(iter(ops.dequantize_functions)), tensor_shape=(6, 512), patches=patches
        )
        product, launches = count_launches(lambda: layer.forward_ggml_cast_weights(given))
        assert_product(product, x, (values + sum(patches)).t())
        assert (launches == 1) == is_direct
