"""PyTorch's own operator samples, on the device against the CPU.

By default every entry runs in float32, with this slice's share of the other dtypes. See --dtypes.
"""

import json
import warnings
from functools import cache
from pathlib import Path

import pytest
import torch
from torch.testing._internal.common_utils import set_default_dtype
from torch.utils import _pytree as pytree

from operators.entries import ENTRIES, on_device, on_host, samples_of
from operators.expectations import expected_failure
from operators.invariants import determined, with_the_cpus_draws
from operators.tolerances import shortfall
from rotation import is_due
from support import gradients, tensors_in

pytestmark = [pytest.mark.one_in(1), pytest.mark.every_release]

DTYPES = ["float32", "float64", "float16", "bfloat16", "int64", "bool", "complex64"]
DTYPES += ["uint8", "int8", "int16", "int32", "complex128"]
ONE_IN = 50  # of the other dtypes' entries
WITH_LARGE_SAMPLES = ["grid_sampler_3d"]  # which take minutes without PoCL's optimiser
FORM_SAMPLES = 3  # how many samples also run in the out= and in-place forms

# As in torch.cuda, these return the mean and the spread of a half input in float32.
FLOAT_STATISTICS = {
    "native_batch_norm",
    "_native_batch_norm_legit",
    "_batch_norm_with_update",
    "native_layer_norm",
}

# Their results or some of their samples are float64 whatever the input is.
WITH_FLOAT64 = {"double", "cdouble", "float_power", "hash_tensor", "to"}

DOUBLES = (torch.float64, torch.complex128)
HALF_TO_FLOAT = {torch.float16: torch.float32, torch.bfloat16: torch.float32}
FLOAT_TO_DOUBLE = {torch.float32: torch.float64, torch.complex64: torch.complex128}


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
    cases, share = [], metafunc.config.getoption("--one-in")
    for op in (op for op in ENTRIES if is_due(op.full_name, share)):
        for name in DTYPES:
            case = f"{op.full_name}-{name}"
            sampled = not chosen and is_due(case, ONE_IN)
            if (name in in_full or sampled) and op.supports_dtype(getattr(torch, name), "cpu"):
                is_large = op.name in WITH_LARGE_SAMPLES and metafunc.config.getoption("--slice")
                cases.append(
                    pytest.param(op, getattr(torch, name), id=case, marks=[pytest.mark.large] * is_large)
                )
    metafunc.parametrize(("op", "dtype"), cases)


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


def has_ties(tensor):
    return tensor.unique().numel() < tensor.numel()


def call(op):
    def run(first, rest, options):
        return op(first, *rest, **options)

    return with_the_cpus_draws(run) if op.name.endswith("_lowrank") else run


def other_forms(op, sample, moved, results):
    """The results of the out= and in-place forms, on the device and on the CPU."""
    sample, moved = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (sample, moved))

    def into_out(first, rest, options):
        device = options.get("device") or next((t.device for t in tensors_in((first, rest))), "cpu")
        like = results["cpu" if str(device) == "cpu" else "gpu"]
        outs = tuple(torch.empty(0, dtype=result.dtype, device=device) for result in tensors_in(like))
        out = outs[0] if isinstance(like, torch.Tensor) else outs
        op(first, *rest, **options, out=out)
        return out

    def in_place(first, rest, options):
        changed = pytree.tree_map_only(torch.Tensor, torch.clone, first)
        op.inplace_variant(changed, *rest, **options)
        return changed

    for name, form, exists in (
        ("out", into_out, op.supports_out and not sample[2].get("as_tuple")),
        ("in-place result", in_place, op.inplace_variant),
    ):
        if exists and (both := on_both(form, moved, sample)):
            yield name, both


def in_more_digits(op, dtype, sample, like):
    """The CPU's results and gradients in the next wider dtype, or none if it refuses that."""
    wider = HALF_TO_FLOAT if dtype in HALF_TO_FLOAT else FLOAT_TO_DOUBLE

    def widened(leaf):
        if isinstance(leaf, torch.Tensor) and leaf.dtype in wider:
            return leaf.detach().to(wider[leaf.dtype]).requires_grad_(leaf.requires_grad)
        return wider.get(leaf, leaf) if isinstance(leaf, torch.dtype) else leaf

    wide = pytree.tree_map(widened, sample)
    try:
        with set_default_dtype(wider.get(torch.float32, torch.float32)):
            results = determined(op, call(op)(*wide))
    except RuntimeError:
        return [], []
    # The gradients' seeds depend on the results' dtypes.
    rounded = [a.to(b.dtype) for a, b in zip(tensors_in(results), tensors_in(like), strict=True)]
    return pytree.tree_leaves(results), gradients(rounded, wide)


def differences(op, part, actual, expected, get_precise):
    """One line for each leaf of a result, or of the gradients, that is not the CPU's."""
    leaves = zip(pytree.tree_leaves(actual), pytree.tree_leaves(expected), strict=True)
    for number, (ours, theirs) in enumerate(leaves):
        if isinstance(theirs, float | complex):
            ours, theirs = torch.tensor(ours), torch.tensor(theirs)
        if not isinstance(theirs, torch.Tensor):
            found = ours != theirs and f"{ours} is not {theirs}"
        else:
            is_statistic = op.name in FLOAT_STATISTICS and part != "gradient" and number in (1, 2)
            wanted = HALF_TO_FLOAT.get(theirs.dtype, theirs.dtype) if is_statistic else theirs.dtype
            assert ours.dtype == wanted, f"{part} {number} is {ours.dtype}, not {wanted}"
            pair = ours.detach().cpu(), theirs.detach()
            found = shortfall(op, *pair, lambda n=number: dict(enumerate(get_precise())).get(n))
        if found:
            yield f"{part} {number}: {found}"


