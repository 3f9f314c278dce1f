// Convolution with a chosen kernel, for tests and tuning.
#ifndef WA_NN_CONV_H
#define WA_NN_CONV_H

#include <warpasync/nn.h>

/// How a block of the kernel for tensor cores is shaped. Zeros leave that to the library.
struct wa__conv_tiling {
  int boxes;        ///< Of 64 output channels: 1, or 2 if that divides their number.
  int bands, parts; ///< Of 64 pixels, and of each sum. Their product is at most 4.
  int stages;       ///< From 2 to 8, as far as they fit.
};

/// wa_conv2d(), as for a device with or without Hopper's tensor cores. The CPU can run both.
wa_layer *wa__conv2d_for(wa_pass *pass, wa_dtype type, wa_tensor *weight, wa_tensor *bias,
                         wa_conv2d_options options, bool has_tensor_cores);

/// wa_nn_conv2d(). What the layer's sizes rule out in `tiling` is cut down.
wa_tensor *wa__conv2d_with(wa_pass *pass, const wa_layer *conv, wa_tensor *x, wa_conv2d_fused fused,
                           struct wa__conv_tiling tiling);

#endif
