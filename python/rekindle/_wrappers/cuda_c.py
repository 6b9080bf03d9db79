"""torch.cuda._compile_kernel, through the NVRTC that Rekindle chose for the card."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from .. import _C, gpu


class CudaKernel:
    def __init__(self, function: _C.CudaFunction) -> None:
        self._function = function

    def __call__(
        self,
        grid: Sequence[int] = (1, 1, 1),
        block: Sequence[int] = (1, 1, 1),
        args: Sequence[Any] | None = None,
        shared_mem: int = 0,
        stream: torch.Stream | None = None,
    ) -> None:
        with gpu.stream(stream):
            self._function.launch(grid, block, list(args or ()), shared_mem)

    def set_shared_memory_config(self, shared_mem_bytes: int) -> None:
        self._function.allow_shared_memory(shared_mem_bytes)


def _header_folders() -> list[Path]:
    """Of the toolkit that torch would use, or else of NVIDIA's packages."""
    toolkit = Path(os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda", "include")
    packaged = (folder for root in sys.path for folder in sorted(Path(root).glob("nvidia/*/include")))
    return [folder for folder in (toolkit, *packaged) if folder.is_dir()]


def compile_kernel(
    kernel_source: str,
    kernel_name: str,
    compute_capability: str | None = None,
    cuda_include_dirs: Sequence[str] | None = None,
    nvcc_options: Sequence[str] | None = None,
    *,
    header_code: str = "",
) -> CudaKernel:
    """It always compiles for the card at hand, since the capability that programs see may be a lower one."""
    folders = [f"-I{folder}" for folder in (*(cuda_include_dirs or ()), *_header_folders())]
    source = f"{header_code}\n#line 1\n" + kernel_source.removeprefix("\ufeff")
    return CudaKernel(_C.CudaFunction(source, kernel_name, [*folders, *(nvcc_options or ())]))
