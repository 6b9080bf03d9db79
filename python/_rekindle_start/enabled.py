"""The command `enable` copies this file into site-packages, beside a .pth file that calls `start`.

No installer knows of the two. So they outlive an upgrade, and remove themselves once Rekindle is gone.
"""

import os
import sys

_has_started = False  # a virtual environment reads its .pth files twice


def start(hook_from_here: str) -> None:
    global _has_started
    if _has_started or os.environ.get("REKINDLE_ENABLE") == "0":
        return
    _has_started = True
    folder = os.path.dirname(__file__)
    path = os.path.join(folder, hook_from_here)
    if os.path.exists(path):
        from importlib.machinery import SourceFileLoader

        hook = type(sys)("hook")
        hook.__file__ = path
        SourceFileLoader("hook", path).exec_module(hook)
        hook.arm(is_required=False)
    elif os.access(folder, os.W_OK):
        from pathlib import Path

        Path(__file__).with_suffix(".pth").unlink(missing_ok=True)
        Path(__file__).unlink(missing_ok=True)
