// Convolution, batch normalisation, pooling and upsampling against plain loops in double.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
#include "host/tensors.h"
#include "nn/conv.h"

#include <errno.h>

enum { N, C, H, W };

struct index {
  int64_t n, c, y, x;
};

static struct index index_of(wa_dims dims, int64_t i) {
  const int64_t *size = dims.size;
  return (struct index){i / size[W] / size[H] / size[C], i / size[W] / size[H] % size[C],
                        i / size[W] % size[H], i % size[W]};
}

static int64_t flat(wa_dims dims, int64_t n, int64_t c, int64_t y, int64_t x) {
  return (((((n * dims.size[C]) + c) * dims.size[H]) + y) * dims.size[W]) + x;
}

static bool is_inside(wa_dims dims, int64_t y, int64_t x) {
  return y >= 0 && y < dims.size[H] && x >= 0 && x < dims.size[W];
}

/// Half of the time channels last, and otherwise in any layout. All around are NaNs.
static struct input images_of(wa_dtype type, wa_dims dims, const double *values) {
  struct input x = input_of(type, dims, draw(LAYOUTS), values);
  if (draw(4) == 0)
    return x;
  const int64_t *size = dims.size;
  wa_dims stored = WA_DIMS(size[N], size[H], size[W], size[C]);
  double *moved = scratch(elements(dims) * sizeof *moved);
  for (int64_t i = 0; i < elements(dims); i++) {
    struct index at = index_of(dims, i);
    moved[flat(stored, at.n, at.y, at.x, at.c)] = values[i];
  }
  wa_tensor *last = input_of(type, stored, draw(2) ? DENSE : draw(REVERSED), moved).tensor;
  x.tensor = wa_nn_transpose(pass, wa_nn_transpose(pass, last, 1, 3), 2, 3);
  for (int axis = H; axis <= W && x.tensor; axis++)
    x.tensor->strides[axis] += size[axis] == 1 ? 3 : 0; // Such a stride must not matter.
  return x;
}

static struct input random_images(wa_dtype type, wa_dims dims) {
  return images_of(type, dims, random_values(elements(dims), -1, 1));
}

/// Where a result goes: to a new tensor, or among other channels, which must stay as they are.
struct target {
  wa_tensor *whole, *into;
  struct input before;
  int64_t first;
};

static struct target random_target(wa_dtype type, wa_dims dims) {
  if (draw(2))
    return (struct target){};
  struct target target = {.first = draw(2) ? 8 : 3};
  int64_t channels = dims.size[C];
  dims.size[C] += 16;
  target.before = random_images(type, dims);
  target.whole = target.before.tensor;
  target.into = wa_nn_slice(pass, target.whole, C, target.first, channels);
  return target;
}

static double *result_in(struct target target, wa_tensor *y, wa_dtype type, wa_dims dims) {
  if (!target.whole || !y) {
    CHECK(!y || dims.size[C] == 1 || !elements(dims) || y->strides[C] == 1);
    return result_of(y, type, dims);
  }
  CHECK(y->data == target.into->data);
  wa_dims all = target.whole->dims;
  double *whole = result_of(target.whole, type, all), *got = scratch(elements(dims) * sizeof *got);
  for (int64_t i = 0; i < elements(all); i++) {
    struct index at = index_of(all, i);
    if (at.c >= target.first && at.c < target.first + dims.size[C])
      got[flat(dims, at.n, at.c - target.first, at.y, at.x)] = whole[i];
    else if (whole[i] != target.before.values[i])
      fail("channel %ld, beside the result, has changed", at.c);
  }
  return got;
}

static wa_window random_window(void) {
  wa_window window = {};
  for (int i = 0; i < 4; i++) {
    window.stride[i / 2] = (int)draw(4);
    window.dilation[i / 2] = draw(2) ? 0 : (int)draw(4);
    window.padding[i] = (int)draw(3);
  }
  return window;
}

