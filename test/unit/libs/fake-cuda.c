// A stand-in for libcuda.so.1, which test/driver/run and test/ops/run put in the real one's place.
//
// By itself it runs no code: it logs its calls on standard error, and its wa__work prints a line
// through the hostcall ring, and exits with 9. After fake_cuda_attach() it is two GPUs that run
// kernels on the program's CPU back end. Either way it waits wherever the real driver may, and it
// aborts at a call that the real one would refuse or get wrong.
//
// FAKE_CUDA_VERSION is its version, as 12020. FAKE_CUDA holds words that change its behaviour.
#include "backend/backend.h"
#include "backend/cuda_driver.h"
#include "backend/ptx.c" // NOLINT(bugprone-suspicious-include): the program keeps its own copy hidden
#include "hostcall/protocol.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOG(format, ...)                                                                           \
  (engine ? 0 : fprintf(stderr, "fake: " format "\n" __VA_OPT__(, ) __VA_ARGS__))
#define REQUIRE(condition)                                                                         \
  ((condition) ? (void)0 : (fprintf(stderr, "fake: %s needs %s\n", __func__, #condition), abort()))

enum { MULTIPROCESSORS = 10, EXIT_STATUS = 9, GPUS = 2 };
static const uint64_t stack_need = 4096;

struct wa__cu_context {
  size_t stack_limit, used_bytes;
};

struct wa__cu_function {
  char *name;
  wa__cu_context *context;
  int shared_limit;
};

static const struct wa__backend *engine;
static const struct wa_module *program;
static struct wa__device *engine_device;
static struct wa__code *engine_code;
static struct wa__signature *signatures;
static size_t signature_count;

static wa__cu_context contexts[GPUS] = {{.stack_limit = 1024}, {.stack_limit = 1024}};
static thread_local wa__cu_context *current;

static const struct wa__config *config;
static uint32_t ticket = (uint32_t)WA__FIRST_TICKET;
static int stream_state;
static int work_launches;

static bool is(const char *word) {
  const char *words = getenv("FAKE_CUDA");
  return words && strstr(words, word);
}

int wa__fail(int code, const char *, ...) { return code; }

void fake_cuda_attach(const struct wa__backend *backend, const struct wa_module *module) {
  engine = backend;
  program = module;
  struct wa__device_options options = {};
  REQUIRE(engine->count(&options) == 1 && !engine->open(&options, 0, &engine_device));
  REQUIRE(!engine->load(engine_device, module, &engine_code));
  REQUIRE(!wa__read_signatures(module->ptx, &signatures, &signature_count));
}

// The prototypes hold each function to the back end's table.
#define DECLARE(name, version, ...) int name(__VA_ARGS__);
WA__CUDA_FUNCTIONS(DECLARE)

#include "fake-cuda/streams.h"

#include "fake-cuda/memory.h"

// NOLINTBEGIN(readability-identifier-naming, readability-non-const-parameter)
int cuInit(unsigned) { return is("no-device") ? WA__CU_NO_DEVICE : 0; }

int cuGetErrorName(int error, const char **name) {
  *name = error == WA__CU_NO_DEVICE                 ? "CUDA_ERROR_NO_DEVICE"
          : error == WA__CU_ILLEGAL_ADDRESS         ? "CUDA_ERROR_ILLEGAL_ADDRESS"
          : error == WA__CU_UNSUPPORTED_PTX_VERSION ? "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"
                                                    : nullptr;
  return *name ? 0 : WA__CU_INVALID_VALUE;
}

int cuGetErrorString(int, const char **text) { return *text = "so says the fake", 0; }
int cuDeviceGetCount(int *count) { return *count = GPUS, 0; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Fake") < 0; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal >= GPUS; }

int cuDeviceGetAttribute(int *value, int attribute, int) {
  *value = attribute == WA__CU_COMPUTE_CAPABILITY_MAJOR ? (is("pascal") ? 6 : 8)
           : attribute == WA__CU_MULTIPROCESSOR_COUNT   ? MULTIPROCESSORS
           : attribute == WA__CU_KERNEL_EXEC_TIMEOUT    ? is("watchdog")
                                                        : 0;
  return 0;
}

int cuDevicePrimaryCtxSetFlags(int, unsigned) {
  REQUIRE(!engine); // A library leaves them to the process.
  return 0;
}

int cuDevicePrimaryCtxRetain(wa__cu_context **context, int device) {
  return *context = &contexts[device], 0;
}
int cuTensorMapEncodeTiled(void *, int, uint32_t, const void *, const uint64_t *, const uint64_t *,
                           const uint32_t *, const uint32_t *, int, int, int, int) {
  return WA__CU_NOT_SUPPORTED; // It is older than sm_90.
}

int cuCtxGetCurrent(wa__cu_context **context) { return *context = current, 0; }
int cuCtxSetCurrent(wa__cu_context *context) { return current = context, 0; }
int cuCtxGetLimit(size_t *value, int) { return *value = current->stack_limit, 0; }

int cuCtxSetLimit(int, size_t value) {
  REQUIRE(value > current->stack_limit);
  wait_for_all();
  current->stack_limit = value;
  return LOG("stack %zu", value), 0;
}

static char linked_cubin[] = "linked";

int cuLinkCreate(unsigned, int *, void **, wa__cu_link **) { return 0; }
int cuLinkDestroy(wa__cu_link *) { return LOG("link destroyed"), 0; }

int cuLinkAddData(wa__cu_link *, int type, const void *data, size_t bytes, const char *, unsigned,
                  int *, void **) {
  if (type != WA__CU_JIT_INPUT_PTX || bytes != strlen(data) + 1 || !strstr(data, ".version"))
    return WA__CU_INVALID_VALUE;
  if (engine && data != program->ptx)
    return WA__CU_NOT_SUPPORTED;
  return is("old-ptx") ? WA__CU_UNSUPPORTED_PTX_VERSION : 0;
}

int cuLinkComplete(wa__cu_link *, void **cubin, size_t *bytes) {
  *cubin = linked_cubin;
  *bytes = sizeof linked_cubin;
  return is("link-fails") ? WA__CU_INVALID_VALUE : 0;
}

int cuModuleLoadDataEx(wa__cu_module **, const void *image, unsigned option_count, int *options,
                       void **values) {
  REQUIRE(current);
  wait_for_all();
  if (image == linked_cubin)
    return LOG("module linked"), 0;
  bool is_cubin = strncmp(image, "\177ELF", 4) == 0;
  if (!is_cubin && !strstr(image, ".version"))
    return WA__CU_INVALID_VALUE;
  if (is_cubin && (is("other-gpu") || is("old-ptx")))
    return WA__CU_NO_BINARY_FOR_GPU;
  if (!is("old-ptx") && (!engine || image == program->ptx || image == program->cubin))
    return LOG("module %s", is_cubin ? "cubin" : "ptx"), 0;
  if (option_count == 2 && options[0] == WA__CU_JIT_ERROR_LOG_BUFFER)
    (void)snprintf(values[0], (size_t)values[1], "fatal: Unsupported .version 100%%s");
  return WA__CU_UNSUPPORTED_PTX_VERSION;
}

int cuModuleGetFunction(wa__cu_function **function, wa__cu_module *, const char *name) {
  wait_for_all();
  *function = malloc(sizeof **function);
  REQUIRE(*function);
  **function = (wa__cu_function){strdup(name), current, 48 << 10};
  if (!config)
    LOG("loaded %s", name);
  return 0;
}

int cuModuleGetGlobal(void **address, size_t *bytes, wa__cu_module *, const char *name) {
  *address = (void *)&stack_need;
  *bytes = sizeof stack_need;
  return strcmp(name, "wa__stack_bytes") == 0 ? 0 : WA__CU_NOT_FOUND;
}

static int local_bytes(const wa__cu_function *function) {
  return strcmp(function->name, "use_stack") == 0 ? 8192 : 0;
}

int cuFuncGetAttribute(int *value, int attribute, wa__cu_function *function) {
  REQUIRE(attribute == WA__CU_FUNC_LOCAL_SIZE_BYTES);
  return *value = local_bytes(function), 0;
}

int cuFuncSetAttribute(wa__cu_function *function, int attribute, int value) {
  REQUIRE(attribute == WA__CU_FUNC_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  return function->shared_limit = value, 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, wa__cu_function *, int, size_t) {
  return *blocks = is("light") ? 8 : 2, 0;
}

static void send_slot(struct wa__message_slot slot) {
  struct wa__hostcall_area *area = config->hostcall;
  for (int i = 0; i < 4; i++)
    __atomic_store_n(&area->messages[ticket % area->slots].word[i],
                     slot.word[i] | wa__lap(ticket, area->slots), __ATOMIC_RELEASE);
  ticket++;
}

static void work(void) {
  if (is("parks") && ++work_launches < 3) {
    config->control->park_reason = work_launches == 1 ? WA__PARK_SLICE : WA__PARK_IDLE;
    config->control->park_sleep_ns = work_launches == 1 ? INT64_MAX : 1000000;
    return;
  }
  struct wa__message_slot text = {};
  memcpy(text.word, "output\n", WA__WORD_BYTES);
  send_slot(wa__encode_message(&(struct wa__message){
      .service = WA__SERVICE_PRINT, .target = 2, .input_size = WA__WORD_BYTES, .is_inline = true}));
  send_slot(text);
  stream_state = is("fault") ? WA__CU_ILLEGAL_ADDRESS : WA__CU_NOT_READY;
  if (!is("fault"))
    send_slot(wa__encode_message(
        &(struct wa__message){.service = WA__SERVICE_EXIT, .argument = EXIT_STATUS}));
  while (is("blocking"))
    pause();
}

static int launch_on_engine(wa__cu_function *function, struct wa__launch launch, void **parameters,
                            wa__cu_stream *handle) {
  // The CPU's code has one copy of its statics, which only the first GPU to ask may set up.
  static wa__cu_context *first;
  first = first ? first : current;
  if (strncmp(function->name, "wa__", 4) == 0 && current != first)
    return 0;
  if ((size_t)local_bytes(function) > current->stack_limit)
    wait_for_all();
  if (launch.shape.shared_bytes > (uint32_t)function->shared_limit)
    return WA__CU_INVALID_VALUE;
  REQUIRE(!engine->find(engine_code, function->name, &launch.kernel));
  const struct wa__signature *signature =
      wa__find_signature(signatures, signature_count, function->name);
  char arguments[WA__MAX_ARGUMENT_BYTES];
  for (uint32_t i = 0; i < signature->count; i++) {
    uint32_t end = i + 1 < signature->count ? signature->offsets[i + 1] : signature->bytes;
    memcpy(arguments + signature->offsets[i], parameters[i], end - signature->offsets[i]);
  }
  launch.arguments = arguments;
  launch.argument_bytes = signature->bytes;
  struct stream *stream = add_work(handle);
  int result = verdict(engine->launch(engine_device, stream->native, &launch));
  if (getenv("CUDA_LAUNCH_BLOCKING") && !stream->clock.capture)
    wait_for(stream);
  return result;
}

int cuLaunchKernel(wa__cu_function *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   wa__cu_stream *stream, void **parameters, void **extra) {
  REQUIRE(function->context == current && !extra); // whose layout is not a struct's
  struct wa__launch launch = {
      .shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes}};
  if (engine)
    return launch_on_engine(function, launch, parameters, stream);
  LOG("launch %s %u x %u", function->name, grid_x, block_x);
  if (strcmp(function->name, "wa__setup") != 0)
    return work(), 0;
  config = *(const struct wa__config **)parameters[0];
  LOG("heap %lu MiB, %u workers, slice %ld ms", config->heap_bytes >> 20, config->workers,
      config->slice_ns / 1000000);
  return 0;
}

int cuLaunchKernelEx(const struct wa__cu_launch_config *launch, wa__cu_function *function,
                     void **parameters, void **extra) {
  return cuLaunchKernel(function, launch->grid[0], launch->grid[1], launch->grid[2],
                        launch->block[0], launch->block[1], launch->block[2], launch->shared_bytes,
                        launch->stream, parameters, extra);
}

int cuDriverGetVersion(int *version) {
  const char *own_version = getenv("FAKE_CUDA_VERSION");
  *version = own_version ? (int)strtol(own_version, nullptr, 10) : 13000;
  return 0;
}

static int wrong_signature(void) { abort(); }

// As the real driver does, it gives the signature that was current in the version asked for. The
// versions here are those of the toolkit's cudaTypedefs.h, but that the fake version 13 changes
// every signature, which the real one does to a few.
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t, int *status) {
#define ROW(name, since)                                                                           \
  {                                                                                                \
    #name, since, (void *)(name)                                                                   \
  }
  static const struct {
    const char *name;
    int since;
    void *function;
  } rows[] = {
      ROW(cuInit, 2000),
      ROW(cuGetErrorName, 6000),
      ROW(cuGetErrorString, 6000),
      ROW(cuDeviceGet, 2000),
      ROW(cuDeviceGetAttribute, 2000),
      ROW(cuDevicePrimaryCtxSetFlags, 11000),
      ROW(cuDevicePrimaryCtxRetain, 7000),
      ROW(cuCtxSetCurrent, 4000),
      ROW(cuCtxSetLimit, 3010),
      ROW(cuLinkCreate, 6050),
      ROW(cuLinkAddData, 6050),
      ROW(cuLinkComplete, 5050),
      ROW(cuLinkDestroy, 5050),
      ROW(cuModuleLoadDataEx, 2010),
      ROW(cuModuleGetFunction, 2000),
      ROW(cuModuleGetGlobal, 3020),
      ROW(cuFuncSetAttribute, 9000),
      ROW(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
      ROW(cuMemGetInfo, 3020),
      ROW(cuMemAlloc, 3020),
      ROW(cuMemHostAlloc, 2020),
      ROW(cuMemcpyDtoH, 3020),
      ROW(cuStreamCreate, 2000),
      ROW(cuStreamQuery, 2000),
      ROW(cuLaunchKernel, 4000),
      ROW(cuLaunchKernelEx, 11060),
      ROW(cuDriverGetVersion, 2020),
      ROW(cuDeviceGetCount, 2000),
      ROW(cuDeviceGetName, 2000),
      ROW(cuCtxGetCurrent, 4000),
      ROW(cuCtxGetLimit, 3010),
      ROW(cuFuncGetAttribute, 2020),
      ROW(cuMemFree, 3020),
      ROW(cuMemFreeHost, 2000),
      ROW(cuMemcpyAsync, 4000),
      ROW(cuMemsetD8Async, 3020),
      ROW(cuMemsetD16Async, 3020),
      ROW(cuMemsetD32Async, 3020),
      ROW(cuStreamDestroy, 4000),
      ROW(cuStreamWaitEvent, 3020),
      ROW(cuStreamBeginCapture, 10010),
      ROW(cuStreamEndCapture, 10000),
      ROW(cuThreadExchangeStreamCaptureMode, 10010),
      ROW(cuEventCreate, 2000),
      ROW(cuEventRecord, 2000),
      ROW(cuEventQuery, 2000),
      ROW(cuGraphInstantiateWithFlags, 11040),
      ROW(cuGraphLaunch, 10000),
      ROW(cuGraphDestroy, 10000),
      ROW(cuGraphExecDestroy, 10000),
      ROW(cuLaunchHostFunc, 10000),
      ROW(cuTensorMapEncodeTiled, 12000),
  };
  const char *own_version = getenv("FAKE_CUDA_VERSION");
  if (own_version && version > strtol(own_version, nullptr, 10))
    return WA__CU_INVALID_VALUE;
  *function = nullptr;
  for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
    if (strcmp(rows[i].name, name) == 0 && !(is("without") && is(name)))
      *function =
          version < rows[i].since || version >= 13000 ? (void *)wrong_signature : rows[i].function;
  *status = *function == nullptr;
  return 0;
}
// NOLINTEND(readability-identifier-naming, readability-non-const-parameter)
