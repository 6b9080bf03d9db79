// Entries under REKINDLE_CACHE_DIR. The cache only saves time, so nothing here ever raises.
#pragma once

#include <optional>
#include <string>

namespace rekindle::disk_cache {

// Nothing if the entry is missing or damaged.
std::optional<std::string> read(const char* section, const std::string& key);
void write(const char* section, const std::string& key, const std::string& value);

}  // namespace rekindle::disk_cache
