"""Factorisations beyond OpInfo's small matrices, by their residuals beside LAPACK's."""

import pytest
import torch
from torch import linalg

import rekindle
from support import assert_same, check, sample

DTYPES = [torch.float32, torch.complex128]
KINDS = ["random", "ill-conditioned", "rank-deficient", "repeated", "ones", "tiny"]


def matrices(kind, dtype, rows, columns, hermitian=False, batch=2):
    count = min(rows, columns)
    values = {
        "ill-conditioned": torch.logspace(0, -6, count),
        "rank-deficient": (torch.arange(count) < count // 3).float(),
        "repeated": (torch.arange(count) % 3 - 1.5).float(),
    }.get(kind, torch.randn(count))
    left, right = (linalg.qr(sample(batch, size, count, dtype=dtype)).Q for size in (rows, columns))
    made = (
        torch.ones(batch, rows, columns, dtype=dtype)
        if kind == "ones"
        else left * values @ (left if hermitian else right).mH
    )
    return (made + made.mH if hermitian else made) * (1e-30 if kind == "tiny" else 1)


def wide(tensor):
    return tensor.cpu().to(torch.complex128)


def distance(a, b):
    return ((a - b).norm() / b.norm()).item()


def from_orthogonal(q):
    return distance(q.mH @ q, torch.eye(q.shape[-1]).expand(*q.shape[:-2], -1, -1))


def assert_as_good_as_lapack(factorise, errors_of, a):
    ours, theirs = (errors_of(wide(a), *map(wide, factorise(side))) for side in (a.gpu(), a))
    # LAPACK is all but exact on some of the matrices, so what a random one may cost is allowed too.
    rounding = 2 * max(a.shape) ** 0.5 * torch.finfo(a.dtype).eps
    for actual, expected in zip(ours, theirs, strict=True):
        assert actual <= 4 * expected + rounding


def qr_errors(a, q, r):
    assert torch.equal(r, r.triu())
    return distance(q @ r, a), from_orthogonal(q)


def svd_errors(a, u, values, vh):
    count = values.shape[-1]
    product = u[..., :count] * values.unsqueeze(-2) @ vh[..., :count, :]
    return distance(product, a), from_orthogonal(u), from_orthogonal(vh.mH)


def eigen_error(a, values, vectors):
    return (a @ vectors - vectors * values.unsqueeze(-2)).norm() / (
        a.norm() * vectors.norm() / a.shape[-1] ** 0.5
    )


@pytest.mark.one_in(7)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(40, 23), (150, 97), (70, 131)], ids=str)
def test_lu_qr_and_svd(shape, kind, dtype):
    a = matrices(kind, dtype, *shape)
    assert_as_good_as_lapack(linalg.lu, lambda a, p, lower, upper: [distance(p @ lower @ upper, a)], a)
    assert_as_good_as_lapack(lambda a: linalg.qr(a, "complete"), qr_errors, a)
    assert_as_good_as_lapack(linalg.svd, svd_errors, a)


@pytest.mark.one_in(7)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [33, 101])
def test_eigenpairs(size, kind, dtype):
    def hermitian_errors(a, values, vectors):
        return eigen_error(a, values, vectors), from_orthogonal(vectors)

    assert_as_good_as_lapack(linalg.eigh, hermitian_errors, matrices(kind, dtype, size, size, hermitian=True))
    assert_as_good_as_lapack(
        linalg.eig, lambda *found: [eigen_error(*found)], matrices(kind, dtype, size, size)
    )


@pytest.mark.parametrize(
    ("rows", "dtype"), [(700, torch.float32), (2100, torch.float32), (1100, torch.complex128)], ids=str
)
def test_lu_of_panels_as_tall_as_registers_hold_and_taller(rows, dtype):
    a = sample(rows, 37, dtype=dtype)
    assert_as_good_as_lapack(linalg.lu, lambda a, p, lower, upper: [distance(p @ lower @ upper, a)], a)
    assert linalg.lu(a.gpu()).L.abs().max() <= (2**0.5 if dtype.is_complex else 1)


@pytest.mark.parametrize(
    "smallest", [[1e-3, 1e-4], [1e-4, 1e-4], [0.5, 1e-7], [0.5, 0], [1e-5, 1e-5]], ids=str
)
def test_singular_vectors_stay_orthogonal_where_squaring_would_begin_to_lose_them(smallest):
    values = torch.cat([torch.rand(78) + 0.5, torch.tensor(smallest)])
    left, right = linalg.qr(sample(2, 80, 80)).Q
    for a in (left * values @ right, values.diag()):
        assert_as_good_as_lapack(linalg.svd, svd_errors, a)
        assert_same(linalg.svd(a.gpu()).S, values.sort(descending=True).values)


