// A network only picks a row of the expression table, so a file's text reaches no kernel.
#include "graph/operators/pointwise.h"

#include "graph/call.h"

namespace rekindle::graph {
namespace {

const FaultSite failed_check(ErrorKind::runtime,
                             "the data failed one of the model's checks: an assertion, or that a matrix has "
                             "an inverse or a Cholesky factor");
const ops::ExpressionTable checks{{"check", nullptr, "if ((a != 0) != (s0 != 0)) REPORT_FAULT(0, 0)", nullptr,
                                   ops::Result::same, nullptr, &failed_check}};

bool is_whole(const View& view, const Dims& shape) {
  return view.sizes == shape && view.span() >= view.count();
}

Tensors pointwise(Call& call) {
  const ops::Expression& expression = ops::expression(call.op());
  const Dtype compute = dtype_named(call.word("compute"));
  expression.text_for(compute);
  std::vector<Scalar> scalars = call.numbers("scalars");
  require(static_cast<int>(scalars.size()) == expression.arity.scalars, "it takes ", expression.arity.scalars,
          " scalars");

  Dims shape = call.result().sizes;
  for (int place = 0; place < call.input_count() && !call.knows_shape; ++place) {
    if (!call.number_input(place)) shape = broadcast_shape(shape, call.input(place).sizes);
  }
  std::vector<Operand> operands;
  std::optional<Dims> strides;
  for (int place = 0; place < call.input_count(); ++place) {
    if (const std::optional<Scalar> number = call.number_input(place)) {
      operands.emplace_back(expression.as_input(compute, *number));
      continue;
    }
    const Tensor& input = call.input(place);
    input.expanded(shape);
    if (!strides && is_whole(input, shape)) strides = strides_like(shape, input);
    operands.emplace_back(input.value);
  }
  const Tensor output = call.output_in_any_order({expression.result_for(compute), shape}, strides);
  call.builder.node({output}, std::move(operands), Node::Pointwise{&expression, compute, std::move(scalars)});
  return {output};
}

Tensors arange(Call& call) {
  const TensorType& type = call.result();
  require(type.sizes.size() == 1 && type.dtype != Dtype::b8, "it cannot make ", type);
  const Tensor output = call.output(type);
  call.builder.node(
      {output}, {},
      Node::Pointwise{&ops::expression("arange"), type.dtype, {call.number("start"), call.number("step")}});
  return {output};
}

const OperatorTable ranges{{"arange", 0, 0, "start step", "", arange}};

}  // namespace

std::optional<Operator> pointwise_operator(std::string_view name) {
  const ops::Expression* row = ops::find_expression(name);
  if (row == nullptr || !row->is_function()) return std::nullopt;
  return Operator{row->name, row->arity.inputs, row->arity.inputs, "scalars", "compute", pointwise};
}

}  // namespace rekindle::graph
