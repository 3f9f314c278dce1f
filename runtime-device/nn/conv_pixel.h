// What the kernels of images share: finding a pixel, and loading and finishing its octets.
//
// Loops and branches are kept in functions that store nothing, where lanes need not meet after each
// one. On the CPU, a meeting switches fibers.
#ifndef WA_NN_CONV_PIXEL_H
#define WA_NN_CONV_PIXEL_H

#include "nn/activation.h"
#include "nn/conv_arguments.h"

#include <warpasync/hardware/warps.h>

#define IMAGE_KERNEL(name)                                                                         \
  __warp_kernel __warp_bounds(WA__IMAGE_THREADS,                                                   \
                              4) void name(const __grid_constant struct wa__image_job job)

PART int smaller(int a, int b) { return a < b ? a : b; }

PART int divide(int number, struct wa__divisor by) {
  return (int)((uint64_t)(uint32_t)number * by.factor >> by.shift);
}

PART void *item_at(const void *data, wa_dtype type, int64_t i) { return vector_at(data, type, i); }

struct place {
  int image, y, x;
};

PART struct place place_of(const struct wa__image_job *job, int pixel) {
  int row = divide(pixel, job->width), image = divide(row, job->height);
  return (struct place){image, row - (image * job->height.value), pixel - (row * job->width.value)};
}

/// Where a result's window starts in the input, which may be in the padding.
PART struct place corner_of(const struct wa__image_job *job, int pixel) {
  struct place place = place_of(job, pixel);
  place.y = (place.y * job->window.stride[0]) - job->window.padding[0];
  place.x = (place.x * job->window.stride[1]) - job->window.padding[1];
  return place;
}

PART struct place tap_of(const struct wa__image_job *job, struct place corner, int r, int s) {
  return (struct place){corner.image, corner.y + (r * job->window.dilation[0]),
                        corner.x + (s * job->window.dilation[1])};
}

PART bool is_inside(const struct wa__images *images, int y, int x) {
  return ((uint32_t)y < (uint32_t)images->height) & ((uint32_t)x < (uint32_t)images->width);
}

PART int64_t offset_of(const struct wa__images *images, struct place place) {
  return (place.image * images->batch) + (place.y * images->row) + (place.x * images->column);
}

struct pair {
  int r, s, channel;
};

/// Beyond the last pair, the channel is beyond the inputs.
PART struct pair pair_at(const struct wa__conv_terms *terms, int number) {
  int tap = divide(number, terms->run), row = divide(tap, terms->across);
  int run = divide(row, terms->down);
  return (struct pair){row - (run * terms->down.value), tap - (row * terms->across.value),
                       (number + ((run - tap) * terms->run.value)) * WA__CONV_PAIR};
}

/// A pixel's channels from `channel` on. There are none if `count` is 0 or less.
struct octet {
  int pixel, channel, count;
};

/// Of a result with one group.
PART struct octet octet_at(const struct wa__image_job *job, uint64_t number) {
  uint64_t pixel = number / (uint32_t)job->octets;
  int channel = (int)(number - (pixel * job->octets)) * WA__OCTET;
  int count = pixel < (uint64_t)job->pixels ? smaller(job->outputs - channel, WA__OCTET) : 0;
  return (struct octet){(int)pixel, channel, count};
}

/// For a kernel with a thread for each octet of the result.
PART struct octet own_octet(const struct wa__image_job *job) {
  return octet_at(job, thread_in_grid());
}

PART floats load_aligned(const void *data, wa_dtype type, int64_t i) {
  const vector *from = vector_at(data, type, i);
  if (type != WA_F32)
    return unpack(*from, type);
  return __builtin_shufflevector((floats4)from[0], (floats4)from[1], 0, 1, 2, 3, 4, 5, 6, 7);
}

/// Zeros follow the `count` values.
PART floats load_octet(const void *data, wa_dtype type, int64_t i, int64_t step, int count,
                       bool in_vectors) {
  if (in_vectors && count == WA__OCTET)
    return load_aligned(data, type, i);
  floats values = 0;
#pragma nounroll
  while (count--) { // Registers cannot be indexed, so they move up.
    values = values.s70123456;
    values.s0 = load_real(data, type, i + (count * step));
  }
  return values;
}

PART floats load_input(const struct wa__image_job *job, wa_dtype type, struct place place,
                       struct octet octet) {
  const struct wa__images *x = &job->x;
  return load_octet(x->data, type, offset_of(x, place) + (octet.channel * x->channel), x->channel,
                    octet.count, x->in_vectors);
}

PART floats load_addend(const struct wa__pixels *from, wa_dtype type, struct octet octet) {
  return load_octet(from->data, type, (octet.pixel * from->step) + octet.channel, 1, octet.count,
                    from->in_vectors);
}

typedef uint32_t words __attribute__((ext_vector_type(WA__OCTET)));
typedef uint16_t shorts __attribute__((ext_vector_type(WA__OCTET)));

PART void store_items(void *data, int64_t at, int item_bytes, int count, words items) {
#pragma nounroll
  for (int i = 0; i < count; i++, items = items.s12345670)
    if (wa_uniform(item_bytes == 4))
      ((uint32_t *)data)[at + i] = items.s0;
    else
      ((uint16_t *)data)[at + i] = items.s0;
}

PART void store_octet(const struct wa__pixels *to, wa_dtype type, struct octet octet,
                      floats values) {
  int64_t at = (octet.pixel * to->step) + octet.channel;
  bool is_whole = to->in_vectors & (octet.count == WA__OCTET);
  if (wa_uniform(type == WA_F32)) {
    if (is_whole) {
      vector_at(to->data, WA_F32, at)[0] = (vector)values.lo;
      vector_at(to->data, WA_F32, at)[1] = (vector)values.hi;
    } else {
      store_items(to->data, at, 4, octet.count, (words)values);
    }
    return;
  }
  vector bits = pack(values, type);
  if (is_whole)
    *vector_at(to->data, WA_F16, at) = bits;
  else
    store_items(to->data, at, 2, octet.count, __builtin_convertvector((shorts)bits, words));
}

PART floats clamped(const struct wa__image_job *job, floats values) {
  values = values < job->least ? job->least : values;
  return values > job->most ? job->most : values;
}

PART floats take_steps(const struct wa__image_job *job, wa_dtype type, struct octet octet,
                       floats sums) {
  floats values = sums;
  if (job->add_before.data)
    values += load_addend(&job->add_before, type, octet);
  values = activate(job->activation, values, WA__OCTET);
  if (job->clamps)
    values = clamped(job, values);
  return job->add_after.data ? values + load_addend(&job->add_after, type, octet) : values;
}

/// Takes the fused steps, from sums that have their bias, and stores the results.
PART void finish_octet(const struct wa__image_job *job, wa_dtype type, struct octet octet,
                       floats sums) {
  store_octet(&job->to, type, octet, take_steps(job, type, octet, sums));
}

#endif
