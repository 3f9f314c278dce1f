// Finds the CUDA driver at run time, and asks it what its errors mean.
#include "backend/cuda_driver.h"
#include "backend/backend.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

static const struct {
  const char *name;
  int version;
  size_t offset;
} functions[] = {
#define ROW(name, version, ...) {#name, version, offsetof(struct wa__cuda_driver, name)},
    WA__CUDA_FUNCTIONS(ROW)
#undef ROW
};

typedef int lookup_function(const char *name, void **function, int version, uint64_t flags,
                            int *status);

int wa__cuda_driver_open(struct wa__cuda_driver *driver) {
  // The library starts threads of its own, so it is never closed.
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return wa__fail(-ENODEV, "no CUDA driver (%s)", dlerror());
  lookup_function *lookup = (lookup_function *)dlsym(library, "cuGetProcAddress_v2");
  if (!lookup)
    return wa__fail(-ENODEV, "the CUDA driver is older than version 12");

  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
    void *function = nullptr;
    int status = 0;
    if (lookup(functions[i].name, &function, functions[i].version, 0, &status) || !function)
      return wa__fail(-ENODEV, "the CUDA driver has no %s", functions[i].name);
    memcpy((char *)driver + functions[i].offset, (const void *)&function, sizeof function);
  }
  return 0;
}

bool wa__cuda_is_sticky(int result) {
  switch (result) {
  case WA__CU_DEINITIALIZED:
  case WA__CU_ECC_UNCORRECTABLE:
  case WA__CU_NVLINK_UNCORRECTABLE:
  case WA__CU_CONTAINED:
  case WA__CU_ILLEGAL_ADDRESS:
  case WA__CU_LAUNCH_TIMEOUT:
  case WA__CU_CONTEXT_IS_DESTROYED:
  case WA__CU_ASSERT:
  case WA__CU_HARDWARE_STACK_ERROR ... WA__CU_LAUNCH_FAILED:
  case WA__CU_TENSOR_MEMORY_LEAK:
  case WA__CU_MPS_CLIENT_TERMINATED:
  case WA__CU_EXTERNAL_DEVICE:
    return true;
  default:
    return false;
  }
}

struct wa__cuda_error wa__cuda_describe(const struct wa__cuda_driver *driver, int result) {
  struct wa__cuda_error error = {};
  if (driver->cuGetErrorName(result, &error.name) || driver->cuGetErrorString(result, &error.text))
    return (struct wa__cuda_error){"CUDA_ERROR_UNKNOWN", "unknown error"};
  return error;
}
