// The gradients of convolution, batch normalisation, pooling and upsampling.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
// TIMEOUT: 240
#include "host/gradients.h"
#include "nn/conv.h"

#include <errno.h>

enum { N, C, H, W };

static int trials(int on_cpu) { return on_gpu ? 2 * on_cpu : on_cpu; }

static wa_dtype type_of_trial(int trial) { return trial % 4 == 3 ? reals[1 + draw(2)] : WA_F32; }

// Images are stored channels last, or in the order of their axes.

static wa_dims stored_dims(bool is_last, wa_dims dims) {
  const int64_t *size = dims.size;
  return is_last ? WA_DIMS(size[N], size[H], size[W], size[C]) : dims;
}

static wa_tensor *as_images(bool is_last, wa_tensor *x) {
  return is_last ? wa_nn_transpose(pass, wa_nn_transpose(pass, x, 1, 3), 2, 3) : x;
}

static const char *torch_images(bool is_last) {
  return is_last ? "x[0].permute(0, 3, 1, 2)" : "x[0]";
}

/// NULL, or some channels of a larger tensor.
static wa_tensor *maybe_into(bool is_wanted, wa_dtype type, wa_dims dims) {
  dims.size[C] += 5;
  return is_wanted ? wa_nn_slice(pass, wa_nn_empty_images(pass, type, dims), C, 3, dims.size[C] - 5)
                   : nullptr;
}

static int64_t span_of(const wa_window *window, const int size[2], int axis) {
  return ((size[axis] - 1L) * window->dilation[axis]) + 1;
}

// Convolution.

enum { X, WEIGHT, BIAS, BEFORE, AFTER };

struct convolution {
  int groups, inputs, outputs, size[2]; ///< The channels are of one group.
  wa_window window;
  int64_t batch, places[2];
  bool is_last, has_bias, adds_before, clamps, adds_after, has_into;
  wa_activation activation;
  bool frozen[BIAS + 1];
};

static wa_tensor *convolve(wa_tensor **x, const void *context) {
  const struct convolution *of = context;
  // Frozen 16-bit weights are packed as for tensor cores, on any device.
  wa_layer *layer = wa__conv2d_for(pass, x[X]->type, x[WEIGHT], of->has_bias ? x[BIAS] : nullptr,
                                   (wa_conv2d_options){of->window, of->groups, nullptr}, true);
  wa_conv2d_fused fused = {of->adds_before ? x[BEFORE] : nullptr,
                           of->activation,
                           of->clamps,
                           -0.5F,
                           0.75F,
                           of->adds_after ? x[AFTER] : nullptr,
                           maybe_into(of->has_into, x[X]->type, x[AFTER]->dims)};
  return wa_nn_conv2d(pass, layer, as_images(of->is_last, x[X]), fused);
}

static void check_convolution(const struct convolution *of, wa_dtype type) {
  const wa_window *window = &of->window;
  const int *pad = window->padding;
  int64_t outputs = (int64_t)of->groups * of->outputs;
  wa_dims dims = WA_DIMS(of->batch, (int64_t)of->groups * of->inputs, 0, 0), result = dims;
  result.size[C] = outputs;
  for (int axis = 0; axis < 2; axis++) {
    int64_t least = span_of(window, of->size, axis) - pad[axis] - pad[2 + axis];
    int64_t room = ((of->places[axis] - 1) * window->stride[axis]) + draw(window->stride[axis]);
    dims.size[H + axis] = (least > 0 ? least : 1) + room;
    result.size[H + axis] = 1 + ((dims.size[H + axis] - least) / window->stride[axis]);
  }
  char torch[400];
  snprintf(torch, sizeof torch,
           "%s(F.conv2d(F.pad(%s, (%d, %d, %d, %d)), x[1], %s, (%d, %d), 0, (%d, %d), %d)%s)%s%s",
           activation_names[of->activation], torch_images(of->is_last), pad[1], pad[3], pad[0],
           pad[2], of->has_bias ? "x[2]" : "None", window->stride[0], window->stride[1],
           window->dilation[0], window->dilation[1], of->groups, of->adds_before ? " + x[3]" : "",
           of->clamps ? ".clamp(-0.5, 0.75)" : "", of->adds_after ? " + x[4]" : "");
  double bound = 1 / sqrt(of->inputs * of->size[0] * of->size[1]);
  bool has_kinks = of->clamps || of->activation == WA_RELU;
  check_gradients(&(struct gradient_case){
      torch,
      convolve,
      of,
      type,
      {stored_dims(of->is_last, dims), WA_DIMS(outputs, of->inputs, of->size[0], of->size[1]),
       WA_DIMS(outputs), result, result},
      .torch = torch,
      .low[WEIGHT] = -bound,
      .high[WEIGHT] = bound,
      .frozen = {of->frozen[X], of->frozen[WEIGHT], of->frozen[BIAS] || !of->has_bias,
                 !of->adds_before, !of->adds_after},
      // Among many results, even the shortest step takes one over its kink.
      .has_ties = has_kinks && elements(result) / outputs > 100});
}

