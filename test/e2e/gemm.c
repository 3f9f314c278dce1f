// Matrix products of seeded shapes and options, against sums in double. gemm.sh runs it.
//
// Every byte around and between the matrices is 0xff: a NaN that spoils any result it gets into,
// and in the output a guard. The Hopper kernels run on the CPU too, through their twins.
// USES: nn
#include "nn/gemm.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GUARD_BYTES = 256, MOST_TERMS = 4'000'000 };
static const enum wa__gemm_kernel any_kernel = WA__GEMM_KERNELS;

static wa_device_info info;
static uint64_t state;

static uint32_t below(uint32_t limit) {
  state = (state * 6364136223846793005ULL) + 1442695040888963407ULL;
  return (uint32_t)(state >> 33) % limit;
}

static void must(int error) {
  if (error) {
    printf("FAIL gemm: %s\n", wa_last_error());
    exit(1);
  }
}

// Matrices, each with a copy on the host.

struct matrix {
  enum wa__gemm_type type;
  struct wa__gemm_operand place; // On the device.
  size_t start, bytes;
  char *host;
  wa_buffer *buffer;
};

static int size_of(enum wa__gemm_type type) {
  return type == WA__GEMM_F16 || type == WA__GEMM_BF16 ? 2
         : type == WA__GEMM_I8 || type == WA__GEMM_I4  ? 1
                                                       : 4;
}

static void *item(const struct matrix *self, int64_t batch, int64_t row, int64_t column) {
  int64_t index =
      (batch * self->place.batch) + (row * self->place.row) + (column * self->place.column);
  return self->host + self->start + (index * size_of(self->type));
}

static double get(const struct matrix *self, int64_t batch, int64_t row, int64_t column) {
  const void *at = item(self, batch, row, column);
  switch (self->type) {
  case WA__GEMM_F16: {
    int bits = *(const uint16_t *)at;
    int exponent = bits >> 10 & 31;
    double size = exponent == 31 ? NAN
                  : exponent     ? (1024 + (bits & 1023)) * 0x1p-25 * (1 << exponent)
                                 : (bits & 1023) * 0x1p-24;
    return bits >> 15 ? -size : size;
  }
  case WA__GEMM_BF16:
    return __builtin_bit_cast(float, (uint32_t)*(const uint16_t *)at << 16);
  case WA__GEMM_I8:
    return *(const int8_t *)at;
  case WA__GEMM_I32:
    return *(const int32_t *)at;
  default:
    return *(const float *)at;
  }
}

static void randomise(enum wa__gemm_type type, void *at) {
  float real = ((float)below(1 << 24) * 0x1p-23F) - 1;
  if (type == WA__GEMM_F16)
    *(uint16_t *)at = below(2) << 15 | (0x3000 + below(0xc00));
  else if (type == WA__GEMM_BF16)
    *(uint16_t *)at = __builtin_bit_cast(uint32_t, real) >> 16;
  else if (type == WA__GEMM_I32)
    *(int32_t *)at = (int32_t)below(1 << 30) - (1 << 29); // More than a float holds.
  else if (size_of(type) == 1)
    *(uint8_t *)at = below(256);
  else
    *(float *)at = real;
}

enum layout {
  TRANSPOSED = 1,
  UNALIGNED = 2,
  SPACED = 4,    // No stride is 1.
  BROADCAST = 8, // All batches are the same.
  DENSE = 16,
  BLANK = 32,
};

