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
  int64_t reach = 0;  // if an index moves it: one more than the farthest that it can

  bool is_indexed() const { return reach > 0; }
  bool operator==(const Access& other) const {
    return buffer == other.buffer && offset == other.offset && strides == other.strides &&
           reach == other.reach;
  }
  bool operator!=(const Access& other) const { return !(*this == other); }
  bool repeats() const { return std::find(strides.begin(), strides.end(), 0) != strides.end(); }
};

struct Instruction {
  enum class Kind {
    load,  // operand: its place, if it is indexed
    number,
    apply,   // operands: the expression's inputs, then its scalars
    reduce,  // operands: the element and the parameter
    second,  // the second result of its operand, which reduces
    place,   // how far an index moves an access, or -1 after a fault; operands: the index, size and stride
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
  const ops::IndexRule* rule = nullptr;
};

// When a value is computed or stored: for each element, once for each output of the reductions, or for each
// element again, in a pass that knows the reductions.
enum Phase { of_elements, of_outputs, of_second_pass, phase_count };

struct Store {
  Access access;
  int value;
  Phase phase = of_elements;
  int place = -1;  // if it is indexed

  // With the instructions at their new positions.
  Store renumbered(const std::vector<int>& moved) const {
    return {access, moved[value], phase, place < 0 ? -1 : moved[place]};
  }
  void list_operands(std::vector<int>& values) const {
    values.push_back(value);
    if (place >= 0) values.push_back(place);
  }
};

// Up to this length one work group takes a row, and finds it again in the cache.
constexpr int64_t longest_row_for_two_passes = 1 << 13;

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
  // It must have one.
  const Store& store_to(int buffer) const {
    return *std::find_if(stores.begin(), stores.end(),
                         [&](const Store& any) { return any.access.buffer == buffer; });
  }
  // That of its indices, or null.
  const ops::IndexRule* index_rule() const;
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
