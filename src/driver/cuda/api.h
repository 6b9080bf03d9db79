// The part of the CUDA driver API that Rekindle calls, declared here so that building needs no toolkit.
// CUDA 10.1 has all of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/os.h"

namespace rekindle::driver::cuda {

using Status = int;
using Pointer = uint64_t;
using ContextHandle = struct CUctx_st*;
using ModuleHandle = struct CUmod_st*;
using FunctionHandle = struct CUfunc_st*;
using StreamHandle = struct CUstream_st*;
using EventHandle = struct CUevent_st*;
using GraphHandle = struct CUgraph_st*;
using NodeHandle = struct CUgraphNode_st*;
using ExecutableHandle = struct CUgraphExec_st*;

// The first version of CUDA_KERNEL_NODE_PARAMS, which the functions without a suffix take.
struct KernelNode {
  FunctionHandle function;
  std::array<unsigned, 3> grid, group;
  unsigned shared_bytes;
  void **arguments, **extra;
};

constexpr Status out_of_memory = 2;
constexpr Status not_ready = 600;

// After one of these, every call in the context fails.
constexpr bool is_fatal(Status status) {
  return status == 214 || status == 700 || status == 702 || status == 709 ||
         (status >= 714 && status <= 719) || status == 999;
}

enum class Attribute {
  max_threads_per_block = 1,
  max_shared_memory_per_block = 8,
  clock_rate = 13,
  multiprocessor_count = 16,
  kernel_timeout = 17,
  integrated = 18,
  pci_bus = 33,
  pci_device = 34,
  memory_clock_rate = 36,
  memory_bus_width = 37,
  l2_cache_size = 38,
  max_threads_per_multiprocessor = 39,
  pci_domain = 50,
  compute_capability_major = 75,
  compute_capability_minor = 76,
  max_registers_per_multiprocessor = 82,
};

#define REKINDLE_CUDA_FUNCTION(name, ...) \
  Status (*name)(__VA_ARGS__) = library.get<Status(__VA_ARGS__)>(#name)
#define REKINDLE_CUDA_OPTIONAL(name, ...) \
  Status (*name)(__VA_ARGS__) = library.find<Status(__VA_ARGS__)>(#name)

struct Api {
  os::Library library;
  REKINDLE_CUDA_FUNCTION(cuInit, unsigned);
  REKINDLE_CUDA_FUNCTION(cuGetErrorString, Status, const char**);
  REKINDLE_CUDA_FUNCTION(cuDriverGetVersion, int*);
  REKINDLE_CUDA_FUNCTION(cuDeviceGetCount, int*);
  REKINDLE_CUDA_FUNCTION(cuDeviceGet, int*, int);
  REKINDLE_CUDA_FUNCTION(cuDeviceGetName, char*, int, int);
  REKINDLE_CUDA_FUNCTION(cuDeviceGetAttribute, int*, Attribute, int);
  REKINDLE_CUDA_FUNCTION(cuDeviceTotalMem_v2, size_t*, int);
  REKINDLE_CUDA_FUNCTION(cuDevicePrimaryCtxRetain, ContextHandle*, int);
  REKINDLE_CUDA_FUNCTION(cuCtxGetCurrent, ContextHandle*);
  REKINDLE_CUDA_FUNCTION(cuCtxSetCurrent, ContextHandle);
  REKINDLE_CUDA_FUNCTION(cuCtxEnablePeerAccess, ContextHandle, unsigned);
  REKINDLE_CUDA_FUNCTION(cuMemGetInfo_v2, size_t*, size_t*);
  REKINDLE_CUDA_FUNCTION(cuMemAlloc_v2, Pointer*, size_t);
  REKINDLE_CUDA_FUNCTION(cuMemFree_v2, Pointer);
  REKINDLE_CUDA_FUNCTION(cuMemHostAlloc, void**, size_t, unsigned);
  REKINDLE_CUDA_FUNCTION(cuMemFreeHost, void*);
  REKINDLE_CUDA_FUNCTION(cuMemcpyHtoDAsync_v2, Pointer, const void*, size_t, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuMemcpyDtoHAsync_v2, void*, Pointer, size_t, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuMemcpyDtoDAsync_v2, Pointer, Pointer, size_t, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuMemcpyPeerAsync, Pointer, ContextHandle, Pointer, ContextHandle, size_t,
                         StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuModuleLoadData, ModuleHandle*, const void*);
  REKINDLE_CUDA_FUNCTION(cuModuleUnload, ModuleHandle);
  REKINDLE_CUDA_FUNCTION(cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*);
  REKINDLE_CUDA_FUNCTION(cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned, unsigned, StreamHandle, void**, void**);
  REKINDLE_CUDA_FUNCTION(cuStreamCreate, StreamHandle*, unsigned);
  REKINDLE_CUDA_FUNCTION(cuStreamDestroy_v2, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuStreamSynchronize, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuStreamWaitEvent, StreamHandle, EventHandle, unsigned);
  REKINDLE_CUDA_FUNCTION(cuEventCreate, EventHandle*, unsigned);
  REKINDLE_CUDA_FUNCTION(cuEventDestroy_v2, EventHandle);
  REKINDLE_CUDA_FUNCTION(cuEventRecord, EventHandle, StreamHandle);
  REKINDLE_CUDA_FUNCTION(cuEventQuery, EventHandle);
  REKINDLE_CUDA_FUNCTION(cuEventSynchronize, EventHandle);
  REKINDLE_CUDA_FUNCTION(cuEventElapsedTime, float*, EventHandle, EventHandle);
  REKINDLE_CUDA_OPTIONAL(cuDeviceGetUuid, uint8_t*, int);
  REKINDLE_CUDA_OPTIONAL(cuFuncSetAttribute, FunctionHandle, int, int);
  REKINDLE_CUDA_OPTIONAL(cuPointerGetAttribute, void*, int, Pointer);
  REKINDLE_CUDA_OPTIONAL(cuGraphCreate, GraphHandle*, unsigned);
  REKINDLE_CUDA_OPTIONAL(cuGraphDestroy, GraphHandle);
  REKINDLE_CUDA_OPTIONAL(cuGraphAddKernelNode, NodeHandle*, GraphHandle, const NodeHandle*, size_t,
                         const KernelNode*);
  REKINDLE_CUDA_OPTIONAL(cuGraphInstantiate, ExecutableHandle*, GraphHandle, NodeHandle*, char*, size_t);
  REKINDLE_CUDA_OPTIONAL(cuGraphExecDestroy, ExecutableHandle);
  REKINDLE_CUDA_OPTIONAL(cuGraphExecKernelNodeSetParams, ExecutableHandle, NodeHandle, const KernelNode*);
  REKINDLE_CUDA_OPTIONAL(cuGraphLaunch, ExecutableHandle, StreamHandle);

  // The other functions of graphs are older than the first of these.
  bool has_graphs() const {
    return cuGraphExecKernelNodeSetParams != nullptr && cuGraphInstantiate != nullptr;
  }

  std::string describe(Status status) const {
    const char* text = nullptr;
    cuGetErrorString(status, &text);
    return std::string(text != nullptr ? text : "unknown error") + " (" + std::to_string(status) + ")";
  }
};

#undef REKINDLE_CUDA_FUNCTION
#undef REKINDLE_CUDA_OPTIONAL

}  // namespace rekindle::driver::cuda
