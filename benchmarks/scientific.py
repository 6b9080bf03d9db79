"""Linear algebra, Fourier transforms, a recurrent network and torchvision's operators."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import torch
from torch import linalg, nn
from torchvision import ops
from workloads import Step, Target, Workload, call, training


def of_definite(function: Callable[[torch.Tensor], torch.Tensor], *shape: int) -> Workload:
    def prepare(target: Target) -> Step:
        root, size = torch.randn(shape), shape[-1]
        return partial(function, target.place(root @ root.mT / size + torch.eye(size)))

    return prepare


def transform(function: Callable[[torch.Tensor], torch.Tensor], *shape: int) -> Workload:
    return call(lambda pairs: torch.view_as_real(function(torch.view_as_complex(pairs))), (*shape, 2))


def spectrum(signals: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(torch.fft.rfft(signals))


class Recurrent(nn.Module):
    def __init__(self, words: int, width: int) -> None:
        super().__init__()
        self.embed, self.head = nn.Embedding(words, width), nn.Linear(width, words)
        self.layers = nn.LSTM(width, width, 2)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        return torch.as_tensor(self.head(self.layers(self.embed(text))[0]))


def recurrent(target: Target) -> Step:
    text = torch.randint(5000, (101, 48))
    return training(target, Recurrent(5000, 512), (text[:-1], text[1:]), partial(torch.optim.SGD, lr=0.1))


def boxes(count: int) -> torch.Tensor:
    """In an image of 800 × 800."""
    corners = torch.rand(count, 2) * 600
    return torch.cat([corners, corners + 20 + torch.rand(count, 2) * 180], 1)


def suppression(target: Target) -> Step:
    scores = torch.randperm(5000).float()  # no ties, whose order is free
    return partial(ops.nms, target.place(boxes(5000)), target.place(scores), 0.5)


def alignment(target: Target) -> Step:
    regions = torch.cat([torch.randint(2, (1000, 1)), boxes(1000)], 1)
    return partial(
        ops.roi_align, target.place(torch.randn(2, 256, 200, 200)), target.place(regions), 7, 0.25, 2
    )


SCIENTIFIC: dict[str, Workload] = {
    "inverse": of_definite(linalg.inv, 2048, 2048),
    "inverse-batch": of_definite(linalg.inv, 4096, 32, 32),
    "eigh": of_definite(lambda a: linalg.eigh(a)[0], 1024, 1024),
    "svd": call(lambda a: linalg.svd(a)[1], (1024, 1024)),
    "eig": call(lambda a: linalg.eig(a)[0].abs().sort()[0], (512, 512)),
    "fft-rows": transform(torch.fft.fft, 16384, 1024),
    "fft-long": transform(torch.fft.fft, 2**24),
    "fft-images": transform(torch.fft.fft2, 64, 512, 512),
    "fft-real": call(spectrum, (8192, 4096)),
    "lstm": recurrent,
    "nms": suppression,
    "roi-align": alignment,
}
