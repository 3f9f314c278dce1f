#include "nn/train/slopes.h"

/// The axes of `x` from the outermost in memory to the innermost.
static void order_axes(const wa_tensor *x, int order[WA_MAX_RANK]) {
  for (int axis = 0; axis < x->dims.rank; axis++) {
    int at = axis;
    for (; at > 0 && x->strides[order[at - 1]] < x->strides[axis]; at--)
      order[at] = order[at - 1];
    order[at] = axis;
  }
}

wa_tensor *wa__empty_like(wa_pass *pass, wa_dtype type, const wa_tensor *like) {
  wa_tensor *y = like ? wa_nn_empty(pass, type, like->dims) : nullptr;
  if (!y || wa__elements(&y->dims) == 0)
    return y;
  int order[WA_MAX_RANK] = {};
  order_axes(like, order);
  int64_t stride = 1;
  for (int i = like->dims.rank - 1; i >= 0; stride *= y->dims.size[order[i--]])
    y->strides[order[i]] = stride;
  return y;
}

static bool is_in_vectors(const struct wa__slopes *job) {
  const struct wa__axis *axis = job->walk.axes;
  uintptr_t addresses = (uintptr_t)job->to | (uintptr_t)job->from[0] | (uintptr_t)job->from[1];
  return job->formula == WA__SLOPE_ACTIVATION && job->walk.rank == 1 && axis->stride[0] == 1 &&
         axis->stride[1] == 1 && job->from_types[0] == job->type &&
         job->from_types[1] == job->type &&
         (addresses | job->walk.count * wa__item_bytes(job->type)) % WA__VECTOR_BYTES == 0;
}

static wa_tensor *launch(wa_pass *pass, wa_dtype type, const wa_tensor *like,
                         struct wa__formula formula, wa_activation activation) {
  wa_tensor *y = wa__empty_like(pass, type, like);
  if (!y || !wa__pass_ok(pass) || wa__elements(&y->dims) == 0)
    return y;
  struct wa__slopes job = {.to = y->data,
                           .type = type,
                           .formula = formula.formula,
                           .activation = activation,
                           .scale = formula.scale ? formula.scale : 1};
  const wa_tensor *operands[WA__OPERANDS] = {formula.g, formula.a, formula.b};
  int order[WA_MAX_RANK] = {};
  order_axes(y, order);
  wa_dims dims = y->dims;
  int64_t strides[WA__OPERANDS][WA_MAX_RANK] = {};
  for (int i = 0; i < WA__OPERANDS; i++) {
    wa_tensor wide = operands[i] ? wa__broadcast(operands[i], &y->dims) : (wa_tensor){};
    job.from[i] = wide.data;
    job.from_types[i] = wide.type;
    for (int axis = 0; axis < dims.rank; axis++) {
      dims.size[axis] = y->dims.size[order[axis]];
      strides[i][axis] = wide.strides[order[axis]];
    }
  }
  job.walk = wa__walk(&dims, strides[0], strides[1], strides[2]);
  const char *kernel = "slopes_any";
  if (is_in_vectors(&job)) {
    kernel = WA__KERNEL_FOR("slopes", type);
    job.walk.count /= WA__VECTOR_BYTES / wa__item_bytes(type);
  }
  wa__pass_launch(pass, &wa__nn_gradients, kernel, wa__thread_each(job.walk.count), job);
  return y;
}

wa_tensor *wa__evaluate(wa_pass *pass, wa_dtype type, const wa_tensor *like,
                        struct wa__formula formula) {
  return launch(pass, type, like, formula, WA_IDENTITY);
}

wa_tensor *wa__activation_gradient(wa_pass *pass, wa_activation how, wa_tensor *gradient,
                                   wa_tensor *x) {
  struct wa__formula formula = {WA__SLOPE_ACTIVATION, .g = gradient, .a = x};
  return x ? launch(pass, x->type, x, formula, how) : nullptr;
}

/// Neighbouring axes that are summed, or that are not, become one.
wa_tensor *wa__sum_to(wa_pass *pass, wa_tensor *x, wa_dims dims) {
  if (!x || !wa__pass_ok(pass))
    return nullptr;
  if (wa__elements(&x->dims) == wa__elements(&dims))
    return wa_nn_reshape(pass, x, dims);
  wa_dims runs = {};
  bool sums[WA_MAX_RANK] = {};
  int count = 0;
  for (int axis = 0, extra = x->dims.rank - dims.rank; axis < x->dims.rank; axis++) {
    bool is_summed = axis < extra || dims.size[axis - extra] == 1;
    if (x->dims.size[axis] == 1)
      continue;
    if (runs.rank == 0 || sums[runs.rank - 1] != is_summed) {
      count += sums[runs.rank] = is_summed;
      runs.size[runs.rank++] = 1;
    }
    runs.size[runs.rank - 1] *= x->dims.size[axis];
  }
  wa_tensor *y = wa_nn_reshape(pass, x, runs);
  if (count > 1 && x->type != WA_F32) // Partial sums are not rounded.
    y = wa__replace(pass, y, wa_nn_cast(pass, y, WA_F32));
  for (int axis = 0; axis < runs.rank; axis++)
    if (sums[axis])
      y = wa__replace(pass, y, wa_nn_reduce(pass, WA_REDUCE_SUM, y, axis));
  return wa__replace(pass, y, wa_nn_reshape(pass, y, dims));
}
