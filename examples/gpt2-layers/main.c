// Runs GPT-2 from a host program, one operation at a time. It continues a text greedily, as
// gpt2-inference does in one launch, or gives the text's perplexity.
//
// USES: nn
#include "model.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: gpt2-layers --model DIR (--prompt TEXT [--prompt TEXT...] | --prompt-file FILE)\n"
    "                   [--tokens N | --perplexity] [--dtype f32|f16|bf16|int4] [--logits FILE]\n";

enum {
  DEFAULT_TOKENS = 50,
  MOST_PROMPT_BYTES = 64 << 20,
  // The most tokens in a pass, which bounds its memory: when scoring, and when generating.
  CHUNK = 128,
  PROMPT_CHUNK = 32,
};

struct prompt {
  const char *text; ///< NULL for the file.
  int32_t *ids;
  long count;
  long tokens; ///< To add.
};

struct options {
  const char *folder, *prompt_file, *logits_file;
  struct prompt *prompts;
  int prompt_count;
  long tokens; ///< Or -1.
  bool scores;
  wa_dtype dtype;
};

__attribute__((format(printf, 2, 3))) static _Noreturn void quit(int status, const char *format,
                                                                 ...) {
  va_list arguments;
  va_start(arguments, format);
  fputs("gpt2-layers: ", stderr);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fprintf(stderr, "\n%s", status == 2 ? usage : "");
  exit(status);
}

static void check(int result) {
  if (result < 0)
    quit(1, "%s", wa_last_error());
}

static long parse_count(const char *text) {
  char *end;
  long count = strtol(text, &end, 10);
  if (end == text || *end || count < 0)
    quit(2, "--tokens %s: want a count", text);
  return count;
}

