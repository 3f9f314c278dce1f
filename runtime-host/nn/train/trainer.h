// What the parts of a trainer share.
#ifndef WA_NN_TRAIN_TRAINER_H
#define WA_NN_TRAIN_TRAINER_H

#include "nn/step_arguments.h"
#include "nn/train/tape.h"
#include "nn/train/world.h"

extern const wa_module wa__nn_steps;

/// A dense WA_F32 tensor of the checkpoint.
struct wa__entry {
  wa_tensor *tensor;
  bool is_parameter;
  wa_tensor *moments[2]; ///< A parameter's, or NULL. They are entries too.
  char name[];
};

struct wa_trainer {
  wa_recipe recipe; ///< With its defaults filled in, and this rank's device.
  struct wa__world world;
  int64_t steps;
  struct wa__list entries;
  wa_buffer *book; ///< A struct wa__logbook.

  /// One rank has only the first. With more, it ends by copying the gradients and the loss to
  /// `exchange`, and the second goes on from their sums.
  wa_graph *graphs[2];
  wa_buffer *exchange;
};

static inline struct wa__entry *wa__entry_at(const wa_trainer *trainer, size_t index) {
  return trainer->entries.items[index];
}

static inline size_t wa__entry_bytes(const struct wa__entry *entry) {
  return wa__elements(&entry->tensor->dims) * sizeof(float);
}

static inline struct wa__logbook *wa__book(const wa_trainer *trainer) {
  return wa_buffer_data(trainer->book);
}

/// Runs `op` on the trainer's device.
static inline int wa__trainer_do(const wa_trainer *trainer, wa_op *op) {
  return wa_run(op, &(wa_policy){.device = trainer->recipe.device});
}

/// Sets the count of steps, on the device too.
int wa__set_steps(wa_trainer *trainer, int64_t steps);

/// Gives every rank the entries and the count of steps of the first.
int wa__share_entries(wa_trainer *trainer);

// Of the tape.

/// Discards all the pass's tensors but `kept` and those that are saved for the way back.
void wa__discard_unsaved(wa_pass *pass, const wa_tensor *kept);

bool wa__has_gradient(const wa_pass *pass, const wa_tensor *variable);

#endif
