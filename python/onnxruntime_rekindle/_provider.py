"""Gives the provider to ONNX Runtime."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from . import _library

if TYPE_CHECKING:
    from onnxruntime import SessionOptions

PROVIDER = "RekindleExecutionProvider"
_registering = threading.Lock()


def add_with(options: SessionOptions, settings: dict[str, str]) -> None:
    import onnxruntime  # late, so that a launched program imports it when it pleases

    if _release(onnxruntime.__version__) < [1, 23]:
        raise RuntimeError(
            f"Rekindle needs ONNX Runtime 1.23 or later, but this is {onnxruntime.__version__}."
        )
    with _registering:
        if not any(device.ep_name == PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, str(_library.PATH))
    ours = [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]
    options.add_provider_for_devices(ours, settings)


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def add_to(session_options: SessionOptions, device_id: int = 0) -> SessionOptions:
    """Makes the sessions with these options run on a GPU. Raises, and says why, if there is none."""
    _library.call("device_name", device_id)
    add_with(session_options, {"device_id": str(device_id)})
    return session_options


def counters(device_id: int = 0) -> dict[str, int]:
    """The process's totals of launches, compiles and transfers, and the bytes that it holds on a GPU."""
    return dict(_library.call("counters", device_id))
