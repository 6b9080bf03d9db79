"""What `make bench` times. Each workload takes a target and returns one step, which gives a tensor."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
import torchvision
from torch import nn


@dataclass(frozen=True)
class Target:
    device: str
    precision: str  # fp32, tf32, bf16 (autocast), fp16 (the model's own dtype) or packed (with fp16 inputs)
    compile_mode: str | None = None
    small: bool = False  # for a CPU device, which would take hours over the models

    @property
    def dtype(self) -> torch.dtype:
        return torch.float16 if self.precision in ("fp16", "packed") else torch.float32

    def place(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.device, self.dtype if tensor.is_floating_point() else None)

    def computing(self, function: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
        if self.precision == "bf16":
            function = torch.autocast(self.device, torch.bfloat16)(function)
        return torch.compile(function, mode=self.compile_mode) if self.compile_mode else function


Step = Callable[[], torch.Tensor]
Workload = Callable[[Target], Step]


def call(function: Callable[..., torch.Tensor], *shapes: tuple[int, ...]) -> Workload:
    return lambda target: partial(target.computing(function), *(target.place(torch.randn(s)) for s in shapes))


def training(
    target: Target,
    model: nn.Module,
    batch: tuple[torch.Tensor, torch.Tensor],
    make_optimizer: Callable[..., torch.optim.Optimizer],
) -> Step:
    inputs, labels = map(target.place, batch)
    optimizer = make_optimizer(model.to(target.device, target.dtype).parameters())
    loss_of = target.computing(lambda: F.cross_entropy(model(inputs).flatten(0, -2), labels.flatten()))

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


# No model has dropout, because devices draw different masks.
def digits_network() -> nn.Module:
    features = [nn.Conv2d(1, 32, 3), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU(), nn.MaxPool2d(2)]
    return nn.Sequential(*features, nn.Flatten(), nn.Linear(9216, 128), nn.ReLU(), nn.Linear(128, 10))


def digits(target: Target) -> Step:
    return training(
        target, digits_network(), (torch.randn(64, 1, 28, 28), torch.randint(10, (64,))), torch.optim.Adam
    )


def classifier(make: Callable[[], nn.Module]) -> Workload:
    def prepare(target: Target) -> Step:
        # A small batch makes the loss too sensitive for the sides to agree after a usual step.
        count, size, rate = (2, 64, 1e-6) if target.small else (64, 224, 1e-3)
        batch = torch.randn(count, 3, size, size), torch.randint(1000, (count,))
        return training(target, make(), batch, partial(torch.optim.SGD, lr=rate, momentum=0.9))

    return prepare


def one_image(target: Target) -> Step:
    model = torchvision.models.resnet50().eval().to(target.device, target.dtype)
    return call(torch.no_grad()(model), (1, 3, 224, 224))(target)


class DecoderLayer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        hidden = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        self.feed_forward = nn.Sequential(nn.LayerNorm(width), *hidden)

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        heads = self.project(states).view(*states.shape[:2], 3 * self.heads, -1).transpose(1, 2)
        query, key, value = heads.chunk(3, 1)
        attended = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        states = states + self.merge(attended.transpose(1, 2).reshape_as(states))
        return torch.add(states, self.feed_forward(states))


def language_model(target: Target) -> Step:
    words, width, depth, length = (100, 48, 1, 16) if target.small else (50304, 768, 12, 512)
    layers = (DecoderLayer(width, 12) for _ in range(depth))
    model = nn.Sequential(nn.Embedding(words, width), *layers, nn.LayerNorm(width), nn.Linear(width, words))
    text = torch.randint(words, (8, length + 1))
    # AdamW's usual epsilon is zero in float16.
    adam = partial(torch.optim.AdamW, lr=1e-4, eps=1e-4)
    return training(target, model, (text[:, :-1].contiguous(), text[:, 1:].contiguous()), adam)


MODELS: dict[str, Workload] = {
    "resnet50": classifier(torchvision.models.resnet50),
    "mobilenet": classifier(partial(torchvision.models.mobilenet_v2, dropout=0.0)),
    "gpt2": language_model,
}
FIRST_STEPS: dict[str, Workload] = {
    "efficientnet": classifier(
        partial(torchvision.models.efficientnet_b0, dropout=0.0, stochastic_depth_prob=0.0)
    ),
    "resnet50": MODELS["resnet50"],
}
LARGE: dict[str, Workload] = {**MODELS, "matmul": call(torch.mm, (4096, 4096), (4096, 4096))}
WORKLOADS: dict[str, Workload] = {
    **LARGE,
    "mnist": digits,
    "resnet50-latency": one_image,
    "sort": call(lambda values: values.sort()[0], (2**24,)),
    "add-large": call(torch.add, (2**26,), (2**26,)),
    "add-tiny": call(torch.add, (64,), (64,)),
    "sum": call(lambda matrix: matrix.sum(0), (8192, 8192)),
    "softmax": call(lambda matrix: matrix.softmax(1), (16384, 4096)),
}
