"""Keeps the trace from assuming of the sizes what only strides depend on.

Torch records each question about a varying size as a condition. A file has no strides and checks every node's
shapes itself, so many of those would only refuse good inputs. They cannot be dropped afterwards, because
torch does not record a question twice, and the model itself may ask the same one.
"""

from __future__ import annotations

import contextlib
import re
import threading
import traceback
from collections.abc import Iterator
from typing import Any
from unittest import mock

import sympy
from torch.fx.experimental.symbolic_shapes import ShapeEnv

_ABOUT_STRIDES = re.compile(
    r"torch\.(_prims_common|_functorch\._aot_autograd\.\w+):.*"
    r"(contiguous|channels_last|non_overlapping|physical_perm|memory_format|has_same_metadata).*"
)
_ABOUT_SHAPES = re.compile(r"torch\..*:(_dispatch_impl|guard_size_oblivious|_reshape_view_helper)")


def _is_needless(question: Any, answer: bool, default: bool | None) -> bool:
    if answer is default:  # torch then takes the path that serves every size
        return True
    # A shape that holds for unequal sizes holds for equal ones.
    differs = isinstance(question, sympy.Ne if answer else sympy.Eq)
    callers = (
        f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}" for frame, _ in traceback.walk_stack(None)
    )
    return any(
        _ABOUT_STRIDES.fullmatch(name) or (differs and _ABOUT_SHAPES.fullmatch(name)) for name in callers
    )


@contextlib.contextmanager
def without_needless_guards() -> Iterator[None]:
    original, thread = ShapeEnv.evaluate_expr, threading.get_ident()

    def evaluate(environment: ShapeEnv, question: Any, hint: Any = None, *rest: Any, **named: Any) -> Any:
        is_ours = threading.get_ident() == thread and isinstance(hint, bool)
        if is_ours and _is_needless(question, hint, named.get("fallback_value")):
            return sympy.true if hint else sympy.false
        return original(environment, question, hint, *rest, **named)

    with mock.patch.object(ShapeEnv, "evaluate_expr", evaluate):
        yield
