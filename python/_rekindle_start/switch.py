"""The commands `enable` and `disable`, for the hook beside this file. Each switch has a name."""

from __future__ import annotations

import os
import shutil
import site
import sysconfig
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_NAME = "_rekindle_enabled"


def _module(name: str) -> Path:
    """In this environment's site-packages, or in the user's where Rekindle was installed with --user."""
    users = Path(site.getusersitepackages()).resolve()
    folder = users if users == _PACKAGE.parent else Path(sysconfig.get_path("purelib")).resolve()
    return folder / f"{name}.py"


def is_on() -> bool:
    return _module(_NAME).with_suffix(".pth").exists()


def enable(name: str = _NAME) -> None:
    module = _module(name)
    shutil.copyfile(_PACKAGE / "enabled.py", module)
    hook = os.path.relpath(_PACKAGE / "hook.py", module.parent)  # so that the environment may move
    # Python prints the error of a .pth line, and starts all the same.
    module.with_suffix(".pth").write_text(f"import {name}; {name}.start({hook!a})\n", encoding="ascii")


def disable(name: str = _NAME) -> None:
    _module(name).with_suffix(".pth").unlink(missing_ok=True)
    _module(name).unlink(missing_ok=True)
