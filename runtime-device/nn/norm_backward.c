// The gradients of LayerNorm.
#include "nn/element.h"
#include "nn/transformer_arguments.h"

/// A lane's next elements of a row: a vector's worth, or else one.
struct piece {
  floats x, slope; ///< The second is the gradient times the gain.
};

PART struct piece load_piece(const struct wa__norm_backward *job, wa_dtype type, int length,
                             int64_t start, int64_t column) {
  if (length == 1)
    return (struct piece){load_real(job->x, type, start + column),
                          load_real(job->gradient, type, start + column) * job->gain[column]};
  const floats4 *gain = (const floats4 *)(job->gain + column);
  return (struct piece){
      unpack(*vector_at(job->x, type, start + column), type),
      unpack(*vector_at(job->gradient, type, start + column), type) *
          __builtin_shufflevector(gain[0], gain[type != WA_F32], 0, 1, 2, 3, 4, 5, 6, 7)};
}

/// Of the first `length` of each lane's `sums`, over a row.
PART float row_mean(const struct wa__norm_backward *job, floats sums, int length) {
  float sum = 0;
#pragma unroll
  for (int i = 0; i < length; i++)
    sum += sums[i];
#pragma unroll
  for (int distance = 16; distance; distance /= 2)
    sum += butterfly(sum, distance);
  return sum / (float)job->width;
}

#define EACH_PIECE(column)                                                                         \
  for (int64_t column = wa_lane() * length; (column) < job->width; (column) += 32 * length)

/// A warp takes a row, and reads it three times. Warps past the last row repeat it.
PART void go_back(const struct wa__norm_backward *job, wa_dtype type, int length) {
  int64_t row = thread_in_grid() / 32;
  bool stores = row < job->rows;
  int64_t start = (stores ? row : job->rows - 1) * job->width;
  floats sums = 0, slopes = 0, squares = 0, products = 0;
  EACH_PIECE(column) {
    struct piece piece = load_piece(job, type, length, start, column);
    sums += piece.x;
    slopes += piece.slope;
  }
  float mean = row_mean(job, sums, length), mean_slope = row_mean(job, slopes, length);
  EACH_PIECE(column) {
    struct piece piece = load_piece(job, type, length, start, column);
    squares += (piece.x - mean) * (piece.x - mean);
    products += (piece.x - mean) * piece.slope;
  }
  float scale = quick_reciprocal_root(row_mean(job, squares, length) + job->epsilon);
  float tilt = row_mean(job, products, length) * scale * scale;
  if (stores && job->moments && wa_lane() < 2)
    job->moments[(2 * row) + wa_lane()] = wa_lane() ? scale : mean;
  if (stores && job->to)
    EACH_PIECE(column) {
      struct piece piece = load_piece(job, type, length, start, column);
      floats result = (piece.slope - mean_slope - ((piece.x - mean) * tilt)) * scale;
      if (job->addend)
        result += length == 1 ? load_real(job->addend, type, start + column)
                              : unpack(*vector_at(job->addend, type, start + column), type);
      if (length == 1)
        store_real(job->to, type, start + column, result[0]);
      else
        *vector_at(job->to, type, start + column) = pack(result, type);
    }
}

#define KERNEL(name) __warp_kernel void name(const __grid_constant struct wa__norm_backward job)

KERNEL(input_f32) { go_back(&job, WA_F32, vector_length(WA_F32)); }
KERNEL(input_f16) { go_back(&job, WA_F16, vector_length(WA_F16)); }
KERNEL(input_bf16) { go_back(&job, WA_BF16, vector_length(WA_BF16)); }
KERNEL(input_any) { go_back(&job, job.type, 1); }

/// A thread for each column of each band.
KERNEL(parameters) {
  int64_t place = thread_in_grid(), first = place / job.width * WA__NORM_BAND;
  if (place >= job.bands * job.width)
    return;
  float gain = 0, bias = 0;
  for (int64_t row = first; row < first + WA__NORM_BAND && row < job.rows; row++) {
    int64_t at = place + ((row - (first / WA__NORM_BAND)) * job.width);
    float gradient = load_real(job.gradient, job.type, at);
    gain += gradient * (load_real(job.x, job.type, at) - job.moments[2 * row]) *
            job.moments[(2 * row) + 1];
    bias += gradient;
  }
  job.sums[place] = gain;
  job.sums[(job.bands * job.width) + place] = bias;
}
