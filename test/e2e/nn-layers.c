// Views, products and layers against plain loops; the reuse of memory; and every kind of mistake.
// USES: nn
// FLAGS: -Wl,--wrap=wa_nn_empty
// SOURCES: ../../examples/gpt2-layers/model.c
#include "../../examples/gpt2-layers/model.h"
#include "../../tools/wa-bench/host/gpt2_reference.h"
#include "../../tools/wa-bench/host/gpt2_seeded.h"
#include "host/attention.h"

/// Random chains of views, against the same steps on a dense array.
static void views(void) {
  for (int trial = 0; trial < 200; trial++) {
    CONTEXT("trial %d", trial);
    wa_dims dims = WA_DIMS(2 + draw(3), 1 + draw(2), 6, 8);
    struct input in = input_of(WA_I32, dims, draw(LAYOUTS), random_values(384, 0, 1e6));
    wa_tensor *x = in.tensor;
    for (int step = 0; step < 3; step++) {
      int kind = draw(3), a = draw(dims.rank), b = draw(dims.rank);
      int64_t start = 0, strides[WA_MAX_RANK];
      for (int64_t axis = dims.rank - 1, stride = 1; axis >= 0; stride *= dims.size[axis--])
        strides[axis] = stride;
      if (kind == 0) {
        int64_t rest = elements(dims), size = rest % 2 ? 1 : 2, last = rest % 3 ? 1 : 3;
        x = wa_nn_reshape(pass, x, WA_DIMS(size, -1, last));
        dims = WA_DIMS(size, rest / size / last, last);
        continue;
      }
      if (kind == 1) {
        x = wa_nn_transpose(pass, x, a, b - dims.rank);
        int64_t size = dims.size[a], stride = strides[a];
        dims.size[a] = dims.size[b], strides[a] = strides[b];
        dims.size[b] = size, strides[b] = stride;
      } else {
        int64_t first = draw(dims.size[a]);
        dims.size[a] = 1 + draw(dims.size[a] - first);
        x = wa_nn_slice(pass, x, a, first, dims.size[a]);
        start = first * strides[a];
      }
      double *moved = scratch(elements(dims) * sizeof *moved);
      for (int64_t i = 0; i < elements(dims); i++) {
        int64_t at = start;
        for (int64_t rest = i, axis = dims.rank - 1; axis >= 0; rest /= dims.size[axis--])
          at += rest % dims.size[axis] * strides[axis];
        moved[i] = in.values[at];
      }
      in.values = moved;
    }
    double *got = result_of(x, WA_I32, dims);
    for (int64_t i = 0; i < elements(dims); i++)
      CHECK(got[i] == in.values[i]);
    forget();
  }
  wa_tensor *x = zeros(WA_F32, WA_DIMS(4, 6, 8)), *part = wa_nn_slice(pass, x, 2, 0, 4);
  CHECK(wa_nn_reshape(pass, part, WA_DIMS(24, 2, 1, 2))->data == x->data);
  CHECK(wa_nn_reshape(pass, part, WA_DIMS(96))->data != x->data);
}

static double dot(const double *a, const double *b, int64_t count, int64_t b_step) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++)
    sum += a[i] * b[i * b_step];
  return sum;
}

static void matmul(void) {
  for (int trial = 0; trial < 24; trial++) {
    CONTEXT("trial %d", trial);
    wa_dtype type = reals[trial % 3];
    int64_t m = 1 + draw(9), k = trial ? 1 + draw(40) : 0, n = 1 + draw(20);
    int64_t outer = 1 + draw(2), inner = 1 + draw(3), shared = draw(2) ? inner : 1;
    struct input a = random_input(type, WA_DIMS(outer, shared, m, k), draw(LAYOUTS), 1);
    struct input b = random_input(type, WA_DIMS(inner, k, n), draw(LAYOUTS), 1);
    wa_dims dims = WA_DIMS(outer, inner, m, n);
    double *got = result_of(wa_nn_matmul(pass, a.tensor, b.tensor), type, dims);
    for (int64_t i = 0; i < elements(dims); i++) {
      int64_t batch = i / (m * n),
              row = (((batch / inner * shared) + (batch % shared)) * m) + (i / n % m);
      double want = dot(a.values + (row * k), b.values + (batch % inner * k * n) + (i % n), k, n);
      check_value(i, got[i], want, type, 1e-7 * k);
    }
    forget();
  }
}

