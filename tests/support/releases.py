"""Lets one set of tests run on torch 2.2 and on later releases."""

import pytest
import torch
import torch.nn.functional as F

from rekindle._compatibility import IS_TORCH_2_2


def since(release):
    return pytest.mark.skipif(torch.__version__ < release, reason=f"known to work from torch {release}")


needs_later_torch = since("2.7")


def has_rotated_boxes():
    import torchvision  # noqa: F401

    return hasattr(torch.ops.torchvision, "box_iou_rotated")


def attention_backends(*names):
    if IS_TORCH_2_2:
        return torch.backends.cuda.sdp_kernel(
            *(name in names for name in ("FLASH_ATTENTION", "MATH", "EFFICIENT_ATTENTION"))
        )
    from torch.nn.attention import SDPBackend, sdpa_kernel

    return sdpa_kernel([getattr(SDPBackend, name) for name in names])


def grouped_attention(query, key, value, *rest, **options):
    if torch.__version__ < "2.5":
        key, value = (x.repeat_interleave(query.size(1) // x.size(1), 1) for x in (key, value))
    else:
        options["enable_gqa"] = True
    return F.scaled_dot_product_attention(query, key, value, *rest, **options)


def later_only(*values):
    return pytest.param(*values, marks=needs_later_torch)


def define_operator(name, function):
    """An operator of one tensor, whose result tracing takes to be like that tensor."""
    qualified = f"rekindle_tests::{name}"
    torch.library.define(qualified, "(Tensor x) -> Tensor")
    torch.library.impl(qualified, "default", function)
    register = torch.library.impl_abstract if torch.__version__ < "2.4" else torch.library.register_fake
    register(qualified, lambda x: torch.empty_like(x))
    return getattr(torch.ops.rekindle_tests, name)
