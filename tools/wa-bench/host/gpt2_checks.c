// Offers seeded models, and the reference, to device code.
#include "gpt2_checks.h"
#include "gpt2_reference.h"
#include "gpt2_seeded.h"

#include <string.h>
#include <warpasync/service.h>

static long seed(void *, const void *input, size_t, void *, size_t) {
  const struct seed_call *call = input;
  return write_seeded_gpt2(call->folder, &call->config, call->seed);
}

static struct reference_score score(const double *logits, int vocabulary, int id) {
  double best = -INFINITY, mass = 0;
  for (int i = 0; i < vocabulary; i++) {
    best = fmax(best, logits[i]);
    mass += exp(logits[i]);
  }
  return (struct reference_score){logits[id] - log(mass), best - log(mass)};
}

static long reference(void *scores, const void *input, size_t, void *output, size_t room) {
  const struct reference_call *call = input;
  wa_gpt2_weights *model;
  int error = wa_gpt2_weights_open(call->folder, call->dtype, &model);
  if (error)
    return error;
  double *logits = reference_logits(model, call->tokens, call->depths, call->first, call->count);
  size_t rows = call->count - call->first, vocabulary = model->config.vocabulary;
  size_t bytes = rows * (scores ? sizeof(struct reference_score) : vocabulary * sizeof *logits);
  for (size_t i = 0; scores && bytes <= room && i < rows; i++)
    ((struct reference_score *)output)[i] =
        score(logits + (i * vocabulary), vocabulary, call->tokens[call->first + i + 1]);
  if (!scores && bytes <= room)
    memcpy(output, logits, bytes);
  free(logits);
  wa_gpt2_weights_release(model);
  return bytes <= room ? (long)bytes : -EMSGSIZE;
}

__attribute__((constructor)) static void offer(void) {
  wa_service_register("seed-gpt2", seed, nullptr);
  wa_service_register("reference-gpt2", reference, nullptr);
  wa_service_register("score-gpt2", reference, "scores");
}
