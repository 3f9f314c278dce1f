// Operators that make each element from the same element of their inputs.
#include "run.h"

static void give_formula(struct run *run, enum wa__formula how, double alpha, double beta) {
  const wa_tensor *x = input(run, 0);
  give(run, 0,
       wa__onnx_map(run, how == DO_IS_INFINITE ? WA_BOOL : x->type,
                    (struct formula){.how = how, .a = x, .alpha = alpha, .beta = beta}));
}

static void plain(struct run *run) {
  if (run->node->row->how != DO_POWER)
    check_same_type(run, input(run, 0), optional(run, 1));
  give(run, 0, apply(run, run->node->row->how, input(run, 0), optional(run, 1)));
}

/// One whose result is read has `node->activation`, and does not come here.
static void activation(struct run *) {}

static void swish(struct run *run) {
  wa_tensor *x = input(run, 0), *alpha = scalar(run, WA_F64, real_attribute(run, "alpha", 1));
  wa_tensor *gate = wa__onnx_activate(run, WA_SIGMOID, apply(run, DO_MULTIPLY, x, alpha));
  give(run, 0, apply(run, DO_MULTIPLY, x, gate));
}

static void with_alpha(struct run *run, enum wa__formula how, float alpha, float beta) {
  give_formula(run, how, real_attribute(run, "alpha", alpha), beta);
}

static void elu(struct run *run) { with_alpha(run, run->node->row->how, 1, 1); }
static void leaky_relu(struct run *run) { with_alpha(run, DO_LEAKY_RELU, 0.01F, 0); }
static void selu(struct run *run) {
  with_alpha(run, DO_SELU, 1.67326324F, real_attribute(run, "gamma", 1.05070099F));
}
static void hard_sigmoid(struct run *run) {
  with_alpha(run, DO_HARD_SIGMOID, 0.2F, real_attribute(run, "beta", 0.5F));
}
static void shrink(struct run *run) {
  give_formula(run, DO_SHRINK, real_attribute(run, "lambd", 0.5F), real_attribute(run, "bias", 0));
}
static void is_infinite(struct run *run) {
  give_formula(run, DO_IS_INFINITE, int_attribute(run, "detect_positive", 1) != 0,
               int_attribute(run, "detect_negative", 1) != 0);
}

static void variant(struct run *run) {
  enum wa__formula how = run->node->row->how;
  check_same_type(run, input(run, 0), input(run, 1));
  REQUIRE(how == DO_MOD || wa__onnx_attribute(run->node, "direction"), "it has no direction");
  REQUIRE(int_attribute(run, "fmod", 0) || !wa__is_floating(input(run, 0)->type),
          "it needs integers");
  REQUIRE(how == DO_MOD || wa__onnx_limit(input(run, 0)->type, false).real == 0,
          "it needs unsigned integers");
  how = int_attribute(run, "fmod", 0)             ? DO_FMOD
        : attribute_is(run, "direction", "RIGHT") ? DO_SHIFT_RIGHT
                                                  : how;
  give(run, 0, apply(run, how, input(run, 0), input(run, 1)));
}

/// Mean's formula is DO_DIVIDE.
static void variadic(struct run *run) {
  enum wa__formula how = run->node->row->how;
  size_t count = run->node->proto->n_input;
  bool has_partial_sums = how == DO_DIVIDE || (how == DO_ADD && count > 2);
  wa_tensor *first = input(run, 0), *y = has_partial_sums ? widen(run, first) : first;
  for (size_t i = 1; i < count; i++) {
    check_same_type(run, first, input(run, i));
    y = apply(run, how == DO_DIVIDE ? DO_ADD : how, y, input(run, i));
  }
  if (how == DO_DIVIDE)
    y = apply(run, how, y, scalar(run, WA_F64, (double)count));
  give(run, 0, cast(run, y, first->type));
}

static wa_tensor *bound(struct run *run, const char *name, size_t index, wa_dtype type) {
  if (optional(run, index))
    return reshape(run, input(run, index), (wa_dims){});
  if (run->model->opset < 11)
    return scalar(run, type, real_attribute(run, name, index == 1 ? -__FLT_MAX__ : __FLT_MAX__));
  return wa__onnx_scalar(run, type, wa__onnx_limit(type, index == 2));
}

static void clip(struct run *run) {
  wa_tensor *x = input(run, 0);
  struct formula formula = {DO_CLIP, x, bound(run, "min", 1, x->type),
                            .c = bound(run, "max", 2, x->type)};
  check_same_type(run, x, formula.b);
  check_same_type(run, x, formula.c);
  give(run, 0, wa__onnx_map(run, x->type, formula));
}

