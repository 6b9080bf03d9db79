"""Computes at export all that depends only on the weights."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node, map_arg
from torch.utils import _pytree as pytree

from .._compiler.operators import example_of
from .._compiler.section import tensors_in
from .operators import operation_of

aten = torch.ops.aten

_SMALL = 1 << 12  # elements
_WHOLE_VIEWS = {aten.permute.default, aten.view.default, aten.expand.default, aten.unsqueeze.default}


def memory_of(tensor: torch.Tensor) -> object:
    """Equal for two names of one tensor."""
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


class Constants:
    def __init__(self, program: ExportedProgram) -> None:
        self.values: dict[Node, Any] = {}
        self.learned: set[Node] = set()  # those that come from parameters
        self.names: dict[Node, str] = {}
        stored = {**program.state_dict, **program.constants}
        on_host: dict[object, torch.Tensor] = {}  # so that tied weights stay tied
        for spec, node in zip(program.graph_signature.input_specs, program.graph.nodes):
            if isinstance(value := stored.get(spec.target or ""), torch.Tensor):
                if (memory := memory_of(value)) not in on_host:
                    on_host[memory] = value.detach().cpu()
                self.values[node], self.names[node] = on_host[memory], f"self.{spec.target}"
            if spec.kind == InputKind.PARAMETER:
                self.learned.add(node)
        for node in list(program.graph.nodes):
            if self._pays_to_compute(node):
                self.values[node] = self._computed(node)
                if not self.learned.isdisjoint(node.all_input_nodes):
                    self.learned.add(node)
            elif node.target is aten.addcmul.default:
                self._fold_into_convolution(node)

    def is_stored(self, node: Node) -> bool:
        """A view stays a node, so that a weight that is also used transposed is stored once."""
        return node in self.values and (node.target not in _WHOLE_VIEWS or node.args[0] not in self.values)

    def _computed(self, node: Node) -> Any:
        given = map_arg((node.args, node.kwargs), self.values.__getitem__)
        arguments, keywords = pytree.tree_map_only(torch.device, lambda _: torch.device("cpu"), given)
        with torch.autocast("cpu", enabled=False):  # the graph has its casts already
            return node.target(*arguments, **keywords)  # type: ignore[operator]

    def _pays_to_compute(self, node: Node) -> bool:
        if node.op != "call_function" or not all(given in self.values for given in node.all_input_nodes):
            return False
        op = node.target
        if op is operator.getitem or op in _WHOLE_VIEWS:
            return True
        if not isinstance(op, torch._ops.OpOverload) or op.namespace == "rekindle" or not tensors_in(node):
            return False
        if torch.Tag.nondeterministic_seeded in op.tags:
            return False
        sizes = [tensor.numel() for tensor in tensors_in(node)]
        if not all(isinstance(size, int) for size in sizes):
            return False
        given = sum(
            tensor.untyped_storage().nbytes() // tensor.itemsize
            for tensor in tensors_in(node.all_input_nodes)
        )
        return sum(sizes) <= max(given, _SMALL) or operation_of(node) is None

    def _fold_into_convolution(self, node: Node) -> None:
        shift, convolution, scale = node.args
        if not isinstance(convolution, Node) or convolution.target is not aten.convolution.default:
            return
        image, weight, bias, *_, transposed, _, _ = convolution.args
        sums = example_of(convolution)
        for_each_channel = (sums.size(1), *[1] * (sums.dim() - 2))
        factors = [self.values.get(given) for given in (shift, scale)]  # type: ignore[arg-type]
        if (
            transposed
            or node.kwargs
            or len(convolution.users) > 1
            or example_of(node).dtype != sums.dtype
            or any(given not in self.values for given in (weight, bias) if given is not None)
            or any(factor is None or factor.shape != for_each_channel for factor in factors)
        ):
            return
        added, factor = (given.double().flatten() for given in factors if given is not None)
        filters = self.values[weight].double() * factor.view(-1, *[1] * (sums.dim() - 1))  # type: ignore[index]
        offsets = added if bias is None else added + self.values[bias] * factor  # type: ignore[index]
        convolution.args = (
            image,
            self._add(convolution, "weight", filters.to(sums.dtype)),
            self._add(convolution, "bias", offsets.to(sums.dtype)),
            *convolution.args[3:],
        )
        node.replace_all_uses_with(convolution)

    def _add(self, user: Node, role: str, value: torch.Tensor) -> Node:
        with user.graph.inserting_before(user):
            node = user.graph.placeholder(f"{user.name}_{role}")
        node.meta["val"] = self.values[node] = value
        self.learned.add(node)
        return node