static int one_for_zero(int number) { return number ? number : 1; }

static int64_t tap_at(const wa_window *window, int axis, int64_t place, int64_t tap) {
  return (place * one_for_zero(window->stride[axis])) - window->padding[axis] +
         (tap * one_for_zero(window->dilation[axis]));
}

/// Tries each place of the window in turn.
static wa_dims swept(wa_dims dims, const wa_window *window, const int size[2], bool rounds_up) {
  for (int axis = 0; axis < 2; axis++) {
    int64_t length = dims.size[H + axis], end = length + window->padding[2 + axis], count = 0;
    while (tap_at(window, axis, count - rounds_up, size[axis] - 1) < end - rounds_up)
      count++;
    dims.size[H + axis] = count - (rounds_up && tap_at(window, axis, count - 1, 0) >= length);
  }
  return dims;
}

/// Large enough for one place of the window.
static wa_dims random_dims(int64_t channels, const wa_window *window, const int size[2]) {
  wa_dims dims = WA_DIMS(1 + draw(3), channels, 0, 0);
  for (int axis = 0; axis < 2; axis++) {
    int64_t least = tap_at(window, axis, 0, size[axis] - 1) + 1 - window->padding[2 + axis];
    dims.size[H + axis] = (least > 1 ? least : 1) + draw(7);
  }
  return dims;
}

// Batch normalisation.

struct norm {
  wa_layer *layer;
  double *scale, *shift;
};

static struct norm random_norm(int64_t channels) {
  wa_dims dims = WA_DIMS(channels);
  bool is_affine = draw(4);
  struct input gain = random_input(reals[draw(3)], dims, draw(LAYOUTS), 1);
  struct input bias = random_input(reals[draw(3)], dims, DENSE, 1);
  struct input mean = random_input(reals[draw(3)], dims, draw(LAYOUTS), 1);
  struct input variance = input_of(WA_F32, dims, DENSE, random_values(channels, 0, 2));
  struct norm norm = {wa_batch_norm2d(pass, is_affine ? gain.tensor : nullptr,
                                      is_affine ? bias.tensor : nullptr, mean.tensor,
                                      variance.tensor, 0.25F),
                      scratch(channels * sizeof(double)), scratch(channels * sizeof(double))};
  for (int64_t c = 0; c < channels; c++) {
    norm.scale[c] = (is_affine ? gain.values[c] : 1) / sqrt(variance.values[c] + 0.25);
    norm.shift[c] = (is_affine ? bias.values[c] : 0) - (mean.values[c] * norm.scale[c]);
  }
  return norm;
}

static void batch_norm(void) {
  for (int trial = 0; trial < 36; trial++) {
    CONTEXT("trial %d", trial);
    wa_dtype type = reals[trial % 3];
    wa_dims dims = {2 + (trial % 4), {1 + draw(3), draw(2) ? 16 : 1 + draw(20), 3, 1 + draw(5), 2}};
    struct input x =
        dims.rank == 4 ? random_images(type, dims) : random_input(type, dims, draw(LAYOUTS), 1);
    struct norm norm = random_norm(dims.size[C]);
    wa_activation how = draw(2) ? WA_RELU : WA_IDENTITY;
    wa_layer *both =
        wa_sequential(pass, (wa_layer *[]){norm.layer, wa_activation_layer(pass, how)}, 2);
    double *got = result_of(wa_nn_forward(pass, both, x.tensor), type, dims);
    for (int64_t i = 0; i < elements(dims); i++) {
      int64_t c = i / (elements(dims) / dims.size[N] / dims.size[C]) % dims.size[C];
      check_value(i, got[i], activated(how, (x.values[i] * norm.scale[c]) + norm.shift[c]), type,
                  8 * 0x1p-24); // Three roundings, of terms below 3.
    }
    forget();
  }
}

// Convolution.

