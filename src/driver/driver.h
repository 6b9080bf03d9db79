// What a GPU API must provide. Every method may be called from any thread.
#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "driver/compute_unit.h"

namespace rekindle::driver {

struct Capabilities {
  bool fp64 = false;
  bool fp16 = false;  // arithmetic in half; storing half works everywhere
  bool int64 = true;  // native 64-bit integers, which indexing a huge tensor needs
  bool float_atomics = false;
  bool matrix_units = false;    // they multiply fragments of float16
  bool bfloat16_units = false;  // and of bfloat16
  bool byte_dots = false;       // one instruction adds four products of int8
  bool watchdog = false;        // it may drive a display, so the system ends long launches
  bool queue_deadline = false;  // it may also end work that has been queued for long
  int subgroup_width = 0;       // zero: no subgroup operations
  int compute_units = 1;
  int max_group_size = 256;
  int max_buffers = 31;  // per launch
  int64_t local_memory = 0;
  int64_t max_buffer_bytes = 0;
  ComputeUnit unit;
};

// What programs ask about a card, and no kernel depends on. What the API does not tell stays zero.
struct Datasheet {
  int compute_capability = 0;  // NVIDIA's, such as 61
  std::array<uint8_t, 16> uuid{};
  int64_t cache_bytes = 0;
  int clock_kilohertz = 0, memory_clock_kilohertz = 0, memory_bus_bits = 0;
  int threads_per_unit = 0, registers_per_unit = 0;
};

struct DeviceInfo {
  std::string name;
  std::string driver;
  std::string toolchain;  // everything but the source that can change a compiled kernel
  std::string prelude;    // path of the kernel file that maps the dialect to this API
  std::string bus;        // the card's PCI address, if the API tells
  int architecture = 0;   // as the vendor numbers it, if the API tells
  bool is_cpu = false;
  bool runs_threads_in_turn = false;  // as most CPU drivers do; it then gets groups of one thread
  bool is_integrated = false;
  bool compiles_in_parallel = false;  // otherwise threads wait for each other inside the compiler
  bool may_refuse_groups = false;     // it allows a kernel with many registers fewer threads
  int64_t total_memory = 0;
  Capabilities capabilities;
  Datasheet datasheet;
};

class Buffer : public std::enable_shared_from_this<Buffer> {
 public:
  virtual ~Buffer() = default;
  // The address that vendor libraries take. Null if the API has none.
  virtual void* native() const { return nullptr; }
};

// Page-locked host memory, which transfers can use without waiting.
class PinnedBuffer {
 public:
  virtual ~PinnedBuffer() = default;
  virtual void* data() const = 0;
};

struct Location {
  Buffer* buffer = nullptr;
  int64_t offset = 0;  // bytes
};

struct KernelSource {
  std::string name;
  std::string text;
  int group_size = 1;
  int resident_groups = 1;  // a hint: leave registers for this many groups on a compute unit
  int buffer_count = 0;
  int64_t parameter_bytes = 0;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  // Bytes from which Device::load makes this kernel again. Empty if the API has none.
  virtual std::string binary() const = 0;
};

// Work groups. `y` and `z` are at most 65,535.
struct Grid {
  int64_t x = 1, y = 1, z = 1;
};

constexpr int max_launch_buffers = 31;
constexpr int64_t max_argument_bytes = 4096;  // of the parameters, and 16 for each buffer
// A queue that gathers launches into one job for the device takes no more, and ends the job at an event.
constexpr int max_gathered_launches = 32;

// Hears of a launch that a queue held back, and that then failed.
class Sender {
 public:
  virtual ~Sender() = default;
  virtual void report_lost_launch(const std::exception& cause) = 0;
};

struct Arguments {
  const Location* buffers;
  int buffer_count;
  const void* parameters;
  size_t parameter_bytes;
  Sender* sender = nullptr;  // without one, no queue holds the launch back
};

class Event {
 public:
  virtual ~Event() = default;
  virtual bool done() = 0;
  virtual void wait() = 0;
  // Both events must be timed and done.
  virtual double milliseconds_since(Event& start) = 0;
};

// What a queue keeps of a batch of launches, to submit them more cheaply when they come again.
class Batch {
 public:
  virtual ~Batch() = default;
};

// Work runs in the order of the calls.
class Queue {
 public:
  virtual ~Queue() = default;
  // Host memory must stay valid and untouched until the queue has passed the transfer.
  virtual void upload(Location to, const void* from, int64_t bytes) = 0;
  virtual void download(void* to, Location from, int64_t bytes) = 0;
  virtual void copy(Location to, Location from, int64_t bytes) = 0;
  // Whether `copy` can write to this buffer of another device.
  virtual bool reaches(Buffer& /*foreign*/) { return false; }
  virtual void launch(Kernel& kernel, Grid grid, const Arguments& arguments) = 0;
  virtual std::shared_ptr<Event> record(bool timed) = 0;
  // The event may be any driver's. If the device cannot wait for it, the host does.
  virtual void wait_for(Event& event) = 0;
  virtual void finish() = 0;
  // Makes the device current on this thread, and gives the handle that vendor libraries take, or null.
  virtual void* native() { return nullptr; }

  // In a batch, the queue may hold this thread's launches back until any other call comes, from any thread.
  // `batch` starts empty, and belongs to the caller. False if no batch has begun.
  virtual bool begin_batch(std::unique_ptr<Batch>& /*batch*/) { return false; }
  // Gives the number of launches that did not go one by one.
  virtual int end_batch() noexcept { return 0; }
};

class Interop;

class Device {
 public:
  virtual ~Device() = default;
  virtual const DeviceInfo& info() const = 0;
  // Empty if the API does not tell.
  virtual std::optional<int64_t> free_memory() = 0;
  // Null when memory is short.
  virtual std::unique_ptr<Buffer> allocate(int64_t bytes) = 0;
  virtual std::unique_ptr<PinnedBuffer> allocate_pinned(int64_t bytes) = 0;
  virtual std::unique_ptr<Queue> create_queue() = 0;
  // The one that keeps in order with other libraries' default queue, if the API has such a thing.
  virtual std::unique_ptr<Queue> create_default_queue() { return create_queue(); }
  // Null if other libraries cannot share this API's memory.
  virtual Interop* interop() { return nullptr; }
  virtual std::unique_ptr<Kernel> build(const KernelSource& source) = 0;
  virtual std::unique_ptr<Kernel> load(const KernelSource& source, const std::string& binary) = 0;
};

// Ends the message of an error that the device does not recover from.
constexpr const char* lost_device_advice =
    ". The device is lost to this process: a display's watchdog may have ended a kernel, or the card was "
    "reset. "
    "Restart the program from its last checkpoint.";

// The outcome of looking for one API.
struct Probe {
  std::string driver;
  std::vector<std::shared_ptr<Device>> devices;
  std::vector<std::string> libraries;  // what was opened
  std::vector<std::string> searched;   // what was tried in vain
  std::string problem;                 // why a device is missing
  std::string remedy;
};

}  // namespace rekindle::driver
