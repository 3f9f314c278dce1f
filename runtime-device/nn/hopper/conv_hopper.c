// Convolution of f16 and bf16 on Hopper.
//
// On tensor cores it is a product of two matrices: one with a row for each result pixel's window,
// which is never stored, and the packed weights. Each thread loads its terms of the windows
// straight into wgmma's registers, so the L1 cache serves a pixel to all the windows that hold it.
// The weights pass through a ring of stages, which the first warp refills.
//
// No lane branches on its own: loads and stores are predicated instead.
// FLAGS: -march=sm_90a
#include "nn/conv_pixel.h"
#include "nn/hopper/early_start.h"

#include <warpasync/hardware.h>

enum {
  BOX = WA__CONV_BOX,
  BOX_BYTES = WA__CONV_BOX_BYTES,
  SUMS = BOX / 2,            // A thread's, in one box.
  OCTETS = SUMS / WA__OCTET, // Two for each of its two pixels.
  MOST_BOXES = 2,
  STEPS = 32 / 4,
};

#define EACH(i, count) UNROLL for (int(i) = 0; (i) < wa_uniform(count); (i)++)

/// Or zeros.
PART vector load_if(bool exists, const uint16_t *from) {
#ifdef __NVPTX__
  uint32_t x = 0, y = 0, z = 0, w = 0;
  __asm__ volatile(
      "{ .reg .pred p; setp.ne.b32 p, %4, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%5]; }"
      : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
      : "r"((int)exists), "l"(from)
      : "memory");
  return (vector){x, y, z, w};
#else
  return exists ? *(const vector *)from : 0;
#endif
}

PART uint16_t *address_of(const struct wa__pixels *pixels, struct octet octet) {
  return (uint16_t *)pixels->data + (octet.pixel * pixels->step) + octet.channel;
}

PART vector load_whole(const struct wa__pixels *from, struct octet octet) {
  return load_if(octet.count > 0, address_of(from, octet));
}

PART void store_whole(const struct wa__pixels *to, struct octet octet, vector bits) {
#ifdef __NVPTX__
  __asm__ volatile(
      "{ .reg .pred p; setp.gt.s32 p, %0, 0; @p st.global.v4.b32 [%1], {%2, %3, %4, %5}; }" ::"r"(
          octet.count),
      "l"(address_of(to, octet)), "r"(bits.x), "r"(bits.y), "r"(bits.z), "r"(bits.w)
      : "memory");
#else
  if (octet.count > 0)
    *(vector *)address_of(to, octet) = bits;
#endif
}

PART void add_octets(const struct wa__image_job *job, floats *values, const vector *addends,
                     int count) {
  if (wa_uniform(job->type == WA_F16)) {
    EACH (i, count)
      values[i] += unpack(addends[i], WA_F16);
  } else {
    EACH (i, count)
      values[i] += unpack(addends[i], WA_BF16);
  }
}

/// With a loop inside the case, so that the other cases are passed only once.
#define ACTIVATE(how)                                                                              \
  case how:                                                                                        \
    EACH (i, count)                                                                                \
      if (wa_uniform(i < 2 || has_more))                                                           \
        values[i] = activate(how, values[i], WA__OCTET);                                           \
    break

/// Takes the fused steps, and stores `count` octets. Unless it `has_more`, no lane has any after
/// the first two.
PART void finish_octets(const struct wa__image_job *job, const struct octet *octets, floats *values,
                        int count, bool has_more) {
  vector bits[OCTETS] = {};
  if (wa_uniform(job->add_before.data != nullptr)) {
    EACH (i, count)
      bits[i] = load_whole(&job->add_before, octets[i]);
    add_octets(job, values, bits, count);
  }
  bool adds = wa_uniform(job->add_after.data != nullptr);
  if (adds) {
    EACH (i, count)
      bits[i] = load_whole(&job->add_after, octets[i]);
  }
  switch (wa_uniform(job->activation)) {
    ACTIVATE(WA_RELU);
    ACTIVATE(WA_GELU);
    ACTIVATE(WA_GELU_TANH);
    ACTIVATE(WA_SILU);
    ACTIVATE(WA_SIGMOID);
    ACTIVATE(WA_TANH);
  default:
    break;
  }
  if (wa_uniform(job->clamps)) {
    EACH (i, count)
      values[i] = clamped(job, values[i]);
  }
  if (adds)
    add_octets(job, values, bits, count);
  if (wa_uniform(job->type == WA_F16)) {
    EACH (i, count)
      bits[i] = pack(values[i], WA_F16);
  } else {
    EACH (i, count)
      bits[i] = pack(values[i], WA_BF16);
  }
  EACH (i, count)
    store_whole(&job->to, octets[i], bits[i]);
}

// Tensor cores.

