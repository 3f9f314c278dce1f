// The parameters of the kernels in conv.c, resample.c and hopper/conv_hopper.c, which the host
// fills in. Strides are in elements.
#ifndef WA_NN_CONV_ARGUMENTS_H
#define WA_NN_CONV_ARGUMENTS_H

#include "nn/arguments.h"

/// A thread works on an octet: eight adjacent channels of a pixel, or as many as are left.
enum { WA__OCTET = 8, WA__IMAGE_THREADS = 128, WA__CONV_PIXELS = 4 };

/// Divides a number below 2^31, as (number * factor) >> shift.
struct wa__divisor {
  int32_t value;
  uint32_t factor, shift;
};

struct wa__images {
  const void *data;
  int64_t batch, channel, row, column;
  int32_t height, width;
  bool in_vectors; ///< Every whole octet is adjacent and aligned.
};

/// Images whose channels are adjacent, and whose pixels are evenly spaced.
struct wa__pixels {
  void *data;
  int64_t step;
  bool in_vectors;
};

/// Makes each pixel of `to` from a window of `x`.
struct wa__image_job {
  struct wa__images x;
  struct wa__pixels to;
  wa_dtype type;
  int32_t pixels;                   ///< Of `to`, in the whole batch.
  struct wa__divisor height, width; ///< Of `to`.
  int32_t groups, inputs, outputs;  ///< The last two are channels of one group.
  int32_t octets;                   ///< Of one group's outputs.
  int32_t size[2];
  wa_window window;
  int32_t how;            ///< A wa_pooling or a wa_sampling.
  int32_t sharer_bits[2]; ///< A pooled window's rows and columns are shared by 2 to these powers.

  /// [size[0]][size[1]][inputs][groups][octets][8], but for tensor cores. A depthwise convolution
  /// is one group with one input, and a normalisation has one f32 for each channel.
  const void *weights;
  struct wa__divisor taps_across; ///< size[1].
  const float *bias;              ///< [groups][octets][8].
  const void *zero;               ///< An octet of f32.

  struct wa__pixels add_before, add_after;
  wa_activation activation;
  bool clamps;
  float least, most;
};

// On tensor cores, a thread takes 16 channels of a pixel at a time: a *pair* of octets, whose
// second may be missing. Pairs are numbered by [run][size[0]][size[1]][pair of the run], so that
// the taps which share some channels follow one another. Four pairs are a *slice*.
//
// The weights are then [groups][boxes][slices][64 outputs][64 terms], in swizzled boxes.
enum {
  WA__CONV_PAIR = 2 * WA__OCTET,
  WA__CONV_BOX = 64,
  WA__CONV_BOX_BYTES = 2 * WA__CONV_BOX * WA__CONV_BOX,
  WA__CONV_ALIGNMENT = 1024,
  WA__CONV_WARPGROUPS = 4, ///< The most in a block.
};

struct wa__conv_terms {
  struct wa__divisor run, across, down; ///< The pairs in a run, size[1] and size[0].
  int32_t slices, boxes;
};

/// A block for each tile. It has `bands` of 64 pixels, and a warpgroup for each of the `parts` of a
/// band's sums. All of the job's images are in vectors, and its `inputs` and `outputs` whole
/// octets.
struct wa__conv_tiles {
  struct wa__image_job job;
  struct wa__conv_terms terms;
  struct wa__divisor across, groups; ///< The first is the tiles that span a group's outputs.
  struct wa__divisor bands;
  int32_t parts;  ///< No more than there are slices.
  int32_t stages; ///< Each has a slice for each part. Unless that is all of them, 2 or more.
};

/// A thread for each element of `weights`, and then of `bias`, which are laid out as above: for
/// tensor cores if `terms` has slices.
struct wa__packing {
  void *weights;
  float *bias;
  const void *from;
  int64_t strides[4], weight_count, bias_count;
  wa_dtype type, from_type;
  const float *from_bias, *scale, *shift; ///< Any may be NULL.
  int32_t groups, inputs, outputs, octets;
  struct wa__conv_terms terms;
};

/// A thread for each of the `padded` elements of `scale` and `shift`.
struct wa__norm_folding {
  float *scale, *shift;
  const float *gain, *bias, *mean, *variance; ///< The first two may be NULL.
  int32_t channels, padded;
  float epsilon;
};

#endif