def check_against_the_cpu(op, dtype, sample, moved, results, with_forms):
    """Yields each difference."""
    options = sample[2]
    actual, expected = (determined(op, result) for result in results)
    precise = cache(lambda: in_more_digits(op, dtype, sample, actual))

    def compare(part, ours, theirs):
        draws_windows = "fractional_max_pool" in op.name and options.get("_random_samples") is None
        if has_arbitrary_values(op) or options.get("dropout_p") or draws_windows:
            assert [(t.shape, t.dtype) for t in tensors_in(ours)] == [
                (t.shape, t.dtype) for t in tensors_in(theirs)
            ]
            return
        if may_choose_among_equals(op, theirs, options):
            ours, theirs = ours[0], theirs[0]
        yield from differences(op, part, ours, theirs, lambda: precise()[part == "gradient"])

    if op.name == "cov" and expected.is_complex() and not expected.isfinite().any():
        # With no degrees of freedom, the diagonal's imaginary part is a rounding error over zero.
        assert not actual.isfinite().any()
        return
    if op.name == "argsort" and not options.get("stable") and has_ties(sample[0]):
        dim = options.get("dim", sample[1][0] if sample[1] else -1)
        assert torch.equal(actual.sort(dim).values.cpu(), expected.sort(dim).values)
        assert torch.equal(moved[0].gather(dim, actual).cpu(), sample[0].gather(dim, expected))
        return
    yield from compare("result", actual, expected)
    if may_choose_among_equals(op, expected, options) and not torch.equal(actual[1].cpu(), expected[1]):
        assert has_ties(sample[0]), "the indices differ without a tie"
    elif not (op.name == "msort" and has_ties(sample[0])):  # it hides its indices, which route the gradient
        yield from compare("gradient", gradients(actual, moved), gradients(expected, sample))
    if with_forms:
        for name, both in other_forms(op, sample, moved, dict(zip(("gpu", "cpu"), results, strict=True))):
            yield from compare(name, *(determined(op, result) for result in both))


def without_gaps(sample):
    """Only then does the CPU fuse attention, and take the gradients from a rounded output as we do."""
    return pytree.tree_map_only(
        torch.Tensor, lambda t: t.detach().contiguous().requires_grad_(t.requires_grad), sample
    )


def faults_of(op, dtype, sample, with_forms):
    """What went wrong with a sample, as lines of text. None if the CPU refuses the sample."""
    faults = []
    try:
        moved = on_device(op, sample)
        if op.name == "nn.functional.scaled_dot_product_attention":
            sample = without_gaps(sample)
        if (results := on_both(call(op), moved, sample)) is None:
            return None
        faults.extend(check_against_the_cpu(op, dtype, sample, moved, results, with_forms))
        torch.gpu.synchronize()
    except (RuntimeError, AssertionError) as error:
        faults.append(f"{type(error).__name__}: {error}")
    return faults


def variants_of(op, dtype):
    """Each sample, as given and non-contiguous: a name, the arguments, and whether to run the other forms."""
    differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
    for number, given in enumerate(samples_of(op, dtype, differentiable)):
        if op.name.endswith("multi_head_attention_forward"):
            given.kwargs["training"] = False  # every sample has dropout
        yield f"sample {number}", on_host(given), number < FORM_SAMPLES
        is_dense = all(tensor.layout == torch.strided for tensor in tensors_in((given.input, given.args)))
        if is_dense and "as_strided" not in op.name:  # whose result depends on the layout
            yield f"non-contiguous sample {number}", on_host(given.noncontiguous()), False


def check_entry(op, dtype, known):
    """Raises for any fault but the known one, and if that does not show."""
    compared, excused, unexpected = 0, 0, []
    for name, sample, with_forms in variants_of(op, dtype):
        if sample[2].get("dtype") in DOUBLES and not torch.gpu.get_device_properties().fp64:
            continue
        faults = faults_of(op, dtype, sample, with_forms)
        compared += faults is not None
        for fault in faults or []:
            if known and known.covers(sample, fault):
                excused += 1
            else:
                unexpected.append(f"{name}, {fault}")
    assert not unexpected, "\n".join(unexpected[:10])
    assert compared, "the CPU took none of the samples"
    assert excused or not (known and known.always), f"listed as failing, but it passes: {known.reason}"


def needs_float64(op, dtype):
    return dtype in DOUBLES or op.name in WITH_FLOAT64 or op.variant_test_name == "with_dtype"


def test_matches_the_cpu(op, dtype, request):
    case = request.node.callspec.id
    if needs_float64(op, dtype) and not torch.gpu.get_device_properties().fp64:
        pytest.skip("the device has no float64")
    known = expected_failure(case)
    outcome = known.reason if known else "passed"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            check_entry(op, dtype, known)
    except Exception as error:
        outcome = f"Unexpected {type(error).__name__}: {error}"[:600]
        raise
    finally:
        if folder := request.config.getoption("--opinfo-results"):
            Path(folder).mkdir(parents=True, exist_ok=True)
            (Path(folder) / f"{case}.json").write_text(json.dumps(outcome))
    if known:
        pytest.xfail(known.reason)
