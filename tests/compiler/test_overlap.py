"""A compiled function that writes to its inputs gives eager mode's result however they share memory."""

import random

import pytest
import torch
from torch import nn

import rekindle
from support import assert_same, check, sample
from support.releases import needs_later_torch


def shifts(target, source):
    target.copy_(source * 2 + 1)


def reads_what_it_wrote(a, b):
    a.mul_(2)
    return a + b


def writes_both(a, b):
    a.add_(1)
    b.mul_(a.sum() / 50)
    return b.sin()


# Two views of 30 elements from 90.
VIEWS = {
    "apart": lambda x: (x[:30], x.clone()[:30]),
    "adjacent": lambda x: (x[:30], x[30:60]),
    "ahead": lambda x: (x[1:31], x[:30]),
    "behind": lambda x: (x[:30], x[7:37]),
    "one element": lambda x: (x[29:59], x[:30]),
    "equal": lambda x: (x[:30], x[:30]),
    "identical": lambda x: (x[:30],) * 2,
    "detached": lambda x: (x[3:33].detach(), x[:30].detach()),
}


def launches_of(function, *inputs):
    before = rekindle.counters()["launches"]
    function(*inputs)
    return rekindle.counters()["launches"] - before


def check_views(function, compiled, views):
    check(lambda x: (compiled if x.is_gpu else function)(*views(x)), sample(90))


@pytest.mark.parametrize(
    ("function", "traced", "dynamic"),
    [
        (shifts, "apart", False),
        (shifts, "ahead", True),
        (reads_what_it_wrote, "adjacent", True),
        (reads_what_it_wrote, "behind", False),
        (writes_both, "identical", False),
        (writes_both, "detached", False),
    ],
)
def test_later_calls_may_overlap_otherwise(function, traced, dynamic):
    compiled = torch.compile(function, fullgraph=True, dynamic=dynamic)
    for name in [traced] * 3 + list(VIEWS):  # by the third call, the graph is replayed
        check_views(function, compiled, VIEWS[name])
    assert torch.is_grad_enabled()


def test_inputs_that_share_no_element_stay_fused_even_if_the_first_call_overlapped():
    def function(a, b):
        a.copy_((a + b).sin().cos().exp())

    compiled, x = torch.compile(function, fullgraph=True, dynamic=False), sample(8, 10).gpu()
    compiled(x[1:5], x[:4])
    for inputs in [(x[:4], x[4:]), (x[:, :5], x[:, 5:]), (x[:, 1::2], x[:, ::2])]:
        assert launches_of(compiled, *inputs) < launches_of(function, *inputs)


def test_inputs_that_are_only_read_may_overlap_and_stay_fused():
    compiled, x = torch.compile(lambda out, a, b: out.copy_(a.sin() + b), fullgraph=True), sample(9).gpu()
    assert launches_of(compiled, torch.empty(8).gpu(), x[1:], x[:-1]) == 1


def test_views_of_another_dtype():
    def function(numbers, bits):
        numbers.neg_()
        return bits + 1

    check_views(function, torch.compile(function, fullgraph=True), lambda x: (x, x.view(torch.int32)))


def test_a_training_graph_gives_the_same_gradients():
    def step(x, compiled, offset):
        y = x * 1
        return compiled(y[:30], y[offset : offset + 30]), y

    compiled = torch.compile(reads_what_it_wrote, fullgraph=True)
    for offset in (30, 4, 11):
        check(
            lambda x, offset=offset: step(x, compiled if x.is_gpu else reads_what_it_wrote, offset),
            sample(60).requires_grad_(),
        )


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.arange(6.0))
        self.register_buffer("total", torch.ones(6))

    def forward(self, x):
        self.total.add_(1)
        return (x + self.total) * self.weight


@pytest.mark.parametrize("first", range(2))
def test_an_input_may_be_a_view_of_a_buffer(first):
    model, twin = Counter(), Counter().gpu()
    compiled = torch.compile(twin, fullgraph=True)
    inputs = [lambda module: module.total.clone(), lambda module: module.total[:]]
    for make in inputs[first:] + inputs:
        assert_same(compiled(make(twin)), model(make(model)))
    assert_same(twin.total, model.total)


def test_one_of_many_written_inputs_overlaps():
    def function(parameters, gradients):
        torch._foreach_mul_(gradients, 0.5)
        torch._foreach_sub_(parameters, gradients)

    def views(x, shift):
        parts = list(x.split(3))
        return parts[:12], [*parts[13:24], x[69 + shift : 72 + shift]]

    compiled = torch.compile(function, fullgraph=True)
    for shift in (3, 1):
        check_views(function, compiled, lambda x, shift=shift: views(x, shift))


def test_no_shared_element_is_missed():
    def random_view(base, draw):
        sizes = [draw.randint(1, 4) for _ in range(draw.randint(0, 3))]
        return base.as_strided(sizes, [draw.choice([0, 1, 2, 3, 8, 16]) for _ in sizes], draw.randrange(24))

    draw, places, memory = random.Random(0), torch.arange(200), torch.empty(200, device="gpu")
    outcomes = set()
    for _ in range(400):
        views = [random_view(places, draw) for _ in range(3)]
        moved = [memory.as_strided(view.shape, view.stride(), view.storage_offset()) for view in views]
        is_shared = any(torch.isin(views[0].contiguous(), view.contiguous()).any() for view in views[1:])
        outcomes.add((is_shared, rekindle._C.writes_overlap([7, *moved], [1])))
    assert {(True, True), (False, False)} <= outcomes and (True, False) not in outcomes


@needs_later_torch
@pytest.mark.parametrize("step", [1, 2], ids=["dense", "gaps"])
@pytest.mark.parametrize("rows", [None, slice(None), 0, slice(1, 3)], ids=str)
def test_a_returned_view_of_a_written_input_keeps_its_place_in_the_storage(rows, step):
    def write(x, y):
        x.mul_(y) if rows is None else (x if rows == slice(None) else x[rows]).copy_(y)
        if rows == 0:
            x.diagonal().copy_(y * 3)
        return x[1:].unflatten(1, (2, -1))

    def run(function, device):
        x = torch.arange(99.0).to(device)[7 : 7 + 24 * step : step].view(6, 4)
        return function(x, -torch.arange(4.0).to(device))

    assert torch.equal(
        run(torch.compile(write, dynamic=True, fullgraph=True), "gpu").cpu(), run(write, "cpu")
    )
