// A convolution whose weights change, and the gradients of any convolution. Each of the three is a
// product with the matrix of the input's windows, which is gathered a tile at a time.
//
// As in CUDA, lanes do not rejoin after a branch here, which would cost votes and calls.
// FLAGS: -fplugin-arg-warpasync-runtime
#include "nn/pixel_sums.h"

#define PATCH_KERNEL(name)                                                                         \
  __warp_kernel __warp_bounds(WA__IMAGE_THREADS,                                                   \
                              4) void name(const __grid_constant struct wa__patch_job self)

/// A quad is four adjacent elements. Each thread sums four quads, and fetches six for each slice.
enum {
  ROWS = WA__PATCH_ROWS,
  SLICE = WA__PATCH_SLICE,
  COLUMN_QUADS = WA__PATCH_COLUMNS / 4,
  LINES = WA__IMAGE_THREADS / COLUMN_QUADS,
};
static_assert(ROWS == 4 * LINES && SLICE == 2 * LINES && SLICE == WA__PATCH_COLUMNS);

/// Zeros follow the `count` channels of an f32 pixel.
PART floats4 load_quad(const struct wa__images *images, struct place place, int channel,
                       int count) {
  const float *from =
      (const float *)images->data + offset_of(images, place) + (channel * images->channel);
  if (images->in_vectors & (count >= 4))
    return *(const floats4 *)from;
  floats4 quad = 0;
#pragma unroll
  for (int i = 0; i < 4; i++)
    quad[i] = i < count ? from[i * images->channel] : 0;
  return quad;
}

/// Where the taps of a result's pixel are counted from.
PART struct place origin_of(const struct wa__patch_job *self, int pixel) {
  const struct wa__image_job *job = &self->job;
  struct place place = place_of(job, pixel);
  place.y += job->window.padding[0];
  place.x += job->window.padding[1];
  return self->goes_back ? place : corner_of(job, pixel);
}

/// The window that has its tap `distance` into it over `position`, or -1.
PART int window_at(int position, int distance, struct wa__divisor stride) {
  int start = position - distance, window = divide(start, stride);
  return start >= 0 && window * stride.value == start ? window : -1;
}

/// The pixel of `x` that meets a tap. It may be outside.
PART struct place source_of(const struct wa__patch_job *self, struct place origin, int tap) {
  const struct wa__image_job *job = &self->job;
  int r = divide(tap, job->taps_across), s = tap - (r * job->size[1]);
  if (!self->goes_back)
    return tap_of(job, origin, r, s);
  return (struct place){origin.image,
                        window_at(origin.y, r * job->window.dilation[0], self->strides[0]),
                        window_at(origin.x, s * job->window.dilation[1], self->strides[1])};
}

/// A quad of the matrix of windows, or zeros.
PART floats4 load_patch(const struct wa__patch_job *self, struct place origin, int group, int term,
                        bool is_wanted) {
  const struct wa__image_job *job = &self->job;
  int tap = divide(term, self->depth), input = term - (tap * self->depth.value);
  struct place at = source_of(self, origin, tap);
  bool is_there = is_wanted & (term < self->terms) & is_inside(&job->x, at.y, at.x);
  return load_quad(&job->x, at, (group * job->inputs) + input, is_there ? job->inputs - input : 0);
}

struct tile {
  int row, group, output;
  int line, quad; ///< Of this thread.
};

PART struct tile own_tile(const struct wa__image_job *job) {
  uint32_t across = (job->outputs + WA__PATCH_COLUMNS - 1) / WA__PATCH_COLUMNS;
  uint32_t strip = wa_block_index(0) / across, thread = wa_thread_index(0);
  return (struct tile){(int)(strip / job->groups * ROWS), (int)(strip % job->groups),
                       (int)(wa_block_index(0) % across * WA__PATCH_COLUMNS),
                       (int)(thread / COLUMN_QUADS), (int)(thread % COLUMN_QUADS)};
}