static struct convolution random_convolution(void) {
  struct convolution of = {.groups = draw(2) ? 1 : 2 + (int)draw(2),
                           .inputs = draw(2) ? 4 << draw(2) : 1 + (int)draw(7),
                           .outputs = draw(2) ? 4 << draw(2) : 1 + (int)draw(11),
                           .batch = 1 + draw(2),
                           .is_last = draw(2),
                           .has_bias = draw(3)};
  for (int axis = 0; axis < 2; axis++) {
    of.size[axis] = 1 + (int)draw(3);
    of.places[axis] = 1 + draw(4);
    of.window.stride[axis] = 1 + (int)draw(3);
    of.window.dilation[axis] = 1 + (int)draw(2);
    of.window.padding[axis] = (int)draw(3);
    of.window.padding[2 + axis] = (int)draw(3);
  }
  return of;
}

static void add_random_steps(struct convolution *of, int trial) {
  of->activation = trial % 2 ? WA_RELU : trial / 2 % (WA_TANH + 1);
  of->adds_before = draw(2);
  of->clamps = !draw(3);
  of->adds_after = !draw(3);
  of->has_into = !draw(3);
}

static void convolutions(void) {
  for (int trial = 0; trial < trials(12); trial++) {
    struct convolution of = random_convolution();
    check_convolution(&of, type_of_trial(trial));
  }
}

static void fused_steps(void) {
  for (int trial = 0; trial < trials(14); trial++) {
    struct convolution of = random_convolution();
    add_random_steps(&of, trial);
    check_convolution(&of, type_of_trial(trial));
  }
}

static void depthwise(void) {
  for (int trial = 0; trial < trials(6); trial++) {
    struct convolution of = random_convolution();
    of.groups = trial % 3 ? 1 + (int)draw(20) : 24;
    of.inputs = of.outputs = 1;
    if (trial % 2)
      add_random_steps(&of, trial);
    check_convolution(&of, type_of_trial(trial));
  }
}

/// Several tiles along each axis, and several parts of the pixels.
static void large_convolutions(void) {
  const wa_window same = {{1, 1}, {1, 1}, {1, 1, 1, 1}}, halving = {{2, 2}, {1, 1}, {1, 1, 1, 1}};
  const struct convolution cases[] = {
      {1, 36, 35, {3, 1}, same, 3, {5, 6}, true, .has_bias = true},
      {1, 1, 2, {1, 2}, same, 2, {21, 20}, false, .has_bias = true},
      {17, 1, 1, {3, 3}, same, 3, {14, 13}, true, .has_bias = true},
      {1, 1, 32, {3, 3}, same, 16, {28, 28}, false, .has_bias = true},
      {1, 32, 64, {3, 3}, same, 16, {14, 14}, true, .has_bias = true},
      {2, 64, 72, {3, 3}, halving, 5, {8, 8}, true, .has_bias = false},
      {40, 1, 1, {5, 5}, halving, 9, {20, 19}, true, .has_bias = true},
  };
  for (size_t i = 0; i < (on_gpu ? COUNT(cases) : 3); i++)
    check_convolution(&cases[i], WA_F32);
}

