#include "driver/opencl/device.h"

#include <algorithm>
#include <atomic>
#include <thread>

#include "driver/deferred_queue.h"
#include "driver/opencl/handles.h"

namespace rekindle::driver::opencl {
namespace {

bool is_out_of_memory(cl_int status) {
  return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
         status == CL_OUT_OF_HOST_MEMORY;
}

// OpenCL pins host memory only as the mapping of a buffer.
struct OpenClPinnedBuffer final : PinnedBuffer {
  ~OpenClPinnedBuffer() override {
    if (mapping != nullptr) api().clEnqueueUnmapMemObject(queue, memory.get(), mapping, 0, nullptr, nullptr);
    api().clFinish(queue);  // or the driver keeps the memory for now
  }
  void* data() const override { return mapping; }

  Owned<cl_mem> memory;
  cl_command_queue queue = nullptr;
  void* mapping = nullptr;
};

class OpenClDevice final : public Device {
 public:
  OpenClDevice(cl_device_id device, DeviceInfo info, Features features)
      : device_(device), info_(std::move(info)), features_(features) {}

  const DeviceInfo& info() const override { return info_; }

  std::optional<int64_t> free_memory() override {
    if (!features_.reports_free_memory) return std::nullopt;
    constexpr cl_device_info global_free_memory_amd = 0x4039;
    std::array<size_t, 4> kibibytes{};
    REKINDLE_OPENCL_CALL(clGetDeviceInfo, device_, global_free_memory_amd, sizeof kibibytes, kibibytes.data(),
                         nullptr);
    return static_cast<int64_t>(kibibytes[0]) << 10;
  }

  std::unique_ptr<Buffer> allocate(int64_t bytes) override {
    auto buffer = std::make_unique<OpenClBuffer>();
    buffer->serial = ++buffers_made_;
    cl_int status = CL_SUCCESS;
    buffer->memory.reset(api().clCreateBuffer(context(), CL_MEM_READ_WRITE, bytes, nullptr, &status));
    if (status == CL_SUCCESS) {
      // Drivers commit memory at its first use. Use it now, while the allocator can still recover.
      const cl_uint zero = 0;
      status = api().clEnqueueWriteBuffer(service_.get(), buffer->memory.get(), CL_TRUE, 0, sizeof zero,
                                          &zero, 0, nullptr, nullptr);
    }
    if (status == CL_SUCCESS) status = api().clFinish(service_.get());
    if (is_out_of_memory(status)) return nullptr;
    check(status, "clCreateBuffer");
    return buffer;
  }

  std::unique_ptr<PinnedBuffer> allocate_pinned(int64_t bytes) override {
    Owned<cl_mem> memory(
        REKINDLE_OPENCL_CREATE(clCreateBuffer, context(), CL_MEM_ALLOC_HOST_PTR, bytes, nullptr));
    auto buffer = std::make_unique<OpenClPinnedBuffer>();
    buffer->memory = std::move(memory);
    buffer->queue = service_.get();
    buffer->mapping = REKINDLE_OPENCL_CREATE(clEnqueueMapBuffer, buffer->queue, buffer->memory.get(), CL_TRUE,
                                             CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, nullptr, nullptr);
    return buffer;
  }

  std::unique_ptr<Queue> create_queue() override {
    auto queue = make_queue(context(), device_, features_);
    const bool has_spare_core = !info_.is_cpu && std::thread::hardware_concurrency() >= 4;
    return has_spare_core ? defer_launches(std::move(queue)) : std::move(queue);
  }

  std::unique_ptr<Kernel> build(const KernelSource& source) override {
    const std::string whole = ParameterPassing(source).macros() + source.text;
    const char* text = whole.c_str();
    return finish(source, REKINDLE_OPENCL_CREATE(clCreateProgramWithSource, context(), 1, &text, nullptr));
  }

  std::unique_ptr<Kernel> load(const KernelSource& source, const std::string& binary) override {
    const size_t size = binary.size();
    const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
    return finish(source, REKINDLE_OPENCL_CREATE(clCreateProgramWithBinary, context(), 1, &device_, &size,
                                                 &bytes, nullptr));
  }

 private:
  // A context costs memory and time, so listing devices does not create it.
  cl_context context() {
    std::call_once(created_, [this] {
      context_.reset(REKINDLE_OPENCL_CREATE(clCreateContext, nullptr, 1, &device_, nullptr, nullptr));
      service_.reset(REKINDLE_OPENCL_CREATE(clCreateCommandQueue, context_.get(), device_, 0));
    });
    return context_.get();
  }

  std::string options(const KernelSource& source) const {
    std::string text = "-cl-std=CL1.2 -w";
    if (features_.exact_division) text += " -cl-fp32-correctly-rounded-divide-sqrt";
    if (features_.nvidia && source.resident_groups > 1) {
      constexpr int registers_per_unit = 65536;
      text += concat(" -cl-nv-maxrregcount=",
                     std::min(255, registers_per_unit / (source.resident_groups * source.group_size)));
    }
    return text;
  }

  std::unique_ptr<Kernel> finish(const KernelSource& source, cl_program program) {
    auto kernel = std::make_unique<OpenClKernel>();
    kernel->program.reset(program);
    kernel->group_size = source.group_size;
    kernel->parameters = ParameterPassing(source);
    const cl_int status =
        api().clBuildProgram(program, 1, &device_, options(source).c_str(), nullptr, nullptr);
    if (status == CL_BUILD_PROGRAM_FAILURE) {
      size_t size = 0;
      REKINDLE_OPENCL_CALL(clGetProgramBuildInfo, program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
      std::vector<char> log(size + 1);
      REKINDLE_OPENCL_CALL(clGetProgramBuildInfo, program, device_, CL_PROGRAM_BUILD_LOG, size, log.data(),
                           nullptr);
      fail(ErrorKind::compile, "OpenCL could not compile the kernel ", source.name, ":\n", log.data());
    }
    check(status, "clBuildProgram");
    kernel->kernel.reset(REKINDLE_OPENCL_CREATE(clCreateKernel, program, source.name.c_str()));
    if (info_.may_refuse_groups) check_group_size(*kernel, source);
    return kernel;
  }

  // A kernel with many registers allows fewer threads than the device.
  void check_group_size(const OpenClKernel& kernel, const KernelSource& source) const {
    size_t limit = 0;
    REKINDLE_OPENCL_CALL(clGetKernelWorkGroupInfo, kernel.kernel.get(), device_, CL_KERNEL_WORK_GROUP_SIZE,
                         sizeof limit, &limit, nullptr);
    if (limit >= kernel.group_size) return;
    fail(ErrorKind::unsupported, source.name, " needs work groups of ", kernel.group_size, " threads, but ",
         info_.name, " allows it ", limit);
  }

  cl_device_id device_;
  DeviceInfo info_;
  Features features_;
  std::once_flag created_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> service_;
  std::atomic<uint64_t> buffers_made_{0};
};

}  // namespace

std::string OpenClKernel::binary() const {
  size_t size = 0;
  REKINDLE_OPENCL_CALL(clGetProgramInfo, program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr);
  std::string bytes(size, '\0');
  char* start = bytes.data();
  if (size > 0)
    REKINDLE_OPENCL_CALL(clGetProgramInfo, program.get(), CL_PROGRAM_BINARIES, sizeof start, &start, nullptr);
  return bytes;
}

std::shared_ptr<Device> make_device(cl_device_id device, DeviceInfo info, Features features) {
  return std::make_shared<OpenClDevice>(device, std::move(info), features);
}

}  // namespace rekindle::driver::opencl
