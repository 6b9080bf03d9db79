import collections
import os

os.environ["REKINDLE_FALLBACK"] = "error"  # a test must never pass by running on the CPU
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")  # or PoCL compiles every kernel twice

import hypothesis
import pytest
import torch

import rekindle

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None
)
hypothesis.settings.load_profile("seeded")
torch.set_num_threads(1)
torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False  # the CPU has no TF32


def pytest_addoption(parser):
    parser.addoption("--dtypes", help="OpInfo dtypes to run in full, such as float32,int64, or 'all'")
    parser.addoption("--one-in", type=int, default=1, help="run a seeded share of the OpInfo entries")
    parser.addoption("--slice", action="store_true", help="obey the marks `one_in` and `slow`")
    parser.addoption("--opinfo-results", help="a folder that gets the outcome of each OpInfo entry")
    parser.addoption(
        "--models",
        choices=["small", "seeded", "pretrained"],
        default="small",
        help="tests/models: seeded weights in small or in full models, or weights from Hugging Face",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slice"):
        return
    seen, kept, dropped = collections.Counter(), [], []
    for item in items:
        test, share = item.nodeid.partition("[")[0], item.get_closest_marker("one_in")
        is_dropped = item.get_closest_marker("slow") or (share and seen[test] % share.args[0])
        (dropped if is_dropped else kept).append(item)
        seen[test] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.fixture(autouse=True)
def seeded_and_drained():
    torch.manual_seed(0)
    failed_compiles = rekindle.recoveries()["compile"]
    yield
    torch.gpu.synchronize()  # a kernel's fault belongs to the test that launched it
    assert rekindle.recoveries()["compile"] == failed_compiles, "a candidate kernel did not compile"
