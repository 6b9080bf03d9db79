import pytest
import torch
import torch.nn.functional as F

from support import check, sample

NAN, INF = float("nan"), float("inf")
STORED = [
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.float16,
    torch.bfloat16,
    torch.complex64,
]


@pytest.mark.parametrize("dtype", STORED, ids=str)
def test_casts_round_as_on_the_cpu(dtype):
    values = torch.cat([torch.rand(999) * 120, torch.tensor([0.0, 0.4, 1 + 2.0**-8, 1 + 3 * 2.0**-11, 1e-7])])
    assert torch.equal(values.gpu().to(dtype).cpu(), values.to(dtype))
    assert torch.equal(values.to(dtype).gpu().to(torch.complex64).cpu(), values.to(dtype).to(torch.complex64))


def test_int64_keeps_its_high_word():
    check(
        lambda x: (x * 3 + 2**40, x > 2**33, x // -7, x % 2**35, x.sum()),
        torch.tensor([3, -9, 2**31 + 5, -(2**45) - 1, 2**55 + 11]),
    )


def test_a_number_from_the_host_is_read_at_its_own_offset():
    table = torch.tensor([100.0, -3.0, 0.5])
    check(lambda x: (x * table[1], table[2] - x), sample(7))


def test_a_number_is_rounded_to_the_dtype_that_it_is_compared_with():
    check(lambda x: x == 0.1, torch.tensor([0.1, 0.2], dtype=torch.float16))


def test_special_values_go_through_as_on_the_cpu():
    x = torch.tensor([-INF, -900.0, -11.0, -0.0, 0.3, 47.0, 900.0, INF, NAN])
    check(lambda x: (x.tanh(), x.relu(), x.sigmoid(), x.clamp(-1, 1), F.gelu(x[1:-2], approximate="tanh")), x)


def test_tanh_saturates_so_that_gradients_of_large_inputs_are_right():
    x = torch.tensor([-900.0, -60.0, -11.0, 0.3, 14.0, 900.0], requires_grad=True)
    check(lambda x: (F.gelu(x, approximate="tanh"), F.mish(x), x.tanh() * x), x)


def test_lazy_conjugates_and_negations_are_copied_by_value():
    z = sample(5, dtype=torch.complex64)
    check(lambda z: (z.conj().clone(), z.conj().imag.clone(), z.clone().conj().copy_(z)), z)


def test_integer_division_by_zero_raises_and_does_not_trap():
    x = torch.tensor([5, -(2**63)]).gpu()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        (x // torch.tensor([0, -1]).gpu()).cpu()
    assert (x // torch.tensor([2, -1]).gpu()).tolist() == [2, -(2**63)]


def test_unsigned_values_keep_their_top_bit_through_casts():
    check(lambda x: (x.float(), x.long(), x / 255, x > 127), torch.arange(120, 256, 9, dtype=torch.uint8))


def test_float64_keeps_the_bits_that_float32_lacks():
    x = 1 + torch.arange(1, 9, dtype=torch.float64).view(2, 4) * 2.0**-36
    check(lambda x: [(y - 1) * 2.0**20 for y in (x.sqrt(), x.mean(1), x @ x.t() / 4, x.cumprod(1))], x)
    assert torch.equal((x.gpu() - 1).cpu(), x - 1)


def test_an_in_place_update_reaches_a_permuted_view_with_gaps():
    check(lambda x, y: x.permute(2, 0, 1)[..., ::2].addcdiv_(y, y.exp()), sample(4, 5, 6), sample(6, 4, 3))


def test_whole_powers_in_a_logspace_are_exact():
    for base, count in [(10, 15), (3, 30), (7, 17)]:
        powers = torch.logspace(0, count - 1, count, base, dtype=torch.int64, device="gpu")
        assert powers.tolist() == [base**exponent for exponent in range(count)]


@pytest.mark.large
@pytest.mark.parametrize("count", [2**21 + 4, 2**21 + 1028])
def test_long_runs_of_narrow_elements_end_anywhere(count):
    check(lambda a, b: a.logical_and_(b), sample(count, dtype=torch.bool), sample(count, dtype=torch.bool))
    check(lambda x: x.half() * 3, sample(count))
