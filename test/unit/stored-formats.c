// Files as earlier releases wrote them still open, and those of later ones are refused.
//
// Users have stored such files. So the code that lays them down shares nothing with the library's
// writers, and must stay as it is: a new version of a format gets new cases.
// USES: nn
#include "model_files.h"

#include <warpasync/nn_lora.h>
#include <warpasync/nn_train.h>

// safetensors.

static char header[1 << 14];
static uint8_t data[1 << 17];
static size_t data_bytes;

#define TEXT(...) text((char[128]){}, __VA_ARGS__)
__attribute__((format(printf, 2, 3))) static char *text(char *to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  assert_in_range(vsnprintf(to, 128, format, arguments), 0, 127);
  va_end(arguments);
  return to;
}

/// From 0 to 250, for each element of each tensor.
static int byte_at(const char *name, int index) {
  int sum = index * 37 + index / 251;
  for (; *name; name++)
    sum = (sum * 3 + *name) % 251;
  return sum;
}

/// Exact in f16. Sums of a few products are exact in f32. Only a second moment is never negative.
static float number_at(const char *name, int index) {
  return (float)(byte_at(name, index) - (strstr(name, "_sq") ? 0 : 100)) / 128;
}

static void begin_file(const char *metadata) {
  snprintf(header, sizeof header, "{\"__metadata__\":{%s}", metadata);
  data_bytes = 0;
}

/// `type` is U8, F16 or F32. With no `columns`, it has one axis.
static void add(const char *name, const char *type, int rows, int columns) {
  size_t start = data_bytes, size = strtoul(type + 1, nullptr, 10) / 8, used = strlen(header);
  for (int i = 0; i < rows * (columns ? columns : 1); i++, data_bytes += size) {
    assert_true(data_bytes + size <= sizeof data);
    uint8_t byte = byte_at(name, i);
    float single = number_at(name, i);
    _Float16 half = (_Float16)single;
    memcpy(data + data_bytes, (void *[]){&byte, &half, &single}[size / 2], size);
  }
  snprintf(header + used, sizeof header - used,
           ",\"%s\":{\"dtype\":\"%s\",\"shape\":[%d%s],\"data_offsets\":[%zu,%zu]}", name, type,
           rows, columns ? TEXT(",%d", columns) : "", start, data_bytes);
}

static void end_file(const char *path) {
  size_t used = strlen(header);
  snprintf(header + used, sizeof header - used, "}%*s", (int)(7 - (used % 8)), "");
  put_tensors(path, header, data, data_bytes);
}

// int4 weights, version 1.

enum { LAYERS = 2, WIDTH = 64, MLP_WIDTH = 128, CONTEXT = 5, VOCABULARY = 37 };

static const struct {
  const char *name;
  int outputs, inputs;
} matrices[] = {{"attn.c_attn", 3 * WIDTH, WIDTH},
                {"attn.c_proj", WIDTH, WIDTH},
                {"mlp.c_fc", MLP_WIDTH, WIDTH},
                {"mlp.c_proj", WIDTH, MLP_WIDTH}};

static int group;
static wa_gpt2_weights *weights;

static void add_int4(const char *module, int outputs, int inputs) {
  add(TEXT("%s.weight.nibbles", module), "U8", outputs, inputs / 2);
  add(TEXT("%s.weight.scales", module), "F16", outputs, inputs / group);
}

static void add_norm(const char *module) {
  add(TEXT("%s.weight", module), "F32", WIDTH, 0);
  add(TEXT("%s.bias", module), "F32", WIDTH, 0);
}

static void put_int4(const char *version, int group_size, bool is_tied) {
  group = group_size;
  put("config.json",
      "{\"model_type\": \"gpt2\", \"architectures\": [\"GPT2LMHeadModel\"],\n"
      "\"activation_function\": \"gelu_new\", \"n_layer\": 2, \"n_head\": 4, \"n_embd\": 64,\n"
      "\"n_inner\": 128, \"n_positions\": 5, \"vocab_size\": 37, \"bos_token_id\": 36,\n"
      "\"eos_token_id\": 36, \"layer_norm_epsilon\": 0.25, \"tie_word_embeddings\": %s}\n",
      is_tied ? "true" : "false");
  begin_file(
      TEXT("\"warpasync.int4.version\":\"%s\",\"warpasync.int4.group\":\"%d\"", version, group));
  add("transformer.wpe.weight", "F16", CONTEXT, WIDTH);
  add_norm("transformer.ln_f");
  for (int layer = 0; layer < LAYERS; layer++) {
    add_norm(TEXT("transformer.h.%d.ln_1", layer));
    add_norm(TEXT("transformer.h.%d.ln_2", layer));
    for (size_t i = 0; i < COUNT(matrices); i++) {
      const char *module = TEXT("transformer.h.%d.%s", layer, matrices[i].name);
      add(TEXT("%s.bias", module), "F32", matrices[i].outputs, 0);
      add_int4(module, matrices[i].outputs, matrices[i].inputs);
    }
  }
  if (!is_tied)
    add_int4("lm_head", VOCABULARY, WIDTH);
  add_int4("transformer.wte", VOCABULARY, WIDTH);
  end_file("model.safetensors");
}

