import runpy
from importlib import metadata

import pytest
import torch

from support import ROOT


def test_the_wheel_requires_the_torch_that_built_it():
    try:
        requirements = metadata.requires("torch-rekindle")
    except metadata.PackageNotFoundError:
        pytest.skip("this build was not installed from a wheel")
    assert f"torch=={torch.__version__.split('+')[0]}" in requirements


@pytest.mark.parametrize(
    "line",
    [
        '#include "ops/copy/copy.h"',
        "#include <ATen/ATen.h>",
        "cuLaunchKernel(f);",
        '#include "driver/cuda/api.h"',
    ],
)
def test_the_layer_check_finds_each_kind_of_violation(line, tmp_path):
    (tmp_path / "runtime").mkdir()
    (tmp_path / "runtime" / "bad.cpp").write_text(line)
    assert len(list(runpy.run_path(str(ROOT / "tools" / "check_layers.py"))["violations"](tmp_path))) == 1
