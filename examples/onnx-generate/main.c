// Continues a text greedily with a language model in ONNX, such as the GPT-2 that export_gpt2.py
// writes.
//
// The model takes `input_ids` and gives `logits` first. It may also take `attention_mask`,
// `position_ids`, and a `past_key_values.NAME` for each output `present.NAME`. Without those last,
// every step is given the whole text.
//
// USES: nn
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/nn.h>

static const char usage[] =
    "usage: onnx-generate --model DIR --prompt TEXT [--tokens N]\n"
    "DIR has model.onnx and the files of a byte-level BPE tokenizer; export_gpt2.py makes one.\n";

enum { DEFAULT_TOKENS = 50, MOST_TOKENS = 1 << 20 };

struct text {
  int64_t *ids, *ones, *positions;
  int64_t count, cached; ///< The second is how many the model has given keys and values for.
};

static void check(int result) {
  if (result < 0)
    errx(1, "%s", wa_last_error());
}

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory)
    errx(1, "out of memory");
  return memory;
}

static wa_array row(const char *name, const int64_t *items, int64_t count) {
  return (wa_array){name, WA_I64, 2, {1, count}, items, count * sizeof *items};
}

/// An output of the last step, or at first no positions at all.
static wa_array past(const wa_onnx *session, wa_array input, const char *name,
                     const wa_array *outputs) {
  size_t count;
  const wa_array *declared = wa_onnx_outputs(session, &count);
  for (size_t i = 0; i < count; i++) {
    if (strncmp(declared[i].name, "present.", 8) != 0 || strcmp(declared[i].name + 8, name) != 0)
      continue;
    wa_array result = outputs ? outputs[i] : input;
    result.name = input.name;
    if (!outputs)
      result.shape[0] = 1, result.shape[2] = 0;
    return result;
  }
  errx(1, "the model has the input '%s', but no output 'present.%s'", input.name, name);
}

/// Runs the model on what it has not seen. `outputs` are those of the last step, or NULL.
static const wa_array *step(wa_onnx *session, struct text *text, const wa_array *outputs) {
  static const char prefix[] = "past_key_values.";
  size_t count;
  const wa_array *declared = wa_onnx_inputs(session, &count);
  wa_array *inputs = allocate(count, sizeof *inputs);
  int64_t first = text->cached;
  for (size_t i = 0; i < count; i++) {
    const char *name = declared[i].name;
    if (strcmp(name, "input_ids") == 0) {
      inputs[i] = row(name, text->ids + first, text->count - first);
    } else if (strcmp(name, "position_ids") == 0) {
      inputs[i] = row(name, text->positions + first, text->count - first);
    } else if (strcmp(name, "attention_mask") == 0) {
      inputs[i] = row(name, text->ones, text->count);
    } else if (strncmp(name, prefix, strlen(prefix)) == 0) {
      inputs[i] = past(session, declared[i], name + strlen(prefix), outputs);
      text->cached = text->count;
    } else {
      errx(1, "the model's input '%s' is not one that a language model has", name);
    }
  }
  if (wa_onnx_run(session, inputs, count, &outputs) < 0)
    errx(1, "with %ld tokens, which may be past the model's context: %s", text->count,
         wa_last_error());
  free(inputs);
  return outputs;
}

/// Of the last position.
static int32_t likeliest(const wa_array *logits) {
  if (logits->rank != 3 || !logits->bytes || logits->shape[2] > INT32_MAX)
    errx(1, "the output '%s' should be [batch, positions, vocabulary]", logits->name);
  size_t width = logits->shape[2], bytes = width * wa_dtype_bits(logits->dtype) / 8, best = 0;
  float *scores = allocate(width, sizeof *scores);
  const char *last = (const char *)logits->data + logits->bytes - bytes;
  check(wa_convert(scores, WA_F32, last, logits->dtype, width));
  for (size_t i = 0; i < width; i++) {
    if (isnan(scores[i]))
      errx(1, "the model gave a logit that is not a number");
    best = scores[i] > scores[best] ? i : best;
  }
  free(scores);
  return (int32_t)best;
}

static struct text encode(const wa_tokenizer *tokenizer, const char *prompt, long more) {
  int32_t *ids;
  size_t count;
  check(wa_tokenizer_encode(tokenizer, prompt, strlen(prompt), &ids, &count));
  if (count == 0)
    errx(1, "the prompt is empty");
  size_t room = count + more;
  int64_t *all = allocate(3 * room, sizeof *all);
  struct text text = {all, all + room, all + (2 * room), (int64_t)count, 0};
  for (size_t i = 0; i < room; i++) {
    text.ids[i] = i < count ? ids[i] : 0;
    text.ones[i] = 1;
    text.positions[i] = (int64_t)i;
  }
  free(ids);
  return text;
}

static bool is_end(const wa_tokenizer *tokenizer, int32_t token) {
  static const char end[] = "<|endoftext|>";
  size_t bytes;
  const char *piece = wa_tokenizer_piece(tokenizer, token, &bytes);
  return bytes == strlen(end) && memcmp(piece, end, bytes) == 0;
}

static void generate(const char *folder, const char *prompt, long tokens) {
  char path[PATH_MAX + 16];
  snprintf(path, sizeof path, "%s/model.onnx", folder);
  wa_tokenizer *tokenizer;
  wa_onnx *session;
  check(wa_tokenizer_open(folder, &tokenizer));
  struct text text = encode(tokenizer, prompt, tokens);
  check(wa_onnx_open(path, 0, &session));
  wa_decoding decoding = {};
  const wa_array *outputs = nullptr;
  for (long made = 0; made < tokens; made++) {
    outputs = step(session, &text, outputs);
    int32_t token = likeliest(outputs);
    if (is_end(tokenizer, token))
      break;
    text.ids[text.count++] = token;
    fwrite(decoding.text, 1, wa_tokenizer_decode(tokenizer, &decoding, token), stdout);
    fflush(stdout);
  }
  fwrite(decoding.text, 1, wa_tokenizer_decode(tokenizer, &decoding, WA_END_OF_TOKENS), stdout);
  putchar('\n');
  free(text.ids);
  wa_onnx_release(session);
  wa_tokenizer_release(tokenizer);
}

int main(int argc, char **argv) {
  static const struct option known[] = {{"model", required_argument, nullptr, 'm'},
                                        {"prompt", required_argument, nullptr, 'p'},
                                        {"tokens", required_argument, nullptr, 'n'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {}};
  const char *folder = nullptr, *prompt = nullptr;
  long tokens = DEFAULT_TOKENS;
  for (int letter; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    char *end;
    if (letter == 'm')
      folder = optarg;
    else if (letter == 'p')
      prompt = optarg;
    else if (letter != 'n')
      return fputs(usage, letter == 'h' ? stdout : stderr), letter == 'h' ? 0 : 2;
    else if (tokens = strtol(optarg, &end, 10),
             end == optarg || *end || tokens < 0 || tokens > MOST_TOKENS)
      errx(2, "--tokens %s: want a count up to %d", optarg, MOST_TOKENS);
  }
  if (!folder || !prompt || optind < argc)
    return fputs(usage, stderr), 2;
  generate(folder, prompt, tokens);
  if (fflush(stdout) != 0 || ferror(stdout))
    errx(1, "cannot write the output");
  return 0;
}
