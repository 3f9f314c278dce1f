// The parameters of the kernels in gradients.c, which the host fills in.
#ifndef WA_NN_TRAIN_ARGUMENTS_H
#define WA_NN_TRAIN_ARGUMENTS_H

#include "nn/arguments.h"

/// Formulas of g, a and b. A missing g is 1, and a missing a or b is 0.
enum wa__slope {
  WA__SLOPE_SCALED,     ///< g
  WA__SLOPE_ACTIVATION, ///< g times the activation's slope at a
  WA__SLOPE_DIFFERENCE, ///< g (a - b)
  WA__SLOPE_SQUARE,     ///< g (a - b)^2
  WA__SLOPE_DIVISOR,    ///< -g a / b^2
  WA__SLOPE_GREATER,    ///< 0 if a < b, g / 2 if they are equal, and otherwise g
  WA__SLOPE_EQUAL,      ///< g if a and b are equal, and otherwise 0
};

/// A thread for each position of `walk`, whose tensors are g, a and b; `to` is dense. For the
/// kernels that are named after a type, all are dense and a position is a vector.
struct wa__slopes {
  void *to;
  const void *from[WA__OPERANDS];
  wa_dtype type, from_types[WA__OPERANDS];
  enum wa__slope formula;
  wa_activation activation;
  float scale;
  struct wa__walk walk;
};

/// A thread for each word of eight nibbles.
struct wa__unpacking {
  void *to;
  const uint32_t *nibbles;
  const void *scales;
  int64_t words, group_words;
};

enum { WA__ENTROPY_THREADS = 512, WA__MOST_CLASSES = 1 << 30 };

/// A block for each row of `width` elements, of which the first `classes` are logits.
struct wa__entropy {
  void *to; ///< Each row's loss; or going back, the rows' gradient, which may replace them.
  const void *logits, *labels;
  float *shifts; ///< For each row, its greatest logit and its sum of exponentials below that.
  const float *gradient; ///< Of the mean loss.
  int32_t width, classes;
  wa_dtype type, label_type;
  bool in_vectors;
};

#endif
