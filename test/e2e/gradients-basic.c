// The tape, and the gradients of arithmetic, products, views and losses.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
#include "host/gradients.h"

#include <errno.h>

#define CHECK_GRADIENTS(...) check_gradients(&(struct gradient_case){.name = __VA_ARGS__})
#define HOW (*(const int *)how)

static wa_tensor *activate(wa_tensor **x, const void *how) { return wa_nn_activate(pass, HOW, *x); }

static void activations(void) {
  for (int how = WA_IDENTITY; how <= WA_TANH; how++) {
    char torch[100];
    snprintf(torch, sizeof torch, "%s(x[0])", activation_names[how]);
    for (int i = 0; i < 4; i++) // The last is not in whole vectors.
      CHECK_GRADIENTS(torch, activate, &how, reals[i % 3], {WA_DIMS(3, i < 3 ? 16 : 11)},
                      .torch = torch, .low = {-5}, .high = {5});
    CHECK_GRADIENTS(torch, activate, &how, WA_F32, {WA_DIMS(5)}, .torch = torch,
                    .values = {(double[]){0, -1e15, 1e15, -100, 100}}, .has_ties = true);
  }
}

static wa_tensor *combine(wa_tensor **x, const void *how) {
  return wa_nn_binary(pass, HOW, x[0], x[1]);
}

static void arithmetic(void) {
  static const char *const torch[] = {"x[0] + x[1]", "x[0] - x[1]",       "x[0] * x[1]",
                                      "x[0] / x[1]", "torch.maximum(*x)", "torch.minimum(*x)"};
  const wa_dims pairs[][2] = {{WA_DIMS(4, 8), WA_DIMS(4, 8)},
                              {WA_DIMS(2, 3, 5), WA_DIMS(5)},
                              {WA_DIMS(3, 1, 2, 1), WA_DIMS(4, 1, 3)},
                              {{}, WA_DIMS(33, 2)},
                              {WA_DIMS(0, 3), WA_DIMS(1, 3)}};
  for (int how = WA_ADD; how <= WA_MIN; how++) {
    for (size_t i = 0; i < COUNT(pairs); i++)
      CHECK_GRADIENTS(torch[how], combine, &how, reals[(i + how) % 3], {pairs[i][0], pairs[i][1]},
                      2, torch[how], .low = {0, 0.5}, .high = {0, 2});
    for (int i = 0; i < 2; i++)
      CHECK_GRADIENTS(torch[how], combine, &how, WA_F32, {WA_DIMS(3), WA_DIMS(3)}, 2, torch[how],
                      .values = {(double[]){1, 2, 3}, (double[]){3, 2, 1}}, .frozen = {i, !i},
                      .has_ties = how >= WA_MAX);
  }
}

struct along {
  int how, axis; ///< A `how` of WA_REDUCE_ARGMAX stands for softmax.
};

static wa_tensor *reduce(wa_tensor **x, const void *context) {
  const struct along *along = context;
  return along->how == WA_REDUCE_ARGMAX ? wa_nn_softmax(pass, *x, along->axis)
                                        : wa_nn_reduce(pass, along->how, *x, along->axis);
}

static void reductions(void) {
  static const char *const names[] = {"sum", "mean", "amax", "amin", "softmax", "logsumexp"};
  for (struct along along = {}; along.how <= WA_REDUCE_LOG_SUM_EXP; along.how++) {
    char torch[100];
    bool is_extreme = along.how == WA_REDUCE_MAX || along.how == WA_REDUCE_MIN;
    for (along.axis = 2; along.axis >= 0; along.axis--) {
      snprintf(torch, sizeof torch, "x[0].%s(%d%s)", names[along.how], along.axis,
               along.how == WA_REDUCE_ARGMAX ? "" : ", keepdim=True");
      CHECK_GRADIENTS(torch, reduce, &along, reals[along.axis], {WA_DIMS(3, 2, 19)}, .torch = torch,
                      .has_ties = is_extreme && along.axis);
    }
    along.axis = 0;
    CHECK_GRADIENTS(torch, reduce, &along, WA_F32, {WA_DIMS(5)}, .torch = torch,
                    .values = {(double[]){1, 3, 1, 3, 3}}, .has_ties = is_extreme);
  }
}

