#include "runtime/disk_cache.h"

#include "base/digest.h"
#include "base/error.h"
#include "base/os.h"
#include "base/settings.h"

namespace rekindle::disk_cache {
namespace {

std::string path_of(const char* section, const std::string& name) {
  return concat(settings().cache_folder, "/", section, "/", name);
}

}  // namespace

// A file is the digest of its name and value, then the value. Drivers crash on damaged binaries.
std::optional<std::string> read(const char* section, const std::string& key) {
  const std::string name = digest(key);
  const auto contents = os::read_file(path_of(section, name));
  if (!contents || contents->size() < digest_length) return std::nullopt;
  std::string value = contents->substr(digest_length);
  if (contents->compare(0, digest_length, digest(name + value)) != 0) return std::nullopt;
  return value;
}

void write(const char* section, const std::string& key, const std::string& value) {
  const std::string name = digest(key);
  os::write_file_atomically(path_of(section, name), digest(name + value) + value);
}

}  // namespace rekindle::disk_cache
