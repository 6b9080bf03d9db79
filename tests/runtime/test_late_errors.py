"""An error that a kernel finds reaches the wait that depends on it, in the thread that it concerns."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F

from support import run_script


def look_up(index):
    return F.embedding(torch.full((1,), index, device="gpu"), torch.ones(3, 2, device="gpu"))


def on_side_stream(job):
    side = torch.gpu.Stream()
    with torch.gpu.stream(side):
        result = job()
    return side, result


def poll(event):
    while not event.query():
        pass


@pytest.mark.parametrize(
    "wait",
    [
        lambda result: result.cpu(),
        lambda result: result.sum().item(),
        lambda _: torch.gpu.current_stream().synchronize(),
        lambda _: torch.gpu.current_stream().record_event().synchronize(),
        lambda _: poll(torch.gpu.current_stream().record_event()),
    ],
)
def test_a_bad_index_on_a_side_stream_is_raised_once_by_a_wait_that_depends_on_it(wait):
    side, result = on_side_stream(lambda: look_up(7))
    torch.gpu.current_stream().wait_stream(side)
    with pytest.raises(IndexError, match="7"):
        wait(result)
    assert look_up(1).tolist() == [[1, 1]]


@pytest.fixture
def elsewhere():
    with ThreadPoolExecutor(1) as pool:
        yield lambda job: pool.submit(job).result()


def test_another_thread_does_not_take_the_error(elsewhere):
    shared = torch.ones(2).gpu()
    result = look_up(7)
    assert elsewhere(lambda: (look_up(1) + shared).tolist()) == [[2, 2]]
    elsewhere(torch.gpu.synchronize)
    with pytest.raises(IndexError, match="7"):
        result.cpu()


def test_a_thread_that_uses_the_result_gets_the_error(elsewhere):
    result = elsewhere(lambda: look_up(7) * 2)
    assert look_up(1).tolist() == [[1, 1]]
    with pytest.raises(IndexError, match="7"):
        result.sum().item()
    assert elsewhere(lambda: look_up(1).tolist()) == [[1, 1]]


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_a_bad_label_stops_training_before_the_weights_change(compiled, elsewhere):
    layer, inputs = torch.nn.Linear(4, 3).gpu(), torch.randn(2, 4).gpu()
    good, bad = torch.tensor([0, 2]).gpu(), torch.tensor([0, 3]).gpu()

    def loss_of(labels):
        return F.cross_entropy(layer(inputs), labels)

    loss_of = torch.compile(loss_of) if compiled else loss_of
    for run in (lambda job: job(), elsewhere):
        for _ in range(4):  # later calls are replayed
            run(lambda: loss_of(good).backward())
        with pytest.raises(IndexError, match="Target 3"):
            run(lambda: loss_of(bad).backward())
        run(torch.gpu.synchronize)


@pytest.mark.parametrize(
    "job", ["look_up()", "threading.Thread(target=look_up).start()"], ids=["main thread", "other thread"]
)
def test_an_error_that_nothing_waited_for_fails_the_process(job, tmp_path):
    script = f"""
        import threading
        table, index = torch.ones(3, 2).gpu(), torch.tensor([7]).gpu()
        look_up = lambda: torch.nn.functional.embedding(index, table)
        unclosed = open({str(tmp_path / "log")!r}, "w")
        unclosed.write("kept")
        print("printed")
        {job}
    """
    done = run_script(script, check=False)
    assert done.returncode == 1 and "7 is out of bounds" in done.stderr
    assert done.stdout == "printed\n" and (tmp_path / "log").read_text() == "kept"
