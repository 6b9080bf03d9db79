"""Times a model's first two steps with empty caches, on all the host's cores and on four."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

from sides import Side

FEW_CORES = 4


@contextmanager
def held_to(count: int) -> Iterator[None]:
    """For the processes that start meanwhile. Only Linux can hold them."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def core_counts() -> list[int]:
    if sys.platform != "linux":
        return [os.cpu_count() or 1]
    cores = len(os.sched_getaffinity(0))
    return [cores, FEW_CORES] if cores > FEW_CORES else [cores]


def seconds_of_steps(name: str, driver: str, cores: int, small: bool) -> list[float]:
    with TemporaryDirectory() as folder:
        caches = dict.fromkeys(("REKINDLE_CACHE_DIR", "CUDA_CACHE_PATH", "POCL_CACHE_DIR"), folder)
        with held_to(cores):
            side = Side("gpu", small, REKINDLE_DRIVER=driver, REKINDLE_VENDOR="0", **caches)
        side.ask("prepare", name, "fp32", None)
        seconds = [side.ask("seconds_per_step", 1) for _ in range(2)]
        side.close()
    return seconds
