"""An OpInfo sample as a model and its inputs."""

import torch
from torch.utils import _pytree as pytree

from export.files import Function
from operators.entries import HOST_ARGUMENTS, on_host, placed, samples_of
from support import tensors_in


def model_of(op, sample, device):
    """Complex results come as their parts. Tensors that give sizes are constants of the model."""
    leaves, structure = pytree.tree_flatten(placed(sample, device))
    inputs = tensors_in(sample[0] if op.name in HOST_ARGUMENTS else sample)
    inputs = [tensor for tensor in inputs if not tensor.is_complex()]

    def function(*tensors):
        given = dict(zip(map(id, inputs), tensors, strict=True))
        first, rest, options = pytree.tree_unflatten(
            [given.get(id(leaf), leaf) for leaf in leaves], structure
        )
        results = tensors_in(op(first, *rest, **options))
        return [torch.view_as_real(x.resolve_conj()) if x.is_complex() else x for x in results]

    return Function(function), tuple(x.detach().contiguous().clone() for x in inputs)


def full_samples(op):
    """Those without an empty tensor, the one with the most dimensions first."""
    found = []
    for given in samples_of(op, torch.float32):
        sample = on_host(given)
        if any(x.layout != torch.strided or x.numel() == 0 for x in tensors_in(sample)):
            continue
        model, inputs = model_of(op, sample, "cpu")
        if all(x.numel() > 0 for x in model(*inputs)):
            found.append(sample)
        if len(found) == 40:
            break
    return sorted(found, key=lambda sample: -sum(x.dim() for x in tensors_in(sample[0])))
