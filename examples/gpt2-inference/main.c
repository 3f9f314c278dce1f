// Continues a text with GPT-2. One launch runs the layers, samples, decides when to stop, and
// writes each token to standard output as it comes.
//
// USES: gpt2
#include "options.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { MOST_PROMPT_BYTES = 64 << 20 };

static wa_gpt2 *model;

static _Noreturn void fail(const char *subject, const char *cause) {
  fprintf(stderr, "gpt2-inference: %s%s%s\n", subject, *subject ? ": " : "", cause);
  exit(1);
}

static long check(long result) {
  if (result < 0)
    fail("", wa_gpt2_error(model));
  return result;
}

static long check_file(const char *name, long result) {
  if (result < 0)
    fail(name, strerror((int)-result));
  return result;
}

static __warp_async const char *read_prompt(const char *path, size_t *bytes) {
  int fd = strcmp(path, "-") == 0 ? 0 : (int)check_file(path, await wa_open(path, O_RDONLY, 0));
  char *text = nullptr;
  *bytes = 0;
  for (size_t room = 0, count = 1; count > 0; *bytes += count) {
    if (*bytes > MOST_PROMPT_BYTES)
      fail(path, "a prompt has at most 64 MiB");
    // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage): a failure ends the program.
    if (*bytes == room && !(text = realloc(text, room = (2 * room) + 4096)))
      fail(path, "the device's heap is full; raise WA_HEAP");
    count = check_file(path, await wa_read(fd, text + *bytes, room - *bytes));
  }
  return text;
}

// What the kernel's callback works with.
struct output {
  bool prints;
  int logits_fd; // Or -1.
  size_t logits_bytes;
  const char *logits_file;
  double log_probability;
  int64_t first_ns, last_ns;
};

static bool take_token(void *context, const wa_gpt2_token *token) {
  struct output *output = context;
  output->last_ns = wa_now();
  if (token->index == 0)
    output->first_ns = output->last_ns;
  output->log_probability += token->log_probability;
  if (output->prints) // The kernel does not wait for this to be written.
    fwrite(token->text, 1, token->text_bytes, stdout);
  if (output->logits_fd >= 0)
    check_file(output->logits_file,
               block_on(wa_write(output->logits_fd, token->logits, output->logits_bytes)));
  return true;
}

// The file for logits is emptied only now, once nothing is left that could refuse the run.
static __warp_async void load(wa_dtype dtype, struct output *output) {
  int64_t start_ns = wa_now();
  check(await wa_gpt2_load(model, dtype));
  wa_gpt2_info info = wa_gpt2_describe(model);
  fprintf(stderr, "loaded in %.2f s: %.1f MB of weights, %.1f MB of cache, %.1f MB besides\n",
          (wa_now() - start_ns) * 1e-9, info.weight_bytes * 1e-6, info.cache_bytes * 1e-6,
          info.other_bytes * 1e-6);
  if (output->logits_file)
    output->logits_fd = (int)check_file(
        output->logits_file,
        await wa_open(output->logits_file, O_WRONLY | O_CREAT | O_TRUNC, 0666));
}

// Scores the text a context at a time. The first token of each has nothing to be predicted from.
static __warp_async void print_perplexity(const int32_t *ids, long count, struct output *output) {
  output->log_probability = 0;
  long context = wa_gpt2_describe(model).config.context, scored = 0;
  for (long start = 0; start < count; start += context) {
    wa_gpt2_request request = {.prompt = ids + start,
                               .prompt_count = 1,
                               .forced = ids + start + 1,
                               .max_tokens =
                                   (count - start < context ? count - start : context) - 1,
                               .on_token = take_token,
                               .context = output};
    scored += check(await wa_gpt2_generate(model, &request));
  }
  printf("perplexity %.4f over %ld tokens\n", exp(-output->log_probability / scored), scored);
}

// Exits if the options ask for what cannot be done with this text.
static __warp_async wa_gpt2_request make_request(const struct options *options, const char *text) {
  size_t bytes = strlen(text);
  if (options->prompt_file)
    text = await read_prompt(options->prompt_file, &bytes);
  wa_gpt2_config config = wa_gpt2_describe(model).config;
  wa_gpt2_request request = options->request;
  int32_t *ids;
  request.prompt_count = check(await wa_gpt2_encode(model, text, bytes, &ids));
  request.prompt = ids;
  if (options->perplexity && request.prompt_count < 2)
    fail("--perplexity", "the prompt needs two tokens or more");
  if (options->perplexity || options->tokenize)
    return request;
  // In training, each text came after the end of another.
  if (request.prompt_count == 0 && config.end_token >= 0) {
    static int32_t end_token;
    end_token = config.end_token;
    request.prompt = &end_token;
    request.prompt_count = 1;
  }
  long room = config.context - request.prompt_count;
  if (room < 1 || request.max_tokens > room) {
    fprintf(stderr,
            "gpt2-inference: the prompt has %ld tokens and the model's context is %d, which leaves "
            "room for %ld more\n",
            (long)request.prompt_count, config.context, room < 0 ? 0 : room);
    exit(1);
  }
  if (request.max_tokens < 0)
    request.max_tokens = room < DEFAULT_TOKENS ? room : DEFAULT_TOKENS;
  return request;
}

static __warp_async void print_continuation(wa_gpt2_request request, struct output *output) {
  request.on_token = take_token;
  request.context = output;
  output->prints = true;
  int64_t start_ns = wa_now();
  long made = check(await wa_gpt2_generate(model, &request));
  putchar('\n');
  if (fflush(stdout) != 0 || made == 0)
    return;
  fprintf(stderr, "first token after %.1f ms, from a prompt of %ld\n",
          (output->first_ns - start_ns) * 1e-6, (long)request.prompt_count);
  if (made > 1) {
    double each_ns = (double)(output->last_ns - output->first_ns) / (made - 1);
    fprintf(stderr, "%ld tokens in one launch: %.3f ms a token, %.1f tokens a second\n", made,
            each_ns * 1e-6, 1e9 / each_ns);
  }
}

__warp_async int main(int argc, char **argv) {
  struct options options = parse_options(argc, argv);
  check(await wa_gpt2_open(options.model, &model));
  if (options.adapter)
    check(await wa_gpt2_adapt(model, options.adapter));
  if (!options.has_dtype)
    options.dtype = wa_gpt2_describe(model).dtype;
  wa_gpt2_request *requests = calloc(options.prompt_count, sizeof *requests);
  if (!requests)
    fail("", "the device's heap is full; raise WA_HEAP");
  for (int i = 0; i < options.prompt_count; i++)
    requests[i] = await make_request(&options, options.prompts[i]);

  struct output output = {.logits_fd = -1,
                          .logits_bytes = wa_gpt2_describe(model).config.vocabulary * sizeof(float),
                          .logits_file = options.logits_file};
  if (!options.tokenize)
    await load(options.dtype, &output);
  for (const wa_gpt2_request *next = requests; next < requests + options.prompt_count; next++) {
    if (options.tokenize) {
      for (long i = 0; i < next->prompt_count; i++)
        printf(i ? " %d" : "%d", next->prompt[i]);
      putchar('\n');
    } else if (options.perplexity) {
      await print_perplexity(next->prompt, next->prompt_count, &output);
    } else {
      await print_continuation(*next, &output);
    }
  }
  free(requests);
  if (fflush(stdout) != 0 || ferror(stdout))
    fail("standard output", "the write failed");
  return 0;
}
