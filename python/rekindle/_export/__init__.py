"""From a module to a model file: trace, describe the graph, and write."""

from __future__ import annotations

import json
import os
from typing import Any

import torch

from .. import _C
from .._model_errors import UnsupportedModelError
from .constants import Constants
from .description import Description
from .packed_layers import packed_layers_traceable
from .signature import Signature
from .tracing import trace


def write_model(model: torch.nn.Module, inputs: Any, path: str, dynamic_shapes: Any, narrows: bool) -> None:
    with torch.no_grad(), packed_layers_traceable(model):
        program = trace(model, inputs, dynamic_shapes)
        description = Description(program, Signature(model, program), Constants(program), narrows)
    graph = json.dumps(description.graph, separators=(",", ":"), allow_nan=False)
    try:
        _C.save_model(os.fsencode(path), graph, description.tensors)
    except RuntimeError as error:  # from the checks of the graph; writing raises OSError
        raise UnsupportedModelError(f"a model file cannot hold this model: {error}") from error
