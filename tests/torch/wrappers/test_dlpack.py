"""Tensors of the device pass through DLPack without a copy."""

import gc

import numpy as np
import pytest
import torch
from torch.utils import dlpack

from support import assert_same, sample
from support.releases import since

VIEWS = {
    "whole": lambda x: x,
    "odd offset": lambda x: x.flatten()[3:],
    "gaps": lambda x: x[1:, 1::2].T,
    "one element": lambda x: x[2, 3],
    "no element": lambda x: x[:0],
    "bytes": lambda x: x.view(torch.uint8)[1, 1:],
}
WAYS = {
    "protocol": lambda x: torch.from_dlpack(x),
    "capsule": lambda x: dlpack.from_dlpack(torch.to_dlpack(x)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("view", VIEWS)
def test_the_result_is_the_same_memory(view, way):
    expected = sample(4, 6)
    source = expected.gpu()
    given = VIEWS[view](source)
    taken = WAYS[way](given)
    assert (taken.device, taken.dtype, taken.shape) == (given.device, given.dtype, given.shape)
    assert_same(taken + 1, VIEWS[view](expected) + 1)
    taken.fill_(2)
    VIEWS[view](expected).fill_(2)
    assert_same(source, expected)


def test_the_memory_lives_as_long_as_the_result_or_an_unused_capsule():
    gc.collect()
    before = torch.gpu.memory_allocated()
    taken = torch.from_dlpack(torch.full((1000,), 3.0, device="gpu")[10:])
    capsule = torch.full((1000,), 4.0, device="gpu").__dlpack__()
    assert torch.gpu.memory_allocated() >= before + 8000
    assert taken.tolist() == [3] * 990
    del taken, capsule
    assert torch.gpu.memory_allocated() == before


def test_a_capsule_serves_once():
    capsule = torch.to_dlpack(torch.ones(2, device="gpu"))
    assert torch.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="only once"):
        torch.from_dlpack(capsule)


def test_other_libraries_see_a_device_that_they_refuse_and_the_cpus_tensors_as_before():
    tensor = torch.ones(2, device="gpu")
    is_cuda = torch.gpu.get_device_properties().driver == "cuda"
    assert tensor.__dlpack_device__() == (2 if is_cuda else dlpack.DLDeviceType.kDLExtDev, 0)
    with pytest.raises((BufferError, RuntimeError), match="Unsupported device"):
        np.from_dlpack(tensor)
    assert np.from_dlpack(tensor.cpu()).tolist() == torch.from_dlpack(np.ones(2)).tolist() == [1, 1]
    with pytest.raises((BufferError, RuntimeError), match="require gradient"):
        torch.from_dlpack(tensor.requires_grad_())


def test_subclasses_and_function_modes_pass_too():
    class Subclass(torch.Tensor):
        pass

    tensor = torch.zeros(2, device="gpu")
    torch.from_dlpack(tensor.as_subclass(Subclass)).add_(1)
    with torch.device("cpu"):
        torch.from_dlpack(tensor).add_(1)
    assert tensor.tolist() == [2, 2]


@since("2.16")
def test_copies_and_read_only_exports():
    tensor = torch.arange(3.0, device="gpu")
    on_host, copied = torch.from_dlpack(tensor, device="cpu"), torch.from_dlpack(tensor, copy=True)
    read_only = torch.from_dlpack(dlpack.ReadOnlyTensorWrapper(tensor))
    tensor.zero_()
    assert on_host.is_cpu and copied.is_gpu and on_host.tolist() == copied.tolist() == [0, 1, 2]
    assert read_only.tolist() == np.from_dlpack(tensor, device="cpu").tolist() == [0, 0, 0]


class Producer:
    """Like another library, it fills our memory on a stream of its own."""

    def __init__(self):
        self.stream, self.tensor = torch.gpu.Stream(), torch.zeros(1 << 16, device="gpu")
        torch.gpu.synchronize()
        with torch.gpu.stream(self.stream):
            for _ in range(100):
                self.tensor.add_(1)

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, **options):
        with torch.gpu.stream(self.stream):
            return self.tensor.__dlpack__(**options)


@pytest.mark.parametrize("consumer", [torch.gpu.default_stream, torch.gpu.Stream])
def test_the_consumers_stream_waits_for_the_producers(consumer):
    with torch.gpu.stream(consumer()):
        for _ in range(2):  # in the first round, the device has time to finish while kernels compile
            assert torch.from_dlpack(Producer()).cpu().unique().tolist() == [100]


def test_a_stream_must_be_one_of_the_devices():
    with pytest.raises(RuntimeError, match="has no stream 999"):
        torch.ones(2, device="gpu").__dlpack__(stream=999)


def test_a_view_that_begins_inside_a_block_can_be_recorded_on_a_stream():
    others = [torch.zeros(200, device="gpu") for _ in range(3)]
    taken, side = torch.from_dlpack(others.pop()[150:]), torch.gpu.Stream()
    taken.record_stream(side)
    active = torch.gpu.memory_stats()["active.all.current"]
    del taken
    assert torch.gpu.memory_stats()["active.all.current"] == active  # it waits for that stream
