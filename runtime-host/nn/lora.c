// The LoRA layer. It is made of steps that have gradients, and so needs no backward of its own.
#include "nn/layer.h"

#include <math.h>
#include <warpasync/nn_lora.h>

enum { BASE, DOWN, UP };

/// `x` times the transpose of `weight`, which is rounded to its type.
static wa_tensor *project(wa_pass *pass, wa_tensor *weight, wa_tensor *x, wa_tensor *addend) {
  if (!wa__pass_ok(pass))
    return nullptr;
  wa_layer *linear = wa_linear(
      pass, weight->type == x->type ? weight : wa_nn_cast(pass, weight, x->type), nullptr);
  return linear ? wa__forward(pass, linear, x, (struct wa__after){.addend = addend}) : nullptr;
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after *) {
  wa_tensor *down = layer->inner[DOWN]->weight, *up = layer->inner[UP]->weight;
  wa_tensor *based = wa__forward(pass, layer->inner[BASE], x, (struct wa__after){});
  if (!based)
    return nullptr;
  wa_dims wanted = x->dims;
  if (wanted.rank)
    wanted.size[wanted.rank - 1] = up->dims.size[0];
  if (!wanted.rank || wa__last_size(x) != wa__last_size(down) || based->type != x->type ||
      !wa__same_dims(&based->dims, &wanted))
    return wa__refuse(pass,
                      "LoRA: the base turns %s into %s, which does not suit down %s and up %s",
                      WA__DESCRIBE(x), WA__DESCRIBE(based), WA__DESCRIBE(down), WA__DESCRIBE(up));
  wa_tensor *wide = up->type == WA_F32 ? up : wa_nn_cast(pass, up, WA_F32);
  wa_tensor *scaled = wa_nn_binary(pass, WA_MULTIPLY, wide, layer->scales);
  wa_tensor *narrow = project(pass, down, x, nullptr);
  wa_tensor *y = project(pass, scaled, narrow, based);
  wa_pass_discard(pass, narrow);
  wa_pass_discard(pass, based);
  return y;
}

wa_layer *wa_lora(wa_pass *pass, wa_layer *base, wa_tensor *down, wa_tensor *up, float scale) {
  if (!wa__check_real(pass, __func__, down) || !wa__check_real(pass, __func__, up))
    return nullptr;
  if (down->dims.rank != 2 || up->dims.rank != 2 || down->dims.size[0] != up->dims.size[1])
    return wa__refuse(pass, "%s: down is %s and up is %s; want [rank, in] and [out, rank]",
                      __func__, WA__DESCRIBE(down), WA__DESCRIBE(up));
  if (!isfinite(scale))
    return wa__refuse(pass, "%s: the scale is %g; want it finite", __func__, scale);
  wa_layer model = {forward, .scales = wa_nn_full(pass, WA_F32, (wa_dims){}, scale)};
  wa_layer *inner[] = {base, wa_linear(pass, down, nullptr), wa_linear(pass, up, nullptr)};
  return wa__make_layer(pass, __func__, &model, inner, 3);
}
