"""Each operator of a model file against the CPU, at sizes that the export did not see."""

import json

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import rekindle
from export.files import export_function, infer, read, with_trained_norms, write
from support import assert_same, run_script
from support.releases import needs_later_torch

pytestmark = needs_later_torch


def check(path, function, make_inputs, *layers, varying=None, sizes=(5, 3, 8)):
    model = export_function(path, function, make_inputs(sizes[0]), *layers, varying=varying)
    loaded = rekindle.load(path)
    # The later runs of one shape are replayed.
    for size in (*sizes[1:], sizes[-1], sizes[-1]) if varying else sizes[:1] * 3:
        inputs = make_inputs(size)
        with torch.no_grad():
            assert_same(loaded(*inputs), model(*inputs))


def test_pointwise_operators_and_casts(path):
    def function(x, y, n):
        activations = (
            F.elu,
            F.gelu,
            F.hardswish,
            F.hardsigmoid,
            F.leaky_relu,
            F.mish,
            F.relu6,
            F.silu,
            F.softplus,
        )
        return (
            sum(activation(x) for activation in activations),
            torch.where(x > y, x**2, y.abs() ** 0.7).clamp(-1, 2) / x.size(0),
            x.masked_fill(n % 3 == 1, -torch.inf),
            (n // 2 - torch.div(-n, 4, rounding_mode="trunc")).int(),
            (x * y).half(),
            ~(n > 2) | (n == 4),
            torch.full((x.size(0), 2), 0.5) * x.size(0) ** -0.5,
        )

    check(
        path,
        function,
        lambda n: (torch.randn(n, 6), torch.randn(6), torch.randint(9, (n, 1))),
        varying=[[0], [], [0]],
    )


def test_reductions(path):
    def function(x):
        one = x[:, :1]
        return (
            (
                x.sum(),
                x.mean((0, 2), keepdim=True),
                x.amax(1),
                x.min(),
                x.prod(-1),
                x.std(0),
                *torch.var_mean(x, 1),
            ),
            (
                x.argmax(),
                *x.max(2),
                (x > 1).any(0),
                (x > -2).all(),
                (x > 0).sum(1),
                one.sum(1),
                x.sum().sum(),
            ),
            (x.cumsum(0), (x > 0).cumsum(1), x.softmax(0), x.log_softmax(-1), x.norm(dim=1), F.normalize(x)),
        )

    check(path, function, lambda n: (torch.randn(n, 4, 3),), varying=[[0]])


def test_views_and_movement(path):
    def function(x):
        changed = x.clone()
        changed[1:, ::2] = x[:1, 1::2]
        changed[-1] = 7
        return (
            (
                x,
                x,
                x.T.reshape(-1),
                x[1:, 1::2],
                x[-1],
                x[:, None].expand(-1, 3, -1),
                x.flip(0),
                x.repeat(2, 1, 2),
            ),
            (
                *x.split([1, 5], 1),
                torch.cat([x, x > 0], 1),
                torch.stack([x, -x], 1),
                x.tril(1),
                x.roll(2, 1),
                changed,
            ),
            [F.pad(x[None], (2, 1), mode) for mode in ("constant", "reflect", "replicate")],
            F.pad(x, (-1, 2, 1, 0), value=3.0),
        )

    check(path, function, lambda n: (torch.randn(n, 6),), varying=[[0]])


def test_lookups(path):
    def function(x, index, table):
        rows = index[:, 0]
        return (
            (
                table(index),
                x[rows - 2],
                x[:, index],
                x[rows, :, rows],
                x[:, rows[:, None], index],
                x.index_select(2, rows),
            ),
            (
                x[0].gather(1, index[:2]),
                *x.topk(2),
                *x.sort(0, descending=True),
                torch.arange(2, index.size(0) * 3, 2),
            ),
        )

    check(
        path,
        function,
        lambda n: (torch.randn(3, 4, 5), torch.randint(3, (n, 2))),
        nn.Embedding(3, 4),
        varying=[[], [0]],
    )


def test_special_values_and_functions(path):
    def function(x, n):
        odd = x.log()
        return (
            (odd.isnan(), (x / 0).isinf(), odd.isfinite(), odd.nan_to_num(), (x / 0).half().nan_to_num(1, 2)),
            (
                odd.nansum(1),
                *odd.median(1),
                odd.nanmedian(1).values,
                n.isnan(),
                n.isinf(),
                n << 2,
                n >> 1,
                2**x,
            ),
            (x.sigmoid().logit(), x.tanh().erfinv(), x.round(decimals=1), x.signbit(), x.cumprod(0)),
            (x / x.max().item(), x.ldexp(n[:, None]), F.rrelu(x)),
        )

    check(path, function, lambda n: (torch.randn(n, 4), torch.randint(9, (n,))), varying=[[0], [0]])


def test_scatters_and_searches(path):
    def function(x, index, bags):
        changed, rows = x.clone(), index[:, 0]
        changed[x > 1] = 5
        changed[x[:, 0] > 0] = x[0]
        changed[:, [2, 0]] = x[:, :2]
        changed.diagonal()[:2].zero_()
        totals = x.new_ones(3, 4)
        return (
            (changed, x.scatter(1, index, -1.0), totals.index_add(0, rows, x), x.masked_scatter(x > 0, -x)),
            (totals.scatter_reduce(0, index, x, "amax", include_self=False), *x.cummax(0), bags(index)),
            (torch.bucketize(x, x[0].sort().values), x.unfold(1, 2, 2), *x.kthvalue(2), index.mode(0).values),
        )

    def inputs(n):
        return torch.randn(n, 4), torch.randint(3, (n, 2))

    fewest = 4 if torch.__version__ >= "2.11" else 6  # earlier releases fix which side ends a diagonal
    check(path, function, inputs, nn.EmbeddingBag(3, 2), varying=[[0], [0]], sizes=(5, fewest, 8))


def test_complex_numbers_stay_inside(path):
    turns = torch.polar(torch.ones(12), torch.arange(12.0))

    def function(x):
        spectrum = torch.stft(x, 8, 4, window=torch.hann_window(8), return_complex=True)
        turned = torch.view_as_complex(x.view(-1, 12, 2)) * turns.conj() * 1j
        return (
            spectrum.abs() ** 2,
            torch.view_as_real(turned),
            torch.fft.irfft2(torch.fft.rfft2(x) * 2, x.shape),
        )

    check(path, function, lambda n: (torch.randn(n, 24),), varying=[[0]])
    with pytest.raises(rekindle.UnsupportedModelError, match="complex64"):
        export_function(path, torch.fft.fft, (torch.ones(4),))


def test_solvers_and_their_errors(path):
    def function(a, b):
        return a.inverse(), torch.linalg.solve(a, b), a.det(), torch.linalg.cholesky(a @ a.mT)

    check(
        path,
        function,
        lambda n: (torch.randn(n, 3, 3) + 4 * torch.eye(3), torch.randn(3, 2)),
        varying=[[0], []],
    )
    for checked in (torch.inverse, lambda a: torch.linalg.cholesky_ex(a, check_errors=True)[0]):
        export_function(path, checked, (torch.eye(3),))
        with pytest.raises(RuntimeError, match="failed one of the model's checks"):
            rekindle.load(path)(torch.zeros(3, 3)).cpu()


def test_sampling_at_places_from_data(path):
    vision = pytest.importorskip("torchvision.ops")

    def function(x, grid, boxes, deformable):
        offsets = grid.permute(0, 3, 1, 2).repeat(1, 4, 1, 1)
        return (
            F.grid_sample(x, grid, padding_mode="border", align_corners=False),
            [pool(x, boxes, 2) for pool in (vision.roi_align, vision.roi_pool, vision.ps_roi_align)],
            (deformable(x, offsets), deformable(x, offsets, offsets[:, :4])),
        )

    def inputs(n):
        return torch.randn(n, 4, 5, 6), torch.randn(n, 4, 5, 2), torch.tensor([[1, 0.5, 1, 4, 3.5]])

    check(path, function, inputs, vision.DeformConv2d(4, 2, 2), varying=[[0], [0], []])


def images(n):
    return (torch.randn(n - 1, 4, n + 6, 11),)


def test_convolutions_and_norms(path):
    layers = [
        nn.Sequential(
            nn.Conv2d(4, 6, 3, 2, 1), nn.BatchNorm2d(6), nn.ReLU(), nn.Conv2d(6, 6, 3, 1, 2, 2, groups=6)
        ),
        nn.Sequential(nn.ConvTranspose2d(4, 2, 3, 2, 1, 1), nn.BatchNorm2d(2)),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 3, 5, bias=False), nn.BatchNorm1d(3)),
        nn.Sequential(
            nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.LayerNorm(11), nn.RMSNorm(11), nn.PReLU(4)
        ),
    ]
    layers = map(with_trained_norms, layers)
    check(path, lambda x, *parts: [part(x) for part in parts], images, *layers, varying=[[0, 2]])


