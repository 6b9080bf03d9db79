"""The libraries that load GGUF files widen each weight, as it loads or for each call."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch

from .. import _C
from .._quantized.matrix import Matrix, linear, widened
from .patching import after_import, wrap

_FORMATS = frozenset(_C.packed_formats())


def _widen(
    name: str,
    original: Callable[..., Any],
    blocks: Any,
    size: int,
    length: int,
    dtype: torch.dtype | None = None,
) -> Any:
    if not blocks.is_gpu:
        return original(blocks, size, length, dtype)
    # The result keeps the library's subclass, which diffusers 0.32 expects.
    return widened(Matrix(blocks, [], name, blocks.size(0), size), dtype or torch.float16)


def _widen_in_one_launch(module: ModuleType) -> None:
    table = module.dequantize_functions
    for kind, original in table.items():
        if kind.name in _FORMATS and kind.name != "BF16":  # whose blocks are single weights
            table[kind] = partial(_widen, kind.name, original)


def _diffusers_linear(original: Callable[..., Any], layer: Any, x: Any) -> Any:
    kind = getattr(layer.weight, "quant_type", None)
    if not x.is_gpu or kind is None or kind.name not in _FORMATS:
        return original(layer, x)
    bias = None if layer.bias is None else layer.bias.to(x.dtype)
    return linear(
        x, Matrix(layer.weight.as_tensor(), [], kind.name, layer.out_features, layer.in_features), bias
    )


def _adapt_diffusers(module: ModuleType) -> None:
    _widen_in_one_launch(module)
    wrap(module.GGUFLinear, "forward", _diffusers_linear)


def _comfy_linear(original: Callable[..., Any], layer: Any, x: Any) -> Any:
    """A LoRA's patches are added to the widened weight."""
    weight = layer.weight
    name = getattr(getattr(weight, "tensor_type", None), "name", None)
    if not x.is_gpu or name not in _FORMATS or getattr(weight, "patches", None):
        return original(layer, x)
    # Its converter gives some weights another shape, whose blocks may run across the true rows.
    if (
        len(weight.shape) != 2
        or weight.shape[1] % sys.modules["gguf"].GGML_QUANT_SIZES[weight.tensor_type][0]
    ):
        return original(layer, x)
    bias = None if layer.bias is None else layer.get_weight(layer.bias.to(x.device), x.dtype)
    return linear(x, Matrix(weight.as_subclass(torch.Tensor).to(x.device), [], name, *weight.shape), bias)


def _adapt_comfy(module: ModuleType) -> None:
    """ComfyUI names the package of ComfyUI-GGUF after its folder's path."""
    if not (hasattr(module, "dequantize_functions") and hasattr(module, "TORCH_COMPATIBLE_QTYPES")):
        return
    _widen_in_one_launch(module)

    def adapt_layers(loader: ModuleType) -> None:
        wrap(
            sys.modules[f"{module.__package__}.ops"].GGMLOps.Linear,
            "forward_ggml_cast_weights",
            _comfy_linear,
        )

    after_import(f"{module.__package__}.loader", adapt_layers)


def _adapt_transformers(module: ModuleType) -> None:
    def quantizer(*arguments: Any, **keywords: Any) -> Any:
        if find_spec("gguf") is None:
            return usual(*arguments, **keywords)
        from .._quantized.gguf_quantizer import PackingQuantizer

        return PackingQuantizer(*arguments, **keywords)

    if usual := module.AUTO_QUANTIZER_MAPPING.get("gguf"):
        module.AUTO_QUANTIZER_MAPPING["gguf"] = quantizer


def install() -> None:
    after_import("diffusers.quantizers.gguf.utils", _adapt_diffusers)
    after_import("*.dequant", _adapt_comfy)
    after_import("transformers.quantizers.auto", _adapt_transformers)
