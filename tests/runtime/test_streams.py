import pytest
import torch

from support import assert_same, sample
from support.releases import later_only, needs_later_torch


def test_a_stream_waits_for_another():
    x, side = sample(300, 300).gpu(), torch.gpu.Stream()
    side.wait_stream(torch.gpu.current_stream())
    with torch.gpu.stream(side):
        assert torch.gpu.current_stream() == side != torch.gpu.default_stream()
        product = x @ x
        x.record_stream(side)
    assert torch.gpu.current_stream() == torch.gpu.default_stream()
    torch.gpu.current_stream().wait_stream(side)
    assert_same(product + 1, x.cpu() @ x.cpu() + 1)
    side.synchronize()
    assert side.query()


def test_timed_events_are_in_order_and_others_refuse_to_time():
    start, end, untimed = (
        torch.gpu.Event(enable_timing=True),
        torch.gpu.Event(enable_timing=True),
        torch.gpu.Event(),
    )
    start.record()
    (torch.ones(1 << 20, device="gpu") + 1).cpu()
    end.record()
    untimed.record()
    untimed.synchronize()
    assert end.query()
    assert start.elapsed_time(end) > 0
    with pytest.raises((RuntimeError, ValueError), match="enable_timing"):
        start.elapsed_time(untimed)


@pytest.mark.parametrize("pinned", [False, later_only(True)])
def test_a_non_blocking_upload_outlives_its_source(pinned):
    uploads = []
    for value in range(40):
        uploads.append(torch.full((2048,), float(value), pin_memory=pinned).to("gpu", non_blocking=True))
        torch.full((2048,), -1.0, pin_memory=pinned)
    assert_same(uploads, [torch.full((2048,), float(value)) for value in range(40)])


@needs_later_torch
def test_every_way_to_pinned_memory_gives_ours():
    x = torch.randn(1000)
    made = [x.pin_memory(), torch.empty(1000, pin_memory=True).copy_(x), x.gpu().to("cpu", non_blocking=True)]
    torch.gpu.synchronize()
    assert all(tensor.is_pinned() and torch.equal(tensor, x) for tensor in made)


def test_a_non_blocking_download_is_complete_after_a_wait():
    x = sample(1000)
    back = torch.zeros(1000).pin_memory().copy_(x.gpu(), non_blocking=True)
    torch.gpu.synchronize()
    assert back.is_pinned() and torch.equal(back, x)


RELOADS = {
    "as it is": lambda host: host.to("gpu", non_blocking=True),
    "cast": lambda host: host.to("gpu", torch.float16, non_blocking=True),
    "cast, blocking": lambda host: host.to("gpu", torch.float16),
    "float8": lambda host: host.to("gpu", torch.float8_e5m2, non_blocking=True).cpu().float(),
    "transposed": lambda host: torch.empty(8, 4, device="gpu").T.copy_(host, non_blocking=True),
    "with gaps": lambda host: host[:, ::2].to("gpu", non_blocking=True),
    "broadcast": lambda host: torch.empty(3, 4, 8, device="gpu").int().copy_(host, non_blocking=True),
    "as a number": lambda host: torch.ones(2, device="gpu") * host[0, 0],
    "as a filling": lambda host: torch.empty(2, device="gpu").fill_(host[0, 0]),
}


@pytest.mark.parametrize("reload", RELOADS)
def test_pinned_memory_is_read_after_the_download_that_fills_it(reload):
    sevens, busy = torch.full((4, 8), 7.0, device="gpu"), torch.ones(1 << 17, device="gpu")
    for _ in range(2):  # in the first round, the device has time to finish while kernels compile
        host = torch.zeros(4, 8).pin_memory()
        for _ in range(8):
            busy.sin_()
        host.copy_(sevens, non_blocking=True)
        assert RELOADS[reload](host).cpu().eq(7).all()


@pytest.mark.every_release
@pytest.mark.one_in(1)
def test_a_backward_pass_runs_on_the_stream_of_its_forward_pass():
    x, streams = torch.ones(3, device="gpu", requires_grad=True), []
    x.register_hook(lambda _: streams.append(torch.gpu.current_stream()))
    (side := torch.gpu.Stream()).wait_stream(torch.gpu.current_stream())
    with torch.gpu.stream(side):
        torch.autograd.grad((x * 2).sum(), x)
    torch.autograd.grad((x * 2).sum(), x)
    assert streams == [side, torch.gpu.default_stream()]
    assert torch._C._is_multithreading_enabled()
