"""Times each distinct large call of an operator in real programs beside torch.cuda, and lists the slow."""

from __future__ import annotations

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from programs import PROGRAMS
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

LEAST_ELEMENTS, BATCHES, BATCH_SECONDS = 1 << 18, 3, 1e-3
Times = dict[str, float]


def name_of(operator: Any, tensors: list[torch.Tensor]) -> str:
    """The same on both sides, though each has its own names for attention and batch norms."""
    name = re.sub(r"^(cudnn|native)_(?=batch_norm)", "", operator.overloadpacket.__name__)
    name = re.sub(r"_scaled_dot_product_.*attention(_overrideable)?", "attention", name)
    shapes = ("x".join(map(str, it.shape)) + ("" if it.is_contiguous() else "'") for it in tensors[:3])
    return f"{name} {str(tensors[0].dtype).removeprefix('torch.')} {' '.join(shapes)}"


class CallTimer(TorchDispatchMode):
    def __init__(self, device: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.device, self.synchronize = device, torch.get_device_module(device).synchronize
        self.times: Times = {}

    def seconds(self, call: Callable[[], object], count: int) -> float:
        self.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        self.synchronize()
        return (time.perf_counter() - start) / count

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        tensors = [it for it in tree_leaves((args, result)) if torch.is_tensor(it) and it.dim() > 0]
        if func.is_view or not any(
            it.device.type == self.device and it.numel() >= LEAST_ELEMENTS for it in tensors
        ):
            return result
        if (name := name_of(func, tensors)) not in self.times:
            first = args[0].clone() if func._schema.is_mutable and torch.is_tensor(args[0]) else args[0]

            def call() -> None:
                func(first, *args[1:], **(kwargs or {}))

            self.seconds(call, 1)
            count = math.ceil(BATCH_SECONDS / self.seconds(call, 1))
            self.times[name] = statistics.median(self.seconds(call, count) for _ in range(BATCHES))
        return result


def time_calls(step: Callable[[], object], device: str) -> Times:
    with CallTimer(device) as timer:
        step()
    times: Times = timer.times
    return times


def run_side(device: str, names: list[str]) -> None:
    if device == "gpu":
        import rekindle  # noqa: F401
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    times: Times = {}
    for name in names:
        torch.manual_seed(0)
        times |= time_calls(PROGRAMS[name](device), device)
    print(json.dumps(times))


def print_slowest(ours: Times, theirs: Times, below: float) -> None:
    speeds = {name: theirs[name] / seconds for name, seconds in ours.items() if name in theirs}
    print("| Call, where ' is not contiguous | Peer | Speed |\n|---|---|---|")
    for name in sorted((it for it in speeds if speeds[it] < below), key=speeds.__getitem__):
        print(f"| {name} | {theirs[name] * 1e3:.3g} ms | {speeds[name]:.2f}× |")
    operators, mean = {name.split()[0] for name in speeds}, statistics.geometric_mean(speeds.values())
    print(f"\n{len(speeds)} calls of {len(operators)} operators have a geometric mean of {mean:.2f}×.")


def compare(names: list[str], peer: str, below: float = 0.5) -> None:
    def side(device: str) -> Times:
        command = [sys.executable, __file__, "--side", device, "--only", *names]
        variables = os.environ | {"REKINDLE_VENDOR": "0", "REKINDLE_FALLBACK": "error"}
        times: Times = json.loads(subprocess.check_output(command, env=variables).splitlines()[-1])
        return times

    print_slowest(side("gpu"), side(peer), below)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROGRAMS, default=list(PROGRAMS), metavar="PROGRAM")
    parser.add_argument("--peer", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--below", type=float, default=0.5, help="list the calls that are slower than this")
    parser.add_argument("--side", help="time this device, in this process")
    arguments = parser.parse_args()
    if arguments.side:
        run_side(arguments.side, arguments.only)
    else:
        compare(arguments.only, arguments.peer, arguments.below)


if __name__ == "__main__":
    main()
