// How a matrix is stored. encoding.kernel has the function that decodes each of these.
#pragma once

#include "base/error.h"
#include "runtime/dtype.h"

namespace rekindle::ops {

struct Encoding {
  Dtype stored;
  const char* name;  // in encoding.kernel
};

inline constexpr Encoding narrow_encodings[]{
    {Dtype::f16, "ENCODED_FLOAT16"},   {Dtype::bf16, "ENCODED_BFLOAT16"}, {Dtype::c32, "ENCODED_COMPLEX32"},
    {Dtype::b8, "ENCODED_BOOL"},       {Dtype::i8, "ENCODED_INT8"},       {Dtype::u8, "ENCODED_UINT8"},
    {Dtype::i16, "ENCODED_INT16"},     {Dtype::u16, "ENCODED_UINT16"},    {Dtype::u32, "ENCODED_UINT32"},
    {Dtype::e4m3, "ENCODED_E4M3"},     {Dtype::e5m2, "ENCODED_E5M2"},     {Dtype::e4m3uz, "ENCODED_E4M3UZ"},
    {Dtype::e5m2uz, "ENCODED_E5M2UZ"},
};

inline constexpr Encoding packed_encoding{Dtype::u8, "ENCODED_PACKED"};  // ops/packed/formats.h

// Raises unless a matrix of `stored` can be read as `decoded`, which is a type that kernels compute in.
inline Encoding encoding_of(Dtype stored, Dtype decoded) {
  if (stored == decoded) return {stored, "ENCODED_AS_T"};
  if (computed_as(stored) == decoded || (is_floating(decoded) && !is_complex(stored))) {
    for (const Encoding& encoding : narrow_encodings) {
      if (encoding.stored == stored) return encoding;
    }
  }
  fail(ErrorKind::unsupported, "a matrix of ", stored, " cannot be multiplied in ", decoded);
}

}  // namespace rekindle::ops
