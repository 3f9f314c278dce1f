// Normalisation. The steps within each are in f32 at least.
#include "nn/layer.h"
#include "run.h"

static float epsilon_of(const struct run *run) { return real_attribute(run, "epsilon", 1e-5F); }

static wa_tensor *over_deviation(struct run *run, const wa_tensor *x, const wa_tensor *variance) {
  return wa__onnx_map(run, x->type,
                      (struct formula){DO_NORMALIZE, x, variance, .alpha = epsilon_of(run)});
}

static wa_tensor *mean_square(struct run *run, const wa_tensor *x, unsigned axes) {
  return wa__onnx_reduce(run, FOLD_MEAN, apply(run, DO_MULTIPLY, x, x), axes);
}

static wa_tensor *standardize(struct run *run, wa_tensor *x, unsigned axes, wa_tensor **mean,
                              wa_tensor **variance) {
  x = widen(run, x);
  *mean = wa__onnx_reduce(run, FOLD_MEAN, x, axes);
  x = apply(run, DO_SUBTRACT, x, *mean);
  *variance = mean_square(run, x, axes);
  return over_deviation(run, x, *variance);
}

static void give_scaled(struct run *run, const wa_tensor *x, const wa_tensor *gain,
                        const wa_tensor *bias) {
  wa_tensor *y = fresh(run, input(run, 0)->type, x->dims);
  wa__onnx_map_into(run, y, (struct formula){DO_MULTIPLY_ADD, x, gain, .c = bias});
  give(run, 0, y);
}

static wa_tensor *for_channels(struct run *run, size_t index) {
  const wa_dims *dims = &input(run, 0)->dims;
  return reshape(run, input(run, index),
                 along(dims->rank, axis_of(run, 1, dims->rank), dims->size[1]));
}

wa_layer *wa__onnx_norm_layer(wa_pass *pass, const struct node *norm) {
  const Onnx__AttributeProto *epsilon = wa__onnx_attribute(norm, "epsilon");
  struct value *const *inputs = norm->inputs;
  return wa_batch_norm2d(pass, inputs[1]->tensor, inputs[2]->tensor, inputs[3]->tensor,
                         inputs[4]->tensor, epsilon ? epsilon->f : 1e-5F);
}

static void batch_norm(struct run *run) {
  struct node *last = run->node;
  if (last->stage == LIVE && is_image(input(run, 0)) && reads_weights(last)) {
    if (!last->layer)
      wa__onnx_keep_layer(run, wa__onnx_norm_layer(run->setup, last));
    struct wa__after after = {.activation = absorb_activation(&last, ~0U)};
    wa_tensor *y =
        wa__onnx_checked(run, wa__forward(run->pass, run->node->layer, input(run, 0), after));
    wa__onnx_give(run, last, 0, y, y);
    return;
  }
  wa_tensor *x = apply(run, DO_SUBTRACT, widen(run, input(run, 0)), for_channels(run, 3));
  give_scaled(run, over_deviation(run, x, for_channels(run, 4)), for_channels(run, 1),
              for_channels(run, 2));
}

static void instance_norm(struct run *run) {
  wa_tensor *mean, *variance;
  give_scaled(run, standardize(run, input(run, 0), 252, &mean, &variance), for_channels(run, 1),
              for_channels(run, 2));
}

static void group_norm(struct run *run) {
  wa_tensor *x = input(run, 0), *gain = for_channels(run, 1), *mean, *variance;
  int64_t groups = required_int(run, "num_groups"), batch = x->dims.size[0];
  REQUIRE(groups > 0 && groups <= x->dims.size[1] && x->dims.size[1] % groups == 0,
          "%s does not have %" PRId64 " groups", WA__DESCRIBE(x), groups);
  wa_tensor *rows =
      reshape(run, x, WA_DIMS(batch, groups, batch ? wa__elements(&x->dims) / batch / groups : 0));
  give_scaled(run, reshape(run, standardize(run, rows, 4, &mean, &variance), x->dims), gain,
              for_channels(run, 2));
}

static unsigned trailing_axes(struct run *run) {
  int rank = input(run, 0)->dims.rank;
  return (1U << rank) - (1U << axis_of(run, int_attribute(run, "axis", -1), rank));
}

/// A constant is converted before the run.
static wa_tensor *in_f32(struct run *run, size_t index) {
  wa_pass *own = run->pass;
  run->pass = run->node->inputs[index]->stage == LIVE ? own : run->setup;
  wa_tensor *x = cast(run, input(run, index), WA_F32);
  run->pass = own;
  return x;
}

static void layer_norm(struct run *run) {
  wa_tensor *x = input(run, 0), *gain = input(run, 1), *bias = optional(run, 2), *mean, *variance;
  unsigned axes = trailing_axes(run);
  wa_dims row = WA_DIMS(wa__last_size(x));
  if (wa__is_real(x->type) && axes == 1U << (x->dims.rank - 1) && !wants(run, 1) &&
      !wants(run, 2) && bias && wa__same_dims(&gain->dims, &row) &&
      wa__same_dims(&bias->dims, &row) && wa__is_dense(gain) && wa__is_dense(bias)) {
    give(run, 0,
         wa__onnx_checked(
             run, wa__layer_norm(run->pass, x, in_f32(run, 1), in_f32(run, 2), epsilon_of(run))));
    return;
  }
  give_scaled(run, standardize(run, x, axes, &mean, &variance), gain, bias);
  give(run, 1, cast(run, mean, WA_F32));
  if (wants(run, 2))
    give(run, 2, over_deviation(run, scalar(run, WA_F32, 1), variance));
}

static void rms_norm(struct run *run) {
  wa_tensor *x = widen(run, input(run, 0));
  check_same_type(run, input(run, 0), input(run, 1));
  give_scaled(run, over_deviation(run, x, mean_square(run, x, trailing_axes(run))), input(run, 1),
              nullptr);
}

const struct operator_row wa__onnx_norms[] = {
    {{"BatchNormalization", 7, 5, 5, 1,
      "epsilon:float momentum:float spatial:int=1<9 training_mode:int=0>13"},
     batch_norm,
     0},
    {{"GroupNormalization", 21, 3, 3, 1, "epsilon:float num_groups:int stash_type:int=1"},
     group_norm,
     0},
    {{"InstanceNormalization", 1, 3, 3, 1, "epsilon:float"}, instance_norm, 0},
    {{"LayerNormalization", 17, 2, 3, 3, "axis:int epsilon:float stash_type:int=1"}, layer_norm, 0},
    {{"RMSNormalization", 23, 2, 2, 1, "axis:int epsilon:float stash_type:int=1"}, rms_norm, 0},
    {},
};
