"""RNN, LSTM and GRU, as layers and as cells."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.utils import rnn

from support import assert_same, gradients, launches_of, scattered, to_gpu


def check_module(module, call, *inputs):
    """Compares results and the gradients of inputs and parameters."""

    def run(module, inputs):
        outputs = call(module, *inputs)
        return outputs, gradients(outputs, [inputs, list(module.parameters())])

    actual = run(copy.deepcopy(module).gpu(), [to_gpu(tensor) for tensor in inputs])
    assert_same(actual, run(module, inputs))


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


def with_state(module, x, hidden, cell):
    return module(x, (hidden, cell) if isinstance(module, nn.LSTM | nn.LSTMCell) else hidden)


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
@pytest.mark.parametrize(
    "options",
    [{"bias": False}, {"num_layers": 2, "bidirectional": True, "batch_first": True}],
    ids=["bare", "stacked"],
)
def test_layers_match_the_cpu(kind, options):
    module = kind(3, 5, **options)
    state = (module.num_layers * (1 + module.bidirectional), 4 if module.batch_first else 6, 5)
    check_module(module, with_state, leaf(4, 6, 3), leaf(*state), leaf(*state))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.RNN(3, 5, 2, nonlinearity="relu", bidirectional=True),
        lambda: nn.GRU(3, 5, 2, bidirectional=True),
        lambda: nn.LSTM(3, 5, 2, bidirectional=True),
        lambda: nn.LSTM(3, 5, 2, bidirectional=True, proj_size=2),
    ],
    ids=["rnn", "gru", "lstm", "projected"],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_packed_sequences_match_the_cpu(make):
    def call(module, x):
        packed, state = module(rnn.pack_padded_sequence(x, [2, 6, 1, 4], enforce_sorted=False))
        return rnn.pad_packed_sequence(packed)[0], state, module(x[:, 0])

    check_module(make(), call, leaf(6, 4, 3))


@pytest.mark.parametrize("kind", [nn.RNNCell, nn.LSTMCell, nn.GRUCell])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16], ids=str)
@pytest.mark.parametrize("batch", [0, 67])
def test_cells_match_the_cpu_with_strided_states(kind, dtype, batch):
    if dtype == torch.float64 and not torch.gpu.get_device_properties().fp64:
        pytest.skip("the device has no float64")
    batch = min(batch, 2) if dtype == torch.bfloat16 else batch  # the CPU rounds after each operator
    inputs = [scattered(leaf(batch, width, dtype=dtype)) for width in (3, 5, 5)]
    check_module(kind(3, 5, dtype=dtype), with_state, *inputs)


@pytest.mark.parametrize("used", [0, 1])
def test_an_lstm_cell_takes_a_gradient_for_either_state_alone(used):
    check_module(nn.LSTMCell(3, 5), lambda module, x: module(x)[used], leaf(2, 3))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_gradients_have_gradients(kind):
    def call(module, x):
        return torch.autograd.grad(module(x)[0].sum(), x, create_graph=True)

    check_module(kind(3, 5), call, leaf(2, 2, 3))


def test_both_directions_of_an_lstm_have_second_derivatives():
    def call(module, *inputs):
        output, (_, cell) = with_state(module, *inputs)
        wanted = [*inputs, *module.parameters()]
        return torch.autograd.grad(output.square().sum() + cell.sum(), wanted, create_graph=True)

    check_module(nn.LSTM(3, 5, bidirectional=True), call, leaf(3, 2, 3), leaf(2, 2, 5), leaf(2, 2, 5))


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("packs", [False, True])
def test_a_step_of_both_directions_takes_two_launches_in_each_pass(kind, trains, packs):
    def run(x):
        with torch.inference_mode(not trains):
            output = module(x)[0]
        if trains:
            torch.autograd.grad(output.data.sum() if packs else output.sum(), list(module.parameters()))

    def launches(steps):
        x = torch.randn(steps, 2, 3).gpu()
        return launches_of(run, rnn.pack_padded_sequence(x, [steps, 1]) if packs else x)

    module = kind(3, 5, bidirectional=True).gpu()
    assert launches(12) - launches(2) == 2 * 10 * (1 + trains)


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_packed_projections_have_second_derivatives():
    def call(module, x):
        packed, (hidden, _) = module(rnn.pack_padded_sequence(x, [3, 1]))
        return torch.autograd.grad(packed.data.square().sum() + hidden.sum(), x, create_graph=True)

    check_module(nn.LSTM(3, 5, bidirectional=True, proj_size=2, bias=False), call, leaf(3, 2, 3))


def test_an_lstm_gives_batches_of_gradients_and_can_be_exported():
    def jacobian(module, x):
        return torch.autograd.functional.jacobian(lambda x: module(x)[0], x, vectorize=True)

    check_module(nn.LSTM(3, 5), jacobian, torch.randn(2, 2, 3))
    check_module(
        nn.LSTM(3, 5),
        lambda module, x: torch.export.export(module, (x,)).run_decompositions().module()(x)[0].detach(),
        torch.randn(2, 2, 3),
    )


@pytest.mark.parametrize("kind", [nn.RNN, nn.LSTM, nn.GRU])
def test_layers_learn_with_dropout_under_autocast(kind):
    module, x = kind(4, 4, 2, dropout=0.1).gpu(), torch.randn(3, 8, 4).gpu()
    optimizer, losses = torch.optim.Adam(module.parameters(), 0.05), []
    for _ in range(20):
        with torch.autocast("gpu"):
            loss = nn.functional.mse_loss(module(x)[0], torch.full_like(x, 0.5))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 4


def test_a_fused_cell_checks_shapes_and_dtypes():
    state, gates = torch.ones(2, 5).gpu(), torch.ones(2, 20).gpu()
    with pytest.raises(RuntimeError, match=r"shape \[2, 15\], but got \[2, 20\]"):
        torch.ops.aten._thnn_fused_gru_cell(gates, gates, state)
    with pytest.raises(RuntimeError, match="expected the dtype"):
        torch.ops.aten._thnn_fused_lstm_cell(gates, gates.half(), state)
