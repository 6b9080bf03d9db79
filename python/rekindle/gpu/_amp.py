"""Mixed precision. Kernels store half and bfloat16 and compute in float, so every device has both."""

from __future__ import annotations

import torch


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return including_emulation