static int open_weights(const char *adapter, wa_dtype dtype) {
  wa_gpt2_weights_release(weights);
  return wa_gpt2_weights_open_adapted(".", adapter, dtype, &weights);
}

static void check_number(const char *name, int index, double got, double want, double tolerance) {
  if (!(fabs(got - want) <= tolerance))
    fail_msg("%s[%d]: got %.9g, want %.9g", name, index, got, want);
}

static void check_floats(const char *name, uint64_t offset, bool is_f16, int count) {
  const void *values = (char *)weights->data + offset;
  for (int i = 0; i < count; i++)
    check_number(name, i,
                 is_f16 ? (float)((const _Float16 *)values)[i] : ((const float *)values)[i],
                 number_at(name, i), 0);
}

static void check_norm(const char *module, wa_gpt2_norm norm) {
  check_floats(TEXT("%s.weight", module), norm.gain, false, WIDTH);
  check_floats(TEXT("%s.bias", module), norm.bias, false, WIDTH);
}

/// Unless `rank` is 0, an adapter has added 3 B A.
static void check_matrix(const char *module, wa_gpt2_matrix matrix, int rows, int columns,
                         int rank) {
  assert_true(matrix.rows == rows && matrix.columns == columns);
  const char *nibbles = TEXT("%s.weight.nibbles", module),
             *scales = TEXT("%s.weight.scales", module);
  const char *a = TEXT("base_model.model.%s.lora_A.weight", module);
  const char *b = TEXT("base_model.model.%s.lora_B.weight", module);
  const char *block = weights->data;
  for (int i = 0; i < rows * columns; i++) {
    int pair = byte_at(nibbles, i / 2);
    double want = ((i % 2 ? pair / 16 : pair % 16) - 8.0) * number_at(scales, i / group);
    for (int k = 0; k < rank; k++)
      want +=
          3 * number_at(b, (i / columns * rank) + k) * number_at(a, (k * columns) + (i % columns));
    float got = weights->dtype == WA_I4
                    ? int4_weight(block + matrix.weights, block + matrix.scales, weights->group, i)
                    : ((const float *)(block + matrix.weights))[i];
    check_number(module, i, got, want, 0);
  }
}

static bool is_adapted(int layer, size_t matrix) { return layer == 1 || matrix == 0; }

static void check_weights(bool is_tied, int rank) {
  wa_gpt2_config config = weights->config;
  assert_true(config.layers == LAYERS && config.heads == 4 && config.context == CONTEXT);
  assert_true(config.end_token == 36 && config.epsilon == 0.25f);
  check_matrix("transformer.wte", weights->tokens, VOCABULARY, WIDTH, 0);
  check_matrix(is_tied ? "transformer.wte" : "lm_head", weights->head, VOCABULARY, WIDTH, 0);
  check_floats("transformer.wpe.weight", weights->positions.weights, weights->dtype == WA_I4,
               CONTEXT * WIDTH);
  check_norm("transformer.ln_f", weights->final_norm);
  for (int index = 0; index < LAYERS; index++) {
    const wa_gpt2_layer *layer = &weights->layers[index];
    check_norm(TEXT("transformer.h.%d.ln_1", index), layer->attention_norm);
    check_norm(TEXT("transformer.h.%d.ln_2", index), layer->mlp_norm);
    const wa_gpt2_matrix got[] = {layer->qkv, layer->attention_out, layer->mlp_in, layer->mlp_out};
    for (size_t i = 0; i < COUNT(matrices); i++) {
      const char *module = TEXT("transformer.h.%d.%s", index, matrices[i].name);
      check_matrix(module, got[i], matrices[i].outputs, matrices[i].inputs,
                   is_adapted(index, i) ? rank : 0);
      check_floats(TEXT("%s.bias", module), got[i].bias, false, matrices[i].outputs);
    }
  }
}

