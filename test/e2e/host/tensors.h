// The harness of the tests of tensors, which are host programs.
//
// A case records its work in `pass`, and calls run(). Inputs lie among bytes that read as NaN. So
// does each result, before it is written, and run() checks the bytes on both sides of it. For that
// a test links with -Wl,--wrap=wa_nn_empty.
#ifndef WA_TEST_TENSORS_H
#define WA_TEST_TENSORS_H

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/nn.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { GUARD_BYTES = 256, MOST_KEPT = 4096 };

static const wa_dtype reals[] = {WA_F32, WA_F16, WA_BF16};
static wa_pass *pass;
static bool on_gpu, has_guards = true;
static int failures;
static char context[256]; ///< What the case is trying, for messages.
static uint64_t seed = 1;

#define CONTEXT(...) snprintf(context, sizeof context, __VA_ARGS__)
#define CHECK(...) ((__VA_ARGS__) ? (void)0 : fail("line %d: false: %s", __LINE__, #__VA_ARGS__))

__attribute__((format(printf, 1, 2))) static inline void fail(const char *format, ...) {
  if (failures++ >= 10)
    return;
  va_list arguments;
  va_start(arguments, format);
  printf("%s: ", context);
  vprintf(format, arguments);
  putchar('\n');
  va_end(arguments);
}

static inline uint32_t draw(uint32_t below) {
  seed = (seed * 6364136223846793005U) + 1442695040888963407U;
  return (seed >> 33) % below;
}

static void *kept[MOST_KEPT];
static size_t kept_count;

/// Zeros, which last until forget() or the end of the case.
static inline void *scratch(size_t bytes) {
  void *memory = kept_count < MOST_KEPT ? calloc(1, bytes + 1) : nullptr;
  if (!memory)
    abort();
  return kept[kept_count++] = memory;
}

static inline void forget(void) {
  while (kept_count)
    free(kept[--kept_count]);
}

static inline int64_t elements(wa_dims dims) {
  int64_t count = 1;
  for (int axis = 0; axis < dims.rank; axis++)
    count *= dims.size[axis];
  return count;
}

static inline size_t item_bytes(wa_dtype type) { return wa_dtype_bits(type) / 8; }

/// The most that rounding to `type` changes a number, relative to it.
static inline double rounding(wa_dtype type) {
  return type == WA_F32 ? 0x1p-24 : type == WA_F16 ? 0x1p-11 : 0x1p-8;
}

static inline double read_item(const void *data, wa_dtype type, int64_t i) {
  if (type == WA_I32 || type == WA_I64)
    return type == WA_I32 ? ((const int32_t *)data)[i] : (double)((const int64_t *)data)[i];
  if (type == WA_I8 || type == WA_U8)
    return type == WA_I8 ? ((const int8_t *)data)[i] : ((const uint8_t *)data)[i];
  float value;
  wa_convert(&value, WA_F32, (const char *)data + (i * item_bytes(type)), type, 1);
  return value;
}

static inline void write_item(void *data, wa_dtype type, int64_t i, double value) {
  char *place = (char *)data + (i * item_bytes(type));
  if (type == WA_F32 || type == WA_F16 || type == WA_BF16)
    wa_convert(place, type, &value, WA_F64, 1);
  else
    memcpy(place, &(int64_t){(int64_t)value}, item_bytes(type));
}

// Results.

static struct guarded {
  wa_buffer *buffer;
  unsigned char seen[2][GUARD_BYTES];
} guarded[MOST_KEPT];
static size_t guarded_count;

wa_tensor *__real_wa_nn_empty(wa_pass *owner, wa_dtype type, wa_dims dims);
wa_tensor *__wrap_wa_nn_empty(wa_pass *owner, wa_dtype type, wa_dims dims);

