#include "runtime/launch.h"

#include <cstring>

#include "runtime/kernel_cache.h"
#include "runtime/launch_list.h"
#include "runtime/recording.h"
#include "runtime/rehearsal.h"
#include "runtime/trace.h"

namespace rekindle {
namespace {

template <class T>
int64_t bits_of(T value) {
  int64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  return bits;
}

// The other half of QUOTIENT in dialect/indexing.kernel.
int64_t division_multiplier(int64_t divisor) {
  if (divisor < 1 || divisor > INT32_MAX) return 0;
  const auto excess = static_cast<uint64_t>(ceil_power_of_two(divisor) - divisor);
  return static_cast<int64_t>((excess << 32) / divisor + 1);
}

}  // namespace

Launch::Launch(Stream& stream, const char* file, const char* name)
    : stream_(stream), file_(file), name_(name) {
  key_.add(reinterpret_cast<uintptr_t>(file)).add(reinterpret_cast<uintptr_t>(name));
  constexpr std::array<int64_t, 3> origin{};
  if (stream.device().capabilities().watchdog) indices("first_group", origin.data(), origin.size());
}

Launch& Launch::add(const Entry& entry) {
  entries_.push_back(entry);
  static_assert(dtype_count <= 1 << 6);
  const uint64_t tag = static_cast<uint64_t>(entry.kind) << 6 | static_cast<uint64_t>(entry.dtype);
  key_.add(reinterpret_cast<uintptr_t>(entry.name) << 10 | tag).add(entry.value);
  return *this;
}

Launch& Launch::define_text(const char* name, const char* text) {
  return add({name, Kind::text, {}, bits_of(text)});
}

Launch& Launch::type(const char* name, Dtype dtype) {
  stream_.device().require_support(dtype);
  return add({name, Kind::type, dtype, 0});
}

Launch& Launch::group_size(int threads, int resident_groups) {
  group_size_ = threads;
  resident_groups_ = resident_groups;
  return *this;
}

Launch& Launch::tensor(const char* name, Kind kind, const View& view) {
  stream_.device().require_support(view.dtype);
  const int64_t span = view.span();
  note_index(span);
  // An empty tensor has no memory and is never read, but every argument needs a buffer.
  buffers_.push_back(span == 0 ? stream_.placeholder()
                     : LaunchList::in_preparation() != nullptr
                         ? LaunchList::unresolved(view.address)
                         : resolve(view.address, stream_.device().index()));
  return add({name, kind, view.dtype, 0});
}

Launch& Launch::may_fault(const FaultSite& site) {
  fault_buffer_ = buffers_.size();
  buffers_.push_back(stream_.placeholder());
  return add({"fault_record", Kind::output, Dtype::u32, 0}).scalar("fault_site", Dtype::i32, site.number());
}

Launch& Launch::indices(const char* name, const int64_t* values, int count, bool is_array) {
  for (int i = 0; i < count; ++i) note_index(values[i]);
  words_.append(values, values + count);
  if (count == 0) words_.push_back(0);  // C has no empty arrays
  return add({name, Kind::indices, {}, is_array ? std::max(count, 1) : 0});
}

Launch& Launch::scalars(const char* name, Dtype dtype, const Scalar* values, int count, bool is_array) {
  stream_.device().require_support(dtype);
  const Dtype computed = computed_as(dtype);
  const auto push = [&](double part) {
    words_.push_back(needs_fp64(computed) ? bits_of(part) : bits_of(static_cast<float>(part)));
  };
  for (const Scalar* value = values; value != values + count; ++value) {
    if (is_integer(computed)) {
      words_.push_back(dtype == Dtype::b8 ? static_cast<int64_t>(!value->is_zero()) : value->integer());
      continue;
    }
    push(value->real());
    if (is_complex(computed)) push(value->imaginary());
  }
  return add({name, Kind::scalars, computed, is_array ? count : 0});
}

Launch& Launch::random(const RandomState& state) {
  const RandomState& now = state.of_replay ? *state.of_replay : state;
  scalar("seed", Dtype::u64, static_cast<int64_t>(now.seed));
  scalar("offset", Dtype::u64, static_cast<int64_t>(now.offset));
  replayed_state_ = state.of_replay;
  entries_to_random_end_ = entries_.size();
  return *this;
}

Launch& Launch::walk(const char* name, const Walk& walk, int fixed_rank) {
  const int capacity = fixed_rank > 0 ? fixed_rank : static_cast<int>(round_up(std::max(walk.rank(), 1), 4));
  require(walk.rank() <= capacity, name_, ": the shape ", walk.sizes, " has more than ", capacity,
          " dimensions");
  note_index(walk.count());
  for (int d = walk.rank() - 1; d >= walk.rank() - capacity; --d) {
    const int64_t size = d >= 0 ? std::max<int64_t>(walk.sizes[d], 1) : 1;
    words_.push_back(size);
    words_.push_back(size == 1 ? 1 : division_multiplier(size));
    words_.push_back(ceil_log2(size));
    for (const Dims& form : walk.forms) {
      words_.push_back(d >= 0 ? form[d] : 0);
      note_index(words_.back() * (size - 1));
    }
  }
  words_.push_back(walk.rank());
  return add({name, fixed_rank > 0 ? Kind::fixed_walk : Kind::walk, {}, capacity << 8 | walk.forms.size()});
}

// The margin leaves room for a grid that is rounded up, and for a loop's last step.
bool Launch::needs_wide_index() const { return largest_index_ > INT32_MAX - (1 << 26); }

Key Launch::kernel_key() const {
  Key key = key_;
  return key.add(group_size_ << 8 | resident_groups_ << 1 | static_cast<int>(needs_wide_index()));
}

driver::Kernel& Launch::kernel() const {
  return stream_.device().kernels().get(kernel_key(), [this] { return describe(); });
}

class Launch::Compiling final : public LateKernel {
 public:
  explicit Compiling(const Launch& launch) : launch_(launch) {}
  driver::Kernel* if_ready() override {
    return launch_.stream_.device().kernels().find(launch_.kernel_key());
  }
  driver::Kernel& awaited() override { return launch_.kernel(); }

