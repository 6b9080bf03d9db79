"""Times Rekindle on each GPU driver beside torch.cuda, in float32. docs/performance.md gives the method."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import torch
from workloads import WORKLOADS

ROUNDS, BATCH_SECONDS = 15, 0.04


def serve(side: str, pipe: Connection) -> None:
    """Answers a workload's name with its first result, and a count of steps with their mean time."""
    device = {"torch.cuda": "cuda", "cpu": "cpu"}.get(side, "gpu")
    if device == "gpu":
        os.environ.update(REKINDLE_DRIVER=side, REKINDLE_FALLBACK="error", REKINDLE_VENDOR="0")
        import rekindle  # noqa: F401
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    synchronize = torch.get_device_module(device).synchronize
    while True:
        try:
            request = pipe.recv()
        except EOFError:  # the comparison is over
            return
        if isinstance(request, str):
            torch.manual_seed(0)
            step = WORKLOADS[request](device)
            result = step().flatten()
            pipe.send(result[:: len(result) // 1000 + 1].tolist())
            continue
        synchronize()
        start = time.perf_counter()
        for _ in range(request):
            step()
        synchronize()
        pipe.send((time.perf_counter() - start) / request)


def start(side: str) -> Callable[[str | int], Any]:
    """Each side has a process, because PyTorch has one accelerator in each."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=(side, theirs), daemon=True).start()
    theirs.close()

    def ask(request: str | int) -> Any:
        ours.send(request)
        return ours.recv()

    return ask


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drivers", nargs="+", help="Rekindle's drivers to time")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    arguments = parser.parse_args()
    peer = "torch.cuda" if torch.cuda.is_available() else "cpu"
    sides = {side: start(side) for side in (peer, *arguments.drivers)}
    print(f"| Workload | {peer} | {' | '.join(arguments.drivers)} |\n{'|---' * (len(sides) + 1)}|")
    for name in arguments.only:
        results = {side: torch.tensor(ask(name)) for side, ask in sides.items()}
        for side, result in results.items():
            if not (result - results[peer]).norm() <= 1e-3 * results[peer].norm():
                sys.exit(f"{name}: the result on {side} differs from that on {peer}")
        counts = {side: max(1, int(BATCH_SECONDS / min(ask(3), ask(10)))) for side, ask in sides.items()}
        # The sides take turns, so that a change in the machine's load reaches all of them.
        rounds = [{side: ask(counts[side]) for side, ask in sides.items()} for _ in range(ROUNDS)]
        times = {side: statistics.median(one[side] for one in rounds) for side in sides}
        cells = [
            f"{times[side] * 1e3:.4g} ms, {times[peer] / times[side]:.2f}x" for side in arguments.drivers
        ]
        print(f"| {name} | {times[peer] * 1e3:.4g} ms | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
