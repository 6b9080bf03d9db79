"""The weights. Loading folds a model, so only what a file cannot compute from them is computed here."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import Node, map_arg
from torch.utils import _pytree as pytree

from .. import _C
from .._graph.nodes import DTYPES, tensors_in
from .operators import operation_of


def memory_of(tensor: torch.Tensor) -> object:
    """Equal for two names of one tensor."""
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


def _runs_on_the_host(node: Node) -> bool:
    op = node.target
    return op is operator.getitem or (
        isinstance(op, torch._ops.OpOverload)
        and op.namespace not in ("bitsandbytes", "rekindle")
        and torch.Tag.nondeterministic_seeded not in op.tags
        and bool(tensors_in(node))
        and all(isinstance(tensor.numel(), int) for tensor in tensors_in(node))
    )


def _has_doubles(tensors: list[torch.Tensor]) -> bool:
    return any(tensor.dtype in (torch.float64, torch.complex128) for tensor in tensors)


def _results_in_a_file(node: Node) -> int:
    """Tables are often worked out in double precision, which some devices lack."""
    operation, given, made = operation_of(node), tensors_in(node.all_input_nodes), tensors_in(node)
    if (
        operation is None
        or not _C.has_operator(operation.op)
        or (_has_doubles(given) and not _has_doubles(made))
    ):
        return 0
    fits = all(x.dtype in DTYPES and x.numel() > 0 and x.dim() <= _C.MOST_DIMENSIONS for x in given + made)
    return operation.outputs if fits else 0


class Constants:
    def __init__(self, program: ExportedProgram) -> None:
        self.learned: set[Node] = set()  # those that come from parameters
        self.names: dict[Node, str] = {}
        self._values: dict[Node, Any] = {}
        stored = {**program.state_dict, **program.constants}
        on_host: dict[object, torch.Tensor] = {}  # so that tied weights stay tied
        for spec, node in zip(program.graph_signature.input_specs, program.graph.nodes):
            if isinstance(value := stored.get(spec.target or ""), torch.Tensor):
                if (memory := memory_of(value)) not in on_host:
                    on_host[memory] = value.detach().cpu()
                self._values[node], self.names[node] = on_host[memory], f"self.{spec.target}"
            if spec.kind == InputKind.PARAMETER:
                self.learned.add(node)
        self._fixed = dict.fromkeys(self._values)  # in order
        for node in program.graph.nodes:
            inputs = node.all_input_nodes
            if all(given in self._fixed for given in inputs) and _runs_on_the_host(node):
                self._fixed[node] = None
                if not self.learned.isdisjoint(inputs):
                    self.learned.add(node)

    def is_stored(self, node: Node) -> bool:
        if node not in self._fixed or node.op == "placeholder":
            return node in self._fixed
        if node.target is operator.getitem:
            return node.args[1] not in range(_results_in_a_file(node.all_input_nodes[0]))
        return _results_in_a_file(node) == 0

    def value_of(self, node: Node) -> torch.Tensor:
        if node not in self._values:
            needed = {node}
            for earlier in reversed(self._fixed):
                if earlier in needed and earlier not in self._values:
                    needed.update(earlier.all_input_nodes)
            for earlier in self._fixed:
                if earlier in needed and earlier not in self._values:
                    self._values[earlier] = self._computed(earlier)
        value: torch.Tensor = self._values[node]
        return value

    def _computed(self, node: Node) -> Any:
        given = map_arg((node.args, node.kwargs), self._values.__getitem__)
        arguments, keywords = pytree.tree_map_only(torch.device, lambda _: torch.device("cpu"), given)
        with torch.autocast("cpu", enabled=False):  # the graph has its casts already
            return node.target(*arguments, **keywords)  # type: ignore[operator]
