#include "graph/fusion/fused_kernel.h"

#include "graph/fusion/instantiate.h"

namespace rekindle::graph {
namespace {

Walk walk_of(const Dims& space, int begin, int end, const std::vector<Dims>& layouts) {
  Walk walk(Dims(space.begin() + begin, space.begin() + end));
  for (const Dims& strides : layouts) walk.add(Dims(strides.begin() + begin, strides.begin() + end));
  return walk.sort().coalesce();
}

}  // namespace

FusedKernel::FusedKernel(const Group& group, int sums, bool as_epilogue)
    : source_(group, sums, as_epilogue),
      lanes_{walk_of(group.space, 0, group.kept, source_.signature.layouts),
             walk_of(group.space, group.kept, group.space.size(), source_.signature.layouts)} {
  for (const Instruction& instruction : group.code) {
    if (instruction.kind == Instruction::Kind::reduce) ++reductions_;
  }
  for (const Signature::Tensor& tensor : source_.signature.tensors)
    spans_.push_back(View{0, tensor.access.dtype, group.space, tensor.access.strides}.span() +
                     std::max<int64_t>(tensor.access.reach - 1, 0));
  lanes_.may_split = !group.has_second_pass();
  may_use_quads_ = layouts_have_quads();
}

// A single run of elements may end in a partial quad. An input may also repeat one element along a run.
bool FusedKernel::layouts_have_quads() const {
  const Walk& inner = reductions_ > 0 ? lanes_.inner() : lanes_.kept;
  const bool is_one_run = reductions_ == 0 && inner.rank() == 1;
  if (!is_one_run && inner.sizes.back() % 4 != 0) return false;
  const std::vector<Signature::Tensor>& tensors = source_.signature.tensors;
  return std::all_of(tensors.begin(), tensors.end(), [&](const Signature::Tensor& tensor) {
    const int64_t stride = inner.forms[tensor.form].back();
    if (!tensor.per_element || (stride == 0 && !tensor.is_output)) return true;
    return is_one_run        ? stride == 1
           : reductions_ > 0 ? lanes_.has_quads(tensor.form)
                             : inner.has_quads(tensor.form);
  });
}

void FusedKernel::declare(Launch& launch, const Addresses& addresses) const {
  const Signature& signature = source_.signature;
  const Walk& inner = reductions_ > 0 ? lanes_.inner() : lanes_.kept;
  launch.library_text(source_.text);
  for (const Dtype dtype : signature.types) launch.type(type_name(dtype), dtype);
  bool quads = may_use_quads_;
  for (size_t i = 0; i < signature.tensors.size(); ++i) {
    const auto& [name, access, form, is_output, per_element] = signature.tensors[i];
    const View view = View{addresses[access.buffer], access.dtype, {spans_[i]}, {1}}.shifted(access.offset);
    is_output ? launch.output(name, view) : launch.input(name, view);
    quads = quads && (!per_element || inner.forms[form].back() == 0 || view.is_quad_aligned());
  }
  for (const auto& [computed, numbers] : signature.numbers)
    launch.scalars(numbers_name(computed), computed, numbers.data(), static_cast<int>(numbers.size()));
  if (signature.fault != nullptr) launch.may_fault(*signature.fault);
  launch.flag("quads", quads);
  if (lanes_.may_split || !quads || lanes_.columns()) return;
  int64_t moving = 0;
  for (int form = 0; form < inner.forms.size(); ++form) {
    if (inner.forms[form].back() > 1) return;
    moving |= inner.forms[form].back() << form;
  }
  launch.define("MOVING_FORMS", moving);
}

void FusedKernel::declare_epilogue(Launch& launch, const Addresses& addresses) const {
  declare(launch, addresses);
  launch.walk("elements", lanes_.kept);
}

void FusedKernel::run(Stream& stream, const Addresses& addresses) const {
  if (reductions_ > 0) {
    return lanes_.run(stream, "graph/fusion/fused_reduction.kernel", "fused_reduction",
                      reductions_ * ops::largest_state_bytes,
                      [&](Launch& pass) { declare(pass, addresses); });
  }
  const int64_t count = lanes_.kept.count();
  Launch launch(stream, "graph/fusion/fused_pointwise.kernel", "fused_pointwise");
  declare(launch, addresses);
  launch.walk("elements", lanes_.kept).index("count", count).run_threads(ceil_div(count, 4));
}

}  // namespace rekindle::graph
