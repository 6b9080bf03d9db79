"""Where channels-last convolutions are faster, a compiled network uses them, and its caller cannot tell."""

import copy

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

from rekindle import _C, _compiler
from support import assert_same, gradients, sample, tensors_in

CONVOLUTIONS = (torch.ops.aten.convolution.default, torch.ops.aten.convolution_backward.default)


@pytest.fixture
def graphs(monkeypatch):
    """Those that get compiled, on a device that prefers channels-last."""
    seen, compile_stages = [], _compiler.compile_stages
    monkeypatch.setattr(_C, "suits_channels_last", lambda *_: True)
    monkeypatch.setattr(
        _compiler,
        "compile_stages",
        lambda graph, **options: compile_stages(seen.append(graph) or graph, **options),
    )
    return seen


def operands_of_convolutions(graphs):
    nodes = [node for graph in graphs for node in graph.graph.nodes if node.target in CONVOLUTIONS]
    examples = [given.meta["val"] for node in nodes for given in node.all_input_nodes]
    return [example for example in examples if example.dim() == 4]


def assert_as_in_eager_mode(model, x):
    def run(model, wrap):
        source = x.gpu().requires_grad_()
        results = tensors_in(wrap(model)(source))
        return results + gradients(results, [source, *model.parameters()]) + list(model.buffers())

    expected = run(copy.deepcopy(model).gpu(), lambda model: model)
    actual = run(model.gpu(), lambda model: torch.compile(model, fullgraph=True))
    assert_same(actual, [tensor.cpu() for tensor in expected])
    assert [tensor.is_contiguous() for tensor in actual] == [tensor.is_contiguous() for tensor in expected]


def residual_network():
    block = torchvision.models.resnet.BasicBlock
    stem = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*stem, block(8, 8), block(8, 8), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def test_both_passes_run_channels_last_with_no_copy_between_the_layers(graphs):
    assert_as_in_eager_mode(residual_network(), sample(2, 3, 12, 12))
    operands = operands_of_convolutions(graphs)
    assert len(operands) == 5 * (2 + 3)
    assert all(operand.is_contiguous(memory_format=torch.channels_last) for operand in operands)
    copies = [node for node in graphs[0].graph.nodes if node.target is torch.ops.aten.clone.default]
    assert [node.args[0].op for node in copies if node.meta["val"].dim() == 4] == ["placeholder"] * 6


class Awkward(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 4, 3), nn.ConvTranspose2d(8, 4, 2)

    def forward(self, x):
        hidden = self.first(x).tanh()
        last = self.second(torch.cat([hidden, hidden.mT * 2], 1))
        return (
            hidden,
            hidden.detach(),
            hidden[:, 1],
            last.view(2, -1),
            F.pixel_shuffle(last, 2),
            last.softmax(1),
        )


@pytest.mark.slow
def test_views_outputs_and_other_operators_get_the_traced_order(graphs):
    assert_as_in_eager_mode(Awkward(), sample(2, 3, 7, 7))
    assert not any(operand.is_contiguous() for operand in operands_of_convolutions(graphs))


def test_outputs_share_memory_as_in_eager_mode(graphs):
    with torch.no_grad():
        whole, detached, part, *_ = torch.compile(Awkward().gpu())(sample(2, 3, 7, 7).gpu())
    whole.zero_()
    assert not detached.any()
    assert not part.any()
    assert not any(operand.is_contiguous() for operand in operands_of_convolutions(graphs))


def test_a_depthwise_network_keeps_its_order(graphs):
    layers = [nn.Conv2d(4, 4, 3, groups=groups) for groups in (1, 4, 1, 4)]
    with torch.no_grad():
        torch.compile(nn.Sequential(*layers).gpu())(sample(2, 4, 12, 12).gpu())
    assert all(operand.is_contiguous() for operand in operands_of_convolutions(graphs))
