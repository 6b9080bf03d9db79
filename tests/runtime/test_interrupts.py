"""Ctrl-C during a wait or a compile, and the line that explains a long compile."""

import signal
import threading
import time
from contextlib import contextmanager

import pytest
import torch

from support import run_script

pytestmark = pytest.mark.one_in(3)

BUSY_SECONDS = 1.5


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextmanager
def ctrl_c_after(seconds):
    timer = threading.Timer(seconds, press_ctrl_c)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@pytest.fixture(autouse=True)
def default_handler():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("Python handles signals on its main thread")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="module")
def keep_busy():
    """Queues products, few enough for the driver to take at once. Gives a tensor that ends as all ones."""
    size, seconds = 256, 0
    while seconds < BUSY_SECONDS / 100:
        size *= 2
        matrix = torch.full((size, size), 1 / size, device="gpu")
        for _ in range(2):  # to compile, and to tune
            (matrix @ matrix * size)[0, 0].item()
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        seconds = time.perf_counter() - start

    def queue():
        # A wait for little work does not look for Ctrl-C, however slow a busy machine makes that work.
        for _ in range(max(16, int(BUSY_SECONDS / seconds))):
            product = matrix @ matrix
        return (product * size)[0]

    return queue


def recorded_event():
    event = torch.gpu.Event()
    event.record()
    return event


def backward_that_reads(result):
    leaf = torch.ones(1, device="gpu", requires_grad=True)
    leaf.register_hook(lambda gradient: gradient * result[0].item())
    leaf.view(1).backward(leaf.detach())


@pytest.mark.large
@pytest.mark.parametrize(
    "wait",
    [
        lambda result: torch.gpu.synchronize(),
        lambda result: recorded_event().synchronize(),
        lambda result: result[0].item(),
        lambda result: result.cpu(),
        lambda result: torch.ones(4).gpu(),
        backward_that_reads,
    ],
    ids=["device", "event", "item", "download", "upload", "backward"],
)
def test_ctrl_c_ends_a_wait_while_the_work_goes_on(wait, keep_busy):
    wait(torch.ones(1, device="gpu"))
    result = keep_busy()
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.05):
        wait(result)
    assert not torch.gpu.current_stream().query()
    assert result.cpu().eq(1).all()


@pytest.mark.large
def test_a_handler_that_does_not_raise_lets_the_wait_finish(keep_busy):
    was_idle = []
    signal.signal(signal.SIGINT, lambda *_: was_idle.append(torch.gpu.current_stream().query()))
    result = keep_busy()
    with ctrl_c_after(0.05):
        assert result.cpu().eq(1).all()
    assert was_idle == [False]


COLD = """
    import os, signal, threading, time

    def press_ctrl_c_at_the_next_compile():
        def watch(known=set(os.listdir(os.environ["REKINDLE_DUMP_DIR"]))):
            while known == set(os.listdir(os.environ["REKINDLE_DUMP_DIR"])):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=watch).start()

    signal.signal(signal.SIGINT, signal.default_int_handler)
    ones, weight = (torch.ones(33, 33, dtype=torch.float16).gpu() for _ in range(2))
    ones.neg().cpu()
    def interrupt(call):
        compiled = lambda: os.listdir(os.environ["REKINDLE_CACHE_DIR"] + "/kernels")
        before = compiled()
        try:
            press_ctrl_c_at_the_next_compile()
            call()
            torch.gpu.synchronize()
        except KeyboardInterrupt:
            assert compiled() == before, "it waited for the compile"
        else:
            assert False, "no interrupt"
"""


def run_cold(source, folder, **options):
    """With empty caches, the drivers' own too."""
    (folder / "dump").mkdir()
    folders = {"REKINDLE_CACHE_DIR": folder, "POCL_CACHE_DIR": folder, "REKINDLE_DUMP_DIR": folder / "dump"}
    return run_script(COLD + source, CUDA_CACHE_DISABLE=1, **folders, **options)


def test_ctrl_c_ends_a_compile_forward_and_backward_and_the_process_exits_cleanly(tmp_path):
    source = """
    interrupt(lambda: ones @ weight)
    result = ones @ weight.requires_grad_()
    assert result.cpu().eq(33).all()
    weight.register_hook(lambda gradient: torch.gpu.synchronize())
    interrupt(lambda: result.backward(ones, retain_graph=True))
    result.backward(ones)
    assert weight.grad.cpu().eq(33).all()
    interrupt(lambda: ones @ ones.T)
    """
    run_cold(source, tmp_path)


def test_five_seconds_of_compiling_print_one_line(tmp_path):
    source = """
    import itertools, sys
    print("after one kernel", file=sys.stderr, flush=True)
    names = "sin cos tan exp log sqrt erf erfc lgamma digamma atan asin acos sinh cosh expm1 log1p i0".split()
    dtypes = "float32 float16 bfloat16 uint8 int8 int16 int32 int64 bool".split()
    start = time.monotonic()
    for name, source, target in itertools.product(names, dtypes, dtypes[:3]):
        out = torch.empty(1, dtype=getattr(torch, target), device="gpu")
        getattr(torch, name)(torch.empty(1, dtype=getattr(torch, source), device="gpu"), out=out)
        torch.gpu.synchronize()
        if time.monotonic() > start + 6.5:
            break
    """
    lines = run_cold(source, tmp_path).stderr.splitlines()
    assert lines[0] == "after one kernel" and len(lines) == 2
    assert lines[1].startswith("Rekindle is compiling and tuning") and str(tmp_path) in lines[1]


def test_ctrl_c_ends_a_blocking_read_after_the_first_compile(tmp_path):
    source = """
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    try:
        os.read(os.pipe()[0], 1)
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run_cold(source, tmp_path, timeout=300).stdout == "interrupted\n"
