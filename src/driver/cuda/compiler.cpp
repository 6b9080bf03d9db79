#include "driver/cuda/compiler.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "base/error.h"
#include "base/settings.h"
#include "driver/cuda/folders.h"

namespace rekindle::driver::cuda {
namespace {

using Program = struct NvrtcProgram*;

// NVRTC hands over each of its outputs through a pair of functions, nvrtcGet<X>Size and nvrtcGet<X>.
std::string read_output(const os::Library& library, Program program, const std::string& what) {
  const std::string getter = "nvrtcGet" + what;
  size_t size = 0;
  require(library.get<int(Program, size_t*)>((getter + "Size").c_str())(program, &size) == 0, getter,
          "Size failed");
  std::string output(size, '\0');
  require(library.get<int(Program, char*)>(getter.c_str())(program, output.data()) == 0, getter, " failed");
  return output;
}

// NVRTC opens its builtins by name, and a package's folder is not on the search path. If none loads here, the
// compiler's own error says so.
void load_builtins(const std::string& compiler_path, int version) {
  const std::string folder = compiler_path.substr(0, compiler_path.rfind('/'));
  const std::string name = os::is_macos ? "libnvrtc-builtins." : "libnvrtc-builtins.so";
  // Release 10 asks for a name without a version, which no loaded library has.
  const std::string of_release_10 = concat(folder, "/", name, ".10.", version % 1000 / 10);
  for (const std::string& path : os::list_folder(folder, name)) {
    if (version / 1000 == 10 && path == of_release_10) {
      os::Library::under_short_name(path, name);
    } else if (os::is_macos || version / 1000 != 10) {
      os::Library{path};
    }
  }
}

}  // namespace

Compiler::Compiler(os::Library library) : library_(std::move(library)) {
  int major = 0, minor = 0;
  require(library_.get<int(int*, int*)>("nvrtcVersion")(&major, &minor) == 0, "nvrtcVersion failed");
  version_ = major * 1000 + minor * 10;
  int count = 0;
  const auto get_count = library_.find<int(int*)>("nvrtcGetNumSupportedArchs");  // from 11.2
  if (get_count != nullptr && get_count(&count) == 0) {
    architectures_.resize(count);
    require(library_.get<int(int*)>("nvrtcGetSupportedArchs")(architectures_.data()) == 0,
            "nvrtcGetSupportedArchs failed");
    std::sort(architectures_.begin(), architectures_.end());
  } else {
    architectures_ = {35, 37, 50, 52, 60, 61, 70, 75};
    if (major < 11) architectures_.insert(architectures_.begin(), 30);
  }
}

std::optional<Target> Compiler::target_for(int card, int driver_version, int forced) const {
  const auto above =
      std::upper_bound(architectures_.begin(), architectures_.end(), forced != 0 ? forced : card);
  if (above == architectures_.begin() || forced > card) return std::nullopt;
  const int architecture = *(above - 1);
  if (forced != 0 && architecture != forced) return std::nullopt;
  // A driver rejects PTX from a newer NVRTC, but loads its cubin within one major version.
  const bool cubin = forced == 0 && architecture / 10 == card / 10 &&
                     version_ / 1000 <= driver_version / 1000 &&
                     library_.find<void()>("nvrtcGetCUBIN") != nullptr;
  if (!cubin && version_ > driver_version) return std::nullopt;
  return Target{architecture, cubin};
}

void Compiler::start(Target target) const {
  // During its first compile NVRTC ends the process on Ctrl-C, and afterwards the handlers lack their flags.
  static std::mutex mutex;
  static std::set<std::string> started;
  const std::lock_guard lock(mutex);
  if (started.count(path()) == 0) {
    load_builtins(path(), version_);
    started.insert(path());
    os::keeping_signal_handlers([&] { run({"", "empty", {}}, target, false); });
  }
}

std::string Compiler::compile(const KernelSource& source, Target target) const {
  start(target);
  return run({source.text, source.name, {"-std=c++14", "-w"}}, target, false).image;
}

Compiler::Output Compiler::compile(const NativeKernel::Source& source, Target target) const {
  start(target);
  return run(source, target, true);
}

Compiler::Output Compiler::run(const NativeKernel::Source& source, Target target, bool is_users) const {
  Program program = nullptr;
  const auto create = library_.get<int(Program*, const char*, const char*, int, const char**, const char**)>(
      "nvrtcCreateProgram");
  require(create(&program, source.text.c_str(), is_users ? "source.cu" : source.name.c_str(), 0, nullptr,
                 nullptr) == 0,
          "nvrtcCreateProgram failed");
  const std::unique_ptr<Program, int (*)(Program*)> owner(&program,
                                                          library_.get<int(Program*)>("nvrtcDestroyProgram"));
  const std::string architecture = concat("-arch=", target.cubin ? "sm_" : "compute_", target.architecture);
  std::vector<const char*> options{architecture.c_str()};
  for (const std::string& option : source.options) options.push_back(option.c_str());
  require(!is_users || library_.get<int(Program, const char*)>("nvrtcAddNameExpression")(
                           program, source.name.c_str()) == 0,
          "nvrtcAddNameExpression failed");
  const auto build = library_.get<int(Program, int, const char**)>("nvrtcCompileProgram");
  if (build(program, static_cast<int>(options.size()), options.data()) != 0) {
    const std::string log = read_output(library_, program, "ProgramLog");
    const bool lacks_builtins = log.find("builtins") != std::string::npos;
    const char* remedy =
        os::is_macos ? "link that into /usr/local/lib." : "put its folder first in LD_LIBRARY_PATH.";
    fail(ErrorKind::compile, path(), " could not compile the kernel ", source.name, ":\n", log.c_str(),
         lacks_builtins ? "\nIt needs its own libnvrtc-builtins: " : "", lacks_builtins ? remedy : "");
  }
  std::string image = read_output(library_, program, target.cubin ? "CUBIN" : "PTX");
  if (!is_users) return {std::move(image), "", source.name};
  const char* symbol = nullptr;
  const auto lower = library_.get<int(Program, const char*, const char**)>("nvrtcGetLoweredName");
  require(lower(program, source.name.c_str(), &symbol) == 0, "the source has no kernel ", source.name);
  return {std::move(image), read_output(library_, program, "PTX"), symbol};
}

std::vector<std::string> compiler_paths(const std::vector<std::string>& package_folders) {
  if (!settings().nvrtc.empty()) return {settings().nvrtc};
  std::vector<std::string> paths;
  for (const std::string& folder : toolkit_folders(package_folders)) {
    const auto found = os::list_folder(folder, os::is_macos ? "libnvrtc." : "libnvrtc.so");
    paths.insert(paths.end(), found.rbegin(), found.rend());  // pip puts releases 11 and 12 into one folder
  }
  if (!os::is_macos) {
    for (const char* version : {"13", "12", "11.2", "10.2", "10.1"})
      paths.push_back(concat("libnvrtc.so.", version));
    // Release 10 has no pip package, so it often lives in an environment that is not the active one.
    for (const std::string& folder : conda_folders()) {
      const auto found = os::list_folder(folder, "libnvrtc.so.10");
      if (!found.empty()) paths.push_back(found.front());
    }
  }
  return paths;
}

}  // namespace rekindle::driver::cuda