static void where(struct run *run) {
  check_same_type(run, input(run, 1), input(run, 2));
  give(run, 0, choose(run, input(run, 0), input(run, 1), input(run, 2)));
}

static void convert(struct run *run) {
  const wa_tensor *like = optional(run, 1);
  if (!like)
    required_int(run, "to");
  give(run, 0, cast(run, input(run, 0), like ? like->type : type_attribute(run, "to", WA_F32)));
}

static void dropout(struct run *run) {
  wa_tensor *x = input(run, 0);
  give(run, 0, x);
  if (wants(run, 1)) {
    wa_tensor *mask = fresh(run, run->model->opset < 10 ? x->type : WA_BOOL, x->dims);
    copy_into(run, mask, scalar(run, mask->type, 1));
    give(run, 1, mask);
  }
}

/// A scale or a zero point: one for all, or one for each index of the axis.
static wa_tensor *quantization_parameter(struct run *run, size_t index) {
  wa_tensor *x = optional(run, index);
  if (!x || wa__elements(&x->dims) == 1)
    return x ? reshape(run, x, (wa_dims){}) : scalar(run, WA_U8, 0);
  const wa_dims *dims = &input(run, 0)->dims;
  int axis = axis_of(run, int_attribute(run, "axis", 1), dims->rank);
  return reshape(run, x, along(dims->rank, axis, dims->size[axis]));
}

static void quantize(struct run *run) {
  struct formula formula = {run->node->row->how, input(run, 0), quantization_parameter(run, 1),
                            .c = quantization_parameter(run, 2)};
  wa_dtype type = formula.how == DO_QUANTIZE ? formula.c->type : formula.b->type;
  if (int_attribute(run, "output_dtype", 0))
    type = type_attribute(run, "output_dtype", type);
  formula.alpha = wa__onnx_limit(type, false).real;
  formula.beta = wa__onnx_limit(type, true).real;
  give(run, 0, wa__onnx_map(run, type, formula));
}

static void quantize_dynamically(struct run *run) {
  wa_tensor *x = input(run, 0), *zero = scalar(run, x->type, 0), *ends[2];
  for (int i = 0; i < 2; i++)
    ends[i] = apply(run, i ? DO_MAX : DO_MIN,
                    reshape(run,
                            wa__onnx_reduce(run, i ? FOLD_MAX : FOLD_MIN,
                                            reshape(run, x, WA_DIMS(wa__elements(&x->dims))), 1),
                            (wa_dims){}),
                    zero);
  wa_tensor *range = apply(run, DO_SUBTRACT, ends[1], ends[0]);
  wa_tensor *scale = choose(run, apply(run, DO_EQUAL, range, zero), scalar(run, x->type, 1),
                            apply(run, DO_DIVIDE, range, scalar(run, x->type, 255)));
  struct formula formula = {DO_QUANTIZE, apply(run, DO_NEGATE, ends[0], nullptr), scale, zero,
                            .beta = 255};
  wa_tensor *point = wa__onnx_map(run, WA_U8, formula);
  formula.a = x;
  formula.c = point;
  give(run, 0, wa__onnx_map(run, WA_U8, formula));
  give(run, 1, scale);
  give(run, 2, point);
}

#define UNARY(name, since, how) {{name, since, 1, 1, 1, ""}, plain, how}
#define BINARY(name, since, how) {{name, since, 2, 2, 1, ""}, plain, how}
#define VARIADIC(name, how) {{name, 1, 1, WA__ANY_NUMBER, 1, ""}, variadic, how}

