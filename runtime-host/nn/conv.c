// The Conv2d layer: packs its weights, and chooses a kernel for each input.
#include "nn/conv.h"

#include "nn/conv_hopper.h"
#include "nn/train/images.h"

extern const wa_module wa__nn_conv;

static const char name[] = "Conv2d";

enum { MOST_TERMS = 1 << 30 };

/// Weights for tensor cores are [groups * boxes, slices, 64 * 64], and the others have four axes.
static bool is_boxed(const wa_layer *layer) { return layer->weight->dims.rank == 3; }

/// How the packed outputs are laid out: see struct wa__image_job.
struct layout {
  int groups, outputs, octets;
  int64_t columns;
};

static struct layout layout_of(const struct wa__filter *filter) {
  struct layout layout = {.groups = filter->groups, .outputs = filter->outputs};
  if (wa__is_depthwise(filter))
    layout = (struct layout){.groups = 1, .outputs = filter->groups};
  layout.octets = (int)wa__divide_up(layout.outputs, WA__OCTET);
  layout.columns = (int64_t)layout.groups * layout.octets * WA__OCTET;
  return layout;
}

static struct wa__image_job job_for(const wa_layer *layer, const wa_tensor *x, const wa_tensor *y,
                                    const wa_conv2d_fused *fused) {
  const struct wa__filter *filter = &layer->filter;
  struct layout layout = layout_of(filter);
  struct wa__image_job job = wa__image_job(x, y);
  job.groups = layout.groups;
  job.inputs = filter->inputs;
  job.outputs = layout.outputs;
  job.octets = layout.octets;
  job.size[0] = filter->size[0];
  job.size[1] = filter->size[1];
  job.window = filter->window;
  job.weights = layer->weight->data;
  job.taps_across = wa__divisor(filter->size[1]);
  job.bias = layer->bias->data;
  job.zero = job.bias + layout.columns;
  job.add_before = wa__pixels(fused->add_before);
  job.add_after = wa__pixels(fused->add_after);
  job.activation = fused->activation;
  job.clamps = fused->clamps;
  job.least = fused->least;
  job.most = fused->most;
  if (job.groups > 1 && job.outputs % WA__OCTET) // The second group's octets are not aligned.
    job.to.in_vectors = job.add_before.in_vectors = job.add_after.in_vectors = false;
  return job;
}

static void launch_portable(wa_pass *pass, const struct wa__image_job *job) {
  int64_t threads = wa__divide_up(job->pixels, WA__CONV_PIXELS) * job->groups * job->octets;
  wa__pass_launch(pass, &wa__nn_conv, WA__KERNEL_FOR("convolve", job->type),
                  wa_shape_1d(wa__divide_up(threads, WA__IMAGE_THREADS), WA__IMAGE_THREADS), *job);
}

static bool find_result_dims(wa_pass *pass, const wa_layer *layer, const wa_tensor *x,
                             wa_dims *dims) {
  const struct wa__filter *filter = &layer->filter;
  if (!wa__check(pass, name, x) || !wa__check(pass, name, layer->weight))
    return false;
  int channels = filter->groups * filter->inputs;
  if (x->type != layer->type || x->dims.rank != 4 || x->dims.size[WA__CHANNEL] != channels)
    wa__refuse(pass, "%s: the input is %s; want %s [batch, %d, height, width]", name,
               WA__DESCRIBE(x), wa_dtype_name(layer->type), channels);
  *dims = x->dims;
  dims->size[WA__CHANNEL] = (int64_t)filter->groups * filter->outputs;
  return wa__check_images(pass, name, x) &&
         wa__count_places(pass, name, x, &filter->window, filter->size, false, dims);
}

static bool check_fused(wa_pass *pass, const wa_conv2d_fused *fused, wa_dtype type,
                        const wa_dims *dims) {
  if ((unsigned)fused->activation > WA_TANH)
    wa__refuse(pass, "%s: %d is not a wa_activation", name, fused->activation);
  if (fused->clamps && !(fused->least <= fused->most))
    wa__refuse(pass, "%s: cannot clamp from %g to %g", name, fused->least, fused->most);
  return wa__check_like(pass, name, "add_before", fused->add_before, type, dims) &&
         wa__check_like(pass, name, "add_after", fused->add_after, type, dims);
}

