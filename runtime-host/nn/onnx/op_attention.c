// The operators of transformers.
#include "run.h"

/// `x` as [batch, heads, positions, size]. With three axes, the attribute `heads` divides the last.
static wa_tensor *by_heads(struct run *run, wa_tensor *x, const char *heads) {
  REQUIRE(x->dims.rank == input(run, 0)->dims.rank && wa__is_floating(x->type) &&
              (x->dims.rank == 3 || x->dims.rank == 4),
          "%s should be of reals, with 3 or 4 axes like the first input", WA__DESCRIBE(x));
  if (x->dims.rank == 4)
    return x;
  int64_t count = required_int(run, heads);
  REQUIRE(count > 0, "'%s' is not positive", heads);
  x = reshape(run, x, WA_DIMS(x->dims.size[0], x->dims.size[1], count, x->dims.size[2] / count));
  return wa__onnx_checked(run, wa_nn_transpose(run->pass, x, 1, 2));
}

/// Undoes that for the result.
static void give_heads(struct run *run, wa_tensor *y) {
  const int64_t *size = y->dims.size;
  if (input(run, 0)->dims.rank == 3)
    y = reshape(run, wa__onnx_checked(run, wa_nn_transpose(run->pass, y, 1, 2)),
                WA_DIMS(size[0], size[2], size[1] * size[3]));
  give(run, 0, y);
}

static wa_tensor *after_past(struct run *run, size_t index, wa_tensor *x) {
  wa_tensor *parts[] = {optional(run, index), x};
  return *parts ? wa__onnx_join(run, parts, 2, 2) : x;
}

/// Moves on from a step whose memory may now be reused.
static void step(struct run *run, wa_tensor **x, wa_tensor *next) {
  wa_pass_discard(run->pass, *x);
  *x = next;
}

/// Each head of `b` serves as many adjacent heads of `a`.
static wa_tensor *grouped_product(struct run *run, wa_tensor *a, wa_tensor *b) {
  const int64_t *m = a->dims.size, *n = b->dims.size;
  wa_tensor *rows = reshape(run, a, WA_DIMS(m[0], n[1], m[1] / n[1] * m[2], m[3]));
  wa_tensor *y = wa__onnx_product(run, rows, b);
  step(run, &y, reshape(run, y, WA_DIMS(m[0], m[1], m[2], n[3])));
  wa_pass_discard(run->pass, rows);
  return y;
}

static void hide(struct run *run, wa_tensor **scores, int64_t past) {
  wa_tensor *mask = optional(run, 3), *never = scalar(run, (*scores)->type, -INFINITY);
  wa_dims dims = (*scores)->dims;
  if (mask && mask->dims.rank && run->model->opset >= 24 && wa__last_size(mask) < dims.size[3]) {
    int64_t before[WA_MAX_RANK] = {}, after[WA_MAX_RANK] = {};
    after[mask->dims.rank - 1] = dims.size[3] - wa__last_size(mask);
    mask = wa__onnx_pad(run, mask, before, after,
                        wa__is_floating(mask->type) ? never : scalar(run, mask->type, 0));
  }
  if (mask) {
    step(run, scores,
         mask->type == WA_BOOL ? choose(run, mask, *scores, never)
                               : apply(run, DO_ADD, *scores, mask));
    REQUIRE(wa__same_dims(&dims, &(*scores)->dims), "the mask %s is too large", WA__DESCRIBE(mask));
  }
  if (int_attribute(run, "is_causal", 0)) {
    wa_tensor *latest = apply(run, DO_ADD, positions(run, WA_DIMS(dims.size[2], 1)),
                              scalar(run, WA_I64, (double)past));
    wa_tensor *sees = apply(run, DO_LESS_EQUAL, positions(run, WA_DIMS(dims.size[3])), latest);
    step(run, scores, choose(run, sees, *scores, never));
  }
}

/// The fourth output is the scores at one of four stages.
static void show(struct run *run, int stage, const wa_tensor *scores) {
  if (wants(run, 3) && int_attribute(run, "qk_matmul_output_mode", 0) == stage)
    give(run, 3, copy_as(run, scores, input(run, 0)->type));
}

static wa_tensor *attend_by_steps(struct run *run, wa_tensor *q, wa_tensor *k, wa_tensor *v,
                                  double scale, int64_t past) {
  wa_dtype type = q->type;
  q = widen(run, q);
  k = wa__onnx_checked(run, wa_nn_transpose(run->pass, widen(run, k), 2, 3));
  wa_tensor *x = grouped_product(run, q, k);
  step(run, &x, apply(run, DO_MULTIPLY, x, scalar(run, x->type, scale)));
  show(run, 0, x);
  float cap = real_attribute(run, "softcap", 0);
  if (cap > 0) {
    step(run, &x, apply(run, DO_DIVIDE, x, scalar(run, x->type, cap)));
    step(run, &x, apply(run, DO_TANH, x, nullptr));
    step(run, &x, apply(run, DO_MULTIPLY, x, scalar(run, x->type, cap)));
  }
  show(run, 1, x);
  hide(run, &x, past);
  show(run, 2, x);
  // A query that sees no key gives zeros.
  wa_tensor *is_blind =
      apply(run, DO_EQUAL, wa__onnx_reduce(run, FOLD_MAX, x, 8), scalar(run, x->type, -INFINITY));
  step(run, &x, wa__onnx_softmax(run, x, 3));
  step(run, &x, choose(run, is_blind, scalar(run, x->type, 0), x));
  show(run, 3, x);
  return cast(run, grouped_product(run, x, cast(run, v, x->type)), type);
}

