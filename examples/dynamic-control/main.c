// Generations whose course is decided on the device, each in one launch: how long to go on, where a
// stop string cuts the text, and how many layers each token needs.
//
//   dynamic-control --model DIR
//
// USES: gpt2
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>
#include <warpasync/gpt2.h>

enum { MOST_TOKENS = 40, MOST_STOP_BYTES = 64 };

static wa_gpt2 *model;

static long check(long result) {
  if (result < 0) {
    fprintf(stderr, "dynamic-control: %s\n", wa_gpt2_error(model));
    exit(1);
  }
  return result;
}

// Prints the prompt, and leaves the continuation to the request's callback.
static __warp_async long generate(const char *prompt, wa_gpt2_request request) {
  int32_t *ids;
  request.prompt_count = check(await wa_gpt2_encode(model, prompt, strlen(prompt), &ids));
  request.prompt = ids;
  request.max_tokens = request.max_tokens ? request.max_tokens : MOST_TOKENS;
  printf("  %s", prompt);
  long count = check(await wa_gpt2_generate(model, &request));
  free(ids);
  return count;
}

// The three callbacks run in the kernel, between one token and the next.

static bool until_sentence_ends(void *, const wa_gpt2_token *token) {
  fputs(token->text, stdout);
  return !strpbrk(token->text, ".!?\n");
}

struct stopper {
  const char *stop; // Of 1 to MOST_STOP_BYTES bytes.
  size_t matched;   // The text so far ends with this much of it, which has not been printed.
};

// The stop string may start and end inside tokens.
static bool until_stop_string(void *context, const wa_gpt2_token *token) {
  struct stopper *stopper = context;
  for (size_t i = 0; i < token->text_bytes; i++) {
    char held[MOST_STOP_BYTES];
    size_t bytes = stopper->matched + 1, released = 0;
    memcpy(held, stopper->stop, stopper->matched);
    held[stopper->matched] = token->text[i];
    while (memcmp(held + released, stopper->stop, bytes - released) != 0)
      released++;
    fwrite(held, 1, released, stdout);
    stopper->matched = bytes - released;
    if (!stopper->stop[stopper->matched])
      return false;
  }
  return true;
}

struct depths {
  int full, run;
};

static bool mark_early_exits(void *context, const wa_gpt2_token *token) {
  struct depths *depths = context;
  depths->run += token->layers;
  printf("%s%s", token->text, token->layers < depths->full ? "*" : "");
  return true;
}

__warp_async int main(int argc, char **argv) {
  bool helps = argc > 1 && strcmp(argv[1], "--help") == 0;
  if (argc != 3 || strcmp(argv[1], "--model") != 0) {
    fputs("usage: dynamic-control --model DIR\n"
          "DIR is a Hugging Face folder, such as that of openai-community/gpt2.\n",
          helps ? stdout : stderr);
    return helps ? 0 : 2;
  }
  check(await wa_gpt2_open(argv[2], &model));
  check(await wa_gpt2_load(model, wa_gpt2_describe(model).dtype));

  puts("Variable length: to the end of the sentence.");
  static const char *const prompts[] = {"Thank you very",
                                        "The quickest way to learn a language is"};
  for (size_t i = 0; i < sizeof prompts / sizeof *prompts; i++)
    printf(" [%ld tokens]\n",
           await generate(prompts[i], (wa_gpt2_request){.on_token = until_sentence_ends}));

  struct stopper stopper = {.stop = "lic, and"};
  printf("A stop string: \"%s\".\n", stopper.stop);
  long count =
      await generate("The capital of France is",
                         (wa_gpt2_request){.on_token = until_stop_string, .context = &stopper});
  if (stopper.stop[stopper.matched]) // It never came, so what was held back is text.
    fwrite(stopper.stop, 1, stopper.matched, stdout);
  printf(" [%ld tokens]\n", count);

  struct depths depths = {.full = wa_gpt2_describe(model).config.layers};
  wa_gpt2_request hasty = {.max_tokens = 12,
                           .exit_layer = depths.full - (depths.full / 4),
                           .exit_confidence = 0.9F,
                           .on_token = mark_early_exits,
                           .context = &depths};
  printf("Early exit: * marks a token that was 90%% sure after %d of the %d layers.\n",
         hasty.exit_layer, depths.full);
  count = await generate("Monday, Tuesday, Wednesday,", hasty);
  printf(" [%d layers in place of %ld]\n", depths.run, count * depths.full);
  await wa_gpt2_close(model);
  return 0;
}
