"""Over OpInfo: tracing predicts each operator's strides, and the compiler's own nodes match eager kernels."""

import copy
import itertools
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils import _pytree as pytree

from compiler import untraceable
from operators.entries import ENTRIES, on_device, on_host, samples_of
from operators.expectations import expected_failure
from operators.test_opinfo import has_arbitrary_values
from rekindle._compiler.decompositions import DECOMPOSITIONS
from rekindle._compiler.stages import compile_stages
from rekindle._wrappers.tracing import resizes_kept_whole
from support import assert_same, channels_last, column_major, tensors_in
from support.releases import needs_later_torch

WORKING = [
    op
    for op in ENTRIES
    if op.supports_dtype(torch.float32, "cpu")
    and not expected_failure(f"{op.full_name}-float32")
    and "sparse" not in op.name  # such tensors have no strides to compare
]

# Dynamo leaves resize_as_ to eager mode. Torch 2.7 may trace a stack of size-1 dimensions as channels-last.
ANY_STRIDES = {"resize_as_", "stack"} if torch.__version__ < "2.8" else {"resize_as_"}


def layouts(results):
    return [
        [stride for size, stride in zip(t.shape, t.stride(), strict=True) if size > 1 and t.numel()]
        for t in tensors_in(results)
    ]


def reordered(leaf):
    """The same values with the second dimension innermost."""
    if not isinstance(leaf, torch.Tensor) or leaf.dim() < 2:
        return leaf
    return column_major(leaf) if leaf.dim() == 2 else channels_last(leaf)


def check_sample(op, sample):
    leaves, structure = pytree.tree_flatten(sample)

    def function(*tensors):
        given = iter(tensors)
        filled = [next(given) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
        first, rest, options = pytree.tree_unflatten(filled, structure)
        return tensors_in(op(first, *rest, **options))

    inputs = tensors_in(leaves)
    try:
        with resizes_kept_whole():
            traced = make_fx(torch.func.functionalize(function), DECOMPOSITIONS, "fake")(*inputs)
    except Exception as error:
        if untraceable.is_listed(untraceable.ENTRIES, op.full_name, error):
            return
        raise
    actual = compile_stages(traced)(copy.deepcopy(inputs))
    expected = function(*inputs)
    draws = "dropout_p" in sample[2] or any(word in op.name for word in ("attention", "lowrank"))
    if not has_arbitrary_values(op) and not draws:
        assert_same(actual, [tensor.cpu() for tensor in expected])
    *_, output = traced.graph.nodes
    examples = [node.meta["val"] for node in output.args[0]]
    is_static = all(isinstance(size, int) for example in examples for size in example.shape)
    if is_static and op.full_name not in ANY_STRIDES:
        assert layouts(examples) == layouts(expected)


@needs_later_torch
@pytest.mark.parametrize("width", [8, 4, 16])
def test_traced_attention_has_the_order_of_its_query(width):
    key, value = (torch.randn(2, 3, 6, size, device="gpu") for size in (8, width))
    packed = torch.randn(2, 5, 3, 24, device="gpu").transpose(1, 2)[..., :8]
    for query in (packed, packed.contiguous(), packed.clone(), packed[:1].expand(2, -1, -1, -1)):
        traced = make_fx(lambda *given: F.scaled_dot_product_attention(*given), None, "fake")(
            query, key, value
        )
        *_, output = traced.graph.nodes
        assert output.args[0].meta["val"].stride() == traced(query, key, value).stride()


@pytest.mark.one_in(24)
@pytest.mark.parametrize("op", WORKING, ids=lambda op: op.full_name)
def test_traced_and_eager_agree(op):
    samples = list(itertools.islice(samples_of(op, torch.float32), 40))
    largest = max(samples, key=lambda given: sum(t.dim() for t in tensors_in(given.input)))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        check_sample(op, on_device(op, on_host(samples[-1])))
        if "as_strided" not in op.name:
            check_sample(op, on_device(op, pytree.tree_map(reordered, on_host(largest))))
