"""What lets CuPy and Numba queue their work on one of our streams."""

from __future__ import annotations

import torch

from .. import _C


class CudaStream(torch.Stream):
    @property
    def cuda_stream(self) -> int:
        return _C.cuda_stream(self.device_index, self.stream_id)

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream
