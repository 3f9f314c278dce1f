/// Convolution, batch normalisation, pooling and upsampling. This is a part of <warpasync/nn.h>,
/// which is the header to include; docs/convolution.md is its manual.
///
/// Images are real tensors [batch, channels, height, width], with any strides. Results are
/// *channels last*: a pixel's channels are adjacent in memory, which is also the fastest input.
/// Each size is at most 2^24, and batch * height * width at most 2^30.
///
/// Where there is an `into`, it is NULL or a tensor of the result's type and sizes, such as a slice
/// of a concatenation. The result is then a new view of it. It shares no element with `x`.
#ifndef WARPASYNC_NN_CONV_H
#define WARPASYNC_NN_CONV_H

#ifndef WARPASYNC_NN_H
#error "include <warpasync/nn.h> instead"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/// As wa_nn_empty(), but channels last.
wa_tensor *wa_nn_empty_images(wa_pass *pass, wa_dtype type, wa_dims dims);

/// How a window moves over an image. Pairs are down and across, and no number is above 2^14.
typedef struct wa_window {
  int stride[2];   ///< 0 means 1.
  int dilation[2]; ///< 0 means 1.
  int padding[4];  ///< Top, left, bottom and right.
} wa_window;

/// (x - mean) / sqrt(variance + epsilon) * gain + bias, for each channel of [batch, channels, ...].
/// All four are [channels], of any real types. `gain` and `bias` may be NULL.
wa_layer *wa_batch_norm2d(wa_pass *pass, wa_tensor *gain, wa_tensor *bias, wa_tensor *mean,
                          wa_tensor *variance, float epsilon);

typedef struct wa_conv2d_options {
  wa_window window;
  int groups;     ///< 0 means 1.
  wa_layer *norm; ///< NULL, or a wa_batch_norm2d() that follows, to be folded into the weights.
} wa_conv2d_options;

/// A convolution of images of `type`. `weight` is [out, in / groups, height, width], and `bias` is
/// NULL or [out]. They may have any real types: the layer keeps a packed copy, which this pass
/// makes, and does not retain them.
wa_layer *wa_conv2d(wa_pass *pass, wa_dtype type, wa_tensor *weight, wa_tensor *bias,
                    wa_conv2d_options options);

/// Steps that a convolution's kernel takes before it rounds, in this order. Zeros ask for none.
typedef struct wa_conv2d_fused {
  wa_tensor *add_before; ///< Of the result's type and sizes.
  wa_activation activation;
  bool clamps; ///< To `least` and `most`, as ReLU6 does.
  float least, most;
  wa_tensor *add_after; ///< Of the result's type and sizes.
  wa_tensor *into;      ///< It may be an addend, but does not otherwise overlap one.
} wa_conv2d_fused;

/// wa_nn_forward() for a layer from wa_conv2d(), with those steps.
wa_tensor *wa_nn_conv2d(wa_pass *pass, wa_layer *conv, wa_tensor *x, wa_conv2d_fused fused);

typedef enum wa_pooling {
  WA_POOL_MAX,            ///< NaN if any value is. Of no values, minus infinity.
  WA_POOL_AVERAGE,        ///< Of the values in the image. Of no values, NaN.
  WA_POOL_AVERAGE_PADDED, ///< The padding counts, as zeros.
} wa_pooling;

typedef struct wa_pool2d_options {
  wa_pooling how;
  int size[2]; ///< 0 means the image's, so {WA_POOL_AVERAGE} is the global average.
  wa_window window;
  bool rounds_up; ///< PyTorch's ceil_mode: a last window may reach beyond the padding.
} wa_pool2d_options;

wa_tensor *wa_nn_pool2d(wa_pass *pass, wa_tensor *x, wa_pool2d_options options, wa_tensor *into);
wa_layer *wa_pool2d(wa_pass *pass, wa_pool2d_options options);

/// As PyTorch's interpolate(), with no antialiasing.
typedef enum wa_sampling {
  WA_SAMPLE_NEAREST,          ///< Pixel i is pixel floor(i * old size / new size).
  WA_SAMPLE_BILINEAR,         ///< The images' edges coincide.
  WA_SAMPLE_BILINEAR_CORNERS, ///< The centres of their corner pixels do.
} wa_sampling;

/// To any size, smaller ones too.
wa_tensor *wa_nn_upsample2d(wa_pass *pass, wa_sampling how, wa_tensor *x, int64_t height,
                            int64_t width, wa_tensor *into);

/// To `factor` times the height and the width.
wa_layer *wa_upsample2d(wa_pass *pass, wa_sampling how, int factor);

#ifdef __cplusplus
}
#endif

#endif
