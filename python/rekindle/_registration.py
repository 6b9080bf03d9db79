"""Makes torch's spare device type into ``"gpu"``."""

from __future__ import annotations

import atexit
import sys
from pathlib import Path

import torch

from . import _C, gpu
from ._quantized import bitsandbytes
from ._wrappers.patching import after_import


def _packaged_library_folders() -> list[str]:
    """Where NVIDIA's pip packages put NVRTC, cuBLAS, cuDNN and NCCL. Stock torch brings them."""
    patterns = [f"nvidia/{name}/lib" for name in ("cu[0-9]*", "cuda_nvrtc", "cublas", "cudnn", "nccl")]
    return [str(folder) for root in sys.path for pattern in patterns for folder in Path(root).glob(pattern)]


def register_device() -> None:
    torch.utils.rename_privateuse1_backend("gpu")
    torch._register_device_module("gpu", gpu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    _C.add_library_folders(_packaged_library_folders())
    _C.add_missing_autograd_threads()
    # Its entry point finds only an installed Rekindle that was imported first.
    after_import("bitsandbytes", lambda _: bitsandbytes.register())
    atexit.register(_C.drain_devices)
