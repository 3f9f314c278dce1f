// GPT-2, built from the library's layers.
#ifndef GPT2_LAYERS_MODEL_H
#define GPT2_LAYERS_MODEL_H

#include <warpasync/nn.h>

struct model {
  wa_layer *tokens, *blocks;
  wa_tensor *positions;
  wa_layer *head; ///< From states to logits, which are f32.

  /// The same in the states' type, with a few more at the end that mean nothing. Those make rows of
  /// whole 16 bytes, which the products of a backward pass need to be fast.
  wa_layer *padded_head;
};

struct model_options {
  int device;
  int64_t capacity; ///< The positions that its cache holds. With 0 it has none, and can be trained.

  /// NULL, or gives the layer to use in place of `qkv`, which makes block `index`'s queries, keys
  /// and values.
  wa_layer *(*adapt)(wa_pass *pass, wa_layer *qkv, int index, void *context);
  void *context;
};

/// Sets `*type`, if `name` is f32, f16, bf16 or int4.
bool type_named(const char *name, wa_dtype *type);

/// Whether a folder holds its weights in int4. One that cannot be read does not.
bool folder_is_int4(const char *folder);

/// Copies the weights to the device. Returns 0, or a negative errno code with the cause in
/// wa_last_error(). Either way the model is to be released.
int model_load(struct model *model, const wa_gpt2_weights *weights, struct model_options options);

/// The states [..., count, width] after the tokens `ids`, of which the first is at `position`.
/// Those before it must have been through the model.
wa_tensor *model_states(wa_pass *pass, const struct model *model, wa_tensor *ids, int64_t position);

/// The logits [1, vocabulary] after the last of those tokens.
wa_tensor *model_next(wa_pass *pass, const struct model *model, wa_tensor *ids, int64_t position);

void model_release(struct model *model);

#endif
