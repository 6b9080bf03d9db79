"""Turns `as_cuda` on once ONNX Runtime is imported. It runs as Python starts, so it imports little."""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader


def _turn_on(onnxruntime: object) -> None:
    import importlib.util

    if (
        importlib.util.find_spec("onnxruntime_rekindle") is not None
    ):  # a child may be another environment's Python
        importlib.import_module("onnxruntime_rekindle").as_cuda()


def arm(is_required: bool) -> None:
    """Either way, nothing is loaded until a program asks for a GPU."""
    patching = type(sys)("patching")
    SourceFileLoader("patching", os.path.join(os.path.dirname(__file__), "_patching.py")).exec_module(
        patching
    )
    patching.after_import("onnxruntime", _turn_on)
