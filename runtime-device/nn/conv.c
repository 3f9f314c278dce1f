// Convolution without tensor cores, and batch normalisation, on any GPU and on the CPU.
#include "nn/conv_pixel.h"

#include <warpasync/hardware/tma.h>

enum { PIXELS = WA__CONV_PIXELS };

/// Unrolled on the CPU too, so that the sums stay in registers.
#define EACH_INDEX(count) _Pragma("unroll") for (int i = 0; i < (count); i++)

/// The same octet of each pixel. Unlike a struct, it is returned without a store.
typedef float octets __attribute__((ext_vector_type(PIXELS * WA__OCTET)));

/// The sums of packed column `column` over the windows of the pixels from `first`.
PART octets sum_windows(const struct wa__image_job *job, wa_dtype type, int first, int column) {
  int64_t weight_step = (int64_t)job->groups * job->octets * WA__OCTET;
  int64_t first_input = column / job->octets * job->inputs * job->x.channel;
  struct place corners[PIXELS];
  floats sums[PIXELS];
  EACH_INDEX (PIXELS) {
    corners[i] = corner_of(job, smaller(first + i, job->pixels - 1));
    sums[i] = load_aligned(job->bias, WA_F32, column * WA__OCTET);
  }
  for (int tap = 0; tap < job->size[0] * job->size[1]; tap++) {
    int r = divide(tap, job->taps_across), s = tap - (r * job->size[1]);
    const void *from[PIXELS];
    int64_t steps[PIXELS];
    EACH_INDEX (PIXELS) {
      struct place at = tap_of(job, corners[i], r, s);
      bool inside = is_inside(&job->x, at.y, at.x);
      from[i] =
          inside ? item_at(job->x.data, type, offset_of(&job->x, at) + first_input) : job->zero;
      steps[i] = inside ? job->x.channel : 0;
    }
    int64_t weight = (tap * job->inputs * weight_step) + (column * WA__OCTET);
    for (int left = job->inputs; left > 0; left--, weight += weight_step) {
      floats factors = load_aligned(job->weights, type, weight);
      EACH_INDEX (PIXELS) {
        sums[i] += factors * load_real(from[i], type, 0);
        from[i] = item_at(from[i], type, steps[i]);
      }
    }
  }
  octets all;
  EACH_INDEX (PIXELS *WA__OCTET)
    all[i] = sums[i / WA__OCTET][i % WA__OCTET];
  return all;
}

/// A thread makes the same octet of a few pixels. Spare threads store nothing.
PART void convolve(const struct wa__image_job *job, wa_dtype type) {
  uint32_t columns = job->groups * job->octets;
  uint64_t thread = thread_in_grid(), row = thread / columns;
  int first = (int)row * PIXELS, column = (int)(thread - (row * columns));
  int group = column / job->octets, output = column % job->octets * WA__OCTET;
  octets all = sum_windows(job, type, first, column);
#pragma nounroll
  for (int turn = 0; turn < PIXELS; turn++) {
    struct octet octet = {first + turn, (group * job->outputs) + output,
                          smaller(job->outputs - output, WA__OCTET) * (first + turn < job->pixels)};
    finish_octet(job, type, octet, all.lo.lo);
    EACH_INDEX ((PIXELS - 1) * WA__OCTET) // Registers cannot be indexed, so they move up.
      all[i] = all[i + WA__OCTET];
  }
}

IMAGE_KERNEL(convolve_f32) { convolve(&job, WA_F32); }
IMAGE_KERNEL(convolve_f16) { convolve(&job, WA_F16); }
IMAGE_KERNEL(convolve_bf16) { convolve(&job, WA_BF16); }

PART floats sum_depthwise(const struct wa__image_job *job, struct octet octet) {
  struct place corner = corner_of(job, octet.pixel);
  floats sums = load_aligned(job->bias, WA_F32, octet.channel);
  int64_t weight = octet.channel;
  for (int r = 0; r < job->size[0]; r++)
    for (int s = 0; s < job->size[1]; s++, weight += job->octets * WA__OCTET) {
      struct place tap = tap_of(job, corner, r, s);
      floats factors = load_aligned(job->weights, job->type, weight);
      sums +=
          factors * (is_inside(&job->x, tap.y, tap.x) ? load_input(job, job->type, tap, octet) : 0);
    }
  return sums;
}

IMAGE_KERNEL(convolve_depthwise) {
  struct octet octet = own_octet(&job);
  if (octet.count > 0)
    finish_octet(&job, job.type, octet, sum_depthwise(&job, octet));
}

