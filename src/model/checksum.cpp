#include "model/checksum.h"

#include <cstring>
#include <initializer_list>

namespace rekindle::model {
namespace {

constexpr uint64_t prime1 = 0x9E3779B185EBCA87, prime2 = 0xC2B2AE3D27D4EB4F, prime3 = 0x165667B19E3779F9,
                   prime4 = 0x85EBCA77C2B2AE63, prime5 = 0x27D4EB2F165667C5;

constexpr uint64_t rotated(uint64_t bits, int by) { return bits << by | bits >> (64 - by); }
constexpr uint64_t mixed(uint64_t lane, uint64_t word) { return rotated(lane + word * prime2, 31) * prime1; }

template <class Word>
uint64_t take(std::string_view& bytes) {
  Word word = 0;
  std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(sizeof word);
  return word;
}

// Four lanes, so that their multiplications overlap.
uint64_t take_stripes(std::string_view& bytes, uint64_t seed) {
  uint64_t a = seed + prime1 + prime2, b = seed + prime2, c = seed, d = seed - prime1;
  std::string_view rest = bytes;  // a local one stays in registers
  while (rest.size() >= 32) {
    a = mixed(a, take<uint64_t>(rest));
    b = mixed(b, take<uint64_t>(rest));
    c = mixed(c, take<uint64_t>(rest));
    d = mixed(d, take<uint64_t>(rest));
  }
  bytes = rest;
  uint64_t hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
  for (const uint64_t lane : {a, b, c, d}) hash = (hash ^ mixed(0, lane)) * prime1 + prime4;
  return hash;
}

}  // namespace

uint64_t xxh64(std::string_view bytes, uint64_t seed) {
  const uint64_t length = bytes.size();
  uint64_t hash = (length >= 32 ? take_stripes(bytes, seed) : seed + prime5) + length;
  while (bytes.size() >= 8) hash = rotated(hash ^ mixed(0, take<uint64_t>(bytes)), 27) * prime1 + prime4;
  if (bytes.size() >= 4) hash = rotated(hash ^ take<uint32_t>(bytes) * prime1, 23) * prime2 + prime3;
  while (!bytes.empty()) hash = rotated(hash ^ take<uint8_t>(bytes) * prime5, 11) * prime1;
  hash = (hash ^ hash >> 33) * prime2;
  hash = (hash ^ hash >> 29) * prime3;
  return hash ^ hash >> 32;
}

}  // namespace rekindle::model
