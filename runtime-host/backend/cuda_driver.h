// The part of the CUDA driver's API that the back end uses, declared here so that building needs no
// toolkit.
#ifndef WA_CUDA_DRIVER_H
#define WA_CUDA_DRIVER_H

#include <stddef.h>
#include <stdint.h>

typedef struct wa__cu_context wa__cu_context;
typedef struct wa__cu_module wa__cu_module;
typedef struct wa__cu_link wa__cu_link;
typedef struct wa__cu_function wa__cu_function;
typedef struct wa__cu_graph wa__cu_graph;
typedef struct wa__stream wa__cu_stream;
typedef struct wa__event wa__cu_event;
typedef struct wa__graph wa__cu_graph_exec;

struct wa__cu_launch_attribute {
  int id;
  alignas(8) int value[16];
};

struct wa__cu_launch_config {
  unsigned grid[3], block[3], shared_bytes;
  wa__cu_stream *stream;
  const struct wa__cu_launch_attribute *attributes;
  unsigned attribute_count;
};

/// Each function's name, the CUDA version that gave it this signature, and its parameters. Asking
/// the driver for that version, not for its own, keeps the signature when a later one changes it.
// clang-format off
#define WA__CUDA_FUNCTIONS(X)                                                                      \
  X(cuInit, 2000, unsigned flags)                                                                  \
  X(cuDriverGetVersion, 2020, int *version)                                                        \
  X(cuGetErrorName, 6000, int error, const char **name)                                            \
  X(cuGetErrorString, 6000, int error, const char **text)                                          \
  X(cuDeviceGetCount, 2000, int *count)                                                            \
  X(cuDeviceGetName, 2000, char *name, int size, int device)                                       \
  X(cuDeviceGet, 2000, int *device, int ordinal)                                                   \
  X(cuDeviceGetAttribute, 2000, int *value, int attribute, int device)                             \
  X(cuDevicePrimaryCtxSetFlags, 11000, int device, unsigned flags)                                 \
  X(cuDevicePrimaryCtxRetain, 7000, wa__cu_context **context, int device)                          \
  X(cuCtxGetCurrent, 4000, wa__cu_context **context)                                               \
  X(cuCtxGetLimit, 3010, size_t *value, int limit)                                                 \
  X(cuCtxSetCurrent, 4000, wa__cu_context *context)                                                \
  X(cuCtxSetLimit, 3010, int limit, size_t value)                                                  \
  X(cuLinkCreate, 6050, unsigned option_count, int *options, void **values, wa__cu_link **link)    \
  X(cuLinkAddData, 6050, wa__cu_link *link, int type, const void *data, size_t bytes,              \
    const char *name, unsigned option_count, int *options, void **values)                          \
  X(cuLinkComplete, 5050, wa__cu_link *link, void **cubin, size_t *bytes)                          \
  X(cuLinkDestroy, 5050, wa__cu_link *link)                                                        \
  X(cuModuleLoadDataEx, 2010, wa__cu_module **module, const void *image, unsigned option_count,    \
    int *options, void **values)                                                                   \
  X(cuModuleGetFunction, 2000, wa__cu_function **function, wa__cu_module *module,                  \
    const char *name)                                                                              \
  X(cuModuleGetGlobal, 3020, void **address, size_t *bytes, wa__cu_module *module,                 \
    const char *name)                                                                              \
  X(cuFuncGetAttribute, 2020, int *value, int attribute, wa__cu_function *function)                \
  X(cuFuncSetAttribute, 9000, wa__cu_function *function, int attribute, int value)                 \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, int *blocks, wa__cu_function *function,     \
    int threads, size_t shared_bytes)                                                              \
  X(cuMemGetInfo, 3020, size_t *free_bytes, size_t *total_bytes)                                   \
  X(cuMemAlloc, 3020, void **address, size_t bytes)                                                \
  X(cuMemHostAlloc, 2020, void **address, size_t bytes, unsigned flags)                            \
  X(cuMemFree, 3020, void *address)                                                                \
  X(cuMemFreeHost, 2000, void *address)                                                            \
  X(cuMemcpyAsync, 4000, void *to, const void *from, size_t bytes, wa__cu_stream *stream)          \
  X(cuMemsetD8Async, 3020, void *to, uint8_t item, size_t count, wa__cu_stream *stream)            \
  X(cuMemsetD16Async, 3020, void *to, uint16_t item, size_t count, wa__cu_stream *stream)          \
  X(cuMemsetD32Async, 3020, void *to, uint32_t item, size_t count, wa__cu_stream *stream)          \
  X(cuMemcpyDtoH, 3020, void *to, const void *from, size_t bytes)                                  \
  X(cuStreamCreate, 2000, wa__cu_stream **stream, unsigned flags)                                  \
  X(cuStreamQuery, 2000, wa__cu_stream *stream)                                                    \
  X(cuStreamDestroy, 4000, wa__cu_stream *stream)                                                  \
  X(cuStreamWaitEvent, 3020, wa__cu_stream *stream, wa__cu_event *event, unsigned flags)           \
  X(cuStreamBeginCapture, 10010, wa__cu_stream *stream, int mode)                                  \
  X(cuStreamEndCapture, 10000, wa__cu_stream *stream, wa__cu_graph **graph)                        \
  X(cuThreadExchangeStreamCaptureMode, 10010, int *mode)                                           \
  X(cuEventCreate, 2000, wa__cu_event **event, unsigned flags)                                     \
  X(cuEventRecord, 2000, wa__cu_event *event, wa__cu_stream *stream)                               \
  X(cuEventQuery, 2000, wa__cu_event *event)                                                       \
  X(cuGraphInstantiateWithFlags, 11040, wa__cu_graph_exec **exec, wa__cu_graph *graph,             \
    unsigned long long flags)                                                                      \
  X(cuGraphLaunch, 10000, wa__cu_graph_exec *exec, wa__cu_stream *stream)                          \
  X(cuGraphDestroy, 10000, wa__cu_graph *graph)                                                    \
  X(cuGraphExecDestroy, 10000, wa__cu_graph_exec *exec)                                            \
  X(cuTensorMapEncodeTiled, 12000, void *map, int type, uint32_t rank, const void *data,           \
    const uint64_t *sizes, const uint64_t *strides, const uint32_t *box, const uint32_t *steps,    \
    int interleave, int swizzle, int promotion, int fill)                                          \
  X(cuLaunchHostFunc, 10000, wa__cu_stream *stream, void (*function)(void *), void *context)       \
  X(cuLaunchKernelEx, 11060, const struct wa__cu_launch_config *config,                            \
    wa__cu_function *function, void **parameters, void **extra)                                    \
  X(cuLaunchKernel, 4000, wa__cu_function *function, unsigned grid_x, unsigned grid_y,             \
    unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,  \
    wa__cu_stream *stream, void **parameters, void **extra)
