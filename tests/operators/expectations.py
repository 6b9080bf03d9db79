"""The OpInfo samples that are known to fail, and how. Any other fault fails the tests, and so does none."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import torch


def every_sample(*arguments, **options):
    return True


def has_a_tiny_divisor(x, divisor, **options):
    return (torch.as_tensor(divisor).abs() < 1e-36).any()


@dataclass
class Failure:
    reason: str
    cases: str  # patterns: ENTRY for all dtypes, or ENTRY-DTYPE
    samples: Callable  # takes a sample's arguments
    error: str  # a regular expression for the start of the fault
    before: str = "99"  # a release of torch
    with_float64: bool = True  # whether it also fails on a device that has float64
    always: bool = (
        True  # otherwise the last digits, the samples or the release decide, and a pass is no fault
    )

    def covers(self, sample, fault):
        first, rest, options = sample
        return re.match(self.error, fault) and self.samples(first, *rest, **options)


VALUES = r"(result|out|in-place result) 0: (Tensor-likes|Scalars) are not close"
GRADIENTS = r"gradient \d: (Tensor-likes|Scalars) are not close"
BY_UNDER_1E_5 = r".*?[Aa]bsolute difference: [\d.]+e-(0[6-9]|1)"
AT_POLES = (
    "At its poles, the negative integers, the CPU's trigamma gives a large number. Ours gives infinity."
)

FAILURES = [
    Failure(
        "The operator is the CPU's own.",
        "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu",
        every_sample,
        "NotImplementedError: Rekindle has no GPU kernel for aten::.*_for_cpu",
    ),
    Failure(
        "The CPU uses float32 constants or weights, and is off by about 1e-7.",
        "nn.functional.hardsigmoid-float64 nn.functional.interpolate.inter-area-float64",
        lambda x, *rest, **options: x.numel() > 0,
        f"({VALUES}|{GRADIENTS}){BY_UNDER_1E_5}",
    ),
    Failure(
        AT_POLES,
        "*polygamma*-int8 *polygamma*-int16",
        lambda x, n: n == 1 and (x < 0).any(),
        VALUES + ".*difference: inf",
    ),
    Failure(
        AT_POLES,
        "*polygamma*-int32 *polygamma*-int64",
        lambda x, n: n == 1 and (x < 0).any(),
        VALUES + ".*difference: inf",
        before="2.7",
        always=False,
    ),
    Failure(
        "The gradient is ill-conditioned: a rounding of the input moves the CPU's as far as ours is off.",
        "svd_lowrank-complex* pca_lowrank-complex*",
        lambda a, b, **options: a.numel() > 0 and b.numel() > 0,
        GRADIENTS,
        always=False,
    ),
    Failure(
        "The CPU resizes bytes with weights in fixed point, so each of its two passes may differ by one.",
        "*.interpolate.bi*-uint8 *.interpolate.inter-area-uint8 *upsample_bi*-uint8",
        every_sample,
        r"(result|out) 0: Tensor-likes are not equal.*absolute difference: [12] ",
        always=False,
    ),
    Failure(
        "The CPU's result is off by about 1e-7. Ours agrees with mpmath.",
        "special.airy_ai-float64 special.bessel_[jy][01]-float64",
        lambda x: x.numel() > 0,
        VALUES + BY_UNDER_1E_5,
        before="2.16",
    ),
    Failure(
        "The CPU gives NaN for a divisor near 1e-38.",
        "fmod-bfloat16 remainder-bfloat16",
        has_a_tiny_divisor,
        f"({VALUES}|{GRADIENTS}).*difference: nan",
        before="2.16",
    ),
    Failure(
        "The CPU's vectors give NaN where a floored quotient overflows. Ours gives infinity.",
        "div.floor_rounding-bfloat16 floor_divide-bfloat16",
        has_a_tiny_divisor,
        VALUES + ".*difference: nan",
        before="2.7",
        always=False,
    ),
    Failure(
        "Torch refuses compressed sparse layouts on an outside device.",
        "sparse.sampled_addmm sparse.mm.reduce",
        every_sample,
        "RuntimeError: Unsupported device type for SparseCsr layout",
        before="2.7",
    ),
    Failure(
        "The CPU gives no gradient for the window of one sample.",
        "istft-complex64",
        lambda x, **options: "window" in options,
        "gradient 1: ",
        before="2.16",
    ),
    Failure(
        "Torch gives a zero gradient where the determinant rounds to zero, and the CPU rounds otherwise.",
        "linalg.det.singular-float32",
        lambda x: x.size(-1) > 1,
        GRADIENTS,
    ),
    Failure(
        "The CPU reads a result that has gaps as if it had none.",
        "_softmax_backward_data",
        lambda gradient, result, *rest: not result.is_contiguous(),
        f"{VALUES}|{GRADIENTS}",
        before="2.7",
        always=False,
    ),
    Failure(
        "Torch asks for float64 in the gradient of renorm, and for the statistics of an empty batch.",
        "renorm-float32 renorm-complex64 nn.functional.batch_norm-float32",
        lambda x, *rest, **options: x.numel() == 0 or not isinstance(rest[0], torch.Tensor | None),
        "NotImplementedError: .* has no double precision",
        with_float64=False,
    ),
]


def expected_failure(case):
    """The known failure of ENTRY-DTYPE, or None."""
    names = case, case.rsplit("-", 1)[0]
    for failure in FAILURES:
        is_named = any(fnmatchcase(name, pattern) for name in names for pattern in failure.cases.split())
        applies = is_named and (failure.with_float64 or not torch.gpu.get_device_properties().fp64)
        if applies and torch.__version__ < failure.before:
            return failure
    return None