struct problem {
  wa_dtype type;
  int groups, inputs, outputs, size[2]; ///< The channels are of one group.
  wa_window window;
  wa_dims dims; ///< Of the input.
};

struct sum {
  double value, magnitude;
};

static struct sum convolved(const struct problem *problem, const double *x, const double *weight,
                            struct index at) {
  struct sum sum = {};
  int64_t first = at.c / problem->outputs * problem->inputs;
  weight += at.c * problem->inputs * problem->size[0] * problem->size[1];
  for (int c = 0; c < problem->inputs; c++)
    for (int r = 0; r < problem->size[0]; r++)
      for (int s = 0; s < problem->size[1]; s++, weight++) {
        int64_t y = tap_at(&problem->window, 0, at.y, r), w = tap_at(&problem->window, 1, at.x, s);
        if (!is_inside(problem->dims, y, w))
          continue;
        double term = *weight * x[flat(problem->dims, at.n, first + c, y, w)];
        sum.value += term;
        sum.magnitude += fabs(term);
      }
  return sum;
}

struct steps {
  wa_conv2d_fused fused;
  struct input before, after;
  struct target target;
};

static struct steps random_steps(wa_dtype type, wa_dims dims) {
  struct steps steps = {.target = random_target(type, dims)};
  steps.before = draw(2) ? random_images(type, dims) : (struct input){};
  steps.after = draw(2) ? random_images(type, dims) : (struct input){};
  wa_activation how = draw(WA_TANH + 1);
  steps.fused =
      (wa_conv2d_fused){steps.before.tensor, how, draw(4) == 0, -0.125F, 0.75F, steps.after.tensor,
                        steps.target.into};
  if (steps.target.into && steps.after.tensor && draw(2)) { // In place.
    wa_nn_copy(pass, steps.target.into, steps.after.tensor);
    steps.fused.add_after = steps.target.into;
  }
  return steps;
}

static double after_steps(const struct steps *steps, int64_t i, double value) {
  value = activated(steps->fused.activation,
                    value + (steps->before.values ? steps->before.values[i] : 0));
  if (steps->fused.clamps)
    value = fmin(fmax(value, steps->fused.least), steps->fused.most);
  return value + (steps->after.values ? steps->after.values[i] : 0);
}

static void check_conv(const struct problem *problem, bool has_tensor_cores,
                       struct wa__conv_tiling tiling) {
  wa_dtype type = problem->type;
  int channels = problem->groups * problem->outputs;
  int terms = problem->inputs * problem->size[0] * problem->size[1];
  wa_dims filter = WA_DIMS(channels, problem->inputs, problem->size[0], problem->size[1]);
  wa_dims dims = swept(problem->dims, &problem->window, problem->size, false);
  dims.size[C] = channels;

  struct norm norm = draw(4) ? (struct norm){} : random_norm(channels);
  struct input x = random_images(type, problem->dims);
  struct input weight =
      random_input(norm.layer ? WA_F32 : type, filter, draw(LAYOUTS), 2 / sqrt(terms));
  struct input bias = draw(4) ? random_input(reals[draw(3)], WA_DIMS(channels), draw(LAYOUTS), 1)
                              : (struct input){};
  wa_layer *layer = wa__conv2d_for(
      pass, type, weight.tensor, bias.tensor,
      (wa_conv2d_options){problem->window, problem->groups, norm.layer}, has_tensor_cores);
  struct steps steps = random_steps(type, dims);
  double *got = result_in(steps.target, wa__conv2d_with(pass, layer, x.tensor, steps.fused, tiling),
                          type, dims);
  for (int64_t i = 0; i < elements(dims); i++) {
    struct index at = index_of(dims, i);
    struct sum sum = convolved(problem, x.values, weight.values, at);
    double value = sum.value + (bias.values ? bias.values[at.c] : 0);
    // The roundings of the sum wander, and tensor cores truncate. Folding rounds each weight.
    double slack = (sum.magnitude + 4) * (sqrt(terms) + 4) * 0x1p-23;
    if (norm.layer) {
      value = (value * norm.scale[at.c]) + norm.shift[at.c];
      slack = 2 * (slack + (sum.magnitude * rounding(type)));
    }
    check_value(i, got[i], after_steps(&steps, i, value), type, slack);
  }
  forget();
}

static struct problem random_problem(wa_dtype type, int groups, int inputs, int outputs) {
  struct problem problem = {type, groups, inputs, outputs, .window = random_window()};
  problem.size[0] = 1 + (int)draw(4);
  problem.size[1] = 1 + (int)draw(4);
  problem.dims = random_dims((int64_t)groups * inputs, &problem.window, problem.size);
  return problem;
}

static void portable(void) {
  static const int counts[] = {1, 2, 3, 8, 8, 13, 16, 33};
  for (int trial = 0; trial < 120; trial++) {
    CONTEXT("trial %d", trial);
    int groups = draw(2) ? 1 : 2 + (int)draw(2), inputs = counts[draw(8)];
    struct problem problem = random_problem(reals[trial % 3], groups, inputs, counts[draw(8)]);
    check_conv(&problem, false, (struct wa__conv_tiling){});
  }
}

static void depthwise(void) {
  static const int counts[] = {1, 7, 8, 24, 33};
  for (int trial = 0; trial < 45; trial++) {
    CONTEXT("trial %d", trial);
    struct problem problem = random_problem(reals[trial % 3], counts[trial % 5], 1, 1);
    check_conv(&problem, false, (struct wa__conv_tiling){});
  }
}

/// Aligned octets of f16 and bf16 have a kernel of their own.
static void depthwise_3x3(void) {
  for (int trial = 0; trial < (on_gpu ? 120 : 30); trial++) {
    CONTEXT("trial %d", trial);
    struct problem problem = {trial % 2 ? WA_F16 : WA_BF16, 8 * (1 + (int)draw(3)), 1, 1, {3, 3},
                              .window = random_window()};
    problem.dims = random_dims(problem.groups, &problem.window, problem.size);
    check_conv(&problem, false, (struct wa__conv_tiling){});
  }
}

/// On the CPU these run on the twins of their instructions. On other GPUs the direct kernel stands
/// in.
static void hopper(void) {
  static const int inputs[] = {3, 8, 16, 24, 64, 72, 128}, outputs[] = {5, 8, 40, 64, 72, 131, 256};
  static const struct wa__conv_tiling tilings[] = {{1, 1, 1, 2}, {2, 2, 2, 2}, {1, 1, 3, 2},
                                                   {},           {2, 1, 4, 3}, {1, 3, 1, 8},
                                                   {2, 4, 1, 3}, {2, 1, 1, 4}};
  wa_device_info info;
  CHECK(wa_device_describe(0, &info) == 0);
  for (int trial = 0; trial < (on_gpu ? 168 : 16); trial++) {
    CONTEXT("trial %d", trial);
    int groups = trial % 5 == 4 ? 2 : 1,
        depth = inputs[groups > 1 ? 1 + draw(3) : draw(on_gpu ? 7 : 5)];
    struct problem problem = random_problem(draw(2) ? WA_F16 : WA_BF16, groups, depth,
                                            outputs[trial % (on_gpu ? 7 : 6)]);
    if (trial < 3) // Several tiles of pixels, and more slices than the stages hold.
      problem = (struct problem){WA_F16,
                                 1,
                                 trial == 2 ? 128 : 40,
                                 trial == 1 ? 72 : 9,
                                 {3, 3},
                                 .window.padding = {1, 1, 1, 1},
                                 .dims = trial == 2 ? WA_DIMS(1, 128, 7, 7) : WA_DIMS(3, 40, 7, 7)};
    if (trial == 3 || trial == 5) // One row, or one pixel, amid its padding.
      problem = (struct problem){WA_BF16,
                                 1,
                                 24,
                                 8,
                                 {3, 3},
                                 .window.padding = {1, 1, 1, 1},
                                 .dims = WA_DIMS(2, 24, 1, 6 - trial)};
    check_conv(&problem, !on_gpu || info.capability == 90, tilings[trial % 8]);
  }
}

