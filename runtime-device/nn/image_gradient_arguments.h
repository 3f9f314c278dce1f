// The parameters of the kernels that train on images: those of conv_training.c, norm_training.c and
// resample_gradients.c.
//
// A sum over all pixels is cut into *parts*, each for blocks of its own. A second kernel adds them
// in a fixed order, so every run gives the same bits.
#ifndef WA_NN_IMAGE_GRADIENT_ARGUMENTS_H
#define WA_NN_IMAGE_GRADIENT_ARGUMENTS_H

#include "nn/conv_arguments.h"

/// A block that sums channels takes WA__SUM_CHANNELS of them, and one that adds parts a warp's
/// worth.
enum { WA__SUM_THREADS = 256, WA__SUM_CHANNELS = 16, WA__PART_COLUMNS = 32 };

struct wa__parts {
  float *sums; ///< [count][rows][columns].
  int32_t count, rows, columns;
  int32_t pixels; ///< Of each part.
};

/// The tile of a product, and how much of its sums a block takes at a time.
enum { WA__PATCH_ROWS = 64, WA__PATCH_COLUMNS = 32, WA__PATCH_SLICE = 32 };

/// A convolution as a product: of the matrix whose rows are the windows of `job.x`, in f32, and
/// that of the weights. Those are f32 [size[0]][size[1]][depth][groups][octets][8], which is
/// `terms` rows of `columns`. A depthwise convolution is one group of depth 1.
struct wa__patch_job {
  struct wa__image_job job;
  int32_t terms, columns;
  struct wa__divisor depth; ///< A group's inputs, and zeros up to a multiple of 4.
  struct wa__pixels before; ///< Unless its data is NULL, it gets what the activation is given.

  /// For the input's gradient: `job.x` has the windows' places, and `job.to` the pixels under them.
  bool goes_back;
  struct wa__divisor strides[2];

  /// For the weights' gradient, which `parts` has as the weights are laid out, and then the bias's.
  struct wa__images gradient;
  struct wa__parts parts;
};

/// Moves between a filter [groups, outputs, inputs, height, width] with its bias, and the matrix of
/// a wa__patch_job with the bias as one more row.
struct wa__filter_matrix {
  void *filter;
  int64_t strides[5];
  wa_dtype type;
  float *bias;             ///< Or NULL.
  struct wa__parts matrix; ///< In one part, if it is to be written.
  int32_t inputs, outputs, terms, depth, taps_across, group_columns;
};

/// What a batch normalisation knows of each channel.
enum { WA__MEAN, WA__INVERSE_DEVIATION, WA__SCALE, WA__SHIFT, WA__NORM_ROWS };

struct wa__norm_job {
  struct wa__image_job job; ///< Its activation is ReLU or none.
  struct wa__images gradient;
  struct wa__parts parts; ///< Of two rows. There are none for fixed statistics.
  float *table;           ///< [WA__NORM_ROWS][parts.columns].

  /// Any may be NULL. The last two are fixed statistics, or running ones.
  const float *gain, *bias;
  float *mean, *variance;
  float epsilon, momentum;

  /// [2][parts.columns]: the gradients of the bias and the gain.
  float *totals;
  float share; ///< Of a pixel in the statistics.
};

/// `job` is the pooling, with the result's gradient as `x` and the input's as `to`.
struct wa__unpooling {
  struct wa__image_job job;
  const float *maxima; ///< Dense and channels last, in whole octets: as bits, the pixel of each.
};

#endif
