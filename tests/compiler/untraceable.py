"""What torch itself cannot trace, on any device. Any other error of tracing fails the tests."""

import re
from dataclasses import dataclass

import torch


@dataclass
class Refusal:
    error: str  # a regular expression for the start of the exception's type and message
    names: str
    before: str = "99"  # a release of torch that is known to trace them


VALUE_FROM_DATA = r"DataDependentOutputException: aten\.(allclose|equal)\."
SIZE_FROM_DATA = r"DynamicOutputShapeException: aten\."
BRANCH_ON_DATA = "GuardOnDataDependentSymNode"
NO_SUCH_VIEW = "ValueError: Cannot view a tensor|RuntimeError: view size is not compatible"

# Entries of OpInfo.
ENTRIES = [
    Refusal(VALUE_FROM_DATA, "allclose corrcoef cov equal"),
    Refusal(SIZE_FROM_DATA, "linalg.lstsq linalg.lstsq.grad_oriented nn.functional.ctc_loss"),
    Refusal(SIZE_FROM_DATA, "combinations masked_select unique unique_consecutive", before="2.11"),
    Refusal(BRANCH_ON_DATA, "nn.functional.gaussian_nll_loss"),
    Refusal(BRANCH_ON_DATA, "narrow", before="2.11"),
    Refusal("RuntimeError: The tensor has a non-zero number of elements, but its data", "tensor_split"),
    Refusal(NO_SUCH_VIEW, "view_copy", before="2.16"),
    Refusal(NO_SUCH_VIEW, "_chunk_cat", before="2.11"),
    # Eager mode refuses these orders of memory too.
    Refusal(NO_SUCH_VIEW, "view view_as"),
    Refusal("RuntimeError: Tensor must have a last dimension with stride 1", "view_as_complex"),
]

# Single operators of ATen.
OPERATORS = [
    Refusal(VALUE_FROM_DATA, "allclose equal"),
    Refusal(SIZE_FROM_DATA, "_ctc_loss.Tensor linalg_lstsq"),
    Refusal(SIZE_FROM_DATA, "_unique2 masked_select unique_consecutive unique_dim", before="2.11"),
    Refusal(BRANCH_ON_DATA, "index.Tensor", before="2.11"),
    Refusal(NO_SUCH_VIEW, "view_copy", before="2.16"),
    # Torch has no rule for it, and so runs the kernel with lengths of zero.
    Refusal("RuntimeError: ctc_loss: the gradient or the saved tensors", "_ctc_loss_backward.Tensor"),
]


def is_listed(refusals, name, error):
    return any(
        name in refusal.names.split()
        and torch.__version__ < refusal.before
        and re.match(refusal.error, f"{type(error).__name__}: {error}")
        for refusal in refusals
    )