// NOLINTNEXTLINE(misc-definitions-in-headers): each test is one file.
wa_tensor *__wrap_wa_nn_empty(wa_pass *owner, wa_dtype type, wa_dims dims) {
  wa_tensor *plain = __real_wa_nn_empty(owner, type, dims);
  if (!plain || !has_guards)
    return plain;
  wa_pass_discard(owner, plain);
  size_t bytes = (elements(dims) * item_bytes(type)) + (2 * GUARD_BYTES);
  wa_buffer **buffer = &guarded[guarded_count].buffer;
  if (++guarded_count == MOST_KEPT || wa_buffer_create(0, WA_MEMORY_DEVICE, bytes, buffer) < 0)
    abort();
  wa_pass_append(owner, wa_op_fill(wa_buffer_data(*buffer), bytes, "\xff", 1));
  return wa_nn_wrap(owner, type, dims, nullptr, *buffer, GUARD_BYTES);
}

/// Runs `pass`, and starts another.
static inline int try_run(void) {
  for (struct guarded *each = guarded; each < guarded + guarded_count; each++) {
    char *start = wa_buffer_data(each->buffer), *end = start + wa_buffer_size(each->buffer);
    wa_pass_append(pass, wa_op_download(each->seen[0], start, GUARD_BYTES));
    wa_pass_append(pass, wa_op_download(each->seen[1], end - GUARD_BYTES, GUARD_BYTES));
  }
  int result = wa_run(wa_pass_finish(pass), nullptr);
  for (; guarded_count; guarded_count--) {
    struct guarded *each = &guarded[guarded_count - 1];
    for (int i = 0; i < 2 * GUARD_BYTES && result == 0; i++)
      if (each->seen[i / GUARD_BYTES][i % GUARD_BYTES] != 0xff)
        fail("guard byte %d of a result has been written", i);
    wa_buffer_release(each->buffer);
  }
  pass = wa_pass_create(0);
  return result;
}

static inline void run(void) {
  if (try_run() < 0)
    fail("%s", wa_last_error());
}

/// `result` must be `code`, with a message that has `text`.
static inline void refused(int result, int code, const char *text) {
  if (result != code || !strstr(wa_last_error(), text))
    fail("got %d, \"%s\"; want %d, \"%s\"", result, result ? wa_last_error() : "", code, text);
}

static inline void run_refused(int code, const char *text) { refused(try_run(), code, text); }

/// Runs the pass, and gives the elements of `x`, which must have this type and shape.
static inline double *result_of(wa_tensor *x, wa_dtype type, wa_dims dims) {
  double *values = scratch(elements(dims) * sizeof *values);
  void *raw = scratch(elements(dims) * item_bytes(type));
  if (x && (x->type != type || x->dims.rank != dims.rank ||
            memcmp(x->dims.size, dims.size, dims.rank * sizeof *dims.size) != 0))
    fail("the result has another type or shape");
  else
    wa_nn_download(pass, raw, x);
  run();
  for (int64_t i = 0; i < elements(dims); i++)
    values[i] = read_item(raw, type, i);
  return values;
}

/// `got` must be `want`, give or take `slack`, rounded to `type`. NaN matches only NaN.
static inline void check_value(int64_t i, double got, double want, wa_dtype type, double slack) {
  double subnormal = type == WA_F16 ? 0x1p-25 : 0x1p-126;
  if (type == WA_F16 && fabs(want) >= 65520)
    want *= INFINITY;
  bool is_near = fabs(got - want) <= ((fabs(want) + slack) * rounding(type)) + slack + subnormal;
  if (isfinite(want) ? !is_near : got != want && !(isnan(got) && isnan(want)))
    fail("element %ld is %.9g; want %.9g, give or take %g", i, got, want, slack);
}

static inline uint64_t bytes_in_use(void) {
  wa_device_info info;
  CHECK(wa_device_describe(0, &info) == 0);
  return info.pool_bytes - info.cached_bytes;
}

// Inputs.

enum layout { DENSE, PADDED, SHIFTED, REVERSED, LAYOUTS };

struct input {
  wa_tensor *tensor;
  double *values; ///< In row-major order, as rounded.
};

