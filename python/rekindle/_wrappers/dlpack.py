"""DLPack for our device: as CUDA on that driver, and elsewhere as the "extension device"."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.utils import dlpack

from .. import _C, gpu
from ..gpu._streams import stream_numbered
from .patching import wrap, wrap_everywhere

_OUR_KIND = dlpack.DLDeviceType.kDLExtDev
_CUDA, _MANAGED = dlpack.DLDeviceType(2), 13
_NO_STREAM, _CUDAS_OWN_STREAMS, _LEAST_HANDLE = -1, (1, 2), 1 << 16
_plain_capsule: Callable[[torch.Tensor], Any] = getattr(_C, "to_capsule", torch._C._to_dlpack)


def _is_ours(tensor: object) -> bool:
    """A subclass that overrides torch's functions gets its turn first, and then calls again without that."""
    overrides = torch.overrides.has_torch_function_unary(tensor)
    return isinstance(tensor, torch.Tensor) and not overrides and tensor.device.type == "gpu"


def _place_of(index: int) -> tuple[Any, int]:
    return (_CUDA, _C.cuda_ordinal(index)) if _C.shares_with_cuda(index) else (_OUR_KIND, index)


def _device(original: Callable[..., Any], self: torch.Tensor) -> Any:
    return _place_of(self.device.index) if _is_ours(self) else original(self)


def _hold_up(index: int, consumer: int | None) -> None:
    """`consumer` is a `stream_id`, or CUDA's handle. 1 and 2 may be either."""
    producer = gpu.current_stream(index)
    if (
        _C.shares_with_cuda(index)
        and consumer
        and (consumer in _CUDAS_OWN_STREAMS or consumer >= _LEAST_HANDLE)
    ):
        _C.order_cuda_streams(index, consumer, _C.cuda_stream(index, producer.stream_id))
        if consumer >= _LEAST_HANDLE:
            return
    if (stream := stream_numbered(index, consumer or 0)) != producer:
        stream.wait_stream(producer)


def _export(original: Callable[..., Any], self: torch.Tensor, *arguments: Any, **keywords: Any) -> Any:
    if not _is_ours(self):
        return original(self, *arguments, **keywords)
    if (wanted := keywords.get("dl_device")) is not None and wanted[0] == _CUDA:
        _C.cuda_ordinal(self.device.index)  # which says why not
        keywords["dl_device"] = _OUR_KIND, _C.device_with_ordinal(wanted[1])
    capsule = original(self, *arguments, **keywords)
    _C.point_capsule_at_cuda(capsule)
    consumer = arguments[0] if arguments else keywords.get("stream", _NO_STREAM)
    if consumer != _NO_STREAM:
        _hold_up(self.device.index, consumer)
    return capsule


class _AsOurs:
    """Shows torch a producer as one of our device, and tells it which stream will use its memory."""

    def __init__(self, producer: Any) -> None:
        kind, number = producer.__dlpack_device__()
        self._producer, self._is_cuda = producer, kind != _OUR_KIND
        self._index = _C.device_with_ordinal(number) if self._is_cuda else number

    def __dlpack_device__(self) -> Any:
        return _OUR_KIND, self._index

    def __dlpack__(self, **keywords: Any) -> Any:
        stream = gpu.current_stream(self._index).stream_id
        if not self._is_cuda:
            return self._producer.__dlpack__(stream=stream, **keywords)
        if (wanted := keywords.get("dl_device")) is not None and wanted[0] == _OUR_KIND:
            keywords["dl_device"] = _place_of(wanted[1])
        return _as_ours(self._producer.__dlpack__(stream=_C.cuda_stream(self._index, stream), **keywords))


def _as_ours(capsule: object) -> Any:
    tensor = _C.from_capsule(capsule)
    return capsule if tensor is None else _plain_capsule(tensor)


def _is_on_real_cuda(tensor: torch.Tensor) -> bool:
    with torch._C.DisableTorchFunctionSubclass():  # a read-only wrapper tells nothing
        return tensor.device.type == "cuda"


def _import(original: Callable[..., Any], ext_tensor: Any, **keywords: Any) -> Any:
    if not hasattr(ext_tensor, "__dlpack_device__"):
        return original(_as_ours(ext_tensor), **keywords)
    is_torch_cudas = isinstance(ext_tensor, torch.Tensor) and _is_on_real_cuda(ext_tensor)
    is_for_us = not is_torch_cudas and ext_tensor.__dlpack_device__()[0] in (_OUR_KIND, _CUDA, _MANAGED)
    return original(_AsOurs(ext_tensor) if is_for_us else ext_tensor, **keywords)


def _to_capsule(original: Callable[..., Any], tensor: Any, **keywords: Any) -> Any:
    if not isinstance(tensor, torch.Tensor) or tensor.device.type != "gpu":
        return original(tensor, **keywords)
    capsule = _plain_capsule(tensor, **keywords)
    _C.point_capsule_at_cuda(capsule)
    return capsule


def _from_capsule(original: Callable[..., Any], capsule: object) -> Any:
    tensor = _C.from_capsule(capsule)
    return original(capsule) if tensor is None else tensor


def install() -> None:
    wrap(torch.Tensor, "__dlpack_device__", _device)
    wrap(torch.Tensor, "__dlpack__", _export)
    wrap_everywhere(dlpack, "from_dlpack", _import)
    wrap_everywhere(dlpack, "to_dlpack", _to_capsule)
    if hasattr(_C, "to_capsule"):
        wrap(dlpack, "_from_dlpack", _from_capsule)
    vars(torch).update({name: getattr(dlpack, name) for name in ("from_dlpack", "to_dlpack")})
    if read_only := getattr(dlpack, "ReadOnlyTensorWrapper", None):  # it knows the methods by identity
        read_only._DLPACK_ALLOWED |= {torch.Tensor.__dlpack__, torch.Tensor.__dlpack_device__}
