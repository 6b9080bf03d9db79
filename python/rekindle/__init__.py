"""Importing Rekindle gives PyTorch the device ``"gpu"``. No driver is opened until the device is used."""

from __future__ import annotations

from . import _compatibility

__path__.append(_compatibility.adapter_folder())  # where `_C` is found

from . import _C, _registration, _wrappers  # noqa: E402
from ._build import VERSION as __version__  # noqa: E402
from ._kernels import Kernel, kernel  # noqa: E402
from ._model_errors import UnsupportedModelError  # noqa: E402
from ._models import LoadedModel, export, load  # noqa: E402
from ._wrappers import as_cuda  # noqa: E402

__all__ = [
    "Kernel",
    "LoadedModel",
    "UnsupportedModelError",
    "__version__",
    "as_cuda",
    "counters",
    "export",
    "kernel",
    "load",
    "recoveries",
]

_registration.register_device()
_wrappers.install()


def counters() -> dict[str, int]:
    """Totals for this process: launches, compiles, bytes_to_host, bytes_to_device and fallbacks."""
    return _C.counters()


def recoveries() -> dict[str, int]:
    """The failures that this process worked around, by kind. None of them changed a result."""
    return _C.recoveries()
