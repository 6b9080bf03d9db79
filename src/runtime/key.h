#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/fixed_vector.h"

namespace rekindle {

// A few words that name a kernel or a shape class, and cost no allocation to look up.
class Key {
 public:
  Key& add(uint64_t word) {
    words_.push_back(word);
    hash_ = (hash_ ^ word) * 0x9e3779b97f4a7c15;
    hash_ ^= hash_ >> 29;
    return *this;
  }
  const uint64_t* begin() const { return words_.begin(); }
  const uint64_t* end() const { return words_.end(); }
  uint64_t hash() const { return hash_; }

 private:
  FixedVector<uint64_t, 256> words_;
  uint64_t hash_ = 0;
};

// Values made once per key. Different keys are made in parallel, and a failure is not remembered.
template <class Value>
class OnceMap {
 public:
  template <class Make>
  Value& get(const Key& key, const Make& make) {
    Entry& entry = entry_for(key);
    if (!entry.ready.load(std::memory_order_acquire)) {
      const std::lock_guard lock(entry.making);
      if (!entry.ready) {
        entry.value = make();
        entry.ready.store(true, std::memory_order_release);
      }
    }
    return entry.value;
  }

 private:
  struct Entry {
    std::vector<uint64_t> key;
    std::mutex making;
    std::atomic<bool> ready{false};
    Value value{};
  };

  Entry& entry_for(const Key& key) {
    const std::lock_guard lock(mutex_);
    for (auto [at, end] = entries_.equal_range(key.hash()); at != end; ++at) {
      if (std::equal(key.begin(), key.end(), at->second.key.begin(), at->second.key.end())) return at->second;
    }
    Entry& entry = entries_.emplace(std::piecewise_construct, std::tuple(key.hash()), std::tuple())->second;
    entry.key.assign(key.begin(), key.end());
    return entry;
  }

  std::mutex mutex_;
  std::unordered_multimap<uint64_t, Entry> entries_;
};

}  // namespace rekindle
