"""Splits a traced graph into stages. Most graphs are one section, which runs in C++. What a section cannot
hold, such as control flow or a result whose size depends on data, runs in Python between two of them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node, map_arg

from .._graph.nodes import SYMBOLIC, example_of, formula_of, tensors_in
from .section import Section, storage_of
from .symbols import Frame, Symbols, numbers_in

aten = torch.ops.aten

_SIZE_QUERIES = {aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default}


@dataclass
class _Stage:
    """Takes the values of the slots that it `reads`, and gives those of the slots that it `writes`."""

    run: Callable[[list[Any], Frame], Any]
    reads: list[int]
    writes: list[int]
    frees: tuple[int, ...] = ()


def _applying(function: Callable[[Any], Any], source: int, target: int) -> _Stage:
    return _Stage(lambda given, _: [function(*given)], [source], [target])


class _Splitter:
    def __init__(self, module: GraphModule) -> None:
        self._module, self._symbols = module, Symbols()
        self._storages: list[int] = []  # of the tensors that pass through the frame
        self._section = Section(self._symbols, self._storages)
        self._slots: dict[Node, int] = {}
        self._known: set[Node] = set()  # numbers and Nones that a section made, and does not give out
        self.frame: Frame = []
        self.stages: list[_Stage] = []

    def slots_of(self, nodes: list[Node]) -> list[int]:
        for node in nodes:
            if node not in self._slots:
                self._compute(node)
        return [self._slots[node] for node in nodes]

    def add_inputs(self, nodes: list[Node]) -> None:
        for node in nodes:
            self._new_slot(node)
        for node in sorted(nodes, key=lambda node: not isinstance(example_of(node), SYMBOLIC)):
            self._bind_symbols(node)

    def add(self, node: Node) -> None:
        if node in self._section.members:
            return
        if node.op == "get_attr":
            constant = operator.attrgetter(str(node.target))(self._module)
            self.frame[self._new_slot(node)] = constant
        elif self._is_known_without_running(node):
            self._known.add(node)
        elif not self._section.add(node):
            self._add_python_call(node)

    def close_section(self) -> None:
        section, self._section = self._section, Section(self._symbols, self._storages)
        if not section.members:
            return
        outputs = [
            node
            for node in section.members
            if isinstance(example_of(node), torch.Tensor)
            and any(user not in section.members and user not in self._known for user in node.users)
        ]
        graph = section.finish(outputs)
        parameters = self._symbols.evaluator(list(section.formulas))
        reads, writes = self.slots_of(section.inputs), [self._new_slot(node) for node in outputs]
        self.stages.append(_Stage(lambda inputs, frame: graph.run(inputs, parameters(frame)), reads, writes))

    def _new_slot(self, node: Node | None = None) -> int:
        if node is not None:
            self._slots[node] = len(self.frame)
            self._storages += (
                storage_of(tensor) for tensor in tensors_in(node) if tensor.layout == torch.strided
            )
        self.frame.append(None)
        return len(self.frame) - 1

    def _is_known_without_running(self, node: Node) -> bool:
        example = example_of(node)
        if node.target is operator.getitem and node.args[0] not in self._slots:
            return True  # a section has taken the operator, and with it the results that are tensors
        return node.target in _SIZE_QUERIES and example is not None and self._symbols.can_compute(example)

    def _compute(self, node: Node) -> None:
        example = example_of(node)
        slot = self._new_slot(node)
        if isinstance(example, SYMBOLIC):
            evaluate = self._symbols.evaluator([formula_of(example)])
            self.stages.append(_Stage(lambda _, frame: evaluate(frame), [], [slot]))
        else:
            self.stages.append(_Stage(lambda _, frame: [example], [], [slot]))

    def _bind_symbols(self, node: Node) -> None:
        for number, read in numbers_in(example_of(node)):
            symbol = formula_of(number)
            if isinstance(symbol, sympy.Symbol) and symbol not in self._symbols.slots:
                slot = self._symbols.slots[symbol] = self._new_slot()
                self.stages.append(_applying(read, self._slots[node], slot))

    def _add_python_call(self, node: Node) -> None:
        given, function = node.all_input_nodes, node.target
        if node.op != "call_function" or not callable(function):
            raise NotImplementedError(f"a traced graph cannot hold a {node.op}")
        # Arithmetic on numbers may run ahead of the open section.
        if isinstance(function, torch._ops.OperatorBase) or tensors_in([node, given]):
            self.close_section()
        name, structure = node.name, (node.args, node.kwargs)

        def call(values: list[Any], frame: Frame) -> list[Any]:
            arguments, keywords = map_arg(structure, dict(zip(given, values)).__getitem__)
            try:
                return [function(*arguments, **keywords)]
            except Exception as error:
                error.__dict__.setdefault("__notes__", []).append(f"(in {name} of a compiled graph)")
                raise

        self.stages.append(_Stage(call, self.slots_of(given), [self._new_slot(node)]))
        self._bind_symbols(node)


def compile_stages(module: GraphModule) -> Callable[[list[Any]], Any]:
    """The result takes its arguments out of a list, so that each is freed after its last use."""
    nodes = list(module.graph.nodes)
    inputs = [node for node in nodes if node.op == "placeholder"]
    splitter = _Splitter(module)
    splitter.add_inputs(inputs)
    for node in nodes[:-1]:
        try:
            if node.op != "placeholder":
                splitter.add(node)
        except Exception as error:
            raise RuntimeError(f"Rekindle cannot compile {node.format_node()}: {error}") from error
    splitter.close_section()
    returned = nodes[-1].args[0]
    slots = iter(splitter.slots_of([result for result in returned if isinstance(result, Node)]))
    outputs = [(next(slots), None) if isinstance(result, Node) else (None, result) for result in returned]

    stages, start = splitter.stages, splitter.frame[len(inputs) :]
    needed = {slot for slot, _ in outputs}
    for stage in reversed(stages):
        stage.frees = tuple(set(stage.reads) - needed)
        needed.update(stage.reads)

    def run(arguments: list[Any]) -> list[Any]:
        frame = [*arguments, *start]
        arguments.clear()
        for stage in stages:
            values = [frame[slot] for slot in stage.reads]
            for slot in stage.frees:
                frame[slot] = None
            for slot, result in zip(stage.writes, stage.run(values, frame)):
                frame[slot] = result
        return [constant if slot is None else frame[slot] for slot, constant in outputs]

    run._boxed_call = True  # type: ignore[attr-defined]
    return run
