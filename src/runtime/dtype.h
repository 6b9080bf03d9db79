#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <ostream>

namespace rekindle {

enum class Dtype : uint8_t { b8, u8, i8, u16, i16, u32, i32, u64, i64, f16, bf16, f32, f64, c32, c64, c128 };

struct DtypeTraits {
  const char* name;  // as users know it
  const char* tag;   // in the kernel dialect
  int bytes;
  Dtype computed_as;
};

constexpr std::array<DtypeTraits, 16> dtype_traits{{
    {"bool", "b8", 1, Dtype::i32},
    {"uint8", "u8", 1, Dtype::i32},
    {"int8", "i8", 1, Dtype::i32},
    {"uint16", "u16", 2, Dtype::i32},
    {"int16", "i16", 2, Dtype::i32},
    {"uint32", "u32", 4, Dtype::i64},
    {"int32", "i32", 4, Dtype::i32},
    {"uint64", "u64", 8, Dtype::u64},
    {"int64", "i64", 8, Dtype::i64},
    {"float16", "f16", 2, Dtype::f32},
    {"bfloat16", "bf16", 2, Dtype::f32},
    {"float32", "f32", 4, Dtype::f32},
    {"float64", "f64", 8, Dtype::f64},
    {"complex32", "c32", 4, Dtype::c64},
    {"complex64", "c64", 8, Dtype::c64},
    {"complex128", "c128", 16, Dtype::c128},
}};

constexpr const DtypeTraits& traits(Dtype dtype) { return dtype_traits[static_cast<size_t>(dtype)]; }
constexpr int64_t size_of(Dtype dtype) { return traits(dtype).bytes; }
constexpr Dtype computed_as(Dtype dtype) { return traits(dtype).computed_as; }
constexpr bool is_integer(Dtype dtype) { return dtype <= Dtype::i64; }  // bool too
constexpr bool is_complex(Dtype dtype) { return dtype >= Dtype::c32; }
constexpr bool is_floating(Dtype dtype) { return !is_integer(dtype) && !is_complex(dtype); }
constexpr bool needs_fp64(Dtype dtype) { return dtype == Dtype::f64 || dtype == Dtype::c128; }

constexpr Dtype real_part_of(Dtype dtype) {
  return dtype == Dtype::c32    ? Dtype::f16
         : dtype == Dtype::c64  ? Dtype::f32
         : dtype == Dtype::c128 ? Dtype::f64
                                : dtype;
}

inline std::ostream& operator<<(std::ostream& out, Dtype dtype) { return out << traits(dtype).name; }

// A number on the host, which keeps all 64 bits of an integer.
class Scalar {
 public:
  Scalar() = default;
  Scalar(int64_t value) : integer_(value), number_(static_cast<double>(value)) {}
  Scalar(int value) : Scalar(int64_t{value}) {}
  Scalar(double value) : Scalar(std::complex<double>(value)) {}
  Scalar(std::complex<double> value)
      : integer_(std::abs(value.real()) < 0x1p63 ? static_cast<int64_t>(value.real()) : INT64_MIN),
        number_(value) {}

  static Scalar from_unsigned(uint64_t value) {
    Scalar number(static_cast<double>(value));
    number.integer_ = static_cast<int64_t>(value);
    return number;
  }

  int64_t integer() const { return integer_; }
  double real() const { return number_.real(); }
  double imaginary() const { return number_.imag(); }
  bool is_zero() const { return number_ == 0.0; }

 private:
  int64_t integer_ = 0;
  std::complex<double> number_;
};

}  // namespace rekindle
