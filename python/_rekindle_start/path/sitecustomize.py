"""The command `run` puts this folder on PYTHONPATH, so every Python below it arms the hook."""

import importlib
import importlib.util
import os
import sys


def _start() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    if sys.version_info >= (3, 9):  # noqa: UP036 (a child may be any Python)
        spec = importlib.util.spec_from_file_location("hook", os.path.join(folder, os.pardir, "hook.py"))
        assert spec is not None and spec.loader is not None
        hook = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(hook)
        hook.arm(is_required=True)

    # Runs the sitecustomize that this one hides, if there is one.
    ours = sys.modules.pop("sitecustomize")
    if importlib.util.find_spec("sitecustomize") is not None:
        importlib.import_module("sitecustomize")
    sys.modules.setdefault("sitecustomize", ours)


_start()
