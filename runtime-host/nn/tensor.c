// Makes tensors, moves them to and from the host, and counts their references.
#include "nn/tensor.h"

#include "nn/arena.h"

#include <stdlib.h>

static void release_storage(struct wa__storage *storage) {
  if (--storage->references == 0) {
    wa_buffer_release(storage->buffer);
    free(storage);
  }
}

wa_tensor *wa_tensor_retain(wa_tensor *tensor) {
  if (tensor)
    ((struct wa__tensor *)tensor)->references++;
  return tensor;
}

void wa_tensor_release(wa_tensor *tensor) {
  struct wa__tensor *whole = (struct wa__tensor *)tensor;
  if (whole && --whole->references == 0) {
    release_storage(whole->storage);
    free(whole);
  }
}

static wa_tensor *make_tensor(wa_pass *pass, struct wa__storage *storage, const wa_tensor *view) {
  struct wa__tensor *whole = malloc(sizeof *whole);
  if (!wa__pass_list(pass, &pass->tensors, whole)) {
    free(whole);
    return nullptr;
  }
  *whole = (struct wa__tensor){*view, 1, storage, pass->tensors.count - 1};
  storage->references++;
  return &whole->view;
}

static int64_t count_reached(const wa_tensor *view) {
  if (wa__elements(&view->dims) == 0)
    return 0;
  int64_t count = 1;
  for (int axis = 0; axis < view->dims.rank; axis++)
    count += (view->dims.size[axis] - 1) * view->strides[axis];
  return count;
}

/// Takes `buffer` over.
static wa_tensor *make_first_tensor(wa_pass *pass, wa_buffer *buffer, uint64_t maker,
                                    const wa_tensor *view) {
  static _Atomic uint64_t storages;
  struct wa__storage *storage = malloc(sizeof *storage);
  if (storage)
    *storage = (struct wa__storage){0,
                                    buffer,
                                    maker,
                                    .serial = ++storages,
                                    .start = view->data,
                                    .count = count_reached(view),
                                    .block = pass->arena ? pass->arena->taken - 1 : 0};
  wa_tensor *tensor = storage ? make_tensor(pass, storage, view) : nullptr;
  if (tensor)
    return tensor;
  wa_buffer_release(buffer);
  free(storage);
  return wa__pass_fail(pass, -ENOMEM, "out of memory");
}

wa_tensor *wa__view(wa_pass *pass, wa_tensor *base, const wa_tensor *view) {
  return make_tensor(pass, ((struct wa__tensor *)base)->storage, view);
}

wa_tensor *wa_nn_empty(wa_pass *pass, wa_dtype type, wa_dims dims) {
  if (!wa__check_type(pass, __func__, type) || !wa__check_dims(pass, __func__, &dims))
    return nullptr;
  size_t bytes = wa__elements(&dims) * wa__item_bytes(type), offset = 0;
  bytes = bytes ? bytes : 1;
  wa_buffer *buffer =
      pass->arena ? wa__arena_take(pass, bytes, &offset) : wa__pass_buffer(pass, bytes);
  if (!buffer)
    return nullptr;
  wa_tensor view = {(char *)wa_buffer_data(buffer) + offset, type, pass->device, dims, {}};
  wa__dense_strides(&dims, view.strides);
  return make_first_tensor(pass, buffer, pass->serial, &view);
}

wa_tensor *wa_nn_wrap(wa_pass *pass, wa_dtype type, wa_dims dims, const int64_t *strides,
                      wa_buffer *buffer, size_t offset) {
  if (!wa__check_type(pass, __func__, type) || !wa__check_dims(pass, __func__, &dims))
    return nullptr;
  if (!buffer)
    return wa__refuse(pass, "%s: the buffer is NULL", __func__);
  wa_tensor view = {nullptr, type, pass->device, dims, {}};
  wa__dense_strides(&dims, view.strides);
  __int128_t last = 0;
  bool is_empty = wa__elements(&dims) == 0;
  for (int axis = 0; axis < dims.rank; axis++) {
    if (strides && strides[axis] < 0)
      return wa__refuse(pass, "%s: axis %d has a negative stride", __func__, axis);
    // A stride that reaches no second element stays that of a dense tensor.
    if (strides && dims.size[axis] > 1 && !is_empty)
      view.strides[axis] = strides[axis];
    last += (__int128_t)(dims.size[axis] - 1) * view.strides[axis];
  }
  if (offset + (is_empty ? 0 : (last + 1) * wa__item_bytes(type)) > wa_buffer_size(buffer))
    return wa__refuse(pass, "%s: %s from byte %zu runs past the end of a buffer of %zu", __func__,
                      WA__DESCRIBE(&view), offset, wa_buffer_size(buffer));
  view.data = (char *)wa_buffer_data(buffer) + offset;
  if ((uintptr_t)view.data % wa__item_bytes(type))
    return wa__refuse(pass, "%s: byte %zu is not aligned for %s", __func__, offset,
                      wa_dtype_name(type));
  return make_first_tensor(pass, wa_buffer_retain(buffer), 0, &view);
}

wa_tensor *wa_nn_upload(wa_pass *pass, wa_dtype type, wa_dims dims, const void *from) {
  if (!wa__check_type(pass, __func__, type) || !wa__check_dims(pass, __func__, &dims))
    return nullptr;
  size_t bytes = wa__elements(&dims) * wa__item_bytes(type);
  if (bytes && !from)
    return wa__refuse(pass, "%s: the source is NULL", __func__);
  wa_tensor *x = wa_nn_empty(pass, type, dims);
  if (x && bytes)
    wa_pass_append(pass, wa_op_upload(x->data, from, bytes));
  return x;
}

void wa_nn_download(wa_pass *pass, void *to, wa_tensor *x) {
  if (!wa__check(pass, __func__, x) || wa__elements(&x->dims) == 0)
    return;
  if (!to)
    wa__refuse(pass, "%s: the destination is NULL", __func__);
  wa_tensor *dense = wa__is_dense(x) ? x : wa_nn_cast(pass, x, x->type);
  if (dense)
    wa_pass_append(
        pass, wa_op_download(to, dense->data, wa__elements(&x->dims) * wa__item_bytes(x->type)));
  if (dense != x)
    wa_pass_discard(pass, dense);
}
