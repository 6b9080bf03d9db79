#include "ops/user/user_kernel.h"

#include <unordered_set>

#include "runtime/launch.h"

namespace rekindle::ops {
namespace {

// A launch knows names and texts by their addresses.
const char* lasting(const std::string& text) {
  static std::mutex mutex;
  static auto& texts = *new std::unordered_set<std::string>;
  const std::lock_guard lock(mutex);
  return texts.insert(text).first->c_str();
}

const char* checked_name(const std::string& name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto may_follow = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9') || c == '_'; };
  if (name.empty() || !is_letter(name[0]) || !std::all_of(name.begin(), name.end(), may_follow))
    fail(ErrorKind::value, "A kernel's names are ASCII letters, digits and _, with a letter first, unlike '",
         name, "'");
  return lasting(name);
}

const char* argument_name(const std::string& name) {
  if (name == "p" || name == "T" || name == "threads" || name == "first_group")
    fail(ErrorKind::value, "The name ", name,
         " means something else in a kernel. Give the argument another.");
  return checked_name(name);
}

// Compilers write a place as source(3) or source:3. NVIDIA's OpenCL ignores #line, but quotes the line.
std::string lines_named_in(const std::string& log, const UserKernel& kernel) {
  const auto has = [&](const std::string& text) { return log.find(text) != std::string::npos; };
  const bool has_places = !has("<kernel>:");
  std::string quoted;
  for (const auto& [part, text] : {std::pair{"functions", kernel.functions}, {"source", kernel.body}}) {
    std::istringstream lines(text);
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      const bool is_named = has_places
                                ? has(concat(part, "(", number, ")")) || has(concat(part, ":", number, ":"))
                                : !line.empty() && has(concat("\n", line, "\n"));
      if (is_named) quoted += concat("\n  ", part, ", line ", number, ": ", line);
    }
  }
  return quoted;
}

}  // namespace

void UserKernel::run(Stream& stream, const Arguments& arguments, int64_t threads) const {
  constexpr size_t most_tensors = 15, most_numbers = 32;
  if (arguments.inputs.size() + arguments.outputs.size() > most_tensors ||
      arguments.integers.size() + arguments.reals.size() > most_numbers)
    fail(ErrorKind::value, "A kernel takes at most ", most_tensors, " tensors and ", most_numbers,
         " numbers");
  const int largest_group = stream.device().capabilities().max_group_size;
  if (threads < 0 || group_size < 1 || group_size > largest_group) {
    fail(ErrorKind::value, name, " cannot run ", threads, " threads in groups of ", group_size,
         ". A group on this device has 1 to ", largest_group, ".");
  }
  const Dtype result = arguments.outputs.at(0).second.dtype;
  Launch launch(stream, "ops/user/user.kernel", checked_name(name));
  launch.group_size(group_size).doubt_source().type("T", result).index("threads", threads);
  launch.library_text(lasting("#line 1 \"functions\"\n" + functions +
                              "\n\nKERNEL { BIND_TENSORS;\n#line 1 \"source\"\n" + body + "\n\n}\n"));
  for (const auto& [called, view] : arguments.inputs) launch.read_only(argument_name(called), view);
  for (const auto& [called, view] : arguments.outputs) launch.output(argument_name(called), view);
  for (const auto& [called, number] : arguments.integers) launch.index(argument_name(called), number);
  for (const auto& [called, number] : arguments.reals)
    launch.scalar(argument_name(called), needs_fp64(result) ? Dtype::f64 : Dtype::f32, number);
  try {
    launch.run_threads(threads);
  } catch (const Failure& failure) {
    if (failure.kind() != ErrorKind::compile) throw;
    fail(ErrorKind::compile, "The kernel ", name, " does not compile.",
         lines_named_in(failure.message(), *this), "\n", failure.message());
  }
}

}  // namespace rekindle::ops
