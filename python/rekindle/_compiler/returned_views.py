"""For a view of a written input, a traced graph returns a view of a copy. Torch would apply its offset and
strides to the input, which has other ones. So the graph returns the same view of the input itself."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from .._graph.nodes import add_call

aten = torch.ops.aten


def _views_from(base: Node | None, view: Node) -> list[Node]:
    """Empty if views alone do not lead there."""
    steps: list[Node] = []
    while view is not base:
        if not (getattr(view.target, "is_view", False) or view.target is operator.getitem):
            return []
        steps.insert(0, view)
        view = view.all_input_nodes[0]
    return steps


def return_views_of_inputs(module: GraphModule) -> GraphModule:
    """For the forward graph that is being compiled."""
    metadata: Any = TracingContext.get().fw_metadata
    graph, tokens = module.graph, len(getattr(metadata, "tokens", ()))
    *nodes, output = graph.nodes
    inputs, results = [node for node in nodes if node.op == "placeholder"][tokens:], list(output.args[0])
    written_by_torch = [inputs[place] for place in metadata.mutated_inp_runtime_indices]
    new_values = dict(zip(written_by_torch, results[tokens:]))
    new_values |= {node.args[0]: node.args[1] for node in nodes if node.target is aten.copy_.default}
    for place, result in enumerate(metadata.output_info, tokens + len(written_by_torch)):
        if result.output_type.name != "alias_of_input":
            continue
        view = inputs[result.base_idx]
        for step in _views_from(new_values.get(view), results[place]):
            with graph.inserting_before(output):
                results[place] = view = add_call(
                    inputs[result.base_idx], step.target, view, *step.args[1:], **step.kwargs
                )
    output.args = (tuple(results),)
    return module
