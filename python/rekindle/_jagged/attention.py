"""scaled_dot_product_attention for [batch, heads, jagged, width], or one head as [batch, jagged, width]."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch.nested._internal.nested_tensor import nested_view_from_values_offsets_lengths

_FUSED_DTYPES, _WIDEST = (torch.float32, torch.float16, torch.bfloat16), 256
_operators = torch.ops.rekindle


def _traced(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, *rest: Any
) -> tuple[torch.Tensor, ...]:
    positions, heads, _ = query.shape
    words = (torch.empty((), dtype=torch.int64, device="cpu") for _ in range(2))
    logsumexp = query.new_empty((1, heads, positions), dtype=torch.float32)
    return query.new_empty((positions, heads, value.size(2))), logsumexp, *words


def _traced_backward(*arguments: Any) -> tuple[torch.Tensor, ...]:
    return tuple(tensor.new_empty(tensor.shape) for tensor in arguments[5:8])


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
    ctx.save_for_backward(*output, *inputs[:4])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.options = inputs[4:]


@torch.autograd.function.once_differentiable
def _backward(ctx: Any, gradient: torch.Tensor, *unused: None) -> tuple[torch.Tensor | None, ...]:
    return *_operators.jagged_attention_backward(gradient, *ctx.saved_tensors, *ctx.options), *[None] * 5


torch.library.register_fake("rekindle::jagged_attention", _traced)
torch.library.register_fake("rekindle::jagged_attention_backward", _traced_backward)
torch.library.register_autograd("rekindle::jagged_attention", _backward, setup_context=_save)


class _Sequences:
    """A jagged tensor's values as [positions, heads, width], and where its sequences lie."""

    def __init__(self, tensor: Any) -> None:
        values, offsets, lengths = tensor.values(), tensor.offsets(), tensor.lengths()
        self.values = values.unsqueeze(1) if tensor.dim() == 3 else values.transpose(0, 1)
        self.starts = offsets[:-1].long()
        self.ends = offsets[1:].long() if lengths is None else self.starts + lengths
        is_traced = type(offsets) is not torch.Tensor
        self.longest = (
            (tensor._maybe_max_seqlen or len(self.values)) if is_traced else tensor._get_max_seqlen()
        )

    def padded(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """As [batch, heads, longest, width], with each place's position, and whether it has one."""
        positions = self.starts[:, None] + torch.arange(self.longest, device=self.starts.device)
        exists = positions < self.ends[:, None]
        rows = F.pad(self.values, (0, 0, 0, 0, 0, 1))
        positions = positions.where(exists, len(self.values))
        return rows[positions].transpose(1, 2), positions, exists


def _is_fused(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> bool:
    flags = torch.backends.cuda
    return (
        (flags.flash_sdp_enabled() or flags.mem_efficient_sdp_enabled() or flags.cudnn_sdp_enabled())
        and query.dtype in _FUSED_DTYPES
        and all(it.numel() > 0 and it.size(2) <= _WIDEST for it in (query, key, value))
    )


def _through_padding(
    queries: _Sequences,
    keys: _Sequences,
    values: _Sequences,
    dropout: float,
    causal: bool,
    scale: float | None,
) -> torch.Tensor:
    (query, positions, _), (key, _, is_key), (value, _, _) = (it.padded() for it in (queries, keys, values))
    key, value = (it.repeat_interleave(query.size(1) // it.size(1), 1) for it in (key, value))
    mask = is_key[:, None, None].expand(-1, 1, query.size(2), -1)
    padded = F.scaled_dot_product_attention(
        query, key, value, mask.tril() if causal else mask, dropout, scale=scale
    )
    rows = padded.new_zeros((len(queries.values) + 1, query.size(1), value.size(3)))
    return rows.index_put((positions,), padded.transpose(1, 2))[:-1]


def attend(
    query: Any, key: Any, value: Any, dropout: float, causal: bool, scale: float | None, grouped: bool
) -> torch.Tensor:
    queries, keys, values = map(_Sequences, (query, key, value))
    heads, key_heads = queries.values.size(1), keys.values.size(1)
    if not query.size(0) == key.size(0) == value.size(0) or keys.values.shape[:2] != values.values.shape[:2]:
        raise RuntimeError(f"The jagged shapes {query.shape}, {key.shape} and {value.shape} do not match")
    if key_heads not in (1, heads) and not (grouped and heads % key_heads == 0):
        raise RuntimeError(f"{heads} heads of queries cannot share {key_heads} of keys. See enable_gqa.")
    if key.size(-2) != value.size(-2) and not (
        keys.starts.equal(values.starts) and keys.ends.equal(values.ends)
    ):
        raise RuntimeError(
            "The sequences of the jagged keys and values must have the same offsets and lengths"
        )
    tensors = queries.values, keys.values, values.values
    if _is_fused(*tensors):
        bounds = torch.stack([queries.starts, queries.ends, keys.starts, keys.ends])
        longest = [queries.longest, keys.longest]
        rows = _operators.jagged_attention(*tensors, bounds, longest, dropout, causal, scale)[0]
    else:
        rows = _through_padding(queries, keys, values, dropout, causal, scale)
    result: torch.Tensor = nested_view_from_values_offsets_lengths(
        rows.squeeze(1) if query.dim() == 3 else rows,
        query.offsets(),
        query.lengths(),
        min_seqlen=query._maybe_min_seqlen,
        max_seqlen=query._maybe_max_seqlen,
    )
    return result if query.dim() == 3 else result.transpose(1, 2)
