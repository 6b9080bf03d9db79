#include "model/container.h"

#include "model/checksum.h"
#include "model/limits.h"

namespace rekindle::model {
namespace {

constexpr const char *version_key = "rekindle.version", *graph_key = "rekindle.graph",
                     *checksum_key = "rekindle.checksum";
constexpr size_t checksum_digits = 16;

// Where the checksum's digits start. Inside a string, these quotes would be escaped.
size_t place_of_checksum(std::string_view header) {
  const std::string lead = concat('"', checksum_key, "\":\"");
  const size_t found = header.find(lead);
  require(found != std::string_view::npos && found + lead.size() + checksum_digits <= header.size(),
          "the file is damaged: it has no checksum");
  return found + lead.size();
}

// Of every byte but its own digits.
std::string checksum_of(std::string_view header, const NamedTensors& tensors) {
  const size_t place = place_of_checksum(header);
  uint64_t hash = xxh64(header.substr(place + checksum_digits), xxh64(header.substr(0, place), 0));
  for (const auto& [name, tensor] : tensors) hash = xxh64(tensor.bytes, hash);
  std::string digits(checksum_digits, '0');
  for (size_t i = checksum_digits; i-- > 0; hash >>= 4) digits[i] = "0123456789abcdef"[hash & 15];
  return digits;
}

}  // namespace

Contents unpack(std::string_view bytes) {
  Safetensors file(bytes);
  const Term& metadata = file.metadata;
  require(!metadata.is_null() && !metadata.optional(version_key).is_null(),
          "it holds tensors, but no model: rekindle.export writes those");
  const std::string& version = metadata[version_key].name();
  require(version == "1" || version == concat(format_version), "it has the format version ", version,
          ", and this release reads up to ", format_version, ": upgrade Rekindle");
  // Damage may have hit the version too.
  if (version != "1" || !metadata.optional(checksum_key).is_null()) {
    const std::string checksum = checksum_of(file.header, file.tensors);
    require(file.header.substr(place_of_checksum(file.header), checksum_digits) == checksum,
            "the file is damaged: its checksum does not match. Copy or export it again");
  }
  return {Term::parse(metadata[graph_key].text()), std::move(file.tensors)};
}

std::string model_header(const std::string& graph, const NamedTensors& tensors) {
  std::string header = safetensors_header(tensors, {{version_key, concat(format_version)},
                                                    {graph_key, graph},
                                                    {checksum_key, std::string(checksum_digits, '0')}});
  require(header.size() <= limits::header_bytes, "its header has ", header.size(),
          " bytes, and the limit is ", format_bytes(limits::header_bytes));
  const std::string checksum = checksum_of(header, tensors);
  std::copy(checksum.begin(), checksum.end(), &header[place_of_checksum(header)]);
  return header;
}

}  // namespace rekindle::model
