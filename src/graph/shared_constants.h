// Lets networks that are made from the same weights, such as one model's for several sizes, hold each folded
// constant on the device once.
#pragma once

#include <set>
#include <unordered_map>

#include "graph/arena.h"
#include "graph/folding.h"

namespace rekindle::graph {

// For one thread at a time.
class SharedConstants {
 public:
  struct Held {
    std::weak_ptr<const Arena::Memory> memory;
    Address address = 0;
  };

  // For bytes that stay where they are, unchanged. Others count as the same only if they are few and equal.
  void add_lasting(std::string_view bytes) { lasting_.insert(bytes.data()); }
  // For each output, a text that says how it is made, or none if it cannot be shared.
  std::vector<std::string> keys_for(const Recipe& recipe);

  std::unordered_map<std::string, Held> held;

 private:
  std::string shortened(const std::string& key);

  std::set<const char*> lasting_;
  std::unordered_map<std::string, size_t> numbers_;
};

}  // namespace rekindle::graph