/// A layer whose weight and bias are both frozen has only a packed copy of them.
static void frozen(void) {
  for (int trial = 0; trial < trials(9); trial++) {
    struct convolution of = random_convolution();
    of.has_bias = true;
    of.activation = WA_TANH;
    of.frozen[X] = trial % 9 >= 7;
    of.frozen[WEIGHT] = trial % 9 != 8;
    of.frozen[BIAS] = trial % 9 != 7;
    if (trial % 3 == 2)
      of.inputs = of.outputs = 1;
    check_convolution(&of, reals[trial % 2 ? 1 + draw(2) : 0]);
  }
}

// Batch normalisation.

struct normalisation {
  bool is_last, is_running, is_affine;
  wa_activation activation;
};

static wa_tensor *normalise(wa_tensor **x, const void *context) {
  const struct normalisation *of = context;
  wa_tensor *gain = of->is_affine ? x[1] : nullptr, *bias = of->is_affine ? x[2] : nullptr;
  wa_layer *layers[] = {of->is_running
                            ? wa_running_batch_norm2d(pass, gain, bias, x[3], x[4], 0.125F, 0.1F)
                            : wa_batch_norm2d(pass, gain, bias, x[3], x[4], 0.125F),
                        wa_activation_layer(pass, of->activation)};
  return wa_nn_forward(pass, wa_sequential(pass, layers, 2), as_images(of->is_last, x[0]));
}

static void batch_norm(void) {
  static const wa_activation activations[] = {WA_IDENTITY, WA_RELU, WA_SILU};
  for (int trial = 0; trial < trials(15); trial++) {
    bool is_large = trial % 15 == 0, is_frozen = trial % 5 == 4;
    wa_dims dims = {is_large || draw(2) ? 4 : 2 + (int)draw(4),
                    {3 + draw(3), draw(2) ? 24 : 1 + draw(40), 1 + draw(3), 1 + draw(4), 2}};
    dims.size[H] *= is_large ? 100 : 1;
    struct normalisation of = {dims.rank == 4 && draw(2), trial % 5 < 3, draw(4),
                               activations[trial % 3]};
    char torch[200];
    snprintf(torch, sizeof torch, "%s(F.batch_norm(%s, x[3], x[4], %s, %s, 0.1, 0.125))",
             activation_names[of.activation], torch_images(of.is_last),
             of.is_affine ? "x[1], x[2]" : "None, None", of.is_running ? "True" : "False");
    wa_dims each = WA_DIMS(dims.size[C]);
    is_frozen |= !of.is_affine;
    check_gradients(&(struct gradient_case){torch,
                                            normalise,
                                            &of,
                                            type_of_trial(trial),
                                            {stored_dims(of.is_last, dims), each, each, each, each},
                                            .torch = torch,
                                            .low[4] = 0.1,
                                            .high[4] = 2,
                                            .frozen = {false, is_frozen, is_frozen, true, true},
                                            .wide = {false, true, true, true, true}});
  }
}

/// The mean is far from 0, where a sum of squares in f32 would lose the variance.
static void running_statistics(void) {
  enum { COUNT = 700, CHANNELS = 35 };
  wa_dims dims = WA_DIMS(COUNT, CHANNELS), each = WA_DIMS(CHANNELS);
  struct input x = input_of(WA_F32, dims, DENSE, random_values(elements(dims), 1000, 1002));
  wa_tensor *mean = wa_nn_full(pass, WA_F32, each, 1000),
            *variance = wa_nn_full(pass, WA_F32, each, 3);
  wa_layer *norm = wa_running_batch_norm2d(pass, nullptr, nullptr, mean, variance, 0, 0.25F);
  wa_pass_track(pass, true);
  float *trained = download_wide(wa_nn_forward(pass, norm, x.tensor));
  wa_pass_track(pass, false);
  float *tested = download_wide(wa_nn_forward(pass, norm, x.tensor));
  float *means = download_wide(mean), *variances = download_wide(variance);
  run();
  for (int c = 0; c < CHANNELS; c++) {
    double own_mean = 0, squares = 0;
    for (int i = c; i < COUNT * CHANNELS; i += CHANNELS)
      own_mean += x.values[i] / COUNT;
    for (int i = c; i < COUNT * CHANNELS; i += CHANNELS)
      squares += pow(x.values[i] - own_mean, 2);
    check_value(c, means[c], 750 + (own_mean / 4), WA_F32, 1e-4); // Its last bit is 6e-5.
    check_value(c, variances[c], 2.25 + (squares / (COUNT - 1) / 4), WA_F32, 1e-6);
    for (int i = c; i < COUNT * CHANNELS; i += CHANNELS) {
      check_value(i, trained[i], (x.values[i] - own_mean) / sqrt(squares / COUNT), WA_F32, 1e-4);
      check_value(i, tested[i], (x.values[i] - means[c]) / sqrt((double)variances[c]), WA_F32,
                  1e-6);
    }
  }
}

