// Checks a matrix product, chooses its kernel, and launches that.
#include "nn/gemm.h"

#include "nn/arena.h"
#include "nn/gemm_work.h"
#include "nn/tensor.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>

extern const wa_module wa__nn_gemm_portable, wa__nn_gemm_small, wa__nn_gemm_128x256,
    wa__nn_gemm_128x192, wa__nn_gemm_128x128, wa__nn_gemm_128x64, wa__nn_gemm_64x64;

static const struct kernel {
  const wa_module *module;
  int rows, columns, cluster;
  int slice_ns; // What a block of a Hopper kernel takes for 128 bytes along k.
} kernels[] = {
    [WA__GEMM_TILES] = {&wa__nn_gemm_portable, WA__GEMM_TILE, WA__GEMM_TILE, 1, 0},
    [WA__GEMM_SMALL] = {&wa__nn_gemm_small, 4, 4, 1, 0},
    [WA__GEMM_FEW] = {&wa__nn_gemm_portable, WA__GEMM_FEW_ROWS, WA__GEMM_FEW_COLUMNS, 1, 0},
    [WA__GEMM_128X256] = {&wa__nn_gemm_128x256, 128, 256, 2, 570},
    [WA__GEMM_128X192] = {&wa__nn_gemm_128x192, 128, 192, 1, 420},
    [WA__GEMM_128X128] = {&wa__nn_gemm_128x128, 128, 128, 1, 290},
    [WA__GEMM_128X64] = {&wa__nn_gemm_128x64, 128, 64, 1, 220},
    [WA__GEMM_64X64] = {&wa__nn_gemm_64x64, 64, 64, 1, 170},
};

enum {
  LARGEST_SIZE = INT32_MAX - 1023, // Leaves room to step past the end.
  SPLIT_GRAIN = 128,               // Every kernel's slice divides it.
  MOST_SPLITS = 16,                // Unless the caller asks for more.
  MOST_SMALL_BATCH = 65535,        // The height of a grid.
};

struct plan {
  int device;
  wa_device_info info;
  int64_t batch;
  struct wa__gemm_work work;
  struct wa__gap room; // For partial sums. Its data is NULL unless it is an arena's.
};

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static int item_bytes(enum wa__gemm_type type) {
  return type == WA__GEMM_F16 || type == WA__GEMM_BF16 ? 2 : type == WA__GEMM_I8 ? 1 : 4;
}

// Checking.

static const char *find_mistake_in_types(const struct wa__gemm *p) {
  bool is_narrow = p->type == WA__GEMM_F16 || p->type == WA__GEMM_BF16;
  if (p->type == WA__GEMM_I32 || (unsigned)p->type > WA__GEMM_I4)
    return "its operands have an unknown type";
  if ((unsigned)p->activation > WA__GEMM_SILU)
    return "its activation is unknown";
  if (p->output != WA__GEMM_F32 && !(is_narrow && p->output == p->type) &&
      !(p->type == WA__GEMM_I4 && p->output == WA__GEMM_F16) &&
      !(p->type == WA__GEMM_I8 && p->output == WA__GEMM_I32) &&
      !(p->type == WA__GEMM_TF32 && p->output == WA__GEMM_TF32))
    return "its output is neither f32 nor of the operands' type (i32 for i8)";
  if (p->output == WA__GEMM_I32 && (p->activation || (p->alpha != 0 && p->alpha != 1)))
    return "an output of i32 allows no alpha or activation";
  if (p->type == WA__GEMM_I4 &&
      (p->group <= 0 || p->group % 32 || p->k % p->group || p->group > LARGEST_SIZE))
    return "its group of int4 weights is not a multiple of 32 that divides k";
  if (p->type == WA__GEMM_I4 && ((uintptr_t)p->b.data % 16 || (!p->scales && p->k && p->n)))
    return "its int4 weights are not aligned to 16, or have no scales";
  return nullptr;
}

