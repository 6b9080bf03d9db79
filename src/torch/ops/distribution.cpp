// Random permutations, and samples of distributions whose parameters are tensors.
#include <ATen/Dispatch.h>
#include <ATen/ExpandUtils.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/searchsorted.h>

#include "torch/device/generator.h"
#include "torch/ops/distribution.generated.h"

namespace rekindle::adapter {
namespace {

using Generator = std::optional<at::Generator>;

// An expression that writes a new tensor from broadcast inputs.
struct Formula {
  Formula(const char* name, c10::IntArrayRef sizes, c10::ScalarType type, at::TensorList inputs)
      : out(new_tensor(sizes, inputs[0].options().dtype(type))), call(ops::expression(name), dtype_of(type)) {
    call.output(view_of(out));
    for (const Tensor& input : inputs) call.input(view_of(input));
  }
  // Of the inputs' dtype, which they must share.
  Formula(const char* name, at::TensorList inputs)
      : Formula(name, shared_shape(inputs), inputs[0].scalar_type(), inputs) {}

  static at::DimVector shared_shape(at::TensorList inputs) {
    at::DimVector shape;
    for (const Tensor& input : inputs) {
      TORCH_CHECK(input.dtype() == inputs[0].dtype(), "Found dtype ", input.scalar_type(), " but expected ",
                  inputs[0].scalar_type());
      shape = at::infer_size_dimvector(shape, input.sizes());
    }
    return shape;
  }

  Tensor evaluate() const {
    call.run(stream_of(out));
    return out;
  }
  Tensor draw(const Generator& generator) {
    call.random(next_random_state(generator, out.device()));
    return evaluate();
  }

  Tensor out;
  ops::Pointwise call;
};

c10::ScalarType at_least_float(const Tensor& tensor) {
  return tensor.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
}

// The smallest normal number of the tensor's dtype, and the largest number below one.
std::pair<double, double> open_unit_interval(const char* name, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), "\"", name, "\" not implemented for '",
                              tensor.scalar_type(), "'");
  return AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, tensor.scalar_type(), "sampling", [] {
    using Limits = std::numeric_limits<scalar_t>;
    return std::pair(static_cast<double>(Limits::min()), 1 - static_cast<double>(Limits::epsilon()) / 2);
  });
}

// Sorts random keys. With 63 bits each, ties are too rare to bias the order.
OPERATOR(randperm_generator_out) {
  TORCH_CHECK(n >= 0, "n must be non-negative, got ", n);
  if (out.scalar_type() != at::kLong) at::native::check_supported_max_int_with_precision(n, out);
  return deliver(out.new_empty({n}, at::kLong).random_(generator).argsort().to(out.scalar_type()), out);
}

Tensor sample_with_replacement(const Tensor& weights, const Tensor& largest, int64_t count,
                               const Generator& generator) {
  const c10::ScalarType type = at_least_float(weights);
  const Tensor scaled = Formula("multinomial_weight", weights.sizes(), type, {weights, largest}).evaluate();
  // A parallel sum may rise or fall by a rounding at a zero weight. The running maximum makes it flat there.
  const Tensor bounds = std::get<0>(scaled.cumsum(-1).masked_fill_(scaled.eq(0), 0).cummax(-1));
  at::DimVector shape(weights.sizes());
  shape.back() = count;
  return at::searchsorted(bounds,
                          Formula("multinomial_target", shape, type, {bounds.slice(-1, -1)}).draw(generator));
}

OPERATOR(multinomial) {
  TORCH_CHECK(self.dim() == 1 || self.dim() == 2, "prob_dist must be 1 or 2 dim");
  TORCH_CHECK(self.is_floating_point(),
              "multinomial only supports floating-point dtypes for input, got: ", self.scalar_type());
  TORCH_CHECK(num_samples > 0, "cannot sample n_sample <= 0 samples");
  TORCH_CHECK(replacement || num_samples <= self.size(-1),
              "cannot sample n_sample > prob_dist.size(-1) samples without replacement");
  const Tensor largest = self.amax(-1, true);
  if (replacement && num_samples > 1) return sample_with_replacement(self, largest, num_samples, generator);
  const Tensor keys =
      Formula("multinomial_key", self.sizes(), at_least_float(self), {self, largest}).draw(generator);
  return num_samples == 1 ? keys.argmax(-1, true) : std::get<1>(keys.topk(num_samples));
}

OPERATOR(poisson) { return Formula("poisson", {self}).draw(generator); }

OPERATOR(binomial) {
  TORCH_CHECK_VALUE(count.is_floating_point(),
                    "binomial only supports floating-point dtypes for count, got: ", count.scalar_type());
  TORCH_CHECK_VALUE(prob.is_floating_point(),
                    "binomial only supports floating-point dtypes for prob, got: ", prob.scalar_type());
  return Formula("binomial", {count, prob}).draw(generator);
}

OPERATOR(_standard_gamma) {
  Formula formula("standard_gamma", {self});
  formula.call.scalar(open_unit_interval("gamma", self).first);
  return formula.draw(generator);
}

OPERATOR(_sample_dirichlet) {
  const auto [low, high] = open_unit_interval("dirichlet", self);
  const Tensor logarithms =
      Formula("log_standard_gamma", self.sizes(), at_least_float(self), {self}).draw(generator);
  return logarithms.softmax(-1).clamp_(low, high).to(self.scalar_type());
}

OPERATOR(_standard_gamma_grad) { return Formula("gamma_sample_slope", {self, output}).evaluate(); }
OPERATOR(_dirichlet_grad) { return Formula("beta_sample_slope", {x, alpha, total}).evaluate(); }

}  // namespace
}  // namespace rekindle::adapter
