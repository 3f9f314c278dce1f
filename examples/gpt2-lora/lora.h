// GPT-2 with a LoRA adapter on the queries, keys and values of every block, which is peft's
// default. A function that returns an int gives 0, or a negative errno code with the cause in
// wa_last_error().
#ifndef GPT2_LORA_LORA_H
#define GPT2_LORA_LORA_H

#include "../gpt2-layers/model.h"

#include <warpasync/nn_train.h>

struct lora {
  // The caller sets these.
  wa_trainer *trainer;
  int64_t rank;
  uint64_t seed;
  wa_tensor *windows; ///< The examples to train on, from lora_windows().

  wa_gpt2_config config;
  struct model model;
  wa_tensor *(*pairs)[2]; ///< Down and up, for each block. They are the trainer's.
};

/// The adapter starts by changing nothing. Even after a failure, `lora` is to be released.
int lora_load(struct lora *lora, const wa_gpt2_weights *weights);

/// Gives [count, length + 1] for the caller to release: windows of the tokens, each of which ends
/// with the first of the next.
int lora_windows(int device, const int32_t *ids, int64_t count, int64_t length,
                 wa_tensor **windows);

/// For wa_trainer_prepare(), with the struct as its context: the loss of a batch of windows.
wa_tensor *lora_loss(wa_pass *pass, void *context);

/// The mean of -log p over all but the first token of each window, from logits in f32.
wa_tensor *lora_score(wa_pass *pass, const struct lora *lora, wa_tensor *windows);

/// Writes the adapter into a folder as peft does, and replaces one that is there.
int lora_save(const struct lora *lora, const char *folder);

void lora_release(struct lora *lora);

#endif
