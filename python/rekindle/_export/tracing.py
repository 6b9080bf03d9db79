from __future__ import annotations

import operator
import warnings
from collections.abc import Mapping
from typing import Any
from unittest import mock

import torch
from torch.export import ExportedProgram
from torch.fx import GraphModule

from .._graph.packed import fuse_weight_casts
from .._wrappers.tracing import matrix_checks_kept
from .decompositions import decompositions
from .guards import without_needless_guards
from .placement import OneDevice, left_unchanged, placed_for
from .recurrent import WholeRecurrentLayers
from .scalars import settle_scalars

aten = torch.ops.aten


def _keep_order_of_attention(module: GraphModule) -> None:
    """Ours gives a contiguous result, but later views were traced for the order of the device's."""
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=aten.scaled_dot_product_attention.default):
        strides = [size if isinstance(size, int) else size.node.hint for size in node.meta["val"].stride()]
        order = sorted(range(len(strides)), key=lambda dim: -strides[dim])
        if order == sorted(order):
            continue
        users, undo = list(node.users), [order.index(dim) for dim in sorted(order)]
        with graph.inserting_before(node.next):
            permuted = graph.call_function(aten.permute.default, (node, order))
            dense = graph.call_function(aten.contiguous.default, (permuted,))
            restored = graph.call_function(aten.permute.default, (dense, undo))
        for added in (permuted, dense, restored):
            added.meta = dict(node.meta)
        for user in users:
            user.replace_input_with(node, restored)
    module.recompile()


def trace(model: torch.nn.Module, inputs: Any, dynamic_shapes: Any) -> ExportedProgram:
    inputs = placed_for(model, inputs)
    if isinstance(inputs, Mapping):
        arguments, keywords = (), dict(inputs)
    else:
        arguments, keywords = (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs), {}
    # In torch 2.11 this division tests its remainder, which would fix that of each pooled size.
    with (
        mock.patch("torch._meta_registrations.div_rtn", operator.floordiv, create=True),
        without_needless_guards(),
        matrix_checks_kept(),
    ):
        with left_unchanged(model), WholeRecurrentLayers(), OneDevice(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*_flat_weights")  # torch's own layers assign them
            program = torch.export.export(
                model, arguments, keywords, dynamic_shapes=dynamic_shapes, strict=False
            )
        for module in program.graph_module.modules():
            if isinstance(module, GraphModule):
                settle_scalars(module)
                _keep_order_of_attention(module)
        decomposed: ExportedProgram = program.run_decompositions(decompositions())
    fuse_weight_casts(decomposed.graph_module, on_any_device=True)
    return decomposed
