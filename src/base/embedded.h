#pragma once

#include <string_view>

namespace rekindle {

// The text of a .kernel file, by its path under src/. The build embeds them all.
std::string_view embedded_file(std::string_view path);

}  // namespace rekindle
