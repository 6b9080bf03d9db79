"""The trace must see the model as a call does: its device, its autocast, its sizes and its numbers."""

import itertools
import sys
import types

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

import rekindle
from export.files import Function, export_function, read
from support import assert_same, run_script
from support.releases import needs_later_torch, since

pytestmark = needs_later_torch


class OnTheDevice(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.tied, self.gru = nn.Linear(4, 4), nn.Linear(4, 4), nn.GRU(4, 4)
        self.gpu()
        self.tied.weight = self.linear.weight
        self.mean, self.listed, self.on_host = torch.randn(4).gpu(), [torch.randn(4).gpu()], torch.randn(4)
        self.helper = types.SimpleNamespace(cache={})

    def forward(self, x):
        if not hasattr(self, "steps"):
            self.steps = torch.arange(4, device="gpu")
        shift = self.helper.cache.setdefault("shift", self.on_host.to("gpu") + self.steps)
        x = (x.cpu() * self.on_host).gpu() - self.mean + self.listed[0] + torch.tensor([1, 2, 3, 4]).gpu()
        with torch.autocast("gpu", dtype=torch.float16):
            narrow = self.linear(x + shift)
            with torch.autocast(x.device.type, enabled=False):
                wide = self.tied(x)
            return narrow, narrow.softmax(1), wide, self.gru(x)[0], self.linear(x).float() * x.is_gpu


@since("2.11")  # 2.7 cannot export a model that gives itself a new attribute
@pytest.mark.parametrize("device", ["gpu", "cpu"])
def test_a_model_on_the_device_keeps_its_attributes_devices_and_autocast(path, device):
    model, x = OnTheDevice().eval(), torch.randn(3, 4)
    before = dict(vars(model))
    rekindle.export(model, x.to(device), path)
    assert vars(model).keys() == before.keys() and model.helper.cache == {}
    assert all(value is before[name] for name, value in vars(model).items())
    with torch.no_grad():
        expected = [result.cpu() for result in model(x.gpu())]
    assert [result.dtype.itemsize for result in expected] == [2, 4, 4, 2, 4]
    assert_same(rekindle.load(path)(x), expected)


def test_a_model_with_state_is_refused_and_keeps_it(path):
    model = Function(lambda x: x * model.calls.add_(1))
    model.calls = torch.zeros((), device="gpu")
    with pytest.raises(RuntimeError, match="calls"):
        rekindle.export(model, torch.ones(2).gpu(), path)
    assert model.calls.item() == 0


def test_layers_on_the_device_export_as_on_the_host(path):
    def function(x, lstm, gru, norm, encoder, image):
        return lstm(x[0]), gru(x[0]), norm(x), encoder(x), image(x[None]), F.dropout(x, training=False)

    image = nn.Sequential(nn.Conv2d(2, 4, 1), nn.BatchNorm2d(4), nn.GroupNorm(2, 4), nn.Flatten())
    layers = nn.LSTMCell(4, 3), nn.GRUCell(4, 3), nn.RMSNorm(4), nn.TransformerEncoderLayer(4, 2, 8), image
    model, x = Function(function, *layers).eval(), torch.randn(2, 3, 4)
    with torch.no_grad():
        expected = model(x)
    rekindle.export(model.gpu(), x.gpu(), path)
    assert_same(rekindle.load(path)(x), expected)


def test_tied_weights_on_the_device_are_stored_once(path):
    model = nn.Sequential(nn.Embedding(100, 8), nn.Linear(8, 100, bias=False)).gpu()
    model[1].weight = model[0].weight
    rekindle.export(model, torch.tensor([1, 2]), path)
    assert [tensor.numel() for tensor in read(path)[1].values()] == [800]


def test_the_hosts_autocast_is_kept(path):
    def function(x, linear, gru, rnn):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            return linear(x), gru(x)[0], rnn(x)[0]

    layers = nn.Linear(4, 2), nn.GRU(4, 2), nn.RNN(4, 2)
    model = export_function(path, function, (x := torch.randn(3, 4),), *layers)
    for ours, theirs in zip(rekindle.load(path)(x), model(x), strict=True):
        assert ours.dtype == theirs.dtype
        assert_same(ours.bfloat16(), theirs.detach().bfloat16())  # each rounds its products to bfloat16


def test_a_model_written_for_cuda_exports(path):
    script = f"""
        rekindle.as_cuda()
        class Model(torch.nn.Linear):
            def forward(self, x):
                with torch.autocast("cuda"):
                    shift = torch.arange(4, device="cuda") + torch.ones(4).to("cuda:0")
                    y = super().forward(x.cuda() + shift)
                return y if y.is_cuda else -y
        model, x = Model(4, 2).cuda(), torch.randn(3, 4)
        rekindle.export(model, x, {str(path)!r})
        result = rekindle.load({str(path)!r})(x)
        assert result.dtype == torch.float16
        torch.testing.assert_close(result, model(x))
    """
    run_script(script)


@pytest.mark.parametrize("example", [(2, 5), (4, 4)])
def test_sizes_that_happen_to_be_equal_are_taken(path, example):
    def function(x, gru, convolution):
        shorter = convolution(F.pad(x.mT, (1, 0))).mT
        return gru(x), shorter, shorter.softmax(1).reshape(-1), x.transpose(0, 1).contiguous()

    model = Function(function, nn.GRU(6, 5, batch_first=True), nn.Conv1d(6, 3, 2, 2)).eval()
    sizes = (({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},),)
    rekindle.export(model, torch.randn(*example, 6), path, dynamic_shapes=sizes)
    loaded = rekindle.load(path)
    for shape in itertools.product((1, 3), (1, 2, 3, 6)):
        with torch.no_grad():
            assert_same(loaded(x := torch.randn(*shape, 6)), model(x))


def test_what_the_model_asks_of_equal_sizes_is_still_checked(path):
    def function(x):
        y = x.T.softmax(0).contiguous()
        return (y if x.size(0) == x.size(1) else -y), x[::2].squeeze()

    export_function(path, function, (torch.ones(5, 3),), varying=[[0, 1]])
    loaded = rekindle.load(path)
    assert_same(loaded(x := torch.randn(4, 6)), function(x))
    for shape in ((4, 4), (2, 3)):
        with pytest.raises(ValueError, match=r"exported for ne\("):
            loaded(torch.ones(shape))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.int32])