/// On Hopper each of these kernels starts before the last has ended. Every layer adds one, in
/// buffers that take turns, so reading an input or a packed weight too soon gives a wrong count.
static void chains(void) {
  enum { CHANNELS = 64, REPLAYS = 3 };
  int steps = on_gpu ? 40 : 2;
  has_guards = false; // With them, no buffer is reused.
  for (int side = 1; side <= (on_gpu ? 121 : 1); side += 40) {
    CONTEXT("side %d", side);
    wa_dims dims = WA_DIMS(1, CHANNELS, side, side);
    wa_tensor *first = wa_tensor_retain(wa_nn_empty_images(pass, WA_F16, dims));
    wa_nn_copy(pass, first, zeros(WA_F16, dims));
    static float middle[9] = {[4] = 1};
    wa_tensor *picks = wa_nn_empty(pass, WA_F32, WA_DIMS(CHANNELS, 1, 3, 3));
    wa_nn_copy(pass, picks, wa_nn_upload(pass, WA_F32, WA_DIMS(3, 3), middle));
    wa_tensor_retain(picks);
    run();

    wa_pass *chain = wa_pass_create(0);
    wa_tensor *one = wa_nn_full(chain, WA_F32, WA_DIMS(CHANNELS), 1), *x = first;
    wa_tensor *mean = wa_nn_full(chain, WA_F32, WA_DIMS(CHANNELS, CHANNELS, 1, 1), 1.0 / CHANNELS);
    wa_conv2d_options apart = {.window.padding = {1, 1, 1, 1}, .groups = CHANNELS};
    wa_layer *layers[2];
    for (int i = 0; i < steps; i++) {
      if (i % 10 < 2)
        layers[i % 2] = i % 2 ? wa_conv2d(chain, WA_F16, picks, one, apart)
                              : wa_conv2d(chain, WA_F16, mean, one, (wa_conv2d_options){});
      wa_tensor *y = wa_nn_conv2d(chain, layers[i % 2], x,
                                  (wa_conv2d_fused){.into = i + 1 == steps ? first : nullptr});
      wa_pass_discard(chain, i ? x : nullptr);
      x = y;
    }
    wa_graph *graph;
    CHECK(wa_graph_capture(wa_pass_finish(chain), 0, &graph) == 0);
    for (int i = 0; i < REPLAYS; i++)
      wa_pass_append(pass, wa_op_replay(graph));
    double *got = result_of(first, WA_F16, dims);
    for (int64_t i = 0; i < elements(dims); i++)
      check_value(i, got[i], steps * REPLAYS, WA_F16, 0);
    wa_graph_release(graph);
    wa_tensor_release(first);
    wa_tensor_release(picks);
    forget();
  }
}

// Pooling and upsampling.

static double pooled(const wa_pool2d_options *options, const int size[2], wa_dims dims,
                     const double *x, struct index at) {
  const wa_window *window = &options->window;
  double sum = 0, most = -INFINITY, count = 0;
  for (int r = 0; r < size[0]; r++)
    for (int s = 0; s < size[1]; s++) {
      int64_t y = tap_at(window, 0, at.y, r), w = tap_at(window, 1, at.x, s);
      if (is_inside(dims, y, w)) {
        double value = x[flat(dims, at.n, at.c, y, w)];
        most = isnan(most) || value < most ? most : value;
        sum += value;
        count++;
      } else if (options->how == WA_POOL_AVERAGE_PADDED) {
        count += y < dims.size[H] + window->padding[2] && w < dims.size[W] + window->padding[3];
      }
    }
  return options->how == WA_POOL_MAX ? most : sum / count;
}

