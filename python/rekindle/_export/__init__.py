"""From a module to a model file: trace, fold the constants, describe the graph, and write."""

from __future__ import annotations

import json
import os
from typing import Any

import torch

from .. import _C
from .._models import UnsupportedModelError
from .description import Description
from .folding import Constants
from .signature import Signature
from .tracing import trace


def write_model(model: torch.nn.Module, inputs: Any, path: str, dynamic_shapes: Any, narrows: bool) -> None:
    with torch.no_grad():
        program = trace(model, inputs, dynamic_shapes)
        constants = Constants(program)  # first, because it may replace an output's node
        description = Description(program, Signature(model, program), constants, narrows)
    graph = json.dumps(description.graph, separators=(",", ":"), allow_nan=False)
    try:
        _C.save_model(os.fsencode(path), graph, description.tensors)
    except RuntimeError as error:  # from the checks of the graph; writing raises OSError
        raise UnsupportedModelError(f"a model file cannot hold this model: {error}") from error