static void opens_int4_of_version_1(void **) {
  for (int i = 0; i < 4; i++) {
    put_int4("1", i < 2 ? 32 : 64, i < 2);
    SUCCEEDS(open_weights(nullptr, i % 2 ? WA_I4 : WA_F32));
    check_weights(i < 2, 0);
  }
}

static void refuses_other_int4(void **) {
  put_int4("1", 32, true);
  memcpy(data + data_bytes - 2, &(_Float16){INFINITY}, 2);
  put_tensors("model.safetensors", header, data, data_bytes);
  REFUSES(open_weights(nullptr, WA_I4), EINVAL, ".scales' holds inf");
  put_int4("1", 16, true);
  REFUSES(open_weights(nullptr, WA_I4), EINVAL, "group is '16'");
  put_int4("1000", 16, true);
  REFUSES(open_weights(nullptr, WA_I4), ENOTSUP, "int4 weights of format version 1000");
  static const char *const damaged[] = {"", "0", "-1", "1x", "%s"};
  for (size_t i = 0; i < COUNT(damaged); i++) {
    put_int4(damaged[i], 32, true);
    REFUSES(open_weights(nullptr, WA_I4), EINVAL, "which is no format version");
  }
}

// Adapters, version 1.

static void put_adapter(const char *metadata, const char *settings, int rank) {
  put("adapter_config.json",
      "{\"peft_type\": \"LORA\", \"task_type\": \"CAUSAL_LM\", \"fan_in_fan_out\": true,\n"
      "\"target_modules\": [\"c_attn\", \"c_proj\", \"c_fc\"], \"r\": %d, %s}\n",
      rank, settings);
  begin_file(TEXT("\"format\":\"pt\"%s", metadata));
  for (int layer = 0; layer < LAYERS; layer++) {
    for (size_t i = 0; i < COUNT(matrices) && is_adapted(layer, i); i++) {
      const char *module = TEXT("base_model.model.transformer.h.%d.%s", layer, matrices[i].name);
      add(TEXT("%s.lora_A.weight", module), "F32", rank, matrices[i].inputs);
      add(TEXT("%s.lora_B.weight", module), "F32", matrices[i].outputs, rank);
    }
  }
  end_file("adapter_model.safetensors");
}

static void opens_adapters_of_version_1_and_of_peft(void **) {
  put_int4("1", 32, true);
  put_adapter(",\"warpasync.adapter.version\":\"1\"", "\"lora_alpha\": 6", 2);
  SUCCEEDS(open_weights(".", WA_F32));
  check_weights(true, 2);
  put_adapter("", "\"lora_alpha\": 6, \"use_rslora\": true", 4);
  SUCCEEDS(open_weights(".", WA_F32));
  check_weights(true, 4);
}

static void refuses_later_adapters(void **) {
  put_int4("1", 32, true);
  put_adapter(",\"warpasync.adapter.version\":\"1000\"", "\"use_dora\": true", 2);
  REFUSES(open_weights(".", WA_F32), ENOTSUP, "an adapter of format version 1000");
}

// Checkpoints, version 1: of a model that has a parameter `w`, and its last batch in a state.

enum { BATCH = 3, EXAMPLES = 11, STEPS = 4 };

static wa_trainer *trainer;
static wa_tensor *w, *seen, *examples;

static const struct run {
  wa_recipe recipe;
  const char *optimizer, *order;
  int next_examples[BATCH]; ///< Those of the fifth step, which is the second of its epoch.
} runs[] = {
    {{WA_SGD, 0.125, .batch = BATCH, .in_order = true}, "SGD", "in order", {3, 4, 5}},
    {{WA_SGD, 0.125, .momentum = 0.5, .batch = BATCH}, "SGD", "seed 0", {3, 8, 0}},
    {{WA_ADAM, 0.125, .batch = BATCH, .seed = 5}, "Adam", "seed 5", {5, 8, 4}},
    {{WA_ADAMW, 0.125, .batch = BATCH, .seed = UINT64_MAX},
     "AdamW",
     "seed 18446744073709551615",
     {7, 3, 0}},
};