static struct matrix make_matrix(enum wa__gemm_type type, int64_t batches, int64_t rows,
                                 int64_t columns, int layout) {
  int64_t step = layout & SPACED ? 2 : 1;
  int64_t pitch = (layout & TRANSPOSED ? rows : columns) * step;
  if (!(layout & DENSE))
    pitch = layout & UNALIGNED ? pitch | 1 : (pitch + 16) / 16 * 16;
  int64_t batch = pitch * ((layout & TRANSPOSED ? columns : rows) + !(layout & DENSE));
  struct matrix self = {.type = type,
                        .place = {.row = layout & TRANSPOSED ? step : pitch,
                                  .column = layout & TRANSPOSED ? pitch : step,
                                  .batch = layout & BROADCAST ? 0 : batch},
                        .start = GUARD_BYTES + (layout & UNALIGNED ? size_of(type) : 0)};
  self.bytes = self.start + (batches * batch * size_of(type)) + GUARD_BYTES;
  self.host = malloc(self.bytes);
  if (!self.host)
    abort();
  memset(self.host, 0xff, self.bytes);
  for (int64_t i = 0; i < batches * rows && !(layout & BLANK); i++)
    for (int64_t column = 0; column < columns; column++)
      randomise(type, item(&self, i / rows, i % rows, column));
  must(wa_buffer_create(0, WA_MEMORY_DEVICE, self.bytes, &self.buffer));
  must(wa_run(wa_op_upload(wa_buffer_data(self.buffer), self.host, self.bytes), nullptr));
  self.place.data = (char *)wa_buffer_data(self.buffer) + self.start;
  return self;
}

// One product.

struct trial {
  struct wa__gemm gemm; // Without its matrices.
  int a_layout, b_layout, c_layout;
  bool has_bias;
  enum { NO_ADDEND, OWN_ADDEND, ADDS_IN_PLACE } addend;
};

struct matrices {
  struct matrix a, b, scales, bias, addend, c;
};

static double weight(const struct wa__gemm *gemm, const struct matrices *all, int64_t batch,
                     int64_t i, int64_t column) {
  if (gemm->type != WA__GEMM_I4)
    return get(&all->b, batch, i, column);
  int nibble = *(uint8_t *)item(&all->b, 0, i / 2, column) >> (i % 2 * 4) & 15;
  return (nibble - 8) * get(&all->scales, 0, column, i / gemm->group);
}

static double activate(enum wa__gemm_activation activation, double x) {
  switch (activation) {
  case WA__GEMM_RELU:
    return fmax(x, 0);
  case WA__GEMM_GELU:
    return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + (0.044715 * x * x * x))));
  case WA__GEMM_SILU:
    return x / (1 + exp(-x));
  default:
    return x;
  }
}

static bool is_right(const struct wa__gemm *gemm, const struct matrices *all, int64_t batch,
                     int64_t row, int64_t column) {
  double sum = 0;
  double size = 0;
  double squares = 0;
  for (int64_t i = 0; i < gemm->k; i++) {
    double term = get(&all->a, batch, row, i) * weight(gemm, all, batch, i, column);
    sum += term;
    size += fabs(term);
    squares += term * term;
  }
  double alpha = gemm->alpha != 0 ? gemm->alpha : 1;
  double bias = gemm->bias ? get(&all->bias, 0, 0, column) : 0;
  double addend = gemm->addend ? get(&all->addend, batch, row, column) : 0;
  double want = activate(gemm->activation, (alpha * sum) + bias) + addend;

  // Sums in f32 lose far less than 16 roundings of the terms' size, and so does the activation.
  // Rounding operands to 10 bits is a random walk, of which this allows ten deviations.
  double tolerance = 16 * FLT_EPSILON * ((alpha * size) + fabs(bias) + fabs(addend));
  if (gemm->type == WA__GEMM_TF32 || gemm->type == WA__GEMM_I4)
    tolerance += alpha * sqrt(squares) * 0x1p-8;
  if (size_of(gemm->output) == 2)
    tolerance +=
        ((fabs(want) + tolerance) * (gemm->output == WA__GEMM_F16 ? 0x1p-11 : 0x1p-8)) + 0x1p-25;
  double got = get(&all->c, batch, row, column);
  if (fabs(got - want) <= (gemm->output == WA__GEMM_I32 ? 0 : tolerance))
    return true;
  printf("  at %ld, %ld of batch %ld: got %.9g, want %.9g\n", row, column, batch, got, want);
  return false;
}

