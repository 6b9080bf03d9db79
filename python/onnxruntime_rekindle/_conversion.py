"""ONNX Runtime reads the model and inlines its functions, and the provider writes the file."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping

from . import _library
from ._provider import add_with


class ConversionError(RuntimeError):
    """The model cannot be read, or the message lists all that a model file cannot hold."""


def convert(
    model: str | os.PathLike[str], path: str | os.PathLike[str], sizes: Mapping[str, int] | None = None
) -> None:
    """Writes a file for rekindle-infer, with no GPU. `sizes` has examples of those that vary, by name."""
    import onnxruntime

    if os.path.exists(path) and os.path.exists(model) and os.path.samefile(model, path):
        raise ConversionError(f"the file {os.fspath(path)} is the model itself")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised, and its warnings are about running on the CPU
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    add_with(options, {"capture": "1"})
    problem = None
    try:
        onnxruntime.InferenceSession(model, options, enable_fallback=0)
    except Exception as error:  # its errors have no common base; the CPU may lack what only a file would run
        problem = error
    try:
        notes = _library.call("convert", os.fsencode(path), json.dumps(dict(sizes or {})).encode())
    except RuntimeError as error:
        raise ConversionError(str(error)) from None
    if notes is None:
        raise ConversionError(f"ONNX Runtime cannot read {os.fspath(model)}: {problem}") from problem
    for note in notes.splitlines():
        warnings.warn(note, stacklevel=2)