static void put_checkpoint(const char *version, const struct run *run) {
  char metadata[256];
  snprintf(metadata, sizeof metadata,
           "\"format\":\"pt\",\"warpasync.checkpoint\":\"%s\",\"steps\":\"4\",\"optimizer\":\"%s\","
           "\"batch\":\"3\",\"order\":\"%s\"",
           version, run->optimizer, run->order);
  begin_file(metadata);
  add("w", "F32", BATCH, 1);
  add("seen", "F32", BATCH, 1);
  if (run->recipe.momentum)
    add("optimizer.w.momentum_buffer", "F32", BATCH, 1);
  if (run->recipe.optimizer != WA_SGD) {
    add("optimizer.w.exp_avg", "F32", BATCH, 1);
    add("optimizer.w.exp_avg_sq", "F32", BATCH, 1);
  }
  end_file("checkpoint");
}

static wa_tensor *loss(wa_pass *pass, void *) {
  wa_tensor *batch = wa_trainer_batch(pass, trainer, examples);
  wa_nn_copy(pass, seen, batch);
  return wa_nn_mse(pass, w, batch);
}

static void make_trainer(const wa_recipe *recipe) {
  static const float numbers[EXAMPLES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
  wa_trainer_release(trainer);
  wa_tensor_release(examples);
  SUCCEEDS(wa_trainer_create(recipe, &trainer));
  wa_pass *pass = wa_pass_create(0);
  wa_tensor *zeros = wa_nn_full(pass, WA_F32, WA_DIMS(BATCH, 1), 0);
  w = wa_trainer_parameter(pass, trainer, zeros, "w");
  seen = wa_trainer_state(pass, trainer, zeros, "seen");
  examples = wa_tensor_retain(wa_nn_upload(pass, WA_F32, WA_DIMS(EXAMPLES, 1), numbers));
  SUCCEEDS(wa_run(wa_pass_finish(pass), nullptr));
  SUCCEEDS(wa_trainer_prepare(trainer, loss, nullptr));
}

static float element(const wa_tensor *x, int index) {
  float value = NAN;
  SUCCEEDS(wa_run(wa_op_download(&value, (float *)x->data + index, sizeof value), nullptr));
  return value;
}

static double next_w(const struct run *run, int i) {
  double value = number_at("w", i), gradient = 2 * (value - run->next_examples[i]) / BATCH;
  double direction =
      gradient + (run->recipe.momentum * number_at("optimizer.w.momentum_buffer", i));
  if (run->recipe.optimizer != WA_SGD) {
    double first = (0.9 * number_at("optimizer.w.exp_avg", i)) + (0.1 * gradient);
    double second =
        (0.999 * number_at("optimizer.w.exp_avg_sq", i)) + (0.001 * gradient * gradient);
    direction = first / (1 - pow(0.9, STEPS + 1)) / sqrt(second / (1 - pow(0.999, STEPS + 1)));
  }
  return value - (run->recipe.rate * direction);
}

static void resumes_checkpoints_of_version_1(void **) {
  for (const struct run *run = runs; run < runs + COUNT(runs); run++) {
    put_checkpoint("1", run);
    make_trainer(&run->recipe);
    SUCCEEDS(wa_trainer_load(trainer, "checkpoint"));
    assert_int_equal(wa_trainer_describe(trainer).steps, STEPS);
    for (int i = 0; i < BATCH; i++) {
      check_number("w", i, element(w, i), number_at("w", i), 0);
      check_number("seen", i, element(seen, i), number_at("seen", i), 0);
    }
    SUCCEEDS(wa_trainer_run(trainer, 1, nullptr, nullptr));
    for (int i = 0; i < BATCH; i++) {
      check_number("the next batch", i, element(seen, i), run->next_examples[i], 0);
      check_number("the next w", i, element(w, i), next_w(run, i), 1e-6); // A few roundings.
    }
  }
}

static void refuses_later_checkpoints(void **) {
  put_checkpoint("1000", &runs[1]);
  make_trainer(&runs[0].recipe);
  REFUSES(wa_trainer_load(trainer, "checkpoint"), ENOTSUP, "a checkpoint of format version 1000");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_A_DIRECTORY(opens_int4_of_version_1),
      IN_A_DIRECTORY(refuses_other_int4),
      IN_A_DIRECTORY(opens_adapters_of_version_1_and_of_peft),
      IN_A_DIRECTORY(refuses_later_adapters),
      IN_A_DIRECTORY(resumes_checkpoints_of_version_1),
      IN_A_DIRECTORY(refuses_later_checkpoints),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
