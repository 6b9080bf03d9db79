"""What `make bench` times. Each workload takes a device and returns one step, which gives a tensor."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[], torch.Tensor]
Workload = Callable[[str], Step]


def call(function: Callable[..., torch.Tensor], *shapes: tuple[int, ...]) -> Workload:
    def prepare(device: str) -> Step:
        inputs = [torch.randn(shape).to(device) for shape in shapes]
        return lambda: function(*inputs)

    return prepare


def digits(device: str) -> Step:
    """An Adam step of the example's network, without its dropout: devices draw different masks."""
    features = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)]
    model = nn.Sequential(*features, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10)).to(
        device
    )
    images, labels = torch.randn(64, 1, 28, 28).to(device), torch.randint(10, (64,)).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        scores: torch.Tensor = model(images)
        nn.functional.cross_entropy(scores, labels).backward()
        optimizer.step()
        return scores.detach()

    return step


WORKLOADS: dict[str, Workload] = {
    "mnist": digits,
    "matmul": call(torch.mm, (4096, 4096), (4096, 4096)),
    "add-large": call(torch.add, (2**26,), (2**26,)),
    "add-tiny": call(torch.add, (64,), (64,)),
    "sum": call(lambda matrix: matrix.sum(0), (8192, 8192)),
    "softmax": call(lambda matrix: matrix.softmax(1), (16384, 4096)),
}
