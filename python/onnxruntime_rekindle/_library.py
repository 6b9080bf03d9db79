"""The functions that src/onnx/provider/plugin.cpp exports."""

from __future__ import annotations

import ctypes
import functools
import json
import os
import sys
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("librekindle_onnx.so")


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(PATH))
    # NVIDIA's pip packages put NVRTC, cuBLAS and cuDNN there.
    for folder in (folder for root in sys.path for folder in Path(root).glob("nvidia/*/lib")):
        library.rekindle_add_library_folder(os.fsencode(folder))
    return library


def call(name: str, *arguments: int | bytes) -> Any:
    function = _library()[f"rekindle_{name}"]
    function.restype = ctypes.c_char_p
    reply = json.loads(function(*arguments))
    if "error" in reply:
        raise RuntimeError(reply["error"])
    return reply["result"]
