// Conv2d on the tape. The kernels take f32, and narrower images go through a copy.
#include "nn/train/images.h"

extern const wa_module wa__nn_conv_training;

static const char name[] = "Conv2d";

enum { INPUT, WEIGHT, BIAS, ADD_BEFORE, ADD_AFTER };
enum { BEFORE = BIAS }; ///< Saved beside the first two: what the activation was given.

/// Up to so many parts of a sum are added by one thread.
enum { FEW_PARTS = 24 };

struct convolution {
  struct wa__filter filter;
  wa_dims input;
  wa_conv2d_fused steps; ///< Without its tensors.
};

/// A new view of `x`, which may be NULL, or an f32 copy that is channels last.
static wa_tensor *widened(wa_pass *pass, wa_tensor *x, bool takes_any_strides) {
  if (!x || !wa__pass_ok(pass))
    return nullptr;
  if (x->type == WA_F32 && (takes_any_strides || wa__pixels(x).data))
    return wa__view(pass, x, x);
  wa_tensor *copy = wa_nn_empty_images(pass, WA_F32, x->dims);
  if (copy)
    wa__copy(pass, copy, x);
  return copy;
}

/// A few channels are read one at a time in any layout.
static wa_tensor *as_windows(wa_pass *pass, wa_tensor *x) {
  return widened(pass, x, x->dims.size[WA__CHANNEL] < 4);
}

static struct wa__patch_job patch_job(const struct wa__filter *filter, const wa_tensor *x,
                                      const wa_tensor *to) {
  struct wa__patch_job self = {.job = wa__image_job(x, to), .depth = wa__divisor(1)};
  struct wa__image_job *job = &self.job;
  if (!wa__is_depthwise(filter)) {
    job->groups = filter->groups;
    job->inputs = filter->inputs;
    job->outputs = filter->outputs;
    job->octets = (int)wa__divide_up(job->outputs, WA__OCTET);
    job->x.in_vectors &= job->groups == 1 || job->inputs % 4 == 0;
    self.depth = wa__divisor((int)wa__divide_up(job->inputs, 4) * 4);
  }
  job->window = filter->window;
  for (int i = 0; i < 2; i++) {
    job->size[i] = filter->size[i];
    self.strides[i] = wa__divisor(filter->window.stride[i]);
  }
  job->taps_across = wa__divisor(job->size[1]);
  self.terms = job->size[0] * job->size[1] * self.depth.value;
  self.columns = job->groups * job->octets * WA__OCTET;
  return self;
}

/// `weight` is [out, in / groups, height, width], even if the job goes back.
static struct wa__filter_matrix filter_matrix(const struct wa__patch_job *self,
                                              const wa_tensor *weight, const wa_tensor *bias) {
  const struct wa__image_job *job = &self->job;
  const int64_t *strides = weight->strides;
  bool swaps = self->goes_back && self->depth.value > 1;
  return (struct wa__filter_matrix){.filter = weight->data,
                                    .strides = {weight->dims.size[0] / job->groups * strides[0],
                                                strides[swaps], strides[!swaps], strides[2],
                                                strides[3]},
                                    .type = weight->type,
                                    .bias = bias ? bias->data : nullptr,
                                    .inputs = job->inputs,
                                    .outputs = job->outputs,
                                    .terms = self->terms,
                                    .depth = self->depth.value,
                                    .taps_across = job->size[1],
                                    .group_columns = job->octets * WA__OCTET};
}

static int64_t count_tiles(const struct wa__image_job *job, int64_t rows) {
  return wa__divide_up(rows, WA__PATCH_ROWS) * job->groups *
         wa__divide_up(job->outputs, WA__PATCH_COLUMNS);
}

static void multiply(wa_pass *pass, struct wa__patch_job self, const wa_tensor *weight,
                     const wa_tensor *bias) {
  struct wa__image_job *job = &self.job;
  wa_tensor *matrix = wa_nn_empty(pass, WA_F32, WA_DIMS(self.terms + 1, self.columns));
  if (!matrix)
    return;
  struct wa__filter_matrix packing = filter_matrix(&self, weight, bias);
  packing.matrix = (struct wa__parts){matrix->data, 1, self.terms + 1, self.columns, 0};
  int64_t blocks = wa__divide_up(wa__elements(&matrix->dims), WA__SUM_THREADS);
  wa__pass_launch(pass, &wa__nn_conv_training, "filter_to_matrix",
                  wa_shape_1d(blocks, WA__SUM_THREADS), packing);

  job->weights = matrix->data;
  job->bias = (const float *)matrix->data + ((int64_t)self.terms * self.columns);
  if (job->groups > 1 && job->outputs % WA__OCTET) // The second group's octets are not aligned.
    job->to.in_vectors = job->add_before.in_vectors = job->add_after.in_vectors =
        self.before.in_vectors = false;
  bool by_channels = self.depth.value == 1;
  blocks = by_channels ? wa__divide_up((int64_t)job->pixels * job->octets, WA__IMAGE_THREADS)
                       : count_tiles(job, job->pixels);
  if (blocks)
    wa__pass_launch(pass, &wa__nn_conv_training,
                    by_channels ? "convolve_channels" : "convolve_patches",
                    wa_shape_1d(blocks, WA__IMAGE_THREADS), self);
  wa_pass_discard(pass, matrix);
}

