"""What the tests share: comparing with the CPU, and running a script in a process of its own."""

import contextlib
import functools
import os
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch
from torch.utils import _pytree as pytree

import rekindle

ROOT = Path(__file__).parents[2]
IMPLICIT, DIRECT, WINOGRAD, CHANNELS_LAST = range(4)  # the methods of convolution

# Devices sum in another order than the CPU, so a result may differ by several roundings of its dtype.
TOLERANCES = {
    torch.float16: 1e-2,
    torch.complex32: 1e-2,
    torch.bfloat16: 5e-2,
    torch.float32: 1e-4,
    torch.complex64: 1e-4,
    torch.float64: 1e-9,
    torch.complex128: 1e-9,
}


def to_gpu(tensor):
    """A copy with the same strides, offset and lazy bits, where `.to()` would close the gaps."""
    source = tensor.detach()
    if source.layout != torch.strided:
        return source.to("gpu").requires_grad_(tensor.requires_grad)
    count = source.untyped_storage().nbytes() // source.element_size()
    whole = torch.empty(0, dtype=source.dtype).set_(source.untyped_storage(), 0, (count,)).to("gpu")
    moved = whole.as_strided(source.shape, source.stride(), source.storage_offset())
    moved = moved.conj() if source.is_conj() else moved
    moved = moved._neg_view() if source.is_neg() else moved
    return moved.detach().requires_grad_(tensor.requires_grad)


def assert_same(actual, expected):
    """Compares nests of device results with the CPU's. Integers must be equal."""
    got, wanted = pytree.tree_leaves(actual), pytree.tree_leaves(expected)
    assert len(got) == len(wanted)
    for ours, theirs in zip(got, wanted, strict=True):
        if isinstance(theirs, torch.Tensor):
            tolerance = TOLERANCES.get(theirs.dtype, 0)
            torch.testing.assert_close(ours.cpu(), theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
        elif isinstance(theirs, float | complex):
            assert ours == pytest.approx(theirs, rel=1e-4, abs=1e-4, nan_ok=True)
        else:
            assert ours == theirs


def tensors_in(nest):
    return [leaf for leaf in pytree.tree_leaves(nest) if isinstance(leaf, torch.Tensor)]


def gradients(outputs, inputs):
    """The inputs' gradients under seeded output gradients, or nothing if no output has one."""
    outputs = [output for output in tensors_in(outputs) if output.requires_grad]
    inputs = [tensor for tensor in tensors_in(inputs) if tensor.requires_grad]
    if not outputs or not inputs:
        return []
    generator = torch.Generator().manual_seed(1)
    seeds = [torch.randn(out.shape, generator=generator, dtype=out.dtype).to(out.device) for out in outputs]
    return list(torch.autograd.grad(outputs, inputs, seeds, allow_unused=True))


def check(function, *inputs):
    """Runs a function on both devices, and compares its results, their gradients and its inputs after it."""
    moved = pytree.tree_map_only(torch.Tensor, to_gpu, inputs)
    actual, expected = function(*moved), function(*inputs)
    assert all(tensor.is_gpu for tensor in tensors_in(actual))
    assert_same(actual, expected)
    assert_same(moved, inputs)
    assert_same(gradients(actual, moved), gradients(expected, inputs))


def sample(*shape, dtype=torch.float32):
    if dtype.is_floating_point or dtype.is_complex:
        return torch.randn(shape, dtype=torch.complex64 if dtype == torch.complex32 else dtype).to(dtype)
    return torch.randint(2 if dtype == torch.bool else 9, shape).to(dtype)


def stored_as(tensor, order):
    """The same values, with the dimensions in memory in this order, outermost first."""
    return tensor.permute(order).contiguous().movedim(list(range(tensor.dim())), order)


def column_major(tensor):
    return tensor.mT.contiguous().mT


def channels_last(tensor):
    return stored_as(tensor, [0, *range(2, tensor.dim()), 1])


def scattered(tensor):
    """The same values in a view that is transposed, has gaps and starts at an odd offset."""
    order = list(reversed(range(tensor.dim())))
    base = tensor.new_zeros([2 * size + 1 for size in reversed(tensor.shape)] + [3])
    view = base[(*[slice(1, None, 2)] * tensor.dim(), 1)].permute(order)
    return view.copy_(tensor.detach()).requires_grad_(tensor.requires_grad)


@contextlib.contextmanager
def _forced(setter, choice):
    setter(choice)
    try:
        yield
    finally:
        setter(-1)


forced_method = functools.partial(_forced, rekindle._C.force_convolution_method)
forced_candidate = functools.partial(_forced, rekindle._C.force_candidate)
MATRIX_TILES = [tile for tile in range(rekindle._C.tile_count()) if rekindle._C.tile_is_on_matrix_units(tile)]
PLAIN_TILES = [tile for tile in range(rekindle._C.tile_count()) if tile not in MATRIX_TILES]


def launches_of(function, *inputs):
    before = rekindle.counters()["launches"]
    function(*inputs)
    return rekindle.counters()["launches"] - before


def run_python(*arguments, check=True, timeout=1500, **variables):
    """Runs Python with extra environment variables. A value of None unsets one."""
    environment = {
        name: str(value) for name, value in {**os.environ, **variables}.items() if value is not None
    }
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_script(source, with_support=False, **options):
    path = f"import sys; sys.path.append({str(ROOT / 'tests')!r})\n" if with_support else ""
    return run_python("-c", path + "import torch, rekindle\n" + textwrap.dedent(source), **options)


def mnist_accuracy():
    """Of the example's network, after 30 steps on the device."""
    mnist = runpy.run_path(str(ROOT / "examples" / "mnist.py"))
    (images, labels), test = mnist["load"](None)
    torch.manual_seed(0)
    model = mnist["network"]().gpu()
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for batch in torch.randperm(len(labels))[:960].split(32):
        mnist["train_step"](model, optimizer, images[batch].gpu(), labels[batch].gpu())
    return mnist["accuracy"](model, test, torch.device("gpu"))