/// A thread's place in the work.
struct task {
  const struct wa__conv_tiles *tiles;
  int boxes; ///< A constant.
  int warp, band, part, group, first_box;
  int pixel; ///< Its other is 8 on.
  char *ring;
};

PART struct task find_task(const struct wa__conv_tiles *tiles, int boxes) {
  int block = (int)wa_block_index(0), warp = wa_warp_index();
  int strip = divide(block, tiles->across), row = divide(strip, tiles->groups);
  int part = divide(warp / 4, tiles->bands), band = (warp / 4) - (part * tiles->bands.value);
  char *memory = wa_block_memory();
  return (struct task){.tiles = tiles,
                       .boxes = boxes,
                       .warp = warp,
                       .band = band,
                       .part = part,
                       .group = strip - (row * tiles->groups.value),
                       .first_box = (block - (strip * tiles->across.value)) * boxes,
                       .pixel = (((row * tiles->bands.value) + band) * BOX) + wa_wgmma_row(0),
                       .ring = memory + (-(uintptr_t)memory % WA__CONV_ALIGNMENT)};
}

/// The `i`-th of the thread's octets, through all its boxes.
PART struct octet result_octet(const struct task *task, int i) {
  const struct wa__image_job *job = &task->tiles->job;
  int pixel = task->pixel + (i % 2 * 8);
  int output = (task->first_box * BOX) + (i / 2 * 32) + (wa_lane() % 4 * WA__OCTET);
  return (struct octet){pixel, (task->group * job->outputs) + output,
                        ((pixel < job->pixels) & (output < job->outputs)) * WA__OCTET};
}

/// Which sum is channel `c` of the `i`-th octet.
PART int sum_of(int i, int c) { return (i / 2 * 16) + (i % 2 * 2) + (c / 2 * 4) + (c % 2); }

PART char *weights_in(const struct task *task, wa_stage stage, int box) {
  return task->ring + (((stage.index * task->boxes) + box) * task->tiles->parts * BOX_BYTES);
}

/// Starts to copy a slice of weights for each part, from `slice` on.
PART __warp_async void fill(const struct task *task, wa_stage stage, int slice) {
  const struct wa__conv_terms *terms = &task->tiles->terms;
  uint32_t bytes = smaller(task->tiles->parts, terms->slices - slice) * BOX_BYTES;
  await wa_stage_acquire(stage);
  wa_mbarrier_expect(wa_stage_full(stage), task->boxes * bytes);
  EACH (b, task->boxes) {
    int64_t box = (task->group * terms->boxes) + task->first_box + b;
    wa_tma_copy(weights_in(task, stage, b),
                (const char *)task->tiles->job.weights +
                    (((box * terms->slices) + slice) * BOX_BYTES),
                bytes, wa_stage_full(stage));
  }
}

/// Where a pair lies in any window.
struct step {
  int down, across;
  int octets;   ///< From the corner.
  int channels; ///< That are left.
};

struct windows {
  const uint16_t *corners[2];
  int y[2], x[2];
  struct step steps;   ///< Each four lanes keep those of one of the next STEPS slices.
  vector loaded[2][2]; ///< A pair of each.
};

PART void find_windows(const struct task *task, struct windows *windows) {
  const struct wa__image_job *job = &task->tiles->job;
  EACH (row, 2) {
    struct place corner = corner_of(job, smaller(task->pixel + (row * 8), job->pixels - 1));
    windows->corners[row] =
        (const uint16_t *)job->x.data + offset_of(&job->x, corner) + (task->group * job->inputs);
    windows->y[row] = corner.y;
    windows->x[row] = corner.x;
  }
}

/// Arithmetic takes issue slots from the tensor cores, so the lanes share this out.
PART struct step find_steps(const struct task *task, int slice) {
  const struct wa__image_job *job = &task->tiles->job;
  slice += wa_lane() / 4 * task->tiles->parts;
  struct pair pair = pair_at(&task->tiles->terms, (slice * 4) + (wa_lane() % 4));
  uint32_t down = pair.r * job->window.dilation[0], across = pair.s * job->window.dilation[1];
  uint32_t octets = (down * (uint32_t)(job->x.row >> 3)) +
                    (across * (uint32_t)(job->x.column >> 3)) + (pair.channel >> 3);
  return (struct step){down, across, octets, job->inputs - pair.channel};
}

PART int from_lane(int value, int lane) {
#ifdef __NVPTX__
  return __nvvm_shfl_sync_idx_i32(UINT32_MAX, value, lane, 31);
#else
  return wa_shuffle(value, lane % 32);
#endif
}

/// Odd pixels load the second octet of a pair first, so that eight lanes use all of L1's banks.
PART bool swaps(void) { return wa_lane() & 4; }

