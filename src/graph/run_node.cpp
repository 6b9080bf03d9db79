#include "graph/run_node.h"

#include "ops/convolution/convolution.h"
#include "ops/copy/copy.h"
#include "ops/matmul/matmul.h"
#include "ops/pointwise/pointwise.h"
#include "runtime/rehearsal.h"

namespace rekindle::graph {
namespace {

struct Call {
  Stream& stream;
  const Program& program;
  const Node& node;
  const Addresses& addresses;
  ops::Epilogue* epilogue;

  View placed(int value, View view) const {
    view.address += addresses[program.buffer_of(value)];
    return view;
  }
  View input(int place) const {
    return placed(std::get<int>(node.inputs[place]), program.input(node, place));
  }
  std::optional<View> third_input() const {
    return node.inputs.size() > 2 ? std::optional(input(2)) : std::nullopt;
  }
  View output() const {
    View view = placed(node.outputs[0], program.views[node.outputs[0]]);
    if (epilogue != nullptr) view.address = epilogue->sums;
    return view;
  }

  void pointwise() const {
    if (node.op == "identity" && std::holds_alternative<int>(node.inputs[0]))
      return ops::copy(stream, output(), input(0));
    ops::Pointwise call(ops::expression(node.op), node.compute);
    for (int place = 0; place < static_cast<int>(node.inputs.size()); ++place) {
      const Number* number = std::get_if<Number>(&node.inputs[place]);
      number != nullptr ? call.input(value_of(*number, program.parameters)) : call.input(input(place));
    }
    for (const Number& scalar : node.attributes) call.scalar(value_of(scalar, program.parameters));
    call.output(output()).run(stream);
  }

  void reduction() const {
    FixedVector<View, 2> outputs;
    for (const int value : node.outputs)
      outputs.push_back(placed(value, program.reduced_output(node, outputs.size())));
    ops::reduce(stream, ops::reduction(node.op), input(0), program.reduced_dims(node), outputs, node.compute,
                program.attribute(node, 1));
  }

  void matmul() const {
    ops::matmul(stream, output(), input(0), input(1), third_input(), program.attribute(node, 0),
                program.attribute(node, 1), epilogue);
  }

  void convolution() const {
    const View out = output(), image = input(0), weight = input(1);
    ops::Convolution convolution;
    int place = 0;
    convolution.groups = program.attribute(node, place++).integer();
    for (Dims* list : {&convolution.stride, &convolution.padding, &convolution.dilation}) {
      for (int d = 2; d < weight.rank(); ++d) list->push_back(program.attribute(node, place++).integer());
    }
    require(convolution.output_shape(image.sizes, weight.sizes) == out.sizes,
            "convolution: the output cannot have the shape ", out.sizes);
    convolution.forward(stream, out, image, weight, third_input(), epilogue);
    if (program.graph.has_backward && Rehearsal::is_on())
      convolution.expect_backward(stream, out, image, weight, true, true);
  }

  void routine() const {
    std::vector<View> outputs, inputs;
    for (const int value : node.outputs) outputs.push_back(placed(value, program.views[value]));
    for (int place = 0; place < static_cast<int>(node.inputs.size()); ++place) inputs.push_back(input(place));
    node.routine(stream, outputs, inputs);
  }
};

}  // namespace

void run_node(Stream& stream, const Program& program, const Node& node, const Addresses& addresses,
              ops::Epilogue* epilogue) {
  const Call call{stream, program, node, addresses, epilogue};
  switch (node.kind) {
    case Node::Kind::pointwise:
      return call.pointwise();
    case Node::Kind::reduction:
      return call.reduction();
    case Node::Kind::matmul:
      return call.matmul();
    case Node::Kind::convolution:
      return call.convolution();
    case Node::Kind::routine:
      return call.routine();
    default:
      fail(ErrorKind::unsupported, node.op, " needs its framework");
  }
}

}  // namespace rekindle::graph
