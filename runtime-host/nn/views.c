// Views of a tensor, which share its memory.
#include "nn/tensor.h"

/// Fills in a size of -1.
static bool complete_dims(wa_pass *pass, const wa_tensor *x, wa_dims *dims) {
  wa_dims asked = *dims;
  int64_t *open = nullptr;
  for (int axis = 0; axis < dims->rank && axis < WA_MAX_RANK && !open; axis++)
    if (dims->size[axis] == -1)
      *(open = &dims->size[axis]) = 1;
  if (!wa__check_dims(pass, "wa_nn_reshape", dims))
    return false;
  int64_t known = wa__elements(dims);
  if (open && known)
    *open = wa__elements(&x->dims) / known;
  if (wa__elements(dims) != wa__elements(&x->dims) || (open && !known))
    wa__refuse(pass, "wa_nn_reshape: %s cannot become %s", WA__DESCRIBE(x),
               wa__describe(x->type, &asked).text);
  return wa__pass_ok(pass);
}

/// Cuts each even run of the elements of `x` into new axes, if none has to span two runs.
static bool find_strides(const wa_tensor *x, wa_tensor *view) {
  struct wa__walk walk = wa__walk(&x->dims, x->strides, nullptr, nullptr);
  wa__dense_strides(&view->dims, view->strides);
  struct wa__axis *run = walk.axes;
  for (int axis = view->dims.rank - 1; axis >= 0 && walk.count; axis--) {
    int64_t size = view->dims.size[axis];
    if (size == 1)
      continue;
    run += run->size == 1;
    if (run->size % size)
      return false;
    view->strides[axis] = run->stride[0];
    run->stride[0] *= size;
    run->size /= size;
  }
  return true;
}

wa_tensor *wa_nn_reshape(wa_pass *pass, wa_tensor *x, wa_dims dims) {
  if (!wa__check(pass, __func__, x) || !complete_dims(pass, x, &dims))
    return nullptr;
  wa_tensor view = {x->data, x->type, x->device, dims, {}};
  if (find_strides(x, &view))
    return wa__view(pass, x, &view);
  wa_tensor *dense = wa_nn_cast(pass, x, x->type);
  if (dense) {
    dense->dims = dims;
    wa__dense_strides(&dims, dense->strides);
  }
  return dense;
}

wa_tensor *wa_nn_transpose(wa_pass *pass, wa_tensor *x, int axis, int other_axis) {
  if (!wa__check_axis(pass, __func__, x, &axis) || !wa__check_axis(pass, __func__, x, &other_axis))
    return nullptr;
  wa_tensor view = *x;
  view.dims.size[axis] = x->dims.size[other_axis];
  view.dims.size[other_axis] = x->dims.size[axis];
  view.strides[axis] = x->strides[other_axis];
  view.strides[other_axis] = x->strides[axis];
  return wa__view(pass, x, &view);
}

wa_tensor *wa_nn_slice(wa_pass *pass, wa_tensor *x, int axis, int64_t start, int64_t count) {
  if (!wa__check_axis(pass, __func__, x, &axis))
    return nullptr;
  if (start < 0 || count < 0 || count > x->dims.size[axis] - start)
    return wa__refuse(pass, "%s: axis %d of %s does not have %" PRId64 " items from %" PRId64,
                      __func__, axis, WA__DESCRIBE(x), count, start);
  wa_tensor view = *x;
  view.dims.size[axis] = count;
  if (wa__elements(&view.dims))
    view.data = (char *)x->data + (start * x->strides[axis] * wa__item_bytes(x->type));
  return wa__view(pass, x, &view);
}