/// For the `round`-th slice of the thread's part.
PART void load_terms(const struct task *task, struct windows *windows, int round) {
  const struct wa__images *x = &task->tiles->job.x;
  int keeper = (round * 4) + (wa_lane() % 4);
  struct step step = {
      from_lane(windows->steps.down, keeper), from_lane(windows->steps.across, keeper),
      from_lane(windows->steps.octets, keeper), from_lane(windows->steps.channels, keeper)};
  EACH (turn, 2) {
    int octet = turn ^ swaps();
    EACH (row, 2) {
      bool exists = is_inside(x, windows->y[row] + step.down, windows->x[row] + step.across) &
                    (step.channels > octet * WA__OCTET);
      windows->loaded[row][turn] =
          load_if(exists, windows->corners[row] + ((int64_t)(step.octets + octet) * WA__OCTET));
    }
  }
}

/// As the operands of wgmma's four steps.
PART void take_terms(const struct windows *windows, uint32_t *terms) {
  EACH (row, 2) {
    vector first = windows->loaded[row][0], second = windows->loaded[row][1];
    EACH (word, 4) {
      terms[(word * 2) + row] = swaps() ? second[word] : first[word];
      terms[(word * 2) + row + 8] = swaps() ? first[word] : second[word];
    }
  }
  wa_wgmma_prepare(terms, 16);
}

/// wa_wgmma_registers() for a step of the box at `b`, with one addition for its descriptor.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define MULTIPLY_STEP(type, sums, a, b, step)                                                      \
  WA__WGMMA_WITH(type, 64, sums, true, b, false, step, "{%[a0], %[a1], %[a2], %[a3]}",             \
                 "%[tb]", [a0] "r"((a)[0]), [a1] "r"((a)[1]), [a2] "r"((a)[2]), [a3] "r"((a)[3]))
#else
#define MULTIPLY_STEP(type, sums, a, b, step)                                                      \
  wa_wgmma_registers(type, 64, sums, true, a, (b) + ((step) * 32), false)
#endif

#define MULTIPLY(type)                                                                             \
  wa_wgmma_begin(sums, count);                                                                     \
  EACH (step, 4)                                                                                   \
    EACH (b, task->boxes)                                                                          \
      MULTIPLY_STEP(type, sums + (b * SUMS), terms + (step * 4), weights + (b * box_step), step);  \
  wa_wgmma_commit()

PART void multiply(const struct task *task, float *sums, const uint32_t *terms, wa_stage stage) {
  const char *weights = weights_in(task, stage, 0) + (task->part * BOX_BYTES);
  int count = task->boxes * SUMS, box_step = task->tiles->parts * BOX_BYTES;
  if (wa_uniform(task->tiles->job.type == WA_F16)) { // NOLINT(bugprone-branch-clone)
    MULTIPLY(f16);
  } else {
    MULTIPLY(bf16);
  }
}

/// The first part's sums start as the bias, and the others' as zero.
PART void start_sums(const struct task *task, float *sums) {
  const struct wa__image_job *job = &task->tiles->job;
  EACH (i, task->boxes * OCTETS / 2) {
    struct octet octet = result_octet(task, 2 * i);
    bool is_biased = (octet.count > 0) & (task->part == 0);
    floats bias = load_aligned(is_biased ? job->bias + octet.channel : job->zero, WA_F32, 0);
    EACH (c, WA__OCTET)
      sums[sum_of(2 * i, c)] = sums[sum_of((2 * i) + 1, c)] = bias[c];
  }
}

/// Where a part hands over its `i`-th four sums.
PART floats4 *handed_over(const struct task *task, int part, int i) {
  int warpgroup = ((part - 1) * task->tiles->bands.value) + task->band;
  return (floats4 *)task->ring + (((warpgroup * task->boxes * SUMS / 4) + i) * 128) +
         (wa_thread_index(0) % 128);
}

/// Adds the other parts' sums to the first's.
PART void add_parts(const struct task *task, float *sums) {
  wa_block_sync();
  if (wa_uniform(task->part > 0)) {
    EACH (i, task->boxes * SUMS / 4)
      *handed_over(task, task->part, i) =
          (floats4){sums[4 * i], sums[(4 * i) + 1], sums[(4 * i) + 2], sums[(4 * i) + 3]};
  }
  wa_block_sync();
#pragma nounroll
  for (int part = 1; wa_uniform(task->part == 0 && part < task->tiles->parts); part++) {
    EACH (i, task->boxes * SUMS / 4) {
      floats4 theirs = *handed_over(task, part, i);
      EACH (j, 4)
        sums[(4 * i) + j] += theirs[j];
    }
  }
}

