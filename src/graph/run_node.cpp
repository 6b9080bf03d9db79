#include "graph/run_node.h"

#include "ops/copy/copy.h"
#include "ops/pointwise/pointwise.h"

namespace rekindle::graph {
namespace {

struct Runner {
  Stream& stream;
  const Program& program;
  const Node& node;
  const Addresses& addresses;
  ops::Epilogue* epilogue;

  View placed(int value, View view) const {
    view.address += addresses[program.buffer_of(value)];
    return view;
  }
  View placed(int value) const { return placed(value, program.views[value]); }
  Views inputs() const {
    Views views;
    for (const Operand& input : node.inputs) views.push_back(placed(std::get<int>(input)));
    return views;
  }

  void operator()(const Node::Pointwise& work) const {
    const View output = placed(node.outputs[0]);
    if (work.expression->name == std::string_view("identity") && std::holds_alternative<int>(node.inputs[0]))
      return ops::copy(stream, output, inputs()[0]);
    ops::Pointwise call(*work.expression, work.compute);
    for (const Operand& input : node.inputs) {
      const Scalar* number = std::get_if<Scalar>(&input);
      number != nullptr ? call.input(*number) : call.input(placed(std::get<int>(input)));
    }
    for (const Scalar& scalar : work.scalars) call.scalar(scalar);
    call.output(output).run(stream);
  }

  void operator()(const Node::Reduction& work) const {
    FixedVector<View, 2> outputs;
    for (const int value : node.outputs)
      outputs.push_back(placed(value, program.reduced_output(node, outputs.size())));
    ops::reduce(stream, *work.reduction, inputs()[0], work.dims, outputs, work.compute, work.parameter);
  }

  void operator()(const Node::Lookup& work) const {
    const Views in = inputs();
    const View output = placed(node.outputs[0]);
    const ops::Places places{
        *work.rule, work.moves_output ? output : in[0], {{in[1], work.size, work.stride}}, std::nullopt};
    work.moves_output ? ops::scatter(stream, places, in[0]) : ops::gather(stream, output, places);
  }

  void operator()(const Node::Product& launch) const {
    View output = placed(node.outputs[0]);
    if (epilogue != nullptr) output.address = epilogue->sums;
    launch(stream, output, inputs(), epilogue);
  }

  void operator()(const Node::Routine& launch) const {
    Views outputs;
    for (const int value : node.outputs) outputs.push_back(placed(value));
    launch(stream, outputs, inputs());
  }

  void operator()(const Node::Opaque& /*work*/) const {
    fail(ErrorKind::unsupported, node.name, " needs its framework");
  }
};

}  // namespace

void run_node(Stream& stream, const Program& program, const Node& node, const Addresses& addresses,
              ops::Epilogue* epilogue) {
  std::visit(Runner{stream, program, node, addresses, epilogue}, node.work);
}

}  // namespace rekindle::graph
