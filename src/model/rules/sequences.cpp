// Products, and the operators that work along rows and sequences.
#include "model/call.h"
#include "model/limits.h"
#include "ops/attention/attention.h"
#include "ops/matmul/matmul.h"
#include "ops/norm/norm.h"
#include "ops/recurrent/inference.h"
#include "ops/scan/scan.h"
#include "ops/softmax/softmax.h"
#include "runtime/scratch.h"

namespace rekindle::model {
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
  Views views() const { return {present.begin(), present.end()}; }

  Tensors present;

 private:
  std::vector<int> places_;
};

std::optional<Tensor> contiguous_input(const Call& call, int place) {
  const std::optional<Tensor> input = call.optional_input(place);
  return input ? std::optional(call.builder.contiguous(*input)) : std::nullopt;
}

Tensors matmul(const Call& call) {
  const Tensor &a = call.input(0), &b = call.input(1);
  const std::optional<Tensor> addend = call.optional_input(2);
  require(a.dtype != Dtype::b8 && b.dtype == a.dtype && (!addend || addend->dtype == a.dtype),
          "it cannot mix ", a.dtype, " with these operands");
  const Tensor output = call.output({a.dtype, ops::matmul_shape(a.sizes, b.sizes)});
  Tensors operands{a, b};
  if (addend) operands.emplace_back(*addend).expanded(output.sizes);
  const Scalar alpha = call.number("alpha"), beta = call.number("beta");
  if (is_floating(a.dtype)) {
    std::vector<graph::Operand> values;
    for (const Tensor& operand : operands) values.emplace_back(operand.value);
    call.builder.node(graph::Node::Kind::matmul, "matmul", a.dtype, values, output, {alpha, beta});
  } else {  // only a product of floats takes an epilogue
    call.builder.routine({output}, operands, [=](Stream& stream, const Views& out, const Views& in) {
      ops::matmul(stream, out[0], in[0], in[1], in.size() > 2 ? std::optional(in[2]) : std::nullopt, alpha,
                  beta);
    });
  }
  return {output};
}

Tensors softmax(const Call& call) {
  const Tensor& input = call.input(0);
  require_alike_floats(input);
  const ops::Softmax form = call.flag("logarithm") ? ops::Softmax::logarithm : ops::Softmax::plain;
  const Tensor output = call.output(input.type(), input);
  call.builder.routine({output}, {input},
                       [form, dim = call.dim(input)](Stream& stream, const Views& out, const Views& in) {
                         ops::softmax(stream, form, out[0], in[0], dim);
                       });
  return {output};
}

Tensors cumulative(const Call& call, ops::Scan kind) {
  const Tensor& input = call.input(0);
  Tensors outputs{call.output({call.result().dtype, input.sizes})};
  if (kind == ops::Scan::log_sum_exp) require_alike_floats(outputs[0]);
  if (kind == ops::Scan::maximum || kind == ops::Scan::minimum) {
    require_real(outputs[0].dtype);
    outputs.push_back(call.output({Dtype::i64, input.sizes}));
  }
  call.builder.routine(outputs, {input},
                       [kind, dim = call.dim(input)](Stream& stream, const Views& out, const Views& in) {
                         ops::scan(stream, kind, {out.data(), out.data() + out.size()}, in[0], dim);
                       });
  return outputs;
}

Tensors layer_norm(const Call& call) {
  const Tensor& input = call.input(0);
  require_alike_floats(input, {call.optional_input(1), call.optional_input(2)});
  const Dims row(input.sizes.begin() + call.dim(input), input.sizes.end());
  Operands operands;
  for (int place = 0; place < 3; ++place) {
    const std::optional<Tensor> operand = contiguous_input(call, place);
    if (operand && place > 0)
      require(operand->sizes == row, "a weight or bias of shape ", operand->sizes, " does not suit rows of ",
              row);
    operands.add(operand);
  }
  const Dims matrix{input.count() / product(row), product(row)};
  const Tensor output = call.output(input.type());
  call.builder.routine(
      {output}, operands.present,
      [=, epsilon = call.number("epsilon").real()](Stream& stream, const Views& out, const Views& in) {
        const Dtype dtype = in[0].dtype;
        const Scratch mean(stream, computed_as(dtype), {matrix[0]}),
            scale(stream, computed_as(dtype), {matrix[0]});
        ops::RowNormalization{View::contiguous(in[0].address, dtype, matrix), operands.at(in, 1), View(mean),
                              scale}
            .forward(stream, View::contiguous(out[0].address, dtype, matrix), operands.at(in, 2), epsilon);
      });
  return {output};
}

Tensors attention(const Call& call) {
  Tensors operands{call.input(0), call.input(1), call.input(2)};
  if (const std::optional<Tensor> mask = call.optional_input(3)) operands.push_back(*mask);
  const auto job_of = [scale = call.number("scale").real(), causal = call.flag("causal")](const Views& in) {
    return ops::Attention{in[0], in[1],  in[2], in.size() > 3 ? std::optional(in[3]) : std::nullopt,
                          scale, causal, 0,     {}};
  };
  const ops::Attention job = job_of({operands.begin(), operands.end()});
  const Dims shape = job.output_shape();
  if (job.mask) job.mask->expanded({shape[0], shape[1], job.queries(), job.keys()});
  const Tensor output = call.output({job.query.dtype, shape}, job.query);
  call.builder.routine({output}, operands, [=](Stream& stream, const Views& out, const Views& in) {
    job_of(in).forward(stream, out[0], Scratch(stream, Dtype::f32, {shape[0], shape[1], shape[2]}));
  });
  return {output};
}

Tensors recurrent(const Call& call) {
  const auto cell = call.choice<ops::RecurrentInference::Cell>("cell", {"lstm", "gru", "tanh", "relu"});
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
  call.builder.routine(
      outputs, operands.present, [job_of](Stream& stream, const Views& out, const Views& in) {
        job_of(in).forward(stream, out[0], out.size() > 1 ? std::optional(out[1]) : std::nullopt);
      });
  return outputs;
}

}  // namespace

void add_sequence_rules(Rules& rules) {
  rules.insert({{"matmul", matmul},
                {"softmax", softmax},
                {"layer_norm", layer_norm},
                {"attention", attention},
                {"recurrent", recurrent}});
  for (const auto& scan :
       {std::pair{"cumulative_sum", ops::Scan::sum}, std::pair{"cumulative_product", ops::Scan::product},
        std::pair{"cumulative_log_sum_exp", ops::Scan::log_sum_exp},
        std::pair{"cumulative_max", ops::Scan::maximum}, std::pair{"cumulative_min", ops::Scan::minimum}})
    rules[scan.first] = [kind = scan.second](const Call& call) { return cumulative(call, kind); };
}

}  // namespace rekindle::model
