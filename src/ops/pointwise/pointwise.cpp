#include "ops/pointwise/pointwise.h"

namespace rekindle::ops {
namespace {

constexpr std::array<const char*, 2> output_names{"out0", "out1"};
constexpr std::array<const char*, 5> input_names{"in0", "in1", "in2", "in3", "in4"};
constexpr std::array<const char*, 5> input_kinds{"in0_kind", "in1_kind", "in2_kind", "in3_kind", "in4_kind"};

// A single run of elements may end in a partial quad. An input may also repeat one element along a run.
bool suits_quads(const Walk& walk, int form, const View& view, bool may_repeat) {
  const int64_t stride = walk.forms[form].back();
  if (may_repeat && stride == 0) return true;
  return view.is_quad_aligned() && (walk.rank() == 1 ? stride == 1 : walk.has_quads(form));
}

}  // namespace

Pointwise& Pointwise::output(const View& view) {
  outputs_.push_back(view);
  return *this;
}

Pointwise& Pointwise::input(const View& view) {
  inputs_.push_back({view, std::nullopt});
  return *this;
}

Pointwise& Pointwise::input(const Scalar& number) {
  inputs_.push_back({View(), number});
  return *this;
}

Pointwise& Pointwise::scalar(const Scalar& number) {
  scalars_.push_back(number);
  return *this;
}

Pointwise& Pointwise::random(RandomState state) {
  random_ = std::move(state);
  return *this;
}

void declare_expression(Launch& launch, const Expression& expression, Dtype compute, int inputs, int outputs,
                        const FixedVector<Scalar, 4>& scalars) {
  launch.define_text("EXPRESSION", expression.text_for(compute)).library(expression.library);
  launch.type("T", compute).type("Real", real_part_of(compute)).type("R", expression.result_for(compute));
  launch.define("INPUTS", inputs).define("OUTPUTS", outputs).define("SCALARS", scalars.size());
  const Scalar unused;
  launch.scalars("scalars", compute, scalars.empty() ? &unused : scalars.begin(),
                 std::max(scalars.size(), 1));
  if (expression.fault != nullptr) launch.may_fault(*expression.fault);
}

void Pointwise::run(Stream& stream) const {
  Launch launch(stream, "ops/pointwise/pointwise.kernel", expression_.name);
  if (random_) launch.define("RANDOM", 1).library("ops/random/philox.kernel").random(*random_);
  declare_expression(launch, expression_, compute_, inputs_.size(), outputs_.size(), scalars_);

  const Dims& shape = outputs_[0].sizes;
  Walk walk(shape);
  for (const View& view : outputs_) {
    require(view.sizes == shape, expression_.name, ": the outputs' shapes differ: ", shape, " and ",
            view.sizes);
    walk.add(view.strides);
  }
  for (const Input& input : inputs_)
    walk.add(input.view.sizes == shape ? input.view.strides : input.view.expanded(shape).strides);
  const int64_t count = walk.count();
  if (count == 0) return;
  walk.sort().coalesce();

  constexpr int64_t worth_a_kernel = 1 << 21;
  bool quads = true, is_narrow_run = walk.rank() == 1 && count >= worth_a_kernel && count % 4 == 0 &&
                                     !random_ && expression_.library == nullptr &&
                                     size_of(outputs_[0].dtype) <= 2;
  for (int i = 0; i < outputs_.size(); ++i) {
    launch.output(output_names[i], outputs_[i]);
    // A quad of wide elements takes several stores, each to a part of its sectors.
    quads = quads && size_of(outputs_[i].dtype) <= 4 && suits_quads(walk, i, outputs_[i], false);
  }
  for (int i = 0; i < inputs_.size(); ++i) {
    const Input& input = inputs_[i];
    if (input.number) {
      launch.define_text(input_kinds[i], "HOST").scalar(input_names[i], compute_, *input.number);
    } else {
      launch.define_text(input_kinds[i], "TENSOR").input(input_names[i], input.view);
      quads = quads && suits_quads(walk, outputs_.size() + i, input.view, true);
      is_narrow_run =
          is_narrow_run && size_of(input.view.dtype) <= 4 && walk.forms[outputs_.size() + i][0] == 1;
    }
  }
  launch.index("count", count);
  if (quads && is_narrow_run) {
    constexpr int64_t run_quads = 4;
    return launch.define("RUN_QUADS", run_quads).run_threads(ceil_div(count, 4 * run_quads));
  }
  launch.walk("elements", walk).flag("quads", quads).run_threads(ceil_div(count, 4));
}

}  // namespace rekindle::ops
