"""The sides of a comparison. Each has a process, because PyTorch has one accelerator in each."""

from __future__ import annotations

import gc
import math
import multiprocessing
import os
import time
from functools import partial
from multiprocessing.connection import Connection
from typing import Any
from unittest import mock

import torch
from cliffs import HALVES, OPERATORS
from exported import EXPORTED
from irregular import IRREGULAR
from onnx_models import ONNX_MODELS
from packed import PACKED
from scientific import SCIENTIFIC
from sweep import SWEEP
from workloads import FIRST_STEPS, WORKLOADS, Step, Target

EVERY_WORKLOAD = (
    WORKLOADS
    | FIRST_STEPS
    | SWEEP
    | SCIENTIFIC
    | HALVES
    | OPERATORS
    | IRREGULAR
    | EXPORTED
    | ONNX_MODELS
    | PACKED
)


class Worker:
    def __init__(self, device: str, small: bool) -> None:
        if device == "gpu":
            import rekindle  # noqa: F401
        torch.backends.cudnn.benchmark = True
        self.device, self.small, self.module = device, small, torch.get_device_module(device)
        self.step: Step = lambda: torch.empty(0)

    def prepare(self, name: str, precision: str, compile_mode: str | None) -> None:
        self.step = lambda: torch.empty(0)
        torch.compiler.reset()
        gc.collect()
        if self.device != "cpu":
            self.module.empty_cache()
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
        torch.manual_seed(0)
        self.step = EVERY_WORKLOAD[name](Target(self.device, precision, compile_mode, self.small))

    def result(self) -> list[float]:
        result = self.step().flatten()
        return result[:: len(result) // 1000 + 1].tolist()

    def seconds_per_step(self, steps: int) -> float:
        if self.device != "cpu":
            self.module.reset_peak_memory_stats()
        self.module.synchronize()
        start = time.perf_counter()
        for _ in range(steps):
            self.step()
        self.module.synchronize()
        return (time.perf_counter() - start) / steps

    def peak_mib(self) -> float:
        return math.nan if self.device == "cpu" else float(self.module.max_memory_allocated() / 2**20)


def serve(device: str, small: bool, pipe: Connection) -> None:
    worker = Worker(device, small)
    while True:
        try:
            method, arguments = pipe.recv()
        except EOFError:  # the comparison is over
            return
        pipe.send(getattr(worker, method)(*arguments))


class Side:
    """Calls the methods of a Worker in a process that has these environment variables."""

    def __init__(self, device: str, small: bool, **variables: str) -> None:
        self.twin = partial(Side, device, small, **variables)
        self.pipe, theirs = multiprocessing.Pipe()
        with mock.patch.dict(os.environ, variables, REKINDLE_FALLBACK="error"):
            context = multiprocessing.get_context("spawn")
            self.process = context.Process(target=serve, args=(device, small, theirs), daemon=True)
            self.process.start()
        theirs.close()

    def close(self) -> None:
        self.pipe.close()
        self.process.join()

    def send(self, method: str, *arguments: object) -> None:
        self.pipe.send((method, arguments))

    def ask(self, method: str, *arguments: object) -> Any:
        self.send(method, *arguments)
        return self.pipe.recv()
