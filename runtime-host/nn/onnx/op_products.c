// Matrix products. A bias, an activation and a residual that follow go into the product's kernel.
#include "nn/gemm.h"
#include "run.h"

static wa_tensor *fold_product(struct run *run, wa_dtype type, const wa_tensor *a,
                               const wa_tensor *b) {
  wa_dims a_batch = a->dims, b_batch = b->dims, dims;
  a_batch.rank -= 2;
  b_batch.rank -= 2;
  REQUIRE(wa__broadcast_dims(&a_batch, &b_batch, &dims), "%s and %s do not broadcast",
          WA__DESCRIBE(a), WA__DESCRIBE(b));
  push_size(run, &dims, a->dims.size[a_batch.rank]);
  push_size(run, &dims, wa__last_size(b));
  wa_tensor *y = fresh(run, type, dims);
  struct axes outer = {.dims = dims};
  struct axes inner = {
      WA_DIMS(wa__last_size(a)), {wa__last_stride(a)}, {b->strides[b_batch.rank]}, {}};
  memcpy(outer.a, wa__broadcast(a, &dims).strides, sizeof outer.a);
  memcpy(outer.b, wa__broadcast(b, &dims).strides, sizeof outer.b);
  outer.a[dims.rank - 1] = outer.b[dims.rank - 2] = 0;
  wa__onnx_fold_into(run, y, FOLD_SUM, a, b, &outer, &inner);
  return y;
}

static void check_inner_sizes(struct run *run, const wa_tensor *a, const wa_tensor *b) {
  check_same_type(run, a, b);
  REQUIRE(a->dims.rank && b->dims.rank &&
              wa__last_size(a) == b->dims.size[b->dims.rank > 1 ? b->dims.rank - 2 : 0],
          "%s cannot be multiplied by %s", WA__DESCRIBE(a), WA__DESCRIBE(b));
}

wa_tensor *wa__onnx_product(struct run *run, wa_tensor *a, wa_tensor *b) {
  check_inner_sizes(run, a, b);
  bool is_row = a->dims.rank == 1, is_column = b->dims.rank == 1;
  a = is_row ? reshape(run, a, WA_DIMS(1, a->dims.size[0])) : a;
  b = is_column ? reshape(run, b, WA_DIMS(b->dims.size[0], 1)) : b;
  wa_tensor *y = wa__is_real(a->type) ? wa__onnx_checked(run, wa_nn_matmul(run->pass, a, b))
                                      : fold_product(run, a->type, a, b);
  wa_dims dims = y->dims;
  if (is_row)
    dims.size[dims.rank - 2] = dims.size[dims.rank - 1];
  dims.rank -= is_row + is_column;
  wa_tensor *result = reshape(run, y, dims);
  wa_pass_discard(run->pass, y);
  return result;
}

static bool is_bias(const wa_tensor *x, const wa_tensor *b) {
  return x && x->type == b->type && wa__same_dims(&x->dims, &WA_DIMS(wa__last_size(b))) &&
         wa__is_dense(x);
}

static bool is_linear(const wa_tensor *a, const wa_tensor *b) {
  return wa__is_real(a->type) && b->dims.rank == 2 && wa__elements(&a->dims) &&
         wa__elements(&b->dims);
}