/// Whole numbers this small are exact in tf32 too.
static void products_in_int8_and_tf32(void) {
  enum { M = 70, K = 96, N = 48 };
  static int8_t a[M][K], b[N][K];
  static float real_a[M][K], real_b[N][K], real_got[2][M][N];
  static int32_t got[M][N];
  for (int k = 0; k < K; k++) {
    for (int m = 0; m < M; m++)
      real_a[m][k] = a[m][k] = (int8_t)(draw(256) - 128);
    for (int n = 0; n < N; n++)
      real_b[n][k] = b[n][k] = (int8_t)(draw(256) - 128);
  }
  wa_pass *own = wa_pass_create(0);
  wa_pass_allow_tf32(own, true);
  wa_tensor *x = wa_nn_upload(own, WA_I8, WA_DIMS(M, K), a);
  wa_tensor *y = wa_nn_upload(own, WA_I8, WA_DIMS(N, K), b);
  wa_nn_download(own, got, wa_nn_matmul(own, x, wa_nn_transpose(own, y, 0, 1)));
  x = wa_nn_upload(own, WA_F32, WA_DIMS(M, K), real_a);
  y = wa_nn_upload(own, WA_F32, WA_DIMS(N, K), real_b);
  wa_nn_download(own, real_got[0], wa_nn_matmul(own, x, wa_nn_transpose(own, y, 0, 1)));
  wa_layer *layer = wa_linear(own, y, nullptr);
  wa_nn_download(own, real_got[1], wa_nn_forward(own, layer, x));
  CHECK(wa_run(wa_pass_finish(own), nullptr) == 0);
  for (int i = 0; i < M * N; i++) {
    int m = i / N, n = i % N, want = 0;
    for (int k = 0; k < K; k++)
      want += a[m][k] * b[n][k];
    check_value(i, got[m][n], want, WA_F32, 0);
    for (int j = 0; j < 2; j++)
      check_value(i, real_got[j][m][n], want, WA_F32, 0);
  }
}

/// Every step that a Linear layer may take over: an activation, a cast to f32 and a residual.
static void linear(void) {
  enum { ROWS = 6, WIDTH = 64 };
  for (int trial = 0; trial < 56; trial++) {
    wa_activation how = trial % 7;
    bool is_int4 = trial % 4 == 3, adds = trial / 28, widens = !adds && draw(2), biased = draw(4);
    wa_dtype type = is_int4 ? WA_F16 : reals[trial % 4], bias_type = draw(2) ? WA_F32 : type;
    CONTEXT("trial %d", trial);
    wa_dims dims = WA_DIMS(2, ROWS / 2, WIDTH);
    struct input x = random_input(type, dims, draw(LAYOUTS), 1);
    struct input weight = random_input(type, WA_DIMS(WIDTH, WIDTH), draw(LAYOUTS), 0.25);
    struct input bias = random_input(bias_type, WA_DIMS(WIDTH), draw(LAYOUTS), biased);
    wa_layer *steps[] = {wa_linear(pass, weight.tensor, biased ? bias.tensor : nullptr),
                         wa_activation_layer(pass, how), wa_cast_layer(pass, WA_F32)};
    if (is_int4) {
      struct input bytes = input_of(WA_U8, WA_DIMS(WIDTH, WIDTH / 2), draw(LAYOUTS),
                                    random_values(WIDTH * WIDTH / 2, 0, 256));
      double *scales = scratch(WIDTH * 2 * sizeof *scales);
      for (int i = 0; i < WIDTH * 2; i++)
        scales[i] = ((int)draw(17) - 8) / 256.0;
      for (int i = 0; i < WIDTH * WIDTH; i++)
        weight.values[i] = (((int)bytes.values[i / 2] >> (i % 2 * 4) & 15) - 8) * scales[i / 32];
      steps[0] = wa_int4_linear(pass, bytes.tensor,
                                input_of(WA_F16, WA_DIMS(WIDTH, 2), DENSE, scales).tensor,
                                biased ? bias.tensor : nullptr);
    }
    wa_layer *model = wa_sequential(pass, steps, 2 + widens);
    wa_tensor *y = wa_nn_forward(pass, adds ? wa_residual(pass, model) : model, x.tensor);
    double *got = result_of(y, widens ? WA_F32 : type, dims);
    bool is_fused = how != WA_GELU && how < WA_SIGMOID && (!biased || bias_type == WA_F32);
    for (int i = 0; i < ROWS * WIDTH; i++) {
      double sum =
          dot(x.values + (i / WIDTH * WIDTH), weight.values + (i % WIDTH * WIDTH), WIDTH, 1) +
          bias.values[i % WIDTH];
      // The bias, the sum and its activation may each be rounded on the way.
      double slack = widens && is_fused ? 0 : (1 + (2 * fabs(sum))) * 1.2 * rounding(type);
      check_value(i, got[i], activated(how, sum) + (adds ? x.values[i] : 0), widens ? WA_F32 : type,
                  slack + 1e-5);
    }
    forget();
  }
}

