// Puts a product into BLAS's terms, and lets the tuner choose who does it.
#include "ops/copy/copy.h"
#include "ops/matmul/library_choice.h"
#include "ops/matmul/product.h"
#include "vendor/products.h"

namespace rekindle::ops {
namespace {

// The candidates after own_kernel.
constexpr int blas_interface = 1, first_plan = 2;

// Empty if BLAS cannot read the view in place.
std::optional<vendor::Matrices> column_major(const View& view) {
  const int64_t batch_stride = view.sizes[0] > 1 ? view.strides[0] : 0;
  for (const int along : {1, 2}) {
    const int across = 3 - along;
    const int64_t leading = view.sizes[across] > 1 ? view.strides[across] : view.sizes[along];
    if ((view.strides[along] == 1 || view.sizes[along] == 1) && leading >= view.sizes[along] &&
        leading <= INT32_MAX && batch_stride >= 0)
      return vendor::Matrices{view.address, along == 2, leading, batch_stride};
  }
  return std::nullopt;
}

Product transposed(const Product& product) {
  Product result{product.out.transposed(1, 2),
                 product.b.transposed(1, 2),
                 product.a.transposed(1, 2),
                 std::nullopt,
                 product.alpha,
                 product.beta,
                 product.epilogue};
  if (product.addend) result.addend = product.addend->transposed(1, 2);
  return result;
}

bool is_column_major(const View& view) {
  const auto matrices = column_major(view);
  return matrices && !matrices->transposed;
}

// BLAS writes column-major matrices, so a row-major product is done as its transpose.
class LibraryProduct {
 public:
  LibraryProduct(Stream& stream, vendor::Products& library, const Product& product, std::optional<bool> tf32)
      : stream_(stream),
        library_(library),
        is_transposed_(is_column_major(product.out.transposed(1, 2))),
        product_(is_transposed_ ? transposed(product) : product) {
    const vendor::Flags flags = vendor::read_flags.load()();
    const View& out = product_.out;
    call_.dtype = out.dtype;
    call_.batch = out.sizes[0];
    call_.rows = out.sizes[1];
    call_.columns = out.sizes[2];
    call_.depth = product_.a.sizes[2];
    call_.alpha = product.alpha;
    call_.tf32 = tf32.value_or(flags.tf32_products) && has_tf32(stream.device(), out.dtype);
    if (size_of(out.dtype) == 2) call_.sums = out.dtype == Dtype::f16 ? flags.half_sums : flags.bfloat16_sums;
  }

  ShapeClass shape_class() const {
    Key key;
    key.add(static_cast<uint64_t>(call_.dtype))
        .add(call_.tf32 ? 1 : 0)
        .add(static_cast<uint64_t>(call_.sums));
    key.add(has_bias() ? 2 : product_.addend ? 1 : 0);
    for (const View* view : {&product_.a, &product_.b, &product_.out}) {
      const auto matrices = column_major(*view);
      const bool aligned = matrices && (view->address | matrices->leading * size_of(view->dtype)) % 16 == 0;
      key.add(!matrices ? 0 : matrices->transposed ? 1 : 2).add(aligned ? 1 : 0);
    }
    return {key, {call_.batch, call_.rows, call_.columns, call_.depth}};
  }

  int standard() const {
    const bool needs_plan = has_bias() || call_.sums == vendor::Sums::unsplit;
    return needs_plan && library_.has_plans() ? first_plan : blas_interface;
  }

  Candidates candidates() const {
    Candidates all{standard()};
    const int end = first_plan + (library_.has_plans() ? vendor::Products::most_plans : 0);
    for (int candidate = blas_interface; candidate < end; ++candidate) {
      if (candidate != all[0]) all.push_back(candidate);
    }
    const bool skinny = std::min({call_.rows, call_.columns, call_.depth}) < 32;
    if (skinny || !uses_matrix_units(stream_.device(), call_.dtype, call_.tf32)) all.push_back(own_kernel);
    return all;
  }

  void run(int candidate, Address destination) const {
    Product product = product_;
    const bool accumulates = product.addend && product.addend->address == product.out.address;
    product.out.address = destination;
    if (accumulates) product.addend = product.out;
    if (candidate == own_kernel)
      return multiply_with_own_kernel(stream_, is_transposed_ ? transposed(product) : product);

    vendor::require_of_library(candidate == blas_interface || library_.has_plans(),
                               "the library has no plans");
    std::optional<Scratch> dense_a, dense_b;
    vendor::Product call = call_;
    call.a = readable(product.a, dense_a);
    call.b = readable(product.b, dense_b);
    call.out = column_major(product.out).value_or(call.out);
    if (product.addend && has_bias() && candidate != blas_interface) {
      call.bias = product.addend->address;
    } else if (product.addend) {
      if (!accumulates) copy(stream_, product.out, *product.addend);
      call.beta = product.beta;
    }
    if (candidate == blas_interface) return library_.run(stream_, call);
    library_.run_planned(stream_, call, candidate - first_plan);
  }

 private:
  // Whether the addend suits the library's epilogue.
  bool has_bias() const {
    const auto& addend = product_.addend;
    return addend && call_.batch == 1 && addend->strides[1] == 1 && addend->strides[2] == 0 &&
           call_.columns > 1 && !is_complex(call_.dtype) && product_.beta.real() == 1;
  }

  vendor::Matrices readable(const View& view, std::optional<Scratch>& dense) const {
    if (const auto matrices = column_major(view)) return *matrices;
    copy(stream_, dense.emplace(stream_, view.dtype, view.sizes), view);
    return {dense->address, true, view.sizes[2], view.sizes[1] * view.sizes[2]};
  }

  Stream& stream_;
  vendor::Products& library_;
  const bool is_transposed_;
  const Product product_;
  vendor::Product call_;
};

}  // namespace

bool multiply_with_library(Stream& stream, const Product& product, std::optional<bool> tf32) {
  const View& out = product.out;
  const int64_t depth = product.alpha.is_zero() ? 0 : product.a.sizes[2];
  if (!may_use_library(stream, static_cast<double>(out.count()) * static_cast<double>(depth)) ||
      is_integer(out.dtype) || std::max({out.sizes[0], out.sizes[1], out.sizes[2], depth}) > INT32_MAX)
    return false;
  if (product.a.dtype != out.dtype || product.b.dtype != out.dtype ||
      (product.addend && product.addend->dtype != out.dtype))
    return false;
  vendor::Products* const library = column_major(out) ? vendor::Products::of(stream) : nullptr;
  if (library == nullptr || !library->takes(out.dtype)) return false;
  const LibraryProduct job(stream, *library, product, tf32);
  run_best(
      stream, vendor::Products::report(stream), job.shape_class(), out, job.standard(),
      [&] { return job.candidates(); }, [&](int candidate, Address to) { job.run(candidate, to); });
  return true;
}

}  // namespace rekindle::ops
