// GPT-2 124M in f16, on seeded weights: from 128 tokens to the logits after the last, with the KV
// cache filled. It is the model of the example gpt2-layers, replayed as a graph.
// ROWS: gpt2.prefill
// USES: nn
// SOURCES: ../../examples/gpt2-layers/model.c
#include "../../examples/gpt2-layers/model.h"
#include "host/gpt2_reference.h"
#include "host/gpt2_seeded.h"
#include "host/replay.h"

#include <string.h>

enum { TOKENS = 128, CHECKED = 8, VOCABULARY = 50257 };

static int32_t prompt[TOKENS];

static void check(const float *got, const double *want, const char *what) {
  double error = 0, size = 0;
  for (int i = 0; i < VOCABULARY; i++) {
    error += (got[i] - want[i]) * (got[i] - want[i]);
    size += want[i] * want[i];
  }
  if (!(sqrt(error / size) < 0.01)) { // f16 rounds to 5e-4, a hundred times over.
    fprintf(stderr, "the logits differ from %s by %g\n", what, sqrt(error / size));
    exit(1);
  }
}

/// The logits after the first `count` tokens, which go through the model one by one.
static void step(const struct model *model, int from, int count, float *logits) {
  for (int position = from; position < count; position++) {
    wa_pass *pass = wa_pass_create(0);
    wa_tensor *id = wa_nn_upload(pass, WA_I32, WA_DIMS(1), &prompt[position]);
    wa_nn_download(pass, logits, model_next(pass, model, id, position));
    must(wa_run(wa_pass_finish(pass), nullptr));
  }
}

int main(void) {
  wa_gpt2_config config = {12, 12, 768, 3072, 1024, VOCABULARY, -1, 1e-5F};
  int result = write_seeded_gpt2("seeded-gpt2", &config, 1);
  must(result < 0 ? wa_fail(result, "cannot write seeded-gpt2: %s", strerror(-result)) : 0);
  wa_gpt2_weights *weights;
  must(wa_gpt2_weights_open("seeded-gpt2", WA_F16, &weights));
  struct model model;
  must(model_load(&model, weights, (struct model_options){.capacity = TOKENS}));
  for (int i = 0; i < TOKENS; i++)
    prompt[i] = (i * 7919) % VOCABULARY;

  wa_pass *pass = wa_pass_create(0);
  wa_tensor *ids = wa_tensor_retain(wa_nn_upload(pass, WA_I32, WA_DIMS(TOKENS), prompt));
  must(wa_run(wa_pass_finish(pass), nullptr));
  pass = wa_pass_create(0);
  wa_tensor *logits = wa_tensor_retain(model_next(pass, &model, ids, 0));
  double time_us = replay_us(pass, 20);
  static float timed[VOCABULARY], stepped[VOCABULARY];
  pass = wa_pass_create(0);
  wa_nn_download(pass, timed, logits);
  must(wa_run(wa_pass_finish(pass), nullptr));

  // The reference is slow, so it vouches for the first single steps, and they for the whole.
  double *want = reference_logits(weights, prompt, nullptr, CHECKED - 1, CHECKED);
  step(&model, 0, CHECKED, stepped);
  check(stepped, want, "the reference");
  step(&model, CHECKED, TOKENS, stepped);
  for (int i = 0; i < VOCABULARY; i++)
    want[i] = stepped[i];
  check(timed, want, "those of single steps");
  printf("ours gpt2.prefill %.1f us\n", time_us);

  free(want);
  wa_tensor_release(logits);
  wa_tensor_release(ids);
  model_release(&model);
  wa_gpt2_weights_release(weights);
  return 0;
}
