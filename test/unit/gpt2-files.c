// Reading and saving GPT-2 folders.
// USES: nn
#include "model_files.h"

enum { LAYERS = 2, WIDTH = 64, MLP_WIDTH = 96, CONTEXT = 5, VOCABULARY = 37 };

// The model to be written, in the order of check_weights().
static wa_array arrays[64];
static char names[COUNT(arrays)][64];
static float values[COUNT(arrays)][3 * WIDTH * WIDTH];
static size_t count;
static wa_gpt2_weights *weights;

static wa_array *add(const char *prefix, const char *name, int64_t rows, int64_t columns) {
  snprintf(names[count], sizeof *names, "%s%s", prefix, name);
  size_t size = rows * (columns ? columns : 1);
  uint64_t seed = count;
  for (size_t i = 0; i < size; i++)
    values[count][i] = draw_weight(&seed);
  arrays[count] =
      (wa_array){names[count], WA_F32, columns ? 2 : 1, {rows, columns}, values[count], size * 4};
  return &arrays[count++];
}

static void make_model(const char *prefix) {
  count = 0;
  add(prefix, "wte.weight", VOCABULARY, WIDTH);
  add(prefix, "wpe.weight", CONTEXT, WIDTH);
  add(prefix, "ln_f.weight", WIDTH, 0);
  add(prefix, "ln_f.bias", WIDTH, 0);
  for (int i = 0; i < LAYERS; i++) {
    char layer[32];
    snprintf(layer, sizeof layer, "%sh.%d.", prefix, i);
    add(layer, "ln_1.weight", WIDTH, 0);
    add(layer, "ln_1.bias", WIDTH, 0);
    add(layer, "ln_2.weight", WIDTH, 0);
    add(layer, "ln_2.bias", WIDTH, 0);
    add(layer, "attn.c_attn.weight", WIDTH, 3 * WIDTH);
    add(layer, "attn.c_attn.bias", 3 * WIDTH, 0);
    add(layer, "attn.c_proj.weight", WIDTH, WIDTH);
    add(layer, "attn.c_proj.bias", WIDTH, 0);
    add(layer, "mlp.c_fc.weight", WIDTH, MLP_WIDTH);
    add(layer, "mlp.c_fc.bias", MLP_WIDTH, 0);
    add(layer, "mlp.c_proj.weight", MLP_WIDTH, WIDTH);
    add(layer, "mlp.c_proj.bias", WIDTH, 0);
  }
}

static int reopen(const char *folder, wa_dtype dtype) {
  wa_gpt2_weights_release(weights);
  return wa_gpt2_weights_open(folder, dtype, &weights);
}

static int open_model(const char *settings, wa_dtype dtype) {
  put("config.json",
      "{%s \"n_layer\": %d, \"n_head\": 4, \"n_embd\": %d, \"n_inner\": %d, \"n_positions\": %d, "
      "\"vocab_size\": %d}",
      settings, LAYERS, WIDTH, MLP_WIDTH, CONTEXT, VOCABULARY);
  SUCCEEDS(wa_safetensors_save("model.safetensors", arrays, count, nullptr));
  return reopen(".", dtype);
}

static const void *at(uint64_t offset) {
  assert_true(offset % 256 == 0 && offset < weights->bytes);
  return (char *)weights->data + offset;
}

static void check_matrix(wa_gpt2_matrix matrix, wa_dtype dtype, size_t index, bool is_transposed) {
  size_t rows = matrix.rows, columns = matrix.columns;
  assert_int_equal(rows, arrays[index].shape[is_transposed]);
  assert_int_equal(columns, arrays[index].shape[!is_transposed]);
  for (size_t i = 0; i < rows * columns; i++) {
    float want = values[index][is_transposed ? (i % columns * rows) + (i / columns) : i], got;
    if (dtype == WA_I4)
      got = int4_weight(at(matrix.weights), at(matrix.scales), weights->group, i);
    else
      wa_convert(&got, WA_F32, (char *)at(matrix.weights) + (i * wa_dtype_bits(dtype) / 8), dtype,
                 1);
    // Weights are below 1: half a unit in the last place, or a step and a half of int4's clipping.
    float tolerance = (float[]){[WA_F16] = 0x1p-12f, [WA_BF16] = 0x1p-9f, [WA_I4] = 0.2f}[dtype];
    if (!(fabsf(got - want) <= tolerance))
      fail_msg("%s[%zu]: got %g, want %g", names[index], i, got, want);
  }
}

