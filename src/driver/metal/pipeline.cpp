#include "driver/metal/pipeline.h"

#include "base/error.h"

namespace rekindle::driver::metal {

Pipeline::Pipeline(Id device, const KernelSource& source) : group_size(source.group_size) {
  const Pool pool;
  const Owned options(api().create(runtime().find_class("MTLCompileOptions")));
  api().set_fast_math(options.get(), false);
  api().set_language(options.get(), language_2_0);  // one language on every Mac: the one that the tests check

  Id error = nullptr;
  const auto made = [&](Id object) {
    if (object == nullptr)
      fail(ErrorKind::compile, "Metal could not compile the kernel ", source.name, ":\n", explain(error));
    return Owned(object);
  };
  const Owned library = made(api().new_library(device, string_of(source.text), options.get(), &error));
  const Owned function = made(api().new_function(library.get(), string_of(source.name)));
  state = made(api().new_pipeline(device, function.get(), &error));

  // A kernel that needs many registers gets a lower limit than its device's.
  const Count most = api().max_pipeline_threads(state.get());
  if (group_size > most) {
    fail(ErrorKind::unsupported, "Metal runs the kernel ", source.name, " with at most ", most,
         " threads in a group, and it needs ", group_size);
  }
}

}  // namespace rekindle::driver::metal
