#include "tensorflow/api.h"

#include "base/error.h"
#include "base/os.h"

namespace rekindle::tf {
namespace {

constexpr std::pair<Dtype, TF_DataType> data_types[]{
    {Dtype::f32, TF_FLOAT},  {Dtype::i32, TF_INT32},     {Dtype::i64, TF_INT64},      {Dtype::b8, TF_BOOL},
    {Dtype::f16, TF_HALF},   {Dtype::bf16, TF_BFLOAT16}, {Dtype::f64, TF_DOUBLE},     {Dtype::u8, TF_UINT8},
    {Dtype::i8, TF_INT8},    {Dtype::u16, TF_UINT16},    {Dtype::i16, TF_INT16},      {Dtype::u32, TF_UINT32},
    {Dtype::u64, TF_UINT64}, {Dtype::c64, TF_COMPLEX64}, {Dtype::c128, TF_COMPLEX128}};

TF_Code code_of(ErrorKind kind) {
  if (kind == ErrorKind::out_of_memory) return TF_RESOURCE_EXHAUSTED;
  if (kind == ErrorKind::compile || kind == ErrorKind::refused || kind == ErrorKind::lost) return TF_INTERNAL;
  return kind == ErrorKind::unsupported ? TF_UNIMPLEMENTED : TF_INVALID_ARGUMENT;
}

}  // namespace

void Api::load(const std::string& framework_path) {
  const os::Library framework(framework_path);
  require(static_cast<bool>(framework), framework.error());
#define REKINDLE_TF_LOAD(name) name = framework.get<decltype(TF_##name)>("TF_" #name);
  REKINDLE_TF_FUNCTIONS(REKINDLE_TF_LOAD)
  if (is_2_7()) return;
  REKINDLE_TF_LATER_FUNCTIONS(REKINDLE_TF_LOAD)
#undef REKINDLE_TF_LOAD
}

void Status::raise_if_failed() const {
  if (api.GetCode(*this) != TF_OK) throw StatusError(api.GetCode(*this), api.Message(*this));
}

bool report_to(TF_Status* status, const std::function<void()>& work) noexcept {
  try {
    work();
    return true;
  } catch (const StatusError& error) {
    api.SetStatus(status, error.code, error.what());
  } catch (const Error& error) {
    api.SetStatus(status, code_of(error.kind()), error.what());
  } catch (const std::exception& error) {
    api.SetStatus(status, TF_INTERNAL, error.what());
  }
  return false;
}

TF_DataType data_type_of(Dtype dtype) {
  for (const auto& [ours, theirs] : data_types) {
    if (ours == dtype) return theirs;
  }
  fail(ErrorKind::unsupported, "TensorFlow has no ", dtype);
}

Dtype dtype_of(TF_DataType type) {
  for (const auto& [ours, theirs] : data_types) {
    if (theirs == type) return ours;
  }
  fail(ErrorKind::unsupported, "the GPU cannot compute with TensorFlow's data type number ", type);
}

}  // namespace rekindle::tf
