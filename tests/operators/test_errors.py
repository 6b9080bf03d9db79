"""Bad arguments raise the same kind of exception as on the CPU, for every OpInfo entry."""

from itertools import islice

import pytest
import torch
from torch.utils import _pytree as pytree

from operators.entries import ENTRIES, on_device, on_host, samples_of
from operators.expectations import expected_failure
from support import tensors_in, to_gpu

pytestmark = pytest.mark.filterwarnings("ignore")

DENSE = [op for op in ENTRIES if not op.name.startswith("sparse.")]  # test_sparse_products.py has theirs
WORKING = [op for op in DENSE if not expected_failure(f"{op.full_name}-float32")]
IN_FLOAT32 = [op for op in WORKING if op.supports_dtype(torch.float32, "cpu")]

# As with torch.cuda, these take indices, lengths or edges from the host, copy from it, or read only a shape.
TAKE_HOST_TENSORS = {
    *("index_put", "_unsafe_masked_index", "_unsafe_masked_index_put_accumulate", "tensor_split"),
    *("nn.functional.ctc_loss", "histogramdd"),
    *("as_strided_scatter", "diagonal_scatter", "select_scatter", "slice_scatter"),
    *("broadcast_tensors", "expand_as", "reshape_as", "resize_as_", "view_as"),
}

# By the start of the CPU's message: what the device does instead.
OTHER_ANSWERS = {
    '"max_unpool': type(None),  # torch.cuda takes integers too
    "Expected dim < static_cast": IndexError,  # narrow_copy; torch.cuda says the same as we do
    "adaptive_avg_pool2d(): Expected 3D or 4D": RuntimeError,  # as on the CPU of earlier releases
}


def for_each(entries):
    return pytest.mark.parametrize("op", entries, ids=lambda op: op.full_name)


def raised_by(op, sample):
    first, rest, options = sample
    try:
        try:
            op(first, *rest, **options)
        finally:
            torch.gpu.synchronize()
    except Exception as error:
        return error
    return None


def moved_together(op, sample):
    """Tensors that overlap on the host also do on the device."""
    storages = {}

    def move(tensor):
        moved = to_gpu(tensor).detach()
        storage = storages.setdefault(tensor.untyped_storage()._cdata, moved.untyped_storage())
        moved.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        return moved.requires_grad_(tensor.requires_grad)

    tensors = {id(tensor): move(tensor) for tensor in tensors_in(sample)}
    return on_device(op, sample, lambda tensor: tensors[id(tensor)])


def difference(op, sample):
    """How the device's answer to a sample falls short of the CPU's exception, if it does."""
    moved = moved_together(op, sample)
    if (expected := raised_by(op, sample)) is None:
        return None
    actual = raised_by(op, moved)
    # For a dtype that has no kernel, releases of torch differ between RuntimeError and this subclass of it.
    kind = RuntimeError if type(expected) is NotImplementedError else type(expected)
    kind = next((other for start, other in OTHER_ANSWERS.items() if str(expected).startswith(start)), kind)
    if isinstance(actual, kind) and "INTERNAL ASSERT" not in str(actual):
        return None
    shapes = [(*tensor.shape, tensor.dtype) for tensor in tensors_in(sample)]
    return f"{shapes}: expected {expected!r:.200}, got {actual!r:.200}"


def assert_same_errors(op, samples):
    differences = [found for sample in samples if (found := difference(op, sample))]
    assert not differences, "\n".join(differences)


def good_samples(op):
    samples = map(on_host, islice(samples_of(op, torch.float32), 12))
    whole = [sample for sample in samples if all(t.dim() and t.numel() for t in tensors_in(sample))]
    return sorted(whole, key=lambda sample: -len(tensors_in(sample)))[:1]


def with_one_changed(sample, change):
    for chosen in tensors_in(sample)[:6]:
        yield pytree.tree_map_only(
            torch.Tensor, lambda t, chosen=chosen: change(t) if t is chosen else t, sample
        )


@for_each([op for op in WORKING if op.error_inputs_func])
def test_torchs_own_bad_samples(op):
    samples = [bad.sample_input for bad in op.error_inputs_func(op, "cpu")]
    real = [s for s in samples if not any(t.is_meta for t in tensors_in((s.input, s.args, s.kwargs)))]
    assert_same_errors(op, map(on_host, real))


@for_each(IN_FLOAT32)
def test_one_argument_of_the_wrong_shape_dtype_or_device(op):
    changes = [
        lambda tensor: torch.cat([tensor, tensor[:1]]),
        lambda tensor: torch.cat([tensor, tensor[..., :1]], -1),
        lambda tensor: torch.stack([tensor, tensor]),
    ]
    if op.name == "lu_unpack" and torch.__version__ < "2.16":
        changes.clear()  # given a wrong shape, the CPU's kernel may write outside its tensors
    changes.append(lambda tensor: tensor.long() if tensor.is_floating_point() else tensor.float())
    for sample in good_samples(op):
        assert_same_errors(op, [bad for change in changes for bad in with_one_changed(sample, change)])
        if len(tensors_in(sample)) > 1:
            for mixed in with_one_changed(on_device(op, sample), torch.Tensor.cpu):
                error = raised_by(op, mixed)
                if error is None:
                    assert op.name in TAKE_HOST_TENSORS
                else:
                    assert type(error) is RuntimeError and "INTERNAL ASSERT" not in str(error), repr(error)
