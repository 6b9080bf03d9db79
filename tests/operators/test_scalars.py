"""Numbers at and past a dtype's ends give the CPU's value, or an error where the CPU raises one."""

import math
import re
import sys
from fnmatch import fnmatchcase

import pytest
import torch
import torch.nn.functional as F
from torch.utils import _pytree as pytree

from operators.scalar_calls import FAMILIES, OnHost, calls_of, outcome

pytestmark = pytest.mark.filterwarnings("ignore")

INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
HALVES = [torch.float16, torch.bfloat16]
DTYPES = [*INTEGERS, torch.bool, *HALVES, torch.float32]

IS_EARLIER_TORCH = torch.__version__ < "2.16"
OUT_OF_RANGE = "without overflow|outside the range|negative limits"

# A step of the CPU's formula may overflow where the result does not. Its finite elements are compared.
CPU_MAY_OVERFLOW = """special_zeta fmod remainder elu_backward softplus_backward multi_margin_loss* *_window
    margin_ranking_loss poisson_nll_loss"""
# In earlier releases these lose digits or wrap an exponent, and subtraction cannot negate the lowest integer.
EARLIER_CPU_IS_OFF = "celu elu ldexp softshrink"
BOUNDING = "*clamp* clip hardtanh _foreach_m??imum"
# Nearly every kernel that takes a number has the path of one of these.
COMMON = (
    "add clamp _foreach_clamp_min _foreach_add fill masked_fill index_fill scatter threshold lt pow addmm"
)


def is_among(family, patterns):
    return any(fnmatchcase(family, pattern) for pattern in patterns.split())


def is_comparable(family, name, number, dtype):
    """False where the CPU's answer is no oracle."""
    if math.isnan(number) and (family.endswith("_backward") or name == "correction"):
        return False  # it varies with the CPU's vector instructions
    if family in ("pow", "_foreach_pow") and 2**24 < abs(number) < 2**52 and number % 1:
        return False  # so does whether the exponent is rounded to a whole float
    if family in ("huber_loss_backward", "smooth_l1_loss_backward"):
        return number > 0  # the forward pass refuses the others
    if family == "histc":  # the CPU has none for integers, and its bins overflow
        return dtype.is_floating_point and not 1e37 < abs(number) <= torch.finfo(dtype).max
    if family.endswith("powsum"):  # on other devices torch calls pow, which refuses such an exponent
        return not abs(number) > 65504
    if family == "logspace" and dtype in INTEGERS:  # the CPU's step overflows
        return not abs(number) > 2**30
    wraps = is_among(family, BOUNDING) and dtype == torch.uint8 and number < 0
    is_off = is_among(family, EARLIER_CPU_IS_OFF) or (name == "alpha" and number == -(2**63))
    # It also casts the numbers of a range of integers before it checks them.
    is_off |= family == "range" and dtype in INTEGERS and (number == 2**63 or -1 < number < 0)
    return not (IS_EARLIER_TORCH and (wraps or is_off))


