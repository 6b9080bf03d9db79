"""Reads the nodes of a traced graph."""

from __future__ import annotations

from typing import Any

import sympy
import torch
from torch.fx import Node, map_arg
from torch.utils import _pytree as pytree

from .. import _C

Arguments = dict[str, Any]  # by the schema's names
DTYPES = frozenset(_C.graph_dtypes())
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def example_of(argument: Any) -> Any:
    return argument.meta.get("val") if isinstance(argument, Node) else argument


def arguments_of(node: Node) -> Arguments:
    formals = node.target._schema.arguments  # type: ignore[union-attr]
    given = dict(zip((formal.name for formal in formals), node.args)) | node.kwargs
    return {formal.name: given.get(formal.name, formal.default_value) for formal in formals}


def tensors_in(examples: object) -> list[torch.Tensor]:
    leaves = map(example_of, pytree.tree_leaves(examples))
    return [leaf for leaf in pytree.tree_leaves(list(leaves)) if isinstance(leaf, torch.Tensor)]


def add_call(like: Node, op: Any, *arguments: Any, **keywords: Any) -> Node:
    """A new node with its example, in the graph and the trace of `like`."""
    node = like.graph.call_function(op, arguments, keywords)
    with example_of(like).fake_mode:
        node.meta = like.meta | {"val": op(*map_arg(arguments, example_of), **keywords)}
    return node


def formula_of(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.sympify(number)


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