// Pooling and upsampling.

struct resampling {
  bool is_last;
  wa_pool2d_options pool;
  wa_sampling sampling;
  int size[2];
  bool has_into;
};

static wa_tensor *pool(wa_tensor **x, const void *context) {
  const struct resampling *of = context;
  return wa_nn_forward(pass, wa_pool2d(pass, of->pool), as_images(of->is_last, x[0]));
}

static void pooling(void) {
  for (int trial = 0; trial < trials(24); trial++) {
    struct resampling of = {draw(2), .pool = {trial % 3, .rounds_up = draw(2)}};
    wa_window *window = &of.pool.window;
    int *size = of.pool.size, *pad = window->padding;
    bool is_max = of.pool.how == WA_POOL_MAX, is_in_torch = trial % 12 < 9;
    wa_dims dims = WA_DIMS(1 + draw(2), draw(2) ? 8 : 1 + draw(12), 0, 0);
    for (int axis = 0; axis < 2; axis++) {
      size[axis] = 1 + (int)draw(4);
      window->stride[axis] = 1 + (int)draw(3);
      window->dilation[axis] = is_max || !is_in_torch ? 1 + (int)draw(2) : 1;
      pad[axis] = (int)draw((size[axis] / 2) + 1);
      pad[2 + axis] = is_in_torch ? pad[axis] : (int)draw(size[axis]);
      dims.size[H + axis] = span_of(window, size, axis) + draw(5);
    }
    char last[80], torch[200];
    snprintf(last, sizeof last, "dilation=(%d, %d)", window->dilation[0], window->dilation[1]);
    if (!is_max)
      snprintf(last, sizeof last, "count_include_pad=bool(%d)", of.pool.how != WA_POOL_AVERAGE);
    snprintf(torch, sizeof torch,
             "F.%s_pool2d(%s, (%d, %d), (%d, %d), (%d, %d), ceil_mode=bool(%d), %s)",
             is_max ? "max" : "avg", torch_images(of.is_last), size[0], size[1], window->stride[0],
             window->stride[1], pad[0], pad[1], of.pool.rounds_up, last);
    wa_dtype type = type_of_trial(trial);
    check_gradients(&(struct gradient_case){torch,
                                            pool,
                                            &of,
                                            type,
                                            {stored_dims(of.is_last, dims)},
                                            .torch = is_in_torch ? torch : nullptr,
                                            .has_ties = is_max && type != WA_F32});
  }
  check_gradients(&(struct gradient_case){"global",
                                          pool,
                                          &(struct resampling){.pool.how = WA_POOL_AVERAGE},
                                          WA_F32,
                                          {WA_DIMS(2, 9, 5, 7)},
                                          .torch = "F.adaptive_avg_pool2d(x[0], 1)"});
}

static void a_tie_goes_to_the_first(void) {
  wa_dims dims = WA_DIMS(1, 1, 2, 6);
  const double values[] = {0, 0, 1, 3, -INFINITY, -INFINITY, 0, 0, 3, 2, -INFINITY, -INFINITY};
  wa_tensor *x = wa_nn_variable(pass, input_of(WA_F32, dims, DENSE, values).tensor);
  wa_pass_track(pass, true);
  wa_tensor *y = wa_nn_pool2d(
      pass, x, (wa_pool2d_options){WA_POOL_MAX, {2, 2}, .window.stride = {2, 2}}, nullptr);
  wa_nn_backward(pass, y, wa_nn_full(pass, WA_F32, WA_DIMS(1, 1, 1, 3), 5));
  double *got = result_of(wa_nn_gradient(pass, x), WA_F32, dims);
  for (int i = 0; i < 12; i++)
    check_value(i, got[i], i == 0 || i == 3 || i == 4 ? 5 : 0, WA_F32, 0);
}

