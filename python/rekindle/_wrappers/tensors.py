"""Tensor.cuda(), Tensor.is_cuda, and the old tensor types such as torch.cuda.FloatTensor."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any

import torch

from .._compatibility import IS_TORCH_2_2
from ..gpu._device import DeviceLike
from .patching import after_import, wrap

_TYPE_NAMES = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")


def cuda(
    self: torch.Tensor,
    device: DeviceLike = None,
    non_blocking: bool = False,
    memory_format: torch.memory_format = torch.preserve_format,
) -> torch.Tensor:
    target = torch.device("gpu" if device is None else device)
    if target.type != "gpu":
        raise RuntimeError(f"Invalid device, must be cuda device, but got {target}")
    return self.to(target, non_blocking=non_blocking, memory_format=memory_format)


def _is_cuda(self: torch.Tensor) -> bool:
    return self.device.type == "gpu"


class _TensorType(type):
    dtype: torch.dtype
    on_host: Callable[..., torch.Tensor]
    is_cuda, is_sparse, layout = True, False, torch.strided

    def __call__(cls, *arguments: Any, device: DeviceLike = None, **keywords: Any) -> torch.Tensor:
        if len(arguments) == 1 and isinstance(arguments[0], cls):
            return arguments[0].view_as(arguments[0])
        if arguments and all(isinstance(size, int) for size in arguments):
            return torch.empty(arguments, dtype=cls.dtype, device="gpu" if device is None else device)
        return cuda(cls.on_host(*arguments, **keywords), device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Tensor) and instance.is_cuda and instance.dtype == cls.dtype


def _named(kind: object) -> object:
    if isinstance(kind, str) and kind.startswith("torch.cuda."):
        return getattr(torch.cuda, kind.removeprefix("torch.cuda."), kind)
    return kind


def _type(
    original: Callable[..., Any], self: torch.Tensor, dtype: object = None, *rest: Any, **named: Any
) -> Any:
    if dtype is None:
        return original(self).replace("torch.gpu.", "torch.cuda.")
    if isinstance(kind := _named(dtype), _TensorType):
        return original(self if self.is_cuda else cuda(self), kind.dtype, *rest, **named)
    return original(self, dtype, *rest, **named)


def _set_default_tensor_type(original: Callable[..., None], t: object) -> None:
    kind = _named(t)
    original(kind.on_host if isinstance(kind, _TensorType) else kind)
    torch.set_default_device("gpu" if isinstance(kind, _TensorType) else None)


def _teach_dynamo(module: ModuleType) -> None:
    """Dynamo answers `is_cuda` itself, from the device's type."""

    def is_cuda(original: Callable[..., Any], variable: Any, translator: object) -> Any:
        if variable.device is not None and variable.device.type == "gpu":
            return module.ConstantVariable.create(True)
        return original(variable, translator)

    def attribute(original: Callable[..., Any], variable: Any, translator: object, name: str) -> Any:
        read = partial(original, name=name)
        return is_cuda(read, variable, translator) if name == "is_cuda" else read(variable, translator)

    if IS_TORCH_2_2:
        wrap(module.TensorVariable, "var_getattr", attribute)
    else:
        wrap(module.TensorVariable, "method_attr_is_cuda", is_cuda)


def install() -> None:
    tensor: Any = torch.Tensor
    tensor.cuda = cuda
    holders: tuple[Any, ...] = (tensor, torch.UntypedStorage, torch.TypedStorage)
    for holder in holders:
        holder.is_cuda = property(_is_cuda)
    for name in (f"{prefix}Tensor" for prefix in _TYPE_NAMES):
        on_host = getattr(torch, name)
        members = {"__module__": "torch.cuda", "dtype": on_host.dtype, "on_host": on_host}
        setattr(torch.cuda, name, _TensorType(name, (), members))
    wrap(tensor, "type", _type)
    wrap(torch, "set_default_tensor_type", _set_default_tensor_type)
    after_import("torch._dynamo.variables.tensor", _teach_dynamo)
