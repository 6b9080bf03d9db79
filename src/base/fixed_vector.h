#pragma once

#include <algorithm>
#include <initializer_list>
#include <new>
#include <ostream>
#include <type_traits>

#include "base/error.h"

namespace rekindle {

// A vector that lives on the stack, so that preparing a launch allocates nothing.
template <class T, int Capacity>
class FixedVector {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  FixedVector() {}  // `= default` would zero the storage
  FixedVector(std::initializer_list<T> items) { append(items.begin(), items.end()); }
  FixedVector(const T* first, const T* last) { append(first, last); }
  FixedVector(const FixedVector& other) { append(other.begin(), other.end()); }
  FixedVector& operator=(const FixedVector& other) {
    if (this != &other) {
      size_ = 0;
      append(other.begin(), other.end());
    }
    return *this;
  }

  static FixedVector filled(int count, const T& value) {
    FixedVector result;
    for (int i = 0; i < count; ++i) result.push_back(value);
    return result;
  }

  void push_back(const T& item) {
    require(size_ < Capacity, "too many dimensions or operands: the limit is ", Capacity);
    new (begin() + size_) T(item);
    ++size_;
  }
  void append(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  void insert(int position, const T& item) {
    push_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(int position) {
    std::copy(begin() + position + 1, end(), begin() + position);
    --size_;
  }
  void truncate(int size) { size_ = size; }

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return reinterpret_cast<T*>(storage_); }
  T* end() { return begin() + size_; }
  const T* begin() const { return reinterpret_cast<const T*>(storage_); }
  const T* end() const { return begin() + size_; }
  T& operator[](int i) { return begin()[i]; }
  const T& operator[](int i) const { return begin()[i]; }
  T& back() { return begin()[size_ - 1]; }
  const T& back() const { return begin()[size_ - 1]; }

  bool operator==(const FixedVector& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }
  bool operator!=(const FixedVector& other) const { return !(*this == other); }

 private:
  int size_ = 0;
  alignas(T) unsigned char storage_[sizeof(T) * Capacity];
};

template <class T, int Capacity>
std::ostream& operator<<(std::ostream& out, const FixedVector<T, Capacity>& items) {
  out << '[';
  for (int i = 0; i < items.size(); ++i) out << (i > 0 ? ", " : "") << items[i];
  return out << ']';
}

}  // namespace rekindle