IMAGE_KERNEL(normalise) {
  struct octet octet = own_octet(&job);
  if (octet.count <= 0)
    return;
  floats x = load_input(&job, job.type, place_of(&job, octet.pixel), octet);
  finish_octet(&job, job.type, octet,
               (x * load_aligned(job.weights, WA_F32, octet.channel)) +
                   load_aligned(job.bias, WA_F32, octet.channel));
}

// Preparing a layer.

__warp_kernel void fold_norm(const __grid_constant struct wa__norm_folding job) {
  int64_t i = thread_in_grid();
  if (i >= job.padded)
    return;
  double scale = 0, shift = 0;
  if (i < job.channels) {
    scale = (job.gain ? job.gain[i] : 1) / sqrt((double)job.variance[i] + job.epsilon);
    shift = (job.bias ? job.bias[i] : 0) - (job.mean[i] * scale);
  }
  job.scale[i] = (float)scale;
  job.shift[i] = (float)shift;
}

/// The output channel of a packed column, or -1 for padding.
PART int output_at(const struct wa__packing *job, int column) {
  int group = column / (job->octets * WA__OCTET), output = column % (job->octets * WA__OCTET);
  return group < job->groups && output < job->outputs ? (group * job->outputs) + output : -1;
}

/// A weight, or padding if `output` is -1 or `input` is too high.
struct term {
  int output, input, r, s;
};

PART struct term plain_term(const struct wa__packing *job, int64_t i) {
  int columns = job->groups * job->octets * WA__OCTET, row = (int)(i / columns);
  int tap = row / job->inputs, r = divide(tap, job->terms.across);
  return (struct term){output_at(job, (int)(i % columns)), row % job->inputs, r,
                       tap - (r * job->terms.across.value)};
}

/// Both axes of a box are shuffled, so that a lane's operands for wgmma are one pair, and its sums
/// are whole octets.
PART struct term boxed_term(const struct wa__packing *job, int64_t i) {
  const struct wa__conv_terms *terms = &job->terms;
  int within = (int)wa_swizzle(i * 2 % WA__CONV_BOX_BYTES) / 2;
  int n = within / WA__CONV_BOX, k = within % WA__CONV_BOX;
  int64_t slice = i * 2 / WA__CONV_BOX_BYTES;
  int box = (int)(slice / terms->slices), group = box / terms->boxes;
  int output = (box % terms->boxes * WA__CONV_BOX) + (n & 33) + (n >> 2 & 6) + (n << 2 & 24);
  struct pair pair = pair_at(terms, ((int)(slice % terms->slices) * 4) + (k / 2 % 4));
  return (struct term){output < job->outputs ? (group * job->outputs) + output : -1,
                       pair.channel + (k / 8 * 2) + (k % 2), pair.r, pair.s};
}

/// Where a packed weight is in `from`, or -1 for padding.
PART int64_t origin_of(const struct wa__packing *job, int64_t i, int *output) {
  struct term term = job->terms.slices ? boxed_term(job, i) : plain_term(job, i);
  *output = term.output;
  if (term.output < 0 || term.input >= job->inputs)
    return -1;
  return (term.output * job->strides[0]) + (term.input * job->strides[1]) +
         (term.r * job->strides[2]) + (term.s * job->strides[3]);
}

PART float packed_weight(const struct wa__packing *job, int64_t i) {
  int output;
  int64_t at = origin_of(job, i, &output);
  return at < 0 ? 0
                : load_real(job->from, job->from_type, at) * (job->scale ? job->scale[output] : 1);
}

PART float packed_bias(const struct wa__packing *job, int column) {
  int output = output_at(job, column);
  if (output < 0)
    return 0;
  float bias = job->from_bias ? job->from_bias[output] : 0;
  return job->scale ? (bias * job->scale[output]) + job->shift[output] : bias;
}

__warp_kernel void pack_filter(const __grid_constant struct wa__packing job) {
  int64_t i = thread_in_grid(), column = i - job.weight_count;
  if (column < 0)
    store_real(job.weights, job.type, i, packed_weight(&job, i));
  else if (column < job.bias_count)
    job.bias[column] = packed_bias(&job, (int)column);
  // A kernel that starts early reads these once the blocks here have ended, without waiting.
  __atomic_thread_fence(__ATOMIC_RELEASE);
}

/// The way back, which writes `from` and `from_bias`, both in f32.
__warp_kernel void unpack_filter(const __grid_constant struct wa__packing job) {
  int64_t i = thread_in_grid(), column = i - job.weight_count;
  int output = column >= 0 ? output_at(&job, (int)column) : -1;
  int64_t at = column < 0 ? origin_of(&job, i, &output) : -1;
  if (at >= 0)
    ((float *)job.from)[at] = load_real(job.weights, job.type, i);
  else if (column >= 0 && output >= 0)
    ((float *)job.from_bias)[output] = job.bias[column];
}
