"""Recorded graphs, with torch.cuda's interface, on every driver."""

from __future__ import annotations

import itertools
from contextlib import ExitStack
from typing import Any, NoReturn

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from .. import _C
from . import _streams
from ._device import current_device, synchronize
from ._memory import empty_cache

Pool = tuple[int, int]

_pool_numbers = itertools.count(1)
_capture_streams: dict[int, torch.Stream] = {}


def graph_pool_handle() -> Pool:
    """Graphs that are captured with one handle share their memory, so only one may be in use at a time."""
    return 0, next(_pool_numbers)


def is_current_stream_capturing() -> bool:
    # Libraries ask this in code that torch.compile traces.
    return not getattr(torch.compiler, "is_compiling", bool)() and _C.is_recording()


def _refuse_counting_on_the_host(optimizer: torch.optim.Optimizer, *arguments: object) -> None:
    """Torch's own check does not see this device in every release, and each replay would be the same step."""
    if is_current_stream_capturing() and not all(it.get("capturable", True) for it in optimizer.param_groups):
        raise RuntimeError(
            f"{type(optimizer).__name__}.step cannot be recorded into a graph, because it counts its steps "
            "on the host. Make the optimizer with capturable=True."
        )


class CUDAGraph:
    """The work that a stream is given between `capture_begin` and `capture_end`, to be replayed."""

    def __init__(self, keep_graph: bool = False, num_rng_states: int = 0) -> None:
        self._capture: _C.Capture | None = None
        self._pool: Pool | None = None
        self._while_capturing = ExitStack()

    def capture_begin(self, pool: Pool | None = None, capture_error_mode: str = "global") -> None:
        if self._capture is not None:
            raise RuntimeError("This graph already holds a capture. Call reset(), or make another.")
        self._pool = pool or graph_pool_handle()
        self._capture = _C.Capture(self._pool[1])
        self._while_capturing.enter_context(register_optimizer_step_pre_hook(_refuse_counting_on_the_host))
        if torch.__version__ < "2.7":  # whose Dynamo may have stripped every optimizer of its hooks
            from unittest.mock import patch

            check = "_cuda_graph_capture_health_check"
            self._while_capturing.enter_context(
                patch.object(torch.optim.Optimizer, check, _refuse_counting_on_the_host)
            )

    def capture_end(self) -> None:
        with self._while_capturing:
            self._captured("capture_end").end()

    def replay(self) -> None:
        self._captured("replay").replay()

    def reset(self) -> None:
        self._while_capturing.close()
        self._capture = self._pool = None

    def pool(self) -> Pool:
        self._captured("pool")
        return self._pool  # type: ignore[return-value]

    def instantiate(self) -> None:
        """A graph is ready when its capture ends."""

    def register_generator_state(self, generator: torch.Generator) -> None:
        """Every generator of the device advances with each replay, unasked."""

    def debug_dump(self, *arguments: Any) -> NoReturn:
        raise NotImplementedError("Rekindle's graphs are not CUDA's. Profile a replay to see its kernels.")

    raw_cuda_graph = raw_cuda_graph_exec = enable_debug_mode = debug_dump

    def _captured(self, action: str) -> _C.Capture:
        if self._capture is None:
            raise RuntimeError(f"Called CUDAGraph.{action} without a preceding successful capture")
        return self._capture


class graph:
    """A context that captures into the graph. If it ends with an exception, the graph stays empty."""

    def __init__(
        self,
        cuda_graph: CUDAGraph,
        pool: Pool | None = None,
        stream: torch.Stream | None = None,
        capture_error_mode: str = "global",
    ) -> None:
        if stream is None and current_device() not in _capture_streams:
            _capture_streams[current_device()] = _streams.Stream()
        self.cuda_graph, self._pool = cuda_graph, pool
        self.capture_stream = _capture_streams[current_device()] if stream is None else stream

    def __enter__(self) -> None:
        synchronize(self.capture_stream.device)
        empty_cache()  # the graph's pool cannot use what the common one holds
        with ExitStack() as entered:
            entered.enter_context(_streams.stream(self.capture_stream))
            self.cuda_graph.capture_begin(self._pool)
            self._entered = entered.pop_all()

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        with self._entered:
            self.cuda_graph.capture_end() if kind is None else self.cuda_graph.reset()
