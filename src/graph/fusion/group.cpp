#include "graph/fusion/group.h"

namespace rekindle::graph {
namespace {

using Kind = Instruction::Kind;

// These keep a launch's arguments within the 1,024 bytes of the smallest devices, and its registers few.
constexpr int most_layouts = 8, most_dimensions = 8, most_numbers = 24, most_reductions = 4;
constexpr size_t most_instructions = 128;

bool are_equal(const Instruction& a, const Instruction& b) {
  return a.kind == b.kind && a.dtype == b.dtype && a.compute == b.compute && a.operands == b.operands &&
         a.origin == b.origin && a.expression == b.expression && a.reduction == b.reduction &&
         a.rule == b.rule && a.access == b.access;
}

class NodeTranslator {
 public:
  NodeTranslator(const Program& program, int index) : program_(program), node_(program.nodes[index]) {
    group_.nodes = {index};
  }

  Group pointwise(const Node::Pointwise& work) {
    compute_ = work.compute;
    const View& out = program_.views[node_.outputs[0]];
    lay_out(out.sizes, 0);
    Instruction apply = instruction(Kind::apply);
    apply.expression = work.expression;
    apply.dtype = apply.expression->result_for(compute_);
    for (const Operand& input : node_.inputs) {
      const int* value = std::get_if<int>(&input);
      apply.operands.push_back(value != nullptr ? load(*value, out.sizes) : number(std::get<Scalar>(input)));
    }
    apply.input_count = apply.operands.size();
    for (const Scalar& scalar : work.scalars) apply.operands.push_back(number(scalar));
    group_.stores.push_back({access(node_.outputs[0], out), group_.add(apply)});
    return group_;
  }

  Group reduction(const Node::Reduction& work) {
    compute_ = work.compute;
    const Dims& shape = program_.input(node_, 0).sizes;
    const ops::DimSet dims = work.dims;
    lay_out(shape, dims);
    group_.reduces = true;
    Instruction reduce = instruction(Kind::reduce);
    reduce.reduction = work.reduction;
    reduce.dtype = ops::accumulator_for(*reduce.reduction, compute_);
    reduce.operands = {load(std::get<int>(node_.inputs[0]), shape), number(work.parameter)};
    Instruction second = instruction(Kind::second);
    second.operands = {group_.add(reduce)};
    for (int place = 0; place < static_cast<int>(node_.outputs.size()); ++place) {
      View out = program_.reduced_output(node_, place);
      for (int d = 0; d < shape.size(); ++d) {
        if ((dims >> d & 1) != 0) out.strides.insert(d, 0);
      }
      group_.stores.push_back(
          {access(node_.outputs[place], out), group_.add(place == 0 ? reduce : second), of_outputs});
    }
    return group_;
  }

  Group lookup(const Node::Lookup& work) {
    compute_ = Dtype::i64;
    const int source = std::get<int>(node_.inputs[0]);
    const View& out = program_.views[node_.outputs[0]];
    lay_out(out.sizes, 0);
    Instruction place = instruction(Kind::place), read;
    place.rule = work.rule;
    place.operands = {load(std::get<int>(node_.inputs[1]), out.sizes), number(work.size),
                      number(work.stride)};
    read.access = access(source, program_.views[source]);
    read.dtype = read.compute = out.dtype;
    Store store{access(node_.outputs[0], out), 0};
    (work.moves_output ? store.access : read.access).reach = (work.size - 1) * work.stride + 1;
    if (work.moves_output) {
      store.place = group_.add(place);
    } else {
      read.operands = {group_.add(place)};
    }
    store.value = group_.add(read);
    group_.stores.push_back(store);
    return group_;
  }

 private:
  void lay_out(const Dims& shape, ops::DimSet reduced) {
    for (const unsigned wanted : {0U, 1U}) {
      if (wanted == 1) group_.kept = order_.size();
      for (int d = 0; d < shape.size(); ++d) {
        if (shape[d] == 1 || (reduced >> d & 1) != wanted) continue;
        order_.push_back(d);
        group_.space.push_back(shape[d]);
      }
    }
  }

  Instruction instruction(Kind kind) const {
    Instruction made;
    made.kind = kind;
    made.dtype = made.compute = compute_;
    return made;
  }

  Access access(int value, const View& view) const {
    Access made{
        program_.buffer_of(value), view.dtype, static_cast<int64_t>(view.address) / size_of(view.dtype), {}};
    for (const int d : order_) made.strides.push_back(view.strides[d]);
    return made;
  }

  int load(int value, const Dims& shape) {
    Instruction made;
    made.access = access(value, program_.views[value].expanded(shape));
    made.dtype = made.compute = made.access.dtype;
    return group_.add(made);
  }

  template <class Number>
  int number(const Number& given) {
    Instruction made = instruction(Kind::number);
    made.number = given;
    made.origin = &given;
    return group_.add(made);
  }