/// With layers that do nothing around it, all at once and through a cache.
static void multi_head_attention(void) {
  enum { BATCH = 2, HEADS = 3, SIZE = 8, WIDTH = HEADS * SIZE, POSITIONS = 37 };
  for (int trial = 0; trial < 9; trial++) {
    wa_dtype type = reals[trial % 3];
    bool causal = trial >= 3, caches = trial >= 6;
    CONTEXT("trial %d", trial);
    struct input x = random_input(type, WA_DIMS(BATCH, POSITIONS, 3 * WIDTH), draw(LAYOUTS), 1);
    wa_tensor *cache = wa_nn_empty(pass, type, WA_DIMS(2, BATCH, HEADS, POSITIONS + 1, SIZE));
    wa_layer *same = wa_sequential(pass, nullptr, 0);
    wa_layer *layer =
        wa_multi_head_attention(pass, same, same, HEADS, causal, caches ? cache : nullptr);
    wa_dims dims = WA_DIMS(BATCH, POSITIONS, WIDTH);
    wa_tensor *y = wa_nn_empty(pass, type, dims);
    for (int64_t at = 0, count; at < POSITIONS; at += count) {
      count = !caches ? POSITIONS : at == 0 ? 30 : at == 30 ? 5 : 1;
      wa_pass_set_position(pass, at);
      wa_nn_copy(pass, wa_nn_slice(pass, y, 1, at, count),
                 wa_nn_forward(pass, layer, wa_nn_slice(pass, x.tensor, 1, at, count)));
    }
    double *got = result_of(y, type, dims), want[SIZE];
    for (int i = 0; i < BATCH * POSITIONS * WIDTH; i += SIZE) {
      int row = i / WIDTH, position = row % POSITIONS;
      const double *first = x.values + ((row - position) * 3 * WIDTH) + (i % WIDTH);
      attend_plainly(want, first + (position * 3 * WIDTH), first + WIDTH, first + (2 * WIDTH),
                     causal ? position + 1 : POSITIONS, SIZE, 3 * WIDTH);
      for (int c = 0; c < SIZE; c++)
        check_value(i + c, got[i + c], want[c], type, 1e-6 + rounding(type));
    }
    forget();
  }
}

