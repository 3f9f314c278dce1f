// Fine-tunes GPT-2 with LoRA on WikiText-2's validation text, and scores its test text before and
// after. `gpt2-inference --adapter` loads the result, and so does peft.
//
// USES: nn
// SOURCES: ../gpt2-layers/model.c ../common/training/loop.c ../common/training/curve.c
#include "../common/training/loop.h"
#include "lora.h"
#include "text.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char usage[] =
    "usage: gpt2-lora --model DIR --data DIR [OPTION...]\n"
    "Trains a LoRA adapter on the data's valid.txt, and gives the perplexity of its test.txt.\n"
    "WikiText-2 is in word_language_model/data/wikitext-2 of github.com/pytorch/examples, and\n"
    "its original files, such as wiki.valid.tokens, serve too.\n"
    "\n"
    "  --model DIR        A Hugging Face folder, such as that of openai-community/gpt2\n"
    "  --adapter DIR      Where to save the adapter (default: gpt2-adapter)\n"
    "  --dtype TYPE       Of the frozen weights: f32, f16, bf16 or int4 (default: f16, or int4\n"
    "                     for a folder in int4)\n"
    "  --rank R           Of the adapter (default: 8)\n"
    "  --tokens N         In each example (default: 256, or the model's context)\n"
    "  --test-tokens N    Scores only that many\n";

#define REQUIRE(condition, ...)                                                                    \
  ((condition) ? (void)0 : training_check(wa_fail(-EINVAL, __VA_ARGS__)))

static const char *folder, *adapter = "gpt2-adapter", *type_name;
static int64_t length = -1, test_tokens = INT64_MAX;

static wa_dtype choose_type(void) {
  if (!type_name)
    return folder_is_int4(folder) ? WA_I4 : WA_F16;
  wa_dtype type;
  if (!type_named(type_name, &type))
    errx(2, "--dtype %s: want f32, f16, bf16 or int4", type_name);
  return type;
}

/// Sets errno if it is not.
static bool is_writable_folder(const char *path) {
  int fd = open(path, O_DIRECTORY | O_PATH);
  return fd >= 0 && close(fd) == 0 && access(path, W_OK | X_OK) == 0;
}

static struct text read_part(const struct training *run, const char *part,
                             const wa_tokenizer *tokenizer, const wa_gpt2_config *config) {
  struct text text = {};
  training_check(text_read(run->data, part, tokenizer, &text));
  for (size_t i = 0; i < text.count; i++)
    REQUIRE(text.ids[i] < config->vocabulary, "the tokenizer gave token %d, but the model has %d",
            text.ids[i], config->vocabulary);
  return text;
}

/// Over every token but the first, in windows as in training. The last window may be short.
static double perplexity(const struct training *run, const struct lora *lora, struct text text) {
  int64_t count = (int64_t)text.count - 1 < test_tokens ? (int64_t)text.count - 1 : test_tokens;
  double sum = 0;
  for (int64_t done = 0, size = length; done < count;) {
    size = count - done < size ? count - done : size;
    int64_t rows =
        (count - done) / size < run->recipe.batch ? (count - done) / size : run->recipe.batch;
    wa_tensor *windows = nullptr;
    training_check(lora_windows(run->device, text.ids + done, rows, size, &windows));
    float loss = 0;
    wa_pass *pass = wa_pass_create(run->device);
    wa_nn_download(pass, &loss, lora_score(pass, lora, windows));
    training_run(run, pass);
    wa_tensor_release(windows);
    sum += (double)loss * (double)(rows * size);
    done += rows * size;
  }
  return exp(sum / (double)count);
}

int main(int argc, char **argv) {
  struct lora lora = {.rank = 8};
  const struct training_option options[] = {{"model", .text = &folder},
                                            {"adapter", .text = &adapter},
                                            {"dtype", .text = &type_name},
                                            {"rank", .number = &lora.rank},
                                            {"tokens", .number = &length},
                                            {"test-tokens", .number = &test_tokens},
                                            {}};
  // Unscaled, most of a logit's gradient is too small for f16.
  struct training run = {usage, options, .epochs = 1,
                         .recipe = {WA_ADAMW, .rate = 1e-3, .loss_scale = 1024, .batch = 8}};
  training_begin(&run, argc, argv);
  if (!folder)
    errx(2, "--model is missing");
  wa_dtype type = choose_type();
  wa_gpt2_config config;
  training_check(wa_gpt2_config_read(folder, &config));
  length = length >= 0 ? length : config.context < 256 ? config.context : 256;
  if (!length || length > config.context)
    errx(2, "--tokens: want 1 to the model's context, %d", config.context);
  if (!lora.rank || lora.rank > config.width)
    errx(2, "--rank: want 1 to the model's width, %d", config.width);

  wa_tokenizer *tokenizer;
  training_check(wa_tokenizer_open(folder, &tokenizer));
  struct text train = read_part(&run, "valid", tokenizer, &config);
  struct text test = read_part(&run, "test", tokenizer, &config);
  wa_tokenizer_release(tokenizer);
  REQUIRE((int64_t)train.count > length, "the text to train on has %zu tokens; want over %ld",
          train.count, length);
  REQUIRE(test.count > 1 && test_tokens, "the test text has no token to predict");
  // Before the training, so that none is lost for want of a place.
  REQUIRE((mkdir(adapter, 0777) == 0 || errno == EEXIST) && is_writable_folder(adapter),
          "cannot save into %s: %s", adapter, strerror(errno));

  wa_gpt2_weights *weights;
  training_check(wa_gpt2_weights_open(folder, type, &weights));
  lora.trainer = run.trainer;
  lora.seed = run.recipe.seed;
  training_check(lora_load(&lora, weights));
  wa_gpt2_weights_release(weights);
  int64_t examples = ((int64_t)train.count - 1) / length;
  training_check(lora_windows(run.device, train.ids, examples, length, &lora.windows));

  double before = perplexity(&run, &lora, test);
  training_loop(&run, examples, lora_loss, &lora);
  double after = perplexity(&run, &lora, test);
  REQUIRE(
      isfinite(after),
      "the test perplexity is not finite, so the adapter is not saved; a lower --rate may help");
  if (wa_trainer_describe(run.trainer).rank == 0)
    training_check(lora_save(&lora, adapter));
  lora_release(&lora);
  free(train.ids);
  free(test.ids);
  training_end(&run, "test perplexity %.2f, from %.2f without the adapter in %s", after, before,
               adapter);
  return 0;
}
