"""An ONNX Runtime provider for the GPUs that it dropped, through CUDA, OpenCL and Metal."""

from ._conversion import ConversionError, convert
from ._cuda import as_cuda
from ._provider import PROVIDER, add_to, counters

__all__ = ["PROVIDER", "ConversionError", "add_to", "as_cuda", "convert", "counters"]