/// Replaces an operand with a channels-last copy that has `channels`, and returns that.
static wa_tensor *gather(wa_pass *pass, wa_tensor **x, int64_t channels) {
  return *x = wa__gather_channels(pass, *x, channels);
}

static void run_plain(wa_pass *pass, const wa_layer *conv, const wa_tensor *x, const wa_tensor *y,
                      wa_conv2d_fused fused) {
  wa_tensor **addends[] = {&fused.add_before, &fused.add_after}, *copies[2] = {};
  for (int i = 0; i < 2; i++)
    if (*addends[i] && !wa__pixels(*addends[i]).data)
      copies[i] = gather(pass, addends[i], y->dims.size[WA__CHANNEL]);
  struct wa__image_job job = job_for(conv, x, y, &fused);
  if (!wa__is_depthwise(&conv->filter))
    launch_portable(pass, &job);
  else if (!wa__launch_depthwise_3x3(pass, &job))
    wa__launch_octets(pass, &wa__nn_conv, "convolve_depthwise", &job);
  for (int i = 0; i < 2; i++)
    wa_pass_discard(pass, copies[i]);
}

static int64_t whole_octets(const wa_tensor *x) {
  return wa__divide_up(x->dims.size[WA__CHANNEL], WA__OCTET) * WA__OCTET;
}

static bool is_in_octets(const wa_tensor *x) {
  return wa__images(x).in_vectors && x->dims.size[WA__CHANNEL] % WA__OCTET == 0;
}

static bool is_even_octets(const wa_tensor *x) { return is_in_octets(x) && wa__pixels(x).data; }

/// Tensor cores take and give aligned octets, so all else goes through a padded copy.
static void run_boxed(wa_pass *pass, const wa_layer *conv, wa_tensor *x, wa_tensor *y,
                      wa_conv2d_fused fused, struct wa__conv_tiling tiling) {
  wa_tensor **addends[] = {&fused.add_before, &fused.add_after}, *copies[4] = {}, *to = y;
  for (int i = 0; i < 2; i++)
    if (*addends[i] && !is_even_octets(*addends[i]))
      copies[i] = gather(pass, addends[i], whole_octets(y));
  if (!is_in_octets(x))
    copies[2] = gather(pass, &x, whole_octets(x));
  if (!is_even_octets(y)) {
    wa_dims padded = y->dims;
    padded.size[WA__CHANNEL] = whole_octets(y);
    to = copies[3] = wa_nn_empty_images(pass, y->type, padded);
  }
  if (!wa__pass_ok(pass))
    return;
  struct wa__image_job job = job_for(conv, x, to, &fused);
  job.inputs = (int)x->dims.size[WA__CHANNEL] / job.groups;
  job.outputs = job.octets * WA__OCTET;
  wa__launch_tiles(pass, &job, wa__conv_terms(&conv->filter), tiling);
  if (to != y) {
    wa_tensor wanted = *to;
    wanted.dims = y->dims;
    wa__copy(pass, y, &wanted);
  }
  for (int i = 0; i < 4; i++)
    wa_pass_discard(pass, copies[i]);
}

wa_tensor *wa__conv2d_with(wa_pass *pass, const wa_layer *conv, wa_tensor *x, wa_conv2d_fused fused,
                           struct wa__conv_tiling tiling) {
  wa_dims dims;
  if (!find_result_dims(pass, conv, x, &dims) || !check_fused(pass, &fused, x->type, &dims))
    return nullptr;
  if (conv->filter.is_trained || wa__is_tracked(pass, x) || wa__is_tracked(pass, fused.into) ||
      wa__is_tracked(pass, fused.add_before) || wa__is_tracked(pass, fused.add_after))
    return wa__train_conv2d(pass, conv, x, fused, dims);
  wa_tensor *y = wa__begin_images(pass, name, x, dims, fused.into);
  if (y && wa__elements(&dims) && is_boxed(conv))
    run_boxed(pass, conv, x, y, fused, tiling);
  else if (y && wa__elements(&dims))
    run_plain(pass, conv, x, y, fused);
  return wa__end_images(pass, y, fused.into);
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                          struct wa__after *after) {
  wa_dims dims;
  if (!find_result_dims(pass, layer, x, &dims))
    return nullptr;
  wa_conv2d_fused fused = {.activation = after->activation};
  after->activation = WA_IDENTITY;
  if (!after->widens && after->addend && after->addend->type == x->type &&
      wa__same_dims(&after->addend->dims, &dims)) {
    fused.add_after = after->addend;
    after->addend = nullptr;
  }
  return wa__conv2d_with(pass, layer, x, fused, (struct wa__conv_tiling){});
}

