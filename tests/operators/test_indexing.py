"""Gathering and scattering beyond OpInfo's samples: large sizes, repeated indices and bad indices."""

import pytest
import torch
from torch.nn import functional

from support import assert_same, check, sample, scattered


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.uint8, torch.complex64], ids=str)
def test_repeated_and_negative_indices_all_accumulate(dtype):
    def accumulate(target, rows, columns, values):
        return target.index_put_((rows, columns), values, accumulate=True)

    rows, columns = torch.randint(-7, 7, (3000,)), torch.randint(-40, 40, (3000,))
    check(accumulate, scattered(sample(7, 40, 3, dtype=dtype)), rows, columns, sample(3000, 3, dtype=dtype))


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "amax"])
@pytest.mark.parametrize("include_self", [False, True])
def test_runs_of_any_length_lose_nothing(reduce, include_self):
    lengths = torch.tensor([32, 1, 31, 64, 33, 0, 1023, 1024, 2049, 70000, 5])
    index = torch.repeat_interleave(lengths)
    index = index[torch.randperm(len(index))]
    terms = torch.randint(2, index.shape) * 2 - 1 if reduce == "prod" else torch.randint(2**40, index.shape)
    check(
        lambda total, at, terms: total.scatter_reduce(0, at, terms, reduce, include_self=include_self),
        torch.arange(11) + 1,
        index,
        terms,
    )


def test_one_token_may_fill_a_whole_batch():
    tokens = torch.where(torch.rand(5000) < 0.9, 7, torch.randint(20, (5000,)))
    rows = sample(5000, 9, dtype=torch.int64).float()
    for dim, terms in enumerate([rows, rows.t().contiguous()]):
        total = torch.ones(20, 9).transpose(0, dim).contiguous()
        check(lambda total, at, terms, dim=dim: total.index_add(dim, at, terms), total, tokens, terms)


def test_a_long_run_keeps_its_small_terms():
    terms = torch.full((2**18,), 0.1, device="gpu")
    total = terms.new_zeros(1).index_add(0, terms.long(), terms)
    assert total.item() == pytest.approx(0.1 * 2**18, rel=1e-5)


def test_half_sums_keep_counting_past_the_precision_of_half():
    ones = torch.ones(4096, dtype=torch.float16, device="gpu")
    assert (
        ones.new_zeros(1).index_add(0, torch.zeros(4096, dtype=torch.int64, device="gpu"), ones).item()
        == 4096
    )


def test_short_runs_are_summed_in_the_order_of_the_cpu():
    index, values = torch.randint(500, (3000,)), sample(3000)
    ours = torch.zeros(500, device="gpu").scatter_add(0, index.gpu(), values.gpu())
    assert torch.equal(ours.cpu(), torch.zeros(500).scatter_add(0, index, values))


def test_float8_elements_can_be_moved():
    def move(x, index):
        written = x.clone().index_put_((index[:1],), x[1]).index_fill_(0, index[1:], 0.5)
        moved = (
            x[index],
            x.index_select(1, index),
            x.gather(0, index.diag()),
            x.flip(0),
            x.take(index),
            written,
        )
        return [tensor.view(torch.uint8) for tensor in moved]

    codes, index = torch.randint(256, (4, 3), dtype=torch.uint8), torch.tensor([2, 0])
    half = torch.tensor(0.5).to(torch.float8_e4m3fn).view(torch.uint8)
    expected = [
        codes[index],
        codes[:, index],
        codes.gather(0, index.diag()),
        codes.flip(0),
        codes.take(index),
    ]
    expected.append(torch.stack([half.expand(3), codes[1], codes[1], codes[3]]))
    assert_same(move(codes.gpu().view(torch.float8_e4m3fn), index.gpu()), expected)
    with pytest.raises(NotImplementedError, match="cannot compute in Float8_e4m3fn"):
        x = codes.gpu().view(torch.float8_e4m3fn)
        x.index_put_((index.gpu(),), x[:2].clone(), accumulate=True)


@pytest.mark.parametrize("by_frequency", [False, True])
def test_embedding_gradients_skip_the_padding(by_frequency):
    def embed(tokens, table):
        return functional.embedding(tokens, table, padding_idx=3, scale_grad_by_freq=by_frequency)

    check(embed, torch.randint(50, (20, 40)), sample(60, 33).requires_grad_())


def test_host_indices_and_masks_index_a_device_tensor():
    rows, mask = torch.tensor([4, -1, 0]), sample(5, 6) > 0
    check(
        lambda tensor: (tensor[rows], tensor[mask], tensor[:, rows, rows]), sample(5, 6, 7).requires_grad_()
    )


def test_a_mask_may_have_more_dimensions_than_a_launch_has_tensors():
    check(lambda tensor: tensor[tensor > 0], sample(*[2] * 9).requires_grad_())


@pytest.mark.parametrize("shape", [(8192,), (3, 8193), (1500, 1501)], ids=str)
def test_nonzero_keeps_its_order_across_work_groups(shape):
    check(lambda mask: (mask.nonzero(), mask.t().nonzero_static(size=1000)), sample(*shape) > 0.5)


