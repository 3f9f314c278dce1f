// Makes and runs layers, and has those that only arrange others.
#include "nn/layer.h"

#include "nn/train/tape.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 64, MOST_LAYERS = 1 << 20 };

wa_layer *wa_layer_retain(wa_layer *layer) {
  if (layer)
    layer->references++;
  return layer;
}

#define TENSORS_OF(layer)                                                                          \
  {(layer)->weight, (layer)->scales, (layer)->bias, (layer)->wide_bias, (layer)->cache}

void wa_layer_release(wa_layer *layer) {
  if (!layer || --layer->references > 0)
    return;
  wa_tensor *tensors[] = TENSORS_OF(layer);
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    wa_tensor_release(tensors[i]);
  for (size_t i = 0; i < layer->count; i++)
    wa_layer_release(layer->inner[i]);
  free(layer);
}

wa_layer *wa__make_layer(wa_pass *pass, const char *who, const wa_layer *model,
                         wa_layer *const *inner, size_t count) {
  int depth = 0;
  int64_t total = 1;
  for (size_t i = 0; i < count && wa__pass_ok(pass); i++) {
    if (!inner || !inner[i])
      return wa__refuse(pass, "%s: layer %zu is NULL", who, i);
    depth = inner[i]->depth > depth ? inner[i]->depth : depth;
    total += inner[i]->total;
    if (depth == MOST_DEPTH || total > MOST_LAYERS)
      wa__pass_fail(pass, -EFBIG, "%s: a model has at most %d layers, nested %d deep", who,
                    MOST_LAYERS, MOST_DEPTH);
  }
  if (!wa__pass_ok(pass))
    return nullptr;
  wa_layer *layer = malloc(sizeof *layer + (count * sizeof *inner));
  if (!wa__pass_list(pass, &pass->layers, layer)) {
    free(layer);
    return nullptr;
  }
  memcpy(layer, model, sizeof *layer);
  layer->references = 1;
  layer->depth = depth + 1;
  layer->total = total;
  layer->count = count;
  for (size_t i = 0; i < count; i++)
    layer->inner[i] = wa_layer_retain(inner[i]);
  wa_tensor *tensors[] = TENSORS_OF(layer);
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    wa_tensor_retain(tensors[i]);
  return layer;
}

wa_tensor *wa__forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after after) {
  if (!wa__check(pass, "wa_nn_forward", x))
    return nullptr;
  wa_tensor *addend = after.addend;
  wa_tensor *y = layer->forward(pass, layer, x, &after);
  // A layer that has recorded no backward must not pass for a constant.
  if (y && wa__is_real(y->type) && wa__is_tracking(pass) && !wa__is_tracked(pass, y))
    wa_nn_record(pass, y,
                 &(wa_operation){"a layer", .inputs = {x, layer->weight, layer->scales, layer->bias,
                                                       after.addend ? nullptr : addend}});
  if (after.activation != WA_IDENTITY)
    y = wa__replace(pass, y, wa_nn_activate(pass, after.activation, y));
  if (after.widens)
    y = wa__replace(pass, y, wa_nn_cast(pass, y, WA_F32));
  if (after.addend && y &&
      (y->type != after.addend->type || !wa__same_dims(&y->dims, &after.addend->dims)))
    wa__refuse(pass, "Residual: the inner layer turns %s into %s; want the same",
               WA__DESCRIBE(after.addend), WA__DESCRIBE(y));
  if (after.addend)
    y = wa__replace(pass, y, wa_nn_binary(pass, WA_ADD, y, after.addend));
  return wa__pass_ok(pass) ? y : nullptr;
}

wa_tensor *wa_nn_forward(wa_pass *pass, wa_layer *layer, wa_tensor *x) {
  if (!layer)
    return wa__refuse(pass, "%s: the layer is NULL", __func__);
  return wa__forward(pass, layer, x, (struct wa__after){});
}

static wa_tensor *forward_activation(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                                     struct wa__after *) {
  return wa_nn_activate(pass, layer->activation, x);
}

wa_layer *wa_activation_layer(wa_pass *pass, wa_activation how) {
  if ((unsigned)how > WA_TANH)
    return wa__refuse(pass, "%s: %d is not a wa_activation", __func__, how);
  return wa__make_layer(pass, __func__, &(wa_layer){forward_activation, .activation = how}, nullptr,
                        0);
}

static wa_tensor *forward_cast(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                               struct wa__after *) {
  return wa_nn_cast(pass, x, layer->type);
}

wa_layer *wa_cast_layer(wa_pass *pass, wa_dtype type) {
  wa__check_type(pass, __func__, type);
  return wa__make_layer(pass, __func__, &(wa_layer){forward_cast, .type = type}, nullptr, 0);
}

// An activation or a cast to f32 is offered to the layer before it, and the addend to the last.
static wa_tensor *forward_sequence(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                                   struct wa__after *after) {
  wa_tensor *y = wa__view(pass, x, x);
  for (wa_layer *const *next = layer->inner, *const *end = next + layer->count; next < end;) {
    const wa_layer *step = *next++;
    struct wa__after offered = {};
    if (next < end && (*next)->forward == forward_activation)
      offered.activation = (*next++)->activation;
    if (next < end && (*next)->forward == forward_cast && (*next)->type == WA_F32) {
      offered.widens = true;
      next++;
    }
    if (next == end && after->activation == WA_IDENTITY && !after->widens) {
      offered.addend = after->addend;
      after->addend = nullptr;
    }
    y = wa__replace(pass, y, wa__forward(pass, step, y, offered));
  }
  return y;
}

wa_layer *wa_sequential(wa_pass *pass, wa_layer *const *layers, size_t count) {
  return wa__make_layer(pass, __func__, &(wa_layer){.forward = forward_sequence}, layers, count);
}

static wa_tensor *forward_residual(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                                   struct wa__after *) {
  return wa__forward(pass, layer->inner[0], x, (struct wa__after){.addend = x});
}

wa_layer *wa_residual(wa_pass *pass, wa_layer *inner) {
  return wa__make_layer(pass, __func__, &(wa_layer){.forward = forward_residual}, &inner, 1);
}