wa_tensor *wa_nn_conv2d(wa_pass *pass, wa_layer *conv, wa_tensor *x, wa_conv2d_fused fused) {
  if (!conv || conv->forward != forward)
    return wa__refuse(pass, "%s: the layer is not from wa_conv2d()", __func__);
  return wa__conv2d_with(pass, conv, x, fused, (struct wa__conv_tiling){});
}

// Making the layer.

static bool find_filter(wa_pass *pass, const char *who, const wa_tensor *weight,
                        wa_conv2d_options options, struct wa__filter *filter) {
  if (!wa__check_real(pass, who, weight) || !wa__check_window(pass, who, &options.window))
    return false;
  const int64_t *size = weight->dims.size;
  int groups = options.groups ? options.groups : 1;
  if (weight->dims.rank != 4 || wa__elements(&weight->dims) == 0)
    wa__refuse(pass, "%s: the weight is %s; want [out, in / groups, height, width], none of them 0",
               who, WA__DESCRIBE(weight));
  else if (groups < 0 || size[0] % groups)
    wa__refuse(pass, "%s: %" PRId64 " output channels do not make %d groups", who, size[0], groups);
  else if (size[0] > WA__MOST_IMAGE_SIZE || size[1] * groups > WA__MOST_IMAGE_SIZE ||
           wa__divide_up(size[1], WA__CONV_PAIR) * size[2] * size[3] > MOST_TERMS / WA__CONV_PAIR)
    wa__pass_fail(pass, -EFBIG,
                  "%s: the weight is %s; the most is 2^24 channels, and 2^30 terms in a sum", who,
                  WA__DESCRIBE(weight));
  else
    *filter = (struct wa__filter){options.window, {size[2], size[3]}, groups,
                                  size[1],        size[0] / groups,   false};
  return wa__pass_ok(pass);
}

static bool check_norm(wa_pass *pass, const char *who, const wa_layer *norm, int64_t channels,
                       bool is_trained) {
  if (norm && !wa__is_batch_norm(norm))
    wa__refuse(pass, "%s: `norm` is not from wa_batch_norm2d()", who);
  else if (norm && (is_trained || norm->filter.is_trained))
    wa__refuse(pass, "%s: `norm` cannot be folded, since training changes it or the weights", who);
  else if (norm && wa__check(pass, who, norm->weight) && norm->filter.outputs != channels)
    wa__refuse(pass, "%s: `norm` has %d channels; want %" PRId64, who, norm->filter.outputs,
               channels);
  return wa__pass_ok(pass);
}

static bool suits_tensor_cores(const wa_layer *model) {
  const struct wa__filter *filter = &model->filter;
  return model->type != WA_F32 && !wa__is_depthwise(filter) &&
         (filter->groups == 1 || (filter->inputs | filter->outputs) % WA__OCTET == 0);
}

