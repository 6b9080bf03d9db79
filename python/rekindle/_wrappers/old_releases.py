"""What releases of torch before 2.7 ask of an outside device in their own way."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from .. import _C, gpu
from .patching import after_import, wrap

_AUTOCAST = ("is_autocast_enabled", "set_autocast_enabled", "get_autocast_dtype", "set_autocast_dtype")


def _for_our_device(original: Callable[..., Any], tensor: torch.Tensor, device: Any = None) -> Any:
    """Without a device, torch pins for CUDA."""
    return original(tensor, "gpu" if device is None else device)


def _new(original: Callable[..., Any], tensor: torch.Tensor, *arguments: Any, **keywords: Any) -> Any:
    """SparseAdam makes its tensors so, but torch's list of sparse backends lacks ours."""
    if not (tensor.is_sparse and tensor.device.type == "gpu"):
        return original(tensor, *arguments, **keywords)
    keywords.setdefault("device", tensor.device)
    if arguments and isinstance(arguments[0], torch.Tensor):
        return torch.sparse_coo_tensor(*arguments, **keywords).to(tensor.dtype)
    return torch.empty(*(arguments or [0]), dtype=tensor.dtype, layout=torch.sparse_coo, **keywords)


class _OurDevices(list[int]):
    """Activation checkpoints forget whose generators they saved, and give the states back to CUDA."""


def _save_generators(original: Callable[..., Any], *arguments: Any) -> Any:
    devices, states = original(*arguments)
    are_ours = any(isinstance(x, torch.Tensor) and x.device.type == "gpu" for x in arguments)
    return _OurDevices(devices) if are_ours else devices, states


def _restore_generators(original: Callable[..., None], devices: list[int], states: Any) -> None:
    if not isinstance(devices, _OurDevices):
        return original(devices, states)
    for device, state in zip(devices, states):
        gpu.set_rng_state(state, device)


def _mend_checkpoints(module: ModuleType) -> None:
    wrap(module, "get_device_states", _save_generators)
    wrap(module, "set_device_states", _restore_generators)


def _trace_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *_: Any, **__: Any) -> Any:
    output = query.new_empty((*query.shape[:3], value.size(3)))
    logsumexp = query.new_empty(query.shape[:3], dtype=torch.float32)
    seed, offset = (query.new_empty((), dtype=torch.int64) for _ in range(2))
    return output, logsumexp, None, None, query.size(2), key.size(2), seed, offset, None


@functools.cache
def _library() -> torch.library.Library:
    return torch.library.Library("aten", "FRAGMENT")  # its kernels last as long as it does


def _offer_autocast() -> None:
    vars(gpu).update({name: getattr(_C, name) for name in _AUTOCAST})
    vars(gpu)["amp"] = SimpleNamespace(autocast=functools.partial(torch.autocast, "gpu"))


def install() -> None:
    wrap(torch.Tensor, "new", _new)
    if torch.__version__ >= "2.5":
        _library().impl("_scaled_dot_product_fused_attention_overrideable", _trace_attention, "Meta")
    if torch.__version__ < "2.6":
        bases = vars(importlib.import_module("torch._streambase"))  # Dynamo insists on these
        bases["_StreamBase"].register(gpu.Stream)
        bases["_EventBase"].register(gpu.Event)
    if torch.__version__ < "2.5":
        after_import("torch.utils.checkpoint", _mend_checkpoints)
        for name in ("pin_memory", "is_pinned"):
            wrap(torch.Tensor, name, _for_our_device)
    if torch.__version__ < "2.4":
        _offer_autocast()
        replicas = vars(importlib.import_module("torch.nn.parallel.parallel_apply"))
        replicas["autocast"] = vars(gpu)["amp"].autocast


def _share(cuda_name: str, our_name: str) -> None:
    setters = getattr(torch, cuda_name), getattr(gpu, our_name)

    def set_both(original: object, value: object) -> None:
        for setter in setters:
            setter(value)

    wrap(torch, cuda_name, set_both)
    wrap(gpu, our_name, set_both)


def share_autocast_with_cuda() -> None:
    # A device's type now equals both names, so autocast begins as CUDA's and goes on as ours.
    torch.autocast.custom_device_mod = gpu  # type: ignore[attr-defined,unused-ignore]
    _share("set_autocast_enabled", "set_autocast_enabled")
    _share("set_autocast_gpu_dtype", "set_autocast_dtype")