def two_diagonals(kind, size=70):
    """Those that are known to trouble divide and conquer."""
    steps, ones = torch.arange(size).double(), torch.ones(size).double()
    first, second = sample(2, size, dtype=torch.float64)
    return {
        "glued": ((steps % 21 - 10).abs(), torch.where(steps % 21 == 20, 1e-7, ones)),
        "clustered": (1 + first / 1e6, second / 1e6),
        "graded": (10 ** (steps / 4 - 18), 10 ** (steps / 4 - 18)),
        "zero diagonal": (0 * ones, ones),
        "holes": (first.relu(), second.relu()),
        "huge": (first * 1e30, second * 1e30),
    }[kind]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("kind", ["glued", "clustered", "graded", "zero diagonal", "holes", "huge"])
def test_the_iterations_on_the_host(kind, dtype):
    diagonal, beside = (numbers.to(dtype) for numbers in two_diagonals(kind))
    upper = diagonal.diag() + beside[1:].diag(1)
    symmetric = upper + beside[1:].diag(-1)
    assert_as_good_as_lapack(linalg.svd, svd_errors, upper)
    assert_as_good_as_lapack(
        linalg.eigh, lambda *found: [eigen_error(*found), from_orthogonal(found[2])], symmetric
    )
    for values_of, a in ((linalg.svdvals, upper), (linalg.eigvalsh, symmetric)):
        exact = values_of(a.double())
        assert_as_good_as_lapack(lambda a, f=values_of: [f(a)], lambda _, x, y=exact: [distance(x, y)], a)


def test_small_singular_values_and_a_triangle_s_eigenvalues_keep_their_digits():
    diagonal = torch.logspace(0, -60, 40, dtype=torch.float64)
    a = diagonal.diag() + diagonal[1:].diag(1)
    torch.testing.assert_close(
        linalg.svdvals(a.gpu()).cpu().log().sum(), diagonal.log().sum(), rtol=0, atol=1e-11
    )
    found = linalg.eigvals((a + torch.ones(40, 40).triu(2)).gpu()).real.sort(descending=True).values
    torch.testing.assert_close(found.cpu(), diagonal, rtol=1e-14, atol=0)


def test_lu_picks_the_first_of_equal_pivots():
    a = torch.tensor([[1.0, 1, 2], [1, -1, 1], [-2, 0, 4], [2, 1, 0]])
    check(lambda a: linalg.lu_factor(a), a)


@pytest.mark.parametrize("adjoint", [False, True])
def test_any_pivots_are_followed_in_order(adjoint):
    pivots = torch.randint(1, 76, (3, 75), dtype=torch.int32)
    check(
        lambda *given: linalg.lu_solve(*given, adjoint=adjoint),
        torch.eye(75).repeat(3, 1, 1),
        pivots,
        sample(3, 75, 6),
    )


@pytest.mark.slow
def test_reductions_in_blocks_where_a_column_is_too_long_for_local_memory():
    tall = matrices("random", torch.complex128, 520, 70, batch=1)
    assert_as_good_as_lapack(lambda a: linalg.svd(a, full_matrices=False), svd_errors, tall)
    square = matrices("random", torch.complex128, 515, 515, hermitian=True, batch=1)
    assert_as_good_as_lapack(linalg.eigh, lambda *found: [eigen_error(*found)], square)


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex64], ids=str)
def test_values_alone_of_large_matrices(dtype):
    a = sample(2, 70, 70, dtype=dtype) / 8
    check(lambda a: (linalg.svdvals(a), linalg.eigvalsh(a), linalg.eigvals(a).abs().sort().values), a)


def test_eigenvalues_of_a_badly_scaled_matrix():
    a, scales = sample(12, 12), 2.0 ** torch.arange(0, 48, 4)
    values, vectors = linalg.eig((a * scales / scales[:, None]).gpu())
    assert_same(values.abs().sort().values, linalg.eigvals(a).abs().sort().values)
    assert_same(vectors.norm(dim=0), torch.ones(12))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", ["random", "ill-conditioned"])
