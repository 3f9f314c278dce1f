// The gradients of attention, LayerNorm, Embedding and LoRA.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
#include "host/attention.h"
#include "host/gradients.h"
#include "nn/attention.h"

#include <errno.h>
#include <warpasync/nn_lora.h>

// Attention's kernels, against plain loops in double.

/// Adds one query's part to the gradients of q, k and v, and gives its result in `y`.
static void attend_back_plainly(double *to[3], const double *x[3], const double *gradient,
                                double *y, int64_t keys, int64_t size) {
  attend_plainly(y, x[0], x[1], x[2], keys, size, size);
  double weights[keys], total = 0;
  for (int64_t key = 0; key < keys; key++) {
    double score = 0;
    for (int64_t c = 0; c < size; c++)
      score += x[0][c] * x[1][(key * size) + c];
    total += weights[key] = exp(score / sqrt(size));
  }
  for (int64_t key = 0; key < keys; key++) {
    double weight = weights[key] / total, slope = 0;
    for (int64_t c = 0; c < size; c++)
      slope += gradient[c] * (x[2][(key * size) + c] - y[c]) * weight / sqrt(size);
    for (int64_t c = 0; c < size; c++) {
      to[0][c] += slope * x[1][(key * size) + c];
      to[1][(key * size) + c] += slope * x[0][c];
      to[2][(key * size) + c] += weight * gradient[c];
    }
  }
}

static void check_kernel(struct problem p, wa_dtype type, enum layout layout,
                         enum wa__attention_kernel kernel) {
  name_problem(p, type, layout);
  struct input x[3];
  wa_tensor inputs[3], to[3], *results[3];
  double *want[3];
  for (int i = 0; i < 3; i++) {
    wa_dims dims = WA_DIMS(p.batches, p.heads, i ? p.keys : p.queries, p.size);
    x[i] = random_input(type, dims, layout, i < 2 ? 2.5 : 1); // The running maximum matters.
    inputs[i] = *x[i].tensor;
    to[i] = *(results[i] = wa_tensor_retain(wa_nn_empty(pass, type, dims)));
    want[i] = scratch(elements(dims) * sizeof(double));
  }
  struct input gradient = random_input(type, to[0].dims, layout, 1);
  double *y = scratch(elements(to[0].dims) * sizeof *y);
  for (int64_t row = 0; row < p.batches * p.heads * p.queries; row++) {
    int64_t at = row * p.size, head = row / p.queries * p.keys * p.size;
    attend_back_plainly(
        (double *[]){want[0] + at, want[1] + head, want[2] + head},
        (const double *[]){x[0].values + at, x[1].values + head, x[2].values + head},
        gradient.values + at, y + at,
        p.causal ? p.keys - p.queries + (row % p.queries) + 1 : p.keys, p.size);
  }
  wa__attend_backward(pass, to, inputs, input_of(type, to[0].dims, layout, y).tensor,
                      gradient.tensor, p.causal, kernel);
  for (int i = 0; i < 3; i++) {
    int64_t count = elements(to[i].dims);
    double *got = result_of(results[i], type, to[i].dims);
    // The result has been rounded to the type, and the tensor cores take each weight so.
    double slack = (1e-5 + (2 * rounding(type))) * fmax(largest_of(want[i], count), 0.5);
    for (int64_t at = 0; at < count; at++)
      check_value(at, got[at], want[i][at], type, slack);
    wa_tensor_release(results[i]);
  }
  forget();
}

static void portable_kernels(void) {
  static const struct problem problems[] = {{1, 1, 1, 1, 1, true},      {2, 3, 17, 17, 5, true},
                                            {1, 2, 33, 31, 33, false},  {1, 1, 1, 130, 64, true},
                                            {1, 1, 70, 70, 16, true},   {2, 1, 5, 65, 100, true},
                                            {1, 1, 16, 33, 256, false}, {1, 2, 0, 4, 8, true}};
  for (size_t i = 0; i < COUNT(problems); i++)
    check_kernel(problems[i], reals[i % 3], i % LAYOUTS, WA__ATTEND_PORTABLE);
}

