"""The harness of `make bench`, on small models and beside the CPU."""

import os
import re
import sys

import pytest
import torch

from support import ROOT, run_python, run_script
from support.releases import needs_later_torch

pytest.importorskip("torchvision")


@needs_later_torch
def test_the_survey_times_each_distinct_large_call_once():
    source = """
    import survey
    x = torch.ones(600, 600).gpu()
    print(*survey.time_calls(lambda: [x.t().exp().add_(1), x.t().exp(), x[0].sin()], "gpu"), sep=", ")
    """
    output = run_script(source, PYTHONPATH=os.pathsep.join([str(ROOT / "benchmarks"), *sys.path])).stdout
    assert output.strip() == "exp float32 600x600' 600x600', add_ float32 600x600' 600x600'"


@pytest.mark.slow
@pytest.mark.large
@needs_later_torch
def test_the_tables_have_the_form_of_the_docs():
    driver = torch.gpu.get_device_properties().driver
    options = ["--peer", "cpu", "--small", "--tables", "own", "--only", "gpt2"]
    output = run_python(ROOT / "benchmarks" / "compare.py", driver, *options).stdout
    (speed,) = re.findall(r"^\| `gpt2` \| [\d.]+ ms \| ([\d.]+×) \| nan, \d+ \|$", output, re.M)
    assert re.search(rf"^\| Driver \| GPT-2 step \|\n.*\n\| {driver} \| {speed} \|$", output, re.M | re.I)
