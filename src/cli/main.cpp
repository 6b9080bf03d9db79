// rekindle-infer: runs a model file.
#include <CLI/CLI.hpp>
#include <chrono>
#include <iomanip>
#include <iostream>

#include "cli/inputs.h"
#include "cli/outputs.h"
#include "driver/discovery.h"
#include "model/device_model.h"

namespace rekindle::cli {
namespace {

using Clock = std::chrono::steady_clock;

struct Options {
  std::string model;
  std::vector<std::string> inputs, outputs;
  int device = 0, runs = 50;
  bool describe = false, bench = false;
};

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

int64_t bytes_of(const std::vector<TensorType>& types) {
  int64_t total = 0;
  for (const TensorType& type : types) total += type.bytes();
  return total;
}

void describe(const model::CheckedFile& checked, const Inputs& inputs) {
  const model::ModelFile& file = *checked;
  for (const model::Port& port : file.inputs())
    std::cout << "input   " << port.name << ": " << port.type_text() << '\n';
  for (const model::Port& port : file.outputs())
    std::cout << "output  " << port.name << ": " << port.type_text() << '\n';
  for (const std::string& range : file.ranges()) std::cout << "size    " << range << '\n';
  const graph::Folded folded = graph::fold(checked.graph().network);
  const graph::Instance instance(folded.network, checked.graph().parameters_for(inputs.types()), INT64_MAX);
  std::cout << "memory  " << format_bytes(graph::bytes_of_constants(folded)) << " of weights, and "
            << format_bytes(instance.activation_bytes() + bytes_of(inputs.types()) +
                            bytes_of(instance.outputs()))
            << " of tensors for";
  for (const TensorType& type : inputs.types()) std::cout << ' ' << type.sizes;
  std::cout << '\n';
}

// A wheel puts this program in bin/, and NVIDIA's pip packages put their libraries under lib/.
std::vector<std::string> packaged_library_folders() {
  std::vector<std::string> folders;
  for (const std::string& python : os::list_folder(os::program_folder() + "/../lib", "python3")) {
    for (const std::string& package : os::list_folder(python + "/site-packages/nvidia", "cu"))
      folders.push_back(package + "/lib");
  }
  return folders;
}

// Each run is timed until the device has done it, with its tensors already there.
void report_latency(const std::function<void()>& run, int runs) {
  constexpr int warm_ups = 3;  // until the launches are prepared and batched
  std::vector<double> times;
  for (int i = -warm_ups; i < runs; ++i) {
    const Clock::time_point start = Clock::now();
    run();
    if (i >= 0) times.push_back(milliseconds_since(start));
  }
  std::sort(times.begin(), times.end());
  std::cout << "latency       " << times[times.size() / 2] << " ms (the median of " << runs << " runs, from "
            << times.front() << " to " << times.back() << ")\n";
}

void infer(const Options& options) {
  const model::CheckedFile file(options.model);
  const Inputs inputs(*file, options.inputs);
  const Outputs outputs(*file, options.outputs);
  if (options.describe) describe(file, inputs);
  if (options.outputs.empty() && !options.bench) return;
  require(options.outputs.empty() || !options.inputs.empty() || file->inputs().empty(),
          "--output needs --input");

  driver::add_library_folders(packaged_library_folders());
  Device& device = device_at(options.device);
  Stream& stream = device.stream();
  const Clock::time_point start = Clock::now();
  const model::DeviceModel model(file, stream);
  const auto instance = model.instance_for(inputs.types());
  const model::DeviceTensors given(stream, inputs.types()), made(stream, instance->outputs());
  inputs.upload(stream, given);
  const auto run = [&] {
    model.run(stream, *instance, given.addresses(), made.addresses());
    stream.synchronize();
  };
  run();
  const double first = milliseconds_since(start);
  outputs.write(stream, *instance, made);
  if (!options.bench) return;
  std::cout << std::fixed << std::setprecision(3) << "device        " << device.info().name << " ("
            << device.info().driver << ")\nfirst result  " << first << " ms after the device was opened\n";
  report_latency(run, options.runs);
  std::cout << "memory        " << format_bytes(device.allocator().statistics().reserved.bytes.all.current)
            << " held on the device\n";
}

}  // namespace
}  // namespace rekindle::cli

int main(int count, char** words) {
  rekindle::cli::Options options;
  CLI::App app("Runs a model file on a GPU.", "rekindle-infer");
  app.set_version_flag("--version", REKINDLE_VERSION);
  app.add_option("model", options.model, "The model file")->required();
  app.add_option("-i,--input", options.inputs,
                 "A .npy or safetensors file, or NAME=FILE; repeat it for more inputs")
      ->allow_extra_args(false);
  app.add_option("-d,--device", options.device, "The GPU's number")->check(CLI::NonNegativeNumber);
  app.add_option("--runs", options.runs, "How many runs --bench times")
      ->check(CLI::Range(1, 1000000))
      ->capture_default_str();
  CLI::App* const actions = app.add_option_group("Actions")->require_option(1, 0);
  actions
      ->add_option("-o,--output", options.outputs,
                   "A .npy file for each output, NAME=FILE, or one .safetensors file")
      ->allow_extra_args(false);
  actions->add_flag("--describe", options.describe,
                    "Print the inputs, the outputs and the memory need; needs no GPU");
  actions->add_flag("--bench", options.bench, "Print the latency, on zeros if there is no --input");
  CLI11_PARSE(app, count, words);
  int status = 0;
  try {
    rekindle::cli::infer(options);
  } catch (const std::exception& error) {
    std::cerr << "rekindle-infer: " << error.what() << '\n';
    status = 1;
  }
  rekindle::drain_devices();
  return status;
}
