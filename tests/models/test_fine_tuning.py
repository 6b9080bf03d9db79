"""Training frameworks, driven by a program for CUDA under `rekindle run`."""

import importlib.util
import json
from pathlib import Path

import pytest

from support import run_python


@pytest.mark.large
@pytest.mark.weights
@pytest.mark.one_in(6)
@pytest.mark.parametrize(("framework", "package"), [("trainer", "accelerate"), ("lightning", "lightning")])
def test_fine_tuning_runs_on_the_device_and_follows_the_cpu(framework, package, request, tmp_path):
    for name in ("transformers", package):
        if importlib.util.find_spec(name) is None:
            pytest.skip(f"{name} is not installed")
    program, weights = Path(__file__).with_name("fine_tune.py"), request.config.getoption("--models")
    output = run_python("-m", "rekindle", "run", program, framework, weights, tmp_path).stdout
    cpu, cuda, half = json.loads(output.splitlines()[-1]).values()
    assert cpu["places"] == ["cpu gradient", "cpu torch.float32"]
    assert cuda["places"] == ["cuda:0 gradient", "cuda:0 torch.float32"]
    assert half["places"] == ["cuda:0 gradient", "cuda:0 torch.float16"]
    assert "cuda:0" in cuda["saved_from"]
    assert cuda["losses"] == pytest.approx(cpu["losses"], rel=1e-3)
    assert half["losses"][0] == pytest.approx(cpu["losses"][0], rel=1e-2)
    for run in (cuda, half):
        assert sum(run["losses"][-2:]) < 0.95 * sum(run["losses"][:2])
