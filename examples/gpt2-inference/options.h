// The command line of gpt2-inference.
#ifndef GPT2_INFERENCE_OPTIONS_H
#define GPT2_INFERENCE_OPTIONS_H

#include <warpasync/gpt2.h>

struct options {
  const char *model, *adapter, *prompt_file, *logits_file;
  const char **prompts;
  int prompt_count; // At least 1, which may stand for the file.
  wa_dtype dtype;
  wa_gpt2_request request; // `max_tokens` is -1 unless it was given.
  bool has_dtype, tokenize, perplexity;
};

enum { DEFAULT_TOKENS = 50 };

// Exits after --help, or with a message after a mistake.
struct options parse_options(int argc, char **argv);

#endif
