"""Scans, sorts and what is built on them, at sizes beyond one work group."""

import pytest
import torch

from support import assert_same, check, sample, scattered


def with_ties(*shape, dtype=torch.float32):
    """Values that repeat, among them both zeros, both infinities and NaNs of both signs."""
    values = (sample(*shape) * 300).round() / 7
    for number, special in enumerate([0.0, -0.0, torch.inf, -torch.inf, torch.nan, -torch.nan]):
        values.view(-1)[number::97] = special
    return values.to(dtype)


@pytest.mark.parametrize(
    ("shape", "dim"),
    [
        ((2049,), 0),
        ((3, 5000), 1),
        ((3, 5004), 1),
        ((5000, 37), 0),
        ((300, 129), 1),
        ((2, 700, 3), 1),
        ((2048 * 2048 + 5,), 0),
    ],
)
def test_a_sum_carries_across_threads_and_chunks(shape, dim):
    values = sample(*shape, dtype=torch.int64) + 2**33
    check(lambda x: x.cumsum(dim), scattered(values))
    check(lambda x: x.cumsum_(dim), values)


@pytest.mark.parametrize("dim", [0, 1])
def test_a_running_maximum_names_the_last_of_equals_and_keeps_nan(dim):
    values = (sample(70, 4500) * 3).round()
    values[40, 3000] = values[40, 4000] = torch.nan
    check(lambda x: x.cummax(dim), values)


def test_a_long_logcumsumexp_survives_a_start_of_minus_infinity():
    values = sample(2, 5000) * 30
    values[0, :2500] = -torch.inf
    check(lambda x: x.logcumsumexp(1), values)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "shape", [(700, 3), (5, 300), (3, 1000), (2, 2048), (3, 2049), (2, 4097), (2, 4609), (1, 30000)]
)
def test_sorting_is_stable_and_puts_nan_above_infinity(shape, descending):
    check(lambda x: x.sort(stable=True, descending=descending), scattered(with_ties(*shape)))


@pytest.mark.parametrize(
    "dtype", [torch.bool, torch.uint8, torch.int8, torch.bfloat16, torch.float16, torch.int32, torch.int64]
)
@pytest.mark.parametrize("length", [100, 1500, 5000])
def test_every_width_of_key_sorts_by_value(dtype, length):
    values = (
        with_ties(length, 2, dtype=dtype)
        if dtype.is_floating_point
        else torch.randint(-(2**62), 2**62, (length, 2)).to(dtype)
    )
    check(lambda x: x.sort(dim=0, stable=True), values)


@pytest.mark.parametrize("length", [600, 9000])
def test_sorted_values_keep_the_signs_of_zeros_and_nans(length):
    values = with_ties(length)
    ordered, positions = values.gpu().sort(descending=True)
    assert torch.equal(ordered.cpu().view(torch.int32), values[positions.cpu()].view(torch.int32))


def test_a_long_sort_leaves_the_gaps_of_its_outputs_alone():
    def sort_into_every_other(x, values, positions):
        return torch.sort(x, stable=True, out=(values[::2], positions[::2]))

    check(sort_into_every_other, with_ties(9000), sample(18000), sample(18000, dtype=torch.int64))


def test_a_sort_may_overwrite_its_input():
    check(
        lambda x, order: torch.sort(x, stable=True, out=(x, order)),
        with_ties(3000),
        torch.zeros(3000, dtype=torch.int64),
    )


@pytest.mark.parametrize("k", [1, 50, 256, 257, 512, 513])
def test_the_best_of_a_long_row_are_found_in_any_tile(k):
    values = torch.randperm(2 * 20481).float().view(2, -1)
    check(lambda x: (x.topk(k), x.topk(k, largest=False), x.kthvalue(k)), values)


