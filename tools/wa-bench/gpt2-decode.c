// GPT-2 124M in f16: the time of each token after a prompt of 128, with its choice and its
// callback.
//
// ROWS: gpt2.decode
// USES: gpt2
// HOST: host/gpt2_checks.c
#include "host/gpt2_checks.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>
#include <warpasync/gpt2.h>

enum { VOCABULARY = 50257, PROMPT = 128, TOKENS = 129, RUNS = 5, CHECKED = 4 };

static wa_gpt2 *model;
static struct reference_call reference = {.dtype = WA_F16, .first = CHECKED - 1, .count = CHECKED};
static int64_t first_ns, last_ns;
static struct step {
  int32_t id;
  float log_probability;
} steps[RUNS][TOKENS];
static float logits[VOCABULARY];
static double wanted[VOCABULARY];

static void require(bool condition, const char *otherwise) {
  if (!condition) {
    fprintf(stderr, "gpt2.decode: %s\n", otherwise);
    exit(1);
  }
}

static bool keep_logits(void *, const wa_gpt2_token *token) {
  memcpy(logits, token->logits, sizeof logits);
  return true;
}

static bool note_time(void *run, const wa_gpt2_token *token) {
  ((struct step *)run)[token->index] = (struct step){token->id, token->log_probability};
  last_ns = wa_now();
  if (token->index == 0)
    first_ns = last_ns;
  return true;
}

// Each timed token is the reference's choice, or ties with it, and has the reference's probability.
static __warp_async void check_steps(void) {
  static struct reference_score scores[TOKENS];
  reference.first = PROMPT - 1;
  reference.count = PROMPT + TOKENS - 1;
  for (int i = 0; i < TOKENS; i++)
    reference.tokens[PROMPT + i] = steps[0][i].id;
  int service = await wa_service_find("score-gpt2");
  long bytes = await wa_service_call(service, &reference, sizeof reference, scores, sizeof scores);
  require(bytes == sizeof scores, "the reference failed");
  for (int run = 0; run < RUNS; run++)
    for (int i = 0; i < TOKENS; i++) {
      require(steps[run][i].id == steps[0][i].id, "the runs chose different tokens");
      require(scores[i].best - scores[i].log_probability < 1e-2, "a timed token is wrong");
      require(fabs(steps[run][i].log_probability - scores[i].log_probability) < 1e-2,
              "a timed token's probability is wrong");
    }
}

__warp_async int main(void) {
  static const char folder[] = "seeded-gpt2";
  static struct seed_call seed = {.config = {12, 12, 768, 3072, 1024, VOCABULARY, -1, 1e-5F}};
  strcpy(seed.folder, strcpy(reference.folder, folder));
  require(
      await wa_service_call(await wa_service_find("seed-gpt2"), &seed, sizeof seed, NULL, 0) == 0,
          "cannot write the model");
  bool loaded = await wa_gpt2_open(folder, &model) == 0 && await wa_gpt2_load(model, WA_F16) == 0;
  require(loaded, wa_gpt2_error(model));
  for (int i = 0; i < PROMPT + TOKENS; i++) {
    reference.tokens[i] = i * 7919 % VOCABULARY;
    reference.depths[i] = seed.config.layers;
  }

  wa_gpt2_request request = {reference.tokens, CHECKED, 1, .on_token = keep_logits};
  require(await wa_gpt2_generate(model, &request) == 1, wa_gpt2_error(model));
  require(
      await wa_service_call(await wa_service_find("reference-gpt2"), &reference, sizeof reference,
                            wanted, sizeof wanted) == sizeof wanted,
          "the reference failed");
  for (int id = 0; id < VOCABULARY; id++) // The cache is rounded to f16.
    require(fabs(logits[id] - wanted[id]) < 1e-2, "the logits are wrong");

  request = (wa_gpt2_request){reference.tokens, PROMPT, TOKENS, .on_token = note_time};
  int64_t total_ns = 0;
  for (int run = 0; run < RUNS; run++) {
    request.context = steps[run];
    require(await wa_gpt2_generate(model, &request) == TOKENS, wa_gpt2_error(model));
    total_ns += last_ns - first_ns;
  }
  await check_steps();
  printf("ours gpt2.decode %.1f us\n", total_ns * 1e-3 / (RUNS * (TOKENS - 1)));
  return 0;
}