 private:
  const Launch launch_;
};

std::shared_ptr<Launch::Compiling> Launch::start_compiling() const {
  auto late = std::make_shared<Compiling>(*this);
  Rehearsal::queue(kernel_key().add(reinterpret_cast<uintptr_t>(&stream_.device())).hash(),
                   [late] { late->awaited(); });
  return late;
}

// A CPU device gains nothing, and Oclgrind crashes if it compiles while it runs. Another library's kernels
// would overtake a held launch.
bool Launch::may_be_held() const {
  const driver::DeviceInfo& info = stream_.device().info();
  return !info.is_cpu && !stream_.device().shares_memory() && !ImmediateLaunches::are_on() &&
         LaunchList::in_preparation() == nullptr && !doubts_source_ && !trace::is_on &&
         !(expects_refusal_ && info.may_refuse_groups);
}

// Lays the values out as C lays out the struct that describe() declares. All targets are little-endian.
size_t Launch::pack_parameters(unsigned char* bytes, int entry_count) const {
  const size_t index_bytes = needs_wide_index() ? 8 : 4;
  const int64_t* word = words_.begin();
  size_t size = 0, widest = 4;
  const auto align = [&](size_t alignment) {
    widest = std::max(widest, alignment);
    while ((size & (alignment - 1)) != 0) bytes[size++] = 0;
  };
  const auto put = [&](int64_t count, size_t width) {
    require(size + count * width <= max_parameter_bytes, name_, ": the kernel's arguments are too large");
    for (; count > 0; --count, size += width)
      width == 4 ? std::memcpy(bytes + size, word++, 4) : std::memcpy(bytes + size, word++, 8);
  };
  for (int i = 0; i < entry_count; ++i) {
    const Entry& entry = entries_[i];
    const int64_t length = std::max<int64_t>(entry.value, 1);
    if (entry.kind == Kind::scalars) {
      align(size_of(entry.dtype));
      put(is_complex(entry.dtype) ? 2 * length : length, size_of(real_part_of(entry.dtype)));
    } else if (entry.kind >= Kind::indices) {
      align(index_bytes);
      put(entry.kind == Kind::indices ? length : (entry.value >> 8) * (3 + (entry.value & 255)) + 1,
          index_bytes);
    }
  }
  align(widest);
  return size;
}

void Launch::run(Grid grid) {
  if (grid.x == 0 || grid.y == 0 || grid.z == 0) return;
  const driver::Capabilities& can = stream_.device().capabilities();
  require(grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, name_,
          ": the launch has too many work groups");
  note_index(grid.x * group_size_);
  alignas(16) ParameterBytes parameters;
  const size_t bytes = pack_parameters(parameters.data(), entries_.size());
  if (static_cast<int64_t>(bytes) + int64_t{16} * buffers_.size() > driver::max_argument_bytes) {
    fail(ErrorKind::unsupported, name_, ": the tensors have too many dimensions");
  }
  driver::Kernel* compiled = stream_.device().kernels().find(kernel_key());
  std::shared_ptr<LateKernel> late;
  if (compiled == nullptr && (Rehearsal::is_on() || may_be_held())) late = start_compiling();
  if (Rehearsal::is_on()) return;
  if (compiled == nullptr && !late) compiled = &kernel();
  // A streaming kernel's element takes about as long as this many multiply-adds.
  const double work = std::max(work_, 64.0 * static_cast<double>(largest_index_));
  const Submission submission{compiled,
                              grid,
                              name_,
                              largest_index_,
                              fault_buffer_,
                              piece_of(can, grid, work),
                              needs_wide_index() ? 8 : 4,
                              is_too_long(can, work * driver::max_gathered_launches),
                              work,
                              std::move(late)};
  const driver::Arguments arguments{buffers_.begin(), buffers_.size(), parameters.data(), bytes};
  if (LaunchList* const list = LaunchList::in_preparation()) return list->add(submission, arguments);
  if (Recording* const recording = replayed_state_ ? stream_.recording() : nullptr) {
    ParameterBytes head;
    const size_t end = pack_parameters(head.data(), entries_to_random_end_);
    return recording->add(submission, arguments, {replayed_state_, end - 2 * sizeof(uint64_t)});
  }
  submission.send(stream_, arguments);
}

}  // namespace rekindle
