"""Makes "CUDAExecutionProvider" mean Rekindle. ONNX Runtime has no hook for that, so these are wrappers."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from . import _library
from ._patching import wrap
from ._provider import PROVIDER, add_to

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_DEVICE_KEY = f"ep.{PROVIDER.lower()}.device_id"  # in options that have our provider
Function = Callable[..., Any]


def _has_gpu() -> bool:
    try:
        _library.call("device_name", 0)
    except RuntimeError as error:
        warnings.warn(f"Rekindle offers no {CUDA}: {error}", stacklevel=4)
        return False
    return True


def _asked_device(providers: Sequence[Any] | None, settings: Sequence[Any] | None) -> int | None:
    """The GPU's number, unless the list lacks CUDA or puts the CPU first."""
    for place, provider in enumerate(providers or ()):
        name, own = (provider, settings[place] if settings else {}) if isinstance(provider, str) else provider
        if name in (CUDA, CPU):
            return int(own.get("device_id", 0)) if name == CUDA else None
    return None


def _add_once(options: Any, device: int) -> None:
    try:
        earlier = options.get_session_config_entry(_DEVICE_KEY)
    except RuntimeError:
        add_to(options, device)
    else:
        if earlier != str(device):
            options.add_session_config_entry(_DEVICE_KEY, str(device))


def _make_session(make: Function, session: Any, providers: Any, settings: Any, *rest: Any) -> Any:
    import onnxruntime

    if (device := _asked_device(providers, settings)) is None:
        return make(session, providers, settings, *rest)
    session._sess_options = session._sess_options or onnxruntime.SessionOptions()
    _add_once(session._sess_options, device)
    return make(session, None, None, *rest)


def _as_asked(name: str) -> str:
    return CUDA if name == PROVIDER else name


def _in_host_memory(original: Function, *arguments: Any, **keywords: Any) -> Any:
    """The provider's tensors come and go in the host's memory."""
    given = inspect.signature(original).bind(*arguments, **keywords)
    if given.arguments.get("device_type") == "cuda":
        if given.arguments.get("buffer_ptr"):
            raise RuntimeError(
                "Rekindle cannot bind a pointer to a GPU's memory. Bind an array or an OrtValue."
            )
        given.arguments.update(device_type="cpu", device_id=0)
    return original(*given.args, **given.kwargs)


@functools.cache
def as_cuda() -> None:
    """From now on, a session that asks for CUDAExecutionProvider runs on Rekindle."""
    import onnxruntime

    def available(original: Function) -> list[str]:
        return [*([CUDA] if _has_gpu() else []), *(name for name in original() if name != CUDA)]

    session = onnxruntime.InferenceSession
    wrap(onnxruntime, "get_available_providers", available)
    wrap(onnxruntime, "get_device", lambda original: "GPU" if _has_gpu() else original())
    wrap(session, "_create_inference_session", _make_session)
    wrap(session, "get_providers", lambda original, self: [_as_asked(name) for name in original(self)])
    wrap(
        session,
        "get_provider_options",
        lambda original, self: {_as_asked(name): own for name, own in original(self).items()},
    )
    for name in ("bind_input", "bind_output"):
        wrap(onnxruntime.IOBinding, name, _in_host_memory)
    for name in ("ortvalue_from_numpy", "ortvalue_from_shape_and_type"):
        setattr(
            onnxruntime.OrtValue,
            name,
            functools.partial(_in_host_memory, getattr(onnxruntime.OrtValue, name)),
        )