def test_medians_and_modes_of_long_rows_match_the_cpu():
    values = (sample(3, 4001) * 5).round()
    check(lambda x: x.mode(1).values, values)
    values[1, 100::7] = torch.nan
    check(lambda x: (x.median(1), x.nanmedian(1), x.median(), x.nanmedian()), values)


def test_unique_groups_many_elements_and_rows():
    values = torch.randint(-1, 2, (3000, 5))
    options = {"return_inverse": True, "return_counts": True}
    check(
        lambda x: (x.unique(**options), x.unique(dim=0, **options), x.unique_consecutive(**options)), values
    )


def test_membership_is_not_misled_by_nan():
    check(torch.isin, with_ties(500), torch.cat([with_ties(300), torch.full((400,), torch.nan)]))


@pytest.mark.parametrize("number", [2, 2.5])
def test_a_number_may_stand_on_either_side_of_isin(number):
    check(lambda x: (torch.isin(number, x), torch.isin(x, number, invert=True)), torch.arange(4))


def test_a_sorter_outside_the_row_raises():
    row = torch.arange(3.0, device="gpu")
    with pytest.raises(RuntimeError, match="out of range"):
        torch.searchsorted(row, row, sorter=torch.tensor([0, 3, 1], device="gpu")).cpu()


@pytest.mark.parametrize("bins", [7, 10000])
def test_counts_are_exact_with_few_bins_and_many(bins):
    labels = torch.randint(bins, (50000,))
    check(torch.bincount, labels)
    assert_same((labels.to("gpu") + 0.5).histc(bins, 0, bins), labels.bincount(minlength=bins).float())


def test_nan_equals_nothing_in_a_mode_or_among_unique_rows():
    """So it is on the CPU, whose order of values is arbitrary once there is a NaN. Here NaN comes last."""
    nan = torch.nan
    assert torch.tensor([nan, 2, nan, nan, 1, 2], device="gpu").mode().values == 2
    rows = torch.tensor([[nan, 1], [0, 2], [nan, 1], [0, 2]])
    found = rows.gpu().unique(dim=0, return_inverse=True, return_counts=True)
    assert_same(found, [rows[[1, 0, 2]], torch.tensor([1, 0, 2, 0]), torch.tensor([2, 1, 1])])


def test_a_histogram_keeps_its_last_edge_and_drops_what_is_outside():
    points = torch.cat([torch.tensor([-1, 0, 2, torch.nan, torch.inf]), sample(3000)])
    edges = torch.tensor([-1, 0, 0.5, 2])
    check(lambda x, edges, weight: torch.histogram(x, edges, weight=weight), points, edges, torch.rand(3005))


@pytest.mark.one_in(3)
@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float64, torch.int64, torch.int8], ids=str
)
@pytest.mark.parametrize(("shape", "dim"), [((70001,), 0), ((9001, 3), 0)])
def test_selections_from_long_rows_are_those_of_a_stable_sort(shape, dim, dtype):
    values = with_ties(*shape) if dtype.is_floating_point else sample(*shape) * 30
    values = values.to(dtype)
    for largest in (False, True):
        expected = [it.narrow(dim, 0, 2000) for it in values.sort(dim=dim, descending=largest, stable=True)]
        assert_same(list(values.gpu().topk(2000, dim, largest)), expected)
    expected = [it.select(dim, 5000) for it in values.sort(dim=dim, stable=True)]
    assert_same(list(values.gpu().kthvalue(5001, dim)), expected)
    for rows in (values, values.nan_to_num()):
        assert_same(rows.gpu().median(dim).values, rows.median(dim).values)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
@pytest.mark.parametrize("bounds", [(0, 900), (-(2**31), 50000 - 2**31), (-(2**31), 2**31 - 1)], ids=str)
def test_many_integers_are_grouped_whatever_their_range(bounds, dtype):
    values = torch.randint(*bounds, (260, 260), dtype=dtype)
    check(torch.unique, values)
    check(lambda x: x.unique(return_inverse=True, return_counts=True), values)