def test_pooling_and_interpolation(path):
    def function(x):
        return (
            (*F.max_pool2d(x, 3, 2, 1, return_indices=True), F.avg_pool2d(x, (1, 2), ceil_mode=True)),
            (F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool2d(x, (2, 3)), F.adaptive_max_pool2d(x, 2)),
            [
                F.interpolate(x, scale_factor=1.5, mode=mode)
                for mode in ("nearest", "nearest-exact", "bilinear")
            ],
            F.interpolate(x, (5, 20), mode="bicubic", align_corners=True),
            F.interpolate(x, (4, 4), mode="bilinear", antialias=True),
            F.interpolate((x > 0).byte(), (5, 20)),
            F.pixel_shuffle(x, 2),
        )

    check(path, function, images, varying=[[0, 2]])


def test_attention(path):
    def function(x, keep, encoder):
        heads = x.unflatten(2, (2, 4)).transpose(1, 2)
        attend = F.scaled_dot_product_attention
        return (
            attend(heads, heads[:, :1], heads[:, 1:], is_causal=True, enable_gqa=True),
            attend(heads, heads, heads, keep[:, None, None], scale=0.3),
            attend(x, x, x, keep[:, None]),
            attend(heads, heads, heads).transpose(1, 2).contiguous().view(x.shape),
            encoder(x, src_key_padding_mask=~keep),
        )

    def inputs(n):
        return torch.randn(2, n, 8), torch.arange(n) < torch.tensor([[n], [2]])

    check(path, function, inputs, nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), varying=[[1], [1]])