def test_an_integer_bound_past_the_dtype_is_no_bound(path, dtype):
    least, most = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    constant = torch.tensor([least, 10, most], dtype=dtype)

    def function(x):
        return (
            (
                x.clamp(least - 1, most + 1),
                x.clamp(min=-sys.maxsize),
                x.clamp_min(least - 5),
                x.clamp_max(most + 5),
            ),
            (x.clone().clip_(max=sys.maxsize), constant.clamp(least - 1, most + 1)),
            (x.clamp(least - 1, 9), x.clamp(11, most + 1), F.hardtanh(x, 11, most + 1)),
        )

    export_function(path, function, (constant.clone(),))
    unbounded, others, bounded = rekindle.load(path)(constant)
    assert [x.tolist() for x in (*unbounded, *others)] == [constant.tolist()] * 6
    assert [x.tolist() for x in bounded] == [[least, 9, 9], [11, 11, most], [11, 11, most]]


OVERFLOWS = {
    "masked_fill": (torch.float16, lambda x: x.masked_fill(x > 0, -1e9)),
    "full": (torch.float16, lambda x: x + torch.full((80, 80, 3), -1e9, dtype=x.dtype)),
    "full_like": (torch.uint8, lambda x: torch.full_like(x, 300)),
    "fill_": (torch.int8, lambda x: x.clone().fill_(128)),
    "pad": (torch.float16, lambda x: F.pad(x, (1, 1), value=1e9)),
    "scatter": (torch.int16, lambda x: x.scatter(0, x.long(), 1 << 20)),
    "clamp": (torch.float16, lambda x: x.clamp(max=1e9)),
    "alpha": (torch.int8, lambda x: x.add(x, alpha=1000)),
}


@pytest.mark.parametrize("name", OVERFLOWS)
def test_a_number_that_the_cpu_refuses_is_refused(path, name):
    dtype, function = OVERFLOWS[name]
    for run in (function, lambda x: export_function(path, function, (x,))):
        with pytest.raises(RuntimeError, match="without overflow"):
            run(torch.ones(3, dtype=dtype))


def test_a_number_that_the_cpu_takes_gives_its_result(path):
    def function(small, half):
        return (small + 300, small * -1, small % 300, small // 257, small > 300, half * 1e9, half > -1e9)

    inputs = torch.tensor([0, 50, 250], dtype=torch.uint8), torch.tensor([0, 1e-5, -torch.inf]).half()
    export_function(path, function, inputs)
    assert_same(rekindle.load(path)(*inputs), function(*inputs))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_fractional_factor_reaches_the_operator(path, device):
    cases = [
        (1, "nearest", 1.2),
        (1, "linear", 1.7),
        (2, "nearest", 2.2),
        (2, "bilinear", 1.2),
        (3, "nearest-exact", 1.7),
    ]

    def function(x):
        images = {1: x[0, :1], 2: x[:1], 3: x[None]}
        return [F.interpolate(images[rank], scale_factor=factor, mode=mode) for rank, mode, factor in cases]

    x = torch.randn(1, 2, 4, 3)
    export_function(path, function, (x.to(device),))
    nodes = [node for node in read(path)[0]["nodes"] if node["op"] == "interpolate"]
    assert [node["attributes"]["factors"] for node in nodes] == [[factor] * rank for rank, _, factor in cases]
    assert_same(rekindle.load(path)(x), [result.cpu() for result in function(x.gpu())])