def test_solvers(kind, dtype):
    a, b = matrices(kind, dtype, 137, 137), sample(2, 137, 5, dtype=dtype)
    hermitian = matrices(kind, dtype, 137, 137, hermitian=True)
    definite = a @ a.mH + torch.eye(137) / 1000

    def backward_error(a, x):
        return [(a @ x - wide(b)).norm() / (a.norm() * x.norm())]

    def by_ldl(is_hermitian):
        return lambda a, b: linalg.ldl_solve(
            *linalg.ldl_factor(a, hermitian=is_hermitian), b, hermitian=is_hermitian
        )

    for solve, matrix in [
        (linalg.solve, a),
        (lambda a, b: linalg.lu_solve(*linalg.lu_factor(a.mH), b, adjoint=True), a),
        (lambda a, b: linalg.lstsq(a, b, driver="gels").solution, a),
        (lambda a, b: torch.cholesky_solve(b, linalg.cholesky(a)), definite),
        (lambda a, b: torch.cholesky_solve(b, linalg.cholesky(a, upper=True), upper=True), definite),
        (by_ldl(True), hermitian),
        (by_ldl(False), a + a.mT),
    ]:
        assert_as_good_as_lapack(lambda a, solve=solve: [solve(a, b.to(a.device))], backward_error, matrix)


@pytest.mark.parametrize("hermitian", [False, True])
@pytest.mark.parametrize("size", [30, 64, 65, 200])
def test_ldl_picks_and_stores_its_pivots_as_lapack_does(size, hermitian):
    a = sample(6, size, size, dtype=torch.complex128)
    check(lambda a: linalg.ldl_factor(a, hermitian=hermitian), a + (a.mH if hermitian else a.mT))


def test_ldl_takes_pairs_across_the_edges_of_its_panels():
    pairs = torch.block_diag(*[torch.tensor([[0.0, 9], [9, 0]])] * 70).double()
    noise = sample(140, 140, dtype=torch.float64) / 20
    a = pairs + noise + noise.T
    assert linalg.ldl_factor(a).pivots.lt(0).all()
    check(lambda a: linalg.ldl_factor(a), a)
    check(lambda a: linalg.ldl_solve(*linalg.ldl_factor(a), a[:, :3]), a)


def test_least_squares_gives_the_least_norm_for_a_deficient_rank():
    a = matrices("rank-deficient", torch.float64, 20, 12)
    check(lambda a, b: linalg.lstsq(a, b, driver="gelsd"), a, sample(2, 20, dtype=torch.float64))
    check(lambda a, b: linalg.lstsq(a, b, 1e-9).solution, a, sample(2, 20, 3, dtype=torch.float64))


@pytest.mark.parametrize("size", [3, 90])
@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, linalg.lu_factor])
def test_a_bad_matrix_is_named_by_its_batch_index(function, size):
    a = torch.eye(size).repeat(3, 1, 1)
    a[1, -1, -1] = 0
    with pytest.raises(RuntimeError, match="Batch element 1") as raised:
        function(a.gpu())
    assert isinstance(raised.value, linalg.LinAlgError) or function is linalg.lu_factor


@pytest.mark.parametrize(
    "function", [linalg.inv_ex, linalg.cholesky_ex, linalg.lu_factor_ex, linalg.ldl_factor_ex]
)
def test_the_ex_forms_read_nothing_back(function):
    a = torch.eye(70).repeat(2, 1, 1)
    a[1, 66, 66] = 0
    moved, before = a.gpu(), rekindle.counters()["bytes_to_host"]
    info = function(moved).info
    assert rekindle.counters()["bytes_to_host"] == before
    assert info.tolist() == [0, 67]


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("size", [5, 70])
@pytest.mark.parametrize("name", ["det", "qr", "svdvals", "eigvalsh", "eigvals", "cholesky", "matrix_exp"])
def test_input_that_is_not_finite_ends_in_an_error_or_shows(name, size, bad):
    a = sample(size, size) / size + torch.eye(size)
    a[3, 2] = bad
    try:
        result = getattr(linalg, name)(a.gpu())
    except RuntimeError as error:
        assert "linalg" in str(error)
    else:
        assert not (result[1] if name == "qr" else result).isfinite().all()


@pytest.mark.one_in(1)
@pytest.mark.parametrize("size", [5, 70])
@pytest.mark.parametrize("solve", [linalg.eig, linalg.eigvals])
def test_lapack_is_given_no_nan_to_balance(solve, size):
    a = sample(2, size, size)
    a[1, 3, 2] = torch.nan
    with pytest.raises(RuntimeError, match="should not contain infs or NaNs"):
        solve(a.gpu())


@pytest.mark.parametrize("shape", [(2, 2), (2, 9), (3,), (4, 3)])
def test_pivots_that_do_not_fit_the_factors_are_refused(shape):
    with pytest.raises((RuntimeError, ValueError), match="shape"):
        torch.lu_unpack(torch.ones(2, 3, 5).gpu(), torch.ones(shape, dtype=torch.int32).gpu())