static void pooling(void) {
  for (int trial = 0; trial < 135; trial++) {
    CONTEXT("trial %d", trial);
    wa_dtype type = reals[trial % 3];
    int size[] = {1 + (int)draw(4), 1 + (int)draw(4)};
    wa_pool2d_options options = {trial / 3 % 3, {size[0], size[1]}, random_window(), draw(2)};
    wa_dims from = random_dims(draw(2) ? 16 : 1 + draw(20), &options.window, size);
    if (trial % 10 == 0) {
      options = (wa_pool2d_options){.how = options.how};
      size[0] = (int)from.size[H], size[1] = (int)from.size[W];
    }
    double *values = random_values(elements(from), -2, 1);
    values[draw(elements(from))] = draw(2) ? NAN : -INFINITY;
    struct input x = images_of(type, from, values);
    wa_dims dims = swept(from, &options.window, size, options.rounds_up);
    struct target target = random_target(type, dims);
    double *got = result_in(target, wa_nn_pool2d(pass, x.tensor, options, target.into), type, dims);
    for (int64_t i = 0; i < elements(dims); i++)
      check_value(i, got[i], pooled(&options, size, from, x.values, index_of(dims, i)), type,
                  options.how == WA_POOL_MAX ? 0 : 2 * (size[0] + size[1]) * 0x1p-24);
    forget();
  }
}

/// How much pixel `source` of `from` counts towards pixel `i` of `to`.
static double share_of(wa_sampling how, double source, double from, double i, double to) {
  if (how == WA_SAMPLE_NEAREST)
    return source * to <= i * from && i * from < (source + 1) * to;
  double at =
      how == WA_SAMPLE_BILINEAR ? ((i + 0.5) * from / to) - 0.5 : i * (from - 1) / fmax(to - 1, 1);
  return fmax(1 - fabs(fmin(fmax(at, 0), from - 1) - source), 0);
}

static void upsampling(void) {
  for (int trial = 0; trial < 72; trial++) {
    CONTEXT("trial %d", trial);
    wa_dtype type = reals[trial % 3];
    wa_sampling how = trial / 3 % 3;
    wa_dims from = random_dims(draw(2) ? 8 : 1 + draw(12), &(wa_window){}, (int[]){1, 1});
    wa_dims dims = WA_DIMS(from.size[N], from.size[C], 1 + draw(12), 1 + draw(12));
    struct input x = random_images(type, from);
    struct target target = random_target(type, dims);
    wa_tensor *y = wa_nn_upsample2d(pass, how, x.tensor, dims.size[H], dims.size[W], target.into);
    double *got = result_in(target, y, type, dims);
    for (int64_t i = 0; i < elements(dims); i++) {
      struct index at = index_of(dims, i);
      double want = 0;
      for (int r = 0; r < from.size[H]; r++)
        for (int s = 0; s < from.size[W]; s++)
          want += share_of(how, r, from.size[H], at.y, dims.size[H]) *
                  share_of(how, s, from.size[W], at.x, dims.size[W]) *
                  x.values[flat(from, at.n, at.c, r, s)];
      check_value(i, got[i], want, type, how == WA_SAMPLE_NEAREST ? 0 : 8 * 0x1p-24);
    }
    forget();
  }
}

// Layers, edges and mistakes.

static wa_layer *plain_conv(wa_dims filter, wa_conv2d_options options) {
  return wa_conv2d(pass, WA_F32, wa_nn_full(pass, WA_F32, filter, 1), nullptr, options);
}