static void hopper_kernels(void) {
  static const struct problem problems[] = {
      {1, 1, 1, 1, 8, true},       {2, 2, 33, 31, 40, false},  {1, 1, 3, 270, 64, true},
      {1, 1, 260, 9, 16, false},   {1, 1, 70, 100, 72, true},  {1, 1, 129, 129, 64, true},
      {1, 2, 64, 128, 128, false}, {2, 3, 700, 700, 64, true}, {1, 2, 300, 555, 128, true}};
  for (size_t i = 0; i < COUNT(problems) - (on_gpu ? 0 : 3); i++)
    for (int t = on_gpu ? 0 : i % 2; t < 2; t += on_gpu ? 1 : 2)
      check_kernel(problems[i], t ? WA_BF16 : WA_F16, draw(2) ? PADDED : DENSE, for_hopper());
}

static void random_shapes(void) {
  int most = on_gpu ? 300 : 30;
  for (int trial = 0; trial < (on_gpu ? 30 : 4); trial++) {
    struct problem p = random_problem(trial, most);
    check_kernel(p, reals[trial % 3], trial % 5 ? draw(2) : draw(LAYOUTS), WA__ATTEND_BEST);
  }
}

// The operations and layers, on the tape.

static wa_tensor *attend(wa_tensor **x, const void *causal) {
  return wa_nn_attention(pass, x[0], x[1], x[2], causal);
}

static wa_layer *heads_of(wa_tensor **x, wa_tensor *cache) {
  return wa_multi_head_attention(pass, wa_linear(pass, x[1], nullptr),
                                 wa_linear(pass, x[2], nullptr), 2, true, cache);
}

static wa_tensor *attend_with_heads(wa_tensor **x, const void *) {
  return wa_nn_forward(pass, wa_residual(pass, heads_of(x, nullptr)), x[0]);
}

static void attention(void) {
  int64_t n = on_gpu ? 150 : 5, size = on_gpu ? 64 : 8;
  for (size_t t = 0; t < COUNT(reals); t++) {
    wa_dims keys = WA_DIMS(1, 2, n + 2, size);
    check_gradients(&(struct gradient_case){
        "attention",
        attend,
        t % 2 ? nullptr : "causal",
        reals[t],
        {WA_DIMS(1, 2, n, size), keys, keys},
        .torch = t % 2 ? "F.scaled_dot_product_attention(*x)"
                       : "F.scaled_dot_product_attention(*x, torch.ones(x[0].shape[2], "
                         "x[1].shape[2]).tril(2).bool())"});
    if (t == 0 || on_gpu)
      check_gradients(&(struct gradient_case){
          "MultiHeadAttention",
          attend_with_heads,
          nullptr,
          reals[t],
          {WA_DIMS(2, n, 16), WA_DIMS(48, 16), WA_DIMS(16, 16)},
          .torch = "x[0] + F.scaled_dot_product_attention(*(x[0] @ x[1].T).unflatten(2, (3, 2, 8))"
                   ".permute(2, 0, 3, 1, 4), is_causal=True).transpose(1, 2).flatten(2) @ x[2].T",
          .low = {-1, -0.5, -0.5},
          .high = {1, 0.5, 0.5}});
  }
}

static wa_tensor *normalise(wa_tensor **x, const void *) {
  return wa_nn_forward(pass, wa_layer_norm(pass, x[1], x[2], 0.01F), x[0]);
}

/// The input is a transposed view, and has a gradient by the time that the norm's comes.
static wa_tensor *normalise_and_add(wa_tensor **x, const void *) {
  wa_layer *norm = wa_residual(pass, wa_layer_norm(pass, x[1], nullptr, 0.01F));
  return wa_nn_forward(pass, norm, wa_nn_transpose(pass, x[0], 0, 1));
}