static struct options parse_options(int argc, char **argv) {
  static const struct option known[] = {{"model", required_argument, nullptr, 'm'},
                                        {"prompt", required_argument, nullptr, 'p'},
                                        {"prompt-file", required_argument, nullptr, 'f'},
                                        {"tokens", required_argument, nullptr, 'n'},
                                        {"dtype", required_argument, nullptr, 't'},
                                        {"logits", required_argument, nullptr, 'l'},
                                        {"perplexity", no_argument, nullptr, 's'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {}};
  struct options options = {.prompts = calloc(argc, sizeof *options.prompts), .tokens = -1};
  if (!options.prompts)
    quit(1, "out of memory");
  const char *dtype = nullptr;
  for (int letter; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    if (letter == 'h' || letter == '?') {
      fputs(usage, letter == 'h' ? stdout : stderr);
      exit(letter == 'h' ? 0 : 2);
    }
    options.folder = letter == 'm' ? optarg : options.folder;
    if (letter == 'p')
      options.prompts[options.prompt_count++].text = optarg;
    options.prompt_file = letter == 'f' ? optarg : options.prompt_file;
    options.tokens = letter == 'n' ? parse_count(optarg) : options.tokens;
    options.logits_file = letter == 'l' ? optarg : options.logits_file;
    dtype = letter == 't' ? optarg : dtype;
    options.scores |= letter == 's';
  }
  if (optind < argc)
    quit(2, "'%s' belongs to no option", argv[optind]);
  if (!options.folder || !options.prompt_count == !options.prompt_file)
    quit(2, "want a model, and either prompts or a file");
  options.prompt_count += !!options.prompt_file;
  options.dtype = folder_is_int4(options.folder) ? WA_I4 : WA_F32;
  if (dtype && !type_named(dtype, &options.dtype))
    quit(2, "--dtype %s: there is no such type", dtype);
  return options;
}

static int32_t *encode_prompt(const char *prompt, const char *path, const wa_tokenizer *tokenizer,
                              size_t *count) {
  int32_t *ids;
  if (prompt) {
    check(wa_tokenizer_encode(tokenizer, prompt, strlen(prompt), &ids, count));
    return ids;
  }
  FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  char *text = file ? malloc(MOST_PROMPT_BYTES + 1) : nullptr;
  size_t bytes = text ? fread(text, 1, MOST_PROMPT_BYTES + 1, file) : 0;
  if (!text || ferror(file))
    quit(1, "%s: %s", path, strerror(errno));
  if (bytes > MOST_PROMPT_BYTES)
    quit(1, "%s: a prompt has at most 64 MiB", path);
  check(wa_tokenizer_encode(tokenizer, text, bytes, &ids, count));
  free(text);
  fclose(file);
  return ids;
}

static struct model load(const struct options *options, long capacity) {
  wa_gpt2_weights *weights;
  struct model model;
  check(wa_gpt2_weights_open(options->folder, options->dtype, &weights));
  check(model_load(&model, weights, (struct model_options){.capacity = capacity}));
  wa_gpt2_weights_release(weights);
  return model;
}

static long least(long a, long b) { return a < b ? a : b; }

/// An embedding would give NaN for these.
static void check_vocabulary(const wa_gpt2_config *config, const int32_t *ids, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (ids[i] >= config->vocabulary)
      quit(1, "the tokenizer gave token %d, but the model has %d", ids[i], config->vocabulary);
}

/// The pool keeps what passes have used, which is of no use to one of another size.
static wa_pass *begin_pass(long tokens) {
  static long before;
  if (tokens != before)
    check(wa_device_trim(0));
  before = tokens;
  return wa_pass_create(0);
}

/// The likeliest token after `count` more, of which the first is at `position`. `kept` is NULL, or
/// gets the logits.
static int32_t predict(const struct model *model, const int32_t *ids, long count, long position,
                       float *kept) {
  int32_t next = 0;
  for (long done = 0; done < count; done += PROMPT_CHUNK) {
    long size = least(PROMPT_CHUNK, count - done);
    wa_pass *pass = begin_pass(size);
    wa_tensor *chunk = wa_nn_upload(pass, WA_I32, WA_DIMS(size), ids + done);
    wa_tensor *logits = model_next(pass, model, chunk, position + done);
    wa_nn_download(pass, &next, wa_nn_reduce(pass, WA_REDUCE_ARGMAX, logits, -1));
    if (kept)
      wa_nn_download(pass, kept, logits);
    check(wa_run(wa_pass_finish(pass), nullptr));
  }
  return next;
}

/// Sets how many tokens to add, and starts an empty prompt.
static void plan_continuation(struct prompt *prompt, const wa_gpt2_config *config, long wanted) {
  if (prompt->count == 0) { // In training, each text came after the end of another.
    if (config->end_token < 0)
      quit(1, "the prompt is empty, and the model has no end token to start from");
    free(prompt->ids);
    if (!(prompt->ids = malloc(sizeof *prompt->ids)))
      quit(1, "out of memory");
    prompt->ids[prompt->count++] = config->end_token;
  }
  long room = config->context - prompt->count;
  if (room < 1 || wanted > room)
    quit(1,
         "the prompt has %ld tokens and the model's context is %d, which leaves room for %ld more",
         prompt->count, config->context, room < 0 ? 0 : room);
  prompt->tokens = wanted < 0 ? least(room, DEFAULT_TOKENS) : wanted;
}

/// `file` is NULL, or gets the logits.
static void print_continuation(const struct model *model, const wa_gpt2_config *config,
                               const wa_tokenizer *tokenizer, struct prompt prompt, FILE *file) {
  float *logits = file ? calloc(config->vocabulary, sizeof *logits) : nullptr;
  if (file && !logits)
    quit(1, "out of memory");
  wa_decoding decoding = {};
  int32_t token = 0;
  for (long made = 0; made < prompt.tokens; made++) {
    token = made ? predict(model, &token, 1, prompt.count + made - 1, logits)
                 : predict(model, prompt.ids, prompt.count, 0, logits);
    if (file && (fwrite(logits, config->vocabulary * sizeof *logits, 1, file) != 1 || fflush(file)))
      quit(1, "cannot write the logits: %s", strerror(errno));
    if (token == config->end_token)
      break;
    fwrite(decoding.text, 1, wa_tokenizer_decode(tokenizer, &decoding, token), stdout);
    fflush(stdout);
  }
  fwrite(decoding.text, 1, wa_tokenizer_decode(tokenizer, &decoding, WA_END_OF_TOKENS), stdout);
  putchar('\n');
  free(logits);
}

/// The sum of -log p over the `count` tokens after the first of `ids`, which is at `position`.
static double surprise(const struct model *model, long vocabulary, const int32_t *ids, long count,
                       long position) {
  int64_t picks[CHUNK];
  for (long i = 0; i < count; i++)
    picks[i] = (i * vocabulary) + ids[i + 1];
  wa_pass *pass = begin_pass(count);
  wa_tensor *states =
      model_states(pass, model, wa_nn_upload(pass, WA_I32, WA_DIMS(count), ids), position);
  wa_tensor *logits = wa_nn_forward(pass, model->head, states);
  // As a table with one logit a row, they can be looked up.
  wa_layer *table = wa_embedding(pass, wa_nn_reshape(pass, logits, WA_DIMS(-1, 1)));
  wa_tensor *picked = wa_nn_forward(pass, table, wa_nn_upload(pass, WA_I64, WA_DIMS(count), picks));
  wa_tensor *losses =
      wa_nn_binary(pass, WA_SUBTRACT, wa_nn_reduce(pass, WA_REDUCE_LOG_SUM_EXP, logits, 1), picked);
  float sum = 0;
  wa_nn_download(pass, &sum, wa_nn_reduce(pass, WA_REDUCE_SUM, losses, 0));
  check(wa_run(wa_pass_finish(pass), nullptr));
  return sum;
}

/// Scores a context at a time. The first token of each has nothing to be predicted from.
static void print_perplexity(const struct model *model, const wa_gpt2_config *config,
                             const int32_t *ids, long count) {
  double sum = 0;
  long scored = 0;
  for (long start = 0; start < count; start += config->context) {
    long inputs = least(config->context, count - start) - 1;
    for (long at = 0; at < inputs; at += CHUNK)
      sum += surprise(model, config->vocabulary, ids + start + at, least(CHUNK, inputs - at), at);
    scored += inputs;
  }
  printf("perplexity %.4f over %ld tokens\n", exp(sum / scored), scored);
}

int main(int argc, char **argv) {
  struct options options = parse_options(argc, argv);
  wa_gpt2_config config;
  wa_tokenizer *tokenizer;
  check(wa_gpt2_config_read(options.folder, &config));
  check(wa_tokenizer_open(options.folder, &tokenizer));
  struct prompt *end = options.prompts + options.prompt_count;
  long capacity = 0;
  for (struct prompt *prompt = options.prompts; prompt < end; prompt++) {
    size_t count;
    prompt->ids = encode_prompt(prompt->text, options.prompt_file, tokenizer, &count);
    prompt->count = (long)count;
    check_vocabulary(&config, prompt->ids, count);
    if (!options.scores)
      plan_continuation(prompt, &config, options.tokens);
    else if (count < 2)
      quit(1, "--perplexity: the prompt needs two tokens or more");
    if (capacity < prompt->count + prompt->tokens)
      capacity = least(prompt->count + prompt->tokens, config.context);
  }
  struct model model = load(&options, capacity);
  FILE *file = options.logits_file ? fopen(options.logits_file, "wb") : nullptr;
  if (options.logits_file && !file)
    quit(1, "%s: %s", options.logits_file, strerror(errno));
  for (struct prompt *prompt = options.prompts; prompt < end; prompt++) {
    if (options.scores)
      print_perplexity(&model, &config, prompt->ids, prompt->count);
    else
      print_continuation(&model, &config, tokenizer, *prompt, file);
    free(prompt->ids);
  }
  if (file)
    fclose(file);
  free(options.prompts);
  model_release(&model);
  wa_tokenizer_release(tokenizer);
  if (fflush(stdout) != 0 || ferror(stdout))
    quit(1, "cannot write to standard output");
  return 0;
}
