// Matrix products of tensors, and the Linear layers.
#include "nn/gemm.h"
#include "nn/layer.h"
#include "nn/train/rules.h"

static enum wa__gemm_type stored_type(wa_dtype type) {
  if (type == WA_I8 || type == WA_I32)
    return type == WA_I8 ? WA__GEMM_I8 : WA__GEMM_I32;
  if (type == WA_F32)
    return WA__GEMM_F32;
  return type == WA_F16 ? WA__GEMM_F16 : WA__GEMM_BF16;
}

static enum wa__gemm_type operand_type(const wa_pass *pass, wa_dtype type) {
  return type == WA_F32 && pass->allows_tf32 ? WA__GEMM_TF32 : stored_type(type);
}

/// Sees the first `axes` of `view` as one, and gives its stride. If they have no one stride, the
/// view moves to a dense copy, which is left in `copy`.
static int64_t join_axes(wa_pass *pass, wa_tensor *view, int axes, wa_tensor **copy) {
  wa_dims leading = view->dims;
  leading.rank = axes;
  struct wa__walk walk = wa__walk(&leading, view->strides, nullptr, nullptr);
  if (walk.rank == 1)
    return walk.axes[0].stride[0];
  *copy = wa_nn_empty(pass, view->type, view->dims);
  if (*copy) {
    wa__copy(pass, *copy, view);
    *view = **copy;
  }
  return view->strides[axes - 1];
}

/// `x`, whose last two axes stay, with the leading axes of the result.
static struct wa__gemm_operand batch_operand(wa_pass *pass, const wa_tensor *x, wa_dims dims,
                                             wa_tensor **copy) {
  int row = dims.rank - 2;
  dims.size[row] = x->dims.size[x->dims.rank - 2];
  dims.size[row + 1] = wa__last_size(x);
  if (!wa__check_dims(pass, "wa_nn_matmul", &dims))
    return (struct wa__gemm_operand){};
  wa_tensor view = wa__broadcast(x, &dims);
  int64_t batch = join_axes(pass, &view, row, copy);
  return (struct wa__gemm_operand){view.data, view.strides[row], view.strides[row + 1], batch};
}

wa_tensor *wa_nn_matmul(wa_pass *pass, wa_tensor *a, wa_tensor *b) {
  if (!wa__check(pass, __func__, a) || !wa__check(pass, __func__, b))
    return nullptr;
  bool of_bytes = a->type == WA_I8 && b->type == WA_I8;
  if (!of_bytes && !wa__check_pair(pass, __func__, a, b))
    return nullptr;
  wa_dtype type = of_bytes ? WA_I32 : a->type;
  wa_dims a_batch = a->dims, b_batch = b->dims, dims;
  a_batch.rank -= 2;
  b_batch.rank -= 2;
  if (a_batch.rank < 0 || b_batch.rank < 0 || wa__last_size(a) != b->dims.size[b_batch.rank] ||
      !wa__broadcast_dims(&a_batch, &b_batch, &dims))
    return wa__refuse(pass,
                      "%s: found %s and %s; want [..., m, k] and [..., k, n], whose leading axes "
                      "broadcast",
                      __func__, WA__DESCRIBE(a), WA__DESCRIBE(b));
  struct wa__gemm product = {.k = wa__last_size(a), .type = operand_type(pass, a->type)};
  product.m = dims.size[dims.rank++] = a->dims.size[a_batch.rank];
  product.n = dims.size[dims.rank++] = wa__last_size(b);
  wa_tensor *y = wa__check_dims(pass, __func__, &dims) ? wa_nn_empty(pass, type, dims) : nullptr;
  if (!y || wa__elements(&dims) == 0)
    return wa__record_matmul(pass, y, a, b);
  wa_tensor *a_copy = nullptr, *b_copy = nullptr;
  product.a = batch_operand(pass, a, dims, &a_copy);
  product.b = batch_operand(pass, b, dims, &b_copy);
  product.output = stored_type(type);
  product.c = y->data;
  product.pass = pass;
  product.c_row = product.n;
  product.c_batch = product.m * product.n;
  product.batch = wa__elements(&dims) / product.c_batch;
  if (wa__pass_ok(pass))
    wa_pass_append(pass, wa__gemm(pass->device, &product));
  wa_pass_discard(pass, a_copy);
  wa_pass_discard(pass, b_copy);
  return wa__record_matmul(pass, y, a, b);
}

