// For onnx.sh: says what a session does with a model.
//
//   onnx-tool MODEL [SIZE...]
//
// It prints a line of NAME=NUMBER for the load, and one for each run. The inputs are zeros, and
// each of their dynamic axes has that run's SIZE.
// USES: nn
#include "nn/onnx/session.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_INPUTS = 64 };

static void must(int result) {
  if (result < 0)
    errx(1, "%s", wa_last_error());
}

/// "VmRSS:" for the process's memory now, or "VmHWM:" for the most so far.
static size_t host_bytes(const char *key) {
  char line[200];
  size_t kilobytes = 0;
  FILE *file = fopen("/proc/self/status", "r");
  if (!file)
    err(1, "/proc/self/status");
  while (fgets(line, sizeof line, file))
    if (strncmp(line, key, strlen(key)) == 0)
      kilobytes = strtoul(line + strlen(key), nullptr, 10);
  fclose(file);
  return kilobytes * 1024;
}

static wa_device_info describe(void) {
  wa_device_info info;
  must(wa_device_describe(0, &info));
  return info;
}

static void run(wa_onnx *session, int64_t size, size_t loaded_bytes) {
  size_t count;
  const wa_array *declared = wa_onnx_inputs(session, &count), *outputs;
  wa_array inputs[MOST_INPUTS];
  if (count > MOST_INPUTS)
    errx(1, "there are too many inputs");
  for (wa_array *x = inputs; x < inputs + count; x++) {
    *x = declared[x - inputs];
    x->bytes = wa_dtype_bits(x->dtype) / 8;
    for (int axis = 0; axis < x->rank; axis++)
      x->bytes *= x->shape[axis] = x->shape[axis] < 0 ? size : x->shape[axis];
    x->data = calloc(x->bytes + 1, 1);
  }
  must(wa_onnx_run(session, inputs, count, &outputs));
  for (size_t i = 0; i < count; i++)
    free((void *)inputs[i].data);
  struct wa__onnx_report report = wa__onnx_report(session);
  printf("steps=%zu packings=%zu recordings=%zu graph=%d arena=%zu live=%zu growth=%zu\n",
         report.steps, report.packings, report.recordings, report.is_graph, report.bytes,
         report.live_bytes, describe().pool_bytes - loaded_bytes);
}

int main(int argc, char **argv) {
  if (argc < 2)
    errx(2, "usage: onnx-tool MODEL [SIZE...]");
  wa_pass *start = wa_pass_create(0); // The driver's own memory is not the model's.
  wa_nn_full(start, WA_F32, WA_DIMS(1), 0);
  must(wa_run(wa_pass_finish(start), nullptr));
  size_t before = host_bytes("VmRSS:");
  wa_onnx *session;
  must(wa_onnx_open(argv[1], 0, &session));
  size_t most = host_bytes("VmHWM:");
  must(wa_device_trim(0));
  size_t loaded_bytes = describe().pool_bytes;
  printf("host=%zu device=%zu packings=%zu\n", most ? most - before : 0, loaded_bytes,
         wa__onnx_report(session).packings);
  for (int i = 2; i < argc; i++)
    run(session, strtol(argv[i], nullptr, 10), loaded_bytes);
  wa_onnx_release(session);
  return 0;
}