BAD_WRITES = {
    "index_put_": lambda view, index: view.index_put_((index,), view.new_ones(())),
    "index_fill_": lambda view, index: view.index_fill_(0, index, 1),
    "index_add_": lambda view, index: view.index_add_(0, index, view.new_ones(1)),
    "scatter": lambda view, index: view.scatter_(0, index, 1),
    "gather": lambda view, index: view.gather(0, index),
}


@pytest.mark.parametrize("bad", [4, -5, 2**32])
@pytest.mark.parametrize("name", BAD_WRITES)
def test_a_bad_index_is_reported_and_touches_nothing(name, bad):
    whole = torch.zeros(20, device="gpu")
    BAD_WRITES[name](whole[8:12], torch.tensor([bad], device="gpu"))
    with pytest.raises((IndexError, RuntimeError), match=f"{name}: index {bad} is out of bounds .* size 4"):
        torch.gpu.synchronize()
    assert not whole.cpu().any()


@pytest.mark.parametrize(("tokens", "offsets"), [([0, 9], [0]), ([0, 1], [0, 3]), ([0, 1], [1])])
def test_a_bad_bag_is_reported(tokens, offsets):
    tokens, offsets = torch.tensor(tokens, device="gpu"), torch.tensor(offsets, device="gpu")
    with pytest.raises(RuntimeError, match="embedding_bag: the index or offset"):
        functional.embedding_bag(tokens, torch.ones(4, 2, device="gpu"), offsets).cpu()


def test_a_failed_assertion_raises_its_message_at_the_next_wait():
    torch._assert_async(torch.tensor(0.5, device="gpu"), "true")
    torch._assert_async(torch.tensor(0.0, device="gpu"), "the loss is zero")
    with pytest.raises(RuntimeError, match="the loss is zero"):
        torch.gpu.synchronize()


def test_a_tensor_prints_its_values():
    assert "[0.5000, 0.0000,    inf]" in str(torch.tensor([0.5, 0, torch.inf], device="gpu"))


@pytest.mark.parametrize("bounds", [(0, 5, 1), (1, 4, 0.5), (5, -3, -2)], ids=str)
@pytest.mark.filterwarnings("ignore:torch.range is deprecated")
def test_range_includes_its_end(bounds):
    assert torch.equal(torch.range(*bounds, device="gpu").cpu(), torch.range(*bounds))


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32], ids=str)
@pytest.mark.parametrize("reduce", ["amax", "amin"])
@pytest.mark.parametrize("include_self", [False, True])
def test_extremes_keep_nan_and_untouched_places(reduce, include_self, dtype):
    index, values = torch.randint(300, (5000,)), (sample(5000) * 99).to(dtype)
    if dtype.is_floating_point:
        values[::701], values[1::701] = torch.nan, -torch.inf
    check(
        lambda x, *rest: x.scatter_reduce(0, *rest, reduce, include_self=include_self),
        (sample(320) * 200).to(dtype),
        index,
        values,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int64], ids=str)
@pytest.mark.parametrize(("width", "skipped"), [(8, 0), (8, 1), (8, 4), (6, 0)])
def test_rows_accumulate_whatever_their_alignment(width, skipped, dtype):
    index, rows = torch.randint(3, (2100,)), torch.randint(-1, 2, (2100, width + skipped)).to(dtype)
    check(lambda x, i, v: x[:, skipped:].index_add_(0, i, v[:, skipped:]), rows[:4].clone(), index, rows)


@pytest.mark.parametrize("skipped", [0, 3])
def test_any_byte_but_zero_is_true(skipped):
    mask = (torch.randint(256, (9000,)) * torch.randint(2, (9000,))).to(torch.uint8)
    assert_same(mask.gpu().view(torch.bool)[skipped:].nonzero(), mask[skipped:].nonzero())


@pytest.mark.parametrize("dtype", [torch.float32, torch.uint8, torch.float16], ids=str)
@pytest.mark.parametrize(("width", "skipped"), [(64, 0), (64, 2), (62, 0), (63, 1)])
def test_many_rows_move_whatever_their_alignment(width, skipped, dtype):
    table, index = sample(1200, width + skipped, dtype=dtype), torch.randperm(1200)[:1100]
    check(lambda x, i: (x[:, skipped:][i], x[:, skipped:].index_select(0, i)), table, index)
    check(lambda x, i, v: x[:, skipped:].index_copy_(0, i, v), table, index, sample(1100, width, dtype=dtype))


@pytest.mark.parametrize("dim", [0, 1, 2])
@pytest.mark.parametrize("layout", [torch.clone, scattered])
def test_sums_along_each_dimension_keep_their_rows_apart(dim, layout):
    index, values = torch.randint(2, (3, 70, 2100 if dim == 2 else 5)), sample(3, 70, 2100, dtype=torch.int64)
    check(lambda x, *rest: x.scatter_add_(dim, *rest), layout(values.clone()), index, values)
