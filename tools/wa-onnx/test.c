// `wa-onnx test`: folders with a model.onnx and test_data_set_N/{input,output}_N.pb.
#include "tool.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

/// Each set is run plainly, then as a new graph, and then as a replay.
enum { ROUNDS = 3 };

struct tolerance {
  double relative, absolute;
};

static double real_at(const wa_array *array, size_t i) {
  const char *at = (const char *)array->data + (i * wa_dtype_bits(array->dtype) / 8);
  double wide;
  float narrow;
  if (array->dtype == WA_F64)
    return memcpy(&wide, at, sizeof wide), wide;
  wa_convert(&narrow, WA_F32, at, array->dtype, 1);
  return narrow;
}

static int compare(const wa_array *got, const wa_array *want, struct tolerance tolerance) {
  if (got->dtype != want->dtype || got->rank != want->rank ||
      memcmp(got->shape, want->shape, got->rank * sizeof *got->shape) != 0)
    return wa_fail(-EINVAL, "'%s' has the wrong type or shape", got->name);
  size_t item = wa_dtype_bits(got->dtype) / 8;
  bool is_real =
      got->dtype == WA_F32 || got->dtype == WA_F16 || got->dtype == WA_BF16 || got->dtype == WA_F64;
  for (size_t i = 0; i < got->bytes / item; i++) {
    if (memcmp((const char *)got->data + (i * item), (const char *)want->data + (i * item), item) ==
        0)
      continue;
    if (!is_real)
      return wa_fail(-EINVAL, "element %zu of '%s' is wrong", i, got->name);
    double x = real_at(got, i), y = real_at(want, i);
    // One step of bf16 is wider than the usual tolerance.
    double relative = fmax(tolerance.relative, got->dtype == WA_BF16 ? 0x1p-7 : 0);
    if (!(isnan(x) && isnan(y)) &&
        !(isfinite(y) && fabs(x - y) <= tolerance.absolute + (relative * fabs(y))))
      return wa_fail(-EINVAL, "element %zu of '%s' is %.9g; want %.9g", i, got->name, x, y);
  }
  return 0;
}

static int read_port(const char *set, const char *kind, size_t index, const wa_array *declared,
                     wa_array **array) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%s_%zu.pb", set, kind, index);
  int result = wa__onnx_read_tensor(path, array);
  // The standard's older tests store bf16 as uint16.
  if (result == 0 && declared->dtype == WA_BF16 && (*array)->dtype == WA_U16)
    (*array)->dtype = WA_BF16;
  return result;
}

static int run_set(wa_onnx *session, const char *set, struct tolerance tolerance) {
  size_t input_count, output_count;
  const wa_array *inputs = wa_onnx_inputs(session, &input_count);
  const wa_array *outputs = wa_onnx_outputs(session, &output_count), *got;
  size_t count = input_count + output_count;
  wa_array **files = calloc(count, sizeof(void *)), *arrays = calloc(count, sizeof *arrays);
  int result = files && arrays ? 0 : (wa_fail(-ENOMEM, "out of memory"), -ENOMEM);
  for (size_t i = 0; i < count && result == 0; i++) {
    result = i < input_count
                 ? read_port(set, "input", i, &inputs[i], &files[i])
                 : read_port(set, "output", i - input_count, &outputs[i - input_count], &files[i]);
    if (result == 0) {
      arrays[i] = *files[i];
      arrays[i].name = nullptr;
    }
  }
  for (int round = 0; round < ROUNDS && result == 0; round++) {
    result = wa_onnx_run(session, arrays, input_count, &got);
    for (size_t i = 0; i < output_count && result == 0; i++)
      result = compare(&got[i], &arrays[input_count + i], tolerance);
  }
  for (size_t i = 0; files && i < count; i++)
    free(files[i]);
  free(files);
  free(arrays);
  return result;
}

static int run_sets(wa_onnx *session, const char *folder, struct tolerance tolerance) {
  for (int i = 0;; i++) {
    char set[PATH_MAX];
    snprintf(set, sizeof set, "%s/test_data_set_%d", folder, i);
    if (i > 0 && access(set, F_OK) < 0)
      return 0;
    int result = run_set(session, set, tolerance);
    if (result < 0)
      return result;
  }
}

int test_folders(char *const *folders, int count, double relative, double absolute) {
  int passed = 0, failed = 0, skipped = 0;
  for (int i = 0; i < count; i++) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/model.onnx", folders[i]);
    wa_onnx *session;
    int result = wa_onnx_open(path, 0, &session);
    if (result == -ENOTSUP)
      skipped++, printf("skipped %s\n", wa_last_error());
    else if (result < 0 ||
             run_sets(session, folders[i], (struct tolerance){relative, absolute}) < 0)
      failed++, printf("FAIL %s: %s\n", folders[i], wa_last_error());
    else
      passed++;
    fflush(stdout);
    wa_onnx_release(session);
  }
  printf("%d passed, %d failed, %d skipped\n", passed, failed, skipped);
  return failed != 0;
}
