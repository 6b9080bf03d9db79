import threading

import pytest
import torch
import torch.nn.functional as F

import rekindle
from support import assert_same, sample


def test_the_device_has_the_names_that_cuda_has():
    assert torch.gpu.is_available()
    assert torch.randn(20).gpu().is_gpu
    assert torch.nn.Linear(2, 2).gpu().weight.device == torch.device("gpu:0")
    assert torch.gpu.get_device_name("gpu:0") == torch.gpu.get_device_properties(0).name != ""


def test_a_device_that_does_not_exist_is_named():
    with pytest.raises(RuntimeError, match="gpu:40"):
        torch.zeros(1, device="gpu:40")


@pytest.mark.parametrize(
    "function", [torch.add, torch.mm, lambda a, b: torch.cat([a, b]), lambda a, b: F.conv1d(a, b[..., None])]
)
def test_mixing_devices_raises(function):
    for a, b in [(sample(3, 3).gpu(), sample(3, 3)), (sample(3, 3), sample(3, 3).gpu())]:
        with pytest.raises(RuntimeError, match=r"same device|should be the same"):
            function(a, b)


def test_counters_count_launches_and_transfers():
    before = rekindle.counters()
    (sample(100).gpu() * 2)[:10].cpu()
    change = {name: total - before[name] for name, total in rekindle.counters().items() if name != "compiles"}
    assert change == {"launches": 1, "bytes_to_device": 400, "bytes_to_host": 40, "fallbacks": 0}


def test_a_new_batch_size_compiles_nothing():
    model = torch.nn.Sequential(
        torch.nn.Conv2d(2, 4, 3), torch.nn.ReLU(), torch.nn.Flatten(), torch.nn.Linear(64, 10)
    ).gpu()
    compiles = []
    for batch in (8, 9, 10, 13, 15):
        F.cross_entropy(
            model(sample(batch, 2, 6, 6).gpu()), torch.zeros(batch, dtype=torch.long).gpu()
        ).backward()
        compiles.append(rekindle.counters()["compiles"])
    assert compiles[1] == compiles[-1]  # the second step is the first to add to a gradient


@pytest.mark.parametrize(
    "wait",
    [
        torch.gpu.synchronize,
        lambda: torch.gpu.current_stream().record_event().synchronize(),
        lambda: torch.ones(1).gpu().item(),
    ],
)
def test_a_label_out_of_range_raises_at_the_next_wait_and_the_device_goes_on(wait):
    scores, labels = sample(3, 5).gpu(), torch.tensor([1, 7, 0]).gpu()
    F.cross_entropy(scores, labels)
    with pytest.raises(IndexError, match="nll_loss: Target 7 is out of bounds for 5 classes"):
        wait()
    assert_same(
        F.cross_entropy(scores, labels, ignore_index=7),
        F.cross_entropy(scores.cpu(), labels.cpu(), ignore_index=7),
    )


def test_threads_compile_allocate_and_launch_at_once():
    functions = [torch.sinh, torch.erfc, torch.sinh, torch.atan]
    inputs, results, gate = sample(len(functions), 200), {}, threading.Barrier(len(functions))

    def means(index, x):
        return [functions[index](x[n:] + n / 25).mean().item() for n in range(50)]

    def work(index):
        gate.wait()
        with torch.gpu.stream(torch.gpu.Stream() if index % 2 else None):
            results[index] = means(index, inputs[index].gpu())

    threads = [threading.Thread(target=work, args=(index,)) for index in range(len(functions))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(
        [results[index] for index in range(len(functions))],
        [means(index, x) for index, x in enumerate(inputs)],
    )
