// How the operations on images go on the tape. Their operands have been checked.
#ifndef WA_NN_TRAIN_IMAGES_H
#define WA_NN_TRAIN_IMAGES_H

#include "nn/conv_job.h"
#include "nn/image_gradient_arguments.h"
#include "nn/train/tape.h"

/// Whether a layer must keep `x` itself, which may be NULL, and not a converted copy.
static inline bool wa__is_trained(const wa_pass *pass, const wa_tensor *x) {
  return wa__is_variable(x) || wa__is_tracked(pass, x);
}

/// Cuts a sum over `pixels` into enough parts to fill the device, when each has `blocks` blocks
/// that take `step` pixels at a time. Gives the memory of their sums.
wa_tensor *wa__cut_pixels(wa_pass *pass, struct wa__parts *parts, int64_t pixels, int64_t blocks,
                          int step);

/// For a kernel that sums channels, `repeats` times over; and for one that then adds `elements`.
wa_shape wa__summing_shape(const struct wa__parts *parts, int64_t repeats);
wa_shape wa__adding_shape(int64_t elements);

/// wa_nn_conv2d(), whose result has `dims`, for a layer that is trained or an input that is
/// tracked.
wa_tensor *wa__train_conv2d(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                            wa_conv2d_fused fused, wa_dims dims);

/// For a Conv2d that keeps only a packed copy: its weight and bias in f32, as wa_conv2d() takes
/// them.
void wa__unpack_filter(wa_pass *pass, const wa_layer *conv, wa_tensor **weight, wa_tensor **bias);

/// What a batch normalisation has: dense f32 [channels], of which any may be NULL.
struct wa__norm {
  wa_tensor *gain, *bias, *mean, *variance;
  float epsilon, momentum;
  bool of_batch; ///< It normalises by the batch's statistics, and moves its own towards them.
  bool rectifies;
};

wa_tensor *wa__train_norm(wa_pass *pass, const struct wa__norm *norm, wa_tensor *x);

/// Each records that `y` has been made from `x`, and returns it. `options` has no zeros for
/// defaults.
wa_tensor *wa__record_pool2d(wa_pass *pass, wa_tensor *y, wa_tensor *x, wa_pool2d_options options);
wa_tensor *wa__record_upsample2d(wa_pass *pass, wa_tensor *y, wa_tensor *x, wa_sampling how);

#endif
