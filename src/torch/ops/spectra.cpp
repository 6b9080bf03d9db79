// Eigenvalues and singular values. The device reduces each matrix to a condensed form, and transforms the
// vectors back. In between, the iteration on that form runs on the host. Batches of small matrices stay on
// the device.
#include <ATen/TensorOperators.h>
#include <ATen/native/BatchLinearAlgebra.h>
#include <ATen/native/LinearAlgebraUtils.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/real.h>
#include <ATen/ops/view_as_real.h>

#include "ops/linalg/condense.h"
#include "ops/linalg/jacobi.h"
#include "torch/ops/condensed_forms.h"
#include "torch/ops/matrix_batches.h"
#include "torch/ops/spectra.generated.h"

namespace rekindle::adapter {
namespace {

UPSTREAM("_linalg_eigh|_linalg_svd|linalg_polar|linalg_matrix_sqrth");

Tensor working_copy(const Tensor& matrices) {
  return new_tensor(matrices.sizes(), matrices.options()).copy_(matrices);
}

Tensor new_taus(const Tensor& a, int64_t sides, int64_t count) {
  return new_tensor({joined_shape(a, 2)[0], sides, count}, a.options());
}

Tensor diagonal_on_host(const Tensor& a, int64_t offset) {
  const Tensor elements = a.diagonal(offset, -2, -1);
  return (a.is_complex() ? at::real(elements) : elements).cpu();
}

void transform_back(const ops::Reflectors& reflectors, const Tensor& vectors) {
  const View all = batch_of(vectors);
  const int64_t rows = ops::rows_of(all);
  reflectors.apply(stream_of(vectors), ops::part(all, 1, rows - ops::rows_of(reflectors.vectors), rows),
                   false);
}

// `vectors` comes with the matrices in it.
STUB(linalg_eigh_stub, [](const Tensor& values, const Tensor& vectors, const Tensor& info, bool upper,
                          bool wanted) {
  if (const View all = batch_of(vectors); ops::suits_jacobi(all)) {
    // The transpose of the upper triangle is the lower one of the conjugate.
    const ops::Conjugate mirrored(stream_of(vectors), ops::part(all, 0, 0, upper ? all.sizes[0] : 0));
    return ops::jacobi_eigenpairs(stream_of(vectors), upper ? ops::transposed(mirrored) : all,
                                  batch_of(values, 1), wanted ? std::optional(all) : std::nullopt,
                                  batch_of(info, 0));
  }
  const Tensor triangle = upper ? vectors.triu(1) : vectors.tril(-1), diagonal = vectors.diagonal(0, -2, -1);
  const Tensor a = working_copy(triangle).add_(triangle.mH()), taus = new_taus(a, 1, a.size(-1) - 1);
  a.diagonal(0, -2, -1).copy_(a.is_complex() ? at::real(diagonal) : diagonal);
  const ops::Reflectors q = ops::reduce_to_hessenberg(stream_of(a), batch_of(a), view_of(taus), true);
  const auto [found_values, found_vectors] =
      tridiagonal_eigenpairs(diagonal_on_host(a, 0), diagonal_on_host(a, -1), wanted);
  values.copy_(found_values);
  if (wanted) transform_back(q, vectors.copy_(found_vectors));
});

// A wide matrix is done as its transpose.
STUB(svd_stub,
     [](const Tensor& matrices, bool /*full*/, bool wanted, const std::optional<TextArgument>& /*driver*/,
        const Tensor& u, const Tensor& values, const Tensor& vh, const Tensor& info) {
       const bool is_wide = matrices.size(-2) < matrices.size(-1);
       const Tensor a = working_copy(is_wide ? matrices.mT() : matrices);
       const Tensor left = !wanted ? u : is_wide ? vh.mT() : u, right = !wanted || is_wide ? u : vh.mT();
       if (ops::suits_jacobi(batch_of(a))) {
         const auto vectors =
             wanted ? std::optional(ops::SingularVectors{batch_of(left), batch_of(right)}) : std::nullopt;
         return ops::jacobi_svd(stream_of(a), batch_of(a), batch_of(values, 1), vectors, batch_of(info, 0));
       }
       const int64_t size = a.size(-1);
       const Tensor taus = new_taus(a, 2, size);
       const ops::Bidiagonal reflectors = ops::reduce_to_bidiagonal(stream_of(a), batch_of(a), view_of(taus));
       const auto [found_left, found_values, found_right] =
           bidiagonal_svd(diagonal_on_host(a, 0), diagonal_on_host(a, 1), wanted);
       values.copy_(found_values);
       if (!wanted) return;
       left.zero_().diagonal(0, -2, -1).fill_(1);
       left.narrow(-2, 0, size).narrow(-1, 0, size).copy_(found_left);
       transform_back(reflectors.q, left);
       transform_back(reflectors.p, right.copy_(found_right.mT()));
     });

// As LAPACK leaves them: of norm one, with the largest component real.
Tensor normalised(const Tensor& vectors) {
  const Tensor largest = vectors.gather(-2, vectors.abs().argmax(-2, true)), scaled = vectors / largest;
  return scaled / at::linalg_vector_norm(scaled, 2, -2, true);
}

std::tuple<Tensor, Tensor> eigenpairs(const Tensor& matrices, bool wanted, const char* name) {
  at::native::squareCheckInputs(matrices, name);
  at::native::checkFloatingOrComplex(matrices, name, false);
  const auto complex = matrices.options().dtype(c10::toComplexType(matrices.scalar_type()));
  const c10::IntArrayRef shape = matrices.sizes().slice(0, matrices.dim() - 1);
  const Tensor values = new_tensor(shape, complex);
  const Tensor vectors = wanted ? new_tensor(matrices.sizes(), complex).mT() : Tensor();
  if (matrices.numel() == 0) return {values, vectors};

  const Tensor a = working_copy(matrices), taus = new_taus(a, 1, a.size(-1) - 1);
  const Tensor scales = new_tensor(shape, a.options().dtype(c10::toRealValueType(a.scalar_type())));
  ops::balance(stream_of(a), batch_of(a), batch_of(scales, 1));
  const ops::Reflectors q = ops::reduce_to_hessenberg(stream_of(a), batch_of(a), view_of(taus), false);
  const auto [found_values, found_vectors] = hessenberg_eigenpairs(a.triu(-1).cpu(), wanted);
  if (!wanted) return {values.copy_(found_values), vectors};
  // Real reflectors act on the real and imaginary parts alike.
  const Tensor found = new_tensor(a.sizes(), complex).copy_(found_vectors);
  transform_back(q, a.is_complex() ? found : at::view_as_real(found).flatten(-2));
  return {values.copy_(found_values), vectors.copy_(normalised(found * scales.unsqueeze(-1)))};
}

OPERATOR(linalg_eig) { return eigenpairs(self, true, "linalg.eig"); }

Tensor eigenvalues(const Tensor& self) { return std::get<0>(eigenpairs(self, false, "linalg.eigvals")); }

#ifdef REKINDLE_OPERATOR__linalg_eigvals
OPERATOR(_linalg_eigvals) { return eigenvalues(self); }
#endif
OPERATOR(linalg_eigvals_out) { return deliver(eigenvalues(self), out); }

}  // namespace
}  // namespace rekindle::adapter