static void check_vector(uint64_t offset, size_t index) {
  assert_memory_equal(at(offset), values[index], arrays[index].bytes);
}

static void check_weights(void) {
  wa_dtype dtype = weights->dtype;
  check_matrix(weights->tokens, dtype, 0, false);
  check_matrix(weights->positions, dtype == WA_I4 ? WA_F16 : dtype, 1, false);
  check_vector(weights->final_norm.gain, 2);
  check_vector(weights->final_norm.bias, 3);
  size_t next = 4;
  for (const wa_gpt2_layer *layer = weights->layers; layer < weights->layers + LAYERS; layer++) {
    const wa_gpt2_norm norms[] = {layer->attention_norm, layer->mlp_norm};
    const wa_gpt2_matrix matrices[] = {layer->qkv, layer->attention_out, layer->mlp_in,
                                       layer->mlp_out};
    for (size_t i = 0; i < COUNT(norms); i++) {
      check_vector(norms[i].gain, next++);
      check_vector(norms[i].bias, next++);
    }
    for (size_t i = 0; i < COUNT(matrices); i++) {
      check_matrix(matrices[i], dtype, next++, true);
      check_vector(matrices[i].bias, next++);
    }
  }
}

static bool is_tied(void) { return weights->head.weights == weights->tokens.weights; }

static const wa_dtype dtypes[] = {WA_F32, WA_F16, WA_BF16, WA_I4};

static void reads_either_key_style_as_each_type(void **) {
  for (size_t i = 0; i < 2 * COUNT(dtypes); i++) {
    make_model(i % 2 ? "transformer." : "");
    *add("h.0.", "attn.bias", 1, 1) =
        (wa_array){"h.0.attn.bias", WA_BOOL, 4, {1, 1, 5, 5}, values, 25};
    add("transformer.h.1.", "attn.masked_bias", 1, 0)->rank = 0;
    SUCCEEDS(open_model("\"eos_token_id\": 36, \"layer_norm_epsilon\": 0.5,", dtypes[i / 2]));
    check_weights();
    assert_true(is_tied() && weights->config.epsilon == 0.5f);
    assert_true(weights->config.heads == 4 && weights->config.end_token == 36);
  }
}

static void takes_either_tied_weight(void **) {
  make_model("transformer.");
  arrays[0].name = "lm_head.weight";
  SUCCEEDS(open_model("", WA_F32));
  check_weights();
  assert_true(is_tied());
  REFUSES(open_model("\"tie_word_embeddings\": false,", WA_F32), EINVAL, "lack 'wte.weight'");

  make_model("");
  REFUSES(open_model("\"tie_word_embeddings\": false,", WA_F32), EINVAL, "lack 'lm_head.weight'");
  wa_array *head = add("", "lm_head.weight", VOCABULARY, WIDTH);
  SUCCEEDS(open_model("", WA_F32));
  check_weights();
  check_matrix(weights->head, WA_F32, count - 1, false);
  head->data = values[0];
  SUCCEEDS(open_model("", WA_F32));
  assert_true(is_tied());
}

static void names_the_weight_that_is_wrong(void **) {
  make_model("");
  for (size_t i = 0; i < count; i++) {
    char message[96];
    snprintf(message, sizeof message, "lack '%s'", names[i]);
    arrays[i].name = "other";
    REFUSES(open_model("", WA_F16), EINVAL, message);
    arrays[i].name = names[i];
  }
  REFUSES(open_model("\"max_position_embeddings\": 1048576,", WA_F32), EINVAL,
          "'wpe.weight' has the shape [5, 64], but config.json implies [1048576, 64]");
  REFUSES(open_model("\"num_hidden_layers\": 1,", WA_F32), EINVAL, "have 'h.1.ln_1.weight'");
  values[8][100] = 65520;
  SUCCEEDS(open_model("", WA_BF16));
  REFUSES(reopen(".", WA_F16), EINVAL,
          "'h.0.attn.c_attn.weight' holds 65520, which is no finite f16");
  values[3][0] = NAN;
  REFUSES(open_model("", WA_F32), EINVAL, "'ln_f.bias' holds nan");
  arrays[2].dtype = WA_I32;
  REFUSES(open_model("", WA_F32), ENOTSUP, "'ln_f.weight' is int32");
  REFUSES(reopen(".", WA_I8), EINVAL, "not int8");
}

