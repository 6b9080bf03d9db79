"""Sparse tensors beside their dense forms."""

import pytest
import torch
from torch.utils import _pytree as pytree

from support import assert_same, sample, tensors_in
from support.releases import later_only

COO, CSR, CSC = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
BSR, BSC = torch.sparse_bsr, torch.sparse_bsc
every_layout = pytest.mark.parametrize("layout", [COO, *map(later_only, (CSR, CSC, BSR, BSC))], ids=str)


def thinned(*shape, dtype=torch.float32, share=0.3):
    return sample(*shape, dtype=dtype) * (torch.rand(shape) < share)


def in_layout(dense, layout):
    return dense.to_sparse(layout=layout, blocksize=(2, 3) if layout in (BSR, BSC) else None)


def with_repeats(count, *shape, dense_dims=0):
    indices = torch.stack([torch.randint(size, (count,)) for size in shape[: len(shape) - dense_dims]])
    return torch.sparse_coo_tensor(indices, sample(count, *shape[len(indices) :]), shape)


def densified(nest):
    return pytree.tree_map_only(torch.Tensor, lambda x: x.detach().cpu().to_dense(), nest)


def check_sparse(function, *inputs):
    """Compares the results' layouts and values with the CPU's, and then the gradients'."""
    outcomes = []
    for device in ("gpu", "cpu"):
        moved = [x.detach().to(device, copy=True).requires_grad_(x.requires_grad) for x in inputs]
        results = tensors_in(function(*moved))
        assert all(result.device.type == device for result in results)
        if leaves := [x for x in moved if x.requires_grad]:
            loss = sum(
                (x.to_dense() * torch.arange(x.numel(), device=device).view(x.shape).cos()).sum()
                for x in results
            )
            results += torch.autograd.grad(loss, leaves)
        outcomes.append(([result.layout for result in results], densified(results)))
    assert_same(*outcomes)