def test_recurrent_layers_keep_a_dynamic_length(path):
    layers = [
        nn.LSTM(3, 5, 2, bidirectional=True, batch_first=True, dropout=0.5),
        nn.LSTM(3, 5, proj_size=2, bias=False),
        nn.GRU(3, 4, 2, bidirectional=True),
        nn.RNN(3, 4),
        nn.RNN(3, 4, nonlinearity="relu"),
    ]

    def function(x, *networks):
        return [network(x) for network in networks], networks[3](x[:, 0], x.new_ones(1, 4))

    check(
        path,
        function,
        lambda n: (torch.randn(n, 10 - n // 2, 3),),
        *layers,
        varying=[[0, 1]],
        sizes=(5, 1, 8),
    )


def test_channels_last_gives_the_same_results(path):
    network = nn.Sequential(
        nn.Conv2d(4, 8, 3),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 6, 2),
        nn.Upsample(scale_factor=2),
    )
    with_trained_norms(network)
    model = export_function(path, lambda x, part: (part(x), part(x).flatten(1)), inputs := images(3), network)
    ordered = rekindle._C.Model(rekindle._C.ModelFile(bytes(path)), 0, True)
    assert_same(ordered.run(list(inputs)), [result.detach() for result in model(*inputs)])


def test_batch_norms_and_constants_are_folded_and_tied_weights_stored_once(path):
    table, head = nn.Embedding(100, 8), nn.Linear(8, 100, bias=False)
    head.weight = table.weight
    block = with_trained_norms(nn.Sequential(nn.Conv1d(3, 3, 1), nn.BatchNorm1d(3)))

    def function(tokens, table, head, block):
        return head(block(table(tokens)) * block[1].weight.exp().sum())

    check(path, function, lambda n: (torch.randint(100, (n, 3)),), table, head, block)
    assert [tensor.numel() for tensor in read(path)[1].values()].count(800) == 1
    assert "3.18 KiB of weights" in infer(path, "--describe")  # 800 + 9 + 3 + 1 floats
    nodes = run_script(f"rekindle.load({str(path)!r})(torch.ones(5, 3).long())", REKINDLE_PRINT_GRAPHS="1")
    assert "Rekindle: 4 nodes" in nodes.stderr  # the lookup, the convolution, the scaling and the product


def test_a_batch_norm_leaves_alone_what_others_read(path):
    convolution, first, second = nn.Conv2d(4, 4, 3, bias=False), nn.BatchNorm2d(4), nn.BatchNorm2d(4)
    layers = with_trained_norms(nn.ModuleList([convolution, first, second]))

    def function(x, convolution, first, second):
        shared = convolution(x)
        return (
            first(shared) + shared,
            second(first(convolution(x.relu()))),
            second(convolution(-x)),
            convolution.weight,
        )

    check(path, function, images, *layers)


def test_a_bad_index_among_the_weights_raises_at_load(path):
    table = nn.Embedding(5, 3)
    table.register_buffer("rows", torch.tensor([1, 7]))
    export_function(path, lambda x, table: x + table(table.rows), (torch.ones(3),), table)
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        rekindle.load(path)


def test_what_a_file_cannot_compute_from_the_weights_is_stored(path):
    layer = nn.Linear(4, 4)
    layer.register_buffer("codes", torch.randn(4).to(torch.float8_e4m3fn))

    def function(x, layer):
        table = torch.arange(4, dtype=torch.float64).cos().float()  # some devices have no doubles
        return x @ torch.linalg.matrix_exp(layer.weight * 2) + table * layer.codes.float()

    check(path, function, lambda n: (torch.randn(n, 4),), layer)
    assert "float64" not in json.dumps(read(path)[0])


def test_bias_and_activation_join_the_product(path):
    export_function(
        path, lambda x, layer: layer(x).relu(), inputs := (torch.randn(64, 32),), nn.Linear(32, 64)
    )
    loaded, x = rekindle.load(path), inputs[0].gpu()
    loaded(x)
    before = rekindle.counters()["launches"]
    loaded(x)
    assert rekindle.counters()["launches"] - before == 1


@st.composite
def reshapes(draw):
    sizes = draw(st.lists(st.sampled_from([1, 2, 3, 4, 6]), min_size=1, max_size=4))
    left, shape = torch.Size(sizes).numel(), []
    for _ in range(draw(st.integers(0, 3))):
        shape.append(draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
        left //= shape[-1]
    return sizes, draw(st.permutations(range(len(sizes)))), [*shape, left]


@given(case=reshapes())
def test_any_reshape_of_any_order_keeps_the_elements(case, tmp_path_factory):
    sizes, order, shape = case
    x = torch.randn(sizes)

    def value(name, sizes):
        return {"name": name, "dtype": "float32", "shape": list(sizes), "path": [0], "value": name}

    nodes = [
        {
            "op": "permute",
            "inputs": ["x"],
            "attributes": {"dims": order},
            "outputs": [value("y", x.permute(order).shape)],
        },
        {"op": "reshape", "inputs": ["y"], "attributes": {}, "outputs": [value("z", shape)]},
    ]
    graph = {"symbols": {}, "conditions": [], "constants": {}, "nodes": nodes}
    graph |= {"inputs": [value("x", sizes)], "outputs": [value("z", shape)]}
    loaded = rekindle.load(write(tmp_path_factory.getbasetemp() / "reshape.rkm", graph, {}))
    assert torch.equal(loaded(x)[0].cpu(), x.permute(order).reshape(shape))


def test_a_bad_index_raises_and_leaves_the_model_usable(path):
    model = export_function(
        path, lambda tokens, table: table(tokens), (torch.tensor([1, 2]),), nn.Embedding(5, 3)
    )
    loaded, good = rekindle.load(path), torch.tensor([4, 0])
    for bad in (5, -1, 2**40, 5):
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            loaded(torch.tensor([0, bad])).cpu()
        assert_same(loaded(good), model(good).detach())
