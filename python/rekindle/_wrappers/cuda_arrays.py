"""`__cuda_array_interface__`, by which CuPy and Numba take tensors, and torch takes their arrays."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from .. import _C, gpu
from .patching import after_import, wrap

_DTYPES = {
    "|b1": torch.bool,
    **{f"{'|' if size == 1 else '<'}{kind[0]}{size}": dtype
       for kind in ("int", "uint", "float", "complex")
       for size in (1, 2, 4, 8, 16)
       if (dtype := getattr(torch, f"{kind}{8 * size}", None)) is not None},
}  # fmt: skip
_NAMES = {dtype: name for name, dtype in _DTYPES.items()} | {torch.bfloat16: "<V2"}


def _stream_handle(device: int) -> int:
    return _C.cuda_stream(device, gpu.current_stream(device).stream_id)


def _interface(tensor: torch.Tensor) -> dict[str, Any]:
    """Libraries ask with hasattr, so a tensor that has none raises AttributeError."""
    if tensor.layout != torch.strided or tensor.is_nested:
        raise AttributeError("Only a dense tensor has a __cuda_array_interface__. Use to_dense().")
    try:
        _C.cuda_ordinal(tensor.device.index)
    except NotImplementedError as refusal:
        raise AttributeError(f"This tensor has no __cuda_array_interface__. {refusal}") from None
    if tensor.requires_grad or tensor.is_conj() or tensor.is_neg():
        raise RuntimeError(
            "Can't get __cuda_array_interface__ on a tensor that requires grad, or is a conjugate or "
            "negative view. Use detach(), resolve_conj() or resolve_neg()."
        )
    if tensor.dtype not in _NAMES:
        raise TypeError(f"__cuda_array_interface__ has no name for {tensor.dtype}")
    strides = tuple(stride * tensor.element_size() for stride in tensor.stride())
    return {
        "version": 3,
        "typestr": _NAMES[tensor.dtype],
        "shape": tuple(tensor.shape),
        "strides": None if tensor.is_contiguous() else strides,
        "data": (_C.cuda_address(tensor), False),
        "stream": _stream_handle(tensor.device.index),
    }


def tensor_on(array: Any) -> torch.Tensor:
    """On the array's memory, in order after its stream's work."""
    interface = array.__cuda_array_interface__
    (address, is_read_only), shape = interface["data"], interface["shape"]
    if is_read_only or interface.get("mask") is not None or interface["typestr"] not in _DTYPES:
        raise TypeError(
            f"A tensor cannot share an array that is read-only, masked or of {interface['typestr']}"
        )
    dtype = _DTYPES[interface["typestr"]]
    strides = torch.empty(shape, device="meta").stride()
    if interface.get("strides") is not None:
        if any(stride % dtype.itemsize for stride in interface["strides"]):
            raise ValueError(
                "given array strides not a multiple of the element byte size. Make a copy of the array."
            )
        strides = tuple(stride // dtype.itemsize for stride in interface["strides"])
    tensor = _C.tensor_on_array(array, address or 0, dtype, shape, strides)
    if stream := interface.get("stream"):
        _C.order_cuda_streams(tensor.device.index, _stream_handle(tensor.device.index), stream)
    return tensor


def _memory_view(
    original: Callable[..., Any], tensor: torch.Tensor, stream: int | None, view: object = None
) -> Any:
    """cuda.core, which Numba uses, reads a tensor's C++ fields, and knows only torch's own devices."""
    if tensor.device.type != "gpu":
        return original(tensor, stream, view)
    return importlib.import_module("cuda.core._memoryview").view_as_cai(tensor.detach(), stream, view)


def _serve_cuda_core(bridge: ModuleType) -> None:
    if bridge.__name__.startswith("cuda.core."):
        wrap(bridge, "view_as_torch_tensor", _memory_view)


def install() -> None:
    after_import("*._tensor_bridge", _serve_cuda_core)  # its wheel has one for each release of CUDA
    torchs = vars(torch.Tensor)["__cuda_array_interface__"].fget
    interface = property(lambda tensor: (_interface if tensor.device.type == "gpu" else torchs)(tensor))
    torch.Tensor.__cuda_array_interface__ = interface  # type: ignore[assignment, method-assign]


def take_arrays_as_ours() -> None:
    for name in ("as_tensor", "asarray", "tensor"):
        _C.convert_cuda_arrays_in(getattr(torch._C._VariableFunctions, name), tensor_on)
