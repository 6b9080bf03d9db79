"""Streams and events for torch before 2.7, whose own classes are incomplete, or hold only numbers."""

from __future__ import annotations

import threading

import torch

from .. import _C
from ._cuda_stream import CudaStream
from ._device import DeviceLike, current_device, device_count, index_of

_thread = threading.local()


def _place(stream: torch.Stream | None) -> tuple[int, int]:
    if stream is None:
        return current_device(), _C.current_stream(current_device())
    return index_of(stream.device), stream.stream_id


def use_stream(index: int, number: int) -> None:
    """Autograd's threads use the default stream, so under another the caller runs its backward passes."""
    _C.set_stream(index, number)
    is_aside = any(_C.current_stream(device) != 0 for device in range(device_count()))
    if is_aside and not hasattr(_thread, "alone"):
        _thread.alone = torch.autograd.set_multithreading_enabled(False)
    elif not is_aside and hasattr(_thread, "alone"):
        vars(_thread).pop("alone").__exit__(None, None, None)


class Event:
    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Rekindle's events cannot be shared between processes")
        self._is_timed = enable_timing
        self._marker: _C.Marker | None = None
        self.device = torch.device("gpu")

    def record(self, stream: torch.Stream | None = None) -> None:
        index, number = _place(stream)
        self._marker, self.device = _C.Marker(index, number, self._is_timed), torch.device("gpu", index)

    def wait(self, stream: torch.Stream | None = None) -> None:
        if self._marker is not None:
            self._marker.hold_up(*_place(stream))

    def query(self) -> bool:
        return self._marker is None or self._marker.done()

    def synchronize(self) -> None:
        if self._marker is not None:
            self._marker.wait()

    def elapsed_time(self, end_event: Event) -> float:
        if self._marker is None or end_event._marker is None:
            raise ValueError("Both events must be recorded before calculating elapsed time")
        return end_event._marker.milliseconds_since(self._marker)


class Stream(CudaStream):
    _outer: list[tuple[int, int]]  # the current device, and this device's stream, before each `with`

    def __new__(cls, device: DeviceLike = None, priority: int = 0) -> Stream:
        return stream_numbered(index := index_of(device), _C.new_stream(index), cls)

    def record_event(self, event: Event | None = None) -> Event:  # type: ignore[override]
        (event := event or Event()).record(self)
        return event

    def wait_event(self, event: Event) -> None:  # type: ignore[override]
        event.wait(self)

    def wait_stream(self, stream: Stream) -> None:  # type: ignore[override]
        self.wait_event(stream.record_event())

    def query(self) -> bool:
        return self.record_event().query()

    def synchronize(self) -> None:
        _C.synchronize_stream(*_place(self))

    def __enter__(self) -> Stream:
        self._outer.append((current_device(), _C.current_stream(self.device_index)))
        _C.set_device(self.device_index)
        use_stream(*_place(self))
        return self

    def __exit__(self, *exception: object) -> None:
        device, number = self._outer.pop()
        use_stream(self.device_index, number)
        _C.set_device(device)


def stream_numbered(index: int, number: int, kind: type[Stream] = Stream) -> Stream:
    made = torch.Stream.__new__(kind, stream_id=number, device_index=index, device_type=_C.DEVICE_TYPE)
    made._outer = []
    return made
