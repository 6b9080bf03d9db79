"""A traced graph reads all its inputs as they were at the call, which is wrong where it writes to one that
shares memory with another. Dynamo does not guard against that, so each call is checked."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from torch._guards import TracingContext
from torch.fx import GraphModule

from .. import _C

Boxed = Callable[[list[Any]], Any]


class _InputsOverlapError(Exception):
    """Raised before the graph has run anything."""


def refusing_overlap(run: Boxed) -> Boxed:
    """For the forward graph that is being compiled. Only here are parameters and the parts of tensor
    subclasses among the arguments."""
    metadata: Any = TracingContext.get().fw_metadata
    first = len(getattr(metadata, "tokens", ()))  # those of side effects come before the inputs
    written = [place for place, given in enumerate(metadata.input_info, first) if given.mutates_data]
    if not written:
        return run

    @functools.wraps(run)
    def checked(arguments: list[Any]) -> Any:
        if _C.writes_overlap(arguments, written):
            raise _InputsOverlapError
        return run(arguments)

    return checked


def eager_on_overlap(compiled: Callable[..., Any], module: GraphModule) -> Callable[..., Any]:
    """Dynamo's own graph still has the program's writes, in their order."""

    # Not with functools.wraps: by the attributes that it copies, Dynamo would call `compiled` instead.
    def run(*arguments: Any) -> Any:
        with contextlib.suppress(_InputsOverlapError):
            return compiled(*arguments)
        return module.forward(*arguments)

    return run
