"""What a program is told of its card and of CUDA's libraries, by which it chooses dtype and attention."""

from __future__ import annotations

import sys
import uuid
from dataclasses import asdict, dataclass
from typing import Any

import torch

from .. import _C, gpu
from ..gpu._device import DeviceLike, index_of

# The last releases that serve Kepler. With later ones, programs load CUDA kernels of their own.
_CUDA, _CUDNN, _NCCL = "11.8", 8907, (2, 15, 5)
_NEWEST = 86  # later cards promise products in float8
_WITH_HALF, _WITHOUT_HALF = 70, 60  # for other makers' cards
_TOO_OLD_FOR_TRITON = 61


@dataclass(frozen=True)
class CudaProperties(gpu.DeviceProperties):
    """A figure that the driver does not tell is zero."""

    major: int
    minor: int
    uuid: uuid.UUID
    gcnArchName: str
    is_integrated: bool
    is_multi_gpu_board: bool
    pci_domain_id: int
    pci_bus_id: int
    pci_device_id: int
    warp_size: int
    max_threads_per_block: int
    max_threads_per_multi_processor: int
    regs_per_multiprocessor: int
    shared_memory_per_block: int
    shared_memory_per_block_optin: int
    shared_memory_per_multiprocessor: int
    L2_cache_size: int
    clock_rate: int
    memory_clock_rate: int
    memory_bus_width: int
    xcc_count: None = None


def _capability(own: int, has_half: bool) -> tuple[int, int]:
    is_triton_in_reach = sys.modules.get("triton") is not None  # it was imported before we could hide it
    newest = _TOO_OLD_FOR_TRITON if is_triton_in_reach else _NEWEST
    return divmod(min(own or (_WITH_HALF if has_half else _WITHOUT_HALF), newest), 10)


def get_device_properties(device: DeviceLike = None) -> CudaProperties:
    index = index_of(device)
    ours, sheet = gpu.get_device_properties(index), _C.datasheet(index)
    major, minor = _capability(sheet.pop("compute_capability"), ours.fp16)
    address, own_uuid = sheet.pop("bus"), bytes(sheet.pop("uuid"))
    domain, bus, slot = map(int, (address or "0:0:0").split(":"))
    return CudaProperties(
        **asdict(ours),
        **sheet,
        major=major,
        minor=minor,
        uuid=uuid.UUID(bytes=own_uuid)
        if any(own_uuid)
        else uuid.uuid5(uuid.NAMESPACE_OID, f"{ours.name} {address or index}"),
        gcnArchName=ours.name,
        is_multi_gpu_board=False,
        pci_domain_id=domain,
        pci_bus_id=bus,
        pci_device_id=slot,
        warp_size=ours.subgroup_width or 32,  # programs divide by it
        max_threads_per_block=ours.max_group_size,
        shared_memory_per_block=ours.local_memory,
        shared_memory_per_block_optin=ours.local_memory,
    )


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return including_emulation or get_device_properties().major >= 8


def get_arch_list() -> list[str]:
    """Kernels are compiled for the cards at hand."""
    cards = map(get_device_properties, range(torch.cuda.device_count()))
    return sorted({f"sm_{card.major}{card.minor}" for card in cards})


def install() -> None:
    for function in (get_device_properties, is_bf16_supported, get_arch_list):
        setattr(torch.cuda, function.__name__, function)
    # torchvision and other extensions refuse to load if a CUDA build's release differs from their own.
    vars(torch.version)["cuda"] = torch.version.cuda or _CUDA
    vars(torch.cuda.nccl)["version"] = lambda: _NCCL
    backends: Any = torch.backends
    backends.cuda.is_built = lambda: True
    vars(backends.cudnn.m).update(version=lambda: _CUDNN, is_available=lambda: True)
    # A program that hears yes may call CUDA's own operators. scaled_dot_product_attention does not ask these.
    for kind in ("flash", "efficient", "cudnn"):
        setattr(backends.cuda, f"can_use_{kind}_attention", lambda params, debug=False: False)
    backends.cuda.is_flash_attention_available = lambda: False
