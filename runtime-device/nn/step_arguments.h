// The parameters of the kernels in steps.c, which the host fills in.
#ifndef WA_NN_STEP_ARGUMENTS_H
#define WA_NN_STEP_ARGUMENTS_H

#include "nn/arguments.h"

enum { WA__LOGGED_STEPS = 1024 };

/// The numbers of one step's update that change from step to step.
struct wa__pace {
  float size;   ///< The rate, over Adam's first bias correction.
  float root;   ///< The root of Adam's second bias correction.
  float shrink; ///< AdamW's factor on the weights.
};

/// What a run of steps reads and writes in place of talking to the host.
struct wa__logbook {
  struct wa__progress {
    int64_t step;
    int32_t taken;   ///< In this run.
    int32_t stopped; ///< By a loss that is not finite, which is at `taken`.
    float loss_scale;
    struct wa__pace pace;
  } progress;
  struct wa__pace paces[WA__LOGGED_STEPS];
  float losses[WA__LOGGED_STEPS];
};

/// For one thread.
struct wa__logging {
  struct wa__logbook *book;
  const float *loss;
  float ranks;
};

enum { WA__PIECE_ELEMENTS = 4 * WA__MAP_THREADS };

/// A run of one parameter's elements.
struct wa__piece {
  float *value;
  const float *gradient;
  float *first, *second; ///< The moments that the optimiser has.
  uint32_t count;
};

/// A block for each piece.
struct wa__update {
  const struct wa__piece *pieces;
  const struct wa__progress *progress;
  float gradient_scale, decay;                    ///< The second adds the weight to its gradient.
  float momentum, fresh1, beta2, fresh2, epsilon; ///< Each `fresh` is 1 less a beta.
};

/// Blocks along x are the batch's examples, and those along y share one. `walk` is over an example.
struct wa__batching {
  void *to;
  const void *from;
  const struct wa__progress *progress;
  int64_t examples, example_step, epoch_steps;
  int64_t whole_batch, first; ///< Of all ranks, and this one's place in it.
  uint64_t seed;
  int32_t item_bytes;
  int32_t half_bits; ///< Twice this many bits hold an example's index. 0 leaves them in order.
  struct wa__walk walk;
};

/// A thread for each element.
struct wa__drawing {
  float *to;
  int64_t count;
  uint64_t seed;
  float low, high;
};

#endif
