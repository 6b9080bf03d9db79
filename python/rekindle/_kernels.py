"""Users' own kernels, in the dialect that every driver compiles. docs/own-kernels.md describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Kernel:
    """What `rekindle.kernel` gives."""

    source: str
    outputs: tuple[str, ...]
    name: str
    functions: str
    group_size: int

    def __call__(self, threads: int | None = None, /, **arguments: torch.Tensor | int | float) -> None:
        """Runs at least `threads` threads, by default one for each element of the first output."""
        names: list[list[str]] = [[], [], []]
        tensors, integers, reals = [], [], []
        for name, value in arguments.items():
            if name in self.outputs:
                continue
            if isinstance(value, torch.Tensor):
                names[0].append(name)
                tensors.append(value)
            elif isinstance(value, (int, torch.SymInt)):
                names[1].append(name)
                integers.append(value + 0)
            elif isinstance(value, float):
                names[2].append(name)
                reals.append(value)
            else:
                raise TypeError(f"{self.name}: {name} must be a tensor, an int or a float, not {type(value)}")
        written = [self._output(arguments, name) for name in self.outputs]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in written + tensors):
            raise RuntimeError(
                f"{self.name} has no gradient, but got a tensor that requires one. Call it in a "
                "torch.autograd.Function or a custom operator, or under torch.no_grad()."
            )
        every_name = [*self.outputs, *names[0], *names[1], *names[2]]
        if not all(name.isidentifier() for name in every_name):
            raise ValueError(f"{self.name}: the names of arguments must be identifiers, unlike {every_name}")
        torch.ops.rekindle.run_kernel(
            written,
            tensors,
            integers,
            reals,
            written[0].numel() if threads is None else threads,
            " ".join(every_name),
            self.name,
            self.functions,
            self.source,
            self.group_size,
        )

    def _output(self, arguments: dict[str, torch.Tensor | int | float], name: str) -> torch.Tensor:
        tensor = arguments.get(name)
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{self.name} needs a tensor for its output {name}")
        return tensor


def kernel(
    source: str,
    outputs: Sequence[str] | str,
    *,
    name: str = "kernel",
    functions: str = "",
    group_size: int = 128,
) -> Kernel:
    """Makes a kernel from the statements that each thread runs. It is compiled at its first call.

    `outputs` names the tensors that it writes, and `functions` may define helpers for it.
    """
    written = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    if not written:
        raise ValueError(f"{name} needs an output")
    if "\0" in source + functions:
        raise ValueError(f"{name}'s source holds a null character. If it is from a file, that may be UTF-16.")
    return Kernel(_as_typed(source), written, name, _as_typed(functions), group_size)


def _as_typed(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