// clang-format on

struct wa__cuda_driver {
#define WA__CUDA_MEMBER(name, version, ...) int (*(name))(__VA_ARGS__);
  WA__CUDA_FUNCTIONS(WA__CUDA_MEMBER)
#undef WA__CUDA_MEMBER
};

enum wa__cu_result {
  WA__CU_SUCCESS = 0,
  WA__CU_INVALID_VALUE = 1,
  WA__CU_OUT_OF_MEMORY = 2,
  WA__CU_DEINITIALIZED = 4,
  WA__CU_NO_DEVICE = 100,
  WA__CU_INVALID_CONTEXT = 201,
  WA__CU_NO_BINARY_FOR_GPU = 209,
  WA__CU_ECC_UNCORRECTABLE = 214,
  WA__CU_NVLINK_UNCORRECTABLE = 220,
  WA__CU_UNSUPPORTED_PTX_VERSION = 222,
  WA__CU_CONTAINED = 226,
  WA__CU_INVALID_HANDLE = 400,
  WA__CU_ILLEGAL_STATE = 401,
  WA__CU_NOT_FOUND = 500,
  WA__CU_NOT_READY = 600,
  WA__CU_ILLEGAL_ADDRESS = 700,
  WA__CU_LAUNCH_OUT_OF_RESOURCES = 701,
  WA__CU_LAUNCH_TIMEOUT = 702,
  WA__CU_CONTEXT_IS_DESTROYED = 709,
  WA__CU_ASSERT = 710,
  WA__CU_HARDWARE_STACK_ERROR = 714, ///< From here to 719, all are a kernel's exceptions.
  WA__CU_MISALIGNED_ADDRESS = 716,
  WA__CU_LAUNCH_FAILED = 719,
  WA__CU_TENSOR_MEMORY_LEAK = 721,
  WA__CU_NOT_PERMITTED = 800,
  WA__CU_NOT_SUPPORTED = 801,
  WA__CU_MPS_CLIENT_TERMINATED = 810,
  WA__CU_FIRST_CAPTURE_ERROR = 900,
  WA__CU_LAST_CAPTURE_ERROR = 908,
  WA__CU_EXTERNAL_DEVICE = 911,
  WA__CU_INVALID_CLUSTER_SIZE = 912,
};

enum wa__cu_device_attribute {
  WA__CU_MULTIPROCESSOR_COUNT = 16,
  WA__CU_KERNEL_EXEC_TIMEOUT = 17,
  WA__CU_COMPUTE_CAPABILITY_MAJOR = 75,
  WA__CU_COMPUTE_CAPABILITY_MINOR = 76,
};

#define WA__CU_CTX_SCHED_BLOCKING_SYNC 4
#define WA__CU_LIMIT_STACK_SIZE 0
#define WA__CU_JIT_INPUT_PTX 1
#define WA__CU_JIT_MAX_REGISTERS 0
#define WA__CU_JIT_ERROR_LOG_BUFFER 5
#define WA__CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES 6
#define WA__CU_FUNC_LOCAL_SIZE_BYTES 3
#define WA__CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES 8
#define WA__CU_MEMHOSTALLOC_PORTABLE 1
#define WA__CU_MEMHOSTALLOC_DEVICEMAP 2
#define WA__CU_EVENT_DISABLE_TIMING 2
#define WA__CU_STREAM_CAPTURE_MODE_RELAXED 2
#define WA__CU_TENSOR_MAP_UINT8 0
#define WA__CU_TENSOR_MAP_UINT16 1
#define WA__CU_TENSOR_MAP_UINT32 2
#define WA__CU_TENSOR_MAP_UINT64 4
#define WA__CU_TENSOR_MAP_TFLOAT32 11
#define WA__CU_TENSOR_MAP_SWIZZLE_128B 3
#define WA__CU_TENSOR_MAP_L2_PROMOTION_128B 2
#define WA__CU_STREAM_NON_BLOCKING 1
#define WA__CU_LAUNCH_PROGRAMMATIC_STREAM_SERIALIZATION 6

/// Opens libcuda.so.1 and fills `driver`. Gives -ENODEV if it is missing or too old.
int wa__cuda_driver_open(struct wa__cuda_driver *driver);

/// Whether the context is of no more use after `result`, so that every later call would give it
/// too.
bool wa__cuda_is_sticky(int result);

struct wa__cuda_error {
  const char *name;
  const char *text;
};

/// The driver's own words for `result`.
struct wa__cuda_error wa__cuda_describe(const struct wa__cuda_driver *driver, int result);

#endif