/// A prompt and then single tokens, in every type. nn-gpt2.sh uses the folder that this leaves.
static void gpt2(void) {
  enum { TOKENS = 22, PROMPT = 19, VOCABULARY = 301 };
  wa_gpt2_config config = {2, 2, 64, 160, 144, VOCABULARY, -1, 1e-5F};
  CHECK(write_seeded_gpt2("seeded", &config, 1) == 0);
  int32_t ids[TOKENS];
  for (int i = 0; i < TOKENS; i++)
    ids[i] = draw(VOCABULARY);
  static const wa_dtype types[] = {WA_F32, WA_F16, WA_BF16, WA_I4};
  has_guards = false; // So that memory is reused.
  for (size_t t = 0; t < COUNT(types); t++) {
    CONTEXT("%s", wa_dtype_name(types[t]));
    wa_gpt2_weights *weights;
    struct model model;
    if (wa_gpt2_weights_open("seeded", types[t], &weights) < 0 ||
        model_load(&model, weights, (struct model_options){.capacity = TOKENS}) < 0)
      return fail("%s", wa_last_error());
    double *want = reference_logits(weights, ids, nullptr, PROMPT - 1, TOKENS);
    for (int at = 0, end = PROMPT; end <= TOKENS; at = end++) {
      wa_tensor *input = wa_nn_upload(pass, WA_I32, WA_DIMS(end - at), ids + at);
      double *got = result_of(model_next(pass, &model, input, at), WA_F32, WA_DIMS(1, VOCABULARY));
      // Logits reach 8, and have been through some twenty roundings.
      double slack =
          types[t] == WA_F32 ? 3e-5 : 40 * rounding(types[t] == WA_I4 ? WA_F16 : types[t]);
      for (int i = 0; i < VOCABULARY; i++)
        check_value(i, got[i], want[((end - PROMPT) * VOCABULARY) + i], WA_F32, slack);
    }
    free(want);
    model_release(&model);
    wa_gpt2_weights_release(weights);
  }
}

static void memory(void) {
  has_guards = false;
  enum { BYTES = 1 << 18 };
  uint64_t before = bytes_in_use();
  wa_layer *layers[50];
  for (size_t i = 0; i < COUNT(layers); i++)
    layers[i] = wa_activation_layer(pass, WA_RELU);
  wa_tensor *x = zeros(WA_F32, WA_DIMS(BYTES / 4));
  CHECK(wa_nn_forward(pass, wa_sequential(pass, layers, COUNT(layers)), x));
  CHECK(bytes_in_use() - before <= 4 * BYTES); // The input, and three that take turns.
  wa_op_release(wa_pass_finish(pass));
  CHECK(bytes_in_use() == before);

  // Memory is reused only once no reference and no view is left.
  pass = wa_pass_create(0);
  wa_tensor *held = wa_tensor_retain(wa_nn_full(pass, WA_F32, WA_DIMS(4), 1));
  wa_tensor *viewed = wa_nn_full(pass, WA_F32, WA_DIMS(4), 2);
  wa_tensor *view = wa_nn_slice(pass, viewed, 0, 1, 1);
  wa_pass_discard(pass, held);
  wa_pass_discard(pass, viewed);
  CHECK(zeros(WA_F32, WA_DIMS(4)) && zeros(WA_F32, WA_DIMS(4)));
  CHECK(result_of(wa_nn_binary(pass, WA_ADD, held, view), WA_F32, WA_DIMS(4))[3] == 3);
  wa_tensor_release(held);
}

static void graphs(void) {
  has_guards = false;
  wa_dims dims = WA_DIMS(3);
  wa_tensor *x = wa_tensor_retain(zeros(WA_F32, dims));
  run();
  wa_tensor *y = wa_tensor_retain(wa_nn_binary(pass, WA_MULTIPLY, x, x));
  wa_graph *graph = nullptr;
  CHECK(wa_graph_capture(wa_pass_finish(pass), 0, &graph) == 0);
  pass = wa_pass_create(0);
  for (int value = 2; value < 5; value++) {
    wa_nn_copy(pass, x, wa_nn_full(pass, WA_F32, (wa_dims){}, value));
    wa_pass_append(pass, wa_op_replay(graph));
    CHECK(result_of(y, WA_F32, dims)[2] == value * value);
  }
  wa_graph_release(graph);
  wa_tensor_release(x);
  wa_tensor_release(y);
}

#define REFUSED(code, text, ...)                                                                   \
  do {                                                                                             \
    CONTEXT("line %d", __LINE__);                                                                  \
    CHECK(!(__VA_ARGS__));                                                                         \
    run_refused(code, text);                                                                       \
  } while (0)
