#pragma once

#include <string>
#include <string_view>

namespace rekindle {

constexpr size_t digest_length = 32;

// 128-bit FNV-1a in hexadecimal. It names cache entries and finds damage; it resists no attacker.
inline std::string digest(std::string_view bytes) {
  using Wide = unsigned __int128;
  constexpr Wide prime = Wide{1} << 88 | 0x13b;
  Wide hash = Wide{0x6c62272e07bb0142} << 64 | 0x62b821756295c58d;
  for (const unsigned char byte : bytes) hash = (hash ^ byte) * prime;
  std::string text(digest_length, '0');
  for (size_t i = digest_length; i-- > 0; hash >>= 4) text[i] = "0123456789abcdef"[hash & 15];
  return text;
}

}  // namespace rekindle