static int read_config(const char *text, wa_gpt2_config *config) {
  put("config.json", "%s", text);
  return wa_gpt2_config_read(".", config);
}

static void reads_config(void **) {
  wa_gpt2_config config;
  REFUSES(wa_gpt2_config_read("absent", &config), ENOENT, "no folder 'absent'");
  REFUSES(wa_gpt2_config_read(".", &config), ENOENT, "config.json");
  SUCCEEDS(
      read_config("\uFEFF{\r\n\"n_embd\": 1600, \"n_head\": 25, \"n_inner\": null}\r\n", &config));
  assert_true(config.mlp_width == 6400 && config.layers == 12 && config.context == 1024);
  assert_true(config.end_token == 50256 && config.epsilon == 1e-5f);
  SUCCEEDS(read_config("{\"vocab_size\": 100, \"eos_token_id\": 50256}", &config));
  assert_int_equal(config.end_token, -1);
  REFUSES(wa_gpt2_config_read("config.json", &config), ENOTDIR, "not a folder");
  REFUSES(read_config("{\"model_type\": \"llama\"}", &config), ENOTSUP, "model_type is \"llama\"");
  REFUSES(read_config("{\"activation_function\": \"relu\"}", &config), ENOTSUP, "\"relu\"");
  REFUSES(read_config("{\"scale_attn_by_inverse_layer_idx\": true}", &config), ENOTSUP, "inverse");
  REFUSES(read_config("{\"n_head\": 0}", &config), EINVAL, "n_head is 0");
  REFUSES(read_config("{\"n_head\": \"12\"}", &config), EINVAL, "n_head is \"12\"");
  REFUSES(read_config("{\"n_head\": 7}", &config), EINVAL, "does not divide");
  REFUSES(read_config("{\"n_layer\": 4294967297}", &config), EFBIG, "from 1 to 1024");
  REFUSES(read_config("{\"layer_norm_epsilon\": -1}", &config), EINVAL, "layer_norm_epsilon");
  REFUSES(read_config("{\n\"n_layer\": 2,\n}", &config), EINVAL, "line 3");
  make_model("");
  REFUSES(open_model("\"hidden_size\": 48,", WA_I4), ENOTSUP, "multiples of 32");
}

static void saved_weights_come_back_the_same(void **) {
  for (size_t i = 0; i < 2 * COUNT(dtypes); i++) {
    make_model("");
    if (i % 2)
      add("", "lm_head.weight", VOCABULARY, WIDTH);
    SUCCEEDS(open_model("\"layer_norm_epsilon\": 3.3e-7,", dtypes[i / 2]));
    char folder[] = {(char)('a' + i), 0};
    SUCCEEDS(wa_gpt2_weights_save(weights, folder));
    REFUSES(wa_gpt2_weights_save(weights, folder), EEXIST, "model.safetensors is there already");
    wa_gpt2_weights *first = weights;
    SUCCEEDS(wa_gpt2_weights_open(folder, first->dtype, &weights));
    assert_true(weights->bytes == first->bytes && is_tied() == !(i % 2));
    assert_memory_equal(&weights->config, &first->config, sizeof first->config);
    assert_memory_equal(weights->data, first->data, first->bytes);
    wa_gpt2_weights_release(first);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_A_DIRECTORY(reads_either_key_style_as_each_type), IN_A_DIRECTORY(takes_either_tied_weight),
      IN_A_DIRECTORY(names_the_weight_that_is_wrong),      IN_A_DIRECTORY(reads_config),
      IN_A_DIRECTORY(saved_weights_come_back_the_same),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
