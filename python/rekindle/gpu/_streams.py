"""Streams and events: torch's own, with this device as their default."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from ._device import DeviceLike, index_of


class Stream(torch.Stream):
    def __new__(cls, device: DeviceLike = None, priority: int = 0) -> Stream:
        return super().__new__(cls, torch.device("gpu", index_of(device)), priority=priority)


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, torch.Event) and instance.device.type == "gpu"


class Event(torch.Event, metaclass=_EventType):
    """Makes a plain torch.Event, because elapsed_time and record_event refuse instances of a subclass."""

    def __new__(
        cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> Event:
        if interprocess:
            raise NotImplementedError("Rekindle's events cannot be shared between processes")
        return torch.Event("gpu", enable_timing=enable_timing)  # type: ignore[return-value]


def current_stream(device: DeviceLike = None) -> torch.Stream:
    return torch.accelerator.current_stream(index_of(device))


def default_stream(device: DeviceLike = None) -> torch.Stream:
    current = current_stream(device)
    return torch.Stream(stream_id=0, device_index=current.device_index, device_type=current.device_type)


def set_stream(stream: torch.Stream) -> None:
    torch.accelerator.set_stream(stream)


def stream(stream: torch.Stream | None) -> AbstractContextManager[Any]:
    """A context in which work goes to this stream."""
    return nullcontext() if stream is None else stream
