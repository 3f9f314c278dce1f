// Reads and writes config.json. What it leaves out has the value that transformers would give it.
#include "gpt2.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

static int read_size(const char *path, const json_t *root, const char *key, const char *other_key,
                     int32_t limit, int32_t *size) {
  if (!wa__json_member(root, key) && other_key)
    key = other_key;
  const json_t *value = wa__json_member(root, key);
  if (!value)
    return 0;
  double number = json_number_value(value);
  if (!(number >= 1 && number <= limit) || number != (int32_t)number)
    return WA__REFUSE(number > limit ? -EFBIG : -EINVAL,
                      "%s: %s is %s, not a whole number from 1 to %d", path, key,
                      wa__json_excerpt(value).text, limit);
  *size = (int32_t)number;
  return 0;
}

static int read_sizes(const char *path, const json_t *root, wa_gpt2_config *config) {
  const struct {
    const char *key, *other_key;
    int32_t limit, *size;
  } sizes[] = {
      {"num_hidden_layers", "n_layer", 1024, &config->layers},
      {"num_attention_heads", "n_head", 1024, &config->heads},
      {"hidden_size", "n_embd", 1 << 16, &config->width},
      {"n_inner", nullptr, 1 << 18, &config->mlp_width},
      {"max_position_embeddings", "n_positions", 1 << 20, &config->context},
      {"vocab_size", nullptr, 1 << 22, &config->vocabulary},
  };
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
    int result =
        read_size(path, root, sizes[i].key, sizes[i].other_key, sizes[i].limit, sizes[i].size);
    if (result < 0)
      return result;
  }
  if (config->mlp_width == 0)
    config->mlp_width = 4 * config->width;
  if (config->width % config->heads)
    return WA__REFUSE(-EINVAL, "%s: n_embd is %d, which n_head, %d, does not divide", path,
                      config->width, config->heads);
  return 0;
}

// Refuses the settings under which the same weights compute something else.
static int check_kind(const char *path, const json_t *root) {
  static const struct wa__json_choice settings[] = {
      {"model_type", {"\"gpt2\""}},
      {"activation_function", {"\"gelu_new\"", "\"gelu_pytorch_tanh\"", "\"gelu_fast\""}},
      {"scale_attn_weights", {"true"}},
      {"scale_attn_by_inverse_layer_idx", {"false"}},
      {"add_cross_attention", {"false"}},
  };
  return wa__check_choices(path, root, settings, sizeof settings / sizeof *settings, "GPT-2's");
}

static int read_end_token(const char *path, const json_t *root, wa_gpt2_config *config) {
  const json_t *value = json_object_get(root, "eos_token_id");
  if (json_array_size(value) == 1)
    value = json_array_get(value, 0);
  if (value && !json_is_null(value) && !json_is_integer(value))
    return WA__REFUSE(-EINVAL, "%s: eos_token_id is %s, not one id", path,
                      wa__json_excerpt(value).text);
  json_int_t id = !value ? 50256 : json_is_null(value) ? -1 : json_integer_value(value);
  config->end_token = id >= 0 && id < config->vocabulary ? (int32_t)id : -1;
  return 0;
}

int wa__gpt2_config_read(const char *folder, wa_gpt2_config *config, bool *may_tie) {
  if (!wa__is_folder(folder))
    return wa__exists(folder)
               ? WA__REFUSE(-ENOTDIR, "%s is not a folder; name the one that has config.json",
                            folder)
               : WA__REFUSE(-ENOENT, "there is no folder '%s'", folder);
  char path[PATH_MAX];
  json_auto_t *root = nullptr;
  wa_gpt2_config read = {
      .layers = 12, .heads = 12, .width = 768, .context = 1024, .vocabulary = 50257};
  int result = wa__join_path(path, folder, "config.json");
  if (result < 0 || (result = wa__read_json(path, &root)) < 0 ||
      (result = check_kind(path, root)) < 0 || (result = read_sizes(path, root, &read)) < 0 ||
      (result = read_end_token(path, root, &read)) < 0)
    return result;
  const json_t *value = wa__json_member(root, "layer_norm_epsilon");
  double epsilon = value ? json_number_value(value) : 1e-5;
  if (!(epsilon >= FLT_MIN && epsilon <= 1))
    return WA__REFUSE(-EINVAL, "%s: layer_norm_epsilon is %s, not a number above 0 and up to 1",
                      path, wa__json_excerpt(value).text);
  read.epsilon = (float)epsilon;
  *may_tie = !json_is_false(json_object_get(root, "tie_word_embeddings"));
  *config = read;
  return 0;
}

int wa_gpt2_config_read(const char *folder, wa_gpt2_config *config) {
  bool may_tie;
  return wa__gpt2_config_read(folder, config, &may_tie);
}

int wa__gpt2_config_write(const char *path, const wa_gpt2_config *config, bool is_tied) {
  json_auto_t *end = config->end_token < 0 ? json_null() : json_integer(config->end_token);
  json_auto_t *root = json_pack(
      "{ss s[s] ss si si si si si si sO sO sf sb}", "model_type", "gpt2", "architectures",
      "GPT2LMHeadModel", "activation_function", "gelu_new", "n_layer", config->layers, "n_head",
      config->heads, "n_embd", config->width, "n_inner", config->mlp_width, "n_positions",
      config->context, "vocab_size", config->vocabulary, "bos_token_id", end, "eos_token_id", end,
      "layer_norm_epsilon", (double)config->epsilon, "tie_word_embeddings", is_tied);
  char *text = json_dumps(root, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
  if (!text)
    return wa__no_memory(path);
  int result = wa__write_file(path, (struct wa__bytes[]){{text, strlen(text)}, {"\n", 1}}, 2);
  free(text);
  return result;
}
