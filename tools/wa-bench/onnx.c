// Image classifiers in f16, through ONNX. onnx.peer.py writes a folder for each row, with the
// model, an input and the scores to match. What is timed is the graph that wa_onnx_run() replays,
// after a copy of the input on the device.
// ROWS: resnet18 mobilenetv2
// USES: nn
#include "host/replay.h"
#include "nn/onnx/session.h"
#include "nn/onnx/tensors.h"

#include <err.h>
#include <limits.h>
#include <math.h>

enum { REPLAYS = 50, ROUNDS = 7, CLASSES = 1000 };

static const char *path_of(const char *row, const char *name) {
  static char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", row, name);
  return path;
}

/// The tolerance is the peer's.
static void check(const char *row, const wa_array *got, const wa_array *want) {
  float scores[CLASSES], wanted[CLASSES];
  if (got->bytes != 2L * CLASSES || want->bytes != sizeof wanted)
    errx(1, "%s: want %d scores", row, CLASSES);
  must(wa_convert(scores, WA_F32, got->data, got->dtype, CLASSES));
  must(wa_convert(wanted, WA_F32, want->data, want->dtype, CLASSES));
  for (int i = 0; i < CLASSES; i++)
    if (!(fabsf(scores[i] - wanted[i]) <= 0.01F))
      errx(1, "%s: score %d is %g; want %g", row, i, scores[i], wanted[i]);
}

static void measure(const char *row) {
  wa_onnx *session;
  wa_array *image, *want;
  wa_buffer *buffer;
  must(wa_onnx_open(path_of(row, "model.onnx"), 0, &session));
  must(wa__onnx_read_tensor(path_of(row, "image.pb"), &image));
  must(wa__onnx_read_tensor(path_of(row, "scores.pb"), &want));
  must(wa_buffer_create(0, WA_MEMORY_DEVICE, image->bytes, &buffer));
  must(wa_run(wa_op_upload(wa_buffer_data(buffer), image->data, image->bytes), nullptr));
  image->data = wa_buffer_data(buffer);
  double times_us[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    const wa_array *got;
    double start_us = now_us();
    must(wa_onnx_run(session, image, 1, &got));
    times_us[round] = now_us() - start_us;
    check(row, got, want);
  }
  struct wa__onnx_report report = wa__onnx_report(session);
  printf(
      "%s: %zu kernels; %zu bytes of activations, %zu live; a whole wa_onnx_run() takes %.0f us\n",
      row, report.steps, report.bytes, report.live_bytes, median(times_us, ROUNDS));
  for (int round = 0; round < ROUNDS; round++) {
    wa_op *replays[REPLAYS];
    for (int i = 0; i < REPLAYS; i++)
      replays[i] = wa__onnx_replay(session, &image->data);
    double start_us = now_us();
    must(wa_run(wa_op_sequence(replays, REPLAYS), nullptr));
    times_us[round] = (now_us() - start_us) / REPLAYS;
  }
  printf("ours %s %.2f us\n", row, median(times_us, ROUNDS));
  wa_onnx_release(session);
  wa_buffer_release(buffer);
  free(image);
  free(want);
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++)
    measure(argv[i]);
  return 0;
}
