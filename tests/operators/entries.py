"""PyTorch's operator entries (OpInfo), and moving their samples to the device."""

import torch
from torch.testing._internal.common_methods_invocations import OpInfo, op_db
from torch.utils import _pytree as pytree

from rekindle._compatibility import IS_TORCH_2_2
from support import to_gpu

# The jiterator is torch.cuda's own compiler, which no other device has.
ENTRIES = [op for op in op_db if not op.name.startswith("jiterator")]
if IS_TORCH_2_2:
    OpInfo.full_name = property(lambda op: ".".join(filter(None, [op.name, op.variant_test_name])))

# Arguments that PyTorch wants on the host whatever the device.
HOST_ARGUMENTS = {"tensor_split"}


def samples_of(op, dtype, requires_grad=False):
    """OpInfo's own method takes longer to inspect the stack than the samples take to run."""
    return op.sample_inputs_func(op, "cpu", dtype, requires_grad)


def placed(sample, device):
    """The sample with its device arguments replaced. Where torch.cuda has a GPU, some of them name that."""
    return pytree.tree_map_only(
        (str, torch.device), lambda leaf: device if str(leaf).startswith(("cpu", "cuda")) else leaf, sample
    )


def on_host(given):
    """A SampleInput as the first argument, the other arguments and the options."""
    sample = placed((given.input, given.args, given.kwargs), "cpu")
    return pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, sample)


def on_device(op, sample, move=to_gpu):
    if op.name in HOST_ARGUMENTS:
        return move(sample[0]), *sample[1:]
    return pytree.tree_map_only(torch.Tensor, move, placed(sample, "gpu"))