/// Runs a kernel between the packed tensors of `model` and plain ones. `bias` is NULL or dense f32.
static void move_filter(wa_pass *pass, const char *kernel, const wa_layer *model,
                        const wa_tensor *weight, const wa_tensor *bias, const wa_layer *norm) {
  if (!wa__pass_ok(pass))
    return;
  const struct wa__filter *filter = &model->filter;
  struct layout layout = layout_of(filter);
  struct wa__conv_terms terms = {.across = wa__divisor(filter->size[1])};
  if (is_boxed(model))
    terms = wa__conv_terms(filter);
  const int64_t *strides = weight->strides;
  struct wa__packing job = {.weights = model->weight->data,
                            .bias = model->bias->data,
                            .from = weight->data,
                            .strides = {strides[0], strides[1], strides[2], strides[3]},
                            .weight_count = wa__elements(&model->weight->dims),
                            .bias_count = wa__elements(&model->bias->dims),
                            .type = model->type,
                            .from_type = weight->type,
                            .from_bias = bias ? bias->data : nullptr,
                            .scale = norm ? norm->weight->data : nullptr,
                            .shift = norm ? norm->bias->data : nullptr,
                            .groups = layout.groups,
                            .inputs = filter->inputs,
                            .outputs = layout.outputs,
                            .octets = layout.octets,
                            .terms = terms};
  int64_t blocks = wa__divide_up(job.weight_count + job.bias_count, WA__IMAGE_THREADS);
  wa__pass_launch(pass, &wa__nn_conv, kernel, wa_shape_1d(blocks, WA__IMAGE_THREADS), job);
}

/// Makes the weight and bias of `model`.
static void pack(wa_pass *pass, wa_layer *model, const wa_tensor *weight, const wa_tensor *bias,
                 const wa_layer *norm, bool in_boxes) {
  const struct wa__filter *filter = &model->filter;
  int64_t columns = layout_of(filter).columns;
  wa_dims dims = WA_DIMS(filter->size[0], filter->size[1], filter->inputs, columns);
  if (in_boxes) {
    struct wa__conv_terms terms = wa__conv_terms(filter);
    dims = WA_DIMS((int64_t)filter->groups * terms.boxes, terms.slices, WA__CONV_BOX_BYTES / 2);
  }
  model->weight = wa_nn_empty(pass, model->type, dims);
  model->bias = wa_nn_empty(pass, WA_F32, WA_DIMS(columns + WA__OCTET)); // Zeros end it.
  move_filter(pass, "pack_filter", model, weight, bias, norm);
}

void wa__unpack_filter(wa_pass *pass, const wa_layer *conv, wa_tensor **weight, wa_tensor **bias) {
  const struct wa__filter *filter = &conv->filter;
  int64_t outputs = (int64_t)filter->groups * filter->outputs;
  *weight =
      wa_nn_empty(pass, WA_F32, WA_DIMS(outputs, filter->inputs, filter->size[0], filter->size[1]));
  *bias = wa_nn_empty(pass, WA_F32, WA_DIMS(outputs));
  move_filter(pass, "unpack_filter", conv, *weight, *bias, nullptr);
}

wa_layer *wa__conv2d_for(wa_pass *pass, wa_dtype type, wa_tensor *weight, wa_tensor *bias,
                         wa_conv2d_options options, bool has_tensor_cores) {
  static const char who[] = "wa_conv2d";
  if (wa__check_type(pass, who, type) && !wa__is_real(type))
    wa__refuse(pass, "%s: the type is %s; want a real one", who, wa_dtype_name(type));
  wa_layer model = {forward, .type = type};
  bool is_trained = wa__is_trained(pass, weight) || wa__is_trained(pass, bias);
  if (!find_filter(pass, who, weight, options, &model.filter) ||
      !check_norm(pass, who, options.norm, weight->dims.size[0], is_trained))
    return nullptr;
  if (bias)
    bias = wa__parameter(pass, who, "bias", bias, weight->dims.size[0], WA_F32);
  model.weight = weight;
  model.bias = bias;
  model.filter.is_trained = is_trained;
  if (!is_trained)
    pack(pass, &model, weight, bias, options.norm, has_tensor_cores && suits_tensor_cores(&model));
  return wa__make_layer(pass, who, &model, nullptr, 0);
}

wa_layer *wa_conv2d(wa_pass *pass, wa_dtype type, wa_tensor *weight, wa_tensor *bias,
                    wa_conv2d_options options) {
  return wa__conv2d_for(pass, type, weight, bias, options, pass && pass->info.capability == 90);
}
