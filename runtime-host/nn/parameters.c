// Checks the tensors that layers keep, and puts them in the form that the kernels need.
#include "nn/layer.h"
#include "nn/train/tape.h"

static bool serves(const wa_tensor *x, wa_dtype type) {
  return x->type == type && wa__is_dense(x) && (uintptr_t)x->data % WA__VECTOR_BYTES == 0;
}

static wa_tensor *packed(wa_pass *pass, wa_tensor *x, wa_dtype type) {
  return serves(x, type) ? x : wa_nn_cast(pass, x, type);
}

wa_tensor *wa__parameter(wa_pass *pass, const char *who, const char *name, wa_tensor *x,
                         int64_t size, wa_dtype type) {
  if (!wa__check_real(pass, who, x))
    return nullptr;
  if (!wa__same_dims(&x->dims, &WA_DIMS(size)))
    return wa__refuse(pass, "%s: the %s is %s; want [%" PRId64 "]", who, name, WA__DESCRIBE(x),
                      size);
  if (wa__is_variable(x) && !serves(x, type) && !wa__is_tracking(pass))
    return wa__refuse(
        pass,
        "%s: the %s is a variable, %s, and a copy would not follow it; want it dense, "
        "aligned to 16 bytes and %s",
        who, name, WA__DESCRIBE(x), wa_dtype_name(type));
  return packed(pass, x, type);
}

bool wa__check_int4(wa_pass *pass, const char *who, wa_tensor **nibbles, wa_tensor **scales) {
  if (!wa__check(pass, who, *nibbles) || !wa__check(pass, who, *scales))
    return false;
  const wa_dims *bytes = &(*nibbles)->dims, *groups = &(*scales)->dims;
  if ((*nibbles)->type != WA_U8 || (*scales)->type != WA_F16 || bytes->rank != 2 ||
      groups->rank != 2 || bytes->size[0] != groups->size[0] || bytes->size[1] == 0 ||
      groups->size[1] == 0 || bytes->size[1] % (groups->size[1] * 16)) {
    wa__refuse(pass,
               "%s: the nibbles are %s and the scales %s; want uint8 [rows, columns / 2] and f16 "
               "[rows, columns / group], where the group is a multiple of 32",
               who, WA__DESCRIBE(*nibbles), WA__DESCRIBE(*scales));
    return false;
  }
  *nibbles = packed(pass, *nibbles, WA_U8);
  *scales = packed(pass, *scales, WA_F16);
  return wa__pass_ok(pass);
}