static wa_tensor *input_gradient(wa_pass *pass, const struct convolution *conv,
                                 const wa_tensor *slopes, const wa_tensor *weight) {
  if ((int64_t)conv->filter.size[0] * conv->filter.size[1] * (conv->filter.outputs + 3) > 1 << 30)
    return wa__pass_fail(pass, -EFBIG, "%s: the input's gradient has over 2^30 terms in a sum",
                         name);
  wa_tensor *gradient = wa_nn_empty_images(pass, WA_F32, conv->input);
  if (!gradient)
    return nullptr;
  struct wa__filter back = conv->filter;
  back.inputs = conv->filter.outputs;
  back.outputs = conv->filter.inputs;
  struct wa__patch_job self = patch_job(&back, slopes, gradient);
  self.goes_back = true;
  multiply(pass, self, weight, nullptr);
  return gradient;
}

static void filter_gradients(wa_pass *pass, const struct wa__filter *filter,
                             const wa_tensor *slopes, wa_backward *step) {
  int64_t outputs = slopes->dims.size[WA__CHANNEL];
  wa_dims dims = WA_DIMS(outputs, filter->inputs, filter->size[0], filter->size[1]);
  if (wa__elements(&slopes->dims) == 0) {
    step->gradients[WEIGHT] = wa_nn_full(pass, WA_F32, dims, 0);
    step->gradients[BIAS] = wa_nn_full(pass, WA_F32, WA_DIMS(outputs), 0);
    return;
  }
  wa_tensor *x = as_windows(pass, step->saved[INPUT]);
  wa_tensor *weight = step->gradients[WEIGHT] = wa_nn_empty(pass, WA_F32, dims);
  if (step->wanted[BIAS])
    step->gradients[BIAS] = wa_nn_empty(pass, WA_F32, WA_DIMS(outputs));
  if (!wa__pass_ok(pass))
    return;
  struct wa__patch_job self = patch_job(filter, x, slopes);
  self.gradient = wa__images(slopes);
  self.gradient.in_vectors &= self.job.groups == 1 || self.job.outputs % 4 == 0;
  self.parts = (struct wa__parts){.rows = self.terms + step->wanted[BIAS], .columns = self.columns};
  bool by_channels = wa__is_depthwise(filter);
  wa_shape shape = by_channels
                       ? wa__summing_shape(&self.parts, self.terms)
                       : wa_shape_1d(count_tiles(&self.job, self.parts.rows), WA__IMAGE_THREADS);
  wa_tensor *sums = wa__cut_pixels(pass, &self.parts, self.job.pixels, (int64_t)shape.grid[0],
                                   by_channels ? WA__SUM_THREADS : WA__PATCH_SLICE);
  shape.grid[1] = self.parts.count;
  wa__pass_launch(pass, &wa__nn_conv_training,
                  by_channels ? "correlate_channels" : "correlate_patches", shape, self);
  struct wa__filter_matrix adding = filter_matrix(&self, weight, step->gradients[BIAS]);
  adding.matrix = self.parts;
  int64_t elements = (int64_t)self.parts.rows * self.columns;
  if (self.parts.count > FEW_PARTS)
    wa__pass_launch(pass, &wa__nn_conv_training, "parts_to_filter", wa__adding_shape(elements),
                    adding);
  else
    wa__pass_launch(pass, &wa__nn_conv_training, "few_parts_to_filter",
                    wa_shape_1d(wa__divide_up(elements, WA__SUM_THREADS), WA__SUM_THREADS), adding);
  wa_pass_discard(pass, sums);
}

static void set_steps(struct wa__image_job *job, const wa_conv2d_fused *steps) {
  job->activation = steps->activation;
  job->clamps = steps->clamps;
  job->least = steps->least;
  job->most = steps->most;
}

static wa_tensor *unclamped(wa_pass *pass, const wa_conv2d_fused *steps, const wa_tensor *slopes,
                            const wa_tensor *before) {
  wa_tensor *result = wa_nn_empty_images(pass, WA_F32, slopes->dims);
  if (result) {
    struct wa__image_job job = wa__image_job(before, result);
    set_steps(&job, steps);
    job.add_after = wa__pixels(slopes);
    wa__launch_octets(pass, &wa__nn_conv_training, "unclamp", &job);
  }
  return result;
}