/// `b` is a matrix, and `bias` is NULL or a row.
static void give_linear(struct run *run, wa_tensor *a, const wa_tensor *b, const wa_tensor *bias) {
  check_inner_sizes(run, a, b);
  wa_dims dims = a->dims;
  enum wa__gemm_type type = a->type == WA_F32   ? WA__GEMM_F32
                            : a->type == WA_F16 ? WA__GEMM_F16
                                                : WA__GEMM_BF16;
  struct wa__gemm gemm = {.n = wa__last_size(b),
                          .k = wa__last_size(a),
                          .type = type,
                          .output = type,
                          .b = {b->data, b->strides[0], b->strides[1], 0},
                          .pass = run->pass};
  gemm.m = wa__elements(&dims) / gemm.k;
  gemm.c_row = dims.size[dims.rank - 1] = gemm.n;
  a = reshape(run, a, WA_DIMS(gemm.m, gemm.k));
  gemm.a = (struct wa__gemm_operand){a->data, a->strides[0], a->strides[1], 0};
  wa_tensor *y = fresh(run, a->type, dims);
  gemm.c = y->data;

  struct node *last = run->node, *next;
  if (!bias && is_bias(wa__onnx_addend(last, &next), b)) {
    bias = wa__onnx_addend(last, &next);
    last = absorb(next);
  }
  gemm.bias = bias ? bias->data : nullptr;
  static const enum wa__gemm_activation fused[] = {
      [WA_RELU] = WA__GEMM_RELU, [WA_GELU_TANH] = WA__GEMM_GELU, [WA_SILU] = WA__GEMM_SILU};
  gemm.activation =
      fused[absorb_activation(&last, 1U << WA_RELU | 1U << WA_GELU_TANH | 1U << WA_SILU)];
  const wa_tensor *addend = wa__onnx_addend(last, &next);
  if (addend && addend->type == y->type && wa__same_dims(&addend->dims, &dims) &&
      wa__is_dense(addend)) {
    gemm.addend = addend->data;
    last = absorb(next);
  }
  wa_pass_append(run->pass, wa__gemm(run->pass->device, &gemm));
  wa__onnx_give(run, last, 0, y, y);
}

static void matmul(struct run *run) {
  wa_tensor *a = input(run, 0), *b = input(run, 1);
  if (is_linear(a, b))
    give_linear(run, a, b, nullptr);
  else
    give(run, 0, wa__onnx_product(run, a, b));
}

static wa_tensor *matrix(struct run *run, size_t index, const char *flag) {
  wa_tensor *x = input(run, index);
  REQUIRE(x->dims.rank == 2, "%s is not a matrix", WA__DESCRIBE(x));
  return int_attribute(run, flag, 0) ? wa__onnx_checked(run, wa_nn_transpose(run->pass, x, 0, 1))
                                     : x;
}

static void general_product(struct run *run) {
  wa_tensor *a = matrix(run, 0, "transA"), *b = matrix(run, 1, "transB");
  float alpha = real_attribute(run, "alpha", 1), beta = real_attribute(run, "beta", 1);
  wa_tensor *c = beta != 0 ? optional(run, 2) : nullptr;
  check_same_type(run, a, c);
  if (is_linear(a, b) && alpha == 1 && (!c || (beta == 1 && is_bias(c, b)))) {
    give_linear(run, a, b, c);
    return;
  }
  wa_tensor *sums = wa__onnx_product(run, widen(run, a), widen(run, b)),
            *y = fresh(run, a->type, sums->dims);
  bool is_plain = alpha == 1 && (!c || beta == 1); // and so exact for integers
  wa__onnx_map_into(run, y,
                    (struct formula){is_plain ? DO_ADD : DO_AFFINE, sums, c, .alpha = alpha,
                                     .beta = c ? beta : 0});
  give(run, 0, y);
}

static void integer_matmul(struct run *run) {
  wa_tensor *operands[2];
  for (size_t i = 0; i < 2; i++) {
    wa_tensor *zero = optional(run, i + 2);
    if (i == 0 && zero && zero->dims.rank == 1) // One for each row.
      zero = reshape(run, zero, WA_DIMS(zero->dims.size[0], 1));
    operands[i] = fresh(run, WA_I32, input(run, i)->dims);
    if (zero && wa__elements(&zero->dims) == 1)
      zero = reshape(run, zero, (wa_dims){});
    wa__onnx_map_into(run, operands[i],
                      (struct formula){.how = DO_SUBTRACT, .a = input(run, i), .b = zero});
  }
  give(run, 0, wa__onnx_product(run, operands[0], operands[1]));
}

const struct operator_row wa__onnx_products[] = {
    {{"Gemm", 1, 2, 3, 1, "alpha:float beta:float transA:int transB:int broadcast:int<7"},
     general_product,
     0},
    {{"MatMul", 1, 2, 2, 1, ""}, matmul, 0},
    {{"MatMulInteger", 10, 2, 4, 1, ""}, integer_matmul, 0},
    {},
};
