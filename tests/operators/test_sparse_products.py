"""Products with sparse matrices, whose rows may have any lengths."""

import pytest
import torch

from operators.sparse_samples import (
    COO,
    CSR,
    check_sparse,
    densified,
    every_layout,
    in_layout,
    thinned,
    with_repeats,
)
from support import assert_same, launches_of, run_script, sample, scattered, to_gpu
from support.releases import needs_later_torch

pytestmark = [
    pytest.mark.filterwarnings("ignore:.*[Ss]parse"),
    pytest.mark.one_in(1),
    pytest.mark.every_release,
]


@every_layout
def test_each_form_of_product(layout):
    a, b, addend = thinned(10, 12), thinned(12, 6), sample(6)
    left, right = in_layout(a, layout).gpu(), in_layout(b, layout).gpu()
    results = [left @ b.gpu(), a.gpu() @ right, left @ right, left @ to_gpu(scattered(b))]
    assert [result.layout == torch.strided for result in results] == [True, True, False, True]
    assert_same(densified(results), [a @ b] * 4)
    for operands in [(left, b.gpu()), (a.gpu(), right), (left, right)]:
        assert_same(torch.addmm(addend.gpu(), *operands, beta=2, alpha=-3), 2 * addend - 3 * a @ b)
        assert_same(torch.addmm(addend.gpu() / 0, *operands, beta=0), a @ b)
    assert_same(left @ b[:, 0].gpu(), a @ b[:, 0])
    assert_same(torch.mm(left, b.gpu(), out=torch.empty(0, device="gpu")), a @ b)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        left @ a.gpu()


@pytest.mark.parametrize("dtype", [torch.float16, torch.int64, torch.complex64], ids=str)
def test_other_dtypes(dtype):
    a, b = thinned(9, 40, dtype=dtype), sample(40, 8, dtype=dtype)
    wide = torch.float32 if dtype == torch.float16 else dtype
    expected = (a.to(wide) @ b.to(wide).conj()).to(dtype)
    assert_same(a.to_sparse().gpu() @ b.gpu().conj(), expected)
    assert_same(densified(a.to_sparse().gpu() @ b.conj().resolve_conj().to_sparse().gpu()), expected)


@pytest.mark.parametrize("width", [1, 7, 132])
def test_rows_of_very_unequal_length(width):
    lengths = torch.tensor([0, 3, 5000, 0, 0, 64, 64, 1, 16, 700, 15, 17, 0])
    rows = torch.arange(len(lengths)).repeat_interleave(lengths)
    columns = torch.cat([torch.randperm(6000)[:length] for length in lengths])
    a = torch.sparse_coo_tensor(torch.stack([rows, columns]), sample(len(rows)).sign(), (len(lengths), 6000))
    b, c = (
        sample(6000, width, dtype=torch.int32).float(),
        sample(len(lengths), width, dtype=torch.int32).float(),
    )
    for sparse in (a.gpu(), a.coalesce().gpu()):
        assert torch.equal((sparse @ b.gpu()).cpu(), a.to_dense() @ b)
        assert torch.equal((sparse.t() @ c.gpu()).cpu(), a.to_dense().T @ c)


def test_a_long_row_of_halves_is_rounded_once():
    values = torch.cat([torch.full((3000,), 100.0), torch.full((3000,), -100.0), torch.ones(1)]).half()
    assert (values[None].to_sparse().gpu() @ torch.ones(6001, 4).half().gpu()).tolist() == [[1] * 4]


def test_results_repeat_exactly():
    a, b = with_repeats(9000, 7, 300).gpu(), sample(300, 12).gpu()
    first, second = ([a @ b, a.coalesce().values(), a.to_dense()] for _ in range(2))
    assert all(map(torch.equal, first, second))


def test_products_with_no_entry_or_no_column():
    empty = torch.zeros(3, 4).to_sparse().gpu()
    assert (empty @ torch.ones(4, 2).gpu()).tolist() == [[0, 0]] * 3
    assert (empty @ empty.t())._nnz() == 0
    assert (torch.eye(3).to_sparse().gpu() @ torch.ones(3, 0).gpu()).shape == (3, 0)


@pytest.mark.parametrize("layout", [COO, pytest.param(CSR, marks=needs_later_torch)], ids=str)
def test_gradients(layout):
    a, b = in_layout(thinned(9, 20), layout).requires_grad_(), sample(20, 24).requires_grad_()
    check_sparse(torch.sparse.mm, a, b)
    check_sparse(lambda *given: torch.sparse.addmm(*given, alpha=2), sample(9, 24).requires_grad_(), a, b)
    batch = thinned(1, 5, 6, share=0.5) * torch.tensor([1.0, -2, 3])[:, None, None]
    dense = sample(3, 6, 4)
    assert_same(torch.bmm(in_layout(batch, layout).gpu(), dense.gpu()), batch @ dense)


