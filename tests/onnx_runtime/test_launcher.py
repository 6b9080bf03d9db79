"""A program that asks for CUDAExecutionProvider gets Rekindle, unchanged."""

import json
import site
import subprocess
import sys
import venv
from pathlib import Path

import onnx
import pytest

import onnxruntime_rekindle
from onnx_runtime.sessions import floats, model, node

PROGRAM = """
import json, sys, numpy as np, onnxruntime as ort
CUDA, CPU, path, x = "CUDAExecutionProvider", "CPUExecutionProvider", sys.argv[1], np.float32([1, -2])
if CUDA not in ort.get_available_providers():
    sys.exit(print(json.dumps("no GPU")))
shared = ort.SessionOptions()
made = [
    ort.InferenceSession(path, providers=[CUDA, CPU]),
    ort.InferenceSession(path, shared, ["TensorrtExecutionProvider", (CUDA, {"gpu_mem_limit": 9})]),
    ort.InferenceSession(path, shared, [CUDA], [{"device_id": "0"}]),
    ort.InferenceSession(path, shared, [CPU]),
    ort.InferenceSession(path, providers=[CPU]),
    ort.InferenceSession(path, providers=[CUDA]),
]
made[-2].set_providers([CUDA])
made[-1].set_providers([CPU])
from onnxruntime_rekindle import counters
launches = []
for session in made:
    before = counters()["launches"]
    assert session.run(None, {"x": x})[0].tolist() == [-1, 2]
    launches.append([session.get_providers()[0], counters()["launches"] - before])
binding = made[0].io_binding()
binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(x, "cuda", 0))
binding.bind_output("y", "cuda")
made[0].run_with_iobinding(binding)
assert binding.copy_outputs_to_cpu()[0].tolist() == [-1, 2]
assert ort.get_device() == "GPU" and "torch" not in sys.modules
print(json.dumps(launches))
"""
ON_GPU, ON_CPU = ["CUDAExecutionProvider", 1], ["CPUExecutionProvider", 0]
EXPECTED = [ON_GPU, ON_GPU, ON_GPU, ON_CPU, ON_GPU, ON_CPU]
PACKAGE = ["-m", "onnxruntime_rekindle"]


@pytest.fixture
def program(tmp_path):
    onnx.save(model([node("Neg", "x")], {"x": floats(2)}), tmp_path / "model.onnx")
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(*launcher):
        command = [*launcher, "program.py", "model.onnx"]
        return json.loads(subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)

    return run


def test_the_launcher_serves_one_program(program):
    assert program(sys.executable, *PACKAGE, "run") == EXPECTED
    assert program(sys.executable) == "no GPU"


def test_the_switch_serves_an_environment(program, tmp_path):
    venv.create(tmp_path / "environment")
    folders = [*site.getsitepackages(), str(Path(onnxruntime_rekindle.__file__).parents[1])]
    (next(tmp_path.glob("environment/lib/*/site-packages")) / "0.pth").write_text("\n".join(folders))
    python = tmp_path / "environment/bin/python"
    for command, expected in (("enable", EXPECTED), ("disable", "no GPU")):
        subprocess.run([python, *PACKAGE, command], check=True)
        assert program(python) == expected


def test_without_a_gpu_the_program_is_offered_none(program, tmp_path, monkeypatch):
    monkeypatch.setenv("REKINDLE_DRIVER", "metal" if sys.platform == "linux" else "cuda")
    assert program(sys.executable, *PACKAGE, "run") == "no GPU"
