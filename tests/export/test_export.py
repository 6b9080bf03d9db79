"""rekindle.export and rekindle.load, as their callers see them."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.utils import _pytree as pytree

import rekindle
from export.files import export_function, read
from support import assert_same, run_script
from support.releases import needs_later_torch

pytestmark = needs_later_torch


class Nested(nn.Module):
    def forward(self, image, extras, doubles=False):
        total = image + extras["shift"] - extras["lower"]
        return {"total": total * 2 if doubles else total, "parts": (image[0], None, image.sum())}


class Joined(nn.Module):
    def forward(self, input1, input2):
        return torch.cat([input1, input2], 1)


def test_nested_arguments_are_matched_by_name(path):
    image, shift, lower = torch.randn(3, 2, 4)
    rekindle.export(Nested(), (image, {"shift": shift, "lower": lower}, True), path)
    loaded = rekindle.load(path)
    assert loaded.output_names == ["total", "parts.0", "parts.2"]
    result = loaded(image.gpu(), {"lower": lower, "shift": shift})
    assert_same(result["total"], (image + shift - lower) * 2)
    assert_same(result["parts"][2], image.sum())
    for arguments in ((image,), (image, {"shift": shift}), (image, {"shift": shift, "lower": lower}, False)):
        with pytest.raises(TypeError, match="takes the tensors image, extras_shift, extras_lower"):
            loaded(*arguments)


class Masked(nn.Module):
    def forward(self, tokens, mask=None, shift=None, **others):
        return tokens - 2 * shift + 4 * others["last"]


def test_inputs_are_in_the_order_of_forward(path):
    tokens, shift, last = torch.randn(3, 2)
    rekindle.export(Masked(), {"last": last, "shift": shift, "tokens": tokens}, path)
    loaded, expected = rekindle.load(path), tokens - 2 * shift + 4 * last
    assert loaded.input_names == ["tokens", "shift", "last"]
    assert_same([loaded(tokens, shift, last), loaded(tokens, last=last, shift=shift)], [expected] * 2)


def test_an_argument_that_was_none_may_keep_its_place(path):
    x, y = torch.randn(2, 3)
    export_function(path, lambda x, _, y: x - y, (x, None, y))
    loaded = rekindle.load(path)
    assert_same([loaded(x, None, y), loaded(x, y)], [x - y] * 2)
    with pytest.raises(TypeError, match="takes the tensors"):
        loaded(x, y, None)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x, None),
        lambda x: (None, (), x + 1, {}, (None,), x + 2),
        lambda x: {"b": None, "a": {1: x, 0: -x}, 0: {0: x}, "loss": 0.0, "more": (True, 3, "text")},
    ],
)
def test_the_result_has_the_models_nest(path, function):
    export_function(path, function, (x := torch.randn(2),))
    result = rekindle.load(path)(x)
    assert repr(pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, result)) == repr(function(x))


def test_an_input_that_the_model_changes_is_changed(path):
    export_function(path, lambda x, y: y.relu_() + x, (torch.ones(2), torch.ones(2)))
    loaded, (x, y) = rekindle.load(path), torch.tensor([[1.0, 1.0], [-1.0, 2.0]])
    assert loaded(x, y).tolist() == [1, 3]
    assert (x.tolist(), y.tolist()) == ([1, 1], [0, 2])
    with pytest.raises(ValueError, match="may share its memory"):
        loaded(y, y)


def test_a_wrong_input_is_told_the_expected_and_the_given(path):
    batch = Dim("batch", max=8)
    shapes = {"input1": {0: batch}, "input2": {0: batch}}
    inputs = {"input1": torch.randn(2, 3), "input2": torch.randn(2, 4)}
    rekindle.export(Joined(), inputs, path, dynamic_shapes=shapes)
    loaded = rekindle.load(path)
    assert loaded(torch.ones(1, 3), input2=torch.ones(1, 4)).shape == (1, 7)
    for first, second, message in [
        (
            torch.ones(2, 5),
            torch.ones(2, 4),
            r"'input1' must be float32 \[input1.0, 3\], but is float32 \[2, 5\]",
        ),
        (torch.ones(2, 3).long(), torch.ones(2, 4), r"must be float32 .*, but is int64 \[2, 3\]"),
        (
            torch.ones(2, 3),
            torch.ones(3, 4),
            r"'input2' must be .* with input1.0 = 2, but is float32 \[3, 4\]",
        ),
        (
            torch.ones(9, 3),
            torch.ones(9, 4),
            "exported for input1.0 from 1 to 8, but the inputs have input1.0 = 9",
        ),
        (torch.ones(0, 3), torch.ones(0, 4), "not empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            loaded(first, second)


def test_what_the_trace_assumed_of_a_size_is_checked(path):
    export_function(path, lambda x: x + 1 if x.size(0) % 3 == 0 else x - 1, (torch.ones(6),), varying=[[0]])
    loaded = rekindle.load(path)
    assert loaded(torch.ones(9)).tolist() == [2] * 9
    with pytest.raises(ValueError, match=r"exported for eq\(mod"):
        loaded(torch.ones(7))


def test_a_size_may_be_a_multiple_of_a_symbol(path):
    rekindle.export(
        nn.AvgPool1d(4), torch.ones(1, 8), path, dynamic_shapes=({1: 4 * Dim("n", min=2, max=64)},)
    )
    loaded = rekindle.load(path)
    assert loaded(torch.ones(1, 20)).shape == (1, 5)
    with pytest.raises(ValueError, match=r"but is float32 \[1, 21\]"):
        loaded(torch.ones(1, 21))


def test_every_missing_operator_is_listed_and_the_old_file_is_kept(path):
    path.write_bytes(b"old")
    with pytest.raises(rekindle.UnsupportedModelError, match="linalg_eigh") as raised:
        export_function(
            path, lambda x: torch.linalg.eigh(x)[1][x.nonzero()[:, 0]] + torch.rand(3), (torch.eye(3),)
        )
    assert [name.split(".")[1] for name in raised.value.operators] == ["_linalg_eigh", "nonzero", "rand"]
    assert [(file.name, file.read_bytes()) for file in path.parent.iterdir()] == [("model.rkm", b"old")]


def test_a_model_that_is_training_is_refused(path):
    with pytest.raises(rekindle.UnsupportedModelError, match=r"running_mean.*model.eval\(\)"):
        rekindle.export(nn.BatchNorm1d(3), torch.randn(4, 3), path)


def test_float16_weights_halve_the_file_and_spare_what_would_overflow(path):
    first, second, x = nn.Linear(128, 128), nn.Linear(128, 2), torch.randn(3, 128)
    second.weight.data[0, 0] = 1e6
    model = nn.Sequential(first, second)
    rekindle.export(model, x, path, weights=torch.float16)
    assert {name: tensor.dtype for name, tensor in read(path)[1].items() if "weight" in name} == {
        "self.0.weight": torch.float16,
        "self.1.weight": torch.float32,
    }
    first.weight.data = first.weight.data.half().float()
    assert_same(rekindle.load(path)(x), model(x).detach())


def test_a_model_on_the_device_is_exported_and_stays_there(path):
    model, x = nn.Linear(3, 2).half().gpu(), torch.randn(4, 3).half().gpu()
    rekindle.export(model, x, path)
    assert_same(rekindle.load(path, "gpu:0")(x), model(x).detach().cpu())


def test_export_needs_no_gpu(path):
    script = f"""
        assert not torch.gpu.is_available()
        rekindle.export(torch.nn.Conv2d(1, 2, 3), torch.ones(1, 1, 5, 5), {str(path)!r})
    """
    run_script(script, REKINDLE_VISIBLE_DEVICES="")
    assert rekindle.load(path)(torch.ones(1, 1, 5, 5)).shape == (1, 2, 3, 3)


def test_threads_and_streams_share_one_model(path):
    layers = nn.Sequential(nn.Linear(8, 32), nn.Softmax(1), nn.Linear(32, 4))
    model = export_function(path, lambda x, network: network(x), (torch.randn(2, 8),), layers, varying=[[0]])
    loaded, batches = rekindle.load(path), [torch.randn(2 + i % 3, 8) for i in range(60)]

    def run(place):
        with torch.gpu.stream(torch.gpu.Stream() if place % 2 else None):
            return loaded(batches[place]).cpu()

    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(run, range(60))), [model(batch).detach() for batch in batches])
