// What every kind of layer has.
#ifndef WA_NN_LAYER_H
#define WA_NN_LAYER_H

#include "nn/kernels.h"

/// Steps that follow a layer, in this order. One that can do a step as part of its own work clears
/// it, and those before it.
struct wa__after {
  wa_activation activation;
  bool widens; ///< To f32.
  wa_tensor *addend;
};

struct wa_layer {
  /// Gives a tensor that is new in the pass. `x` has been checked.
  wa_tensor *(*forward)(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                        struct wa__after *after);
  wa_tensor *weight, *scales, *bias, *cache;
  wa_tensor *wide_bias; ///< In f32, if it was given so.
  wa_activation activation;
  wa_dtype type;
  float epsilon;
  float momentum; ///< Of running statistics. Negative for fixed ones.
  int heads;
  bool causal;
  union {
    struct wa__filter {
      wa_window window;
      int size[2], groups, inputs, outputs; ///< The last two are of one group.
      bool is_trained; ///< The layer has the tensors that it was given, and no packed copy.
    } filter;
    wa_pool2d_options pool;
    struct {
      wa_sampling how;
      int factor;
    } upsampling;
  };

  atomic_long references;
  int depth;
  int64_t total; ///< Of itself and the layers within it, each as often as it runs.
  size_t count;
  wa_layer *inner[];
};

static inline bool wa__is_depthwise(const struct wa__filter *filter) {
  return filter->inputs == 1 && filter->outputs == 1;
}

/// A layer of the pass's with the members of `model`. It retains the tensors and `inner`.
wa_layer *wa__make_layer(wa_pass *pass, const char *who, const wa_layer *model,
                         wa_layer *const *inner, size_t count);

/// Runs a layer, and then what is left of `after`.
wa_tensor *wa__forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after after);

/// A real [`size`], as a dense tensor of `type`: `x` itself or a copy. `name` is for the message.
wa_tensor *wa__parameter(wa_pass *pass, const char *who, const char *name, wa_tensor *x,
                         int64_t size, wa_dtype type);

/// Checks 4-bit weights, and makes both tensors dense and aligned.
bool wa__check_int4(wa_pass *pass, const char *who, wa_tensor **nibbles, wa_tensor **scales);

#endif
