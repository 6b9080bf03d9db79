"""Sums, masks, softmax and indexing of sparse tensors, and the optimizers that take sparse gradients."""

import copy
from functools import partial

import pytest
import torch
from torch import nn, optim

from operators.sparse_samples import (
    COO,
    check_sparse,
    densified,
    every_layout,
    in_layout,
    thinned,
    with_repeats,
)
from support import assert_same, sample
from support.releases import needs_later_torch

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*[Ss]parse"),
    pytest.mark.one_in(1),
    pytest.mark.every_release,
]


@pytest.mark.parametrize(
    ("count", "shape"), [(9000, (50, 40)), (9000, (256, 256)), (5000, (1 << 20, 1 << 19, 3))]
)
def test_coalescing(count, shape):
    repeated = with_repeats(count, *shape)
    ours, theirs = repeated.gpu().coalesce(), repeated.coalesce()
    assert_same((ours.indices(), ours.values()), (theirs.indices(), theirs.values()))


@every_layout
def test_arithmetic_in_each_layout(layout):
    a, b, dense = thinned(4, 6), thinned(4, 6), sample(4, 6)
    x, y = in_layout(a, layout).gpu(), in_layout(b, layout).gpu()
    results = [x.add(y, alpha=2), x * 3, x.tanh(), dense.gpu().sparse_mask(x)]
    assert {result.layout for result in results} == {layout}
    pattern = in_layout(a, layout)
    assert_same(densified(results), [a + 2 * b, a * 3, a.tanh(), dense.sparse_mask(pattern).to_dense()])
    assert_same(
        [dense.gpu().add(x, alpha=-2), dense.T.gpu().T.add_(x), x.sum()], [dense - 2 * a, dense + a, a.sum()]
    )


HYBRID = partial(with_repeats, 25, 4, 5, 3, dense_dims=1)
FUNCTIONS = {
    "add": lambda x, y: x + y,
    "subtract": lambda x, y: x.coalesce() - y.coalesce(),
    "multiply": lambda x, y: x * y,
    "by dense": lambda x, y: x * y.to_dense(),
    "by a row": lambda x, y: (x.detach() * y.detach().to_dense()[0], x, y),
    "mask": lambda x, y: (x.sparse_mask(y.detach()), y.to_dense().sparse_mask(x.detach().coalesce())),
    "sum": lambda x, y: [torch.sparse.sum(x + y, dims) for dims in (0, (1, 2), (0, 1), 2)],
    "softmax": lambda x, y: [torch.sparse.softmax(x + y, dim) for dim in range(3)],
    "log softmax": lambda x, y: [torch.sparse.log_softmax(x + y, dim) for dim in range(3)],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(name):
    check_sparse(FUNCTIONS[name], HYBRID().coalesce().requires_grad_(), HYBRID().coalesce().requires_grad_())
    check_sparse(FUNCTIONS[name], HYBRID(), HYBRID())


def test_indexing_and_joining():
    def chosen(x, index):
        selections = [x.index_select(dim, index) for dim in (0, 1)] + [x.index_select(2, index[:2].abs())]
        return (
            selections,
            x[2],
            x.select(1, 3),
            x.narrow_copy(1, 1, 2),
            torch.cat([x, x], 1),
            torch.stack([x, x]),
        )

    check_sparse(chosen, HYBRID(), torch.tensor([2, -1, 0, 2, 2]))
    with pytest.raises(IndexError):
        HYBRID().gpu().index_select(0, torch.tensor([4]).gpu())


@needs_later_torch
def test_reductions_and_softmax_of_csr():
    dense = thinned(6, 7, share=0.5)
    csr = dense.to_sparse_csr()
    check_sparse(lambda x: [x.sum(dim, keepdim=True) for dim in (0, 1, (0, 1))], csr)
    check_sparse(lambda x: [torch._sparse_csr_prod(x, dim, keepdim=True) for dim in (0, 1)], csr)
    check_sparse(lambda x, y: (x * y, x[2], x * y.to_dense()), csr, thinned(6, 7).to_sparse_csr())
    outcomes = []
    for x in (csr.gpu().requires_grad_(), dense.to_sparse().requires_grad_()):
        weights = torch.sparse.softmax(x, 1)
        weights.to_dense().square().sum().backward()
        outcomes.append(densified([weights, x.grad]))
    assert_same(*outcomes)


def test_a_running_sum_stays_smaller_than_the_dense_tensor():
    total = torch.zeros(3, 4, layout=COO, device="gpu")
    for _ in range(20):
        total += with_repeats(5, 3, 4).gpu()
        assert total._nnz() <= 12


class Gathering(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(sample(11, 4))

    def forward(self, tokens):
        return self.weight.gather(0, tokens, sparse_grad=True)


LAYERS = {
    "embedding": lambda: nn.Embedding(11, 4, padding_idx=2, sparse=True),
    "mean of bags": lambda: nn.EmbeddingBag(11, 4, sparse=True),
    "gather": Gathering,
}


@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.parametrize(
    "optimizer", [optim.SparseAdam, optim.Adagrad, optim.SGD, partial(optim.SGD, momentum=0.5)]
)
def test_optimizers_take_sparse_gradients(layer, optimizer):
    def train(model, device):
        stepper, generator = optimizer(list(model.parameters()), lr=0.1), torch.Generator().manual_seed(0)
        for _ in range(3):
            stepper.zero_grad()
            for tokens in torch.randint(11, (2, 3, 4), generator=generator):
                model(tokens.to(device)).sin().sum().backward()
            assert model.weight.grad.is_sparse
            stepper.step()
        return model.weight.detach()

    model = LAYERS[layer]()
    assert_same(train(copy.deepcopy(model).gpu(), "gpu"), train(model, "cpu"))


def test_a_sparse_step_makes_no_copy_of_the_table():
    table = nn.Embedding(100_000, 8, sparse=True).gpu()
    stepper = optim.SparseAdam(list(table.parameters()))
    for _ in range(2):
        torch.gpu.reset_peak_memory_stats()
        before = torch.gpu.memory_allocated()
        table(torch.tensor([5, 99_999, 5]).gpu()).sum().backward()
        stepper.step()
    assert torch.gpu.max_memory_allocated() - before < table.weight.nbytes / 10
