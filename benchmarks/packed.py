"""Packed weights. With the precision "fp16", a workload takes the same weights widened."""

from __future__ import annotations

import itertools
from functools import cache, partial
from typing import Any

import torch
import torch.nn.functional as F
from workloads import Step, Target, Workload

ROWS, COLUMNS = 57344, 4096  # larger than a card's cache
_DISTINCT_ROWS = 1024  # the others repeat them
_HALVES = {"Q4_0": 1, "Q8_0": 1, "Q4_K": 2}  # at the start of each block


@cache
def _blocks(name: str, columns: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Random rows, packed and widened, whose weights have a mean near zero and keep an input's size."""
    import gguf

    kind = gguf.GGMLQuantizationType[name]
    size, length = gguf.GGML_QUANT_SIZES[kind]
    generator = torch.Generator().manual_seed(0)
    blocks = torch.randint(256, (_DISTINCT_ROWS * columns // size, length), generator=generator).byte()
    halves = blocks[:, : 2 * _HALVES[name]].view(torch.float16)
    halves[:] = torch.tensor([1.0, 7.5][: _HALVES[name]])
    halves /= float(gguf.dequantize(blocks.numpy(), kind).std()) * columns**0.5
    dense = torch.from_numpy(gguf.dequantize(blocks.numpy(), kind))
    return blocks.view(_DISTINCT_ROWS, -1), dense.view(_DISTINCT_ROWS, columns).half()


def _repeated(table: torch.Tensor, rows: int, device: str) -> torch.Tensor:
    return table.to(device)[torch.arange(rows, device=device) % len(table)]


def _weight(name: str, rows: int, columns: int, target: Target) -> torch.Tensor:
    blocks, dense = _blocks(name, columns)
    if target.precision != "packed":
        return _repeated(dense, rows, target.device)
    from rekindle._quantized.tensor import PackedTensor

    return PackedTensor(_repeated(blocks, rows, target.device), name, columns, torch.float16)


def gguf_product(name: str, inputs: int, target: Target) -> Step:
    weight = _weight(name, 64 if target.small else ROWS, COLUMNS, target)
    return partial(F.linear, target.place(torch.randn(inputs, COLUMNS)), weight)


def nf4_product(target: Target) -> Step:
    from bitsandbytes import functional, matmul_4bit

    with torch.compiler.set_stance("force_eager"):  # or bitsandbytes compiles these for the CPU
        data, state = functional.quantize_4bit(torch.randn(_DISTINCT_ROWS, COLUMNS) / 64, quant_type="nf4")
        rows = functional.dequantize_4bit(data, state).half()
    dense = _repeated(rows, 64 if target.small else ROWS, target.device)
    x = target.place(torch.randn(1, COLUMNS))
    if target.precision != "packed":
        return partial(F.linear, x, dense)
    data, state = functional.quantize_4bit(dense, quant_type="nf4", compress_statistics=True)
    return partial(matmul_4bit, x, data, state)


def seeded_llama(target: Target) -> Any:
    """Llama 2 7B's shapes, in Q4_K."""
    import transformers

    small = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 2, "vocab_size": 100}
    with torch.device("meta"):
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**(small if target.small else {})))
    for layer in model.modules():
        if (empty := getattr(layer, "weight", None)) is not None:
            if empty.dim() == 1:
                weight = target.place(torch.ones(empty.shape))
            else:
                weight = _weight("Q4_K", empty.size(0), empty.size(1), target)
            layer.weight = torch.nn.Parameter(weight, requires_grad=False)
    model.model.rotary_emb = type(model.model.rotary_emb)(model.config).to(target.device)
    return model.eval()


def decoding(target: Target) -> Step:
    """One token, with a static cache of 256."""
    import transformers

    model, length = seeded_llama(target), 256
    past = transformers.StaticCache(model.config, max_cache_len=length)
    token, positions = target.place(torch.tensor([[7]])), itertools.cycle(range(length))
    places = torch.arange(length, device=target.device).view(-1, 1, 1)
    forward = target.computing(lambda place: model(token, position_ids=place, past_key_values=past).logits)

    @torch.no_grad()
    def step() -> torch.Tensor:
        if (position := next(positions)) == 0:
            past.reset()
        return forward(places[position].clone())

    with torch.no_grad():
        model(token, past_key_values=past)  # which allocates the cache
    return step


FEW_INPUTS: dict[str, Workload] = {
    **{f"{name}-1": partial(gguf_product, name, 1) for name in ("Q4_0", "Q4_K", "Q8_0")},
    "NF4-1": nf4_product,
    "Q4_K-4": partial(gguf_product, "Q4_K", 4),
}
MANY_INPUTS: dict[str, Workload] = {
    f"{name}-512": partial(gguf_product, name, 512) for name in ("Q4_0", "Q4_K")
}
PACKED: dict[str, Workload] = {**FEW_INPUTS, **MANY_INPUTS, "llama-7b": decoding}
