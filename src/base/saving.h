// Writes the files that a user asks for. Unlike the cache's, they cannot be made again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace rekindle::os {

// Where a write lands, after every symbolic link. It need not exist.
std::string final_path(const std::string& path);
// A pipe, a device, or an open descriptor such as /dev/stdout.
bool is_stream(const std::string& path);
void make_folders_for(const std::string& path);

// A plain file keeps its links and its mode, and is replaced only when the new one is whole on the disk.
// A stream is written as it is. Throws std::system_error.
void save_file(const std::string& path, const std::vector<std::string_view>& pieces);

}  // namespace rekindle::os
