"""Each call of the driver during a training step is refused in turn."""

import json
from pathlib import Path

import pytest
import torch

import rotation
from runtime.refusing import HERE, LIBRARIES, refusing_library
from support import run_python

pytestmark = pytest.mark.one_in(4)


def test_every_step_gives_the_right_result_or_an_error(tmp_path, request):
    driver = torch.gpu.get_device_properties().driver
    if driver not in LIBRARIES or not Path("/proc/self/maps").exists():
        pytest.skip("needs CUDA or OpenCL on Linux")
    library, stride = refusing_library(driver, tmp_path), 7 if request.config.getoption("--slice") else 1
    variables = {"LD_PRELOAD": library, "REKINDLE_DRIVER": driver, "REKINDLE_VENDOR": 0, "REKINDLE_TUNE": 1}
    first = rotation.NUMBER % stride
    report = json.loads(
        run_python("-Xfaulthandler", HERE / "refused_program.py", library, stride, first, **variables).stdout
    )
    assert report["outcomes"].count("error") > 10 and report["outcomes"].count("right") > 0
    assert report["tunings"] > 10 and report["refused"] + report["out_of_memory"] > 0
    assert report["compile"] == 0