static void layer_norm(void) {
  const wa_dims shapes[] = {WA_DIMS(3),    WA_DIMS(2, 17, 40), WA_DIMS(2, 264),   WA_DIMS(3, 37),
                            WA_DIMS(5, 1), WA_DIMS(0, 8),      WA_DIMS(333, 768), WA_DIMS(3, 4099)};
  for (size_t i = 0; i < COUNT(shapes) - (on_gpu ? 0 : 2); i++)
    for (size_t t = on_gpu ? 0 : i % 3; t < COUNT(reals); t += on_gpu ? 1 : 3) {
      wa_dims width = WA_DIMS(shapes[i].size[shapes[i].rank - 1]);
      check_gradients(
          &(struct gradient_case){"LayerNorm",
                                  normalise,
                                  nullptr,
                                  reals[t],
                                  {shapes[i], width, width},
                                  .torch = "F.layer_norm(x[0], x[1].shape, x[1], x[2], 0.01)",
                                  .low = {1},
                                  .high = {4},
                                  .frozen = {i == 3, i == 2, i == 2},
                                  .wide = {false, i % 2, i % 2}});
    }
  for (size_t t = 0; t < COUNT(reals); t++)
    check_gradients(&(struct gradient_case){
        "a residual LayerNorm",
        normalise_and_add,
        nullptr,
        reals[t],
        {WA_DIMS(7 + t, 3), WA_DIMS(7 + t)},
        .torch = "x[0].T + F.layer_norm(x[0].T, x[1].shape, x[1], None, 0.01)"});
}

static wa_tensor *look_up(wa_tensor **x, const void *is_wide) {
  if (is_wide)
    return wa_nn_forward(pass, wa_embedding(pass, wa_nn_transpose(pass, x[0], 0, 1)),
                         wa_nn_transpose(pass, wa_nn_cast(pass, x[1], WA_I64), 0, 1));
  return wa_nn_forward(pass, wa_embedding(pass, x[0]), x[1]);
}

/// Rows are looked up many times, and some never.
static void embedding(void) {
  for (size_t t = 0; t < COUNT(reals); t++) {
    check_gradients(&(struct gradient_case){"Embedding",
                                            look_up,
                                            nullptr,
                                            reals[t],
                                            {WA_DIMS(7, 33), WA_DIMS(3, on_gpu ? 500 : 6)},
                                            .torch = "F.embedding(x[1], x[0])",
                                            .classes = {0, 5}});
    check_gradients(&(struct gradient_case){"Embedding of views",
                                            look_up,
                                            "int64",
                                            reals[t],
                                            {WA_DIMS(3, 5), WA_DIMS(2, 4 * t)},
                                            .torch = "F.embedding(x[1].T, x[0].T)",
                                            .classes = {0, 5}});
  }
}

static wa_tensor *adapt(wa_tensor **x, const void *) {
  wa_layer *layers[] = {wa_lora(pass, wa_linear(pass, x[3], x[4]), x[1], x[2], 1.5F),
                        wa_activation_layer(pass, WA_TANH)};
  return wa_nn_forward(pass, wa_sequential(pass, layers, 2), x[0]);
}

enum { OUTPUTS = 24, INPUTS = 64 };

/// Weight i is (7 i % 16 - 8) / 32. In f32 it is a Linear layer's, since Int4Linear needs f16.
static wa_tensor *adapt_int4(wa_tensor **x, const void *) {
  static uint8_t nibbles[OUTPUTS * INPUTS / 2];
  static float weights[OUTPUTS * INPUTS];
  for (int i = 0; i < OUTPUTS * INPUTS; i++) {
    nibbles[i / 2] |= 7 * i % 16 << (i % 2 * 4);
    weights[i] = (float)((7 * i % 16) - 8) / 32;
  }
  wa_layer *base =
      x[0]->type == WA_F32
          ? wa_linear(pass, wa_nn_upload(pass, WA_F32, WA_DIMS(OUTPUTS, INPUTS), weights), nullptr)
          : wa_int4_linear(pass, wa_nn_upload(pass, WA_U8, WA_DIMS(OUTPUTS, INPUTS / 2), nibbles),
                           wa_nn_full(pass, WA_F16, WA_DIMS(OUTPUTS, INPUTS / 32), 1.0 / 32),
                           nullptr);
  return wa_nn_forward(pass, wa_lora(pass, base, x[1], x[2], 0.25F), x[0]);
}

