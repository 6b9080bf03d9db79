# The ONNX Runtime plugin. It takes that library's headers, which its wheels lack, and links nothing of it.
macro(find_onnxruntime)
  find_path(ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h HINTS "${PROJECT_SOURCE_DIR}/.tools/onnxruntime" ENV CONDA_PREFIX
            PATH_SUFFIXES include/onnxruntime/core/session onnxruntime/core/session include/onnxruntime onnxruntime
            NO_CMAKE_FIND_ROOT_PATH)
endmacro()
find_onnxruntime()
if(NOT ONNXRUNTIME_HEADERS)
  execute_process(COMMAND make .tools/onnxruntime/.ready WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  find_onnxruntime()
endif()
if(NOT ONNXRUNTIME_HEADERS)
  message(FATAL_ERROR "The headers of ONNX Runtime 1.24 or later are missing. Install micromamba, mamba or conda, so that "
                      "the build can take conda-forge's, or add their folder to the variable CMAKE_INCLUDE_PATH.")
endif()

file(GLOB_RECURSE provider_sources CONFIGURE_DEPENDS src/onnx/*.cpp)
add_library(rekindle_onnx MODULE ${provider_sources})
target_include_directories(rekindle_onnx SYSTEM PRIVATE "${ONNXRUNTIME_HEADERS}" "${CMAKE_BINARY_DIR}/headers")
target_compile_definitions(rekindle_onnx PRIVATE REKINDLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rekindle_onnx PRIVATE rekindle_models rekindle_core)

install(TARGETS rekindle_onnx DESTINATION onnxruntime_rekindle COMPONENT onnx)
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/python" python/onnxruntime_rekindle/*.py
     python/onnxruntime_rekindle/py.typed)
# Some are links to the files of the other distribution, since both need them and neither needs the other.
foreach(name IN LISTS package_files)
  file(REAL_PATH "${PROJECT_SOURCE_DIR}/python/${name}" source)
  cmake_path(GET name PARENT_PATH folder)
  cmake_path(GET name FILENAME file)
  install(FILES "${source}" DESTINATION "${folder}" RENAME "${file}" COMPONENT onnx)
endforeach()