/// PADDED has 16 bytes between rows; SHIFTED also starts one element on; REVERSED is column-major.
static inline struct input input_of(wa_dtype type, wa_dims dims, enum layout layout,
                                    const double *values) {
  int64_t strides[WA_MAX_RANK], span = 1, start = GUARD_BYTES + (layout == SHIFTED);
  for (int i = 0; i < dims.rank; i++) {
    int axis = layout == REVERSED ? i : dims.rank - 1 - i;
    strides[axis] = span;
    span *= dims.size[axis];
    span += i == 0 && (layout == PADDED || layout == SHIFTED) ? 16 / item_bytes(type) : 0;
  }
  size_t bytes = (start + span + GUARD_BYTES) * item_bytes(type);
  void *image = memset(scratch(bytes), 0xff, bytes);
  struct input input = {.values = scratch(elements(dims) * sizeof(double))};
  for (int64_t i = 0; i < elements(dims); i++) {
    int64_t at = start;
    for (int64_t rest = i, axis = dims.rank - 1; axis >= 0; rest /= dims.size[axis--])
      at += rest % dims.size[axis] * strides[axis];
    write_item(image, type, at, values[i]);
    input.values[i] = read_item(image, type, at);
  }
  wa_buffer *buffer;
  if (wa_buffer_create(0, WA_MEMORY_DEVICE, bytes, &buffer) < 0)
    abort();
  wa_pass_append(pass, wa_op_upload(wa_buffer_data(buffer), image, bytes));
  input.tensor = wa_nn_wrap(pass, type, dims, strides, buffer, start * item_bytes(type));
  wa_buffer_release(buffer);
  return input;
}

static inline double *random_values(int64_t count, double low, double high) {
  double *values = scratch(count * sizeof *values);
  for (int64_t i = 0; i < count; i++)
    values[i] = low + ((high - low) * draw(1 << 30) * 0x1p-30);
  return values;
}

static inline struct input random_input(wa_dtype type, wa_dims dims, enum layout layout,
                                        double spread) {
  return input_of(type, dims, layout, random_values(elements(dims), -spread, spread));
}

static inline wa_tensor *zeros(wa_dtype type, wa_dims dims) {
  return wa_nn_full(pass, type, dims, 0);
}

static inline wa_tensor *ones(wa_dims dims) { return wa_nn_full(pass, WA_F32, dims, 1); }

// References.

static inline double activated(wa_activation how, double x) {
  const double results[] = {[WA_IDENTITY] = x,
                            [WA_RELU] = x < 0 ? 0 : x,
                            [WA_GELU] = x * erfc(-x / sqrt(2)) / 2,
                            [WA_GELU_TANH] =
                                x * (1 + tanh(sqrt(2 / M_PI) * (x + (0.044715 * x * x * x)))) / 2,
                            [WA_SILU] = x / (1 + exp(-x)),
                            [WA_SIGMOID] = 1 / (1 + exp(-x)),
                            [WA_TANH] = tanh(x)};
  return results[how];
}

// Cases.

#define TEST_MAIN(...)                                                                             \
  int main(int argc, char **argv) {                                                                \
    void (*cases[])(void) = {__VA_ARGS__};                                                         \
    char names[] = #__VA_ARGS__;                                                                   \
    return run_cases(cases, names, argc, argv);                                                    \
  }

static inline int run_cases(void (**cases)(void), char *names, int argc, char **argv) {
  wa_device_info info;
  if (wa_device_describe(0, &info) < 0)
    return printf("FAIL device: %s\n", wa_last_error());
  on_gpu = info.is_gpu;
  pass = wa_pass_create(0);
  int status = 0, ran = 0;
  for (char *name; (name = strtok_r(names, ", ", &names)); cases++) {
    bool wanted = argc < 2;
    for (int i = 1; i < argc; i++)
      wanted |= strcmp(argv[i], name) == 0;
    if (!wanted)
      continue;
    ran++;
    seed = 1;
    failures = 0;
    has_guards = true;
    CONTEXT("%s", name);
    (*cases)();
    run();
    forget();
    printf("%s %s\n", failures ? "FAIL" : "ok", name);
    fflush(stdout);
    status |= failures != 0;
  }
  wa_op_release(wa_pass_finish(pass));
  return ran < argc - 1 ? printf("FAIL arguments: one of them names no case\n") : status;
}

#endif
