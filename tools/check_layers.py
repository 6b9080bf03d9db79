"""Checks the layering rules of docs/architecture.md."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# Lowest first.
LAYERS = ["base", "driver", "runtime", "vendor", "ops", "graph", "model"]
LAYERS += ["library", "cli", "tensorflow", "onnx"]
LAYERS += [f"torch/{part}" for part in ("device", "dispatch", "ops", "graph", "distributed", "python")]
ADAPTERS = "torch/", "tensorflow/", "onnx/provider/"
FRAMEWORK_HEADER = re.compile(r"#include <(ATen|c10|torch|pybind11|tensorflow|onnxruntime\w*|Python\.h)\b")
GPU_API = re.compile(
    r"\b(cu|cl|nvrtc|cublas|cudnn|nccl)[A-Z]\w+|\bCL[_/]\w+|\bMTL\w+|__global__|threadIdx|get_(local|global)_id"
)


def layer_of(path: str) -> str | None:
    return next((layer for layer in LAYERS if path.startswith(f"{layer}/")), None)


def violations(root: Path) -> Iterator[str]:
    for path in sorted(root.glob("*/**/*.*")):
        layer = layer_of(path.relative_to(root).as_posix())
        if layer is None:
            yield f"{path}: it is in no layer's folder"
            continue
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            code, place = line.split("//")[0], f"{path}:{number}"
            if included := re.match(r'#include "(\w+/.*)"', code):
                other = layer_of(included[1])
                if other is None or LAYERS.index(other) > LAYERS.index(layer):
                    yield f"{place}: {layer} depends on {included[1]}, which is not below it"
                if other == "driver" and included[1].count("/") > 1 and layer not in ("driver", "vendor"):
                    yield f"{place}: {layer} includes one driver's own files"
            if FRAMEWORK_HEADER.match(code) and not path.relative_to(root).as_posix().startswith(ADAPTERS):
                yield f"{place}: only an adapter may include a framework's headers"
            if (name := GPU_API.search(code)) and layer not in ("driver", "vendor"):
                yield f"{place}: only driver/ and vendor/ may name a GPU API ({name[0]})"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