/// Registers cannot be indexed, so each round takes the first box and moves the other down.
PART void finish(const struct task *task, float *sums) {
#pragma nounroll
  for (int b = 0; b < wa_uniform(task->boxes); b++) {
    struct octet octets[OCTETS];
    floats values[OCTETS];
    EACH (i, OCTETS) {
      octets[i] = result_octet(task, (b * OCTETS) + i);
      EACH (c, WA__OCTET)
        values[i][c] = sums[sum_of(i, c)];
    }
    EACH (i, (task->boxes - 1) * SUMS)
      sums[i] = sums[i + SUMS];
    finish_octets(&task->tiles->job, octets, values, OCTETS,
                  ((task->first_box + b) * BOX) + (BOX / 2) < task->tiles->job.outputs);
  }
}

PART __warp_async void make_tile(const struct wa__conv_tiles *tiles, int boxes) {
  static __block_shared wa_pipeline pipeline;
  struct task task = find_task(tiles, boxes);
  int parts = wa_uniform(tiles->parts), slices = wa_uniform(tiles->terms.slices);
  wa_stage stage = wa_pipeline_init(&pipeline, tiles->stages, 1, (int)wa_thread_count(0) / 32, 1);
  wa_stage filling = stage;
  int ahead = wa_uniform(tiles->stages) * parts;
#pragma nounroll
  for (int slice = 0; wa_uniform(task.warp == 0 && slice < ahead); slice += parts) {
    await fill(&task, filling, slice);
    filling = wa_stage_next(filling);
  }
  struct windows windows;
  find_windows(&task, &windows);
  int slice = wa_uniform(task.part), round = 0;
  windows.steps = find_steps(&task, slice);
  float sums[MOST_BOXES * SUMS];
  start_sums(&task, sums);

  wait_for_earlier_kernels();
  let_next_kernel_start();
  load_terms(&task, &windows, round);
  uint32_t refilled = wa_uniform(task.warp == 0 ? slices - smaller(ahead - parts + 1, slices) : 0);
#pragma nounroll
  do {
    uint32_t terms[16];
    take_terms(&windows, terms);
    if (++round % STEPS == 0)
      windows.steps = find_steps(&task, slice + parts);
    load_terms(&task, &windows, round);
    await wa_stage_wait(stage);
    multiply(&task, sums, terms, stage);
    // The stage before this one, which the other warps have left or are about to.
    if ((uint32_t)slice - 1 < refilled) {
      await fill(&task, filling, slice - parts + ahead);
      filling = wa_stage_next(filling);
    }
    await wa_wgmma_wait(0, sums, boxes * SUMS);
    wa_wgmma_prepare(terms, 16);
    wa_stage_release(stage);
    stage = wa_stage_next(stage);
    slice += parts;
  } while (slice < slices);
  if (parts > 1)
    add_parts(&task, sums);
  if (wa_uniform(task.part == 0))
    finish(&task, sums);
}

// Each kernel drives an async function of its own, in which the constant takes effect.
#define KERNEL(outputs, warpgroups)                                                                \
  static __warp_async void make_##outputs(const struct wa__conv_tiles *tiles) {                    \
    await make_tile(tiles, (outputs) / BOX);                                                       \
  }                                                                                                \
  __warp_kernel __warp_bounds(128 * (warpgroups), 1) void convolve_##outputs(                      \
      const __grid_constant struct wa__conv_tiles tiles) {                                         \
    block_on(make_##outputs(&tiles));                                                              \
  }

KERNEL(64, WA__CONV_WARPGROUPS + 1) // Five then fit on a multiprocessor.
KERNEL(128, WA__CONV_WARPGROUPS)

// Depthwise.

enum { TAPS = 9 };

PART floats sum_taps(wa_dtype type, floats sums, const vector *weights, const vector *terms) {
  EACH (tap, TAPS)
    sums += unpack(weights[tap], type) * unpack(terms[tap], type);
  return sums;
}

/// All the loads of a window are in flight at once. Images are in vectors, of whole octets.
IMAGE_KERNEL(convolve_depthwise_3x3) {
  struct octet octet = own_octet(&job);
  struct place corner = corner_of(&job, smaller(octet.pixel, job.pixels - 1));
  const uint16_t *window = (const uint16_t *)job.x.data + offset_of(&job.x, corner) + octet.channel;
  floats sums = load_aligned(job.bias, WA_F32, octet.channel);
  vector weights[TAPS], terms[TAPS];
  EACH (tap, TAPS)
    weights[tap] =
        load_if(true, (const uint16_t *)job.weights + (tap * job.outputs) + octet.channel);

  wait_for_earlier_kernels();
  let_next_kernel_start();
  EACH (tap, TAPS) {
    struct place step = tap_of(&job, (struct place){}, tap / 3, tap % 3);
    terms[tap] = load_if(is_inside(&job.x, corner.y + step.y, corner.x + step.x),
                         window + offset_of(&job.x, step));
  }
  sums = wa_uniform(job.type == WA_F16) ? sum_taps(WA_F16, sums, weights, terms)
                                        : sum_taps(WA_BF16, sums, weights, terms);
  finish_octets(&job, &octet, &sums, 1, false);
}
