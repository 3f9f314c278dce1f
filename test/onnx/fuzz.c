// libFuzzer's way into the readers of models, with their external data, and of .pb and .npy files.
// With RUNS defined it also computes each model's constants and runs it on zeros, on a device that
// has little memory.
// LINT: host
#include "../../tools/wa-onnx/tool.h"
#include "nn/onnx/model.h"

#include <assert.h>
#include <unistd.h>

#ifdef RUNS
enum { MOST_BYTES = 1 << 20, MOST_INPUTS = 8 };

int __real_wa_buffer_create(int device, wa_memory kind, size_t bytes, wa_buffer **buffer);
int __wrap_wa_buffer_create(int device, wa_memory kind, size_t bytes, wa_buffer **buffer) {
  *buffer = nullptr;
  return bytes > MOST_BYTES ? wa_fail(-ENOMEM, "the device is full")
                            : __real_wa_buffer_create(device, kind, bytes, buffer);
}

static void run(const char *path) {
  static const char zeros[MOST_BYTES];
  wa_onnx *session;
  int result = wa_onnx_open(path, 0, &session);
  size_t count = 0;
  const wa_array *declared = result < 0 ? nullptr : wa_onnx_inputs(session, &count), *outputs;
  wa_array inputs[MOST_INPUTS];
  bool fits = result == 0 && count <= MOST_INPUTS;
  for (size_t i = 0; fits && i < count; i++) {
    wa_array *x = memcpy(&inputs[i], &declared[i], sizeof *x);
    x->data = zeros;
    x->rank = x->rank < 0 ? 0 : x->rank;
    for (int axis = 0; axis < x->rank; axis++)
      x->shape[axis] = x->shape[axis] < 0 ? 2 : x->shape[axis];
    fits = wa__array_bytes(x, &x->bytes) && x->bytes <= MOST_BYTES / 16;
  }
  if (fits)
    result = wa_onnx_run(session, inputs, count, &outputs);
  if (result == -EIO || result == -EPROTO) // A kernel has faulted, or a plan was not kept to.
    fprintf(stderr, "%s\n", wa_last_error()), abort();
  wa_onnx_release(session);
  wa_device_trim(0);
}
#else
static void run(const char *) {}
#endif

static void read_model(const char *path) {
  struct model model;
  int result = wa__onnx_load(path, &model);
  assert(result == 0 || *wa_last_error());
  for (size_t i = 0; result == 0 && i < model.proto->graph->n_initializer; i++) {
    wa_array array;
    const Onnx__TensorProto *weight = model.proto->graph->initializer[i];
    result = wa__onnx_decode(model.path, weight, &array, nullptr);
    void *items = malloc(array.bytes + 1);
    result |= wa__onnx_decode(model.path, weight, &array, items);
    assert(result == 0);
    free(items);
  }
  wa__onnx_unload(&model);
  if (result == 0)
    run(path);
}

static void read_array(int (*read)(const char *path, wa_array **array), const char *path) {
  wa_array *array = nullptr;
  size_t bytes;
  if (read(path, &array) == 0) {
    assert(wa__array_bytes(array, &bytes) && bytes == array->bytes);
    assert(!bytes || memchr(array->data, ((const char *)array->data)[bytes - 1], bytes));
  }
  free(array);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char path[40];
  snprintf(path, sizeof path, "input-%d", getpid());
  FILE *file = fopen(path, "wb");
  assert(file);
  fwrite(data, 1, size, file);
  fclose(file);
  read_model(path);
  read_array(wa__onnx_read_tensor, path);
  read_array(read_npy, path);
  unlink(path);
  return 0;
}
