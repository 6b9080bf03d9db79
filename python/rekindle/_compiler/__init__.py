"""The front end of torch.compile: from Dynamo's graphs to the graph layer in C++."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule
from torch.utils import _pytree as pytree

from .._graph.packed import fuse_weight_casts
from .._wrappers.tracing import (
    hardtanh_with_any_bounds,
    inputs_taken_as_distinct,
    matrix_checks_kept,
    resizes_kept_whole,
)
from .decompositions import DECOMPOSITIONS
from .grouped_heads import share_heads
from .halves import choose_between_halves
from .in_place import write_in_place
from .layouts import choose_layouts
from .overlap import eager_on_overlap, refusing_overlap
from .packed_inputs import with_plain_blocks
from .returned_views import return_views_of_inputs
from .saving import forget_pooled_inputs, forget_unused_random_states
from .stages import compile_stages


def uses_the_device(module: GraphModule) -> bool:
    examples = (node.meta.get("example_value", node.meta.get("val")) for node in module.graph.nodes)
    return any(isinstance(leaf, torch.Tensor) and leaf.is_gpu for leaf in pytree.tree_leaves(list(examples)))  # type: ignore[attr-defined]


def _arranged(module: GraphModule) -> GraphModule:
    return choose_layouts(fuse_weight_casts(module))


def _for_inference(module: GraphModule) -> GraphModule:
    return write_in_place(choose_between_halves(share_heads(_arranged(module))))


def _compile_forward(module: GraphModule) -> Callable[[list[Any]], Any]:
    return refusing_overlap(compile_stages(return_views_of_inputs(module)))


def _partition(joint: GraphModule, *arguments: Any, **keywords: Any) -> tuple[GraphModule, GraphModule]:
    joint = forget_unused_random_states(forget_pooled_inputs(_arranged(joint)))
    return min_cut_rematerialization_partition(joint, *arguments, **keywords)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Tracing makes many objects that stay alive, and the collector would walk them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def compile_graph(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    return with_plain_blocks(_compile, module, example_inputs)


def _compile(module: GraphModule, example_inputs: Sequence[Any]) -> Callable[..., Any]:
    backend = aot_autograd(
        fw_compiler=lambda traced, _: _compile_forward(traced),
        bw_compiler=lambda traced, _: compile_stages(traced),
        inference_compiler=lambda traced, _: _compile_forward(_for_inference(traced)),
        decompositions=DECOMPOSITIONS,
        partition_fn=_partition,
        keep_inference_input_mutations=True,
    )
    with inputs_taken_as_distinct(), matrix_checks_kept(), resizes_kept_whole(), hardtanh_with_any_bounds():
        return eager_on_overlap(backend(module, example_inputs), module)
