#include "torch/device/generator.h"

#include <ATen/EmptyTensor.h>

#include <cstring>

#include "runtime/recording.h"
#include "torch/device/current.h"

namespace rekindle::adapter {
namespace {

struct Place {
  uint64_t seed, offset;
};

struct PhiloxGenerator final : c10::GeneratorImpl {
  PhiloxGenerator(c10::Device device, Place start)
      : GeneratorImpl(device, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)), state(start) {}

  // Recorded draws follow whatever state a replay meets, so a checkpointed block would not repeat its own.
  void move_to(Place place) {
    if (drivers_are_open() && !in_bad_fork() && device().index() < device_count())
      Recording::refuse(current_stream(device().index()),
                        "sets a generator's state, as checkpoint does unless preserve_rng_state=False");
    state = place;
  }
  void set_current_seed(uint64_t seed) override { move_to({seed, 0}); }
  uint64_t current_seed() const override { return state.seed; }
  void set_offset(uint64_t offset) override { move_to({state.seed, offset}); }
  uint64_t get_offset() const override { return state.offset; }
  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state.seed;
  }
  // The seed and then the offset, as in torch.cuda's states. Checkpoints hold these bytes.
  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof state}, at::kByte);
    std::memcpy(bytes.data_ptr(), &state, sizeof state);
    return bytes.getIntrusivePtr();
  }
  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof state, "RNG state is wrong size: expected ", sizeof state,
                " bytes, but got ", bytes.numel());
    Place place{};
    std::memcpy(&place, bytes.data(), sizeof place);
    move_to(place);
  }
  GeneratorImpl* clone_impl() const override { return new PhiloxGenerator(device(), state); }

  Place state;
};

const std::vector<at::Generator>& default_generators() {
  static const auto& all = *[] {
    auto* generators = new std::vector<at::Generator>;
    for (int device = 0; device < max_devices; ++device)
      generators->emplace_back(new_generator(device)).seed();
    return generators;
  }();
  return all;
}

RandomState take_place(at::Generator source) {
  const std::lock_guard lock(source.mutex());
  Place& state = source.get<PhiloxGenerator>()->state;
  const Place taken = state;
  state.offset += 4;  // torch.cuda's offsets are multiples of four, and callers of set_offset assume so
  return {taken.seed, taken.offset};
}

// The states of recorded draws that have been turned into words. No real offset is odd.
class ReplayedStates {
 public:
  static constexpr int64_t mark = -1;

  static ReplayedStates& all() {
    static auto& only = *new ReplayedStates;
    return only;
  }
  int64_t add(const std::shared_ptr<const RandomState>& state) {
    const std::lock_guard lock(mutex_);
    for (auto at = states_.begin(); at != states_.end();)
      at = at->second.expired() ? states_.erase(at) : std::next(at);
    states_[++last_number_] = state;
    return last_number_;
  }
  std::shared_ptr<const RandomState> at(int64_t number) {
    const std::lock_guard lock(mutex_);
    const auto found = states_.find(number);
    auto state = found != states_.end() ? found->second.lock() : nullptr;
    TORCH_CHECK(state, "The graph that drew this operator's random numbers no longer exists");
    return state;
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, std::weak_ptr<const RandomState>> states_;
  int64_t last_number_ = 0;
};

}  // namespace

at::Generator new_generator(int device) {
  const c10::Device owner(gpu_type, static_cast<c10::DeviceIndex>(device < 0 ? current_device() : device));
  return at::make_generator<PhiloxGenerator>(owner, Place{c10::default_rng_seed_val, 0});
}

const at::Generator& default_generator(int device) {
  return default_generators().at(device < 0 ? current_device() : device);
}

void seed_default_generators(uint64_t seed) {
  for (at::Generator generator : default_generators()) {
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

RandomState next_random_state(const std::optional<at::Generator>& generator, c10::Device device) {
  const at::Generator source =
      generator && generator->defined() ? *generator : default_generator(device.index());
  TORCH_CHECK(source.device().type() == gpu_type, "Expected a 'gpu' device type for generator but found '",
              source.device().type(), "'");
  Recording* recording = current_stream(device.index()).recording();
  if (recording == nullptr) return take_place(source);
  const auto latest = std::make_shared<RandomState>();
  recording->before_each_replay([latest, source] { *latest = take_place(source); });
  return {0, 0, latest};
}

std::array<int64_t, 2> words_of(const RandomState& state) {
  if (state.of_replay) return {ReplayedStates::all().add(state.of_replay), ReplayedStates::mark};
  return {static_cast<int64_t>(state.seed), static_cast<int64_t>(state.offset)};
}

RandomState random_state_from(int64_t first, int64_t second) {
  if (second == ReplayedStates::mark) return {0, 0, ReplayedStates::all().at(first)};
  return {static_cast<uint64_t>(first), static_cast<uint64_t>(second)};
}

}  // namespace rekindle::adapter
