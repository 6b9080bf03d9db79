"""Tracing drops the attributes that hold a weight's format, so libraries' layers get a plain forward."""

from __future__ import annotations

import contextlib
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .._quantized.bitsandbytes import matrix_of
from .._quantized.matrix import Matrix, linear
from .._quantized.tensor import PackedTensor


def _matrix_in(layer: Any) -> Matrix | None:
    weight = layer.weight
    if weight is None or type(weight) in (torch.nn.Parameter, PackedTensor):
        return None
    data, shape = weight.as_subclass(Tensor), (layer.out_features, layer.in_features)
    if state := getattr(weight, "quant_state", None):  # bitsandbytes, which rearranges weights for some CPUs
        nested = (state.absmax, state.state2.code, state.offset) if state.nested else ()
        scales = state.state2.absmax if state.nested else state.absmax
        is_plain = not getattr(state, "packing_format_for_cpu", False)
        return (
            matrix_of(data, shape, scales, state.blocksize, state.quant_type, *nested) if is_plain else None
        )
    if hasattr(weight, "SCB") and weight.dtype == torch.int8:  # the first call moves its scales to the layer
        largest = layer.state.SCB if weight.SCB is None else weight.SCB
        return Matrix(data, [largest.unsqueeze(1) / 127], "INT8", *shape, shape[1])
    kind = getattr(getattr(weight, "quant_type", None), "name", None)  # diffusers
    return None if kind is None else Matrix(data, [], kind, *shape)


def _replace_forward(layer: Any, matrix: Matrix) -> None:
    scales = {f"scales_{place}": tensor for place, tensor in enumerate(matrix.scales)}

    def forward(self: Any, input: Tensor) -> Tensor:
        traced = matrix._replace(data=self.weight, scales=[getattr(self, name) for name in scales])
        return linear(input, traced, None if self.bias is None else self.bias.to(input.dtype))

    vars(layer).update(
        _parameters={name: value for name, value in layer._parameters.items() if name != "weight"},
        _buffers=layer._buffers | scales | {"weight": matrix.data},
        forward=types.MethodType(forward, layer),
    )


@contextlib.contextmanager
def packed_layers_traceable(model: torch.nn.Module) -> Iterator[None]:
    layers = [layer for layer in model.modules() if isinstance(layer, torch.nn.Linear)]
    packed = [(layer, dict(vars(layer)), matrix) for layer in layers if (matrix := _matrix_in(layer))]
    try:
        for layer, _, matrix in packed:
            _replace_forward(layer, matrix)
        yield
    finally:
        for layer, before, _ in packed:
            vars(layer).clear()
            vars(layer).update(before)
