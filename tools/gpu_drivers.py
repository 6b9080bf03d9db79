"""Prints the drivers that show a real GPU, or fails if none does."""

from __future__ import annotations

import sys

from rekindle import _C

names = [driver["name"] for driver in _C.probe_drivers() if any(not d["is_cpu"] for d in driver["devices"])]
if not names:
    sys.exit("No driver shows a GPU. Run `rekindle doctor` to see why.")
print(*names)
