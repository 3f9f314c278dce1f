// The layers of batch normalisation. With fixed statistics and parameters, one comes down to a
// scale and a shift, which are its `weight` and `bias`. Otherwise those are its gain and bias, and
// it keeps the mean and the variance as `scales` and `cache`.
#include "nn/train/images.h"

extern const wa_module wa__nn_conv;

static wa_tensor *normalise(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                            wa_activation *activation) {
  if (layer->filter.is_trained || wa__is_tracked(pass, x)) {
    struct wa__norm norm = {layer->weight,
                            layer->bias,
                            layer->scales,
                            layer->cache,
                            layer->epsilon,
                            layer->momentum,
                            layer->momentum >= 0 && wa__is_tracking(pass),
                            *activation == WA_RELU};
    *activation = norm.rectifies ? WA_IDENTITY : *activation;
    return wa__train_norm(pass, &norm, x);
  }
  wa_tensor *y = wa__begin_images(pass, "BatchNorm2d", x, x->dims, nullptr);
  if (y) {
    struct wa__image_job job = wa__image_job(x, y);
    job.weights = layer->weight->data;
    job.bias = layer->bias->data;
    job.activation = *activation;
    wa__launch_octets(pass, &wa__nn_conv, "normalise", &job);
  }
  *activation = WA_IDENTITY;
  return y;
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                          struct wa__after *after) {
  const wa_tensor *kept = layer->filter.is_trained ? layer->scales : layer->weight;
  if (!wa__check_real(pass, "BatchNorm2d", x) || !wa__check(pass, "BatchNorm2d", kept))
    return nullptr;
  if (x->dims.rank < 2 || x->dims.size[WA__CHANNEL] != layer->filter.outputs)
    return wa__refuse(pass, "BatchNorm2d: the input is %s; want [batch, %d, ...]", WA__DESCRIBE(x),
                      layer->filter.outputs);
  wa_dims dims = WA_DIMS(x->dims.size[WA__BATCH], x->dims.size[WA__CHANNEL], 1, 1);
  for (int axis = WA__ROW; axis < x->dims.rank; axis++)
    dims.size[axis == WA__ROW ? WA__ROW : WA__COLUMN] *= x->dims.size[axis];
  wa_tensor *images = wa_nn_reshape(pass, x, dims);
  wa_tensor *y = images ? normalise(pass, layer, images, &after->activation) : nullptr;
  wa_tensor *result = wa_nn_reshape(pass, y, x->dims);
  wa_pass_discard(pass, images);
  wa_pass_discard(pass, y);
  return result;
}

bool wa__is_batch_norm(const wa_layer *layer) { return layer->forward == forward; }

/// Fills in a layer that keeps all four tensors, in f32.
static bool keep(wa_pass *pass, const char *who, wa_tensor *const given[4], float epsilon,
                 wa_layer *model) {
  if (!wa__check(pass, who, given[2]) || !wa__check(pass, who, given[3]))
    return false;
  if (!(epsilon >= 0))
    wa__refuse(pass, "%s: epsilon is %g; want 0 or more", who, epsilon);
  int64_t channels = wa__elements(&given[2]->dims);
  wa__check_image_dims(pass, who, &WA_DIMS(1, channels, 1, 1));
  *model = (wa_layer){forward, .epsilon = epsilon, .momentum = -1,
                      .filter = {.outputs = (int)channels, .is_trained = true}};
  static const char *const names[] = {"gain", "bias", "mean", "variance"};
  wa_tensor **kept[] = {&model->weight, &model->bias, &model->scales, &model->cache};
  for (int i = 0; i < 4; i++)
    if (given[i])
      *kept[i] = wa__parameter(pass, who, names[i], given[i], channels, WA_F32);
  if (wa__is_trained(pass, given[2]) || wa__is_trained(pass, given[3]))
    wa__pass_fail(pass, -ENOTSUP,
                  "%s: the mean and the variance have no gradient, but one is tracked", who);
  return wa__pass_ok(pass);
}

static wa_layer *fold(wa_pass *pass, const char *who, const wa_layer *from) {
  int channels = from->filter.outputs, padded = (int)wa__divide_up(channels, WA__OCTET) * WA__OCTET;
  wa_layer model = {forward, .weight = wa_nn_empty(pass, WA_F32, WA_DIMS(padded)),
                    .bias = wa_nn_empty(pass, WA_F32, WA_DIMS(padded)), .momentum = -1,
                    .filter.outputs = channels};
  if (!wa__pass_ok(pass))
    return nullptr;
  struct wa__norm_folding job = {.scale = model.weight->data,
                                 .shift = model.bias->data,
                                 .gain = from->weight ? from->weight->data : nullptr,
                                 .bias = from->bias ? from->bias->data : nullptr,
                                 .mean = from->scales->data,
                                 .variance = from->cache->data,
                                 .channels = channels,
                                 .padded = padded,
                                 .epsilon = from->epsilon};
  wa__pass_launch(pass, &wa__nn_conv, "fold_norm",
                  wa_shape_1d((padded / WA__IMAGE_THREADS) + 1, WA__IMAGE_THREADS), job);
  return wa__make_layer(pass, who, &model, nullptr, 0);
}

wa_layer *wa_batch_norm2d(wa_pass *pass, wa_tensor *gain, wa_tensor *bias, wa_tensor *mean,
                          wa_tensor *variance, float epsilon) {
  wa_layer model;
  if (!keep(pass, __func__, (wa_tensor *[]){gain, bias, mean, variance}, epsilon, &model))
    return nullptr;
  if (wa__is_trained(pass, gain) || wa__is_trained(pass, bias))
    return wa__make_layer(pass, __func__, &model, nullptr, 0);
  return fold(pass, __func__, &model);
}

wa_layer *wa_running_batch_norm2d(wa_pass *pass, wa_tensor *gain, wa_tensor *bias, wa_tensor *mean,
                                  wa_tensor *variance, float epsilon, float momentum) {
  wa_layer model;
  if (!keep(pass, __func__, (wa_tensor *[]){gain, bias, mean, variance}, epsilon, &model))
    return nullptr;
  if (!(momentum >= 0 && momentum <= 1))
    return wa__refuse(pass, "%s: the momentum is %g; want 0 to 1", __func__, momentum);
  if (model.scales != mean || model.cache != variance || mean->data == variance->data)
    return wa__refuse(pass,
                      "%s: the mean is %s and the variance %s; want two dense, aligned f32 tensors",
                      __func__, WA__DESCRIBE(mean), WA__DESCRIBE(variance));
  model.momentum = momentum;
  return wa__make_layer(pass, __func__, &model, nullptr, 0);
}
