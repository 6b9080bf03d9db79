"""Models repeat their keys and values for each query head, which attention can share in place."""

from __future__ import annotations

import torch
from torch.fx import GraphModule, Node

from .._graph.nodes import add_call, example_of
from .._graph.operators import ATTENTIONS
from .._symbolic import statically_known_true

aten = torch.ops.aten


def _repeated(heads: Node) -> Node | None:
    """The [batch, head, repeat, position, element] of which `heads` is a copy."""
    if heads.target not in (aten.view.default, aten._unsafe_view.default):
        return None
    copy = heads.all_input_nodes[0]
    if copy.target is not aten.clone.default:
        return None
    source = copy.all_input_nodes[0]
    wide, joined = example_of(source), example_of(heads)
    if wide.dim() != 5 or not statically_known_true(wide.stride(2) == 0):
        return None
    kept = (statically_known_true(wide.size(d) == joined.size(d)) for d in (0, -2, -1))
    return source if all(kept) else None


def share_heads(module: GraphModule) -> GraphModule:
    graph = module.graph
    for node in list(graph.nodes):
        if getattr(getattr(node.target, "overloadpacket", None), "__name__", "") not in ATTENTIONS:
            continue
        keys, values = map(_repeated, node.args[1:3])
        if keys and values and statically_known_true(example_of(keys).size(2) == example_of(values).size(2)):
            with graph.inserting_before(node):
                for place, source in ((1, keys), (2, values)):
                    joined = node.args[place]
                    node.update_arg(place, add_call(source, aten.select.int, source, 2, 0))
                    for unused in (joined, joined.all_input_nodes[0]):
                        if not unused.users:
                            graph.erase_node(unused)
    return module