static void attention(struct run *run) {
  REQUIRE(!optional(run, 4) == !optional(run, 5), "it has only one of past_key and past_value");
  wa_tensor *q = by_heads(run, input(run, 0), "q_num_heads");
  wa_tensor *k = after_past(run, 4, by_heads(run, input(run, 1), "kv_num_heads"));
  wa_tensor *v = after_past(run, 5, by_heads(run, input(run, 2), "kv_num_heads"));
  const int64_t *qs = q->dims.size, *ks = k->dims.size, *vs = v->dims.size;
  REQUIRE(q->type == k->type && qs[0] == ks[0] && ks[1] && qs[1] % ks[1] == 0 && qs[3] == ks[3] &&
              memcmp(ks, vs, 3 * sizeof *ks) == 0,
          "the queries %s, keys %s and values %s do not go together", WA__DESCRIBE(q),
          WA__DESCRIBE(k), WA__DESCRIBE(v));
  int64_t past = optional(run, 4) ? input(run, 4)->dims.size[2] : 0;
  bool is_causal = int_attribute(run, "is_causal", 0);
  float usual = (float)(1 / sqrt((double)qs[3]));
  bool has_scale = real_attribute(run, "scale", usual) != usual;
  if (wa__is_real(q->type) && v->type == q->type && !has_scale && !optional(run, 3) &&
      !wants(run, 3) && !(real_attribute(run, "softcap", 0) > 0) && qs[1] == ks[1] &&
      qs[3] == vs[3] && qs[3] <= 256 && wa__elements(&q->dims) && ks[2] &&
      (!is_causal || past + qs[2] == ks[2]))
    give_heads(run, wa__onnx_checked(run, wa_nn_attention(run->pass, q, k, v, is_causal)));
  else
    give_heads(
        run, attend_by_steps(run, q, k, v,
                             has_scale ? real_attribute(run, "scale", 0) : 1 / sqrt((double)qs[3]),
                             past));
  give(run, 1, k);
  give(run, 2, v);
}

/// A cosine or a sine for each pair, as [batch, 1, positions, pairs].
static wa_tensor *angles(struct run *run, size_t index, int64_t pairs) {
  wa_tensor *table = input(run, index), *places = optional(run, 3);
  check_same_type(run, input(run, 0), table);
  REQUIRE(table->dims.rank == (places ? 2 : 3) && wa__last_size(table) == pairs &&
              (!places || places->dims.rank == 2),
          "the table %s does not suit %" PRId64 " pairs and the positions", WA__DESCRIBE(table),
          pairs);
  table = places ? wa__onnx_gather(run, table, 0, places) : table;
  return widen(run,
               reshape(run, table, WA_DIMS(table->dims.size[0], 1, table->dims.size[1], pairs)));
}

static void rotate(struct run *run) {
  wa_tensor *x = by_heads(run, input(run, 0), "num_heads"), *y = copy_as(run, x, x->type);
  int64_t width = int_attribute(run, "rotary_embedding_dim", 0);
  width = width ? width : wa__last_size(x);
  REQUIRE(width >= 0 && width <= wa__last_size(x) && width % 2 == 0,
          "%" PRId64 " elements of each head of %s cannot be paired", width, WA__DESCRIBE(x));
  int64_t pairs = width / 2, apart = int_attribute(run, "interleaved", 0) ? 2 : 1;
  int64_t starts[] = {0, apart == 2 ? 1 : pairs};
  wa_tensor *cosines = angles(run, 1, pairs), *sines = angles(run, 2, pairs);
  for (int i = 0; i < 2; i++) {
    wa_tensor own = part(*x, 3, starts[i], pairs, apart), to = part(*y, 3, starts[i], pairs, apart);
    wa_tensor other = part(*x, 3, starts[!i], pairs, apart);
    wa__onnx_map_into(run, &to,
                      (struct formula){.how = i ? DO_ADD : DO_SUBTRACT,
                                       .a = apply(run, DO_MULTIPLY, cosines, &own),
                                       .b = apply(run, DO_MULTIPLY, sines, &other)});
  }
  give_heads(run, y);
}

const struct operator_row wa__onnx_attention[] = {
    {{"Attention", 23, 3, 6, 4,
      "is_causal:int kv_num_heads:int q_num_heads:int qk_matmul_output_mode:int=0|1|2|3 "
      "scale:float softcap:float softmax_precision:int=1|10|11|16"},
     attention,
     0},
    {{"RotaryEmbedding", 23, 3, 4, 1, "interleaved:int num_heads:int rotary_embedding_dim:int"},
     rotate,
     0},
    {},
};
