// Operations that make each element from the same element of other tensors.
#include "nn/train/rules.h"

extern const wa_module wa__nn_map;

static void launch(wa_pass *pass, const char *kernel, struct wa__map map) {
  wa_shape shape = wa_shape_1d(wa__divide_up(map.walk.count, WA__MAP_THREADS), WA__MAP_THREADS);
  if (map.walk.count)
    wa__pass_launch(pass, &wa__nn_map, kernel, shape, map);
}

/// `a` and `b`, which may be NULL, broadcast to `to`.
static struct wa__map plan(const wa_tensor *to, const wa_tensor *a, const wa_tensor *b, int how) {
  wa_tensor wide_a = a ? wa__broadcast(a, &to->dims) : (wa_tensor){.type = to->type};
  wa_tensor wide_b = b ? wa__broadcast(b, &to->dims) : (wa_tensor){};
  struct wa__map map = {.to = to->data,
                        .a = wide_a.data,
                        .b = wide_b.data,
                        .how = how,
                        .type = to->type,
                        .from_type = wide_a.type,
                        .walk = wa__walk(&to->dims, to->strides, wide_a.strides, wide_b.strides)};
  map.a_repeats = map.walk.axes[0].stride[1] == 0;
  map.b_repeats = map.walk.axes[0].stride[2] == 0;
  return map;
}

/// Moves as much of `rest` as it can into the result, whose positions are vectors.
static struct wa__map take_vectors(struct wa__map *rest) {
  struct wa__map vectors = *rest;
  struct wa__axis *inner = rest->walk.axes;
  const void *data[WA__OPERANDS] = {rest->to, rest->a, rest->b};
  int64_t length = WA__VECTOR_BYTES / wa__item_bytes(rest->type);
  bool fits = rest->walk.rank == 1 || inner->size % length == 0;
  for (int i = 0; i < WA__OPERANDS; i++) {
    bool repeats = i > 0 && inner->stride[i] == 0;
    fits &= repeats ||
            (inner->stride[i] == 1 && wa__walks_vectors(&rest->walk, i, 1, data[i], rest->type));
    vectors.walk.axes[0].stride[i] *= length;
  }
  vectors.walk.axes[0].size /= length;
  vectors.walk.count = fits ? rest->walk.count / length : 0;
  if (fits) {
    int64_t bytes = vectors.walk.count * WA__VECTOR_BYTES;
    rest->walk.count %= length;
    rest->to = (char *)rest->to + bytes;
    rest->a = !rest->a || rest->a_repeats ? rest->a : (const char *)rest->a + bytes;
    rest->b = !rest->b || rest->b_repeats ? rest->b : (const char *)rest->b + bytes;
  }
  return vectors;
}

void wa__copy(wa_pass *pass, const wa_tensor *to, const wa_tensor *from) {
  struct wa__map map = plan(to, from, nullptr, 0);
  if (to->type == from->type && !map.a_repeats) {
    struct wa__map vectors = take_vectors(&map);
    for (int axis = 0; axis < vectors.walk.rank; axis++)
      for (int i = 0; i < WA__OPERANDS; i++)
        vectors.walk.axes[axis].stride[i] *= wa__item_bytes(to->type);
    launch(pass, "copy_vectors", vectors);
  }
  launch(pass, "copy_any", map);
}

void wa__fill(wa_pass *pass, const wa_tensor *to, double value) {
  struct wa__map map = plan(to, nullptr, nullptr, 0);
  map.value = value;
  launch(pass, "copy_any", map);
}

wa_tensor *wa_nn_full(wa_pass *pass, wa_dtype type, wa_dims dims, double value) {
  if (!wa__check_type(pass, __func__, type) || !wa__check_dims(pass, __func__, &dims))
    return nullptr;
  wa_tensor *x = wa_nn_empty(pass, type, dims);
  if (x)
    wa__fill(pass, x, value);
  return x;
}

wa_tensor *wa_nn_cast(wa_pass *pass, wa_tensor *x, wa_dtype type) {
  if (!wa__check(pass, __func__, x) || !wa__check_type(pass, __func__, type))
    return nullptr;
  wa_tensor *y = wa_nn_empty(pass, type, x->dims);
  if (y)
    wa__copy(pass, y, x);
  return wa__record_copy(pass, y, x);
}

void wa_nn_copy(wa_pass *pass, wa_tensor *to, wa_tensor *from) {
  if (!wa__check(pass, __func__, to) || !wa__check(pass, __func__, from))
    return;
  wa_dims both;
  if (!wa__broadcast_dims(&to->dims, &from->dims, &both) || !wa__same_dims(&both, &to->dims))
    wa__refuse(pass, "%s: %s does not broadcast to %s", __func__, WA__DESCRIBE(from),
               WA__DESCRIBE(to));
  for (int axis = 0; axis < to->dims.rank && wa__elements(&to->dims); axis++)
    if (to->strides[axis] == 0 && to->dims.size[axis] > 1)
      wa__refuse(pass, "%s: axis %d of the destination has the stride 0", __func__, axis);
  if (wa__begin_write(pass, __func__, to)) {
    wa__copy(pass, to, from);
    wa__record_copy(pass, to, from);
  }
}

static void apply(wa_pass *pass, const char *kernel, struct wa__map map) {
  launch(pass, kernel, take_vectors(&map));
  launch(pass, "map_any", map);
}

void wa__combine(wa_pass *pass, wa_binary how, const wa_tensor *to, const wa_tensor *a,
                 const wa_tensor *b) {
  apply(pass, WA__KERNEL_FOR("combine", to->type), plan(to, a, b, how));
}

static wa_tensor *compute(wa_pass *pass, const char *kernel, wa_dims dims, const wa_tensor *a,
                          const wa_tensor *b, int how) {
  wa_tensor *y = wa_nn_empty(pass, a->type, dims);
  if (y)
    apply(pass, kernel, plan(y, a, b, how));
  return y;
}

wa_tensor *wa_nn_activate(wa_pass *pass, wa_activation how, wa_tensor *x) {
  if (!wa__check_real(pass, __func__, x))
    return nullptr;
  if ((unsigned)how > WA_TANH)
    return wa__refuse(pass, "%s: %d is not a wa_activation", __func__, how);
  wa_tensor *y = compute(pass, WA__KERNEL_FOR("activate", x->type), x->dims, x, nullptr, how);
  return wa__record_activation(pass, y, how, x);
}

wa_tensor *wa_nn_binary(wa_pass *pass, wa_binary how, wa_tensor *a, wa_tensor *b) {
  if (!wa__check_pair(pass, __func__, a, b))
    return nullptr;
  if ((unsigned)how > WA_MIN)
    return wa__refuse(pass, "%s: %d is not a wa_binary", __func__, how);
  wa_dims dims;
  if (!wa__broadcast_dims(&a->dims, &b->dims, &dims))
    return wa__refuse(pass, "%s: %s and %s do not broadcast", __func__, WA__DESCRIBE(a),
                      WA__DESCRIBE(b));
  if (!wa__check_dims(pass, __func__, &dims))
    return nullptr;
  wa_tensor *y = compute(pass, WA__KERNEL_FOR("combine", a->type), dims, a, b, how);
  return wa__record_binary(pass, y, how, a, b);
}
