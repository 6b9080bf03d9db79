"""Modules and functions whose forward and backward passes are replayed graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from .. import _C
from .._compatibility import IS_TORCH_2_2
from . import _streams
from ._device import synchronize
from ._graphs import CUDAGraph, Pool, graph, graph_pool_handle


class _Passes:
    """The two graphs of one callable, and the tensors that they read and write."""

    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any], allow_unused: bool) -> None:
        self.function, self.arguments, self.allow_unused = function, arguments, allow_unused
        self.inputs: list[torch.Tensor] = pytree.tree_leaves(list(arguments))
        if not all(isinstance(leaf, torch.Tensor) for leaf in self.inputs):
            raise TypeError("make_graphed_callables: sample_args may hold only tensors")
        self.parameters: list[torch.Tensor] = []
        if isinstance(function, torch.nn.Module):
            if function._forward_hooks or function._forward_pre_hooks or function._backward_hooks:
                raise ValueError("make_graphed_callables: register a module's hooks after this call")
            if any(buffer.requires_grad for buffer in function.buffers()):
                raise ValueError("make_graphed_callables: only a module's parameters may be trainable")
            self.parameters = list(function.parameters())
        self.forward, self.backward = CUDAGraph(), CUDAGraph()

    def run_forward(self) -> None:
        self.outputs, self.nest = pytree.tree_flatten(self.function(*self.arguments))

    def make_seeds(self) -> None:
        self.seeds = [torch.zeros_like(it) if it.requires_grad else None for it in self.outputs]

    def run_backward(self) -> None:
        sources = [*self.inputs, *self.parameters]
        seeds = [seed for seed in self.seeds if seed is not None]
        found: Sequence[torch.Tensor] = ()
        if seeds:
            outputs, wanted = ([it for it in group if it.requires_grad] for group in (self.outputs, sources))
            found = torch.autograd.grad(outputs, wanted, seeds, allow_unused=self.allow_unused)
        remaining = iter(found)
        self.gradients = [next(remaining, None) if it.requires_grad else None for it in sources]
        self.outputs = [it.detach() for it in self.outputs]

    def __call__(self, *arguments: Any) -> Any:
        given = pytree.tree_leaves(list(arguments))
        if [(it.shape, it.dtype) for it in given] != [(it.shape, it.dtype) for it in self.inputs]:
            raise ValueError(
                f"A graphed callable takes the shapes and dtypes of its samples, {_described(self.inputs)}, "
                f"but got {_described(given)}"
            )
        outputs = _Replay.apply(self, *given, *self.parameters)
        return pytree.tree_unflatten(list(outputs), self.nest)


def _described(tensors: list[torch.Tensor]) -> str:
    return ", ".join(f"{list(it.shape)} {it.dtype}" for it in tensors)


def _refill(kept: Sequence[torch.Tensor | None], given: Sequence[torch.Tensor]) -> None:
    for target, source in zip(kept, given):
        if target is not None and not target.is_set_to(source):
            target.copy_(source)


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, passes: _Passes, *sources: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.passes = passes
        _refill(passes.inputs, sources)
        passes.forward.replay()
        outputs = tuple(it.detach() for it in passes.outputs)
        ctx.mark_non_differentiable(*(it for it, seed in zip(outputs, passes.seeds) if seed is None))
        return outputs

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *seeds: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        _refill(ctx.passes.seeds, seeds)
        ctx.passes.backward.replay()
        # Autograd would adopt a detached one as `.grad`, which the next replay would overwrite, not add to.
        return None, *ctx.passes.gradients


def _in_place_of(passes: _Passes) -> Callable[..., Any]:
    module = passes.function
    if not isinstance(module, torch.nn.Module):
        return passes
    original, was_training = module.forward, module.training
    vars(module)["forward"] = lambda *arguments, **keywords: (
        passes if module.training == was_training else original
    )(*arguments, **keywords)
    return module


def make_graphed_callables(
    callables: Any,
    sample_args: Sequence[Any],
    num_warmup_iters: int = 3,
    allow_unused_input: bool = False,
    pool: Pool | None = None,
    capture_error_mode: str = "global",
) -> Any:
    """Takes a callable and its arguments, or a tuple of each in the order in which a step calls them."""
    if not isinstance(callables, tuple):
        return make_graphed_callables(
            (callables,), (sample_args,), num_warmup_iters, allow_unused_input, pool
        )[0]
    if torch.is_autocast_cache_enabled() and _is_autocast_on():
        raise RuntimeError("make_graphed_callables cannot cache autocast's weights. Set cache_enabled=False.")
    every = [_Passes(it, arguments, allow_unused_input) for it, arguments in zip(callables, sample_args)]
    pool, stream = pool or graph_pool_handle(), _streams.Stream()
    synchronize()
    with _streams.stream(stream):
        for passes in every * num_warmup_iters:
            passes.run_forward()
            passes.make_seeds()
            passes.run_backward()
            synchronize()  # which makes the next round tune
    for passes in every:
        with graph(passes.forward, pool, stream):
            passes.run_forward()
    for passes in reversed(every):
        passes.make_seeds()
        with graph(passes.backward, pool, stream):
            passes.run_backward()
    return tuple(map(_in_place_of, every))


def _is_autocast_on() -> bool:
    return _C.is_autocast_enabled() if IS_TORCH_2_2 else torch.is_autocast_enabled("gpu")