def test_the_gradients_of_two_sparse_factors():
    check_sparse(
        torch.sparse.mm, with_repeats(30, 6, 7).requires_grad_(), with_repeats(20, 7, 5).requires_grad_()
    )
    check_sparse(torch.hspmm, with_repeats(6, 9, 7), sample(7, 3))


@needs_later_torch
@pytest.mark.parametrize("depth", [0, 5, 44])
def test_sampled_products(depth):
    pattern = thinned(7, 9).to_sparse_csr().requires_grad_()
    left, right = sample(7, depth).requires_grad_(), sample(depth, 9).requires_grad_()
    check_sparse(lambda *given: torch.sparse.sampled_addmm(*given, beta=2, alpha=3), pattern, left, right)
    check_sparse(torch.sparse.sampled_addmm, pattern.detach(), sample(2, 7, 3), sample(2, 3, 9))


@needs_later_torch
@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_reducing_products(reduce):
    a, b = thinned(9, 6).to_sparse_csr().requires_grad_(), sample(6, 5).requires_grad_()
    check_sparse(lambda a, b: torch.sparse.mm(a, b, reduce), a, b)


@needs_later_torch
def test_memory_follows_the_entries():
    size = 300_000
    a = with_repeats(2000, size, size).coalesce().gpu().requires_grad_()
    b = torch.ones(size, 2, device="gpu", requires_grad=True)
    torch.gpu.reset_peak_memory_stats()
    before = torch.gpu.memory_allocated()
    torch.sparse.mm(a, b).sum().backward()
    assert a.grad.coalesce().values().unique().tolist() == [2]
    a = a.detach()
    assert_same((a @ a.t()).coalesce().values(), (a.cpu() @ a.cpu().t()).coalesce().values())
    torch.sparse.softmax(a + a * a, 1).index_select(0, a.indices()[0])
    assert torch.gpu.max_memory_allocated() - before < 16 * b.nbytes


def test_a_product_of_many_terms_fits_a_small_memory():
    script = """
        a = (torch.rand(150, 150) < 0.7).float()
        product = a.to_sparse().gpu() @ a.to_sparse().gpu()
        assert product.to_dense().cpu().equal(a @ a)
    """
    run_script(script, REKINDLE_MEMORY_LIMIT="48MiB")


def test_the_launches_grow_only_with_the_logarithm_of_a_rows_length():
    counts = [
        launches_of(torch.mm, torch.ones(1, n).to_sparse().gpu(), torch.ones(n, 4).gpu())
        for n in (100, 50_000)
    ]
    assert counts[1] - counts[0] <= 4


def unchecked_csr(offsets, columns):
    return torch.sparse_csr_tensor(offsets, columns, [1.0] * len(columns), (2, 3), check_invariants=False)


def unchecked_coo(indices, is_coalesced=False):
    return torch.sparse_coo_tensor(
        indices, [1.0] * len(indices[0]), (2, 3), check_invariants=False
    )._coalesced_(is_coalesced)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: unchecked_coo([[0, 2], [0, 0]]), "the index 2 in a dimension of size 2"),
        (lambda: unchecked_coo([[0, 1], [3, 0]]), "the index 3 in a dimension of size 3"),
        (lambda: unchecked_coo([[0, 1], [0, -1]]), "the index -1 in"),
        (lambda: unchecked_coo([[0, 1 << 32], [0, 0]]), "the index 4294967296 in"),
        *(
            pytest.param(make, error, marks=needs_later_torch)
            for make, error in [
                (lambda: unchecked_csr([0, 1, 2], [0, 3]), "the index 3 in"),
                (lambda: unchecked_csr([0, 3, 2], [0, 1]), "offsets .* must rise from 0 to its 2 entries"),
                (lambda: unchecked_csr([1, 1, 2], [0, 1]), "position 0"),
                (lambda: unchecked_csr([0, 1, 1], [0, 1]), "position 2"),
                (lambda: unchecked_csr([0, -5, 2], [0, 1]), "position 1"),
            ]
        ),
    ],
)
def test_bad_indices_raise_and_the_device_lives(make, error):
    bad, dense = make().gpu(), torch.ones(3, 3, device="gpu")
    uses = [lambda: bad @ dense, lambda: dense[:, :2] @ bad, bad.to_dense, lambda: dense[:2] + bad]
    for use in [*uses, lambda: dense[:2].sparse_mask(bad), lambda: bad @ dense.to_sparse()]:
        with pytest.raises((IndexError, RuntimeError), match=error):
            use().cpu()
    assert dense.sum().item() == 9


def test_a_false_claim_of_order_raises():
    with pytest.raises(RuntimeError, match="marked as coalesced"):
        (unchecked_coo([[1, 0, 1], [0, 0, 1]], True).gpu() @ torch.ones(3, 2).gpu()).cpu()
