"""What the tests of torch.compile share."""

import torch

from support import check, launches_of, sample, tensors_in


def leaf(*shape):
    return sample(*shape).requires_grad_()


def check_compiled(function, *inputs, **options):
    compiled = torch.compile(function, **{"fullgraph": True} | options)
    check(lambda *given: (compiled if tensors_in(given)[0].is_gpu else function)(*given), *inputs)
    return compiled


def launches(function, *inputs):
    moved = [tensor.detach().gpu() for tensor in inputs]
    function(*moved)
    return launches_of(function, *moved)
