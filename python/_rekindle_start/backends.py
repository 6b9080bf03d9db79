"""The entry points that other libraries load."""

from __future__ import annotations

import sys


def for_bitsandbytes() -> None:
    """Importing Rekindle unasked would displace torch.cuda. A later import registers by itself."""
    if "rekindle" in sys.modules:
        from rekindle._quantized import bitsandbytes

        bitsandbytes.register()
