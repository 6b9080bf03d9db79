"""The names of torch.cuda that Rekindle cannot serve. Each says why, with any build of torch."""

from __future__ import annotations

import inspect
import types
from functools import partial, wraps
from typing import Any, NoReturn

import torch

from .cuda_module import replace
from .patching import after_import

_GRAPHS = "Its graphs are not CUDA's. Profile a replay to see its kernels."
_HANDLES = "It shares memory through DLPack and __cuda_array_interface__, and takes no raw handles."
_POOLS = "Its allocator has one pool, and cannot be replaced."
_SENSORS = "It reads no sensors and lists no processes. Use the maker's tool, such as nvidia-smi."
_KERNELS = "It calls none of torch's kernels. For your own, use rekindle.kernel."
_HISTORY = "Its allocator keeps no history. memory_snapshot() gives its present state."
_PINNED = "It keeps no figures for pinned memory."

_NAMES = {
    _GRAPHS: "export_dot export_graph_data",
    _HANDLES: """
        ExternalStream GreenContext _lazy_init caching_allocator_alloc caching_allocator_delete check_error
        cudart current_blas_handle current_solver_handle execute_on_streams get_stream_from_external""",
    _POOLS: """
        CUDAPluggableAllocator HostMemPool LocalizedAllocator MemPool MemPoolContext
        caching_allocator_disabled caching_allocator_enable change_current_allocator use_mem_pool""",
    _SENSORS: "clock_rate list_gpu_processes memory_usage power_draw temperature utilization",
    _KERNELS: "_sleep",
    _HISTORY: "_dump_snapshot _record_memory_history _snapshot",
    _PINNED: """
        host_memory_stats host_memory_stats_as_nested_dict reset_accumulated_host_memory_stats
        reset_peak_host_memory_stats""",
}
# All their functions, but those that ask whether the feature is there.
_MODULES = {"gds": _HANDLES, "green_contexts": _HANDLES, "tunable": _KERNELS}
_NCCL = "all_gather all_reduce broadcast init_rank reduce reduce_scatter unique_id"


def _refusal(name: str, reason: str, like: Any = None) -> object:
    """It keeps the attributes of what it is `like`, because Dynamo reads them for every program."""

    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise NotImplementedError(
            f'{name} needs real CUDA, but "cuda" means Rekindle\'s device here. {reason}'
        )

    if inspect.isclass(like):
        return types.new_class(like.__name__, (like,), exec_body=lambda body: body.update(__new__=refuse))
    return refuse if like is None else wraps(like)(refuse)


def _refuse_all(module: types.ModuleType, reason: str) -> None:
    for name in getattr(module, "__all__", ()):
        if name.startswith("is_") or name.endswith("_is_enabled"):
            setattr(module, name, lambda *arguments, **keywords: False)
        elif callable(original := getattr(module, name, None)):
            setattr(module, name, _refusal(f"{module.__name__}.{name}", reason, original))


def set_sync_debug_mode(debug_mode: int | str) -> None:
    if debug_mode not in (0, "default"):
        raise NotImplementedError("Rekindle cannot report waits. rekindle.counters() gives the bytes copied.")


def install() -> None:
    for reason, names in _NAMES.items():
        for name in names.split():
            original = getattr(torch.cuda, name, getattr(torch.cuda.memory, name, None))
            # Every other use of real CUDA starts in _lazy_init, from Python and from C++.
            replace(
                name, _refusal("This" if name == "_lazy_init" else f"torch.cuda.{name}", reason, original)
            )
    replace("set_sync_debug_mode", set_sync_debug_mode)
    for name, reason in _MODULES.items():
        after_import(f"torch.cuda.{name}", partial(_refuse_all, reason=reason))
    for name in _NCCL.split():
        setattr(torch.cuda.nccl, name, _refusal(f"torch.cuda.nccl.{name}", "Use torch.distributed."))
    for name in ("_create_jit_fn", "_create_multi_output_jit_fn"):
        setattr(torch.cuda.jiterator, name, _refusal(f"torch.cuda.jiterator.{name}", _KERNELS))
    # Libraries take these by name as they are imported.
    for name in ("_cuda_getCurrentRawStream", "_cuda_getCurrentStream", "_cuda_getCurrentBlasHandle"):
        setattr(torch._C, name, _refusal(f"torch._C.{name}", _HANDLES))
