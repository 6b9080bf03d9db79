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
    draws = ("rand", "normal", "uniform", "bernoulli", "multinomial", "dropout", "rrelu", "cauchy", "exponential", "geometric")
    return "empty" in op.name or (seeded and any(word in op.name for word in draws)) or op.name == "resize_"


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("--dtypes")
    in_full = DTYPES if chosen == "all" else (chosen or "float32").split(",")
    cases = {}
    for op in op_db:
        for name in DTYPES:
            case = f"{op.full_name}-{name}"
            sampled = not chosen and zlib.crc32(case.encode()) % ONE_IN == 0
            if (name in in_full or sampled) and op.supports_dtype(getattr(torch, name), "cpu"):
                cases[case] = op, getattr(torch, name)
    metafunc.parametrize(("op", "dtype"), cases.values(), ids=cases)


def on_device(op, sample):
    def move(leaf):
        if isinstance(leaf, torch.Tensor):
            if leaf.layout != torch.strided:
                raise NotImplementedError("the samples are sparse")
            return to_gpu(leaf)
        return "gpu" if isinstance(leaf, str | torch.device) and str(leaf) == "cpu" else leaf

    if op.name in HOST_ARGUMENTS:
        return move(sample[0]), *sample[1:]
    return pytree.tree_map(move, sample)


def compare(op, actual, expected, options):
    if has_arbitrary_values(op) or options.get("dropout_p"):
        assert [(t.shape, t.dtype) for t in tensors_in(actual)] == [(t.shape, t.dtype) for t in tensors_in(expected)]
    elif op.name in ("sort", "topk", "mode", "median", "nanmedian", "kthvalue") and isinstance(expected, tuple) and not options.get("stable"):
        assert_same(actual[0], expected[0])  # which of several equal values an index names is not specified
    else:
        assert_same(actual, expected)


def check_forms(op, sample, moved, expected):
    def fresh(nest):
        return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone(), nest)

    first, rest, options = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, moved)
    results = tensors_in(expected)
    if op.supports_out and results and len(results) == len(pytree.tree_leaves(expected)):
        outs = [torch.empty(0, dtype=result.dtype, device="gpu") for result in results]
        op(first, *rest, **options, out=outs[0] if isinstance(expected, torch.Tensor) else tuple(outs))
        compare(op, outs[0] if isinstance(expected, torch.Tensor) else tuple(outs), expected, options)
    fits = isinstance(first, torch.Tensor) and isinstance(expected, torch.Tensor)
    if op.inplace_variant and fits and (first.shape, first.dtype) == (expected.shape, expected.dtype):
        wanted, their_rest, their_options = fresh(sample)
        try:
            op.inplace_variant(wanted, *their_rest, **their_options)
        except (RuntimeError, TypeError):
            return  # the CPU has no in-place form for these arguments
        changed = fresh(first)
        op.inplace_variant(changed, *rest, **options)
        compare(op, changed, wanted, options)


def check_sample(op, given, with_forms):
    sample = given.input, given.args, given.kwargs
    moved = on_device(op, sample)
    actual = op(moved[0], *moved[1], **moved[2])
    expected = op(given.input, *given.args, **given.kwargs)
    compare(op, actual, expected, given.kwargs)
    compare(op, gradients(actual, moved), gradients(expected, sample), given.kwargs)
    if with_forms:
        check_forms(op, sample, moved, expected)


def check_entry(op, dtype):
    differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=differentiable, set_seed=False)
    for number, given in enumerate(samples):
        try:
            check_sample(op, given, number < FORM_SAMPLES)
            if "as_strided" not in op.name:  # whose result depends on the layout
                check_sample(op, given.noncontiguous(), False)
        except Exception as error:
            error.add_note(f"sample {number}: {given.summary()}") if hasattr(error, "add_note") else None
            raise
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
