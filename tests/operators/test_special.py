"""Special functions against mpmath, over all their branches and far into their tails."""

import mpmath
import pytest
import torch
from torch import special

from support import to_gpu

POSITIVE = torch.logspace(-12, 3, 61).tolist()
MODERATE = torch.linspace(-30.1, 25.3, 61).tolist()
SHAPES = [
    (shape, shape + deviations * shape**0.5)
    for shape in (9.5, 30, 1500, 2500)
    for deviations in (-3, -0.01, 0, 0.5, 4)
]

# The function, its reference, its arguments, and the size below which errors count as absolute.
CASES = {
    "ndtri": (
        special.ndtri,
        lambda p: mpmath.sqrt(2) * mpmath.erfinv(2 * p - 1),
        [*POSITIVE[:48], 0.4999, 0.7, 0.999],
        0,
    ),
    "erfcx": (special.erfcx, lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [*POSITIVE, -8.3, -0.5], 0),
    "digamma": (special.digamma, mpmath.digamma, POSITIVE + MODERATE, 1),
    "zeta": (special.zeta, mpmath.zeta, [(s, q) for s in (1.001, 2, 7.5, 20) for q in (0.1, 1, 9.9, 30)], 0),
    "igammac": (
        special.gammaincc,
        lambda a, x: mpmath.gammainc(a, x, regularized=True),
        [*SHAPES, (0.5, 0.1), (0.5, 1.5)],
        0,
    ),
    "i1e": (special.i1e, lambda x: mpmath.besseli(1, x) * mpmath.exp(-abs(x)), POSITIVE + MODERATE, 0),
    "k0": (special.scaled_modified_bessel_k0, lambda x: mpmath.besselk(0, x) * mpmath.exp(x), POSITIVE, 0),
    "y1": (special.bessel_y1, lambda x: mpmath.bessely(1, x), POSITIVE + MODERATE[34:], 0.1),
    "airy": (special.airy_ai, mpmath.airyai, MODERATE, 1),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("name", CASES)
def test_a_function_is_within_a_hundred_roundings(name, dtype):
    function, reference, points, floor = CASES[name]
    arguments = torch.tensor(points, dtype=dtype).view(len(points), -1)
    with mpmath.workdps(40):
        exact = torch.tensor(
            [float(reference(*map(mpmath.mpf, row))) for row in arguments.tolist()], dtype=torch.float64
        )
    tolerance = 100 * torch.finfo(dtype).eps / 2
    torch.testing.assert_close(
        function(*arguments.to("gpu").T).cpu().double(), exact, rtol=tolerance, atol=tolerance * floor
    )


def test_zeta_ends_for_extreme_arguments():
    powers, starts = torch.tensor([[torch.inf, 1e30, 2], [2, 1e10, -4000000.5]], device="gpu")
    assert special.zeta(powers, starts).tolist() == pytest.approx([0, 0, torch.pi**2], rel=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_functions_of_the_bits_are_exact_at_zero_and_the_limits(dtype):
    limits = torch.finfo(dtype)
    values = torch.tensor([0, 1, -1, 0.3, limits.tiny, -limits.tiny / 4, limits.max, torch.inf], dtype=dtype)
    for function in (lambda x: x.nextafter(x[:, None]), lambda x: tuple(x.frexp())):
        torch.testing.assert_close(
            function(to_gpu(values)), function(values), rtol=0, atol=0, check_device=False
        )
