"""Gathering and scattering beyond OpInfo's samples: large sizes, repeated indices and bad indices."""

import pytest
import torch
from torch.nn import functional

from support import check, sample, scattered


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.uint8, torch.complex64], ids=str)
def test_repeated_and_negative_indices_all_accumulate(dtype):
    def accumulate(target, rows, columns, values):
        return target.index_put_((rows, columns), values, accumulate=True)

    rows, columns = torch.randint(-7, 7, (3000,)), torch.randint(-40, 40, (3000,))
    check(accumulate, scattered(sample(7, 40, 3, dtype=dtype)), rows, columns, sample(3000, 3, dtype=dtype))


def test_a_group_too_large_to_order_loses_nothing():
    index = torch.randint(2, (100_000,))
    check(lambda total, at, terms: total.scatter_add(0, at, terms), torch.zeros(2), index, index.float() + 1)


def test_half_sums_keep_counting_past_the_precision_of_half():
    ones = torch.ones(4096, dtype=torch.float16, device="gpu")
    assert (
        ones.new_zeros(1).index_add(0, torch.zeros(4096, dtype=torch.int64, device="gpu"), ones).item()
        == 4096
    )


@pytest.mark.usefixtures("deterministic")
def test_deterministic_scatters_take_values_in_order():
    index, values = torch.randint(5, (2000,)), sample(2000)
    for write in (torch.Tensor.scatter_add, torch.Tensor.scatter):
        ours = write(torch.zeros(5, device="gpu"), 0, index.to("gpu"), values.to("gpu"))
        assert torch.equal(ours.cpu(), write(torch.zeros(5), 0, index, values))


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