/// The column of this thread's quads in the matrix of weights, or -1.
PART int own_column(const struct wa__image_job *job, struct tile tile) {
  int output = tile.output + (4 * tile.quad), width = job->octets * WA__OCTET;
  return output < width ? (tile.group * width) + output : -1;
}

/// Unlike a struct, it is returned without a store.
typedef float quads __attribute__((ext_vector_type(16)));
#define EACH_QUAD(count) _Pragma("unroll") for (int i = 0; i < (count); i++)

PART quads join_quads(const floats4 each[4]) {
  quads all;
  EACH_QUAD(16)
  all[i] = each[i / 4][i % 4];
  return all;
}

PART floats4 quad_of(quads all, int i) {
  return (floats4){all[4 * i], all[(4 * i) + 1], all[(4 * i) + 2], all[(4 * i) + 3]};
}

/// Takes the fused steps, from sums that have no bias yet.
PART void finish(const struct wa__patch_job *self, struct octet octet, int column, floats sums) {
  const struct wa__image_job *job = &self->job;
  sums += load_aligned(job->bias, WA_F32, octet.count > 0 ? column : 0);
  if (wa_uniform(self->before.data != nullptr)) {
    floats addend = job->add_before.data ? load_addend(&job->add_before, WA_F32, octet) : 0;
    store_octet(&self->before, WA_F32, octet, sums + addend);
  }
  finish_octet(job, WA_F32, octet, sums);
}

// The result, or the input's gradient: pixels by channels, summed over the terms.

PART quads fetch_windows(const struct wa__patch_job *self, struct tile tile, int first_term) {
  floats4 each[4];
  EACH_QUAD(4) {
    int pixel = tile.row + tile.line + (i * LINES);
    each[i] = load_patch(self, origin_of(self, pixel), tile.group, first_term + (4 * tile.quad),
                         pixel < self->job.pixels);
  }
  return join_quads(each);
}

PART floats4 fetch_weights(const struct wa__patch_job *self, int column, int term) {
  const float *from = (const float *)self->job.weights + ((int64_t)term * self->columns) + column;
  return column >= 0 && term < self->terms ? *(const floats4 *)from : 0;
}

PATCH_KERNEL(convolve_patches) {
  static __block_shared floats4 windows[2][ROWS][COLUMN_QUADS + 1], weights[2][SLICE][COLUMN_QUADS];
  const struct wa__image_job *job = &self.job;
  struct tile tile = own_tile(job);
  int column = own_column(job, tile), turn = 1;
  floats4 sums[4] = {};
#pragma nounroll
  for (int term = 0; term < wa_uniform(self.terms) + SLICE; term += SLICE, turn ^= 1) {
    // Each round fetches a slice while it multiplies the one before.
    quads fetched = fetch_windows(&self, tile, term);
    floats4 upper = fetch_weights(&self, column, term + tile.line);
    floats4 lower = fetch_weights(&self, column, term + tile.line + LINES);
    if (term > 0) {
      UNROLL for (int k = 0; k < SLICE / 4; k++) {
        EACH_QUAD(16)
        sums[i % 4] += windows[turn][tile.line + (i % 4 * LINES)][k][i / 4] *
                       weights[turn][(4 * k) + (i / 4)][tile.quad];
      }
    }
    bool is_last = term >= self.terms; // Then the sums go there, to be taken as octets.
    EACH_QUAD(4)
    windows[turn ^ 1][tile.line + (i * LINES)][tile.quad] = is_last ? sums[i] : quad_of(fetched, i);
    weights[turn ^ 1][tile.line][tile.quad] = upper;
    weights[turn ^ 1][tile.line + LINES][tile.quad] = lower;
    wa_block_sync();
  }
#pragma nounroll
  for (int half = 0; half < 2; half++) {
    int row = (half * ROWS / 2) + ((int)wa_thread_index(0) / 4), quad = tile.quad % 4 * 2;
    int output = tile.output + (4 * quad), pixel = tile.row + row;
    bool is_there = (pixel < job->pixels) & (output < job->outputs);
    struct octet octet = {pixel, (tile.group * job->outputs) + output,
                          is_there ? smaller(job->outputs - output, WA__OCTET) : 0};
    floats values;
    values.lo = windows[turn][row][quad];
    values.hi = windows[turn][row][quad + 1];
    finish(&self, octet, (tile.group * job->octets * WA__OCTET) + output, values);
  }
}