static const char *find_mistake(const struct wa__gemm *p) {
  const int64_t sizes[] = {p->m, p->n, p->k, p->batch, p->splits};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
    if (sizes[i] < 0 || sizes[i] > LARGEST_SIZE)
      return "a size is negative, or above 2^31 - 1024";
  if ((p->a.row | p->a.column | p->a.batch | p->b.row | p->b.column | p->b.batch | p->c_row |
       p->c_batch) < 0)
    return "a stride is negative";
  if (p->m && p->n && (!p->c || (p->k && (!p->a.data || !p->b.data))))
    return "a matrix is NULL";
  return find_mistake_in_types(p);
}

static wa_op *refuse(int code, const struct wa__gemm *product, const char *why) {
  return wa_op_fail(code,
                    "cannot multiply %" PRId64 " x %" PRId64 " by %" PRId64 " x %" PRId64 ": %s",
                    product->m, product->k, product->k, product->n, why);
}

// Describing.

static struct wa__gemm_divisor divisor(int64_t value) {
  uint64_t by = least(value ? value : 1, INT32_MAX);
  uint32_t shift = 64 - __builtin_clzg(by - 1, 64);
  return (struct wa__gemm_divisor){by, ((((1ULL << shift) - by) << 32) / by) + 1, shift};
}

/// A stride of 0 suits a batch, which is then left out of the map.
static bool can_map(const void *data, enum wa__gemm_type type, int64_t row, int64_t batch) {
  uint64_t strides = (uint64_t)(row | batch) * item_bytes(type);
  return row && ((uintptr_t)data | strides) % 16 == 0 && strides >> 40 == 0;
}

/// `operand` has a row for each line.
static struct wa__gemm_lines describe_lines(const struct wa__gemm *p,
                                            struct wa__gemm_operand operand,
                                            enum wa__gemm_type type, int64_t count) {
  struct wa__gemm_lines lines = {.data = operand.data,
                                 .line = operand.row,
                                 .k = operand.column,
                                 .batch = p->batch > 1 ? operand.batch : 0,
                                 .type = type,
                                 .count = (int32_t)count,
                                 .across = operand.column != 1 && operand.row < operand.column};
  lines.aligned = (lines.across ? lines.line : lines.k) == 1 &&
                  can_map(lines.data, type, lines.across ? lines.k : lines.line, lines.batch);
  lines.has_whole_quads = lines.aligned && (lines.across ? count : p->k) % 4 == 0;
  return lines;
}

static struct wa__gemm_work describe(const struct wa__gemm *p) {
  bool is_packed = p->type == WA__GEMM_I4;
  enum wa__gemm_type a_type = is_packed ? WA__GEMM_F16 : p->type;
  struct wa__gemm_operand b_lines = {p->b.data, p->b.column, p->b.row, p->b.batch};
  if (is_packed)
    b_lines = (struct wa__gemm_operand){p->b.data, p->k, 1, 0};
  return (struct wa__gemm_work){
      .output = {.c = p->c,
                 .bias = p->bias,
                 .addend = p->addend,
                 .row = p->c_row,
                 .batch = p->batch > 1 ? p->c_batch : 0,
                 .m = (int32_t)p->m,
                 .n = (int32_t)p->n,
                 .type = p->output == WA__GEMM_TF32 ? WA__GEMM_F32 : p->output,
                 .activation = p->activation,
                 .alpha = p->alpha == 0 ? 1 : p->alpha,
                 .from_integers = p->type == WA__GEMM_I8},
      .a = describe_lines(p, p->a, a_type, p->m),
      .b = describe_lines(p, b_lines, p->type, p->n),
      .scales = p->scales,
      .group = divisor(is_packed ? p->group : 1),
      .groups = is_packed ? (int32_t)(p->k / p->group) : 0,
      .k = (int32_t)p->k,
      .slice_k = 128 / item_bytes(a_type),
  };
}

