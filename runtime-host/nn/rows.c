// Operations along one axis: LayerNorm, softmax and the reductions.
#include "nn/train/rules.h"

extern const wa_module wa__nn_rows;

static struct wa__rows plan(const wa_tensor *to, const wa_tensor *from, int axis) {
  wa_dims others = from->dims;
  others.size[axis] = 1;
  return (struct wa__rows){.to = to->data,
                           .from = from->data,
                           .length = from->dims.size[axis],
                           .to_step = to->strides[axis],
                           .from_step = from->strides[axis],
                           .type = from->type,
                           .walk = wa__walk(&others, to->strides, from->strides, nullptr)};
}

static int64_t whole_warps(int64_t threads) { return wa__divide_up(threads, 32) * 32; }

/// How many threads hold a row in their registers, or 0 if it cannot be done.
static int64_t vector_team(const struct wa__rows *rows) {
  int64_t bytes = rows->length * wa__item_bytes(rows->type);
  int64_t team = whole_warps(wa__divide_up(bytes, WA__VECTOR_BYTES * WA__ROW_VECTORS));
  bool fits = team <= WA__ROW_THREADS && bytes % WA__VECTOR_BYTES == 0 && rows->to_step == 1 &&
              rows->from_step == 1 && wa__walks_vectors(&rows->walk, 0, 0, rows->to, rows->type) &&
              wa__walks_vectors(&rows->walk, 1, 0, rows->from, rows->type) &&
              ((uintptr_t)rows->gain | (uintptr_t)rows->bias) % WA__VECTOR_BYTES == 0;
  return fits ? team : 0;
}

/// Where rows lie side by side and there are many, a thread for each reads them best.
static int64_t any_team(const struct wa__rows *rows) {
  if (rows->length <= 16 || (rows->from_step > 1 && rows->walk.count >= 4096))
    return 1;
  int64_t team = whole_warps(rows->length / 16);
  return team < WA__ROW_THREADS ? team : WA__ROW_THREADS;
}

static void launch(wa_pass *pass, const char *for_vectors, const char *for_any,
                   struct wa__rows rows) {
  int64_t team = for_vectors ? vector_team(&rows) : 0;
  const char *kernel = team ? for_vectors : for_any;
  team = team ? team : any_team(&rows);
  int64_t teams = team <= 32 ? 128 / team : 1;
  wa_shape shape = {{wa__divide_up(rows.walk.count, teams)}, {team, teams}, 0};
  wa__pass_launch(pass, &wa__nn_rows, kernel, shape, rows);
}

wa_tensor *wa__layer_norm(wa_pass *pass, const wa_tensor *x, const wa_tensor *gain,
                          const wa_tensor *bias, float epsilon) {
  wa_tensor *y = wa_nn_empty(pass, x->type, x->dims);
  if (y && wa__elements(&y->dims)) {
    struct wa__rows rows = plan(y, x, x->dims.rank - 1);
    rows.gain = gain->data;
    rows.bias = bias->data;
    rows.epsilon = epsilon;
    launch(pass, WA__KERNEL_FOR("layer_norm", x->type), "layer_norm_any", rows);
  }
  return y;
}

wa_tensor *wa_nn_softmax(wa_pass *pass, wa_tensor *x, int axis) {
  if (!wa__check_real(pass, __func__, x) || !wa__check_axis(pass, __func__, x, &axis))
    return nullptr;
  wa_tensor *y = wa_nn_empty(pass, x->type, x->dims);
  if (y && wa__elements(&y->dims))
    launch(pass, WA__KERNEL_FOR("softmax", x->type), "softmax_any", plan(y, x, axis));
  return wa__record_softmax(pass, y, x, axis);
}

wa_tensor *wa_nn_reduce(wa_pass *pass, wa_reduction how, wa_tensor *x, int axis) {
  if (!wa__check_real(pass, __func__, x) || !wa__check_axis(pass, __func__, x, &axis))
    return nullptr;
  if ((unsigned)how > WA_REDUCE_LOG_SUM_EXP)
    return wa__refuse(pass, "%s: %d is not a wa_reduction", __func__, how);
  wa_dims dims = x->dims;
  if (dims.size[axis] == 0 && how >= WA_REDUCE_MAX && how <= WA_REDUCE_ARGMAX)
    return wa__refuse(pass, "%s: axis %d of %s is empty, so it has no maximum or minimum", __func__,
                      axis, WA__DESCRIBE(x));
  if (how == WA_REDUCE_ARGMAX && dims.size[axis] > INT32_MAX)
    return wa__refuse(pass, "%s: axis %d of %s is too long for an int32 index", __func__, axis,
                      WA__DESCRIBE(x));
  dims.size[axis] = 1;
  wa_tensor *y = wa_nn_empty(pass, how == WA_REDUCE_ARGMAX ? WA_I32 : x->type, dims);
  if (y && wa__elements(&dims)) {
    struct wa__rows rows = plan(y, x, axis);
    rows.how = how;
    launch(pass, nullptr, "reduce_any", rows);
  }
  return wa__record_reduction(pass, y, how, x, axis);
}
