"""Softmax, the norms, dropout, joins and lookups share kernels with the pointwise work around them."""

import math

import pytest
import torch
import torch.nn.functional as F

from compiler.checks import check_compiled, launches, leaf
from support import assert_same, launches_of, sample
from support.releases import later_only

TOKENS = torch.tensor([[3, 0, 6], [6, 1, 1]])


def scores(x, mask):
    return (x * 0.3 + mask).softmax(-1) * 2


def log_scores(x, mask):
    return -x.sub(mask).log_softmax(-1)


def windows(x, weight):
    normal = F.pad(F.layer_norm(x, weight.shape, weight), (0, 0, 0, 0))
    return normal.view(2, 3, 2, 2, -1).transpose(2, 3).contiguous()


@pytest.mark.parametrize("function", [scores, log_scores])
@pytest.mark.parametrize("shape", [(2, 3, 49), (5, 1024)], ids=str)
def test_a_softmax_is_one_kernel_with_its_neighbours(function, shape):
    inputs = sample(*shape), sample(shape[-1])
    assert launches(check_compiled(function, *inputs), *inputs) == 1


def test_a_fused_softmax_treats_infinities_as_eager_mode_does():
    rows = torch.tensor(
        [[-math.inf] * 3, [-math.inf, 1, 2], [math.inf, 1, 2], [1, math.nan, 2], [1e30, 0, 1]]
    )
    for function in (scores, log_scores):
        check_compiled(function, rows, torch.zeros(3))


@pytest.mark.parametrize("dtype", [torch.float32, later_only(torch.float16), torch.bfloat16], ids=str)
def test_a_layer_norm_writes_its_rows_where_a_copy_would(dtype):
    inputs = sample(2, 6, 2, 24).to(dtype), sample(24).to(dtype)
    assert launches(check_compiled(windows, *inputs), *inputs) == 1


def test_a_fused_layer_norm_gives_the_bias_for_a_constant_row():
    compiled = torch.compile(lambda x, bias: F.layer_norm(x + 1, (77,), None, bias), fullgraph=True)
    x, bias = torch.full((3, 77), 12345.678).gpu(), sample(77).gpu()
    assert torch.equal(compiled(x, bias), bias.expand(3, 77))
    assert launches_of(compiled, x, bias) == 1


@pytest.mark.parametrize("function", [scores, log_scores, windows])
def test_gradients_pass_through_the_pieces(function):
    check_compiled(function, leaf(2, 6, 2, 24), leaf(24))


def test_a_group_norm_takes_its_activation():
    def activated(x, weight, bias):
        return F.silu(F.group_norm(x, 3, weight, bias))

    inputs = leaf(2, 6, 5, 4), leaf(6), leaf(6)
    assert launches(check_compiled(activated, *inputs), *inputs) == 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_dropout_only_draws_its_mask_apart_and_as_in_eager_mode(dtype):
    def noisy(x):
        return x + F.dropout(x.sin(), 0.3)

    x, compiled = sample(40, 9).to(dtype).gpu(), torch.compile(noisy, fullgraph=True)
    compiled(x)
    results = []
    for function in (noisy, compiled):
        torch.manual_seed(5)
        results.append(function(x))
    assert torch.equal(*results)
    assert launches_of(compiled, x) == 2


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_the_parts_of_a_cat_are_computed_in_place(dim):
    def joined(x, y):
        return torch.cat([x.sin() + 1, (y * 2).half()], dim)

    inputs = sample(3, 4, 8), sample(3, 4, 8)
    assert launches(check_compiled(joined, *inputs), *inputs) == 2


def test_a_product_may_be_any_part_of_a_cat():
    check_compiled(lambda x, w: torch.cat([(x @ w).relu(), (x @ w.T).sin(), x]), leaf(9, 12), leaf(12, 12))


LOOKUPS = {
    "embedding": (lambda table, at: F.layer_norm(F.embedding(at, table) * 3, (8,)), IndexError),
    "index": (lambda table, at: table[at - 7].sum(-1), IndexError),
    "index_select": (lambda table, at: table.index_select(1, at.flatten()).exp(), IndexError),
    "gather": (lambda table, at: table.gather(0, at).square().sum(), RuntimeError),
}


@pytest.mark.parametrize("name", LOOKUPS)
def test_a_lookup_is_one_kernel_with_its_neighbours_and_checks_its_indices(name):
    (function, error), table = LOOKUPS[name], sample(7, 8)
    compiled = check_compiled(function, table, TOKENS)
    assert launches(compiled, table, TOKENS) == 1
    with pytest.raises(error, match="out of bounds"):
        compiled(table.gpu(), TOKENS.mul(9).gpu()).cpu()
    assert_same(compiled(table.gpu(), TOKENS.gpu()), function(table, TOKENS))


def test_a_lookup_reads_a_table_that_the_graph_makes_or_changes():
    def shuffled(x, at):
        y = x * 2
        return x.copy_(y[at] + y + x[at])

    check_compiled(shuffled, sample(3, 500), torch.tensor([2, 0, 1]))


def test_bytes_are_moved_as_they_are():
    x = sample(7, 8).to(torch.float8_e4m3fn)
    check_compiled(lambda x, at: torch.cat([x, x.index_select(0, at)]).float(), x, TOKENS[0])
