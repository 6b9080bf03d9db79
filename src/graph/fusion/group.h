// The work of one fused kernel: straight-line code that runs at each point of a space.
#pragma once

#include <optional>

#include "graph/program.h"

namespace rekindle::graph {

// The element of a buffer that each point of a space reads or writes.
struct Access {
  int buffer = -1;
  Dtype dtype = Dtype::f32;
  int64_t offset = 0;
  Dims strides;

  bool operator==(const Access& other) const {
    return buffer == other.buffer && offset == other.offset && strides == other.strides;
  }
  bool operator!=(const Access& other) const { return !(*this == other); }
  bool repeats() const { return std::find(strides.begin(), strides.end(), 0) != strides.end(); }
};

struct Instruction {
  enum class Kind {
    load,
    number,
    apply,   // operands: the expression's inputs, then its scalars
    reduce,  // operands: the element and the parameter
    mean,    // the second result of its operand, which reduces to moments
  };

  Kind kind = Kind::load;
  Dtype dtype = Dtype::f32, compute = Dtype::f32;
  FixedVector<int, 9> operands;  // earlier instructions
  Access access;
  Scalar number;
  const void* origin = nullptr;  // tells numbers apart, so that the source does not depend on their values
  const ops::Expression* expression = nullptr;
  int input_count = 0;
  const ops::Reduction* reduction = nullptr;
};

struct Store {
  Access access;
  int value;
  bool per_output = false;  // once for each output of the reductions, after them
  bool is_late = false;     // for each element, in a second pass that knows the reductions
};

struct Group {
  Dims space;    // it has no dimension of size one
  int kept = 0;  // the dimensions from here on are reduced
  bool reduces = false;
  std::vector<Instruction> code;
  std::vector<Store> stores;
  std::vector<int> nodes;  // whose work it does

  // Returns the instruction's place, which is that of an equal one if there is any.
  int add(const Instruction& instruction);
  // Marks the instructions that these values depend on. It stops at reductions, unless `through_reductions`.
  std::vector<bool> needed_for(const std::vector<int>& values, bool through_reductions = true) const;
  bool has_second_pass() const;
  void drop_dead_code();
  // Whether one kernel can do it, with the result of doing its nodes in turn.
  bool is_feasible(int most_tensors) const;

  // Loads and then stores.
  template <class Visit>
  void for_each_access(const Visit& visit) {
    for (Instruction& instruction : code) {
      if (instruction.kind == Instruction::Kind::load) visit(instruction.access);
    }
    for (Store& store : stores) visit(store.access);
  }
  std::vector<Access> loads() const;
};

// Whether a group can do the node's work.
bool can_fuse(const Program& program, const Node& node);
// Empty unless the node can be fused, and has elements to work on.
std::optional<Group> group_of(const Program& program, int node);

}  // namespace rekindle::graph