/// Cuts the work into the tiles of `kernel`, and into at most `splits` parts. Gives false if there
/// are too many.
static bool cut(struct plan *plan, const struct kernel *kernel, int splits) {
  struct wa__gemm_work *work = &plan->work;
  work->split_k =
      (int32_t)(wa__divide_up(wa__divide_up(work->k, splits), SPLIT_GRAIN) * SPLIT_GRAIN);
  work->splits = divisor(work->k ? wa__divide_up(work->k, work->split_k) : 1);
  int64_t down = wa__divide_up(work->a.count, kernel->rows * kernel->cluster);
  int64_t across = wa__divide_up(work->b.count, kernel->columns);
  work->matrix_tiles = divisor(down * across);
  work->band_tiles = divisor(WA__GEMM_BAND * across);
  work->whole_bands = down / WA__GEMM_BAND;
  work->last_height = divisor(down % WA__GEMM_BAND);
  double matrices = (double)plan->batch * work->splits.value;
  double tiles = matrices * (double)(down * across);
  work->tiles = (uint32_t)fmin(tiles, INT32_MAX);
  double partial_sums = matrices * work->a.count * (work->b.count + 3.0);
  return tiles <= LARGEST_SIZE &&
         (work->splits.value == 1 ||
          (partial_sums <= INT32_MAX && 4 * partial_sums <= (double)plan->room.bytes));
}

// Choosing.

static bool is_hopper(const struct kernel *kernel) { return kernel > &kernels[WA__GEMM_FEW]; }

static bool suits(const struct plan *plan, const struct kernel *kernel) {
  const struct wa__gemm_work *work = &plan->work;
  if (kernel == &kernels[WA__GEMM_SMALL])
    return item_bytes(work->a.type) == 4 && work->output.activation <= WA__GEMM_RELU &&
           plan->batch <= MOST_SMALL_BATCH;
  if (!is_hopper(kernel))
    return true;
  if ((plan->info.is_gpu && plan->info.capability != 90) || !work->k || !work->a.aligned ||
      work->a.type == WA__GEMM_F32)
    return false;
  if (work->b.type == WA__GEMM_I4)
    return kernel->columns <= 128;
  return work->b.aligned && (item_bytes(work->a.type) == 2 || !(work->a.across || work->b.across));
}

/// How many threads share out the k of a patch: up to a warp, until they fill the GPU.
static int count_shares(const struct plan *plan) {
  int shares = 1;
  while (plan->info.is_gpu && shares < 32 && 4 * shares < plan->work.k &&
         (int64_t)plan->work.tiles * shares < 256L * plan->info.multiprocessors)
    shares *= 2;
  return shares;
}

/// It is bound by a thread's trips to memory, or by all their reads. A GPU's kernel for few rows
/// has more threads to a column.
static double estimate_small_ns(const struct plan *plan) {
  const struct wa__gemm_work *work = &plan->work;
  if (work->splits.value > 1 || (plan->info.is_gpu && work->a.count <= WA__GEMM_FEW_ROWS))
    return work->splits.value > 1 ? INFINITY : DBL_MAX;
  double trips = work->k / 4.0 / count_shares(plan);
  double reads = (double)work->tiles * (work->k + 16) / plan->info.multiprocessors;
  return plan->info.is_gpu ? 1000 + fmax(400 * trips, 0.6 * reads) : 0;
}

/// A rough time for work that has been cut, which serves to rank the choices.
static double estimate_ns(const struct plan *plan, const struct kernel *kernel) {
  const struct wa__gemm_work *work = &plan->work;
  if (kernel == &kernels[WA__GEMM_SMALL])
    return estimate_small_ns(plan);
  double depth = (double)least(work->split_k, work->k);
  double tile_ns = is_hopper(kernel) ? kernel->slice_ns * (2 + (depth / work->slice_k))
                   : kernel->rows == WA__GEMM_TILE ? 100 * (64 + depth)
                                                   : 4 * (512 + depth);
  double waves =
      (double)wa__divide_up((int64_t)work->tiles * kernel->cluster, plan->info.multiprocessors);
  double part_bytes =
      4.0 * work->splits.value * (double)plan->batch * work->a.count * work->b.count;
  return (waves * tile_ns) + (work->splits.value > 1 ? 2500 + (part_bytes / 1500) : 0);
}

