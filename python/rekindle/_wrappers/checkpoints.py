"""Checkpoints name the device "cuda", in both directions, so they move to and from real CUDA machines."""

from __future__ import annotations

from typing import Any

import torch

from . import pickles

_PRIORITY = 19  # torch's own entry for CUDA has 20


def _tag(storage: Any) -> str | None:
    return f"cuda:{storage.device.index}" if storage.device.type == "gpu" else None


def _restore(storage: Any, location: str) -> Any:
    if location.partition(":")[0] not in ("cuda", "mps"):
        return None
    return torch.serialization.default_restore_location(storage, str(torch.device(location)))


def install() -> None:
    torch.serialization.register_package(_PRIORITY, _tag, _restore)
    pickles.name_devices("cuda")
