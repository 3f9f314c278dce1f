#include "backend/cuda_module.h"
#include "backend/backend.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

// Given PTX, the driver takes a kernel and all that it calls as one function, in time that grows
// with the square of their size. Its linker compiles one function at a time.
static bool load_by_function(const struct wa__cuda_driver *driver, wa__cu_module **module,
                             const char *ptx) {
  if (strstr(ptx, "setmaxnreg.")) // It would be ignored.
    return false;
  // No function may need more registers than the executor's kernel has.
  int options[] = {WA__CU_JIT_MAX_REGISTERS};
  void *values[] = {(void *)128};
  wa__cu_link *link = nullptr;
  if (driver->cuLinkCreate(1, options, values, &link))
    return false;
  void *cubin = nullptr;
  size_t bytes = 0;
  bool loaded = !driver->cuLinkAddData(link, WA__CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, "program",
                                       1, options, values) &&
                !driver->cuLinkComplete(link, &cubin, &bytes) &&
                !driver->cuModuleLoadDataEx(module, cubin, 0, nullptr, nullptr);
  driver->cuLinkDestroy(link); // frees the cubin too
  return loaded;
}

static int load_module(const struct wa__cuda_driver *driver, wa__cu_module **module,
                       const struct wa_module *image) {
  // A cubin saves the compilation, but suits only one kind of GPU and recent enough drivers.
  if (image->cubin && !driver->cuModuleLoadDataEx(module, image->cubin, 0, nullptr, nullptr))
    return 0;
  if (load_by_function(driver, module, image->ptx))
    return 0;

  char log[3072] = "";
  int options[] = {WA__CU_JIT_ERROR_LOG_BUFFER, WA__CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver takes numbers as pointers
  void *values[] = {log, (void *)(sizeof log - 1)};
  int result = driver->cuModuleLoadDataEx(module, image->ptx, 2, options, values);
  if (!result)
    return 0;
  struct wa__cuda_error error = wa__cuda_describe(driver, result);
  const char *advice =
      result == WA__CU_UNSUPPORTED_PTX_VERSION ? "; update the driver, or set WA_BACKEND=cpu" : "";
  return wa__fail(-ENOEXEC, "the driver cannot load the program: %s (%s)%s%s%s", error.text,
                  error.name, advice, *log ? "\n" : "", log);
}

// The limit is the context's, so another module or library may need more.
static int reserve_stacks(const struct wa__cuda_driver *driver, wa__cu_module *module,
                          uint64_t bytes) {
  void *need = nullptr;
  size_t size = 0;
  size_t limit = 0;
  int result = driver->cuCtxGetLimit(&limit, WA__CU_LIMIT_STACK_SIZE);
  if (!result && !bytes && !driver->cuModuleGetGlobal(&need, &size, module, "wa__stack_bytes"))
    result = driver->cuMemcpyDtoH(&bytes, need, sizeof bytes);
  if (!result && bytes > limit)
    result = driver->cuCtxSetLimit(WA__CU_LIMIT_STACK_SIZE, bytes);
  if (!result)
    return 0;
  struct wa__cuda_error error = wa__cuda_describe(driver, result);
  return wa__fail(-ENOMEM,
                  "cannot give each GPU thread a stack of %" PRIu64
                  " bytes: %s (%s); WA_STACK sets the size",
                  bytes, error.text, error.name);
}

int wa__cuda_load_module(const struct wa__cuda_driver *driver, const struct wa_module *image,
                         uint64_t stack_bytes, wa__cu_module **module) {
  int error = load_module(driver, module, image);
  return error ? error : reserve_stacks(driver, *module, stack_bytes);
}

void wa__cuda_reserve_stack(const struct wa__cuda_driver *driver, wa__cu_function *function) {
  int bytes = 0;
  size_t limit = 0;
  if (!driver->cuFuncGetAttribute(&bytes, WA__CU_FUNC_LOCAL_SIZE_BYTES, function) &&
      !driver->cuCtxGetLimit(&limit, WA__CU_LIMIT_STACK_SIZE) && (size_t)bytes > limit)
    (void)driver->cuCtxSetLimit(WA__CU_LIMIT_STACK_SIZE, bytes);
}