/// Leaves `plan` cut for the kernel that it gives, which is NULL if none suits.
static const struct kernel *choose(struct plan *plan, enum wa__gemm_kernel first,
                                   enum wa__gemm_kernel last, int splits) {
  const struct kernel *best = nullptr;
  int best_splits = 0;
  double best_ns = INFINITY;
  int most_splits = splits ? splits : plan->info.is_gpu ? MOST_SPLITS : 1;
  for (const struct kernel *kernel = &kernels[first]; kernel <= &kernels[last]; kernel++) {
    for (int tried = splits ? splits : 1; tried <= most_splits && suits(plan, kernel); tried++) {
      double ns = cut(plan, kernel, tried) ? estimate_ns(plan, kernel) : INFINITY;
      if (ns < best_ns) {
        best = kernel;
        best_splits = tried;
        best_ns = ns;
      }
    }
  }
  if (best)
    cut(plan, best, best_splits);
  return best;
}

// Launching.

static int map_matrices(const struct plan *plan, wa_tensor_map *map, const void *data,
                        enum wa__gemm_type type, int32_t width, int32_t height, int64_t row,
                        int64_t batch, int64_t count, int box_height) {
  int item = item_bytes(type);
  wa_tensor_layout layout = {
      .data = data,
      .stride_bytes = {row * item, (batch ? batch : row) * item, (batch ? batch : row) * item},
      .size = {width, height, batch ? count : 1},
      .box = {128 / item, box_height},
      .item_bytes = item,
      .swizzle = true,
      .round_to_tf32 = type == WA__GEMM_TF32};
  return wa_tensor_map_init(map, plan->device, &layout);
}

static int map_lines(const struct plan *plan, wa_tensor_map *map,
                     const struct wa__gemm_lines *lines) {
  int32_t k = plan->work.k;
  return lines->across ? map_matrices(plan, map, lines->data, lines->type, lines->count, k,
                                      lines->k, lines->batch, plan->batch, 64)
                       : map_matrices(plan, map, lines->data, lines->type, k, lines->count,
                                      lines->line, lines->batch, plan->batch, 64);
}

static wa_op *launch_hopper(const struct plan *plan, const struct kernel *kernel) {
  const struct wa__gemm_work *work = &plan->work;
  const struct wa__gemm_output *c = &work->output;
  int64_t matrices = plan->batch * work->splits.value;
  // A store by TMA may spill into the rest of a row's last 16 bytes.
  struct wa__gemm_mapped job = {.work = *work,
                                .c_is_mapped = can_map(c->c, c->type, c->row, c->batch) &&
                                               (c->batch || matrices == 1) &&
                                               (int64_t)c->n * item_bytes(c->type) % 16 == 0};
  int error = map_lines(plan, &job.a, &work->a);
  job.b = job.c = job.a; // The kernel prefetches all three.
  if (!error && work->b.type != WA__GEMM_I4)
    error = map_lines(plan, &job.b, &work->b);
  if (!error && job.c_is_mapped)
    error = map_matrices(plan, &job.c, c->c, c->type, c->n, c->m, c->row, c->batch, matrices, 16);
  if (error)
    return wa_op_fail(error, "%s", wa_last_error());
  int64_t clusters = least(work->tiles, wa__divide_up(plan->info.multiprocessors, kernel->cluster));
  wa_shape shape = wa_shape_1d(clusters * kernel->cluster, (2 * kernel->rows) + 128);
  shape.shared_bytes = WA__GEMM_SHARED_BYTES(kernel->rows, kernel->columns);
  return wa_op_launch(kernel->module, "gemm_hopper", shape, &job, sizeof job);
}