def test_a_pivot_out_of_range_is_an_error():
    a, pivots = torch.eye(3).gpu(), torch.tensor([1, 9, 3], dtype=torch.int32).gpu()
    for solve in (linalg.lu_solve, linalg.ldl_solve):
        with pytest.raises(RuntimeError, match="pivot 9"):
            solve(a, pivots, a).cpu()


def test_only_the_condensed_form_goes_to_the_host():
    a, before = sample(80, 80).gpu(), rekindle.counters()["bytes_to_host"]
    linalg.eigh(a), linalg.svd(a)
    assert rekindle.counters()["bytes_to_host"] - before < 5 * 80 * 4


@pytest.mark.one_in(7)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (7, 4), (5, 12), (21, 21)], ids=str)
def test_batches_of_small_matrices_stay_on_the_device(shape, kind, dtype):
    kind = "random" if kind == "rank-deficient" and min(shape) < 3 else kind
    a, square = (matrices(kind, dtype, *size, batch=70) for size in (shape, (shape[0],) * 2))
    hermitian = square + square.mH
    assert_as_good_as_lapack(linalg.svd, svd_errors, a)
    assert_as_good_as_lapack(lambda a: linalg.svd(a, False), svd_errors, a)
    assert_as_good_as_lapack(linalg.lu, lambda a, p, lower, upper: [distance(p @ lower @ upper, a)], a)
    for side, triangle in (("L", torch.tril), ("U", torch.triu)):
        assert_as_good_as_lapack(
            lambda a: linalg.eigh(triangle(a), side),  # noqa: B023
            lambda *found: [eigen_error(*found), from_orthogonal(found[2])],
            hermitian,
        )
    moved, before = (a.gpu(), hermitian.gpu()), rekindle.counters()["bytes_to_host"]
    values = linalg.svdvals(moved[0]), linalg.eigvalsh(moved[1])
    assert rekindle.counters()["bytes_to_host"] - before < 70
    for ours, theirs in zip(values, (linalg.svdvals(a), linalg.eigvalsh(hermitian)), strict=True):
        assert distance(wide(ours), wide(theirs)) < 30 * torch.finfo(dtype).eps


@pytest.mark.parametrize("function", [linalg.svd, linalg.eigh])
def test_a_nan_in_a_batch_of_small_matrices_names_its_matrix(function):
    a = sample(40, 3, 3)
    a[17, 2, 1] = torch.nan
    with pytest.raises(linalg.LinAlgError, match="Batch element 17"):
        function(a.gpu())


@pytest.mark.parametrize("size", [2, 3, 8])
def test_batches_of_tiny_systems(size):
    a = sample(700, size, size) + 5 * torch.eye(size).flip(0)
    check(lambda a, b: (linalg.det(a), linalg.inv(a), linalg.solve(a, b), a @ b), a, sample(700, size, 4))
    check(linalg.cholesky, a @ a.mT / 10 + torch.eye(size))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("size", [9, 32, 64, 65, 330])
def test_cholesky_by_panels(size, dtype):
    a = sample(2, size, size, dtype=dtype)
    a = a @ a.mH / size + torch.eye(size)
    for upper in (False, True):
        check(lambda a: linalg.cholesky(a, upper=upper), a)  # noqa: B023
    a[1, size - 2, size - 2] = -1
    assert linalg.cholesky_ex(a.gpu()).info.tolist() == [0, size - 1]


@pytest.mark.one_in(4)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(700, 37), (17000, 3)], ids=str)
def test_qr_of_tall_matrices(shape, kind, dtype):
    a = matrices(kind, dtype, *shape)
    assert_as_good_as_lapack(linalg.qr, qr_errors, a)
    if kind == "random":
        assert_same(torch.geqrf(a.gpu()), torch.geqrf(a))


@pytest.mark.parametrize("kind", ["plain", "repeated column", "faint column"])
def test_least_squares_take_singular_values_only_where_the_rank_is_in_doubt(kind):
    a, b = sample(300, 40), sample(300, 2)
    a[:, 7] = {"plain": a[:, 7], "repeated column": a[:, 3], "faint column": a[:, 7] * 1e-6}[kind]
    moved, before = (a.gpu(), b.gpu()), rekindle.counters()["bytes_to_host"]
    found = linalg.lstsq(*moved)
    assert (rekindle.counters()["bytes_to_host"] - before < 40) == (kind == "plain")
    expected = linalg.lstsq(a, b, driver="gelsd")
    assert_same((found.solution, found.rank), (expected.solution, expected.rank))