/// Of a large product it checks a sample, and that the rest has been written.
static bool check_output(const struct wa__gemm *gemm, const struct matrices *all) {
  int64_t count = gemm->batch * gemm->m * gemm->n;
  uint32_t one_in = 1 + (count * gemm->k / MOST_TERMS);
  for (int64_t i = 0; i < count; i++) {
    int64_t batch = i / gemm->n / gemm->m;
    int64_t row = i / gemm->n % gemm->m;
    int64_t column = i % gemm->n;
    if ((!below(one_in) || isnan(get(&all->c, batch, row, column))) &&
        !is_right(gemm, all, batch, row, column))
      return false;
    memset(item(&all->c, batch, row, column), 0xff, size_of(gemm->output));
  }
  for (size_t i = 0; i < all->c.bytes; i++)
    if (all->c.host[i] != (char)0xff)
      return printf("  byte %zu, outside the output, was written\n", i), false;
  return true;
}

static bool passes(struct trial trial, enum wa__gemm_kernel kernel) {
  struct wa__gemm *g = &trial.gemm;
  g->batch += !g->batch;
  bool is_packed = g->type == WA__GEMM_I4;
  struct matrices all = {
      .a = make_matrix(is_packed ? WA__GEMM_F16 : g->type, g->batch, g->m, g->k, trial.a_layout),
      .b = is_packed ? make_matrix(g->type, 1, g->k / 2, g->n, TRANSPOSED | DENSE)
                     : make_matrix(g->type, g->batch, g->k, g->n, trial.b_layout),
      .scales = make_matrix(WA__GEMM_F16, 1, g->n, is_packed ? g->k / g->group : 0, DENSE),
      .bias = make_matrix(g->output, 1, 1, g->n, trial.c_layout),
      .addend =
          make_matrix(g->output, g->batch, g->m, g->n, trial.c_layout | (trial.addend ? 0 : BLANK)),
      .c = make_matrix(g->output, g->batch, g->m, g->n, trial.c_layout | BLANK)};
  const struct matrix *result = trial.addend == ADDS_IN_PLACE ? &all.addend : &all.c;
  g->a = all.a.place;
  g->b = all.b.place;
  g->c = (void *)result->place.data;
  g->c_row = result->place.row;
  g->c_batch = result->place.batch;
  g->scales = all.scales.place.data;
  g->bias = trial.has_bias ? all.bias.place.data : nullptr;
  g->addend = trial.addend ? all.addend.place.data : nullptr;
  wa_op *steps[] = {wa__gemm_with(0, g, kernel),
                    wa_op_download(all.c.host, wa_buffer_data(result->buffer), all.c.bytes)};
  int error = wa_run(wa_op_sequence(steps, 2), nullptr);
  bool passed = !error && check_output(g, &all);
  if (!passed)
    printf("  %s\n  in %ld of %ld x %ld x %ld, types %d and %d, layouts %d %d %d, bias %d, "
           "activation %d, addend %d, splits %d\n",
           error ? wa_last_error() : "a wrong result", g->batch, g->m, g->n, g->k, g->type,
           g->output, trial.a_layout, trial.b_layout, trial.c_layout, trial.has_bias, g->activation,
           trial.addend, g->splits);
  struct matrix *each[] = {&all.a, &all.b, &all.scales, &all.bias, &all.addend, &all.c};
  for (size_t i = 0; i < sizeof each / sizeof *each; i++) {
    free(each[i]->host);
    wa_buffer_release(each[i]->buffer);
  }
  return passed;
}

// Choosing products.

/// Every type and pair of layouts that the Hopper kernels have, and then those that they lack.
static const struct form {
  enum wa__gemm_type type;
  int a, b;
} forms[] = {
    {WA__GEMM_F16, 0, TRANSPOSED},
    {WA__GEMM_F16, 0, 0},
    {WA__GEMM_F16, TRANSPOSED, 0},
    {WA__GEMM_F16, TRANSPOSED, TRANSPOSED},
    {WA__GEMM_BF16, 0, TRANSPOSED},
    {WA__GEMM_BF16, 0, 0},
    {WA__GEMM_BF16, TRANSPOSED, 0},
    {WA__GEMM_BF16, TRANSPOSED, TRANSPOSED},
    {WA__GEMM_TF32, 0, TRANSPOSED},
    {WA__GEMM_I8, 0, TRANSPOSED},
    {WA__GEMM_I4, 0, 0},
    {WA__GEMM_I4, TRANSPOSED, 0},
    {WA__GEMM_F32, 0, TRANSPOSED},
    {WA__GEMM_F32, 0, 0},
    {WA__GEMM_F32, TRANSPOSED, 0},
    {WA__GEMM_F32, TRANSPOSED, TRANSPOSED},
    {WA__GEMM_TF32, TRANSPOSED, 0},
    {WA__GEMM_I8, TRANSPOSED, 0},
};
enum { WIDE_FORMS = 10, HOPPER_FORMS = 12, FORMS = sizeof forms / sizeof *forms };

