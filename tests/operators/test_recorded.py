"""Over OpInfo: a replay gives eager mode's results and gradients, or the capture says why it cannot."""

import itertools

import pytest
import torch

from operators.entries import ENTRIES, on_device, on_host, samples_of
from operators.expectations import expected_failure
from operators.test_opinfo import WITH_LARGE_SAMPLES
from support import assert_same, tensors_in

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.one_in(20)]

CASES = [
    op
    for op in ENTRIES
    if op.supports_dtype(torch.float32, "cpu")
    and not expected_failure(f"{op.full_name}-float32")
    and op.name not in (*WITH_LARGE_SAMPLES, "resize_", "resize_as_")
    and "empty" not in op.name
]
# What a training step is made of must never be refused.
ESSENTIAL = """
    addmm bmm cat cumsum gather index_add index_select matmul mean scatter_add softmax sort sum topk where
    nn.functional.batch_norm nn.functional.conv2d nn.functional.cross_entropy nn.functional.embedding
    nn.functional.gelu nn.functional.group_norm nn.functional.interpolate.bilinear nn.functional.layer_norm
    nn.functional.max_pool2d nn.functional.pad.reflect
"""


@pytest.mark.parametrize("op", CASES, ids=lambda op: op.full_name)
def test_a_replay_matches_eager_mode(op):
    has_gradient = op.supports_autograd and torch.float32 in op.supported_backward_dtypes("cpu")
    given = list(itertools.islice(samples_of(op, torch.float32, has_gradient), 4))[-1]

    def work(first, rest, options):
        results = tensors_in(op(first, *rest, **options))
        leaves = [tensor for tensor in tensors_in((first, rest)) if tensor.requires_grad]
        if outputs := [it for it in results if it.requires_grad]:
            seeds = [it.detach().clone() for it in outputs]
            results += tensors_in(torch.autograd.grad(outputs, leaves, seeds, allow_unused=True))
        return results

    try:
        expected = [it.detach().cpu() for it in work(*on_device(op, on_host(given)))]
    except RuntimeError as error:
        pytest.skip(f"eager mode refuses the sample: {error}")
    moved, graph = on_device(op, on_host(given)), torch.gpu.CUDAGraph()
    try:
        with torch.gpu.graph(graph):
            results = work(*moved)
    except RuntimeError as error:
        assert "cannot be recorded" in str(error) and op.full_name not in ESSENTIAL.split()
        pytest.skip(str(error))
    graph.replay()
    assert_same([it.detach() for it in results], expected)
