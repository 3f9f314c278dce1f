// Sums over all the pixels of a batch, in parts: see image_gradient_arguments.h.
#ifndef WA_NN_PIXEL_SUMS_H
#define WA_NN_PIXEL_SUMS_H

#include "nn/conv_pixel.h"
#include "nn/image_gradient_arguments.h"

#define SUM_KERNEL(name, type)                                                                     \
  __warp_kernel __warp_bounds(WA__SUM_THREADS, 2) void name(const __grid_constant struct type self)

enum {
  SUM_OCTETS = WA__SUM_CHANNELS / WA__OCTET,
  SUM_PIXELS = WA__SUM_THREADS / SUM_OCTETS, ///< That a block takes at a time.
};

/// A thread's share: from `octet` on, every SUM_PIXELS-th pixel before `end`. The grid has channels
/// along x, and parts along y.
struct share {
  struct octet octet;
  int end;
};

PART struct share own_share(const struct wa__image_job *job, const struct wa__parts *parts,
                            int block) {
  int thread = (int)wa_thread_index(0), first = (int)wa_block_index(1) * parts->pixels;
  int channel = (block * WA__SUM_CHANNELS) + (thread % SUM_OCTETS * WA__OCTET);
  int count = smaller(job->outputs - channel, WA__OCTET);
  return (struct share){{first + (thread / SUM_OCTETS), channel, count},
                        count > 0 ? first + smaller(parts->pixels, job->pixels - first) : 0};
}

PART floats load_pixel(const struct wa__images *images, wa_dtype type, struct place place,
                       struct octet octet) {
  return load_octet(images->data, type,
                    offset_of(images, place) + (octet.channel * images->channel), images->channel,
                    octet.count, images->in_vectors);
}

typedef float two_octets __attribute__((ext_vector_type(2 * WA__OCTET)));

PART two_octets join_octets(floats first, floats second) {
  two_octets both;
  both.lo = first;
  both.hi = second;
  return both;
}

PART float sum_column(const float *from, int count, int64_t step) {
  float sum = 0;
#pragma unroll 8
  for (int i = 0; i < count; i++)
    sum += from[i * step];
  return sum;
}

/// Adds up the block's `sums`, and stores them in those rows of its part. A negative row is left
/// out.
PART void store_part(const struct wa__parts *parts, int block, two_octets sums, int first_row,
                     int second_row) {
  static __block_shared floats all[SUM_PIXELS][2][SUM_OCTETS];
  int thread = (int)wa_thread_index(0);
  all[thread / SUM_OCTETS][0][thread % SUM_OCTETS] = sums.lo;
  all[thread / SUM_OCTETS][1][thread % SUM_OCTETS] = sums.hi;
  wa_block_sync();
  if (wa_warp_index() > 0)
    return;
  float sum = sum_column((const float *)all + thread, SUM_PIXELS, 2 * WA__SUM_CHANNELS);
  int row = thread < WA__SUM_CHANNELS ? first_row : second_row;
  int column = (block * WA__SUM_CHANNELS) + (thread % WA__SUM_CHANNELS);
  if ((row >= 0) & (column < parts->columns))
    parts->sums[((((int64_t)wa_block_index(1) * parts->rows) + row) * parts->columns) + column] =
        sum;
}

/// The element of a part that this thread's lane adds up.
PART int64_t own_element(void) {
  return ((int64_t)wa_block_index(0) * WA__PART_COLUMNS) + (wa_thread_index(0) % WA__PART_COLUMNS);
}

/// The sum over the parts of `element`, or 0 if there is no such. The whole block calls it, with
/// another `turn` each time.
PART float add_parts(const struct wa__parts *parts, int64_t element, int turn) {
  enum { WARPS = WA__SUM_THREADS / WA__PART_COLUMNS };
  static __block_shared float sums[2][WARPS][WA__PART_COLUMNS];
  int warp = wa_warp_index(), lane = (int)wa_thread_index(0) % WA__PART_COLUMNS;
  int64_t size = (int64_t)parts->rows * parts->columns;
  int count = element < size ? (parts->count - warp + WARPS - 1) / WARPS : 0;
  sums[turn][warp][lane] = sum_column(parts->sums + (warp * size) + element, count, WARPS * size);
  wa_block_sync();
  return sum_column(&sums[turn][0][lane], WARPS, WA__PART_COLUMNS);
}

#endif