static void backward(wa_pass *pass, wa_backward *step) {
  const struct convolution *conv = step->context;
  step->gradients[ADD_AFTER] = step->gradient;
  if (!step->wanted[INPUT] && !step->wanted[WEIGHT] && !step->wanted[BIAS] &&
      !step->wanted[ADD_BEFORE])
    return;
  wa_tensor *slopes = widened(pass, step->gradient, false);
  if (slopes && conv->steps.clamps)
    slopes = unclamped(pass, &conv->steps, slopes, step->saved[BEFORE]);
  if (slopes && conv->steps.activation != WA_IDENTITY)
    slopes = wa__activation_gradient(pass, conv->steps.activation, slopes, step->saved[BEFORE]);
  if (!slopes)
    return;
  step->gradients[ADD_BEFORE] = slopes;
  if (step->wanted[WEIGHT] || step->wanted[BIAS])
    filter_gradients(pass, &conv->filter, slopes, step);
  if (step->wanted[INPUT])
    step->gradients[INPUT] = input_gradient(pass, conv, slopes, step->saved[WEIGHT]);
}

/// Writes `y`, and `before` unless it is NULL.
static void convolve(wa_pass *pass, const struct convolution *conv, wa_tensor *const *inputs,
                     const wa_tensor *y, const wa_tensor *before) {
  wa_tensor *wide[] = {as_windows(pass, inputs[INPUT]), widened(pass, inputs[ADD_BEFORE], false),
                       widened(pass, inputs[ADD_AFTER], false)};
  if (!wa__pass_ok(pass))
    return;
  struct wa__patch_job self = patch_job(&conv->filter, wide[0], y);
  set_steps(&self.job, &conv->steps);
  self.job.add_before = wa__pixels(wide[1]);
  self.job.add_after = wa__pixels(wide[2]);
  self.before = wa__pixels(before);
  multiply(pass, self, inputs[WEIGHT], inputs[BIAS]);
  for (int i = 0; i < 3; i++)
    wa_pass_discard(pass, wide[i]);
}

/// Gives a result of `type`, from `y` in f32, which it takes over.
static wa_tensor *narrowed(wa_pass *pass, wa_tensor *y, wa_dtype type) {
  if (!y || type == WA_F32)
    return y;
  wa_tensor *narrow = wa_nn_empty_images(pass, type, y->dims);
  if (narrow)
    wa__copy(pass, narrow, y);
  wa_pass_discard(pass, y);
  return narrow;
}

wa_tensor *wa__train_conv2d(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                            wa_conv2d_fused fused, wa_dims dims) {
  if (!wa__check_image_dims(pass, name, &dims) ||
      !wa__check_like(pass, name, "into", fused.into, x->type, &dims))
    return nullptr;
  struct convolution conv = {layer->filter, x->dims, fused};
  conv.steps.add_before = conv.steps.add_after = conv.steps.into = nullptr;
  wa_operation operation = {name,
                            backward,
                            {x, layer->weight, layer->bias, fused.add_before, fused.add_after},
                            .context = &conv,
                            .context_bytes = sizeof conv};
  wa_tensor **inputs = operation.inputs;
  if (!layer->filter.is_trained)
    wa__unpack_filter(pass, layer, &inputs[WEIGHT], &inputs[BIAS]);
  bool is_tracked = false;
  for (int i = INPUT; i <= ADD_BEFORE; i++)
    is_tracked |= wa__is_tracked(pass, inputs[i]);
  // The sign of ReLU's result tells enough, and the next layer is likely to keep that anyway.
  bool has_steps = is_tracked && (fused.activation != WA_IDENTITY || fused.clamps);
  bool y_serves =
      fused.activation == WA_RELU && !fused.clamps && !fused.add_after && x->type == WA_F32;
  wa_tensor *before = has_steps && !y_serves ? wa_nn_empty_images(pass, WA_F32, dims) : nullptr;
  wa_tensor *y = wa_nn_empty_images(pass, WA_F32, dims);
  convolve(pass, &conv, inputs, y, before);
  y = narrowed(pass, y, x->type);

  if (wa__is_tracked(pass, inputs[WEIGHT]) || wa__is_tracked(pass, inputs[BIAS]))
    operation.saved[INPUT] = x;
  operation.saved[WEIGHT] = inputs[WEIGHT];
  operation.saved[BEFORE] = has_steps && y_serves ? y : before;
  y = wa_nn_record(pass, y, &operation);
  wa_pass_discard(pass, before);
  for (int i = WEIGHT; i <= BIAS && !layer->filter.is_trained; i++)
    wa_pass_discard(pass, inputs[i]);
  return wa__end_images(pass, y, fused.into);
}
