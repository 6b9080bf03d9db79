"""PyTorch's samples in each sparse layout, on the device against the CPU."""

import warnings

import pytest
import torch
from torch.utils import _pytree as pytree

from operators.entries import ENTRIES
from operators.sparse_samples import BSC, BSR, COO, CSC, CSR
from support import assert_same, tensors_in
from support.releases import needs_later_torch

pytestmark = [needs_later_torch, pytest.mark.one_in(6)]

LAYOUTS = {"coo": COO, "csr": CSR, "csc": CSC, "bsr": BSR, "bsc": BSC}
HAS_SAMPLES = hasattr(ENTRIES[0], "supports_sparse_layout")
CASES = {
    f"{op.full_name}-{name}": (op, layout)
    for op in ENTRIES
    for name, layout in LAYOUTS.items()
    if HAS_SAMPLES and op.supports_sparse_layout(layout) and op.supports_dtype(torch.float32, "cpu")
}


def sparse_samples(op, layout):
    """The entry's own, or else its dense ones with the input converted."""
    try:
        return list(op.sample_inputs_sparse(layout, "cpu", torch.float32))
    except (AttributeError, NotImplementedError, TypeError, pytest.skip.Exception):
        samples = list(op.sample_inputs_func(op, "cpu", torch.float32, False))
    blocks = (1, 1) if layout in (BSR, BSC) else None
    for given in samples:
        is_dense = getattr(given.input, "layout", None) == torch.strided
        if is_dense and (layout == COO or given.input.dim() == 2):
            given.input = given.input.to_sparse(layout=layout, blocksize=blocks)
    return [given for given in samples if getattr(given.input, "layout", None) == layout]


def outcome(op, given, device):
    def moved(leaf):
        if torch.is_tensor(leaf):
            return leaf.detach().to(device, copy=True)
        return (
            device if isinstance(leaf, str | torch.device) and str(leaf).startswith(("cpu", "cuda")) else leaf
        )

    first, rest, options = pytree.tree_map(moved, (given.input, given.args, given.kwargs))
    results = tensors_in(op(first, *rest, **options))
    values = [result.cpu().to_dense() for result in results]
    is_arbitrary = "empty" in op.name or "rand" in op.name
    return [(it.layout, it.dtype, *it.shape) for it in results], [] if is_arbitrary else values


def compared_samples(op, layout, device):
    """Raises for the first sample that the CPU takes and the device gets wrong."""
    compared = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for given in sparse_samples(op, layout):
            try:
                expected = outcome(op, given, "cpu")
            except (RuntimeError, ValueError, TypeError, IndexError, AssertionError):
                continue
            assert_same(outcome(op, given, device), expected)
            compared += 1
    return compared


@pytest.mark.parametrize("case", CASES)
def test_matches_the_cpu(case):
    if not compared_samples(*CASES[case], "gpu"):
        pytest.skip("the CPU takes no sample")
