"""Builds refusing_driver.c for a driver whose library this process has loaded."""

import os
import re
import subprocess
from pathlib import Path

from hardware.cards import driver_functions

HERE = Path(__file__).parent
LIBRARIES = {"opencl": "libOpenCL.so.1", "cuda": "libcuda.so.1"}
NEVER_FAIL = r"Release|Destroy|Free|Unload|Unmap|ErrorString|Current"
# By the name of refusing_driver.c's parameter that gets it.
STATUS_ARGUMENTS = {
    "clCreateKernel": "c",
    "clCreateCommandQueue": "d",
    "clCreateBuffer": "e",
    "clCreateProgramWithSource": "e",
    "clCreateContext": "f",
    "clCreateProgramWithBinary": "g",
    "clEnqueueMapBuffer": "j",
}


def stand_in_for(name):
    if name in STATUS_ARGUMENTS:
        return f"SETS_STATUS({name}, {STATUS_ARGUMENTS[name]})"
    if name == "clGetDeviceInfo":
        return f"SHOWS_A_GPU({name})"
    return f"PASSES({name})" if re.search(NEVER_FAIL, name) else f"RETURNS_STATUS({name})"


def refusing_library(driver, folder):
    (folder / "driver.c").write_text(
        "\n".join([f'#include "{HERE}/refusing_driver.c"', *map(stand_in_for, driver_functions(driver))])
    )
    stem = LIBRARIES[driver].removesuffix(".1")
    real = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if stem in line)
    # Other libraries in the process want the functions that Rekindle does not use. Through a library that is
    # named for the real one's path, ours comes to depend on that.
    link = ["cc", "-shared", "-fPIC", "-o"]
    subprocess.run([*link, folder / "path.so", f"-Wl,-soname,{real}", "-xc", os.devnull], check=True)
    options = [f"-Wl,-soname,{LIBRARIES[driver]},--no-as-needed", f'-DREAL="{real}"', folder / "path.so"]
    subprocess.run([*link, folder / "driver.so", folder / "driver.c", *options, "-ldl"], check=True)
    return folder / "driver.so"
