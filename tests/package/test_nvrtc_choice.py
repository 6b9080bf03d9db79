"""Which NVRTC and output an old card gets, with stand-ins for NVIDIA's driver and its pip packages."""

import json
import os
import re
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
import torch

from support import ROOT, run_script

pytestmark = [
    pytest.mark.one_in(4),
    pytest.mark.skipif(sys.platform != "linux", reason="macOS looks for the driver in fixed places"),
]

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


def machine(folder, capability, driver, nvrtcs):
    """The variables of a process that sees this card, and these NVRTCs from pip."""
    required = set(re.findall(r"_FUNCTION\((cu\w+)", (ROOT / "src/driver/cuda/api.h").read_text()))
    unused = (f"-Wl,--defsym={name}=cuInit" for name in required if f" {name}(" not in SOURCE.read_text())
    build(folder / "libcuda.so.1", driver, f"-DCAPABILITY={capability}", *unused)
    for version in nvrtcs:
        path, architectures = NVRTCS[version]
        build(folder / "nvidia" / path, version, f"-DARCHITECTURES={architectures}")
    return {
        "HOME": folder,  # where conda lists its environments
        "LD_LIBRARY_PATH": folder,
        "PYTHONPATH": os.pathsep.join([str(folder), *sys.path]),
        **dict.fromkeys(("REKINDLE_DRIVER", "REKINDLE_NVRTC", "REKINDLE_CUDA_ARCH", "CONDA_PREFIX")),
    }


def probed(*facts, **variables):
    script = "import json; print(json.dumps(rekindle._C.probe_drivers()[0]))"
    return json.loads(run_script(script, **machine(*facts) | variables).stdout)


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


def test_a_program_is_told_the_capability_that_the_driver_gives(tmp_path):
    script = "rekindle.as_cuda(); print(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())"
    done = run_script(script, **machine(tmp_path, 70, "12.2", ["11.8"]) | {"REKINDLE_DRIVER": "cuda"})
    assert done.stdout == "(7, 0) ['sm_70']\n"


@pytest.mark.parametrize(
    ("driver", "nvrtc", "cause"),
    [
        ("11.4", "13.0", "NVRTC 13.0 has dropped this architecture"),
        ("10.0", "10.1", "10.1 is newer than the driver"),
    ],
)
def test_if_none_serves_the_cause_and_the_package_are_named(driver, nvrtc, cause, tmp_path):
    if driver == "11.4" and any(metadata.distributions(name="nvidia-cuda-nvrtc-cu11")):
        pytest.skip("Rekindle was installed with its NVRTC, which serves this card")
    report = probed(tmp_path, 37, driver, [nvrtc])
    assert not report["devices"] and "pip install nvidia-cuda-nvrtc-cu11" in report["remedy"]
    assert any(place.startswith(str(tmp_path)) and place.endswith(cause) for place in report["searched"])


def test_the_first_keplers_are_not_sent_to_pip(tmp_path):
    report = probed(tmp_path, 30, "11.4", ["11.8"])
    assert not report["devices"] and "nvrtc-cu11" not in report["remedy"]
    assert "NVRTC 10" in report["remedy"] and "OpenCL" in report["remedy"]


@pytest.mark.parametrize(
    ("capability", "driver", "forced", "words"),
    [
        (30, "9.1", None, "update NVIDIA's driver to 418"),
        (21, "9.1", None, "needs capability 3.0"),
        (90, "13.0", 30, "install NVRTC 10"),
        (30, "11.4", 35, "unset REKINDLE_CUDA_ARCH"),
    ],
)
def test_the_remedy_suits_the_card_and_the_driver(capability, driver, forced, words, tmp_path):
    assert words in probed(tmp_path, capability, driver, ["11.8"], REKINDLE_CUDA_ARCH=forced)["remedy"]


def test_a_later_card_can_stand_for_the_first_keplers(tmp_path):
    (device,) = probed(tmp_path, 90, "13.0", ["13.0", "11.8", "10.1"], REKINDLE_CUDA_ARCH=30)["devices"]
    assert device["toolchain"] == "CUDA driver 13.0, NVRTC 10.1, compute_30"


@pytest.mark.parametrize(("capability", "chosen"), [(30, "10.1, compute_30"), (35, "11.8, sm_35")])
def test_an_inactive_conda_environment_is_the_last_resort(capability, chosen, tmp_path):
    build(tmp_path / "cuda10/lib/libnvrtc.so.10.1", "10.1")
    (tmp_path / ".conda").mkdir()
    (tmp_path / ".conda/environments.txt").write_text(f"{tmp_path}/removed\n{tmp_path}/cuda10\n")
    (device,) = probed(tmp_path, capability, "11.4", ["11.8"])["devices"]
    assert device["toolchain"].endswith(chosen)


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("GeForce GTX 680", "GeForce GTX 680 runs through opencl, so mending cuda is optional"),
        ("Intel HD Graphics", "An NVIDIA card is not in use"),
    ],
)
def test_the_doctor_says_whether_opencl_serves_a_card_without_an_nvrtc(name, note, tmp_path):
    if not torch.gpu.get_device_properties().is_cpu:
        pytest.skip("PoCL stands for the card's OpenCL driver")
    script = f"""
        from types import SimpleNamespace
        from rekindle import doctor

        def passing(driver, full):
            for device in driver["devices"]:
                device["self_test"] = "passed"

        driver = torch.gpu.get_device_properties().driver
        doctor.gpu.get_device_properties = lambda index: SimpleNamespace(name={name!r}, driver=driver)
        doctor._add_self_tests = passing
        doctor.main()
    """
    output = run_script(script, **machine(tmp_path, 30, "11.4", ["11.8"])).stdout
    for words in ("NVRTC 11.8 has dropped", "cudatoolkit=10.1", f"Note: {note}", "uses the opencl driver"):
        assert words in output