/// Mostly just beside a multiple of 16, or a multiple of 8.
static int64_t awkward(int most) {
  int64_t size = 1 + below(most);
  return below(4) == 0 ? size
         : below(2)    ? (size + 7) / 8 * 8
                       : ((size + 15) / 16 * 16) + below(3) - 1;
}

static struct trial choose(struct form form, int64_t m, int64_t n, int64_t k) {
  struct trial trial = {.gemm = {.m = m,
                                 .n = n,
                                 .k = k,
                                 .type = form.type,
                                 .batch = below(3) ? 1 : 2,
                                 .splits = below(4)},
                        .a_layout = form.a | (below(4) ? 0 : BROADCAST),
                        .b_layout = form.b | (below(4) ? 0 : BROADCAST),
                        .c_layout = below(4) ? 0 : UNALIGNED,
                        .has_bias = below(2),
                        .addend = below(3)};
  struct wa__gemm *gemm = &trial.gemm;
  gemm->output = !below(3)                  ? WA__GEMM_F32
                 : form.type == WA__GEMM_I8 ? WA__GEMM_I32
                 : form.type == WA__GEMM_I4 ? WA__GEMM_F16
                                            : form.type;
  if (gemm->output != WA__GEMM_I32) {
    gemm->activation = below(4);
    gemm->alpha = form.type == WA__GEMM_I8 ? 1e-4F : below(2) ? 0 : 0.3F;
  }
  if (form.type == WA__GEMM_I4) {
    gemm->group = 32 * (1 + below(3));
    gemm->k = (k + gemm->group - 1) / gemm->group * gemm->group;
  }
  return trial;
}

// The cases.

static bool test_kernel(enum wa__gemm_kernel kernel) {
  bool is_hopper = kernel > WA__GEMM_FEW && kernel != any_kernel;
  int form_count = !is_hopper ? FORMS : kernel <= WA__GEMM_128X192 ? WIDE_FORMS : HOPPER_FORMS;
  int rounds = is_hopper ? 1 + info.is_gpu : 4;
  bool passed = true;
  for (int i = 0; i < rounds * form_count; i++) {
    int64_t m = awkward(kernel == WA__GEMM_FEW ? 20 : info.is_gpu ? 270 : 150);
    int64_t n = awkward(info.is_gpu || form_count == WIDE_FORMS ? 300 : 150);
    struct trial trial =
        choose(forms[i % form_count], m, n, awkward(is_hopper && info.is_gpu ? 1200 : 200));
    if (kernel == WA__GEMM_SMALL) {
      trial = choose(forms[HOPPER_FORMS + (i % 5)], awkward(70), awkward(70), trial.gemm.k);
      trial.gemm.activation %= WA__GEMM_RELU + 1;
      trial.gemm.splits = 0;
    }
    if (!is_hopper && i >= 2 * form_count) {
      trial.a_layout |= (int)below(4) * UNALIGNED;
      trial.b_layout |= (int)below(4) * UNALIGNED;
    }
    passed &= passes(trial, kernel);
  }
  if (kernel == WA__GEMM_SMALL)
    return passed;
  // More than one band of tiles, and a last that is not whole.
  passed &= passes(choose(forms[0],
                          kernel == WA__GEMM_FEW ? 70
                          : info.is_gpu          ? 2900
                                                 : 1200,
                          info.is_gpu ? 520 : 70, 8),
                   kernel);
  // More tiles than blocks, and more slices than stages.
  for (int i = 0; i < 2 && is_hopper; i++)
    passed &= passes(
        choose(forms[i * (form_count - 2)], info.is_gpu ? 1500 : 20, info.is_gpu ? 3000 : 520, 600),
        kernel);
  return passed;
}

