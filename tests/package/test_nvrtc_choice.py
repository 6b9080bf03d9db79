"""Which NVRTC and output an old card gets, with stand-ins for NVIDIA's driver and its pip packages."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="macOS looks for the driver in fixed places")

SOURCE = Path(__file__).with_name("stand_in_cuda.c")
FROM_MAXWELL = "50,52,53,60,61,62,70,72,75,80,86,87,89,90"
NVRTCS = {
    "10.1": ("cuda_nvrtc/lib/libnvrtc.so.10.1", ""),
    "11.8": ("cuda_nvrtc/lib/libnvrtc.so.11.2", f"35,37,{FROM_MAXWELL}"),
    "12.6": ("cuda_nvrtc/lib/libnvrtc.so.12", FROM_MAXWELL),
    "13.0": ("cu13/lib/libnvrtc.so.13", "75,80,86,87,89,90,100,120"),
}


def build(path, version, *options):
    path.parent.mkdir(parents=True, exist_ok=True)
    major, minor = version.split(".")
    command = ["cc", "-shared", "-fPIC", f"-DMAJOR={major}", f"-DMINOR={minor}", *options, SOURCE, "-o", path]
    subprocess.run(command, check=True)


def probed(folder, capability, driver, nvrtcs):
    required = set(re.findall(r"_FUNCTION\((cu\w+)", (ROOT / "src/driver/cuda/api.h").read_text()))
    unused = (f"-Wl,--defsym={name}=cuInit" for name in required if f" {name}(" not in SOURCE.read_text())
    build(folder / "libcuda.so.1", driver, f"-DCAPABILITY={capability}", *unused)
    for version in nvrtcs:
        path, architectures = NVRTCS[version]
        build(folder / "nvidia" / path, version, f"-DARCHITECTURES={architectures}")
    done = run_script(
        "import json; print(json.dumps(rekindle._C.probe_drivers()[0]))",
        LD_LIBRARY_PATH=folder,
        PYTHONPATH=os.pathsep.join([str(folder), *sys.path]),
        **dict.fromkeys(("REKINDLE_NVRTC", "REKINDLE_CUDA_ARCH", "CONDA_PREFIX")),
    )
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("capability", "driver", "nvrtcs", "chosen"),
    [
        pytest.param(37, "11.4", ["13.0", "12.6", "11.8"], "NVRTC 11.8, sm_37", id="K80 on 470"),
        pytest.param(61, "13.0", ["13.0", "11.8"], "NVRTC 11.8, sm_61", id="GTX 1060 on 580"),
        pytest.param(61, "13.0", ["13.0", "12.6", "11.8"], "NVRTC 12.6, sm_61", id="the same with two"),
        pytest.param(70, "10.1", ["11.8", "10.1"], "NVRTC 10.1, compute_70", id="Titan V on 418"),
        pytest.param(30, "11.4", ["11.8", "10.1"], "NVRTC 10.1, compute_30", id="GTX 680 on 470"),
    ],
)
def test_the_newest_that_serves_card_and_driver_is_chosen(capability, driver, nvrtcs, chosen, tmp_path):
    (device,) = probed(tmp_path, capability, driver, nvrtcs)["devices"]
    assert device["toolchain"] == f"CUDA driver {driver}, {chosen}"


@pytest.mark.parametrize(
    ("driver", "nvrtc", "cause"),
    [
        ("11.4", "13.0", "NVRTC 13.0 has dropped this architecture"),
        ("10.0", "10.1", "10.1 is newer than the driver"),
    ],
)
def test_if_none_serves_the_cause_and_the_extra_are_named(driver, nvrtc, cause, tmp_path):
    report = probed(tmp_path, 37, driver, [nvrtc])
    assert not report["devices"] and "torch-rekindle[nvrtc]" in report["remedy"]
    assert any(place.startswith(str(tmp_path)) and place.endswith(cause) for place in report["searched"])


def test_the_first_keplers_are_not_sent_to_the_extra(tmp_path):
    report = probed(tmp_path, 30, "11.4", ["11.8"])
    assert not report["devices"] and "[nvrtc]" not in report["remedy"]
    assert "NVRTC 10" in report["remedy"] and "OpenCL" in report["remedy"]
