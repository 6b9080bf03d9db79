#include "graph/fusion/instantiate.h"

#include <map>
#include <regex>

#include "base/embedded.h"

namespace rekindle::graph {
namespace {

using Names = std::map<std::string, std::string, std::less<>>;

std::string renamed(std::string_view text, const Names& names) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  std::string result;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, std::max<size_t>(text.find_first_not_of(letters), 1));
    const auto found = names.find(word);
    result += found != names.end() ? found->second : word;
    text.remove_prefix(word.size());
  }
  return result;
}

struct Instance {
  std::string type, numbers;
  Names names;
};

const Instance& instance_for(Dtype dtype) {
  static const auto& all = *[] {
    // Its one include serves complex types, which are not fused.
    const std::string text = std::regex_replace(std::string(embedded_file("ops/pointwise/numbers.kernel")),
                                                std::regex("#include .*"), "");
    const std::regex definition(R"((?:#define|DEVICE \w+) (\w+))");
    auto* made = new std::map<Dtype, Instance>;
    for (const DtypeTraits& row : dtype_table) {
      if (is_float8(row.dtype) || is_complex(row.dtype)) continue;
      auto& [type, numbers, names] = (*made)[row.dtype];
      const std::string suffix = concat("_", row.tag);
      names["T"] = names["Real"] = type = "T" + suffix;
      for (const char* fact : {"_bytes", "_is_bool", "_is_integer", "_is_complex", "_is_double"})
        names[concat("T", fact)] = type + fact;
      for (std::sregex_iterator at(text.begin(), text.end(), definition), end; at != end; ++at)
        names[at->str(1)] = at->str(1) + suffix;
      numbers = renamed(text, names);
    }
    return made;
  }();
  require(all.count(dtype) != 0, "kernels are not fused in ", dtype);
  return all.at(dtype);
}

}  // namespace

const char* type_name(Dtype dtype) { return instance_for(dtype).type.c_str(); }

const std::string& numbers_for(Dtype compute) { return instance_for(compute).numbers; }

std::string text_for(const char* text, Dtype compute, Dtype result) {
  return renamed(renamed(text, instance_for(compute).names), {{"R", type_name(result)}});
}

std::string states_for(const ops::Reduction& reduction, Dtype compute, const std::string& suffix) {
  require(reduction.kind != ops::Reduction::Kind::position, reduction.name, " cannot be fused");
  const std::string filled =
      renamed(embedded_file("ops/reduce/states.kernel"), {{"KIND", concat(static_cast<int>(reduction.kind))},
                                                          {"IDENTITY", reduction.identity},
                                                          {"COMBINE", reduction.combine},
                                                          {"MAP", reduction.map},
                                                          {"FINISH", reduction.finish}});
  Names names{{"A", type_name(ops::accumulator_for(reduction, compute))}};
  for (const char* name : {"State", "empty_state", "merged", "with_element", "finished", "first_result",
                           "second_result", "EACH_FIELD"})
    names[name] = name + suffix;
  return renamed(renamed(filled, names), instance_for(compute).names);
}

}  // namespace rekindle::graph
