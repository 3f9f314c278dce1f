// Layers for images, with new parameters that start as PyTorch's do, and are named as those are.
#ifndef TRAINING_CONVOLUTION_H
#define TRAINING_CONVOLUTION_H

#include "loop.h"

struct training_filter {
  int inputs, outputs;
  int size;   ///< Odd. The padding is half of it.
  int stride; ///< 0 means 1.
  bool has_bias;
};

static inline wa_layer *training_conv2d(struct training *run, wa_pass *pass, const char *name,
                                        struct training_filter filter) {
  wa_dims dims = WA_DIMS(filter.outputs, filter.inputs, filter.size, filter.size);
  int terms = filter.inputs * filter.size * filter.size, pad = filter.size / 2;
  wa_tensor *weight = training_parameter(run, pass, dims, terms, "%s.weight", name),
            *bias = nullptr;
  if (filter.has_bias)
    bias = training_parameter(run, pass, WA_DIMS(filter.outputs), terms, "%s.bias", name);
  wa_window window = {.stride = {filter.stride, filter.stride}, .padding = {pad, pad, pad, pad}};
  return wa_conv2d(pass, WA_F32, weight, bias, (wa_conv2d_options){.window = window});
}

static inline wa_layer *training_batch_norm2d(struct training *run, wa_pass *pass, const char *name,
                                              int channels) {
  wa_tensor *zeros = wa_nn_full(pass, WA_F32, WA_DIMS(channels), 0);
  wa_tensor *ones = wa_nn_full(pass, WA_F32, WA_DIMS(channels), 1);
  wa_tensor *gain = wa_trainer_parameter(pass, run->trainer, ones, "%s.weight", name);
  wa_tensor *bias = wa_trainer_parameter(pass, run->trainer, zeros, "%s.bias", name);
  wa_tensor *mean = wa_trainer_state(pass, run->trainer, zeros, "%s.running_mean", name);
  wa_tensor *variance = wa_trainer_state(pass, run->trainer, ones, "%s.running_var", name);
  return wa_running_batch_norm2d(pass, gain, bias, mean, variance, 1e-5F, 0.1F);
}

/// The maximum of each 2 x 2 pixels.
static inline wa_layer *training_halving(wa_pass *pass) {
  return wa_pool2d(pass, (wa_pool2d_options){WA_POOL_MAX, {2, 2}, .window.stride = {2, 2}});
}

#endif