const struct operator_row wa__onnx_math[] = {
    UNARY("Abs", 1, DO_ABS),
    UNARY("Acos", 7, DO_ACOS),
    UNARY("Acosh", 9, DO_ACOSH),
    UNARY("Asin", 7, DO_ASIN),
    UNARY("Asinh", 9, DO_ASINH),
    UNARY("Atan", 7, DO_ATAN),
    UNARY("Atanh", 9, DO_ATANH),
    UNARY("BitwiseNot", 18, DO_INVERT),
    UNARY("Ceil", 1, DO_CEIL),
    UNARY("Cos", 7, DO_COS),
    UNARY("Cosh", 9, DO_COSH),
    UNARY("Erf", 9, DO_ERF),
    UNARY("Exp", 1, DO_EXP),
    UNARY("Floor", 1, DO_FLOOR),
    UNARY("HardSwish", 14, DO_HARD_SWISH),
    UNARY("IsNaN", 9, DO_IS_NAN),
    UNARY("Log", 1, DO_LOG),
    UNARY("Mish", 18, DO_MISH),
    UNARY("Neg", 1, DO_NEGATE),
    UNARY("Not", 1, DO_NOT),
    UNARY("Reciprocal", 1, DO_RECIPROCAL),
    UNARY("Round", 11, DO_ROUND),
    UNARY("Sign", 9, DO_SIGN),
    UNARY("Sin", 7, DO_SIN),
    UNARY("Sinh", 9, DO_SINH),
    UNARY("Softplus", 1, DO_SOFTPLUS),
    UNARY("Softsign", 1, DO_SOFTSIGN),
    UNARY("Sqrt", 1, DO_SQRT),
    UNARY("Tan", 7, DO_TAN),
    BINARY("Add", 1, DO_ADD),
    BINARY("And", 1, DO_AND),
    BINARY("BitwiseAnd", 18, DO_AND),
    BINARY("BitwiseOr", 18, DO_OR),
    BINARY("BitwiseXor", 18, DO_XOR),
    BINARY("Div", 1, DO_DIVIDE),
    BINARY("Equal", 1, DO_EQUAL),
    BINARY("Greater", 1, DO_GREATER),
    BINARY("GreaterOrEqual", 12, DO_GREATER_EQUAL),
    BINARY("Less", 1, DO_LESS),
    BINARY("LessOrEqual", 12, DO_LESS_EQUAL),
    BINARY("Mul", 1, DO_MULTIPLY),
    BINARY("Or", 1, DO_OR),
    BINARY("Pow", 1, DO_POWER),
    BINARY("PRelu", 7, DO_PRELU),
    BINARY("Sub", 1, DO_SUBTRACT),
    BINARY("Xor", 1, DO_XOR),
    VARIADIC("Max", DO_MAX),
    VARIADIC("Mean", DO_DIVIDE),
    VARIADIC("Min", DO_MIN),
    VARIADIC("Sum", DO_ADD),
    {{"BitShift", 11, 2, 2, 1, "direction:string=LEFT|RIGHT"}, variant, DO_SHIFT_LEFT},
    {{"Cast", 6, 1, 1, 1, "to:type saturate:int>18 round_mode:string>23"}, convert, 0},
    {{"CastLike", 15, 2, 2, 1, "saturate:int>18 round_mode:string>23"}, convert, 0},
    {{"Celu", 12, 1, 1, 1, "alpha:float"}, elu, DO_CELU},
    {{"Clip", 6, 1, 3, 1, "min:float<11 max:float<11"}, clip, 0},
    {{"DequantizeLinear", 10, 2, 3, 1, "axis:int block_size:int=0>20 output_dtype:type>22"},
     quantize,
     DO_DEQUANTIZE},
    {{"Dropout", 7, 1, 2, 2, "ratio:float<12 seed:int>11"}, dropout, 0},
    {{"DynamicQuantizeLinear", 11, 1, 1, 3, ""}, quantize_dynamically, 0},
    {{"Elu", 1, 1, 1, 1, "alpha:float"}, elu, DO_SELU},
    {{"Gelu", 20, 1, 1, 1, "approximate:string=none|tanh"}, activation, 0},
    {{"HardSigmoid", 1, 1, 1, 1, "alpha:float beta:float"}, hard_sigmoid, 0},
    {{"IsInf", 10, 1, 1, 1, "detect_negative:int detect_positive:int"}, is_infinite, 0},
    {{"LeakyRelu", 1, 1, 1, 1, "alpha:float"}, leaky_relu, 0},
    {{"Mod", 10, 2, 2, 1, "fmod:int=0|1"}, variant, DO_MOD},
    {{"QuantizeLinear", 10, 2, 3, 1,
      "axis:int saturate:int>18 block_size:int=0>20 output_dtype:type>20"},
     quantize,
     DO_QUANTIZE},
    {{"Relu", 1, 1, 1, 1, ""}, activation, 0},
    {{"Selu", 6, 1, 1, 1, "alpha:float gamma:float"}, selu, 0},
    {{"Shrink", 9, 1, 1, 1, "bias:float lambd:float"}, shrink, 0},
    {{"Sigmoid", 1, 1, 1, 1, ""}, activation, 0},
    {{"Swish", 24, 1, 1, 1, "alpha:float"}, swish, 0},
    {{"Tanh", 1, 1, 1, 1, ""}, activation, 0},
    {{"ThresholdedRelu", 10, 1, 1, 1, "alpha:float"}, elu, DO_THRESHOLD},
    {{"Where", 9, 3, 3, 1, ""}, where, 0},
    {},
};
