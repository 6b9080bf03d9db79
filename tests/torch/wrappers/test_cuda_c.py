"""CUDA C, CuPy and Numba share our tensors on the CUDA driver."""

from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from support import run_python

PROGRAM = Path(__file__).with_name("cuda_c_program.py")
CHECKS = {
    "compiled_kernels": "torch",
    "cupy_changes_a_tensor": "cupy",
    "torch_changes_cupys_array": "cupy",
    "numba_changes_a_tensor": "numba_cuda",
}


@pytest.mark.one_in(1)
@pytest.mark.parametrize("check", CHECKS)
def test_on_the_cuda_driver(check):
    if torch.gpu.get_device_properties().driver != "cuda" or not find_spec(CHECKS[check]):
        pytest.skip(f"needs the CUDA driver and {CHECKS[check]}")
    run_python(PROGRAM, check)


def test_on_another_driver():
    if torch.gpu.get_device_properties().driver == "cuda":
        pytest.skip("needs another driver")
    run_python(PROGRAM, "other_drivers_say_why")
