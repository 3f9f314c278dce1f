// The ranks that mpirun has started. Without one, the process is the only rank.
#ifndef WA_NN_TRAIN_WORLD_H
#define WA_NN_TRAIN_WORLD_H

#include <stddef.h>

struct wa__world {
  int rank, ranks;
  int local_rank; ///< Among those of this machine.
};

// Each function gives 0, or a negative errno code with a message. Every rank calls it.

int wa__world_join(struct wa__world *world);

/// Replaces each number with the sum of all ranks'.
int wa__world_sum(const struct wa__world *world, float *numbers, size_t count);

/// Gives every rank the bytes of the first.
int wa__world_share(const struct wa__world *world, void *data, size_t bytes);

/// Gives every rank the `result` of the first, with its message.
int wa__world_agree(const struct wa__world *world, int result);

#endif
