"""Recorded graphs replay what eager mode would do."""

import copy
import gc

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import rekindle
from support import assert_same, run_script, sample
from support.releases import needs_later_torch


def captured(function, **options):
    graph = torch.gpu.CUDAGraph()
    with torch.gpu.graph(graph, **options):
        result = function()
    return graph, result


def test_a_capture_runs_nothing_and_a_replay_reads_the_present_inputs():
    x, total = torch.ones(5, device="gpu"), torch.zeros(5, device="gpu")
    assert not torch.gpu.is_current_stream_capturing()
    graph, (y, was_capturing) = captured(
        lambda: (total.add_(x * 2).cumsum(0), torch.gpu.is_current_stream_capturing())
    )
    assert was_capturing and total.tolist() == [0] * 5
    for value in (1, 10):
        x.fill_(value)
        graph.replay()
    assert y.tolist() == [22, 44, 66, 88, 110]


def test_later_tensors_never_take_a_graphs_memory():
    x = torch.ones(300_000, device="gpu")
    graph, y = captured(lambda: ((x + 1) * 2).sum())
    torch.gpu.empty_cache()
    with torch.gpu.stream(torch.gpu.graph(graph).capture_stream):
        others = [torch.full_like(x, 7) for _ in range(8)]
    torch.gpu.synchronize()
    graph.replay()
    assert y.item() == 1_200_000 and all(other.eq(7).all() for other in others)
    x = None
    torch.gpu.empty_cache()
    graph.replay()  # its input's memory is no longer ours, but is still there
    torch.gpu.synchronize()


def test_memory_returns_with_the_graph_and_a_pool_is_shared():
    def reserved():
        gc.collect()
        torch.gpu.empty_cache()
        return torch.gpu.memory_reserved()

    def work():
        return torch.ones(6 << 20, device="gpu").sum()

    before = reserved()
    first, one = captured(work)
    grown = reserved()
    second, two = captured(work, pool=first.pool())
    assert before + (24 << 20) <= grown == reserved()
    first.replay()
    second.replay()
    assert one.item() == two.item() == 6 << 20
    del first, second, one, two
    assert reserved() == before


def test_each_replay_draws_what_eager_mode_would():
    generator = torch.Generator("gpu")

    def draw():
        return torch.cat(
            [F.dropout(torch.rand(8, device="gpu")), torch.randn(4, device="gpu", generator=generator)]
        )

    def three(step):
        torch.manual_seed(3)
        generator.manual_seed(4)
        return [step().tolist() for _ in range(3)]

    graph, drawn = captured(draw)
    expected = three(draw)
    assert three(lambda: graph.replay() or drawn) == expected and expected[0] != expected[1]


def network():
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Dropout(0.3), nn.Linear(64, 3)
    return nn.Sequential(*layers).gpu()


@pytest.mark.parametrize(
    "make_optimizer",
    [
        lambda parameters: torch.optim.SGD(parameters, 0.1, momentum=0.9),
        pytest.param(
            lambda parameters: torch.optim.Adam(parameters, capturable=True), marks=needs_later_torch
        ),
    ],
    ids=["sgd", "adam"],
)
@pytest.mark.filterwarnings("ignore:This instance was constructed with capturable")
def test_a_whole_training_step(make_optimizer):
    def train(model, replays):
        optimizer = make_optimizer(model.parameters())
        images, labels = sample(8, 1, 6, 6).gpu(), torch.randint(3, (8,)).gpu()

        def step():
            optimizer.zero_grad()
            F.cross_entropy(model(images), labels).backward()
            optimizer.step()

        step()
        run = captured(step)[0].replay if replays else step
        for _ in range(4):
            images.copy_(sample(8, 1, 6, 6))
            run()
        return {name: value.cpu() for name, value in model.state_dict().items()}

    outcomes = []
    for replays in (True, False):
        torch.manual_seed(0)
        outcomes.append(train(network(), replays))
    assert_same(*outcomes)


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)

    def forward(self, x):
        heads = self.project(x)
        return {"mixed": F.scaled_dot_product_attention(heads, heads, heads, dropout_p=0.4), "sign": x > 0}


