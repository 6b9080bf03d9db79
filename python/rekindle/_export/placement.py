"""A model is traced where it lives, so that it sees its own device, autocast and tensors."""

from __future__ import annotations

import contextlib
import copy
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

_IN_PLACE = re.compile(r"__(setitem|i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor))__|.*[^_]_")


def placed_for(model: torch.nn.Module, inputs: Any) -> Any:
    """Copies of the inputs, beside the weights. A tensor that is given twice would be traced as one."""
    devices = [tensor.device for tensor in itertools.chain(model.parameters(), model.buffers())]
    gpus = [device for device in devices if device.type == "gpu"]

    def placed(tensor: Tensor) -> Tensor:
        device = tensor.device if not devices or tensor.device in gpus else (gpus or devices)[0]
        return tensor.detach().to(device, copy=True).contiguous()

    return pytree.tree_map_only(Tensor, placed, inputs)


class OneDevice(TorchFunctionMode):
    """A file has one device, so an operand that is still on the host joins the others."""

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, leaves = getattr(func, "__name__", ""), pytree.tree_leaves((args, kwargs))
        # Torch itself takes a number on the host, and wants the places of a split there.
        devices = [x.device for x in leaves if isinstance(x, Tensor) and (x.dim() > 0 or not x.is_cpu)]
        if len(set(devices)) > 1 and name != "tensor_split":
            device = (
                devices[0]
                if _IN_PLACE.fullmatch(name)
                else next(each for each in devices if each.type != "cpu")
            )
            args, kwargs = pytree.tree_map_only(Tensor, lambda x: x.to(device), (args, kwargs))
        return func(*args, **(kwargs or {}))


def _containers_in(value: object, depth: int) -> Iterator[Any]:
    if not (callable(value) or isinstance(value, (Tensor, dict))) and type(value).__module__ != "builtins":
        value = getattr(value, "__dict__", value)
    if type(value) in (dict, list) and depth > 0:
        yield value
        for part in value.values() if isinstance(value, dict) else value:  # type: ignore[attr-defined]
            yield from _containers_in(part, depth - 1)


@contextlib.contextmanager
def left_unchanged(model: torch.nn.Module) -> Iterator[None]:
    """A cache that the model fills while it is traced would keep tensors that have no data."""
    # A module's attributes, those of an object among them, and that object's lists and dicts.
    saved = [(own, copy.copy(own)) for module in model.modules() for own in _containers_in(vars(module), 3)]
    # Tracing computes with single numbers for real, in place too.
    tensors = (x for module in model.modules() for x in vars(module).values() if isinstance(x, Tensor))
    numbers = [(x, x.clone()) for x in tensors if x.numel() == 1]
    try:
        yield
    finally:
        for number, value in numbers:
            number.data.copy_(value)
        for own, before in saved:
            if isinstance(own, list):
                own[:] = before
            else:
                for key in own.keys() - before.keys():
                    del own[key]
                own.update(before)
