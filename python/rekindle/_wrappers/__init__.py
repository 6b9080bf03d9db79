"""Every run-time change that Rekindle makes to torch and to other libraries, where they offer no hook.

Each has a test, in tests/torch/wrappers or among those of the feature that it serves.
"""

from __future__ import annotations

import threading

import torch

from . import (
    chunked_loss,
    compiler,
    cuda_arrays,
    data_parallel,
    distributed,
    dlpack,
    gguf_files,
    gguf_layers,
    grad_scaler,
    hub_kernels,
    jagged,
    launchers,
    missing_switch,
    old_releases,
    packed_tensors,
    paged_optimizers,
    pickles,
    processes,
    profiler,
    random_replay,
    safetensors_files,
    traced_operators,
)

_lock = threading.Lock()
_is_cuda = False


def install() -> None:
    """What the device "gpu" itself needs."""
    chunked_loss.install()
    compiler.install()
    cuda_arrays.install()
    data_parallel.install()
    distributed.install()
    dlpack.install()
    gguf_files.install()
    gguf_layers.install()
    grad_scaler.install()
    hub_kernels.install()
    jagged.install()
    launchers.install()
    missing_switch.install()
    packed_tensors.install()
    paged_optimizers.install()
    pickles.install()
    processes.install()
    random_replay.install()
    safetensors_files.install()
    traced_operators.install()
    (old_releases if torch.__version__ < "2.7" else profiler).install()


def as_cuda() -> None:
    """Makes "cuda" and "mps" mean Rekindle's device, in every thread, for the rest of the process.

    It is safe to repeat, and opens no driver. docs/cuda-programs.md gives the limits.
    """
    from . import (
        autocast,
        checkpoints,
        cuda_card,
        cuda_module,
        cuda_refusals,
        device_display,
        device_names,
        extensions,
        libraries,
        tensors,
    )

    global _is_cuda
    with _lock:
        if _is_cuda:
            return
        _is_cuda = True
        for part in (
            device_names,
            device_display,
            cuda_module,
            cuda_card,
            cuda_refusals,
            tensors,
            autocast,
            checkpoints,
            libraries,
            extensions,
        ):
            part.install()
        cuda_arrays.take_arrays_as_ours()
