// The MultiHeadAttention layer, with its cache and its backward pass.
#include "nn/attention.h"
#include "nn/layer.h"
#include "nn/train/tape.h"

static const char *const who = "MultiHeadAttention";

enum { PART, BATCH, HEAD, POSITION, COLUMN };

/// [batch, positions, parts * width] or [positions, parts * width], as [parts, batch, heads,
/// positions, size].
static wa_tensor split_heads(const wa_tensor *x, int parts, int heads) {
  int position = x->dims.rank - 2;
  int64_t size = wa__last_size(x) / parts / heads, step = wa__last_stride(x);
  return (wa_tensor){
      x->data,
      x->type,
      x->device,
      WA_DIMS(parts, position ? x->dims.size[0] : 1, heads, x->dims.size[position], size),
      {heads * size * step, position ? x->strides[0] : 0, size * step, x->strides[position], step}};
}

static void advance(wa_tensor *x, int axis, int64_t count) {
  x->data = (char *)x->data + (count * x->strides[axis] * wa__item_bytes(x->type));
}

static wa_tensor part(wa_tensor x, int index) {
  advance(&x, PART, index);
  x.dims.rank--;
  for (int axis = 0; axis < x.dims.rank; axis++) {
    x.dims.size[axis] = x.dims.size[axis + 1];
    x.strides[axis] = x.strides[axis + 1];
  }
  return x;
}

static bool check_cache(wa_pass *pass, const wa_tensor *cache, const wa_tensor *fresh) {
  if (!wa__check(pass, who, cache))
    return false;
  int64_t count = fresh->dims.size[POSITION], capacity = cache->dims.size[POSITION];
  wa_dims wanted = fresh->dims;
  wanted.size[POSITION] = capacity;
  if (cache->type != fresh->type || !wa__same_dims(&cache->dims, &wanted))
    wa__refuse(pass, "%s: the cache is %s, but this input needs %s", who, WA__DESCRIBE(cache),
               wa__describe(fresh->type, &wanted).text);
  if (count > capacity - pass->position)
    wa__refuse(pass,
               "%s: %" PRId64 " positions after %" PRId64 " do not fit in a cache of %" PRId64, who,
               count, pass->position, capacity);
  return wa__pass_ok(pass);
}

/// Writes the new keys and values to the cache, and gives them with the earlier ones.
static wa_tensor remember(wa_pass *pass, const wa_tensor *cache, const wa_tensor *fresh) {
  wa_tensor place = *cache, all = *cache;
  place.dims = fresh->dims;
  advance(&place, POSITION, pass->position);
  wa__copy(pass, &place, fresh);
  all.dims.size[POSITION] = pass->position + fresh->dims.size[POSITION];
  return all;
}

struct settings {
  int heads;
  bool causal;
};

static void backward(wa_pass *pass, wa_backward *step) {
  const struct settings *settings = step->context;
  const wa_tensor *projected = step->saved[0];
  if (!(step->gradients[0] = wa_nn_empty(pass, projected->type, projected->dims)))
    return;
  wa_tensor to[3], inputs[3];
  for (int i = 0; i < 3; i++) {
    to[i] = part(split_heads(step->gradients[0], 3, settings->heads), i);
    inputs[i] = part(split_heads(projected, 3, settings->heads), i);
  }
  wa_tensor y = part(split_heads(step->saved[1], 1, settings->heads), 0);
  wa_tensor gradient = part(split_heads(step->gradient, 1, settings->heads), 0);
  wa__attend_backward(pass, to, inputs, &y, &gradient, settings->causal, WA__ATTEND_BEST);
}

static wa_tensor *attend(wa_pass *pass, const wa_layer *layer, wa_tensor *projected) {
  if (!wa__check_real(pass, who, projected))
    return nullptr;
  wa_dims dims = projected->dims;
  if ((dims.rank != 2 && dims.rank != 3) || wa__last_size(projected) % (3L * layer->heads))
    return wa__refuse(pass,
                      "%s: the projection is %s; want [batch, positions, n] or [positions, n], "
                      "where n is a multiple of 3 x %d heads",
                      who, WA__DESCRIBE(projected), layer->heads);
  wa_tensor pairs = split_heads(projected, 3, layer->heads);
  wa_tensor q = part(pairs, 0);
  advance(&pairs, PART, 1);
  pairs.dims.size[PART] = 2;
  if (layer->cache && !check_cache(pass, layer->cache, &pairs))
    return nullptr;
  // With nothing earlier to read from the cache, the attention kernel may fill it on its way.
  bool is_first = layer->cache && pass->position == 0;
  wa_tensor kept[2];
  for (int i = 0; i < 2 && is_first; i++) {
    kept[i] = part(*layer->cache, i);
    kept[i].dims = q.dims;
  }
  if (layer->cache && !is_first)
    pairs = remember(pass, layer->cache, &pairs);
  dims.size[dims.rank - 1] /= 3;
  wa_tensor *y = wa_nn_empty(pass, projected->type, dims);
  if (y) {
    wa_tensor to = part(split_heads(y, 1, layer->heads), 0), k = part(pairs, 0), v = part(pairs, 1);
    wa__attend(pass, &to, &q, &k, &v, layer->causal, is_first ? kept : nullptr, WA__ATTEND_BEST);
  }
  if (layer->cache) {
    wa_operation caching = {"MultiHeadAttention with a cache", .inputs = {projected}};
    if (wa__is_tracked(pass, projected)) // Later positions then depend on it too.
      wa_nn_record(pass, layer->cache, &caching);
    caching.inputs[1] = layer->cache;
    return wa_nn_record(pass, y, &caching);
  }
  struct settings settings = {layer->heads, layer->causal};
  return wa_nn_record(pass, y,
                      &(wa_operation){who, backward, .inputs = {projected}, .saved = {projected, y},
                                      .context = &settings, .context_bytes = sizeof settings});
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                          struct wa__after *after) {
  wa_tensor *projected = wa__forward(pass, layer->inner[0], x, (struct wa__after){});
  wa_tensor *attended = attend(pass, layer, projected);
  wa_pass_discard(pass, projected);
  wa_tensor *y = wa__forward(pass, layer->inner[1], attended, *after);
  wa_pass_discard(pass, attended);
  *after = (struct wa__after){};
  return y;
}

wa_layer *wa_multi_head_attention(wa_pass *pass, wa_layer *project, wa_layer *merge, int heads,
                                  bool causal, wa_tensor *cache) {
  if (heads < 1)
    wa__refuse(pass, "%s: there are %d heads; want 1 or more", __func__, heads);
  if (cache && wa__check_real(pass, __func__, cache) &&
      (cache->dims.rank != 5 || cache->dims.size[PART] != 2 || cache->dims.size[HEAD] != heads))
    wa__refuse(pass, "%s: the cache is %s; want [2, batch, %d, capacity, size]", __func__,
               WA__DESCRIBE(cache), heads);
  wa_layer model = {forward, .cache = cache, .heads = heads, .causal = causal};
  return wa__make_layer(pass, __func__, &model, (wa_layer *[]){project, merge}, 2);
}
