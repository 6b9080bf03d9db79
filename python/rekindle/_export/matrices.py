"""Decompositions of linear algebra into factorisations and solvers, and of transforms into single ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _identity_like(a: Tensor) -> Tensor:
    return torch.eye(a.size(-1), dtype=a.dtype, device=a.device).expand(a.shape)


def _checking(op: Any) -> Callable[..., Any]:
    def decomposition(*arguments: Any, check_errors: bool = False, **keywords: Any) -> Any:
        if not check_errors:
            return NotImplemented
        *factors, info = op(*arguments, **keywords)
        aten._assert_async.msg((info == 0).all(), "the matrix has no such factors")
        return *factors, info

    return decomposition


def _solve(a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False) -> tuple[Tensor, ...]:
    factors, pivots, info = torch.linalg.lu_factor_ex(a, check_errors=check_errors)
    # From the last size, which is the least likely to vary.
    is_vector = b.dim() == 1 or (b.dim() == a.dim() - 1 and b.shape[::-1] == a.shape[-2::-1])
    solution = torch.linalg.lu_solve(factors, pivots, b.unsqueeze(-1) if is_vector else b, left=left)
    return solution.squeeze(-1) if is_vector else solution, factors, pivots, info


def _inverse(a: Tensor, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    inverse, _, _, info = _solve(a, _identity_like(a), check_errors=check_errors)
    return inverse, info


def _signed_diagonal(a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Numbers whose product is the determinant, and the factors and pivots that they come from."""
    factors, pivots, _ = torch.linalg.lu_factor_ex(a)
    diagonal, stays = factors.diagonal(0, -2, -1), pivots == torch.arange(1, a.size(-1) + 1, device=a.device)
    return torch.where(stays, diagonal, -diagonal), factors, pivots


def _determinant(a: Tensor) -> tuple[Tensor, ...]:
    diagonal, *rest = _signed_diagonal(a)
    return diagonal.prod(-1), *rest


def _log_determinant(a: Tensor) -> tuple[Tensor, ...]:
    diagonal, *rest = _signed_diagonal(a)
    return diagonal.sign().prod(-1), diagonal.abs().log().sum(-1), *rest


def _unpacked(factors: Tensor, pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    rows, steps = factors.size(-2), pivots.size(-1)
    if not unpack_data or not unpack_pivots:
        return NotImplemented
    identity = torch.eye(rows, dtype=factors.dtype, device=factors.device)
    later = torch.arange(steps + 1, rows + 1, dtype=pivots.dtype, device=pivots.device)
    exchanges = torch.cat([pivots, later.expand(*pivots.shape[:-1], -1)], -1)
    # With the identity for both factors, a solver only exchanges rows.
    identity = identity.expand(*factors.shape[:-2], -1, -1)
    order = torch.linalg.lu_solve(identity, exchanges, identity, adjoint=True)
    return order, (factors.tril(-1)[..., :steps] + identity[..., :steps]), factors[..., :steps, :].triu()


def _cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Any:
    lower = factor.mT if upper else factor
    halfway = torch.linalg.solve_triangular(lower, b, upper=False)
    return torch.linalg.solve_triangular(lower.mT, halfway, upper=True)


def _triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[Tensor, Tensor]:
    solution = torch.linalg.solve_triangular(
        a.mT if transpose else a, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return solution, a.expand(*solution.shape[:-2], -1, -1).clone()


def _complex_transform(x: Tensor, dims: Sequence[int], normalization: int, forward: bool) -> Any:
    if len(dims) == 1:
        return NotImplemented
    for dim in dims:
        x = aten._fft_c2c(x, [dim], normalization, forward)
    return x.clone()


def _spectrum(x: Tensor, dims: Sequence[int], normalization: int, onesided: bool) -> Any:
    if len(dims) == 1:
        return NotImplemented
    return aten._fft_c2c(aten._fft_r2c(x, dims[-1:], normalization, onesided), dims[:-1], normalization, True)


def _signal(x: Tensor, dims: Sequence[int], normalization: int, length: int) -> Any:
    if len(dims) == 1:
        return NotImplemented
    return aten._fft_c2r(aten._fft_c2c(x, dims[:-1], normalization, False), dims[-1:], normalization, length)


MATRICES: dict[Any, Callable[..., Any]] = {
    aten._fft_c2c.default: _complex_transform,
    aten._fft_c2r.default: _signal,
    aten._fft_r2c.default: _spectrum,
    aten._linalg_det.default: _determinant,
    aten._linalg_slogdet.default: _log_determinant,
    aten._linalg_solve_ex.default: _solve,
    aten.cholesky_inverse.default: lambda a, upper=False: _cholesky_solve(_identity_like(a), a, upper),
    aten.cholesky_solve.default: _cholesky_solve,
    aten.linalg_cholesky_ex.default: _checking(aten.linalg_cholesky_ex.default),
    aten.linalg_lu_factor_ex.default: _checking(aten.linalg_lu_factor_ex.default),
    aten.linalg_lu.default: lambda a, pivot=True: (
        _unpacked(*torch.linalg.lu_factor_ex(a)[:2]) if pivot else NotImplemented
    ),
    aten.lu_unpack.default: _unpacked,
    aten.linalg_inv_ex.default: _inverse,
    aten.triangular_solve.default: _triangular_solve,
}
