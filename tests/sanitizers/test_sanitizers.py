"""The kernels under memory and race checkers. REKINDLE_EXACT_BUFFERS lets those see each tensor's bounds."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from sanitizers.workload import PARTS, packed_weights
from support import ROOT, run_python
from support.releases import has_rotated_boxes

WORKLOAD = Path(__file__).with_name("workload.py")
OCLGRIND = next(Path("/usr/lib").glob("**/liboclgrind-rt-icd.so"), None) if shutil.which("oclgrind") else None


def oclgrind_report(folder, *parts, options=""):
    if not OCLGRIND:
        pytest.skip("Oclgrind is not installed")
    (folder / "oclgrind.icd").write_text(f"{OCLGRIND}\n")
    variables = {
        "OCL_ICD_VENDORS": folder,
        "OCL_ICD_FILENAMES": None,
        "OCLGRIND_DATA_RACES": 1,
        "OCLGRIND_LOG": folder / "log",
    }
    # Inlining leaves an intrinsic that Oclgrind does not know.
    variables["OCLGRIND_BUILD_OPTIONS"] = f"-Dalways_inline=noinline {options}"
    variables["REKINDLE_CACHE_DIR"] = folder / "cache"
    variables["REKINDLE_DUMP_DIR"] = folder / "kernels"
    done = run_python(WORKLOAD, *parts, REKINDLE_DRIVER="opencl", REKINDLE_EXACT_BUFFERS=1, **variables)
    assert "finished on Oclgrind" in done.stdout
    return (folder / "log").read_text()


@pytest.mark.one_in(3)
def test_the_commonest_kernels_are_clean_under_oclgrind(tmp_path):
    assert oclgrind_report(tmp_path, "pointwise", "reductions", "indexing", "ordering")[:4000] == ""


@pytest.mark.slow
def test_every_kernel_file_is_clean_under_oclgrind(tmp_path):
    others = [part.__name__ for part in PARTS if part is not packed_weights]
    assert oclgrind_report(tmp_path, *others)[:4000] == ""
    # The optimiser joins their shifts into an intrinsic that Oclgrind lacks.
    assert oclgrind_report(tmp_path, "packed_weights", options="-cl-opt-disable")[:4000] == ""
    used = "".join(path.read_text() for path in (tmp_path / "kernels").iterdir())
    files = {path.name: path.read_text() for path in (ROOT / "src").rglob("*.kernel")}
    del files["keyed.kernel"]  # only TensorFlow reaches it, and its tests run it under Oclgrind
    if not importlib.util.find_spec("torchaudio"):
        del files["filter.kernel"]
    if not has_rotated_boxes():
        del files["rotated_boxes.kernel"]
    if torch.__version__ < "2.7":  # their operators do not reach the device
        del files["sample.kernel"], files["jagged.kernel"], files["spans.kernel"]
    assert [
        name for name, text in files.items() if "\nKERNEL {" in text and text.splitlines()[0] not in used
    ] == []


def test_oclgrind_sees_a_stray_write(tmp_path):
    assert "Invalid write" in oclgrind_report(tmp_path, "stray_write")


def compute_sanitizer(tool, *parts):
    if torch.gpu.get_device_properties().driver != "cuda" or not shutil.which("compute-sanitizer"):
        pytest.skip("needs the CUDA driver and compute-sanitizer")
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", sys.executable, WORKLOAD, *parts]
    return subprocess.run(
        command, env={**os.environ, "REKINDLE_EXACT_BUFFERS": "1"}, capture_output=True, text=True
    )


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("part", [part.__name__ for part in PARTS])
def test_clean_under_compute_sanitizer(tool, part):
    done = compute_sanitizer(tool, part)
    assert done.returncode == 0 and "finished on" in done.stdout, done.stdout[:4000] + done.stderr[-2000:]


def test_compute_sanitizer_sees_a_stray_write():
    assert "Invalid __global__ write" in compute_sanitizer("memcheck", "stray_write").stdout