def is_close(actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return False
    if not expected.is_floating_point():
        return torch.equal(actual, expected)
    return actual.isclose(expected, max(torch.finfo(actual.dtype).eps, 1e-5), 1e-5, equal_nan=True).all()


def in_float32(overload, arguments, dtype):
    def widened(leaf):
        if isinstance(leaf, torch.Tensor) and leaf.dtype == dtype:
            return leaf.float()
        return torch.float32 if leaf is dtype else leaf

    return outcome(overload, pytree.tree_map(widened, arguments), torch.float32, "cpu")


def agrees(family, overload, arguments, dtype, actual, expected):
    if torch.Tag.nondeterministic_seeded in overload.tags:
        return [(t.shape, t.dtype) for t in actual] == [(t.shape, t.dtype) for t in expected]
    if is_among(family, CPU_MAY_OVERFLOW):
        actual = [
            ours.where(theirs.isfinite(), theirs) for ours, theirs in zip(actual, expected, strict=True)
        ]
    if family in ("linspace", "logspace") and dtype in INTEGERS:
        # C leaves the cast of too large a float open: a GPU gives the highest integer, and x86 the lowest.
        top = torch.tensor(2**63 - 1 if dtype == torch.int64 else 2**31 - 1).to(dtype)
        actual = [a + ((a == top) & (e == top + 1)) for a, e in zip(actual, expected, strict=True)]
    if all(map(is_close, actual, expected)):
        return True
    # The CPU often rounds each step to a half type.
    precise = in_float32(overload, arguments, dtype) if dtype in HALVES else None
    return isinstance(precise, list) and all(map(is_close, actual, [t.to(actual[0].dtype) for t in precise]))


def difference(family, overload, arguments, dtype):
    """Both outcomes, if they differ."""
    expected = outcome(overload, arguments, dtype, "cpu")
    if isinstance(expected, RuntimeError) and re.search("not implemented for|INTERNAL ASSERT", str(expected)):
        return None
    actual = outcome(overload, arguments, dtype, "gpu")
    errors = [str(result) for result in (actual, expected) if isinstance(result, RuntimeError)]
    if not errors:
        agree = agrees(family, overload, arguments, dtype, actual, expected)
    elif any(isinstance(given, OnHost) for given in arguments.values()) and "the same device" in errors[0]:
        agree = True  # as with torch.cuda, not every operator takes a tensor from the host
    elif isinstance(actual, RuntimeError) and re.search("INTERNAL ASSERT|no GPU kernel", errors[0]):
        agree = False
    else:
        # Which numbers fit is decided as in the newest release, whose CPU is then the only oracle.
        agree = len(errors) == 2 or (IS_EARLIER_TORCH and bool(re.search(OUT_OF_RANGE, errors[0])))
    return None if agree else (actual, expected)


def sweep(family, dtype):
    calls = [call for call in calls_of(family, dtype) if is_comparable(family, *call[1:3], dtype)]
    faults = [
        f"{overload} with {name}={number}: got {found[0]}, expected {found[1]}"
        for overload, name, number, arguments in calls
        if (found := difference(family, overload, arguments, dtype))
    ]
    assert not faults, f"{len(faults)} of {len(calls)} calls differ\n" + "\n".join(faults[:8])


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16], ids=str)
@pytest.mark.parametrize("family", COMMON.split())
def test_common_operators_match_the_cpu(family, dtype):
    sweep(family, dtype)


@pytest.mark.one_in(47)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_operator_matches_the_cpu(family, dtype):
    sweep(family, dtype)


def test_the_sweep_has_a_valid_call_of_every_operator():
    def is_taken(family, dtype):
        calls = calls_of(family, dtype)
        return any(isinstance(outcome(overload, given, dtype, "cpu"), list) for overload, *_, given in calls)

    assert len(FAMILIES) > 150
    assert [f for f in FAMILIES if not (is_taken(f, torch.float32) or is_taken(f, torch.int64))] == []


@pytest.mark.parametrize("dtype", INTEGERS[:4], ids=str)
def test_an_integer_bound_past_the_range_is_no_bound(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    values = [low, 10, high]
    x = torch.tensor(values, dtype=dtype, device="gpu")
    for below, above in [(low - 1, high + 1), (-sys.maxsize, sys.maxsize)]:
        unchanged = [
            x.clamp(below, above),
            x.clamp_min(below),
            x.clamp_max(above),
            F.hardtanh(x, below, above),
        ]
        unchanged += [x.clone().clamp_(below, above), F.hardtanh_(x.clone(), below, above)]
        unchanged += [*torch._foreach_clamp_min([x], below), *torch._foreach_minimum([x], [above])]
        assert [result.tolist() for result in unchanged] == [values] * len(unchanged)
        assert x.clamp(below, 20).tolist() == [low, 10, 20]
        for excluding_all in ({"min": above}, {"max": below}):
            with pytest.raises(RuntimeError, match="outside the range"):
                x.clamp(**excluding_all)


@pytest.mark.parametrize(
    "fill",
    [
        lambda x: x.fill_(-1e9),
        lambda x: x.masked_fill_(x == 0, -1e9),
        lambda x: x.masked_fill_(x == 0, torch.tensor(-1e9, device="gpu")),
        lambda x: x.index_fill_(0, x.long(), torch.tensor(-1e9, device="gpu")),
        lambda x: x.index_fill_(0, x.long(), -1e9),
        lambda x: x.scatter_(0, x.long(), -1e9),
        lambda x: F.pad(x, (1, 1), value=-1e9),
        lambda x: torch.full_like(x, -1e9),
    ],
)
def test_a_fill_that_overflows_float16_raises_and_writes_nothing(fill):
    x = torch.zeros(3, dtype=torch.float16, device="gpu")
    with pytest.raises(RuntimeError, match="without overflow"):
        fill(x)
    assert x.tolist() == [0, 0, 0]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int64], ids=str)
def test_random_integers_reach_both_ends(dtype):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    x = torch.empty(200, dtype=dtype, device="gpu")
    assert set(x.random_(low, low + 2).tolist()) == {low, low + 1}
    assert set(x.random_(high - 1, None).tolist()) == {high - 1, high}
