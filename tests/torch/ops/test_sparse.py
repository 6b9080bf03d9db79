"""Sparse tensors move, convert, load, save and give their parts."""

import copy
import io
import pickle
import re

import pytest
import torch

from support import assert_same, run_python, run_script
from support.releases import later_only, needs_later_torch

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ss]parse")

COO, CSR, CSC = torch.sparse_coo, torch.sparse_csr, torch.sparse_csc
BSR, BSC = torch.sparse_bsr, torch.sparse_bsc
HAS_COMPRESSED = torch.__version__ >= "2.7"
PATTERN = torch.tensor([[0, 1, 0, 0, 0, 1], [0, 0, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0], [0, 1, 0, 1, 0, 0]])
REPEATED = [[2, 0, 2, 1, 2], [1, 3, 1, 0, 1]]


def matrix(dtype=torch.float32):
    return (PATTERN * torch.arange(1, 25).view(4, 6)).to(dtype)


def to_layout(tensor, layout):
    return tensor.to_sparse(layout=layout, blocksize=(2, 3) if layout in (BSR, BSC) else None)


def narrow_indices():
    wide = matrix().to_sparse_csr()
    return torch.sparse_csr_tensor(wide.crow_indices().int(), wide.col_indices().int(), wide.values(), (4, 6))


COORDINATES = {
    "coo": lambda: matrix().to_sparse(),
    "repeated": lambda: torch.sparse_coo_tensor(REPEATED, torch.arange(5.0), (3, 4)),
    "repeated flags": lambda: torch.sparse_coo_tensor(REPEATED, [True, False, True, True, False], (3, 4)),
    "repeated rows": lambda: torch.sparse_coo_tensor(REPEATED[:1], torch.arange(10).view(5, 2), (3, 2)),
    "no sparse dimension": lambda: torch.sparse_coo_tensor(torch.empty(0, 3), matrix()[:3], (6,)),
    "no entry": lambda: torch.zeros(3, 2).to_sparse(),
}
COMPRESSED = {
    "csr": lambda: to_layout(matrix(), CSR),
    "csc": lambda: to_layout(matrix(torch.int64), CSC),
    "bsr": lambda: to_layout(matrix(), BSR),
    "bsc": lambda: to_layout(matrix(), BSC),
    "int32": narrow_indices,
    "batches": lambda: torch.stack([matrix(), matrix().flip(0)]).repeat(3, 1, 1, 1).to_sparse_csr(),
    "vectors": lambda: (matrix()[..., None] * torch.ones(2)).to_sparse_csc(1),
    "empty rows": lambda: torch.zeros(3, 2).to_sparse_csr(),
}
LAYOUTS = [COO, *map(later_only, (CSR, CSC, BSR, BSC))]


@pytest.fixture(params=[*COORDINATES, *map(later_only, COMPRESSED)])
def on_host(request):
    return (COORDINATES | COMPRESSED)[request.param]()


def parts(tensor):
    if tensor.layout == COO:
        return tensor._indices(), tensor._values()
    if tensor.layout in (CSR, BSR):
        return tensor.crow_indices(), tensor.col_indices(), tensor.values()
    return tensor.ccol_indices(), tensor.row_indices(), tensor.values()


def description(tensor):
    is_coalesced = tensor.layout == COO and tensor.is_coalesced()
    return tensor.layout, tensor.shape, tensor.dtype, tensor._nnz(), tensor.dense_dim(), is_coalesced


def assert_same_sparse(actual, expected, device="gpu"):
    assert description(actual) == description(expected)
    assert {tensor.device.type for tensor in (actual, *parts(actual))} == {device}
    assert_same(parts(actual), parts(expected))


def test_it_moves_there_and_back(on_host):
    moved = on_host.gpu()
    assert_same_sparse(moved, on_host)
    assert_same_sparse(moved.cpu(), on_host, "cpu")
    assert_same_sparse(moved.half(), on_host.half())
    assert_same_sparse(torch.empty_like(moved).copy_(on_host), on_host)
    assert_same_sparse(torch.empty_like(on_host).copy_(moved), on_host, "cpu")
    assert not moved.is_pinned()