static wa_tensor *matmul(wa_tensor **x, const void *) { return wa_nn_matmul(pass, x[0], x[1]); }

static void products(void) {
  const wa_dims pairs[][2] = {
      {WA_DIMS(5, 7), WA_DIMS(7, 3)},          {WA_DIMS(2, 3, 8), WA_DIMS(8, 8)},
      {WA_DIMS(2, 1, 3, 4), WA_DIMS(3, 4, 2)}, {WA_DIMS(3, 4), WA_DIMS(2, 4, 1)},
      {WA_DIMS(0, 4), WA_DIMS(4, 2)},          {WA_DIMS(2, 0), WA_DIMS(0, 2)}};
  for (size_t i = 0; i < COUNT(pairs); i++)
    CHECK_GRADIENTS("matmul", matmul, nullptr, reals[i % 3], {pairs[i][0], pairs[i][1]},
                    .torch = "x[0] @ x[1]");
  for (int i = 0; i < 3 && on_gpu; i++)
    CHECK_GRADIENTS("a large matmul", matmul, nullptr, reals[i],
                    {WA_DIMS(2, 136, 72), WA_DIMS(72, 200)}, .torch = "x[0] @ x[1]",
                    .low = {-0.25, -0.25}, .high = {0.25, 0.25});
}

/// A Linear layer and an activation, as a residual if `how` is negative.
static wa_tensor *linear(wa_tensor **x, const void *how) {
  wa_layer *layers[] = {wa_linear(pass, x[1], x[2]), wa_activation_layer(pass, abs(HOW) % 8)};
  wa_layer *both = wa_sequential(pass, layers, 2);
  return wa_nn_forward(pass, HOW < 0 ? wa_residual(pass, both) : both, x[0]);
}

static wa_tensor *widening_linear(wa_tensor **x, const void *) {
  wa_layer *layers[] = {wa_linear(pass, wa_nn_transpose(pass, x[1], 0, 1), x[2]),
                        wa_cast_layer(pass, WA_F32)};
  return wa_nn_forward(pass, wa_sequential(pass, layers, 2), x[0]);
}

static void linear_layers(void) {
  for (int i = 0; i < 2 * (WA_TANH + 1); i++) {
    int how = i % 2 ? -8 - (i / 2) : i / 2;
    char torch[100];
    snprintf(torch, sizeof torch, "%s(F.linear(*x))%s", activation_names[i / 2],
             how < 0 ? " + x[0]" : "");
    CHECK_GRADIENTS(torch, linear, &how, reals[i / 2 == WA_RELU ? 0 : i % 3],
                    {WA_DIMS(2, 2, 8), WA_DIMS(8, 8), WA_DIMS(8)}, .torch = torch, .low = {0, -0.5},
                    .high = {0, 0.5}, .frozen = {i == 4, i == 1 || i == 6, i == 6});
  }
  CHECK_GRADIENTS("Linear of a vector", linear, &(int){}, WA_F32, {WA_DIMS(3), WA_DIMS(2, 3)},
                  .torch = "F.linear(*x)");
  CHECK_GRADIENTS("a widening Linear", widening_linear, nullptr, WA_BF16,
                  {WA_DIMS(3, 5), WA_DIMS(5, 4), WA_DIMS(4)}, .torch = "x[0] @ x[1] + x[2]",
                  .wide = {[2] = true});
}

static void int4_linear(void) {
  enum { OUT = 3, IN = 64 };
  struct input nibbles = input_of(WA_U8, WA_DIMS(OUT, IN / 2), DENSE, random_values(96, 0, 256));
  struct input scales = random_input(WA_F16, WA_DIMS(OUT, 2), DENSE, 1);
  struct input g = random_input(WA_F16, WA_DIMS(OUT), DENSE, 1);
  wa_tensor *x = wa_nn_variable(pass, zeros(WA_F16, WA_DIMS(IN)));
  wa_pass_track(pass, true);
  wa_layer *layer = wa_int4_linear(pass, nibbles.tensor, scales.tensor, nullptr);
  wa_nn_backward(pass, wa_nn_forward(pass, layer, x), g.tensor);
  double *got = result_of(wa_nn_gradient(pass, x), WA_F16, WA_DIMS(IN));
  for (int i = 0; i < IN; i++) {
    double want = 0;
    for (int at = i; at < OUT * IN; at += IN)
      want += g.values[at / IN] * scales.values[at / 32] *
              (((int)nibbles.values[at / 2] >> (i % 2 * 4) & 15) - 8);
    check_value(i, got[i], want, WA_F16, OUT * 8 * rounding(WA_F16));
  }
}