#define INVALID(...) REFUSED(-EINVAL, __VA_ARGS__)
#define F32(...) zeros(WA_F32, WA_DIMS(__VA_ARGS__))
#define F16(...) zeros(WA_F16, WA_DIMS(__VA_ARGS__))

static void mistakes_in_tensors(void) {
  has_guards = false;
  INVALID("axis 1 has the size -2", F32(1, -2));
  INVALID("the rank is 9", zeros(WA_F32, (wa_dims){.rank = 9}));
  INVALID("99 is not a wa_dtype", zeros(99, WA_DIMS(1))); // NOLINT(*EnumCastOutOfRange)
  REFUSED(-ENOTSUP, "the type int4", zeros(WA_I4, WA_DIMS(2)));
  REFUSED(-EFBIG, "2^40", F32(1L << 32, 0, 1L << 32));
  REFUSED(-EFBIG, "2^40", wa_nn_binary(pass, WA_ADD, F32(0, 1L << 30, 1), F32(0, 1, 1L << 30)));
  INVALID("the source is NULL", wa_nn_upload(pass, WA_F32, WA_DIMS(1), nullptr));
  INVALID("a tensor is NULL", wa_nn_softmax(pass, nullptr, 0));
  INVALID("f32 [2, 3] has no axis -3", wa_nn_softmax(pass, F32(2, 3), -3));
  INVALID("f32 [2, 3] cannot become f32 [4, -1]", wa_nn_reshape(pass, F32(2, 3), WA_DIMS(4, -1)));
  INVALID("axis 1 has the size -1", wa_nn_reshape(pass, F32(2, 3), WA_DIMS(-1, -1)));
  INVALID("does not have 2 items from 2", wa_nn_slice(pass, F32(2, 3), 1, 2, 2));
  INVALID("f32 [2, 3] and f32 [2] do not", wa_nn_binary(pass, WA_ADD, F32(2, 3), F32(2)));
  INVALID("differ in type", wa_nn_binary(pass, WA_ADD, F32(2), F16(2)));
  INVALID("found int32 [2]", wa_nn_activate(pass, WA_RELU, zeros(WA_I32, WA_DIMS(2))));
  INVALID("is empty", wa_nn_reduce(pass, WA_REDUCE_MAX, F32(2, 0), 1));
  INVALID("found f32 [2, 3] and f32 [2, 3]", wa_nn_matmul(pass, F32(2, 3), F32(2, 3)));
  INVALID("does not broadcast to", (wa_nn_copy(pass, F32(3), F32(2, 3)), F32(1)));
  wa_tensor *q = F32(1, 1, 3, 8), *k = F32(1, 1, 2, 8);
  INVALID("a query sees none", wa_nn_attention(pass, q, k, k, true));
  q = F32(1, 1, 1, 257);
  REFUSED(-ENOTSUP, "the most is 256", wa_nn_attention(pass, q, q, q, false));
  q = F32(2, 8);
  INVALID("q is f32 [2, 8]", wa_nn_attention(pass, q, q, q, false));

  wa_buffer *buffer;
  CHECK(wa_buffer_create(0, WA_MEMORY_DEVICE, 64, &buffer) == 0);
  INVALID("runs past the end", wa_nn_wrap(pass, WA_F32, WA_DIMS(16), nullptr, buffer, 4));
  INVALID("runs past the end",
          wa_nn_wrap(pass, WA_F32, WA_DIMS(5), &(int64_t){INT64_MAX}, buffer, 0));
  INVALID("negative stride", wa_nn_wrap(pass, WA_F32, WA_DIMS(2), &(int64_t){-1}, buffer, 4));
  INVALID("not aligned", wa_nn_wrap(pass, WA_F32, WA_DIMS(2), nullptr, buffer, 2));
  wa_tensor *repeated = wa_nn_wrap(pass, WA_F32, WA_DIMS(2), &(int64_t){0}, buffer, 0);
  INVALID("has the stride 0", (wa_nn_copy(pass, repeated, F32(2)), F32(1)));
  wa_buffer_release(buffer);

  // The first mistake is the one that is kept, and nothing runs.
  float untouched = 7;
  wa_nn_download(pass, &untouched, F32(1));
  CHECK(wa_pass_status(pass) == 0 && !F32(-1) && wa_pass_status(pass) == -EINVAL);
  INVALID("the size -1", wa_nn_softmax(pass, F32(-2), 5));
  CHECK(untouched == 7);

  wa_pass *nowhere = wa_pass_create(1000);
  CHECK(!wa_nn_empty(nowhere, WA_F32, WA_DIMS(1)) && !wa_nn_empty(nullptr, WA_F32, WA_DIMS(1)));
  CHECK(wa_run(wa_pass_finish(nowhere), nullptr) == -ENODEV);
  CHECK(wa_run(wa_pass_finish(nullptr), nullptr) == -ENOMEM);
}

