// Operators that work along axes: reductions, running sums and the softmax family.
#include "run.h"

enum { L1 = FOLD_RUNNING_SUM + 1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

static void give_reduced(struct run *run, wa_tensor *y, unsigned axes) {
  wa_dims dims = {};
  for (int axis = 0; axis < y->dims.rank; axis++)
    if (int_attribute(run, "keepdims", 1) || !(axes >> axis & 1))
      push_size(run, &dims, y->dims.size[axis]);
  give(run, 0, reshape(run, y, dims));
}

/// The logarithm of the sum of exp(x - *peak).
static wa_tensor *log_sum_below_peak(struct run *run, wa_tensor *x, unsigned axes,
                                     wa_tensor **peak) {
  *peak = wa__onnx_reduce(run, FOLD_MAX, x, axes);
  struct formula infinite = {DO_IS_INFINITE, *peak, .alpha = 1, .beta = 1};
  *peak = choose(run, wa__onnx_map(run, WA_BOOL, infinite), scalar(run, x->type, 0), *peak);
  wa_tensor *powers = apply(run, DO_EXP, apply(run, DO_SUBTRACT, x, *peak), nullptr);
  return apply(run, DO_LOG, wa__onnx_reduce(run, FOLD_SUM, powers, axes), nullptr);
}

wa_tensor *wa__onnx_log_softmax(struct run *run, wa_tensor *x, int axis) {
  wa_tensor *wide = widen(run, x), *peak, *log = log_sum_below_peak(run, wide, 1U << axis, &peak);
  return cast(run, apply(run, DO_SUBTRACT, apply(run, DO_SUBTRACT, wide, peak), log), x->type);
}

wa_tensor *wa__onnx_softmax(struct run *run, wa_tensor *x, int axis) {
  return wa__is_real(x->type) ? wa__onnx_checked(run, wa_nn_softmax(run->pass, x, axis))
                              : apply(run, DO_EXP, wa__onnx_log_softmax(run, x, axis), nullptr);
}

static void reduce(struct run *run) {
  wa_tensor *x = input(run, 0), *y;
  struct list axes = integers(run, "axes", 1);
  unsigned bits = axes.count || int_attribute(run, "noop_with_empty_axes", 0)
                      ? wa__onnx_axis_bits(run, axes, x->dims.rank)
                      : (1U << x->dims.rank) - 1;
  int how = run->node->row->how;
  // The result of these may fit in an integer type where the sum on the way does not.
  bool is_inexact = how == L2 || how == LOG_SUM || how == LOG_SUM_EXP;
  wa_tensor *wide = how < L1                                  ? x
                    : is_inexact && !wa__is_floating(x->type) ? cast(run, x, WA_F64)
                                                              : widen(run, x);
  if (how < L1) {
    y = wa__onnx_reduce(run, how, x, bits);
  } else if (how == LOG_SUM_EXP) {
    wa_tensor *peak, *log = log_sum_below_peak(run, wide, bits, &peak);
    y = apply(run, DO_ADD, log, peak);
  } else {
    y = wide;
    if (how != LOG_SUM)
      y = how == L1 ? apply(run, DO_ABS, y, nullptr) : apply(run, DO_MULTIPLY, y, y);
    y = wa__onnx_reduce(run, FOLD_SUM, y, bits);
    if (how == L2 || how == LOG_SUM)
      y = apply(run, how == L2 ? DO_SQRT : DO_LOG, y, nullptr);
  }
  give_reduced(run, cast(run, y, x->type), bits);
}

static void find(struct run *run) {
  wa_tensor *x = input(run, 0);
  unsigned bits = 1U << axis_of(run, int_attribute(run, "axis", 0), x->dims.rank);
  int how = run->node->row->how +
            (int_attribute(run, "select_last_index", 0) ? FOLD_LAST_MAX - FOLD_FIRST_MAX : 0);
  give_reduced(run, wa__onnx_reduce(run, how, x, bits), bits);
}

static void global_pool(struct run *run) {
  wa_tensor *x = input(run, 0);
  REQUIRE(x->dims.rank >= 2, "%s has no channels", WA__DESCRIBE(x));
  give(run, 0, wa__onnx_reduce(run, run->node->row->how, x, (1U << x->dims.rank) - 4));
}

static void running_sum(struct run *run) {
  wa_tensor from = *input(run, 0), *y = fresh(run, from.type, from.dims), to = *y;
  struct list given = integers(run, nullptr, 1);
  REQUIRE(given.count == 1, "the axis is not one number");
  int axis = axis_of(run, *given.at, from.dims.rank);
  int64_t length = from.dims.size[axis];
  if (int_attribute(run, "reverse", 0)) {
    from = part(from, axis, length - 1, length, -1);
    to = part(to, axis, length - 1, length, -1);
  }
  if (int_attribute(run, "exclusive", 0) && length) {
    wa__onnx_map_into(run, y, (struct formula){.how = DO_CONSTANT});
    to = part(to, axis, 1, --length, 1);
  }
  struct axes outer = {.dims = from.dims};
  struct axes inner = {WA_DIMS(length), {from.strides[axis]}, {}, {to.strides[axis]}};
  outer.dims.size[axis] = 1;
  memcpy(outer.a, from.strides, sizeof outer.a);
  memcpy(outer.to, to.strides, sizeof outer.to);
  wa__onnx_fold_into(run, &to, FOLD_RUNNING_SUM, &from, nullptr, &outer, &inner);
  give(run, 0, y);
}

enum { SOFT, LOG_SOFT, HARD };

/// Before opset 13, the axis and all that follow it count as one.
static void softmax(struct run *run) {
  wa_tensor *x = input(run, 0), *y;
  wa_dims dims = x->dims, joined = dims;
  int axis = axis_of(run, int_attribute(run, "axis", run->model->opset < 13 ? 1 : -1), dims.rank);
  while (run->model->opset < 13 && joined.rank > axis + 1)
    joined.size[axis] *= joined.size[--joined.rank];
  x = reshape(run, x, joined);
  int how = run->node->row->how;
  if (!wa__elements(&dims))
    y = x;
  else if (how == HARD)
    y = cast(run,
             apply(run, DO_EQUAL, wa__onnx_reduce(run, FOLD_FIRST_MAX, x, 1U << axis),
                   positions(run, along(joined.rank, axis, joined.size[axis]))),
             x->type);
  else if (how == LOG_SOFT)
    y = wa__onnx_log_softmax(run, x, axis);
  else
    y = wa__onnx_softmax(run, x, axis);
  give(run, 0, reshape(run, y, dims));
}

#define REDUCE(name, how)                                                                          \
  {{name, 1, 1, 2, 1, "axes:ints<18 keepdims:int noop_with_empty_axes:int>17"}, reduce, how}

const struct operator_row wa__onnx_reductions[] = {
    REDUCE("ReduceL1", L1),
    REDUCE("ReduceL2", L2),
    REDUCE("ReduceLogSum", LOG_SUM),
    REDUCE("ReduceLogSumExp", LOG_SUM_EXP),
    REDUCE("ReduceMax", FOLD_MAX),
    REDUCE("ReduceMean", FOLD_MEAN),
    REDUCE("ReduceMin", FOLD_MIN),
    REDUCE("ReduceProd", FOLD_PRODUCT),
    REDUCE("ReduceSumSquare", SUM_SQUARE),
    {{"ReduceSum", 1, 1, 2, 1, "axes:ints<13 keepdims:int noop_with_empty_axes:int>12"},
     reduce,
     FOLD_SUM},
    {{"ArgMax", 1, 1, 1, 1, "axis:int keepdims:int select_last_index:int>11"},
     find,
     FOLD_FIRST_MAX},
    {{"ArgMin", 1, 1, 1, 1, "axis:int keepdims:int select_last_index:int>11"},
     find,
     FOLD_FIRST_MIN},
    {{"CumSum", 11, 2, 2, 1, "exclusive:int reverse:int"}, running_sum, 0},
    {{"GlobalAveragePool", 1, 1, 1, 1, ""}, global_pool, FOLD_MEAN},
    {{"GlobalMaxPool", 1, 1, 1, 1, ""}, global_pool, FOLD_MAX},
    {{"Hardmax", 1, 1, 1, 1, "axis:int"}, softmax, HARD},
    {{"LogSoftmax", 1, 1, 1, 1, "axis:int"}, softmax, LOG_SOFT},
    {{"Softmax", 1, 1, 1, 1, "axis:int"}, softmax, SOFT},
    {},
};