// Random programs of views, copies and arithmetic, which use their values many times.

enum { STEPS = 7, VALUES = STEPS + 2 };

struct program {
  struct {
    int kind, a, b, start;
  } steps[STEPS];
};

/// Every value is [4, 4].
static wa_tensor *take_step(int kind, wa_tensor *a, wa_tensor *b, int start) {
  switch (kind) {
  case 0:
    return wa_nn_transpose(pass, a, 0, 1);
  case 1:
    return wa_nn_binary(pass, WA_ADD, a, b);
  case 2:
    return wa_nn_binary(pass, WA_MULTIPLY, wa_nn_slice(pass, a, 0, start, 1), b);
  case 3:
    a = wa_nn_transpose(pass, wa_nn_reshape(pass, a, WA_DIMS(2, 8)), 0, 1);
    return wa_nn_reshape(pass, a, WA_DIMS(4, 4));
  case 4:
    return wa_nn_activate(pass, WA_TANH, a);
  default:
    a = wa_nn_cast(pass, a, a->type);
    b = kind == 5 ? wa_nn_slice(pass, b, 1, 1, 2) : zeros(WA_F32, WA_DIMS(1));
    wa_nn_copy(pass, wa_nn_slice(pass, a, 1, start, 2), b);
    return a;
  }
}

static wa_tensor *interpret(wa_tensor **x, const void *context) {
  const struct program *program = context;
  wa_tensor *values[VALUES] = {x[0], x[1]};
  for (int i = 0; i < STEPS && wa_pass_status(pass) == 0; i++)
    values[i + 2] = take_step(program->steps[i].kind, values[program->steps[i].a],
                              values[program->steps[i].b], program->steps[i].start);
  return wa_nn_binary(pass, WA_ADD, wa_nn_binary(pass, WA_ADD, x[0], values[VALUES - 1]), x[1]);
}

static void random_programs(void) {
  for (int trial = 0; trial < (on_gpu ? 40 : 12); trial++) {
    has_guards = trial % 2; // Without them, memory is reused and written over.
    struct program program;
    char torch[2000], name[32], *end = stpcpy(torch, "[v0 := x[0], v1 := x[1]");
    for (int i = 0; i < STEPS; i++) {
      int kind = draw(7), a = i + 1 - draw(2), b = draw(i + 2), start = draw(3);
      program.steps[i] = (typeof(*program.steps)){kind, a, b, start};
      static const char *const forms[] = {
          "a.T",
          "a + b",
          "a[s] * b",
          "a.reshape(2, 8).T.reshape(4, 4)",
          "a.tanh()",
          "torch.cat([a[:, :s], b[:, 1:3], a[:, s + 2:]], 1)",
          "torch.cat([a[:, :s], torch.zeros(4, 2), a[:, s + 2:]], 1)"};
      end += sprintf(end, ", v%d := (lambda a, b, s: %s)(v%d, v%d, %d)", i + 2, forms[kind], a, b,
                     start);
    }
    strcpy(end, "][-1] + x[0] + x[1]");
    snprintf(name, sizeof name, "program %d", trial);
    CHECK_GRADIENTS(name, interpret, &program, WA_F32, {WA_DIMS(4, 4), WA_DIMS(4, 4)},
                    .torch = torch, .low = {-1, -1}, .high = {1, 1});
  }
}

static wa_tensor *narrowed(wa_tensor **x, const void *) {
  return wa_nn_binary(pass, WA_MULTIPLY, wa_nn_cast(pass, x[0], x[1]->type), x[1]);
}

static void casts(void) {
  for (int i = 0; i < 3; i++)
    CHECK_GRADIENTS("a cast", narrowed, nullptr, reals[i], {WA_DIMS(9), WA_DIMS(2, 9)},
                    .torch = "x[0] * x[1]", .wide = {true});
}

// Losses.