@pytest.mark.parametrize("duplicate", [torch.clone, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_has_parts_of_its_own(on_host, duplicate):
    moved = on_host.gpu()
    other = duplicate(moved)
    parts(moved)[-1].zero_()
    assert_same_sparse(other, on_host)
    assert not moved.to_dense().any()


def test_it_prints_as_on_the_cpu_but_for_the_device(on_host):
    text = "".join(repr(on_host.gpu()).split())
    assert "device='gpu:0'" in text
    assert text.replace(",device='gpu:0'", "") == "".join(repr(on_host).split())


def test_it_is_saved_and_loads_on_either_device(on_host):
    def reloaded(tensor, **options):
        torch.save(tensor, file := io.BytesIO())
        with torch.sparse.check_sparse_tensor_invariants():
            return torch.load(io.BytesIO(file.getvalue()), weights_only=True, **options)

    assert_same_sparse(reloaded(on_host.gpu()), on_host)
    assert_same_sparse(reloaded(on_host.gpu(), map_location="cpu"), on_host, "cpu")
    assert_same_sparse(reloaded(on_host, map_location="gpu"), on_host)


@needs_later_torch
def test_a_file_with_a_bad_index_is_refused():
    bad = torch.sparse_csr_tensor([0, 1], [5], [1.0], (1, 2), check_invariants=False)
    torch.save(bad, file := io.BytesIO())
    with torch.sparse.check_sparse_tensor_invariants(), pytest.raises(RuntimeError, match="col_indices < "):
        torch.load(io.BytesIO(file.getvalue()), map_location="gpu", weights_only=True)


def test_a_file_that_is_saved_as_cuda_says_so_and_opens_without_rekindle(tmp_path):
    path = tmp_path / "sparse.pt"
    run_script(f"rekindle.as_cuda(); torch.save(torch.eye(2).to_sparse().cuda(), {str(path)!r})")
    reader = f"""import sys, torch
loaded = torch.load({str(path)!r}, lambda storage, place: print(place) or storage)
print(loaded.to_dense().tolist(), "rekindle" in sys.modules)"""
    assert run_python("-c", reader).stdout == "cuda:0\ncuda:0\n[[1.0, 0.0], [0.0, 1.0]] False\n"


def test_it_becomes_dense_and_coalesced_on_the_device(on_host):
    moved = on_host.gpu()
    assert moved.to_dense().is_gpu
    assert_same(moved.to_dense(), on_host.to_dense())
    assert_same_sparse(moved.to_sparse().coalesce(), on_host.to_sparse().coalesce())


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", [torch.bool, torch.float16, torch.complex64], ids=str)
def test_a_dense_tensor_becomes_sparse(layout, dtype):
    dense = matrix(dtype).T.contiguous().T
    assert_same_sparse(to_layout(dense.gpu(), layout), to_layout(dense, layout))
    assert_same(to_layout(dense.gpu(), layout).to_dense(), dense)


@needs_later_torch
@pytest.mark.parametrize(
    ("source", "target"), [(COO, CSR), (COO, CSC), (CSR, CSC), (CSC, CSR), (BSR, BSC), (BSC, BSR)], ids=str
)
def test_one_layout_becomes_another(source, target):
    on_host = to_layout(matrix(), source)
    assert_same_sparse(to_layout(on_host.gpu(), target), to_layout(on_host, target))


@needs_later_torch
@pytest.mark.parametrize("source", [COO, CSR, CSC], ids=str)
def test_entries_gather_into_blocks(source):
    for target in (BSR, BSC):
        assert_same_sparse(to_layout(to_layout(matrix(), source).gpu(), target), to_layout(matrix(), target))
    with pytest.raises(RuntimeError, match="must be divisible"):
        to_layout(matrix(), source).gpu().to_sparse_bsr((3, 3))


def test_constructors_take_the_device():
    for device in ("cpu", "gpu"):
        indices, values = torch.tensor(REPEATED, device=device), torch.arange(5.0, device=device)
        made = [
            torch.sparse_coo_tensor(indices, values),
            torch.sparse_coo_tensor(REPEATED, values.tolist(), (3, 4), device=device, check_invariants=True),
            torch.zeros(2, 3, layout=COO, device=device),
            torch.zeros_like(torch.sparse_coo_tensor(indices, values)),
            torch.sparse_coo_tensor(indices, values).t(),
        ]
        if HAS_COMPRESSED:
            made.append(torch.sparse_csr_tensor([0, 1, 3], [2, 0, 1], [1.0, 2.0, 3.0], device=device))
            made += [made[-1].t(), torch.zeros(2, 3, layout=CSR, device=device)]
        if device == "cpu":
            expected = made
    for ours, theirs in zip(made, expected, strict=True):
        assert_same_sparse(ours, theirs)


@pytest.mark.parametrize(
    ("layout", "indices"),
    [
        (COO, [[[0, 0, 2], [0, 1, 1]]]),
        (COO, [[[0, 0, 1], [0, -1, 1]]]),
        (COO, [[[0, 1, 0], [0, 1, 1]]]),
        later_only(CSR, [[1, 2, 3], [0, 1, 2]]),
        later_only(CSR, [[0, 1, 2], [0, 1, 2]]),
        later_only(CSR, [[0, 4, 3], [0, 1, 2]]),
        later_only(CSR, [[0, 1, 3], [0, 1, 3]]),
        later_only(CSR, [[0, 1, 3], [0, 2, 2]]),
        later_only(CSC, [[0, 2, 2, 3], [1, 0, 1]]),
    ],
)
def test_checked_invariants_raise_the_cpus_error(layout, indices):
    def error_on(device):
        arguments, options = (*indices, [1.0, 2.0, 3.0], (2, 3)), {"device": device, "check_invariants": True}
        with pytest.raises(RuntimeError) as error:
            if layout == COO:
                torch.sparse_coo_tensor(*arguments, is_coalesced=True, **options)
            else:
                torch.sparse_compressed_tensor(*arguments, layout=layout, **options)
        return str(error.value)[:50]

    assert error_on("gpu") == error_on("cpu")


def test_an_unchecked_index_out_of_range_raises_when_it_is_used():
    with pytest.raises(IndexError):
        torch.sparse_coo_tensor([[0, 7]], [1.0, 2.0], (3,), check_invariants=False).gpu().to_dense().cpu()


def test_a_module_moves_with_its_sparse_buffer_and_parameter():
    model = torch.nn.Linear(2, 2)
    model.register_buffer("heads", torch.eye(3, dtype=torch.bool).to_sparse())
    moved = copy.deepcopy(copy.deepcopy(model).gpu())
    model.table = torch.nn.Parameter(matrix().to_sparse())
    moved.table = torch.nn.Parameter(torch.eye(4, 6).to_sparse())
    moved.gpu()
    moved.load_state_dict(model.state_dict())
    assert moved.heads.indices().tolist() == [[0, 1, 2], [0, 1, 2]] and moved.table.requires_grad
    assert_same_sparse(moved.table.detach(), model.table.detach())


@pytest.mark.parametrize("layout", LAYOUTS[:3], ids=str)
def test_gradients_pass_through_conversions(layout):
    def gradient(device):
        dense = matrix().requires_grad_()
        (to_layout(dense.to(device), layout).to_dense() * torch.arange(6.0, device=device)).sum().backward()
        return dense.grad

    assert_same(gradient("gpu"), gradient("cpu"))


def test_what_has_no_kernel_is_refused_with_the_mend():
    with pytest.raises(NotImplementedError, match=r"no aten::cos.* for this sparse layout.*to_dense"):
        matrix().to_sparse().gpu().cos()


@pytest.mark.skipif(HAS_COMPRESSED, reason="this torch has them")
@pytest.mark.parametrize(
    "make",
    [
        lambda: matrix().gpu().to_sparse_csr(),
        lambda: matrix().gpu().to_sparse().to_sparse_csc(),
        lambda: matrix().to_sparse_bsr((2, 3)).gpu(),
        lambda: torch.sparse_csr_tensor(*(part.gpu() for part in parts(matrix().to_sparse_csr()))),
        lambda: torch.empty(2, 2, layout=CSR, device="gpu"),
    ],
)
def test_an_early_torch_refuses_the_compressed_layouts(make):
    with pytest.raises(RuntimeError) as refusal:
        make()
    assert re.search("no compressed sparse layouts|Unsupported device type for Sparse", str(refusal.value))