PART floats load_channels(const struct wa__image_job *job, struct place at, struct octet octet) {
  return is_inside(&job->x, at.y, at.x) ? load_input(job, WA_F32, at, octet) : 0;
}

PART floats sum_taps(const struct wa__patch_job *self, struct octet octet) {
  struct place origin = origin_of(self, octet.pixel);
  floats sums = 0;
  for (int tap = 0; tap < self->terms; tap++)
    sums += load_channels(&self->job, source_of(self, origin, tap), octet) *
            load_aligned(self->job.weights, WA_F32, ((int64_t)tap * self->columns) + octet.channel);
  return sums;
}

PATCH_KERNEL(convolve_channels) {
  struct octet octet = own_octet(&self.job);
  if (octet.count > 0)
    finish(&self, octet, octet.channel, sum_taps(&self, octet));
}

// The weights' gradient: terms by channels, summed over a part of the pixels.

/// The bias is one more term, whose input is always 1.
PART quads fetch_terms(const struct wa__patch_job *self, struct tile tile, int first, int end) {
  int thread = (int)wa_thread_index(0), term = tile.row + (thread % LINES * 4);
  floats4 each[4];
  EACH_QUAD(4) {
    int pixel = first + (thread / LINES) + (i * COLUMN_QUADS);
    each[i] = load_patch(self, corner_of(&self->job, pixel), tile.group, term, pixel < end);
    each[i].x = term == self->terms ? 1 : each[i].x;
  }
  return join_quads(each);
}

PART floats4 fetch_gradient(const struct wa__patch_job *self, struct tile tile, int pixel,
                            int end) {
  const struct wa__image_job *job = &self->job;
  int output = tile.output + (4 * tile.quad);
  return load_quad(&self->gradient, place_of(job, pixel), (tile.group * job->outputs) + output,
                   pixel < end ? job->outputs - output : 0);
}

PATCH_KERNEL(correlate_patches) {
  static __block_shared floats4 terms[2][SLICE][LINES], slopes[2][SLICE][COLUMN_QUADS];
  __builtin_assume(!self.goes_back);
  struct tile tile = own_tile(&self.job);
  int first = (int)wa_block_index(1) * self.parts.pixels, thread = (int)wa_thread_index(0);
  int count = wa_uniform(smaller(self.parts.pixels, self.job.pixels - first)), end = first + count;
  floats4 sums[4] = {};
#pragma nounroll
  for (int done = 0, turn = 1; done < count + SLICE; done += SLICE, turn ^= 1) {
    quads fetched = fetch_terms(&self, tile, first + done, end);
    floats4 upper = fetch_gradient(&self, tile, first + done + tile.line, end);
    floats4 lower = fetch_gradient(&self, tile, first + done + tile.line + LINES, end);
    if (done > 0) {
      UNROLL for (int k = 0; k < SLICE; k++) {
        EACH_QUAD(4)
        sums[i] += terms[turn][k][tile.line][i] * slopes[turn][k][tile.quad];
      }
    }
    EACH_QUAD(4)
    terms[turn ^ 1][(thread / LINES) + (i * COLUMN_QUADS)][thread % LINES] = quad_of(fetched, i);
    slopes[turn ^ 1][tile.line][tile.quad] = upper;
    slopes[turn ^ 1][tile.line + LINES][tile.quad] = lower;
    wa_block_sync();
  }
  int column = own_column(&self.job, tile), row = tile.row + (4 * tile.line);
  float *to =
      self.parts.sums + ((((int64_t)wa_block_index(1) * self.parts.rows) + row) * self.columns);
  EACH_QUAD(4)
  if ((column >= 0) & (row + i < self.parts.rows))
    *(floats4 *)(to + (i * self.columns) + column) = sums[i];
}