static wa_tensor *upsample(wa_tensor **x, const void *context) {
  const struct resampling *of = context;
  wa_tensor *images = as_images(of->is_last, x[0]);
  wa_dims dims = WA_DIMS(images->dims.size[N], images->dims.size[C], of->size[0], of->size[1]);
  return wa_nn_upsample2d(pass, of->sampling, images, of->size[0], of->size[1],
                          maybe_into(of->has_into, images->type, dims));
}

static void upsampling(void) {
  static const char *const modes[] = {"'nearest'", "'bilinear'", "'bilinear', align_corners=True"};
  for (int trial = 0; trial < trials(18); trial++) {
    struct resampling of = {draw(2), .sampling = trial % 3,
                            .size = {1 + (int)draw(12), 1 + (int)draw(12)}, .has_into = !draw(3)};
    wa_dims dims = WA_DIMS(1 + draw(2), draw(2) ? 8 : 1 + draw(12), 1 + draw(6), 1 + draw(6));
    char torch[200];
    snprintf(torch, sizeof torch, "F.interpolate(%s, (%d, %d), mode=%s)", torch_images(of.is_last),
             of.size[0], of.size[1], modes[of.sampling]);
    check_gradients(&(struct gradient_case){torch,
                                            upsample,
                                            &of,
                                            type_of_trial(trial),
                                            {stored_dims(of.is_last, dims)},
                                            .torch = torch});
  }
}

// Layers together.

static wa_tensor *residual_block(wa_tensor **x, const void *) {
  wa_conv2d_options same = {.window.padding = {1, 1, 1, 1}};
  wa_layer *inner[] = {wa_running_batch_norm2d(pass, x[3], x[4], zeros(WA_F32, WA_DIMS(4)),
                                               zeros(WA_F32, WA_DIMS(4)), 1e-5F, 0.1F),
                       wa_activation_layer(pass, WA_RELU),
                       wa_conv2d(pass, x[0]->type, x[2], nullptr, same)};
  wa_layer *layers[] = {wa_conv2d(pass, x[0]->type, x[1], nullptr, same),
                        wa_activation_layer(pass, WA_TANH),
                        wa_residual(pass, wa_sequential(pass, inner, COUNT(inner))),
                        wa_upsample2d(pass, WA_SAMPLE_NEAREST, 2)};
  wa_tensor *y = wa_nn_forward(pass, wa_sequential(pass, layers, COUNT(layers)), x[0]);
  return wa_nn_reshape(pass, y, WA_DIMS(2, -1));
}

static void layers_together(void) {
  check_gradients(&(struct gradient_case){
      "a residual block",
      residual_block,
      nullptr,
      WA_F32,
      {WA_DIMS(2, 3, 3, 4), WA_DIMS(4, 3, 3, 3), WA_DIMS(4, 4, 3, 3), WA_DIMS(4), WA_DIMS(4)},
      .torch = "(lambda h: F.interpolate(h + F.conv2d(F.batch_norm(h, None, None, x[3], x[4], True)"
               ".relu(), x[2], padding=1), scale_factor=2).flatten(1))"
               "(F.conv2d(x[0], x[1], padding=1).tanh())",
      .low = {0, -0.2, -0.2},
      .high = {0, 0.2, 0.2}});
}

static wa_tensor *variable(wa_dims dims, double value) {
  return wa_nn_variable(pass, wa_nn_full(pass, WA_F32, dims, value));
}

