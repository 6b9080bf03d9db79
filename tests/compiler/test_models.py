"""Whole models compile as one graph, and match eager mode. `--models` chooses their size."""

import copy

import pytest
import torch

from models.test_architectures import GPT2, VIT, assert_near, tokens
from support.releases import later_only

torchvision = pytest.importorskip("torchvision")


def images(small, large):
    return lambda weights: (small if weights == "small" else large)().train(), lambda _: torch.randn(
        4, 3, 64, 64
    )


def small_resnet():
    return torchvision.models.ResNet(torchvision.models.resnet.Bottleneck, [2, 1, 1, 1], width_per_group=8)


def mobilenet(**options):
    return lambda: torchvision.models.mobilenet_v2(dropout=0, **options)


MODELS = {
    "gpt2": later_only(GPT2.make, lambda _: tokens(2, 13)),
    "resnet50": images(small_resnet, torchvision.models.resnet50),
    "mobilenet": images(mobilenet(inverted_residual_setting=[[1, 16, 1, 2], [6, 24, 2, 2]]), mobilenet()),
    "vit": (VIT.make, lambda model: torch.randn(1, 3, *[model.config.image_size] * 2)),
}


@pytest.mark.large
@pytest.mark.weights
@pytest.mark.one_in(4)
@pytest.mark.parametrize(("make", "make_input"), MODELS.values(), ids=MODELS)
def test_outputs_gradients_and_statistics_match_eager_mode(make, make_input, request):
    model = make(request.config.getoption("--models")).gpu()
    twin, x = copy.deepcopy(model), make_input(model).gpu()
    is_whole = (
        model.training or torch.__version__ >= "2.11"
    )  # earlier releases cannot trace transformers whole
    outputs = torch.compile(twin, fullgraph=is_whole)(x), model(x)
    actual, expected = (getattr(output, "logits", output) for output in outputs)
    assert_near([actual], [expected.cpu()], 1e-3)
    seed = torch.randn_like(expected)
    actual.backward(seed)
    expected.backward(seed)
    # A rounding can move a ReLU's input across zero, and training norms spread that over a small batch.
    tolerance = 5e-2 if model.training else 1e-3
    assert_near([p.grad for p in twin.parameters()], [p.grad for p in model.parameters()], tolerance)
    if model.training:
        assert_near(list(twin.buffers()), list(model.buffers()), 1e-4)