  const Program& program_;
  const Node& node_;
  Dtype compute_ = Dtype::f32;
  Group group_;
  FixedVector<int, max_rank> order_;  // the node's dimension for each of the space's
};

bool fits_a_launch(const Group& group, int most_tensors) {
  const auto count = [&](Kind kind) {
    return std::count_if(group.code.begin(), group.code.end(),
                         [&](const auto& step) { return step.kind == kind; });
  };
  std::vector<Access> accesses = group.loads();
  for (const Store& store : group.stores) accesses.push_back(store.access);
  int layouts = 0;
  for (auto at = accesses.begin(); at != accesses.end(); ++at) {
    if (std::none_of(accesses.begin(), at, [&](const Access& other) { return other.strides == at->strides; }))
      ++layouts;
  }
  // Faults take a tensor, and a launch has one message for them.
  const ops::IndexRule* rule = group.index_rule();
  const auto has_other_rule = [&](const Instruction& step) {
    return step.rule != nullptr && step.rule != rule;
  };
  if (std::any_of(group.code.begin(), group.code.end(), has_other_rule)) return false;
  return static_cast<int>(accesses.size()) + (rule != nullptr ? 1 : 0) <= most_tensors &&
         layouts <= most_layouts && group.space.size() <= most_dimensions &&
         group.code.size() <= most_instructions && count(Kind::number) <= most_numbers &&
         count(Kind::reduce) <= most_reductions;
}

// A reduction's result exists only after all elements are done.
bool reduces_last(const Group& group) {
  std::vector<int> early;
  for (const Instruction& instruction : group.code) {
    if (instruction.kind == Kind::reduce) early.push_back(instruction.operands[0]);
  }
  for (const Store& store : group.stores) {
    if (store.phase == of_elements) store.list_operands(early);
  }
  const std::vector<bool> needed = group.needed_for(early);
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i] && group.code[i].kind == Kind::reduce) return false;
  }
  return true;
}

// A thread may overwrite only what it alone reads, and has read already.
bool is_free_of_races(const Group& group) {
  const std::vector<Access> loads = group.loads();
  for (const Store& store : group.stores) {
    for (const Access& load : loads) {
      if (load.buffer == store.access.buffer &&
          (load != store.access || load.is_indexed() || (store.phase == of_outputs) != group.reduces ||
           group.has_second_pass()))
        return false;
    }
    for (const Store& other : group.stores) {
      if (&other != &store && other.access.buffer == store.access.buffer) return false;
    }
  }
  return true;
}

}  // namespace

int Group::add(const Instruction& instruction) {
  const auto found = std::find_if(code.begin(), code.end(),
                                  [&](const Instruction& old) { return are_equal(old, instruction); });
  const auto place = static_cast<int>(found - code.begin());
  if (found == code.end()) code.push_back(instruction);
  return place;
}

std::vector<bool> Group::needed_for(const std::vector<int>& values, bool through_reductions) const {
  std::vector<bool> needed(code.size());
  for (const int value : values) needed[value] = true;
  for (size_t i = code.size(); i-- > 0;) {
    if (!needed[i]) continue;
    const bool skips_element = code[i].kind == Kind::reduce && !through_reductions;
    for (int o = skips_element ? 1 : 0; o < code[i].operands.size(); ++o) needed[code[i].operands[o]] = true;
  }
  return needed;
}

bool Group::has_second_pass() const {
  return std::any_of(stores.begin(), stores.end(),
                     [](const Store& store) { return store.phase == of_second_pass; });
}

const ops::IndexRule* Group::index_rule() const {
  const auto found =
      std::find_if(code.begin(), code.end(), [](const Instruction& step) { return step.rule != nullptr; });
  return found != code.end() ? found->rule : nullptr;
}

void Group::drop_dead_code() {
  std::vector<int> stored, moved(code.size());
  for (const Store& store : stores) store.list_operands(stored);
  const std::vector<bool> needed = needed_for(stored);
  int count = 0;
  for (size_t i = 0; i < code.size(); ++i) {
    if (!needed[i]) continue;
    for (int& operand : code[i].operands) operand = moved[operand];
    code[count] = code[i];
    moved[i] = count++;
  }
  code.resize(count);
  for (Store& store : stores) store = store.renumbered(moved);
  reduces = std::any_of(stores.begin(), stores.end(),
                        [](const Store& store) { return store.phase != of_elements; });
  if (!reduces) kept = space.size();
}

bool Group::is_feasible(int most_tensors) const {
  return fits_a_launch(*this, most_tensors) && reduces_last(*this) && is_free_of_races(*this);
}

std::vector<Access> Group::loads() const {
  std::vector<Access> accesses;
  for (const Instruction& instruction : code) {
    if (instruction.kind == Kind::load) accesses.push_back(instruction.access);
  }
  return accesses;
}

bool can_fuse(const Program& program, const Node& node) {
  const auto is_complex_tensor = [&](const Operand& input) {
    return std::holds_alternative<int>(input) && is_complex(program.views[std::get<int>(input)].dtype);
  };
  if (std::any_of(node.inputs.begin(), node.inputs.end(), is_complex_tensor)) return false;
  if (const auto* work = node.as<Node::Pointwise>()) return work->expression->fuses_in(work->compute);
  if (const auto* work = node.as<Node::Lookup>())
    return work->size > 0 && ops::expression("identity").fuses_in(program.input(node, 0).dtype);
  const auto* work = node.as<Node::Reduction>();
  return work != nullptr && work->reduction->kind != ops::Reduction::Kind::position &&
         !is_complex(work->compute) &&
         program.input(node, 0).count() > program.views[node.outputs[0]].count();
}

std::optional<Group> group_of(const Program& program, int node) {
  const Node& own = program.nodes[node];
  if (!can_fuse(program, own)) return std::nullopt;
  NodeTranslator translator(program, node);
  const auto* pointwise = own.as<Node::Pointwise>();
  const auto* lookup = own.as<Node::Lookup>();
  Group group = pointwise != nullptr ? translator.pointwise(*pointwise)
                : lookup != nullptr  ? translator.lookup(*lookup)
                                     : translator.reduction(*own.as<Node::Reduction>());
  if (product(group.space) == 0) return std::nullopt;
  return group;
}

}  // namespace rekindle::graph