@needs_later_torch
def test_graphed_callables_accumulate_gradients_and_repeat_their_dropout_backward():
    modules = Attending().gpu(), nn.Linear(8, 2).gpu()
    samples = (
        (torch.zeros(2, 1, 20, 8, device="gpu"),),
        (torch.zeros(2, 1, 20, 8, device="gpu", requires_grad=True),),
    )
    graphed = torch.gpu.make_graphed_callables(copy.deepcopy(modules), samples)
    outcomes = []
    for first, second in (graphed, modules):
        torch.manual_seed(1)
        for _ in range(3):
            second(first(sample(2, 1, 20, 8).gpu())["mixed"]).square().sum().backward()
        outcomes.append(
            [parameter.grad.cpu() for module in (first, second) for parameter in module.parameters()]
        )
    assert_same(*outcomes)
    with pytest.raises(ValueError, match=r"shapes and dtypes of its samples, \[2, 1, 20, 8\]"):
        graphed[1](torch.zeros(1, 8, device="gpu"))
    assert graphed[1].eval()(torch.zeros(1, 8, device="gpu")).shape == (1, 2)


def test_a_compiled_function_is_recorded():
    torch.compiler.reset()
    function, x = torch.compile(lambda x: (x @ x).relu() + 1), torch.eye(4, device="gpu")
    for _ in range(4):
        function(x)
    graph, y = captured(lambda: function(x))
    x.mul_(3)
    graph.replay()
    assert_same(y, torch.eye(4) * 9 + 1)


def test_other_streams_join_and_pinned_copies_are_recorded():
    source, target = torch.zeros(4).pin_memory(), torch.zeros(4).pin_memory()
    side = torch.gpu.Stream()

    def work():
        x = source.to("gpu", non_blocking=True) + torch.ones(4).pin_memory().to("gpu", non_blocking=True)
        side.wait_stream(torch.gpu.current_stream())
        with torch.gpu.stream(side):
            y = x * 3
        torch.gpu.current_stream().wait_stream(side)
        target.copy_(y, non_blocking=True)

    graph, _ = captured(work)
    torch.gpu.synchronize()
    strangers = [torch.full((4,), 9.0).pin_memory() for _ in range(4)]
    source.fill_(5)
    graph.replay()
    side.synchronize()
    torch.gpu.synchronize()
    assert target.tolist() == [18] * 4 and strangers


def step_of_adam(x):
    parameter = nn.Parameter(x)
    parameter.grad = x
    torch.optim.Adam([parameter]).step()


@pytest.mark.parametrize(
    ("work", "name"),
    [
        (lambda x: x.sum().item(), "aten::item cannot be recorded.*reads a result"),
        (lambda x: x.cpu(), "aten::to cannot"),
        (lambda x: x[x > 0], "aten::index cannot"),
        (lambda x: x.nonzero(), "aten::nonzero cannot"),
        (lambda x: x.copy_(torch.ones(3)), "aten::copy_ cannot.*pinned"),
        (lambda x: torch.gpu.synchronize(), "waits for the device"),
        (lambda x: torch.gpu.current_stream().record_event().synchronize(), "waits for an event"),
        (lambda x: torch.gpu.set_rng_state(torch.gpu.get_rng_state()), "sets a generator's state"),
        (step_of_adam, "Adam.*capturable"),
    ],
)
@pytest.mark.one_in(1)
def test_what_cannot_be_recorded_is_named_and_the_device_lives(work, name):
    x, graph = torch.ones(3, device="gpu"), torch.gpu.CUDAGraph()
    with pytest.raises(RuntimeError, match=name), torch.gpu.graph(graph):
        work(x)
    with pytest.raises(RuntimeError, match="without a preceding successful capture"):
        graph.replay()
    assert torch.gpu.current_stream() == torch.gpu.default_stream() and (x + x).tolist() == [2] * 3


def test_a_replay_reports_a_bad_index():
    table, index = torch.ones(3, device="gpu"), torch.zeros(1, dtype=torch.long, device="gpu")
    graph, chosen = captured(lambda: table[index])
    index.fill_(3)
    graph.replay()
    with pytest.raises(IndexError):
        chosen.cpu()


def test_a_replay_only_launches():
    x = torch.ones(3, device="gpu")
    graph, _ = captured(lambda: x.exp().sin())
    before, blocks = rekindle.counters(), torch.gpu.memory_stats()["allocation.all.allocated"]
    graph.replay()
    assert rekindle.counters() == before | {"launches": before["launches"] + 2}
    assert torch.gpu.memory_stats()["allocation.all.allocated"] == blocks


def test_a_cuda_program_has_them_by_cudas_names():
    run_script("""
        rekindle.as_cuda()
        graph, x = torch.cuda.CUDAGraph(), torch.ones(2).cuda()
        with torch.cuda.graph(graph, pool=torch.cuda.graph_pool_handle()):
            assert torch.cuda.is_current_stream_capturing()
            x += 1
        graph.replay()
        twice = torch.cuda.make_graphed_callables(lambda x: x * 2, (x.clone(),))
        assert twice(x).tolist() == [4, 4]
    """)
