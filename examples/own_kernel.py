"""Fits a curve with an activation whose forward and backward passes are kernels of our own."""

from __future__ import annotations

from typing import Any

import torch

import rekindle

# Snake is x + sin(a x)² / a, with a frequency a for each column.
LOCATE = """
if (GLOBAL_ID >= p.threads) return;
const T at = LOAD(x, GLOBAL_ID), a = LOAD(frequency, GLOBAL_ID % p.columns);
"""
forward = rekindle.kernel(
    LOCATE + "STORE(y, GLOBAL_ID, at + sin(a * at) * sin(a * at) / a);", "y", name="snake"
)
backward = rekindle.kernel(
    LOCATE
    + """
const T slope = LOAD(gradient, GLOBAL_ID), wave = sin(a * at), bend = sin(2 * a * at);
STORE(by_x, GLOBAL_ID, slope * (1 + bend));
STORE(by_frequency, GLOBAL_ID, slope * (at * bend - wave * wave / a) / a);
""",
    ["by_x", "by_frequency"],
    name="snake_backward",
)


class Snake(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, frequency: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x, frequency)
        y = x.new_empty(x.shape)
        forward(y=y, x=x, frequency=frequency, columns=len(frequency))
        return y

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, frequency = ctx.saved_tensors
        by_x, by_frequency = x.new_empty(x.shape), x.new_empty(x.shape)
        backward(
            by_x=by_x,
            by_frequency=by_frequency,
            gradient=gradient,
            x=x,
            frequency=frequency,
            columns=len(frequency),
        )
        return by_x, by_frequency.sum(0)


def main() -> None:
    torch.manual_seed(0)
    first, last = torch.nn.Linear(1, 32).to("gpu"), torch.nn.Linear(32, 1).to("gpu")
    frequency = torch.nn.Parameter(torch.full((32,), 2.0, device="gpu"))
    optimizer = torch.optim.Adam([*first.parameters(), frequency, *last.parameters()], 0.02)
    x = torch.linspace(-3, 3, 128, device="gpu")[:, None]
    for _ in range(100):
        optimizer.zero_grad()
        activations = Snake.apply(first(x), frequency)
        loss = (last(activations) - (3 * x).sin()).square().mean()
        loss.backward()
        optimizer.step()
    print(f"Mean squared error: {loss.item():.4f} on {x.device}")


if __name__ == "__main__":
    main()