static void layers_follow_their_variables(void) {
  wa_dims one = WA_DIMS(1), pixel = WA_DIMS(1, 1, 1, 1);
  wa_tensor *weight = variable(pixel, 2), *gain = variable(one, 1);
  wa_layer *layers[] = {wa_conv2d(pass, WA_F32, weight, nullptr, (wa_conv2d_options){}),
                        wa_batch_norm2d(pass, gain, nullptr, zeros(WA_F32, one),
                                        wa_nn_full(pass, WA_F32, one, 4), 0)};
  wa_layer *both = wa_sequential(pass, layers, 2);
  wa_nn_copy(pass, weight, wa_nn_full(pass, WA_F32, one, 3));
  wa_nn_copy(pass, gain, wa_nn_full(pass, WA_F32, one, 5));
  wa_tensor *y = wa_nn_forward(pass, both, wa_nn_full(pass, WA_F32, pixel, 7));
  check_value(0, *result_of(y, WA_F32, pixel), 7 * 3 * 5 / 2.0, WA_F32, 0);
}

static void an_empty_batch(void) {
  wa_dims each = WA_DIMS(2), filter = WA_DIMS(2, 2, 1, 1);
  wa_tensor *x = variable(WA_DIMS(0, 2, 3, 3), 1), *weight = variable(filter, 1);
  wa_layer *layers[] = {wa_conv2d(pass, WA_F32, weight, nullptr, (wa_conv2d_options){}),
                        wa_batch_norm2d(pass, variable(each, 1), nullptr, zeros(WA_F32, each),
                                        zeros(WA_F32, each), 1),
                        wa_pool2d(pass, (wa_pool2d_options){WA_POOL_MAX, .size = {2, 2}}),
                        wa_upsample2d(pass, WA_SAMPLE_BILINEAR, 2)};
  wa_pass_track(pass, true);
  wa_tensor *y = wa_nn_forward(pass, wa_sequential(pass, layers, COUNT(layers)), x);
  wa_nn_backward(pass, y, zeros(WA_F32, WA_DIMS(0, 2, 4, 4)));
  double *got = result_of(wa_nn_gradient(pass, weight), WA_F32, filter);
  for (int i = 0; i < 4; i++)
    check_value(i, got[i], 0, WA_F32, 0);
}

static wa_layer *running_norm(wa_dtype type, float momentum) {
  return wa_running_batch_norm2d(pass, nullptr, nullptr, zeros(type, WA_DIMS(2)),
                                 zeros(WA_F32, WA_DIMS(2)), 1, momentum);
}

static void mistakes(void) {
  wa_dims each = WA_DIMS(2), filter = WA_DIMS(2, 2, 1, 1);
  running_norm(WA_F32, NAN);
  run_refused(-EINVAL, "the momentum is nan");
  running_norm(WA_F16, 0.1F);
  run_refused(-EINVAL, "want two dense, aligned f32 tensors");
  wa_batch_norm2d(pass, nullptr, nullptr, variable(each, 0), zeros(WA_F32, each), 1);
  run_refused(-ENOTSUP, "have no gradient");
  wa_pass_track(pass, true);
  wa_nn_forward(pass, running_norm(WA_F32, 0.1F), zeros(WA_F32, WA_DIMS(1, 2)));
  run_refused(-EINVAL, "training needs two values of each channel");
  wa_conv2d(pass, WA_F32, zeros(WA_F32, filter), nullptr,
            (wa_conv2d_options){.norm = running_norm(WA_F32, 0.1F)});
  run_refused(-EINVAL, "cannot be folded");
  wa_layer *fixed =
      wa_batch_norm2d(pass, nullptr, nullptr, zeros(WA_F32, each), zeros(WA_F32, each), 1);
  wa_conv2d(pass, WA_F32, variable(filter, 1), nullptr, (wa_conv2d_options){.norm = fixed});
  run_refused(-EINVAL, "cannot be folded");

  wa_pool2d_options maximum = {WA_POOL_MAX, .size = {1, 1}};
  wa_pass_track(pass, true);
  wa_tensor *x = wa_nn_pool2d(pass, variable(filter, 1), maximum, nullptr);
  wa_nn_pool2d(pass, wa_nn_pool2d(pass, x, maximum, nullptr), maximum, x);
  run_refused(-EINVAL, "a backward needs its values");
}

TEST_MAIN(convolutions, fused_steps, depthwise, large_convolutions, frozen, batch_norm,
          running_statistics, pooling, a_tie_goes_to_the_first, upsampling, layers_together,
          layers_follow_their_variables, an_empty_batch, mistakes)