/// x + relu(sum of 3 x 3 neighbours), doubled in size, and then the greatest of each 4 x 4.
static void layers(void) {
  static const double values[] = {1, -2, 3, -4, -5, 6, -7, 9}, want[] = {6, 10};
  struct input x = input_of(WA_F32, WA_DIMS(1, 1, 2, 4), DENSE, values);
  wa_layer *block[] = {
      plain_conv(WA_DIMS(1, 1, 3, 3), (wa_conv2d_options){.window.padding = {1, 1, 1, 1}}),
      wa_activation_layer(pass, WA_RELU)};
  wa_layer *model[] = {
      wa_residual(pass, wa_sequential(pass, block, 2)), wa_upsample2d(pass, WA_SAMPLE_NEAREST, 2),
      wa_pool2d(pass, (wa_pool2d_options){WA_POOL_MAX, {4, 4}, .window.stride = {4, 4}})};
  wa_tensor *y = wa_nn_forward(pass, wa_sequential(pass, model, 3), x.tensor);
  double *got = result_of(y, WA_F32, WA_DIMS(1, 1, 1, 2));
  CHECK(got[0] == want[0] && got[1] == want[1]);
}

static void edges(void) {
  wa_conv2d_options padded = {.window.padding = {1, 1, 1, 1}};
  wa_dims filter = WA_DIMS(3, 2, 1, 1);
  result_of(wa_nn_forward(pass, plain_conv(filter, padded), zeros(WA_F32, WA_DIMS(0, 2, 4, 4))),
            WA_F32, WA_DIMS(0, 3, 6, 6));
  double *got =
      result_of(wa_nn_forward(pass, plain_conv(filter, padded), zeros(WA_F32, WA_DIMS(1, 2, 0, 0))),
                WA_F32, WA_DIMS(1, 3, 2, 2));
  CHECK(got[0] == 0 && got[11] == 0);

  wa_layer *halves = wa_conv2d(pass, WA_F16, wa_nn_full(pass, WA_F32, filter, 1), nullptr, padded);
  got = result_of(wa_nn_forward(pass, halves, zeros(WA_F16, WA_DIMS(1, 2, 0, 0))), WA_F16,
                  WA_DIMS(1, 3, 2, 2));
  CHECK(got[0] == 0 && got[11] == 0);

  // Channels that only pad a sum do not turn an infinite one into NaN.
  halves =
      wa_conv2d(pass, WA_F16, wa_nn_full(pass, WA_F32, WA_DIMS(1, 8, 1, 1), 1), nullptr, padded);
  got = result_of(
      wa_nn_forward(pass, halves, wa_nn_full(pass, WA_F16, WA_DIMS(1, 8, 1, 1), INFINITY)), WA_F16,
      WA_DIMS(1, 1, 3, 3));
  CHECK(got[3] == 0 && got[4] == INFINITY);

  // NaN passes through ReLU and a clamp.
  wa_tensor *y = wa_nn_conv2d(pass, plain_conv(filter, padded),
                              wa_nn_full(pass, WA_F32, WA_DIMS(1, 2, 1, 1), NAN),
                              (wa_conv2d_fused){.activation = WA_RELU, .clamps = true, .most = 6});
  got = result_of(y, WA_F32, WA_DIMS(1, 3, 3, 3));
  CHECK(got[3] == 0 && isnan(got[4]));

  // A window's time follows the pixels in it, and not its size.
  wa_pool2d_options vast = {WA_POOL_AVERAGE, {16384, 16384}, .window.padding = {16383, 16383}};
  y = wa_nn_pool2d(pass, wa_nn_full(pass, WA_F32, WA_DIMS(1, 1, 9, 9), 3), vast, nullptr);
  CHECK(result_of(y, WA_F32, WA_DIMS(1, 1, 9, 9))[80] == 3);
}