static void lora(void) {
  int64_t rows = on_gpu ? 200 : 3;
  for (size_t t = 0; t < COUNT(reals); t++)
    check_gradients(&(struct gradient_case){
        "LoRA",
        adapt,
        nullptr,
        reals[t],
        {WA_DIMS(2, rows, 16), WA_DIMS(6 + t, 16), WA_DIMS(8, 6 + t), WA_DIMS(8, 16), WA_DIMS(8)},
        .torch = "(F.linear(x[0], x[3], x[4]) + 1.5 * x[0] @ x[1].T @ x[2].T).tanh()",
        .low = {-0.3, -0.5, -0.5, -0.5},
        .high = {0.3, 0.5, 0.5, 0.5},
        .frozen = {[3] = true, true},
        .wide = {false, t == 1, t == 1}});
  check_gradients(&(struct gradient_case){
      "LoRA over int4",
      adapt_int4,
      nullptr,
      WA_F16,
      {WA_DIMS(rows, INPUTS), WA_DIMS(8, INPUTS), WA_DIMS(OUTPUTS, 8)},
      .torch = "x[0] @ ((7 * torch.arange(24 * 64) % 16 - 8) / 32).view(24, 64).to(x[0]).T"
               " + x[0] @ x[1].T @ x[2].T / 4",
      .low = {-1, -0.2, -1},
      .high = {1, 0.2, 1},
      .wide = {false, true, true}});
}

static void mistakes(void) {
  wa_tensor *x[] = {wa_nn_variable(pass, ones(WA_DIMS(1, 4))), ones(WA_DIMS(12, 4)),
                    ones(WA_DIMS(1, 4))};
  wa_pass_track(pass, true);
  wa_layer *cached = heads_of(x, ones(WA_DIMS(2, 1, 2, 3, 2)));
  wa_nn_backward(pass, wa_nn_forward(pass, cached, x[0]), nullptr);
  run_refused(-ENOTSUP, "MultiHeadAttention with a cache");

  // A tracked prefix reaches the result only through the cache.
  wa_tensor *prefix = wa_nn_variable(pass, ones(WA_DIMS(1, 4)));
  x[1] = ones(WA_DIMS(12, 4)), x[2] = ones(WA_DIMS(1, 4));
  wa_pass_track(pass, true);
  cached = heads_of(x, ones(WA_DIMS(2, 1, 2, 3, 2)));
  wa_nn_forward(pass, cached, prefix);
  wa_pass_set_position(pass, 1);
  wa_tensor *next = wa_nn_forward(pass, cached, ones(WA_DIMS(1, 4)));
  wa_nn_backward(pass, wa_nn_binary(pass, WA_ADD, next, prefix), prefix);
  run_refused(-ENOTSUP, "MultiHeadAttention with a cache");

  wa_layer *base = wa_linear(pass, ones(WA_DIMS(3, 4)), nullptr);
  wa_lora(pass, base, ones(WA_DIMS(2, 4)), ones(WA_DIMS(3, 1)), 1);
  run_refused(-EINVAL, "want [rank, in] and [out, rank]");
  wa_lora(pass, nullptr, ones(WA_DIMS(2, 4)), ones(WA_DIMS(3, 2)), 1);
  run_refused(-EINVAL, "is NULL");
  base = wa_linear(pass, ones(WA_DIMS(3, 4)), nullptr);
  wa_nn_forward(pass, wa_lora(pass, base, ones(WA_DIMS(2, 4)), ones(WA_DIMS(5, 2)), 1),
                ones(WA_DIMS(4)));
  run_refused(-EINVAL, "LoRA: the base turns f32 [4] into f32 [3]");
}

TEST_MAIN(portable_kernels, hopper_kernels, random_shapes, attention, layer_norm, embedding, lora,
          mistakes)
