"""A program for torch.cuda that brings CUDA C, CuPy and Numba. Each check that is named runs."""

import gc
import sys

import pytest
import torch

import rekindle

rekindle.as_cuda()


def busy(tensor):
    """Queues much work, so that anything out of order reads other values."""
    for _ in range(200):
        tensor.add_(1)
    return tensor


def compiled_kernels():
    source = """
        #include <cuda_fp16.h>
        template <class T> __global__ void scale(T* data, float factor, double shift, int count) {
          extern __shared__ float staged[];
          const int i = (blockIdx.x * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
          staged[threadIdx.y * blockDim.x + threadIdx.x] = i < count ? (float)data[i] * factor + shift : 0;
          if (i < count) data[i] = (T)staged[threadIdx.y * blockDim.x + threadIdx.x];
        }
    """
    for name, dtype in (("scale<float>", torch.float32), ("scale<__half>", torch.float16)):
        kernel, x = torch.cuda._compile_kernel(source, name), torch.zeros(1000, device="cuda", dtype=dtype)
        kernel((16, 1, 1), (32, 2, 1), [busy(x)[1:], 2, 0.5, 999], shared_mem=256)
        assert x[:3].tolist() == [200, 400.5, 400.5] and x[-1] == 400.5
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        kernel(block=(1, 1, 1), args=[x, 2.0, 0.0, 1], shared_mem=4)
    graph.replay()
    graph.replay()
    assert x[0] == 800
    with pytest.raises(TypeError, match="takes 4 arguments"):
        kernel(args=[x])
    with pytest.raises(RuntimeError, match=r"source.cu\(2\)"):
        torch.cuda._compile_kernel("\n__global__ void f() { missing; }", "f")


def cupy_changes_a_tensor():
    import cupy

    before = rekindle.counters()["bytes_to_host"]
    for take in (cupy.asarray, cupy.from_dlpack):
        x = torch.zeros(2048, 2048, device="cuda")
        array = take(busy(x)[1:, ::2].T)
        array *= 2
        x.sub_(100)
        array += 1
        assert rekindle.counters()["bytes_to_host"] - before < 1000
        assert x[:2, :2].tolist() == [[100, 100], [301, 100]]
    side = torch.cuda.Stream()
    with torch.cuda.stream(side), cupy.cuda.ExternalStream(side.cuda_stream):
        y = torch.zeros(1 << 22, device="cuda")
        cupy.from_dlpack(busy(y))[:] *= 3
        assert y.unique().tolist() == [600]
    with torch.cuda.stream(side):
        busy(y)
        with cupy.cuda.Stream(non_blocking=True):
            assert cupy.from_dlpack(y).min() == 800


def torch_changes_cupys_array():
    import cupy

    for take in (torch.from_dlpack, torch.as_tensor, lambda array: torch.asarray(array, device="cuda")):
        with cupy.cuda.Stream(non_blocking=True):
            array = cupy.zeros(1 << 22, dtype="float32")
            for _ in range(100):
                array += 1
            x = take(array[1:])
        assert x.is_cuda and x.mul_(2).sum(dtype=torch.float64) == 200 * len(x)
        assert array[:2].tolist() == [100, 200]
        x.record_stream(torch.cuda.Stream())
        del array
        gc.collect()
        cupy.get_default_memory_pool().free_all_blocks()
        assert torch._foreach_add([x, x], 1)[1].max() == 201
    ours = torch.ones(5, device="cuda")[2:]
    assert torch.from_dlpack(cupy.asarray(ours)).data_ptr() == ours.data_ptr()
    del x
    assert cupy.get_default_memory_pool().used_bytes() < 1 << 20
    with pytest.raises(ValueError, match="negative strides"):
        torch.as_tensor(cupy.ones(4)[::-1])


def numba_changes_a_tensor():
    from numba import cuda

    @cuda.jit
    def double(array):
        if cuda.grid(1) < array.size:
            array[cuda.grid(1)] *= 2

    x = torch.zeros(1 << 22, device="cuda")
    for expected in (400, 1200):
        double[len(x) // 256, 256](busy(x))
        assert x.unique().tolist() == [expected]
    assert torch.as_tensor(cuda.as_cuda_array(x), device="cuda").data_ptr() == x.data_ptr()


def other_drivers_say_why():
    class Array:
        __cuda_array_interface__ = {"data": (1 << 40, False), "shape": (1,), "typestr": "<f4", "version": 3}  # noqa: RUF012

        def __dlpack_device__(self):
            return 2, 0

    x = torch.ones(2, device="cuda")
    assert not hasattr(x, "__cuda_array_interface__")
    for use in (
        lambda: x.__cuda_array_interface__,
        lambda: x.__dlpack__(dl_device=(2, 0)),
        lambda: torch.cuda.current_stream().cuda_stream,
        *([lambda: torch.cuda._compile_kernel("", "f")] if torch.__version__ >= "2.8" else []),
        lambda: torch.as_tensor(Array()),
        lambda: torch.from_dlpack(Array()),
    ):
        with pytest.raises(
            (NotImplementedError, AttributeError), match="needs the cuda driver, but gpu:0 runs on"
        ):
            use()


for check in sys.argv[1:]:
    globals()[check]()