/// Has the product do what it can of `after`, for a result `y` whose type it may change.
static void fuse(struct wa__gemm *product, const wa_layer *layer, struct wa__after *after,
                 wa_tensor *y) {
  static const enum wa__gemm_activation fused[WA_TANH + 1] = {
      [WA_RELU] = WA__GEMM_RELU, [WA_GELU_TANH] = WA__GEMM_GELU, [WA_SILU] = WA__GEMM_SILU};
  product->bias = layer->bias ? layer->bias->data : nullptr;
  product->activation = fused[after->activation];
  if (after->activation != WA_IDENTITY && product->activation == WA__GEMM_IDENTITY)
    return;
  after->activation = WA_IDENTITY;
  if (after->widens) {
    if (layer->bias && !layer->wide_bias)
      return;
    product->bias = layer->bias ? layer->wide_bias->data : nullptr;
    y->type = WA_F32;
    after->widens = false;
  }
  const wa_tensor *addend = after->addend;
  if (addend && addend->type == y->type && wa__same_dims(&addend->dims, &y->dims) &&
      wa__is_dense(addend)) {
    product->addend = addend->data;
    after->addend = nullptr;
  }
}

static wa_tensor *multiply(wa_pass *pass, const wa_layer *layer, const wa_tensor *x,
                           struct wa__after *after) {
  const wa_tensor *weight = layer->weight;
  const char *who = layer->scales ? "Int4Linear" : "Linear";
  if (!wa__check(pass, who, weight))
    return nullptr;
  struct wa__gemm product = {.n = weight->dims.size[0],
                             .k = weight->dims.size[1],
                             .type = operand_type(pass, layer->type),
                             .b = {weight->data, weight->strides[1], weight->strides[0], 0},
                             .c_row = weight->dims.size[0],
                             .pass = pass};
  if (layer->scales) {
    product.type = WA__GEMM_I4;
    product.k *= 2;
    product.scales = layer->scales->data;
    product.group = product.k / layer->scales->dims.size[1];
  }
  if (x->type != layer->type || x->dims.rank == 0 || wa__last_size(x) != product.k)
    return wa__refuse(pass, "%s: the input is %s; want %s [..., %" PRId64 "]", who, WA__DESCRIBE(x),
                      wa_dtype_name(layer->type), product.k);
  wa_tensor result = *x;
  result.dims.size[x->dims.rank - 1] = product.n;
  fuse(&product, layer, after, &result);
  wa_tensor *y = wa_nn_empty(pass, result.type, result.dims);
  if (!y || wa__elements(&y->dims) == 0)
    return y;
  wa_tensor rows = *x, *copy = nullptr;
  int64_t row_step = join_axes(pass, &rows, x->dims.rank - 1, &copy);
  product.m = wa__elements(&y->dims) / product.n;
  product.a = (struct wa__gemm_operand){rows.data, product.m > 1 ? row_step : product.k,
                                        wa__last_stride(&rows), 0};
  product.c = y->data;
  product.output = stored_type(y->type);
  if (wa__pass_ok(pass))
    wa_pass_append(pass, wa__gemm(pass->device, &product));
  wa_pass_discard(pass, copy);
  return y;
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x,
                          struct wa__after *after) {
  if (!wa__is_tracked(pass, x) && !wa__is_tracked(pass, layer->weight) &&
      !wa__is_tracked(pass, layer->bias) && !wa__is_tracked(pass, after->addend))
    return multiply(pass, layer, x, after);
  // Only ReLU's slope can be read from its result, and only before anything is added to that.
  if (after->activation == WA_IDENTITY) {
    wa_tensor *addend = after->addend;
    wa_tensor *y = multiply(pass, layer, x, after);
    return wa__record_linear(pass, y, layer, x, false, after->addend ? nullptr : addend);
  }
  bool rectifies = after->activation == WA_RELU;
  if (rectifies)
    after->activation = WA_IDENTITY;
  struct wa__after fused = {.activation = rectifies ? WA_RELU : WA_IDENTITY};
  return wa__record_linear(pass, multiply(pass, layer, x, &fused), layer, x, rectifies, nullptr);
}

static wa_layer *make_linear(wa_pass *pass, const char *who, wa_layer *model, wa_tensor *bias) {
  int64_t outputs = model->weight->dims.size[0];
  model->forward = forward;
  if (bias)
    model->bias = wa__parameter(pass, who, "bias", bias, outputs, model->type);
  if (bias && bias->type == WA_F32)
    model->wide_bias = wa__parameter(pass, who, "bias", bias, outputs, WA_F32);
  return wa__make_layer(pass, who, model, nullptr, 0);
}

wa_layer *wa_linear(wa_pass *pass, wa_tensor *weight, wa_tensor *bias) {
  if (!wa__check_real(pass, __func__, weight))
    return nullptr;
  if (weight->dims.rank != 2)
    return wa__refuse(pass, "%s: the weight is %s; want [out, in]", __func__, WA__DESCRIBE(weight));
  return make_linear(pass, __func__, &(wa_layer){.weight = weight, .type = weight->type}, bias);
}

wa_layer *wa_int4_linear(wa_pass *pass, wa_tensor *nibbles, wa_tensor *scales, wa_tensor *bias) {
  if (!wa__check_int4(pass, __func__, &nibbles, &scales))
    return nullptr;
  return make_linear(pass, __func__,
                     &(wa_layer){.weight = nibbles, .scales = scales, .type = WA_F16}, bias);
}
