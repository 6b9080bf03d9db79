"""A PackedTensor gives what the widened tensor does, whatever is done with it."""

import gguf
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

from quantized.weights import gguf_blocks
from support import assert_same
from support.releases import needs_later_torch


def tangent(w, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(F.linear(forward_ad.make_dual(x, x.flip(0)), w)).tangent


def second_gradient(w, x):
    (first,) = torch.autograd.grad(F.linear(x.requires_grad_(), w).square().sum(), x, create_graph=True)
    return torch.autograd.grad(first.square().sum(), x)


USES = {
    "tangent": tangent,
    "second_gradient": second_gradient,
    "jvp": lambda w, x: torch.func.jvp(lambda y: F.linear(y, w) @ w, (x,), (x.flip(0),)),
    "grad": lambda w, x: torch.func.grad(lambda y: F.linear(y, w).square().sum())(x),
    "vmap": lambda w, x: torch.vmap(lambda y: F.linear(y, w))(x),
    "broadcast_bias": lambda w, x: [F.linear(x, w, bias) for bias in (x, x[0, 0], x[0, :1])],
    "some_rows": lambda w, x: [F.linear(x, rows) for rows in (w[::2], w.chunk(2)[1], w[[-1, 2]])],
    "some_columns": lambda w, x: [F.linear(x[:, :32], w[:, 32:]), w[:, 3] + 0],
    "other_products": lambda w, x: [w @ w, w @ x[0], x[0] @ w, torch.einsum("bi,oi->bo", x, w)],
}


@needs_later_torch  # as do the releases of transformers that make one
@pytest.mark.one_in(1)
@pytest.mark.parametrize("use", USES)
def test_a_use_equals_that_of_the_widened_tensor(use):
    from rekindle._quantized.tensor import PackedTensor

    blocks, x = gguf_blocks("Q4_0", 64, 64, spread=0.1), torch.randn(3, 64)
    packed = PackedTensor(torch.from_numpy(blocks).gpu(), "Q4_0", 64, torch.float32)
    dense = torch.from_numpy(gguf.dequantize(blocks, gguf.GGMLQuantizationType.Q4_0))
    assert_same(USES[use](packed, x.gpu()), USES[use](dense, x))
