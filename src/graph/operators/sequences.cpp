// Products, and the operators that work along rows and sequences.
#include "graph/call.h"
#include "graph/operators/rows.h"
#include "ops/attention/attention.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/norm.h"
#include "ops/recurrent/inference.h"
#include "ops/scan/scan.h"
#include "ops/softmax/softmax.h"

namespace rekindle::graph {
namespace {

// A routine's operands, some of which may be absent.
class Operands {
 public:
  void add(const std::optional<Tensor>& tensor) {
    places_.push_back(tensor ? static_cast<int>(present.size()) : -1);
    if (tensor) present.push_back(*tensor);
  }
  std::optional<View> at(const Views& views, int place) const {
    return places_[place] < 0 ? std::nullopt : std::optional(views[places_[place]]);
  }
  std::optional<Tensor> tensor_at(int place) const {
    return places_[place] < 0 ? std::nullopt : std::optional(present[places_[place]]);
  }
  Views views() const { return {present.begin(), present.end()}; }

  Tensors present;

 private:
  std::vector<int> places_;
};

std::optional<Tensor> contiguous_input(Call& call, int place) {
  const std::optional<Tensor> input = call.optional_input(place);
  return input ? std::optional(call.builder.contiguous(*input)) : std::nullopt;
}

Tensors matmul(Call& call) {
  const Tensor &a = call.input(0), &b = call.input(1);
  const std::optional<Tensor> addend = call.optional_input(2);
  require(a.dtype != Dtype::b8 && b.dtype == a.dtype && (!addend || addend->dtype == a.dtype),
          "it cannot mix ", a.dtype, " with these operands");
  const Dtype dtype =
      a.dtype == Dtype::i8 && !addend && call.result().dtype == Dtype::i32 ? Dtype::i32 : a.dtype;
  const Tensor output = call.output_in_any_order({dtype, ops::matmul_shape(a.sizes, b.sizes)});
  Tensors operands{a, b};
  if (addend) operands.emplace_back(*addend).expanded(output.sizes);
  const auto launch = [alpha = call.number("alpha"), beta = call.number("beta")](
                          Stream& stream, const View& out, const Views& in, ops::Epilogue* epilogue) {
    ops::matmul(stream, out, in[0], in[1], optional_at(in, 2), alpha, beta, epilogue);
  };
  if (is_floating(a.dtype)) {
    call.builder.product(output, operands, launch);
  } else {  // only a product of floats takes an epilogue
    call.builder.routine({output}, operands, [launch](Stream& stream, const Views& out, const Views& in) {
      launch(stream, out[0], in, nullptr);
    });
  }
  return {output};
}

// A half type may be widened, and the parameters of a norm may be wider than its input.
void require_alike_or_wider(Dtype dtype, Dtype other) {
  require(other == dtype || other == computed_as(dtype), "it cannot mix ", dtype, " and ", other);
}

Tensors softmax(Call& call) {
  const Tensor& input = call.input(0);
  require_alike_floats(input);
  require_alike_or_wider(input.dtype, call.result().dtype);
  const ops::Softmax form = call.flag("logarithm") ? ops::Softmax::logarithm : ops::Softmax::plain;
  const Tensor output = call.output({call.result().dtype, input.sizes}, input);
  call.builder.routine({output}, {input},
                       [form, dim = call.dim(input)](Stream& stream, const Views& out, const Views& in) {
                         ops::softmax(stream, form, out[0], in[0], dim);
                       });
  if (call.dim(input) == input.rank() - 1)
    offer_softmax_pieces(call.builder, output, input, call.flag("logarithm"));
  return {output};
}

template <ops::Scan kind>
Tensors cumulative(Call& call) {
  const Tensor& input = call.input(0);
  Tensors outputs{call.output({call.result().dtype, input.sizes})};
  if (kind == ops::Scan::log_sum_exp) require_alike_floats(outputs[0]);
  if (kind == ops::Scan::maximum || kind == ops::Scan::minimum) {
    require_real(outputs[0].dtype);
    outputs.push_back(call.output({Dtype::i64, input.sizes}));
  }
  call.builder.routine(outputs, {input},
                       [dim = call.dim(input)](Stream& stream, const Views& out, const Views& in) {
                         ops::scan(stream, kind, {out.data(), out.data() + out.size()}, in[0], dim);
                       });
  return outputs;
}

// Also gives each row's mean and the reciprocal of its deviation.
Tensors layer_norm(Call& call) {
  const Tensor& input = call.input(0);
  require_alike_floats(input);
  const int dim = call.dim(input);
  const Dims row(input.sizes.begin() + dim, input.sizes.end());
  Operands operands;
  for (int place = 0; place < 3; ++place) {
    const std::optional<Tensor> operand = contiguous_input(call, place);
    if (operand && place > 0) {
      require(operand->sizes == row, "a weight or bias of shape ", operand->sizes, " does not suit rows of ",
              row);
      require_alike_or_wider(input.dtype, operand->dtype);
    }
    operands.add(operand);
  }
  TensorType statistic{computed_as(input.dtype), input.sizes};
  std::fill(statistic.sizes.begin() + dim, statistic.sizes.end(), 1);
  const Dims matrix{product(statistic.sizes), product(row)};
  Tensors outputs{call.output(input.type()), call.output(statistic), call.output(statistic)};
  call.builder.routine(
      outputs, operands.present,
      [=, epsilon = call.number("epsilon").real()](Stream& stream, const Views& out, const Views& in) {
        const auto rows_of = [&](const View& view) {
          return View::contiguous(view.address, view.dtype, matrix);
        };
        ops::RowNormalization{rows_of(in[0]), operands.at(in, 1), out[1], out[2]}.forward(
            stream, rows_of(out[0]), operands.at(in, 2), epsilon);
      });
  offer_layer_norm_pieces(call.builder, outputs, operands.present[0], matrix, operands.tensor_at(1),
                          operands.tensor_at(2), call.number("epsilon"));
  return outputs;
}

// Also gives the logarithm of each query's sum of weights.
Tensors attention(Call& call) {
  Tensors operands{call.input(0), call.input(1), call.input(2)};
  if (const std::optional<Tensor> mask = call.optional_input(3)) operands.push_back(*mask);
  const auto job_of = [scale = call.number("scale").real(), causal = call.flag("causal")](const Views& in) {
    return ops::Attention{in[0], in[1], in[2], optional_at(in, 3), scale, causal, 0, {}};
  };
  const ops::Attention job = job_of({operands.begin(), operands.end()});
  const Dims shape = job.output_shape();
  if (job.mask) job.mask->expanded({shape[0], shape[1], job.queries(), job.keys()});
  Tensors outputs{call.output({job.query.dtype, shape}, job.query),
                  call.output({Dtype::f32, {shape[0], shape[1], shape[2]}})};
  call.builder.routine(outputs, operands, [=](Stream& stream, const Views& out, const Views& in) {
    job_of(in).forward(stream, out[0], out[1]);
  });
  return outputs;
}

Tensors recurrent(Call& call) {
  const auto cell = call.choice<ops::RecurrentCell>("cell", {"lstm", "gru", "tanh", "relu"});
  Operands operands;
  for (int place = 0; place < 8; ++place)
    operands.add(place < 4 ? call.builder.contiguous(call.input(place)) : contiguous_input(call, place));
  const auto job_of = [=, reverse = call.flag("reverse")](const Views& in) {
    return ops::RecurrentInference{cell,
                                   reverse,
                                   in[0],
                                   in[1],
                                   in[2],
                                   in[3],
                                   operands.at(in, 4),
                                   operands.at(in, 5),
                                   operands.at(in, 6),
                                   operands.at(in, 7)};
  };
  const ops::RecurrentInference job = job_of(operands.views());
  const Dims shape = job.output_shape();
  require(shape[0] <= limits::recurrent_steps, "it has ", shape[0], " steps, and the limit is ",
          limits::recurrent_steps);
  check_shape({shape[0], shape[1], job.input_weight.sizes[0]});
  Tensors outputs{call.output({job.input.dtype, shape})};
  if (job.first_cell) outputs.push_back(call.output({job.input.dtype, job.first_cell->sizes}));
  call.builder.routine(outputs, operands.present,
                       [job_of](Stream& stream, const Views& out, const Views& in) {
                         job_of(in).forward(stream, out[0], optional_at(out, 1));
                       });
  return outputs;
}

// clang-format off
const OperatorTable sequences{
    {"matmul", 2, 3, "alpha beta", "", matmul},
    {"softmax", 1, 1, "dim logarithm", "", softmax},
    {"layer_norm", 1, 3, "dim epsilon", "", layer_norm},
    {"attention", 3, 4, "scale causal", "", attention},
    {"recurrent", 4, 8, "reverse", "cell", recurrent},
    {"cumulative_sum", 1, 1, "dim", "", cumulative<ops::Scan::sum>},
    {"cumulative_product", 1, 1, "dim", "", cumulative<ops::Scan::product>},
    {"cumulative_log_sum_exp", 1, 1, "dim", "", cumulative<ops::Scan::log_sum_exp>},
    {"cumulative_max", 1, 1, "dim", "", cumulative<ops::Scan::maximum>},
    {"cumulative_min", 1, 1, "dim", "", cumulative<ops::Scan::minimum>},
};
// clang-format on

}  // namespace
}  // namespace rekindle::graph
