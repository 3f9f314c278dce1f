// Launches the element-by-element kernels of gradients.
#ifndef WA_NN_TRAIN_SLOPES_H
#define WA_NN_TRAIN_SLOPES_H

#include "nn/train/tape.h"
#include "nn/train_arguments.h"

extern const wa_module wa__nn_gradients;

/// `scale` times `formula`, as a new tensor of `type` that is laid out as `like`. The operands are
/// real or NULL, and broadcast to that.
struct wa__formula {
  enum wa__slope formula;
  float scale; ///< 0 means 1.
  const wa_tensor *g, *a, *b;
};

wa_tensor *wa__evaluate(wa_pass *pass, wa_dtype type, const wa_tensor *like,
                        struct wa__formula formula);

static inline wa_shape wa__thread_each(int64_t count) {
  return wa_shape_1d(wa__divide_up(count, WA__MAP_THREADS), WA__MAP_THREADS);
}

#endif
