"""PyTorch's own operator samples, on the device against the CPU.

By default every entry runs in float32, with a seeded slice of the other dtypes. See --dtypes.
"""

import json
import warnings
import zlib
from pathlib import Path

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree as pytree

from operators.expectations import expected_failure
from support import assert_same, gradients, tensors_in, to_gpu

DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "bool", "complex64"]
DTYPES += ["uint8", "int8", "int16", "int32", "complex128"]
ONE_IN = 50  # of the other dtypes' entries
FORM_SAMPLES = 3  # how many samples also run in the out= and in-place forms

# Arguments that PyTorch wants on the host whatever the device.
HOST_ARGUMENTS = {"tensor_split"}


def has_arbitrary_values(op):
    """Random or uninitialised results, of which only the shape and dtype can be compared."""
    seeded = "wrapper_set_seed" in getattr(getattr(op.op, "__code__", None), "co_names", ())
    draws = (
        "rand",
        "normal",
        "uniform",
        "bernoulli",
        "multinomial",
        "dropout",
        "rrelu",
        "cauchy",
        "exponential",
        "geometric",
    )
    return "empty" in op.name or (seeded and any(word in op.name for word in draws)) or op.name == "resize_"


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("--dtypes")
    in_full = DTYPES if chosen == "all" else (chosen or "float32").split(",")
    cases = {}
    for op in op_db:
        if op.name.startswith("jiterator"):  # torch.cuda's own compiler, which no other device has
            continue
        for name in DTYPES:
            case = f"{op.full_name}-{name}"
            sampled = not chosen and zlib.crc32(case.encode()) % ONE_IN == 0
            if (name in in_full or sampled) and op.supports_dtype(getattr(torch, name), "cpu"):
                cases[case] = op, getattr(torch, name)
    metafunc.parametrize(("op", "dtype"), cases.values(), ids=cases)


def placed(sample, device):
    """The sample with its device arguments replaced. Where torch.cuda has a GPU, some of them name that."""
    return pytree.tree_map_only(
        (str, torch.device), lambda leaf: device if str(leaf).startswith(("cpu", "cuda")) else leaf, sample
    )


def on_device(op, sample):
    if any(tensor.layout != torch.strided for tensor in tensors_in(sample)):
        raise NotImplementedError("the samples are sparse")
    if op.name in HOST_ARGUMENTS:
        return to_gpu(sample[0]), *sample[1:]
    return pytree.tree_map_only(torch.Tensor, to_gpu, placed(sample, "gpu"))


def on_both(run, moved, sample):
    """Both results, or None where the CPU refuses the arguments: then there is nothing to compare with."""
    try:
        expected = run(*sample)
    except (RuntimeError, TypeError):
        return None
    return run(*moved), expected


def may_choose_among_equals(op, result, options):
    """Which of several equal values an index names is left open."""
    orders = op.name in ("sort", "topk", "mode", "median", "nanmedian", "kthvalue")
    return orders and isinstance(result, tuple) and not options.get("stable")


def compare(op, actual, expected, options):
    draws_windows = "fractional_max_pool" in op.name and options.get("_random_samples") is None
    if has_arbitrary_values(op) or options.get("dropout_p") or draws_windows:
        assert [(t.shape, t.dtype) for t in tensors_in(actual)] == [
            (t.shape, t.dtype) for t in tensors_in(expected)
        ]
    elif may_choose_among_equals(op, expected, options):
        assert_same(actual[0], expected[0])
    else:
        assert_same(actual, expected)


def check_forms(op, sample, moved, expected):
    sample, moved = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (sample, moved))

    def into_out(first, rest, options):
        device = options.get("device") or next((t.device for t in tensors_in((first, rest))), "cpu")
        outs = tuple(torch.empty(0, dtype=result.dtype, device=device) for result in tensors_in(expected))
        out = outs[0] if isinstance(expected, torch.Tensor) else outs
        op(first, *rest, **options, out=out)
        return out

    def in_place(first, rest, options):
        changed = pytree.tree_map_only(torch.Tensor, torch.clone, first)
        op.inplace_variant(changed, *rest, **options)
        return changed

    for form, exists in (
        (into_out, op.supports_out and not sample[2].get("as_tuple")),
        (in_place, op.inplace_variant),
    ):
        if exists and (results := on_both(form, moved, sample)):
            compare(op, *results, sample[2])


def check_sample(op, given, with_forms):
    """Returns whether the CPU took the sample."""
    sample = placed((given.input, given.args, given.kwargs), "cpu")
    sample = pytree.tree_map_only(torch.Tensor, torch.Tensor.cpu, sample)
    moved = on_device(op, sample)
    results = on_both(lambda first, rest, options: op(first, *rest, **options), moved, sample)
    if results is None:
        return False
    actual, expected = results
    compare(op, actual, expected, given.kwargs)
    if may_choose_among_equals(op, expected, given.kwargs) and not torch.equal(actual[1].cpu(), expected[1]):
        assert given.input.unique().numel() < given.input.numel(), "the indices differ without a tie"
    else:
        compare(op, gradients(actual, moved), gradients(expected, sample), given.kwargs)
    if with_forms:
        check_forms(op, sample, moved, expected)
    return True


def check_entry(op, dtype):
    differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=differentiable, set_seed=False)
    compared = 0
    for number, given in enumerate(samples):
        if op.name.endswith("multi_head_attention_forward"):
            given.kwargs["training"] = False  # every sample has dropout
        compared += check_sample(op, given, number < FORM_SAMPLES)
        if "as_strided" not in op.name:  # whose result depends on the layout
            check_sample(op, given.noncontiguous(), False)
    assert compared, "the CPU took none of the samples"
    torch.gpu.synchronize()


def test_matches_the_cpu(op, dtype, request):
    case = request.node.callspec.id
    if reason := expected_failure(case):
        request.applymarker(pytest.mark.xfail(reason=reason))
    outcome = "passed"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check_entry(op, dtype)
    except Exception as error:
        outcome = f"{type(error).__name__}: {error}"[:600]
        raise
    finally:
        if folder := request.config.getoption("--opinfo-results"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            (Path(folder) / f"{case}.json").write_text(json.dumps(outcome))
