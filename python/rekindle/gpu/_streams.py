"""Streams and events: torch's own, with this device as their default."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

import torch

from .. import _C
from ._cuda_stream import CudaStream
from ._device import DeviceLike, index_of

__all__ = ["Event", "Stream", "current_stream", "default_stream", "set_stream", "stream"]

if torch.__version__ < "2.7" and not TYPE_CHECKING:
    from ._old_streams import Event, Stream, stream_numbered, use_stream
else:
    use_stream = _C.set_stream

    class _StreamType(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, torch.Stream) and instance.device_type == _C.DEVICE_TYPE

    class Stream(CudaStream, metaclass=_StreamType):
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

    def stream_numbered(index: int, number: int) -> torch.Stream:
        return torch.Stream.__new__(Stream, stream_id=number, device_index=index, device_type=_C.DEVICE_TYPE)


def current_stream(device: DeviceLike = None) -> torch.Stream:
    return stream_numbered(index := index_of(device), _C.current_stream(index))


def default_stream(device: DeviceLike = None) -> torch.Stream:
    return stream_numbered(current_stream(device).device_index, 0)


def set_stream(stream: torch.Stream) -> None:
    if stream.device_type != _C.DEVICE_TYPE:
        raise ValueError(f"Expected a stream of a gpu device, but got: {stream}")
    _C.set_device(stream.device_index)
    use_stream(stream.device_index, stream.stream_id)


def stream(stream: torch.Stream | None) -> AbstractContextManager[Any]:
    """A context in which work goes to this stream."""
    return nullcontext() if stream is None else stream
