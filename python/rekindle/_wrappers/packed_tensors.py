"""What reaches past a tensor's operators, and so cannot see that a PackedTensor is packed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any

import torch

from .patching import after_import, wrap

_PACKING = "rekindle._quantized.tensor"


def _packed_among(tensors: Iterable[Any]) -> list[Any]:
    packing = sys.modules.get(_PACKING)
    return [x for x in tensors if isinstance(x, packing.PackedTensor)] if packing else []


def _widened(state: dict[str, Any]) -> dict[str, Any]:
    """Tied weights stay tied."""
    dense = {id(x): x.dense().cpu().contiguous() for x in _packed_among(state.values())}
    return {name: dense.get(id(x), x).detach() for name, x in state.items()} if dense else state


def _save_tensors(original: Callable[..., Any], tensors: Any, *arguments: Any, **options: Any) -> Any:
    return original(_widened(tensors) if isinstance(tensors, dict) else tensors, *arguments, **options)


def _save_model(original: Callable[..., Any], model: Any, *arguments: Any, **options: Any) -> Any:
    if options.get("state_dict") is None and _packed_among(model.parameters()):
        options["state_dict"] = _widened(model.state_dict(keep_vars=True))
    return original(model, *arguments, **options)


def _footprint(original: Callable[..., int], model: Any, *arguments: Any, **options: Any) -> int:
    spared: int = sum(x.nbytes - x.blocks.nbytes for x in _packed_among(model.parameters()))
    return original(model, *arguments, **options) - spared


def _swap(original: Callable[..., None], first: Any, second: Any) -> None:
    """Module.to() swaps such tensors, and refuses those that a past trace still refers to weakly."""
    if len(_packed_among([first, second])) < 2:
        return original(first, second)
    first.__dict__, second.__dict__ = second.__dict__, first.__dict__
    torch._C._swap_tensor_impl(first, second)
    return None


def _adapt_safetensors(module: ModuleType) -> None:
    wrap(module, "save", _save_tensors)
    wrap(module, "save_file", _save_tensors)


def _adapt_transformers(module: ModuleType) -> None:
    wrap(module.PreTrainedModel, "get_memory_footprint", _footprint)
    wrap(module.PreTrainedModel, "save_pretrained", _save_model)


def install() -> None:
    after_import(_PACKING, lambda _: wrap(torch.utils, "swap_tensors", _swap))
    after_import("safetensors.torch", _adapt_safetensors)
    after_import("transformers.modeling_utils", _adapt_transformers)
