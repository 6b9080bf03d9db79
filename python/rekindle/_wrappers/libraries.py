"""Hides the packages that launch their own CUDA kernels, so that libraries take their plain paths."""

from __future__ import annotations

import logging
import sys

_CUDA_ONLY = ("apex", "causal_conv1d", "flash_attn", "mamba_ssm", "triton", "xformers")


def install() -> None:
    for name in _CUDA_ONLY:
        # None makes `import` fail and find_spec() find nothing. A package that is in use already must stay.
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    logging.getLogger("torch.utils.flop_counter").addFilter(lambda record: "triton" not in str(record.msg))
