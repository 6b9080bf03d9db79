# Writes OUTPUT, a C++ file that holds every kernel file under ROOT.
file(GLOB_RECURSE files RELATIVE "${ROOT}" "${ROOT}/*.kernel")
set(rows "")
foreach(name IN LISTS files)
  file(READ "${ROOT}/${name}" text)
  string(APPEND rows "  if (path == \"${name}\") return R\"kernel(${text})kernel\";\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"base/embedded.h\"
#include \"base/error.h\"
std::string_view rekindle::embedded_file(std::string_view path) {
${rows}  fail(ErrorKind::runtime, \"no kernel file is named \", path);
}
")
