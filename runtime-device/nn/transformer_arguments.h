// The parameters of the backward kernels of attention, LayerNorm and Embedding.
#ifndef WA_NN_TRANSFORMER_ARGUMENTS_H
#define WA_NN_TRANSFORMER_ARGUMENTS_H

#include "nn/arguments.h"

#include <warpasync/tensor_map.h>

// Attention goes back in two kernels, so that no sum needs an atomic. In each, a block *owns* some
// positions, and the others *stream* past them. The first owns queries and finds their gradients
// and notes; the second owns keys and values. Each works the scores out again.

/// What the second kernel needs to know of a query.
struct wa__query_note {
  float log_total; ///< The base-2 logarithm of its weights' sum, before they are normalised.
  float mean;      ///< Its result times that result's gradient.
};

enum { WA__NOTE_GRAIN = 64 };

struct wa__attention_backward {
  struct wa__attention forward;
  struct wa__heads gradient;    ///< Of `forward.to`.
  struct wa__heads to[3];       ///< For the gradients of q, k and v. Their columns are adjacent.
  struct wa__query_note *notes; ///< [batches * heads][noted]
  int32_t noted;                ///< The queries, rounded up to WA__NOTE_GRAIN.
};

/// The floats of block memory that attention_backward.c needs.
static inline int wa__attention_backward_floats(int size) {
  return wa__attention_floats(size) + (WA__ATTENTION_QUERIES * size);
}

enum { WA__FLASH_BACKWARD_THREADS = 128 + 32, WA__FLASH_BACKWARD_STAGES = 3 };

/// Each pair of maps is q and the result's gradient, or k and v.
struct wa__flash_backward {
  wa_tensor_map owned[2], streamed[2];
  struct wa__attention_backward job;
};

enum { WA__NORM_THREADS = 128, WA__NORM_BAND = 32 };

/// The first four are dense [rows][width].
struct wa__norm_backward {
  void *to; ///< The input's gradient, or NULL.
  const void *x, *gradient;
  const void *addend; ///< NULL, or what the input's gradient has so far.
  const float *gain;
  float *moments; ///< NULL, or [rows][2]: the mean, and one over the deviation.
  float *sums;    ///< [2][bands][width]: what each WA__NORM_BAND rows add to gain and bias.
  int64_t rows, width, bands;
  wa_dtype type;
  float epsilon;
};

/// A thread for each element of `gradient`. All are dense.
struct wa__embedding_backward {
  float *to; ///< [rows][width], to be added to.
  const void *indices, *gradient;
  int64_t count, rows, width;
  wa_dtype type, index_type;
};

#endif