static void conv_mistakes(void) {
  wa_dims filter = WA_DIMS(4, 2, 3, 3), dims = WA_DIMS(1, 2, 5, 5);
  wa_conv2d_options none = {};
  plain_conv(WA_DIMS(4, 2, 3), none);
  run_refused(-EINVAL, "the weight is f32 [4, 2, 3]; want [out, in / groups, height, width]");
  plain_conv(filter, (wa_conv2d_options){.groups = 3});
  run_refused(-EINVAL, "4 output channels do not make 3 groups");
  plain_conv(filter, (wa_conv2d_options){.window.padding[2] = -1});
  run_refused(-EINVAL, "padding[2] is -1");
  plain_conv(filter, (wa_conv2d_options){.norm = plain_conv(filter, none)});
  run_refused(-EINVAL, "`norm` is not from wa_batch_norm2d()");
  plain_conv(filter, (wa_conv2d_options){.norm = random_norm(5).layer});
  run_refused(-EINVAL, "`norm` has 5 channels; want 4");
  wa_conv2d(pass, WA_I8, ones(filter), nullptr, none);
  run_refused(-EINVAL, "want a real one");
  wa_conv2d(pass, WA_F32, ones(filter), ones(WA_DIMS(3)), none);
  run_refused(-EINVAL, "the bias is f32 [3]; want [4]");
  wa_nn_forward(pass, plain_conv(filter, none), zeros(WA_F16, dims));
  run_refused(-EINVAL, "the input is f16 [1, 2, 5, 5]; want f32 [batch, 2, height, width]");
  wa_nn_forward(pass, plain_conv(filter, none), ones(WA_DIMS(1, 2, 5, 2)));
  run_refused(-EINVAL, "a window that spans 3 columns does not fit");
  wa_nn_conv2d(pass, plain_conv(filter, none), ones(dims),
               (wa_conv2d_fused){.add_after = ones(dims)});
  run_refused(-EINVAL, "`add_after` is f32 [1, 2, 5, 5]; want f32 [1, 4, 3, 3]");
  wa_nn_conv2d(pass, plain_conv(filter, none), ones(dims),
               (wa_conv2d_fused){.clamps = true, .least = 1});
  run_refused(-EINVAL, "cannot clamp from 1 to 0");
  wa_nn_conv2d(pass, random_norm(2).layer, ones(dims), (wa_conv2d_fused){});
  run_refused(-EINVAL, "the layer is not from wa_conv2d()");
}

static void other_mistakes(void) {
  wa_dims dims = WA_DIMS(1, 2, 5, 5);
  wa_nn_forward(pass, random_norm(3).layer, ones(dims));
  run_refused(-EINVAL, "want [batch, 3, ...]");
  wa_batch_norm2d(pass, nullptr, nullptr, ones(WA_DIMS(3)), ones(WA_DIMS(2)), 0);
  run_refused(-EINVAL, "the variance is f32 [2]; want [3]");
  wa_nn_pool2d(pass, ones(WA_DIMS(5, 5)), (wa_pool2d_options){}, nullptr);
  run_refused(-EINVAL, "the rank is 2");
  wa_pool2d(pass, (wa_pool2d_options){.size = {-1}});
  run_refused(-EINVAL, "size[0] is -1");
  wa_tensor *x = ones(dims);
  wa_nn_pool2d(pass, x, (wa_pool2d_options){.size = {1, 1}}, x);
  run_refused(-EINVAL, "`into` overlaps the input");
  wa_nn_upsample2d(pass, WA_SAMPLE_NEAREST, ones(WA_DIMS(1, 1, 0, 1)), 2, 2, nullptr);
  run_refused(-EINVAL, "no pixels to sample");
  wa_nn_upsample2d(pass, WA_SAMPLE_NEAREST, ones(dims), 1 << 16, 1 << 15, nullptr);
  run_refused(-EFBIG, "the most is 2^30");
  wa_upsample2d(pass, WA_SAMPLE_BILINEAR, 0);
  run_refused(-EINVAL, "the factor is 0");
}

TEST_MAIN(batch_norm, portable, depthwise, depthwise_3x3, hopper, chains, pooling, upsampling,
          layers, edges, conv_mistakes, other_mistakes)