static wa_layer *attention_with(wa_tensor *cache) {
  wa_layer *same = wa_sequential(pass, nullptr, 0);
  return wa_multi_head_attention(pass, same, same, 2, true, cache);
}

static void mistakes_in_layers(void) {
  has_guards = false;
  INVALID("the weight is f32 [3]", wa_linear(pass, F32(3), nullptr));
  INVALID("the bias is f32 [3]; want [2]", wa_linear(pass, F32(2, 3), F32(3)));
  INVALID("Linear: the input is f32 [5, 2]; want f32 [..., 3]",
          wa_nn_forward(pass, wa_linear(pass, F32(2, 3), nullptr), F32(5, 2)));
  INVALID("the input is f16 [3]", wa_nn_forward(pass, wa_linear(pass, F32(2, 3), nullptr), F16(3)));
  INVALID("multiple of 32", wa_int4_linear(pass, zeros(WA_U8, WA_DIMS(2, 16)), F16(2, 2), nullptr));
  INVALID("epsilon is nan", wa_layer_norm(pass, F32(3), nullptr, NAN));
  INVALID("the gain is f32 [1, 3]", wa_layer_norm(pass, F32(1, 3), nullptr, 0));
  INVALID("want [..., 3]", wa_nn_forward(pass, wa_layer_norm(pass, F32(3), nullptr, 0), F32(3, 2)));
  INVALID("want int32 or int64", wa_nn_forward(pass, wa_embedding(pass, F32(2, 3)), F32(1)));
  INVALID("turns f32 [3] into f32 [1]",
          wa_nn_forward(pass, wa_residual(pass, wa_linear(pass, F32(1, 3), nullptr)), F32(3)));
  INVALID("layer 0 is NULL", wa_residual(pass, nullptr));
  INVALID("the layer is NULL", wa_nn_forward(pass, nullptr, F32(1)));
  INVALID("a multiple of 3 x 2 heads", wa_nn_forward(pass, attention_with(nullptr), F32(4, 9)));
  INVALID("want [2, batch, 2, capacity, size]", attention_with(F32(2, 1, 3, 4, 8)));
  INVALID("this input needs f32 [2, 5, 2, 4, 2]",
          wa_nn_forward(pass, attention_with(F32(2, 1, 2, 4, 2)), F32(5, 1, 12)));
  wa_pass_set_position(pass, 3);
  INVALID("2 positions after 3 do not fit in a cache of 4",
          wa_nn_forward(pass, attention_with(F32(2, 1, 2, 4, 2)), F32(2, 12)));

  wa_layer *deep = wa_activation_layer(pass, WA_RELU);
  for (int depth = 1; depth < 64; depth++)
    deep = wa_residual(pass, deep);
  CHECK(deep);
  REFUSED(-EFBIG, "nested 64 deep", wa_residual(pass, deep));
  wa_layer *doubled = wa_activation_layer(pass, WA_RELU);
  for (int i = 0; i < 21; i++)
    doubled = wa_sequential(pass, (wa_layer *[]){doubled, doubled}, 2);
  REFUSED(-EFBIG, "at most 1048576 layers", doubled);
}

TEST_MAIN(views, matmul, products_in_int8_and_tf32, linear, multi_head_attention, gpt2, memory,
          graphs, mistakes_in_tensors, mistakes_in_layers)