static wa_op *launch(const struct plan *plan, const struct kernel *kernel) {
  const struct wa__gemm_work *work = &plan->work;
  if (is_hopper(kernel))
    return launch_hopper(plan, kernel);
  if (kernel == &kernels[WA__GEMM_SMALL]) {
    int shares = count_shares(plan), patches = WA__GEMM_SMALL_THREADS / shares;
    wa_shape shape = {
        {wa__divide_up(work->tiles / plan->batch, patches), plan->batch}, {shares, patches}, 0};
    return wa_op_launch(kernel->module, "gemm_small", shape, work, sizeof *work);
  }
  bool is_whole_f32 =
      item_bytes(work->a.type) == 4 && work->a.has_whole_quads && work->b.has_whole_quads;
  const char *name = kernel == &kernels[WA__GEMM_FEW] ? "gemm_few_rows"
                     : work->a.type == WA__GEMM_I8    ? "gemm_integers"
                     : is_whole_f32                   ? "gemm_f32"
                                                      : "gemm_reals";
  return wa_op_launch(kernel->module, name, wa_shape_1d(work->tiles, WA__GEMM_THREADS), work,
                      sizeof *work);
}

/// The kernel stores the bare sums of each part, and another adds them up.
static wa_op *launch_split(struct plan *plan, const struct kernel *kernel, wa_pass *pass) {
  struct wa__gemm_output *output = &plan->work.output;
  int64_t row = wa__divide_up(output->n, 4) * 4;
  struct wa__gemm_parts parts = {.output = *output,
                                 .row = row,
                                 .quads = (uint32_t)(plan->batch * output->m * row / 4),
                                 .splits = (int32_t)plan->work.splits.value};
  wa_buffer *sums = nullptr;
  size_t bytes = 16 * (size_t)parts.quads * parts.splits;
  wa_tensor *loan = pass && !pass->arena ? wa_nn_empty(pass, WA_U8, WA_DIMS(bytes)) : nullptr;
  void *memory = loan ? loan->data : plan->room.data;
  int error = memory ? 0 : wa_buffer_create(plan->device, WA_MEMORY_DEVICE, bytes, &sums);
  if (error)
    return wa_op_fail(error, "%s", wa_last_error());
  memory = memory ? memory : wa_buffer_data(sums);
  parts.sums = memory;
  *output = (struct wa__gemm_output){.c = memory,
                                     .row = row,
                                     .batch = output->m * row,
                                     .m = output->m,
                                     .n = (int32_t)row,
                                     .type = WA__GEMM_F32,
                                     .alpha = 1};
  wa_shape shape = wa_shape_1d(wa__divide_up(parts.quads, WA__GEMM_THREADS), WA__GEMM_THREADS);
  wa_op *steps[] = {launch(plan, kernel), wa_op_launch(&wa__nn_gemm_portable, "gemm_add_parts",
                                                       shape, &parts, sizeof parts)};
  wa_buffer_release(sums);
  wa_pass_discard(pass, loan);
  return wa_op_sequence(steps, 2);
}

wa_op *wa__gemm_with(int device, const struct wa__gemm *product, enum wa__gemm_kernel wanted) {
  const char *mistake = find_mistake(product);
  if (mistake)
    return refuse(-EINVAL, product, mistake);
  struct plan plan = {.device = device,
                      .batch = product->batch ? product->batch : 1,
                      .work = describe(product),
                      .room = product->pass && product->pass->arena
                                  ? wa__arena_gap(product->pass->arena)
                                  : (struct wa__gap){.bytes = SIZE_MAX}};
  int error = wa_device_describe(device, &plan.info);
  if (error)
    return wa_op_fail(error, "%s", wa_last_error());
  if (!product->m || !product->n)
    return wa_op_value((wa_value){});

  bool is_free = wanted == WA__GEMM_KERNELS;
  enum wa__gemm_kernel last = !is_free           ? wanted
                              : plan.info.is_gpu ? WA__GEMM_KERNELS - 1
                                                 : WA__GEMM_FEW;
  const struct kernel *kernel = choose(&plan, is_free ? 0 : wanted, last, product->splits);
  if (!kernel)
    return is_free ? refuse(-EINVAL, product, "it has 2^31 tiles or partial sums, or more")
                   : refuse(-ENOTSUP, product, "the kernel does not suit it");
  return plan.work.splits.value > 1 ? launch_split(&plan, kernel, product->pass)
                                    : launch(&plan, kernel);
}

wa_op *wa__gemm(int device, const struct wa__gemm *product) {
  return wa__gemm_with(device, product, WA__GEMM_KERNELS);
}
