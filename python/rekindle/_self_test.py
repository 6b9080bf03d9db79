"""Tests each device of the chosen driver against the CPU, and prints one JSON line."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F

from . import _C, gpu
from ._operator_survey import survey


def _trained(device: str) -> list[torch.Tensor]:
    """The losses and weights of a small image classifier over a few steps."""
    generator = torch.Generator().manual_seed(0)

    def drawn(*shape: int) -> torch.Tensor:
        return (torch.randn(shape, generator=generator) / 4).to(device)

    images, labels = drawn(9, 1, 8, 8), torch.randint(10, (9,), generator=generator).to(device)
    filters, matrix = weights = [drawn(4, 1, 3, 3).requires_grad_(), drawn(36, 10).requires_grad_()]
    optimizer, losses = torch.optim.Adam(weights, lr=0.01, eps=1e-4), []
    for _ in range(3):
        optimizer.zero_grad()
        features = F.max_pool2d(F.conv2d(images, filters).relu(), 2).flatten(1)
        losses.append(F.cross_entropy(features @ matrix, labels))
        losses[-1].backward()
        optimizer.step()
    return [tensor.detach().cpu() for tensor in (*losses, *weights)]


def _integer_results(device: str) -> list[torch.Tensor]:
    """Metal 2.0 has no 64-bit integers, so these take code of their own there."""
    numbers = torch.randint(-(2**40), 2**40, (7, 300), generator=torch.Generator().manual_seed(0)).to(device)
    return [result.cpu() for result in (numbers.sum(1), (numbers > 0).sum(), numbers.argmax(1))]


def _check_random_numbers(device: str) -> None:
    draws = torch.randn(1 << 14, device=device, generator=torch.Generator(device).manual_seed(0)).cpu()
    torch.testing.assert_close([draws.mean().item(), draws.std().item()], [0.0, 1.0], rtol=0, atol=0.05)


def _speeds(device: str) -> dict[str, float]:
    """So that one report tells how fast a card is."""

    def per_second(work: int, job: Callable[[], object]) -> float:
        def seconds(runs: int) -> float:
            gpu.synchronize(device)
            start = time.perf_counter()
            for _ in range(runs):
                job()
            gpu.synchronize(device)
            return (time.perf_counter() - start) / runs

        seconds(1)  # compiles and tunes
        return round(work / 1e9 / seconds(max(1, int(0.2 / seconds(1)))), 1)

    side = 256 if gpu.get_device_properties(device).is_cpu else 2048
    square = torch.randn(side, side, device=device)
    images, filters = (
        torch.randn(side // 128, 64, 56, 56, device=device),
        torch.randn(64, 64, 3, 3, device=device),
    )
    source, target = torch.zeros(2, 4 * side * side, device=device)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        return {
            "matmul GFLOP/s": per_second(2 * side**3, lambda: square @ square),
            "convolution GFLOP/s": per_second(
                2 * images.numel() * filters[0].numel(), lambda: F.conv2d(images, filters, padding=1)
            ),
            "copy GB/s": per_second(2 * source.nbytes, lambda: target.copy_(source)),
        }


def _test(index: int, full: bool) -> dict[str, object]:
    device = f"gpu:{index}"
    report: dict[str, object] = {"name": gpu.get_device_name(index), "self_test": "passed"}
    try:
        report["free_memory"] = gpu.mem_get_info(index)[0]
        report["vendor_libraries"] = _C.probe_libraries(index)
        _check_random_numbers(device)
        torch.testing.assert_close(_integer_results(device), _integer_results("cpu"))
        torch.testing.assert_close(_trained(device), _trained("cpu"), rtol=1e-4, atol=1e-4)
        if full:
            report["operators"] = outcomes = survey(device)
            report["speeds"] = _speeds(device)
            if set(outcomes.values()) != {"passed"}:
                report["self_test"] = "FAILED: some operators do not match the CPU"
    except (RuntimeError, AssertionError) as error:
        report["self_test"] = f"FAILED: {error}"
    return report


if __name__ == "__main__":
    print(json.dumps([_test(index, "--full" in sys.argv) for index in range(gpu.device_count())]))