/// Of the first `how` columns of a copy, which the backward may write over.
static wa_tensor *entropy(wa_tensor **x, const void *how) {
  wa_tensor *all = wa_nn_cast(pass, x[0], x[0]->type), *logits = wa_nn_slice(pass, all, -1, 0, HOW);
  wa_tensor *loss = wa_nn_cross_entropy(pass, logits, x[1]);
  wa_pass_discard(pass, all);
  wa_pass_discard(pass, logits);
  return loss;
}

static wa_tensor *entropy_of_columns(wa_tensor **x, const void *) {
  return wa_nn_cross_entropy(pass, wa_nn_transpose(pass, x[0], 0, 1),
                             wa_nn_cast(pass, x[1], WA_I64));
}

static wa_tensor *mse(wa_tensor **x, const void *) {
  return wa_nn_mse(pass, x[0], wa_nn_transpose(pass, x[1], 0, 1));
}

static void losses(void) {
  const int sizes[][2] = {{1, 1},   {10, 10},     {13, 16},      {33, 35},
                          {16, 16}, {1097, 1104}, {50257, 50264}};
  for (size_t i = 0; i < COUNT(sizes) - !on_gpu; i++) {
    char torch[100];
    snprintf(torch, sizeof torch, "F.cross_entropy(x[0][..., :%d].flatten(0, 1), x[1].flatten())",
             sizes[i][0]);
    for (int k = 0; k < 3; k++) {
      has_guards = (i + k) % 2;
      CHECK_GRADIENTS(torch, entropy, sizes[i], reals[k],
                      {WA_DIMS(2, 2, sizes[i][1]), WA_DIMS(2, 2)}, .torch = torch,
                      .classes = {0, sizes[i][0]});
    }
  }
  has_guards = true;
  CHECK_GRADIENTS("extreme logits", entropy_of_columns, nullptr, WA_F32,
                  {WA_DIMS(3, 2), WA_DIMS(2)}, .torch = "F.cross_entropy(x[0].T, x[1])",
                  .classes = {0, 3}, .has_ties = true,
                  .values = {(double[]){-INFINITY, 1000, 2, -1000, 1, 999}, (double[]){2, 1}});
  for (int k = 0; k < 3; k++)
    CHECK_GRADIENTS("mse", mse, nullptr, reals[k], {WA_DIMS(3, 7), WA_DIMS(7, 3)},
                    .torch = "F.mse_loss(x[0], x[1].T)");

  for (int label = -1; label <= 3; label++) {
    wa_tensor *loss = wa_nn_cross_entropy(pass, zeros(WA_F32, WA_DIMS(3)),
                                          wa_nn_full(pass, WA_I32, (wa_dims){}, label));
    check_value(label, *result_of(loss, WA_F32, (wa_dims){}), label < 0 || label > 2 ? NAN : log(3),
                WA_F32, 1e-6);
  }
  wa_dims many = WA_DIMS(3, 1 << 15);
  wa_tensor *loss = wa_nn_mse(pass, wa_nn_full(pass, WA_F16, many, 300), zeros(WA_F16, many));
  check_value(0, *result_of(loss, WA_F32, (wa_dims){}), 90000, WA_F32, 0.1);
}

// Users' operations.

static void cube_backward(wa_pass *owner, wa_backward *step) {
  wa_tensor *square = wa_nn_binary(owner, WA_MULTIPLY, step->saved[0], step->saved[0]);
  wa_tensor *factor = wa_nn_full(owner, square->type, (wa_dims){}, *(const double *)step->context);
  step->gradients[0] = wa_nn_binary(owner, WA_MULTIPLY, step->gradient,
                                    wa_nn_binary(owner, WA_MULTIPLY, square, factor));
}

/// The slope is right if `factor` is 3.
static wa_tensor *cube(wa_tensor **x, const void *factor) {
  wa_tensor *y = wa_nn_binary(pass, WA_MULTIPLY, *x, wa_nn_binary(pass, WA_MULTIPLY, *x, *x));
  return wa_nn_record(pass, y,
                      &(wa_operation){"cube", cube_backward, {*x}, {*x}, factor, sizeof(double)});
}

static void own_operations(void) {
  CHECK_GRADIENTS("cube", cube, &(double){3}, WA_F32, {WA_DIMS(5)}, .torch = "x[0] ** 3");
  int before = failures;
  failures = 100; // So that nothing is printed.
  CHECK_GRADIENTS("a cube that is 1% off", cube, &(double){3.03}, WA_F32, {WA_DIMS(5)});
  bool is_caught = failures > 100;
  failures = before;
  CHECK(is_caught);
}

