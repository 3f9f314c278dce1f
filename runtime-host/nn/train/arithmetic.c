// The backward of copies, activations, broadcast arithmetic, softmax and the reductions.
#include "nn/train/rules.h"
#include "nn/train/slopes.h"

/// What these steps remember.
struct facts {
  int how, axis;
  wa_dims dims[2]; ///< Of the inputs.
};

static wa_tensor *record(wa_pass *pass, wa_tensor *y, wa_operation operation, int how, int axis) {
  if (!wa__is_tracking(pass) || !y || !wa__is_real(y->type))
    return wa__pass_ok(pass) ? y : nullptr;
  struct facts facts = {how, axis, {}};
  for (int i = 0; i < 2 && operation.inputs[i]; i++)
    facts.dims[i] = operation.inputs[i]->dims;
  operation.context = &facts;
  operation.context_bytes = sizeof facts;
  return wa_nn_record(pass, y, &operation);
}

static void copy_backward(wa_pass *pass, wa_backward *step) {
  const struct facts *facts = step->context;
  step->gradients[0] = wa__sum_to(pass, step->gradient, facts->dims[0]);
}

wa_tensor *wa__record_copy(wa_pass *pass, wa_tensor *y, wa_tensor *x) {
  return record(pass, y, (wa_operation){"wa_nn_copy", copy_backward, .inputs = {x}}, 0, 0);
}

static void activation_backward(wa_pass *pass, wa_backward *step) {
  const struct facts *facts = step->context;
  step->gradients[0] = wa__activation_gradient(pass, facts->how, step->gradient, step->saved[0]);
}

// The next layer mostly saves ReLU's result anyway.
wa_tensor *wa__record_activation(wa_pass *pass, wa_tensor *y, wa_activation how, wa_tensor *x) {
  if (how == WA_IDENTITY)
    return wa__record_copy(pass, y, x);
  wa_operation operation = {"wa_nn_activate", activation_backward, .inputs = {x},
                            .saved = {how == WA_RELU ? y : x}};
  return record(pass, y, operation, how, 0);
}

/// The gradient of one operand, before it is summed to that one's sizes.
static wa_tensor *operand_gradient(wa_pass *pass, const wa_backward *step, wa_binary how,
                                   int which) {
  wa_tensor *g = step->gradient, *own = step->saved[which], *other = step->saved[!which];
  struct wa__formula formula = {WA__SLOPE_SCALED, -1, g, nullptr, nullptr};
  if (how == WA_ADD || (how == WA_SUBTRACT && which == 0))
    return g;
  if (how == WA_MULTIPLY || (how == WA_DIVIDE && which == 0))
    return wa_nn_binary(pass, how, g, other);
  if (how == WA_DIVIDE)
    formula = (struct wa__formula){WA__SLOPE_DIVISOR, 1, g, other, own};
  else if (how != WA_SUBTRACT)
    formula = (struct wa__formula){WA__SLOPE_GREATER, 1, g, how == WA_MAX ? own : other,
                                   how == WA_MAX ? other : own};
  return wa__evaluate(pass, g->type, g, formula);
}

static void binary_backward(wa_pass *pass, wa_backward *step) {
  const struct facts *facts = step->context;
  for (int i = 0; i < 2; i++)
    if (step->wanted[i])
      step->gradients[i] =
          wa__sum_to(pass, operand_gradient(pass, step, facts->how, i), facts->dims[i]);
}

wa_tensor *wa__record_binary(wa_pass *pass, wa_tensor *y, wa_binary how, wa_tensor *a,
                             wa_tensor *b) {
  wa_operation operation = {"wa_nn_binary", binary_backward, .inputs = {a, b}};
  if (how != WA_ADD && how != WA_SUBTRACT) {
    operation.saved[0] = how >= WA_MAX || wa__is_tracked(pass, b) ? a : nullptr;
    operation.saved[1] = how != WA_MULTIPLY || wa__is_tracked(pass, a) ? b : nullptr;
  }
  return record(pass, y, operation, how, 0);
}

static void softmax_backward(wa_pass *pass, wa_backward *step) {
  const struct facts *facts = step->context;
  wa_tensor *g = step->gradient, *y = step->saved[0];
  wa_tensor *terms =
      wa__evaluate(pass, WA_F32, y, (struct wa__formula){WA__SLOPE_DIFFERENCE, .g = g, .a = y});
  wa_tensor *sums = wa_nn_reduce(pass, WA_REDUCE_SUM, terms, facts->axis);
  wa_pass_discard(pass, terms);
  step->gradients[0] =
      wa__evaluate(pass, y->type, y, (struct wa__formula){WA__SLOPE_DIFFERENCE, 1, y, g, sums});
}

wa_tensor *wa__record_softmax(wa_pass *pass, wa_tensor *y, wa_tensor *x, int axis) {
  wa_operation operation = {"wa_nn_softmax", softmax_backward, .inputs = {x}, .saved = {y}};
  return record(pass, y, operation, 0, axis);
}

/// Elements that tie share the gradient equally.
static wa_tensor *extreme_gradient(wa_pass *pass, const wa_backward *step, int axis) {
  wa_tensor *x = step->saved[0], *y = step->saved[1];
  wa_tensor *ties =
      wa__evaluate(pass, WA_F32, x, (struct wa__formula){WA__SLOPE_EQUAL, .a = x, .b = y});
  wa_tensor *counts = wa_nn_reduce(pass, WA_REDUCE_SUM, ties, axis);
  wa_pass_discard(pass, ties);
  wa_tensor *share =
      wa_nn_binary(pass, WA_DIVIDE, wa_nn_cast(pass, step->gradient, WA_F32), counts);
  return wa__evaluate(pass, x->type, x, (struct wa__formula){WA__SLOPE_EQUAL, 1, share, x, y});
}

static void reduction_backward(wa_pass *pass, wa_backward *step) {
  const struct facts *facts = step->context;
  wa_tensor *g = step->gradient;
  if (facts->how == WA_REDUCE_LOG_SUM_EXP) { // The rounded result would be too coarse a shift.
    step->gradients[0] =
        wa_nn_binary(pass, WA_MULTIPLY, wa_nn_softmax(pass, step->saved[0], facts->axis), g);
  } else if (facts->how == WA_REDUCE_MAX || facts->how == WA_REDUCE_MIN) {
    step->gradients[0] = extreme_gradient(pass, step, facts->axis);
  } else {
    wa_tensor like = {.dims = facts->dims[0]};
    float count = facts->how == WA_REDUCE_MEAN ? (float)like.dims.size[facts->axis] : 1;
    step->gradients[0] = wa__evaluate(
        pass, g->type, &like, (struct wa__formula){WA__SLOPE_SCALED, .scale = 1 / count, .g = g});
  }
}

wa_tensor *wa__record_reduction(wa_pass *pass, wa_tensor *y, wa_reduction how, wa_tensor *x,
                                int axis) {
  wa_operation operation = {"wa_nn_reduce", reduction_backward, .inputs = {x}};
  operation.saved[0] = how == WA_REDUCE_SUM || how == WA_REDUCE_MEAN ? nullptr : x;
  operation.saved[1] = how == WA_REDUCE_MAX || how == WA_REDUCE_MIN ? y : nullptr;
  return record(pass, y, operation, how, axis);
}
