"""What Rekindle asks of old cards' drivers, and what it makes of their answers."""

import re
import sys
from dataclasses import replace

import pytest

from hardware.cards import CARDS, SKYLAKE, variables_for
from support import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in replaces a Linux library")
PRODUCT = "x = torch.empty(2048, 2048, device='gpu'); x @ x; torch.gpu.synchronize()"
LEAN = "#define THREAD_ROWS 4\n"


def run_on(card, folder, script, check=True, **variables):
    done = run_script(script, check=check, **variables_for(card, folder), **variables)
    return done, [path.read_text() for path in (folder / "sources").iterdir()]


def group_sizes(sources):
    return {int(re.search(r"GROUP_SIZE (\d+)", s)[1]) for s in sources if "NAME rekindle_contraction\n" in s}


@pytest.mark.parametrize("target", ["gfx803", "sm_70"])
def test_the_tuner_times_large_tiles_and_a_small_one(tmp_path, target):
    _, sources = run_on(CARDS[target], tmp_path, f"{PRODUCT}; {PRODUCT}", REKINDLE_TUNE=1)
    assert any(LEAN in source for source in sources)
    assert any("#define THREAD_ROWS 8\n" in source for source in sources)


def test_a_product_takes_a_smaller_tile_where_a_kernel_gets_too_few_threads(tmp_path):
    _, sources = run_on(replace(SKYLAKE, cramped="rekindle_contraction"), tmp_path, PRODUCT, REKINDLE_TUNE=0)
    assert group_sizes(sources) == {256, 64}


def test_another_kernel_that_gets_too_few_threads_says_so(tmp_path):
    done, _ = run_on(
        replace(SKYLAKE, cramped="rekindle_add"), tmp_path, "torch.ones(4).gpu() + 1", check=False
    )
    assert "rekindle_add needs work groups of 256 threads" in done.stderr and "allows it 64" in done.stderr


LOSSES = {
    "launch": ("launch", "x.fill_(2)", "clEnqueueNDRangeKernel"),
    "timed launch": ("launch", "with torch.profiler.profile(): x.fill_(2)", "clEnqueueNDRangeKernel"),
    "parameter block": (
        "write",
        "torch._foreach_add_([x.new_empty(4) for _ in range(40)], 1)",
        "clEnqueueWriteBuffer",
    ),
    "wait": ("finish", "x.fill_(2)", "clFinish"),
}


@pytest.mark.parametrize(("call", "work", "failed"), LOSSES.values(), ids=LOSSES)
def test_intels_out_of_resources_is_a_lost_device(tmp_path, call, work, failed):
    script = f"""
        import ctypes
        x = torch.ones(4, device="gpu")
        torch.gpu.synchronize()
        ctypes.c_int.in_dll(ctypes.CDLL("libOpenCL.so.1"), "{call}_status").value = -5
        {work}
        torch.gpu.synchronize()
        """
    done, _ = run_on(SKYLAKE, tmp_path, script, check=False)
    assert done.returncode == 1 and "The device is lost to this process" in done.stderr
    assert f"{failed} failed" in done.stderr


def test_a_child_process_keeps_every_listed_driver(tmp_path):
    script = "import os; assert torch.gpu.is_available(); os.system('echo $OCL_ICD_FILENAMES')"
    done, _ = run_on(SKYLAKE, tmp_path, script, OCL_ICD_FILENAMES="cpu.so:gpu.so:other.so")
    assert done.stdout == "cpu.so:gpu.so:other.so\n"