PART two_octets correlate_tap(const struct wa__patch_job *self, struct share share, int tap) {
  const struct wa__image_job *job = &self->job;
  floats products = 0, slopes = 0;
  for (struct octet octet = share.octet; octet.pixel < share.end; octet.pixel += SUM_PIXELS) {
    floats slope = load_pixel(&self->gradient, WA_F32, place_of(job, octet.pixel), octet);
    products +=
        slope * load_channels(job, source_of(self, corner_of(job, octet.pixel), tap), octet);
    slopes += slope;
  }
  return join_octets(products, slopes);
}

/// Along x, the grid has each tap of each block's channels.
SUM_KERNEL(correlate_channels, wa__patch_job) {
  int tap = (int)(wa_block_index(0) % self.terms), block = (int)(wa_block_index(0) / self.terms);
  two_octets sums = correlate_tap(&self, own_share(&self.job, &self.parts, block), tap);
  store_part(&self.parts, block, sums, tap,
             tap == 0 && self.parts.rows > self.terms ? self.terms : -1);
}

// Between a filter and its matrix.

/// Where an element of the matrix is in the filter, or in the bias. Padding is in neither.
struct home {
  int64_t weight;
  int bias;
};

PART struct home home_of(const struct wa__filter_matrix *self, int64_t element) {
  int row = (int)(element / self->matrix.columns);
  int column = (int)(element - ((int64_t)row * self->matrix.columns));
  int group = column / self->group_columns, output = column % self->group_columns;
  int tap = row / self->depth, input = row % self->depth;
  const int64_t *strides = self->strides;
  int64_t weight = (group * strides[0]) + (output * strides[1]) + (input * strides[2]) +
                   (tap / self->taps_across * strides[3]) + (tap % self->taps_across * strides[4]);
  bool is_output = output < self->outputs;
  return (struct home){is_output && row < self->terms && input < self->inputs ? weight : -1,
                       is_output && row == self->terms && self->bias != nullptr
                           ? (group * self->outputs) + output
                           : -1};
}

PART float value_at(const struct wa__filter_matrix *self, struct home home) {
  if (home.weight >= 0)
    return load_real(self->filter, self->type, home.weight);
  return home.bias >= 0 ? self->bias[home.bias] : 0;
}

SUM_KERNEL(filter_to_matrix, wa__filter_matrix) {
  int64_t element = thread_in_grid();
  if (element < (int64_t)self.matrix.rows * self.matrix.columns)
    self.matrix.sums[element] = value_at(&self, home_of(&self, element));
}

/// The filter is f32.
PART void send_home(const struct wa__filter_matrix *self, int64_t element, float sum) {
  struct home home = home_of(self, element);
  float *to = home.weight >= 0 ? (float *)self->filter + home.weight : self->bias + home.bias;
  if (home.weight >= 0 || home.bias >= 0)
    *to = sum;
}

SUM_KERNEL(parts_to_filter, wa__filter_matrix) {
  float sum = add_parts(&self.matrix, own_element(), 0);
  if (wa_warp_index() == 0)
    send_home(&self, own_element(), sum);
}

/// With a thread for each element.
SUM_KERNEL(few_parts_to_filter, wa__filter_matrix) {
  int64_t element = thread_in_grid(), size = (int64_t)self.matrix.rows * self.matrix.columns;
  int count = element < size ? self.matrix.count : 0;
  send_home(&self, element, sum_column(self.matrix.sums + element, count, size));
}

/// `x` is what the activation was given, and `add_after` the gradient, which stops where the clamp
/// took effect.
IMAGE_KERNEL(unclamp) {
  struct octet octet = own_octet(&job);
  if (octet.count <= 0)
    return;
  floats x = load_input(&job, WA_F32, place_of(&job, octet.pixel), octet);
  x = activate(job.activation, x, WA__OCTET);
  floats gradient = load_addend(&job.add_after, WA_F32, octet);
  store_octet(&job.to, WA_F32, octet, ((x < job.least) | (x > job.most)) ? 0 : gradient);
}