static wa_tensor *tracked_ones(void) {
  wa_tensor *x = wa_nn_variable(pass, wa_nn_full(pass, WA_F32, WA_DIMS(2), 1));
  wa_pass_track(pass, true);
  return x;
}

static void gradients_add_up(void) {
  wa_tensor *x = tracked_ones();
  for (int round = 0; round < 2; round++) {
    wa_pass_track(pass, false);
    wa_tensor *constant = wa_nn_binary(pass, WA_ADD, x, x);
    CHECK(!wa_pass_track(pass, true));
    wa_tensor *y = wa_nn_binary(pass, WA_MULTIPLY, x, constant);
    wa_nn_backward(pass, wa_nn_slice(pass, y, 0, 1, 1), nullptr);
  }
  double *got = result_of(wa_nn_gradient(pass, x), WA_F32, WA_DIMS(2));
  CHECK(got[0] == 0 && got[1] == 4);
}

static void check_pair(wa_tensor *x, double first, double second) {
  double *got = result_of(x, WA_F32, WA_DIMS(2));
  check_value(0, got[0], first, WA_F32, 0);
  check_value(1, got[1], second, WA_F32, 0);
}

static wa_tensor *pair_of(double value) { return wa_nn_full(pass, WA_F32, WA_DIMS(2), value); }

static void gradients_share_no_memory(void) {
  wa_tensor *x = tracked_ones(), *seed = pair_of(1);
  wa_nn_backward(pass, wa_nn_binary(pass, WA_ADD, x, pair_of(5)), seed);
  wa_nn_copy(pass, seed, pair_of(10));
  wa_nn_backward(pass, x, seed);
  check_pair(wa_nn_gradient(pass, x), 11, 11);

  x = tracked_ones(), seed = pair_of(1);
  wa_nn_backward(pass, x, seed);
  wa_nn_copy(pass, seed, pair_of(10));
  check_pair(wa_nn_gradient(pass, x), 1, 1);

  wa_tensor *a = tracked_ones(), *b = tracked_ones();
  wa_nn_backward(pass, wa_nn_mse(pass, wa_nn_binary(pass, WA_ADD, a, b), pair_of(0)), nullptr);
  wa_nn_copy(pass, wa_nn_gradient(pass, a), pair_of(0));
  check_pair(wa_nn_gradient(pass, b), 2, 2);
}

static void untracked_writes_stop_gradients(void) {
  wa_tensor *x = tracked_ones(), *y = wa_nn_binary(pass, WA_ADD, x, x);
  wa_pass_track(pass, false);
  wa_nn_copy(pass, wa_nn_slice(pass, y, 0, 0, 1), zeros(WA_F32, WA_DIMS(1)));
  wa_nn_backward(pass, y, pair_of(1));
  check_pair(wa_nn_gradient(pass, x), 0, 2);
}

/// A result of `x` that an earlier way back has gone through.
static wa_tensor *spent_result(wa_tensor *x) {
  wa_tensor *y = wa_nn_binary(pass, WA_ADD, x, x);
  wa_nn_backward(pass, y, pair_of(1));
  return y;
}

static void results_of_a_used_tape(void) {
  for (int through_layer = 0; through_layer < 2; through_layer++) {
    wa_tensor *x = tracked_ones(), *y = spent_result(x);
    wa_pass_track(pass, true);
    if (through_layer)
      y = wa_nn_forward(pass, wa_linear(pass, zeros(WA_F32, WA_DIMS(2, 2)), nullptr), y);
    wa_nn_backward(pass, wa_nn_binary(pass, WA_MULTIPLY, y, x), pair_of(1));
    run_refused(-EINVAL, "whose tape an earlier call has used up");
  }
  // A copy of one is a constant, and its memory can serve again.
  for (int is_copied = 0; is_copied < 2; is_copied++) {
    wa_tensor *x = tracked_ones(), *y = spent_result(x);
    if (is_copied)
      y = wa_nn_cast(pass, y, WA_F32);
    else
      wa_nn_copy(pass, y, pair_of(2));
    wa_pass_track(pass, true);
    wa_nn_backward(pass, wa_nn_binary(pass, WA_MULTIPLY, y, x), pair_of(1));
    check_pair(wa_nn_gradient(pass, x), 4, 4);
  }
}

