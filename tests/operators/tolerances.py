"""How far the result of an OpInfo sample may be from the CPU's."""

from fnmatch import fnmatchcase

import torch
from torch.testing._comparison import default_tolerances
from torch.testing._internal.common_device_type import precisionOverride, toleranceOverride

from support import TOLERANCES

# Torch's own tests that compare devices and layouts, as ours does.
UPSTREAM_TESTS = ("test_compare_cpu", "test_noncontiguous_samples")

# Where an element's error does not scale with the element, no tolerance fits. A tensor may then have a
# multiple of the CPU's error: wherever the CPU itself misses the tolerance, and in these entries.
EXCEPTIONS = {
    "Sums of products, whose terms cancel": """
        *mm *mv *matmul *matmul__ *dot inner einsum kron cov corrcoef cdist fft.* stft istft *.conv* *linear
        *.linear_cross_entropy *.embedding_bag *attention*""",
    "The gradient of a broadcast operand is such a sum": """
        pow __rpow__ ldexp xlogy addcmul addcdiv dist *.instance_norm""",
    "The gradient divides a rounded product, so its roundings add up": "masked.prod",
    "The gradient is a difference of nearly equal terms": "*layer_norm logcumsumexp *.ctc_loss",
    "A rounding of a position is multiplied by the image's slope": "*grid_sample* *.interpolate",
    "A rounding is multiplied by the condition number": """
        linalg.* svd *_lowrank pinverse matrix_exp cholesky* lu* qr ormqr triangular_solve erfinv""",
}
# Half types are summed in float32, so the order of a sum matters less to them.
TIMES_THE_CPUS_ERROR, TIMES_IN_HALF = 8, 2


def has_exception(op):
    return any(fnmatchcase(op.name, pattern) for line in EXCEPTIONS.values() for pattern in line.split())


def tolerance_of(op, dtype):
    """Torch's default, with the entry's overrides for torch.cuda, but never above that of our other tests."""
    rtol, atol = default_tolerances(dtype)
    for test in UPSTREAM_TESTS:
        for decorator in op.get_decorators("TestCommon", test, "cuda", dtype, {}):
            if isinstance(decorator, toleranceOverride) and dtype in decorator.d:
                rtol, atol = max(rtol, decorator.d[dtype].rtol), max(atol, decorator.d[dtype].atol)
            elif isinstance(decorator, precisionOverride):
                atol = max(atol, decorator.d.get(dtype, 0))
    limit = TOLERANCES.get(dtype, 0)
    return {"rtol": min(rtol, limit), "atol": min(atol, limit)}


def mismatch(op, actual, expected):
    try:
        torch.testing.assert_close(actual, expected, equal_nan=True, **tolerance_of(op, actual.dtype))
    except AssertionError as error:
        return " ".join(str(error).split())
    return None


def is_about_as_exact(actual, expected, precise):
    if actual.layout != expected.layout:
        return False
    if expected.layout != torch.strided:
        ours, theirs = (tensor.to_sparse().coalesce() for tensor in (actual, expected))
        dense = (tensor.to_dense() for tensor in (actual, expected, precise))
        return torch.equal(ours.indices(), theirs.indices()) and is_about_as_exact(*dense)
    finite = expected.isfinite() & precise.isfinite()
    if not actual[~finite].isclose(expected[~finite].to(actual.dtype), equal_nan=True).all():
        return False
    ours, theirs, truth = (tensor[finite].to(torch.complex128) for tensor in (actual, expected, precise))
    rounding = torch.finfo(actual.dtype).eps * truth.norm()
    times = TIMES_IN_HALF if torch.finfo(actual.dtype).bits == 16 else TIMES_THE_CPUS_ERROR
    return (ours - truth).norm() <= times * ((theirs - truth).norm() + rounding)


def shortfall(op, actual, expected, get_precise):
    """What is wrong with a tensor, if anything. `get_precise` gives the CPU's result in a wider dtype."""
    found = mismatch(op, actual, expected)
    if not found or actual.shape != expected.shape or (precise := get_precise()) is None:
        return found
    if not mismatch(op, actual, precise.to(actual.dtype)):
        return None
    is_inexact = actual.is_floating_point() or actual.is_complex()
    is_hard = has_exception(op) or mismatch(op, expected, precise.to(expected.dtype))
    return None if is_inexact and is_hard and is_about_as_exact(actual, expected, precise) else found
