// Arithmetic on shapes and strides, and the checks of operands.
#include "nn/tensor.h"

#include <stdio.h>
#include <string.h>

int64_t wa__elements(const wa_dims *dims) {
  int64_t count = 1;
  for (int axis = 0; axis < dims->rank; axis++)
    count *= dims->size[axis];
  return count;
}

bool wa__same_dims(const wa_dims *a, const wa_dims *b) {
  return a->rank == b->rank && memcmp(a->size, b->size, a->rank * sizeof *a->size) == 0;
}

void wa__dense_strides(const wa_dims *dims, int64_t *strides) {
  int64_t stride = 1;
  for (int axis = dims->rank - 1; axis >= 0; stride *= dims->size[axis--])
    strides[axis] = stride;
}

bool wa__is_dense(const wa_tensor *x) {
  struct wa__walk walk = wa__walk(&x->dims, x->strides, nullptr, nullptr);
  return walk.count <= 1 || (walk.rank == 1 && walk.axes[0].stride[0] == 1);
}

struct wa__description wa__describe(wa_dtype type, const wa_dims *dims) {
  struct wa__description description;
  char *end = description.text + sprintf(description.text, "%s [", wa_dtype_name(type));
  for (int axis = 0; axis < dims->rank; axis++)
    end += sprintf(end, "%s%" PRId64, axis ? ", " : "", dims->size[axis]);
  sprintf(end, "]");
  return description;
}

bool wa__check_type(wa_pass *pass, const char *who, wa_dtype type) {
  if (!wa_dtype_name(type))
    wa__refuse(pass, "%s: %d is not a wa_dtype", who, type);
  else if (!wa__is_real(type) && type != WA_I8 && type != WA_U8 && type != WA_I32 && type != WA_I64)
    wa__pass_fail(pass, -ENOTSUP, "%s: a tensor cannot have the type %s", who, wa_dtype_name(type));
  return wa__pass_ok(pass);
}

// A size of 0 counts as 1, so that no product of sizes can overflow.
bool wa__check_dims(wa_pass *pass, const char *who, const wa_dims *dims) {
  if (dims->rank < 0 || dims->rank > WA_MAX_RANK)
    wa__refuse(pass, "%s: the rank is %d; want 0 to %d", who, dims->rank, WA_MAX_RANK);
  int64_t room = (int64_t)1 << 40;
  for (int axis = 0; wa__pass_ok(pass) && axis < dims->rank; axis++) {
    int64_t size = dims->size[axis];
    if (size < 0)
      wa__refuse(pass, "%s: axis %d has the size %" PRId64, who, axis, size);
    else if (size > room)
      wa__pass_fail(pass, -EFBIG, "%s: the tensor would have more than 2^40 elements", who);
    else if (size)
      room /= size;
  }
  return wa__pass_ok(pass);
}

bool wa__check(wa_pass *pass, const char *who, const wa_tensor *x) {
  if (!wa__pass_ok(pass))
    return false;
  if (x && x->device == pass->device)
    return true;
  if (x)
    wa__refuse(pass, "%s: %s is on device %d, but the pass is for device %d", who, WA__DESCRIBE(x),
               x->device, pass->device);
  else
    wa__refuse(pass, "%s: a tensor is NULL", who);
  return false;
}

bool wa__check_real(wa_pass *pass, const char *who, const wa_tensor *x) {
  if (wa__check(pass, who, x) && !wa__is_real(x->type))
    wa__refuse(pass, "%s: found %s; want f32, f16 or bf16", who, WA__DESCRIBE(x));
  return wa__pass_ok(pass);
}

bool wa__check_pair(wa_pass *pass, const char *who, const wa_tensor *a, const wa_tensor *b) {
  if (wa__check_real(pass, who, a) && wa__check_real(pass, who, b) && a->type != b->type)
    wa__refuse(pass, "%s: %s and %s differ in type; convert one with wa_nn_cast()", who,
               WA__DESCRIBE(a), WA__DESCRIBE(b));
  return wa__pass_ok(pass);
}

bool wa__check_axis(wa_pass *pass, const char *who, const wa_tensor *x, int *axis) {
  if (!wa__check(pass, who, x))
    return false;
  if (*axis < -x->dims.rank || *axis >= x->dims.rank)
    wa__refuse(pass, "%s: %s has no axis %d", who, WA__DESCRIBE(x), *axis);
  else if (*axis < 0)
    *axis += x->dims.rank;
  return wa__pass_ok(pass);
}

bool wa__broadcast_dims(const wa_dims *a, const wa_dims *b, wa_dims *both) {
  const wa_dims *shorter = a->rank < b->rank ? a : b;
  *both = shorter == a ? *b : *a;
  int64_t *sizes = both->size + (both->rank - shorter->rank);
  for (int axis = 0; axis < shorter->rank; axis++) {
    if (sizes[axis] == 1)
      sizes[axis] = shorter->size[axis];
    else if (shorter->size[axis] != 1 && shorter->size[axis] != sizes[axis])
      return false;
  }
  return true;
}

wa_tensor wa__broadcast(const wa_tensor *x, const wa_dims *dims) {
  wa_tensor view = {x->data, x->type, x->device, *dims, {}};
  for (int axis = 0; axis < x->dims.rank; axis++)
    if (x->dims.size[axis] != 1)
      view.strides[axis + dims->rank - x->dims.rank] = x->strides[axis];
  return view;
}

struct wa__walk wa__walk(const wa_dims *dims, const int64_t *first, const int64_t *second,
                         const int64_t *third) {
  const int64_t *strides[WA__OPERANDS] = {first, second, third};
  struct wa__walk walk = {.count = wa__elements(dims)};
  for (int axis = dims->rank - 1; axis >= 0; axis--) {
    struct wa__axis outer = {.size = dims->size[axis]};
    struct wa__axis *inner = &walk.axes[walk.rank ? walk.rank - 1 : 0];
    bool joins = walk.rank > 0;
    for (int i = 0; i < WA__OPERANDS; i++) {
      outer.stride[i] = strides[i] ? strides[i][axis] : 0;
      joins &= outer.stride[i] == inner->stride[i] * inner->size;
    }
    if (joins)
      inner->size *= outer.size;
    else if (outer.size != 1)
      walk.axes[walk.rank++] = outer;
  }
  if (walk.rank == 0)
    walk.axes[walk.rank++].size = 1;
  return walk;
}

bool wa__walks_vectors(const struct wa__walk *walk, int operand, int first_axis, const void *data,
                       wa_dtype type) {
  uint64_t offsets = (uintptr_t)data;
  for (int axis = first_axis; axis < walk->rank; axis++)
    offsets |= walk->axes[axis].stride[operand] * wa__item_bytes(type);
  return offsets % WA__VECTOR_BYTES == 0;
}