static bool test_edges(void) {
  static const int shapes[][3] = {{0, 5, 5},     {5, 0, 5},     {5, 5, 0},
                                  {200, 200, 0}, {1, 1, 1},     {31, 33, 4099},
                                  {4099, 1, 31}, {1, 4099, 33}, {1200, 130, 3}};
  bool passed = true;
  for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
    for (int form = (int)i % 3; form < FORMS; form += 3)
      passed &= passes(choose(forms[form], shapes[i][0], shapes[i][1], shapes[i][2]), any_kernel);
  return passed;
}

static bool refuses(struct wa__gemm gemm, const char *text) {
  if (wa_run(wa__gemm(0, &gemm), nullptr) == -EINVAL && strstr(wa_last_error(), text))
    return true;
  printf("  wanted a refusal with '%s', and got '%s'\n", text, wa_last_error());
  return false;
}

static bool test_mistakes(void) {
  alignas(16) static char data[16];
  return refuses((struct wa__gemm){.m = -1}, "a size is negative") &&
         refuses((struct wa__gemm){.k = INT32_MAX}, "above 2^31") &&
         refuses((struct wa__gemm){.c_row = -1}, "a stride is negative") &&
         refuses((struct wa__gemm){.m = 1, .n = 2, .k = 3}, "1 x 3 by 3 x 2: a matrix is NULL") &&
         refuses((struct wa__gemm){.type = WA__GEMM_I32}, "unknown type") &&
         refuses((struct wa__gemm){.type = WA__GEMM_F16, .output = WA__GEMM_BF16}, "its output") &&
         refuses((struct wa__gemm){.type = WA__GEMM_I8, .output = WA__GEMM_I32, .alpha = 2},
                 "no alpha") &&
         refuses((struct wa__gemm){.type = WA__GEMM_I4, .k = 96, .group = 64}, "its group") &&
         refuses((struct wa__gemm){.type = WA__GEMM_I4, .group = 32, .b.data = data + 8},
                 "aligned") &&
         refuses((struct wa__gemm){.m = 1 << 30, .n = 1 << 30, .c = data}, "2^31 tiles");
}

int main(int argc, char **argv) {
  static const char *const names[] = {"tiles",   "small",   "few_rows", "128x256",
                                      "128x192", "128x128", "128x64",   "64x64",
                                      "chosen",  "edges",   "mistakes"};
  static_assert(sizeof names / sizeof *names == WA__GEMM_KERNELS + 3);
  setvbuf(stdout, nullptr, _IOLBF, 0);
  must(wa_device_describe(0, &info));
  const char *seed = getenv("GEMM_TEST_SEED");
  bool failed = false;
  int chosen = 0;
  for (int i = 0; i < WA__GEMM_KERNELS + 3; i++) {
    bool is_wanted = argc == 1;
    for (int j = 1; j < argc; j++)
      is_wanted |= !strcmp(argv[j], names[i]);
    if (!is_wanted)
      continue;
    chosen++;
    if (i > WA__GEMM_FEW && i < WA__GEMM_KERNELS && info.is_gpu && info.capability != 90) {
      printf("skipped %s: the GPU is not a Hopper\n", names[i]);
      continue;
    }
    state = i + (seed ? 100 * strtoull(seed, nullptr, 10) : 0);
    bool passed = i <= WA__GEMM_KERNELS       ? test_kernel(i)
                  : i == WA__GEMM_KERNELS + 1 ? test_edges()
                                              : test_mistakes();
    printf("%s %s\n", passed ? "ok" : "FAIL", names[i]);
    failed |= !passed;
  }
  return chosen < argc - 1 ? printf("FAIL arguments: one of them names no case\n") : failed;
}
