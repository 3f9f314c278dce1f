// The inputs of the services in gpt2_checks.c, which the decoder's tests and benchmark use.
#ifndef WA_BENCH_GPT2_CHECKS_H
#define WA_BENCH_GPT2_CHECKS_H

#include <warpasync/nn_files.h>

enum { FOLDER_BYTES = 1024, MOST_TOKENS = 1024 };

// "seed-gpt2" writes a folder.
struct seed_call {
  char folder[FOLDER_BYTES];
  wa_gpt2_config config;
  uint64_t seed;
};

// "reference-gpt2" gives the result of reference_logits().
struct reference_call {
  char folder[FOLDER_BYTES];
  wa_dtype dtype;
  int32_t first, count;
  int32_t tokens[MOST_TOKENS], depths[MOST_TOKENS];
};

// "score-gpt2" takes the same, and gives one of these for each of the tokens after `first`, up to
// tokens[count].
struct reference_score {
  double log_probability; // Of that token.
  double best;            // The same, of the likeliest.
};

#endif
