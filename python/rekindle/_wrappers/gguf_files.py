"""Readers of GGUF files fail on a bad tensor without naming it, or only once it is used."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

from .patching import after_import, wrap


def _check(file: Any, name: str, shape: Sequence[int], kind: int, start: int, sizes: dict[int, Any]) -> None:
    subject = f"{file.filename}: the tensor '{name}'"
    if kind not in sizes:
        raise ValueError(f"{subject} has the format {kind}, which its reader does not know")
    size, length = sizes[kind]
    if shape and shape[-1] % size:
        raise ValueError(
            f"{subject} has rows of {shape[-1]} weights, which is no whole number of blocks of {size}"
        )
    if (end := start + math.prod(shape) // size * length) > len(file):
        raise ValueError(f"{subject} ends at byte {end}, but the file is truncated at {len(file)}")


def _adapt_gguf(module: ModuleType) -> None:
    def build(original: Callable[..., None], reader: Any, start: int, fields: Any) -> None:
        for field in fields:
            *_, sizes, kind, offset = field.parts
            at = int(start) + int(offset[0])
            _check(reader.data, field.name, sizes.tolist()[::-1], int(kind[0]), at, module.GGML_QUANT_SIZES)
        original(reader, start, fields)

    wrap(module.GGUFReader, "_build_tensors", build)


def _adapt_transformers(module: ModuleType) -> None:
    sizes = module.GGML_BLOCK | {kind: (1, dtype.itemsize) for kind, dtype in module._TORCH_DTYPE.items()}

    def header(original: Callable[..., Any], path: str) -> Any:
        file = module._mapped(path)
        metadata, count, at = module._read_metadata(file, path)
        tensors, at = module._read_tensor_table(file, count, at)
        start = at + -at % metadata.get("general.alignment", 32)
        for name, shape, kind, offset in tensors:
            _check(file, name, shape, kind, start + offset, sizes)
        return original(path)

    wrap(module.GgufHeader, "from_file", header)


def install() -> None:
    after_import("gguf.gguf_reader", _adapt_gguf)
    after_import("transformers.integrations.gguf.reader", _adapt_transformers)
