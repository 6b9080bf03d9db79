"""Builds one graph in C++ from a run of FX nodes."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import Node

from .. import _C
from .._graph.nodes import (
    DTYPES,
    SYMBOLIC,
    Arguments,
    arguments_of,
    example_of,
    formula_of,
    name_of,
    tensors_in,
)
from .._symbolic import is_dense, statically_known_true
from .operators import operation_for
from .symbols import Symbols

aten = torch.ops.aten

# Their results depend on more of the storage than the input shows, or are constants of the trace.
_UNUSUAL_VIEWS = {"as_strided", "lift_fresh", "_reshape_alias"}

# Marks an in-place operator whose input nothing else uses, so that its result can pass for a new tensor.
SOLE_USER = "rekindle_sole_user"


def storage_of(tensor: torch.Tensor) -> int:
    """Traced tensors share a storage where real ones would."""
    return int(tensor.untyped_storage()._cdata)


def _results_of(node: Node) -> Iterator[tuple[Any, list[Node]]]:
    """Each result of an operator, in order and with lists flattened, and the nodes that stand for it."""

    def visit(example: Any, nodes: list[Node]) -> Iterator[tuple[Any, list[Node]]]:
        if not isinstance(example, (list, tuple)):
            yield example, nodes
            return
        for place, item in enumerate(example):
            yield from visit(item, [user for whole in nodes for user in whole.users if user.args[1] == place])

    return visit(example_of(node), [node])


def _is_only_unpacked(node: Node) -> bool:
    return not isinstance(example_of(node), (list, tuple)) or all(
        user.target is operator.getitem and isinstance(user.args[1], int) and _is_only_unpacked(user)
        for user in node.users
    )


class Section:
    def __init__(self, symbols: Symbols, outside_storages: list[int]) -> None:
        self._symbols, self._outside_storages = symbols, outside_storages
        self._graph = _C.Graph()
        self._device: torch.device | None = None
        self._values: dict[Node, _C.Value] = {}
        self._buffers: dict[_C.Value, tuple[_C.Value, torch.Tensor]] = {}  # with the buffer's example
        self.formulas: dict[Any, _C.Parameter] = {}
        self.inputs: list[Node] = []
        self.members: dict[Node, None] = {}  # in order

    def add(self, node: Node) -> bool:
        """False, with nothing changed, if the node must run in Python."""
        op = node.target
        if not isinstance(op, torch._ops.OpOverload) or not self._is_expressible(node):
            return False
        given, results = arguments_of(node), list(_results_of(node))
        storages = {storage_of(tensor) for tensor in tensors_in(given)}
        if op is aten.copy_.default:
            added = self._add_overwrite(node, given)
        elif SOLE_USER in node.meta:
            added = self._add_own_node(node, given, results, given["self"]) or self._add_call(
                node, given, results
            )
        elif op.is_view or op is aten._unsafe_view.default:
            added = self._add_views(node, results)
        elif op._schema.is_mutable or any(storage_of(tensor) in storages for tensor in tensors_in(node)):
            added = False
        else:
            added = self._add_own_node(node, given, results) or self._add_call(node, given, results)
        if added:
            self.members[node] = None
            self.members |= {item: None for _, items in results for item in items if item in self._values}
        return added

    def finish(self, outputs: list[Node]) -> _C.Graph:
        inputs, results = ([self._values[node] for node in nodes] for nodes in (self.inputs, outputs))
        self._graph.finish(self._device or torch.device("gpu"), inputs, results)
        return self._graph

    def _is_expressible(self, node: Node) -> bool:
        examples = [example_of(given) for given in node.all_input_nodes]
        return (
            bool(tensors_in(node))
            and _is_only_unpacked(node)
            and all(self._is_plain(example) for example in examples)
            and all(result is None or self._is_plain(result) for result, _ in _results_of(node))
        )

    def _is_plain(self, example: object) -> bool:
        if not isinstance(example, torch.Tensor):
            return isinstance(
                example, (int, float, torch.SymInt, torch.SymFloat)
            ) and self._symbols.can_compute(example)
        return (
            example.layout == torch.strided
            and example.dtype in DTYPES
            and not (example.is_conj() or example.is_neg() or example.is_nested or example._is_zerotensor())
            and all(map(self._symbols.can_compute, (*example.shape, *example.stride())))
        )

    def _number(self, example: Any) -> Any:
        if not isinstance(example, SYMBOLIC):
            return example
        if (formula := formula_of(example)).is_number:
            return int(formula) if isinstance(example, torch.SymInt) else float(formula)
        return self.formulas.setdefault(formula, _C.Parameter(len(self.formulas)))

    def _new_value(self, example: torch.Tensor, base: _C.Value | None = None) -> _C.Value:
        buffer, whole = self._buffers[base] if base is not None else (None, example)
        sizes, strides = ([self._number(n) for n in numbers] for numbers in (example.shape, example.stride()))
        offset = 0 if base is None else self._number(example.storage_offset() - whole.storage_offset())
        value = self._graph.add_value(buffer, example.dtype, sizes, strides, offset)
        self._buffers[value] = buffer or value, whole
        return value

    def _operand(self, argument: Any) -> Any:
        if isinstance(argument, (list, tuple)):
            return [self._operand(item) for item in argument]
        if not isinstance(argument, Node) or not isinstance(example_of(argument), torch.Tensor):
            return self._number(example_of(argument))
        if argument not in self._values:
            self._values[argument] = self._new_value(example_of(argument))
            self.inputs.append(argument)
        return self._values[argument]

    def _define(self, example: torch.Tensor, nodes: list[Node], base: _C.Value | None = None) -> _C.Value:
        value = self._new_value(example, base)
        self._values |= dict.fromkeys(nodes, value)
        return value

    def _add_views(self, node: Node, results: list[tuple[Any, list[Node]]]) -> bool:
        base = example_of(node.args[0])
        if node.target.overloadpacket.__name__ in _UNUSUAL_VIEWS or not all(  # type: ignore[union-attr]
            view.dtype == base.dtype
            and storage_of(view) == storage_of(base)
            and self._symbols.can_compute(view.storage_offset() - base.storage_offset())
            for view, _ in results
        ):
            return False
        for view, nodes in results:
            self._define(view, nodes, self._operand(node.args[0]))
        return True

    def _add_overwrite(self, node: Node, given: Arguments) -> bool:
        """The graph layer takes buffers to be distinct, so it writes only to a tensor that has no alias."""
        target = given["self"]
        storage = storage_of(example_of(target))
        if target.op != "placeholder" or self._outside_storages.count(storage) > 1:
            return False
        if any(storage_of(source) == storage for source in tensors_in(given["src"])):
            return False
        return self._add_own_node(node, given, [(example_of(target), [node])], target)

    def _add_own_node(
        self, node: Node, given: Arguments, results: list[tuple[Any, list[Node]]], target: Node | None = None
    ) -> bool:
        first = results[0][0]
        found = operation_for(node.target, given, first) if isinstance(first, torch.Tensor) else None
        if found is None or self._device not in (None, first.device):
            return False
        results, others = results[: found.outputs], results[found.outputs :]
        if any(
            isinstance(example, torch.Tensor) and any(item.users for item in items)
            for example, items in others
        ):
            return False
        examples = [example for example, _ in results]
        for example in examples:
            starts_its_storage = target is not None or statically_known_true(example.storage_offset() == 0)
            if not starts_its_storage or not is_dense(example):
                return False
        self._device = first.device
        inputs = self._operand(found.inputs)
        attributes = {
            key: name_of(value) if isinstance(value, torch.dtype) else self._operand(value)
            for key, value in found.attributes.items()
        }
        if target is not None:
            self._values[node] = self._operand(target)
        outputs = (
            [self._values[node]] if target is not None else [self._define(*result) for result in results]
        )
        self._graph.add_operation(found.op, node.name, inputs, attributes, outputs)
        return True

    def _add_call(self, node: Node, given: Arguments, results: list[tuple[Any, list[Node]]]) -> bool:
        schema = node.target._schema  # type: ignore[union-attr]
        if not torch._C._dispatch_has_kernel(node.target.name()):  # type: ignore[union-attr]
            return False
        arguments = self._operand(list(given.values()))
        values = [
            self._define(example, nodes) if nodes and isinstance(example, torch.Tensor) else None
            for example, nodes in results
        ]
        self._graph.add_call(schema.name, schema.overload_name, node.name, arguments, values)
        return True
