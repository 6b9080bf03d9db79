// ONNX Runtime's interface. The plugin calls only what release 1.23 has, whichever headers built it.
#pragma once

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include "base/error.h"

namespace rekindle::onnx {

constexpr uint32_t api_version = 23;
constexpr const char* provider_name = "RekindleExecutionProvider";

// No exception may cross into ONNX Runtime. ORT_EP_FAIL would make its Python package go on with the CPU.
template <class Job>
OrtStatus* guarded(const Job& job) noexcept {
  try {
    job();
    return nullptr;
  } catch (const std::exception& error) {
    const auto* failure = dynamic_cast<const Failure*>(&error);
    const bool blames_input =
        failure != nullptr && (failure->kind() == ErrorKind::value || failure->kind() == ErrorKind::index);
    return Ort::GetApi().CreateStatus(blames_input ? ORT_INVALID_ARGUMENT : ORT_FAIL,
                                      concat("Rekindle: ", error.what()).c_str());
  }
}

}  // namespace rekindle::onnx
