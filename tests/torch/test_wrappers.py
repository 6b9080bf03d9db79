"""The wrappers that `import rekindle` installs. test_as_cuda.py has the rest."""

import importlib
import importlib.machinery
import importlib.util
import sys

import safetensors
import safetensors.torch
import torch

from rekindle._wrappers.patching import after_import
from support import assert_same, run_script
from support.releases import since


def test_an_action_follows_an_import_and_leaves_the_module_its_loader(tmp_path, monkeypatch):
    (tmp_path / "awaited.py").write_text("value = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    seen = []
    after_import("awaited", lambda module: seen.append(module.value))
    assert importlib.util.find_spec("awaited") is not None and not seen
    module = importlib.import_module("awaited")
    after_import("awaited", lambda module: seen.append(module.value + 1))
    assert seen == [1, 2] and isinstance(module.__spec__.loader, importlib.machinery.SourceFileLoader)


def test_safetensors_saves_from_and_loads_onto_the_device(tmp_path):
    weight, path = torch.randn(4, 3), tmp_path / "model.safetensors"
    safetensors.torch.save_file({"weight": weight.gpu()}, path, {"note": "kept"})
    assert safetensors.torch.load_file(path)["weight"].is_cpu
    with safetensors.safe_open(path, framework="pt", device="gpu:0") as file:
        loaded = [safetensors.torch.load_file(path, device="gpu")["weight"], file.get_slice("weight")[1:]]
        assert file.metadata() == {"note": "kept"} and isinstance(file, safetensors.safe_open)
    assert all(tensor.is_gpu for tensor in loaded)
    assert_same(loaded, [weight, weight[1:]])


def test_grad_scaler_needs_no_float64():
    source = """
        from support.releases import IS_TORCH_2_2

        if IS_TORCH_2_2:
            rekindle.as_cuda()
        weight = torch.ones(2, device="gpu", requires_grad=True)
        scaler = torch.cuda.amp.GradScaler() if IS_TORCH_2_2 else torch.amp.GradScaler("gpu")
        scaler.scale(weight).backward(torch.ones(2, device="gpu"))
        optimizer = torch.optim.SGD([weight], lr=0.25, **{} if IS_TORCH_2_2 else {"fused": True})
        scaler.unscale_(optimizer)
        scaler.step(optimizer)
        assert not torch.gpu.get_device_properties().fp64
        assert weight.tolist() == [0.75, 0.75] and weight.grad.tolist() == [1, 1]
    """
    run_script(source, with_support=True, REKINDLE_PROFILE="metal2")


@since("2.16")
def test_the_chunked_loss_sums_half_types_in_float32():
    options = torch.nn.LinearCrossEntropyOptions()
    assert options._adjust(8, 4, 16, torch.float16, torch.device("gpu")).acc_dtype == torch.float32
    assert options._adjust(8, 4, 16, torch.float16, torch.device("meta")).acc_dtype == torch.float16