static void scribbles(wa_pass *owner, wa_backward *step) {
  step->gradients[0] = step->saved[0] ? step->saved[0] : step->gradient;
  wa_nn_copy(owner, step->gradients[0], pair_of(0));
}

static void gives_nothing(wa_pass *, wa_backward *) {}
static void gives_scalar(wa_pass *owner, wa_backward *step) {
  step->gradients[0] = wa_nn_full(owner, WA_F32, (wa_dims){}, 1);
}

static void back_through(wa_operation operation) {
  wa_tensor *x = operation.inputs[0] = tracked_ones();
  wa_tensor *y = wa_nn_record(pass, zeros(WA_F32, WA_DIMS(2)), &operation);
  wa_nn_backward(pass, wa_nn_binary(pass, WA_ADD, y, x), x);
}

static void mistakes(void) {
  back_through((wa_operation){.name = "sort"});
  run_refused(-ENOTSUP, "sort, which gave f32 [2], has no gradient");
  back_through((wa_operation){.name = "lazy", gives_nothing});
  run_refused(-EINVAL, "lazy: its backward gave no gradient for input 0");
  back_through((wa_operation){.name = "odd", gives_scalar});
  run_refused(-EINVAL, "odd: its backward gave f32 [] for input 0, which is f32 [2]");
  back_through((wa_operation){.name = "over its gradient", scribbles});
  run_refused(-EINVAL, "a backward needs its values");
  back_through((wa_operation){.name = "over a saved tensor", scribbles, .saved = {pair_of(1)}});
  run_refused(-EINVAL, "a backward needs its values");
  wa_tensor *x = tracked_ones();
  wa_nn_backward(pass, wa_nn_cast(pass, wa_nn_reduce(pass, WA_REDUCE_ARGMAX, x, 0), WA_F32),
                 nullptr);
  run_refused(-EINVAL, "f32 [1] is not tracked");
  wa_nn_backward(pass, tracked_ones(), nullptr);
  run_refused(-EINVAL, "needs a gradient of its sizes");
  wa_tensor *y = wa_nn_reduce(pass, WA_REDUCE_SUM, tracked_ones(), 0);
  wa_nn_backward(pass, y, nullptr);
  wa_nn_backward(pass, y, nullptr);
  run_refused(-EINVAL, "is not tracked");
  wa_nn_gradient(pass, tracked_ones());
  run_refused(-EINVAL, "no gradient has reached");
  wa_nn_gradient(pass, zeros(WA_F32, WA_DIMS(2)));
  run_refused(-EINVAL, "is not a variable");
  y = wa_nn_activate(pass, WA_RELU, tracked_ones());
  wa_nn_copy(pass, y, zeros(WA_F32, WA_DIMS(2)));
  run_refused(-EINVAL, "a backward needs its values");
  wa_nn_copy(pass, tracked_ones(), zeros(WA_F32, WA_DIMS(2)));
  run_refused(-EINVAL, "which a tracked step cannot write over");
  y = wa_nn_cast(pass, tracked_ones(), WA_F32);
  wa_nn_record(pass, y, &(wa_operation){"same", gives_nothing, .inputs = {y}});
  run_refused(-EINVAL, "the result is a view of input 0");
  wa_linear(pass, zeros(WA_F16, WA_DIMS(2, 2)), wa_nn_variable(pass, zeros(WA_F32, WA_DIMS(2))));
  run_refused(-EINVAL, "a copy would not follow it");
  wa_nn_cross_entropy(pass, zeros(WA_F32, WA_DIMS(2, 3)), zeros(WA_I32, WA_DIMS(3)));
  run_refused(-EINVAL, "the logits are f32 [2, 3] and the labels int32 [3]");
  wa_nn_mse(pass, zeros(WA_F32, WA_DIMS(2, 1)), zeros(WA_F32, WA_DIMS(2)));
  run_refused(-EINVAL, "want the same sizes");
}

TEST_MAIN(activations, arithmetic, reductions, products, linear_layers, int4_linear,
          random_programs, casts, losses, own_operations, gradients_add_up,
          gradients_share_no_memory, untracked_writes_stop_gradients, results_of_a_used_tape,
          mistakes)
