// Turns a launch's declarations into the text around its kernel file. It runs once for each kernel.
#include <algorithm>
#include <cstring>
#include <set>

#include "runtime/kernel_cache.h"
#include "runtime/launch.h"

namespace rekindle {
namespace {

std::string dtype_macros(const char* name, Dtype dtype) {
  std::ostringstream text;
  const auto define = [&](const char* suffix, auto value) {
    text << "#define " << name << suffix << " " << value << "\n";
  };
  define("_dtype", traits(dtype).tag);
  define("_id", static_cast<int>(dtype));
  define("_bytes", size_of(dtype));
  define("_is_bool", dtype == Dtype::b8);
  define("_is_integer", is_integer(dtype));
  define("_is_complex", is_complex(dtype));
  define("_is_double", needs_fp64(dtype));
  return text.str();
}

std::string member(const std::string& type, const char* name, int64_t length) {
  return concat("  ", type, " ", name, length > 0 ? concat("[", length, "]") : "", ";\n");
}

}  // namespace

driver::KernelSource Launch::describe() const {
  const Device& device = stream_.device();
  const driver::Capabilities& can = device.capabilities();
  if (needs_wide_index() && !can.int64) {
    fail(ErrorKind::unsupported, name_, ": ", device.info().name, " cannot index a tensor of 2^31 elements");
  }
  if (group_size_ > can.max_group_size || buffers_.size() > can.max_buffers)
    fail(ErrorKind::unsupported, name_, " does not fit ", device.info().name);

  std::ostringstream macros, members, buffers, bindings, libraries;
  std::set<Dtype> stored;
  for (const Entry& entry : entries_) {
    const char* name = entry.name;
    const std::string storage = concat(traits(entry.dtype).tag, "_storage");
    switch (entry.kind) {
      case Kind::number:
        macros << "#define " << name << " " << entry.value << "\n";
        break;
      case Kind::text: {
        const char* text = nullptr;
        std::memcpy(&text, &entry.value, sizeof text);
        macros << "#define " << name << " " << text << "\n";
        break;
      }
      case Kind::library:
        libraries << expanded_file(name);
        break;
      case Kind::library_text:
        libraries << name;
        break;
      case Kind::type:
        macros << dtype_macros(name, entry.dtype) << "typedef VALUE(" << name << ") " << name << ";\n";
        break;
      case Kind::input:
      case Kind::read_only:
      case Kind::output: {
        const std::string pointer =
            concat("GLOBAL ", entry.kind == Kind::output ? "" : "const ", storage, "*");
        macros << dtype_macros(name, entry.dtype);
        buffers << (entry.kind == Kind::read_only ? " READ_ONLY_BUFFER(" : " BUFFER(") << name << ")";
        bindings << " " << pointer << " const " << name << " = (" << pointer << ")BUFFER_START(" << name
                 << ");";
        if (stored.insert(entry.dtype).second)
          macros << traits(entry.dtype).tag << "_quad(" << traits(entry.dtype).tag << ")\n";
        break;
      }
      case Kind::indices:
        members << member("index_t", name, entry.value);
        break;
      case Kind::scalars:
        members << member(storage, name, entry.value);
        break;
      case Kind::walk:
      case Kind::fixed_walk: {
        const int64_t capacity = entry.value >> 8, forms = entry.value & 255;
        members << member("index_t", name, capacity * (3 + forms)) << "  index_t " << name << "_used;\n";
        macros << "#define " << name << "_capacity " << capacity << "\n#define " << name << "_forms " << forms
               << "\n#define " << name << "_rank "
               << (entry.kind == Kind::walk ? concat("p.", name, "_used") : concat(capacity)) << "\n";
        break;
      }
    }
  }

  std::string body = expanded_file(file_);
  constexpr std::string_view slot = "#include LIBRARY";
  if (const size_t at = body.find(slot); at != std::string::npos)
    body.replace(at, slot.size(), libraries.str());
  const bool has_float8 = std::any_of(entries_.begin(), entries_.end(),
                                      [](const Entry& entry) { return is_float8(entry.dtype); });
  ParameterBytes parameters;
  const std::string name = concat("rekindle_", name_);
  return {name,
          concat("#define KERNEL_NAME ", name, "\n#define GROUP_SIZE ", group_size_,
                 "\n#define RESIDENT_GROUPS ", resident_groups_, "\n#define WIDE_INDEX ", needs_wide_index(),
                 "\n#define FIRST_GROUP(axis) ", can.watchdog ? "p.first_group[axis]" : "0", "\n",
                 expanded_file("runtime/dialect/indexing.kernel"),
                 expanded_file("runtime/dialect/types.kernel"), expanded_file("runtime/dialect/quads.kernel"),
                 has_float8 ? expanded_file("runtime/dialect/float8.kernel") : "", macros.str(),
                 "typedef struct {\n", members.str(), "} Params;\n#define BUFFERS", buffers.str(),
                 "\n#define BIND_TENSORS BIND_PARAMS", bindings.str(), "\n", body),
          group_size_,
          resident_groups_,
          buffers_.size(),
          static_cast<int64_t>(pack_parameters(parameters.data(), entries_.size()))};
}

}  // namespace rekindle
