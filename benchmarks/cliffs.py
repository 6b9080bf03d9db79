"""Kinds of operators whose speed falls off a cliff without a kernel of their own."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from scientific import of_definite, spectrum
from torch import linalg, nn
from workloads import Step, Target, Workload, call

MILLION = 1 << 20


def with_gradients(function: Callable[..., torch.Tensor], *shapes: tuple[int, ...]) -> Workload:
    def prepare(target: Target) -> Step:
        leaves = [target.place(torch.randn(shape)).requires_grad_() for shape in shapes]
        slope = target.place(torch.randn(function(*leaves).shape))
        return lambda: torch.autograd.grad(function(*leaves), leaves, slope)[0]

    return prepare


def at_places(function: Callable[..., torch.Tensor], places: int, count: int, *row: int) -> Workload:
    """The function takes a target, indices into it, and a value for each."""

    def prepare(target: Target) -> Step:
        tensors = torch.randn(places, *row), torch.randint(places, (count,)), torch.randn(count, *row)
        return partial(function, *map(target.place, tensors))

    return prepare


def recurrent(target: Target) -> Step:
    layers = nn.GRU(256, 512, 2, bidirectional=True).to(target.device)
    steps = target.place(torch.randn(200, 32, 256))
    return lambda: torch.autograd.grad(layers(steps)[0].square().mean(), list(layers.parameters()))[0]


def with_neighbours(target: Target) -> Step:
    def block(rows: torch.Tensor, residual: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        return (F.layer_norm(rows + residual, weight.shape, weight) / 8).softmax(-1)

    return call(block, (32768, 768), (32768, 768), (768,))(replace(target, compile_mode="default"))


def distinct(target: Target) -> Step:
    return partial(torch.unique, target.place(torch.randint(MILLION, (8 * MILLION,))))


def normal_draws(target: Target) -> Step:
    """Devices draw different numbers, so the result is their shape."""
    out = target.place(torch.empty(8192, 4096))
    return lambda: torch.tensor(out.normal_().shape)


HEADS = [(4, 16, 2048, 64)] * 3
HALVES: dict[str, Workload] = {
    "half-linear": call(F.linear, (4096, 4096), (4096, 4096)),
    "half-linear-1": call(F.linear, (1, 4096), (14336, 4096)),
    "half-convolution": call(partial(F.conv2d, padding=1), (1, 256, 256, 256), (256, 256, 3, 3)),
    "half-attention": call(F.scaled_dot_product_attention, *HEADS),
    "half-attention-backward": with_gradients(F.scaled_dot_product_attention, *HEADS),
}
OPERATORS: dict[str, Workload] = {
    "gru": recurrent,
    "bmm-3x3": call(torch.bmm, (MILLION, 3, 3), (MILLION, 3, 3)),
    "det-3x3": call(linalg.det, (MILLION, 3, 3)),
    "svd-3x3": call(lambda a: linalg.svd(a)[1], (20_000, 3, 3)),
    "cholesky": of_definite(linalg.cholesky, 4096, 4096),
    "qr": call(lambda a: linalg.qr(a)[1], (8192, 512)),
    "lstsq": call(lambda a, b: linalg.lstsq(a, b)[0], (8192, 512), (8192, 16)),
    "patches": with_gradients(partial(F.conv2d, stride=16), (64, 3, 224, 224), (768, 3, 16, 16)),
    "fft-400": call(spectrum, (65536, 400)),
    "fft-1009": call(spectrum, (4096, 1009)),
    "topk": call(lambda x: x.topk(1000)[0], (32 * MILLION,)),
    "index-add": at_places(lambda x, at, rows: x.index_add(0, at, rows), 200_000, MILLION, 128),
    "scatter-max": at_places(lambda x, *rest: x.scatter_reduce(0, *rest, "amax"), 200_000, 8 * MILLION),
    "masked-select": call(lambda x: x[x > 0.5], (4096, 4096)),
    "unique": distinct,
    "randn": normal_draws,
    "antialias": call(partial(F.interpolate, size=224, mode="bicubic", antialias=True), (16, 3, 1080, 1920)),
    "grid-sample": call(
        lambda x, at: F.grid_sample(x, at / 3, align_corners=False), (8, 64, 128, 128), (8, 128, 128, 2)
    ),
    "var": call(lambda x: x.var(1), (8192, 4096)),
    "double-matmul": call(lambda a, b: a.double() @ b.double(), (2048, 2048), (2048, 2048)),
    "fused-rows": with_neighbours,
}
