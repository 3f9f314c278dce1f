// A step of LoRA on GPT-2 124M: rank 8, 8 x 256 tokens, bf16 with an f32 adapter, and AdamW. It is
// the model of the example gpt2-lora, on seeded weights. The peer repeats the first steps from the
// files that this leaves, and checks their losses.
// ROWS: train.lora train.lora.graph train.lora.memory
// USES: nn
// SOURCES: ../../examples/gpt2-lora/lora.c ../../examples/gpt2-layers/model.c
#include "../../examples/gpt2-lora/lora.h"
#include "host/gpt2_seeded.h"
#include "host/replay.h"

#include <string.h>

enum { BATCH = 8, LENGTH = 256, WINDOWS = 2 * BATCH, VOCABULARY = 50257 };
enum { CHECKED = 20, ROUNDS = 7, STEPS = 20 };

static void load(struct lora *lora) {
  wa_gpt2_config config = {12, 12, 768, 3072, 1024, VOCABULARY, -1, 1e-5F};
  int result = write_seeded_gpt2("seeded-gpt2", &config, 1);
  must(result < 0 ? wa_fail(result, "cannot write seeded-gpt2: %s", strerror(-result)) : 0);
  wa_gpt2_weights *weights;
  must(wa_gpt2_weights_open("seeded-gpt2", WA_BF16, &weights));
  must(lora_load(lora, weights));
  wa_gpt2_weights_release(weights);
  static int32_t ids[(WINDOWS * LENGTH) + 1];
  for (int i = 0; i <= WINDOWS * LENGTH; i++)
    ids[i] = i % 300 * 7919 % VOCABULARY;
  must(lora_windows(0, ids, WINDOWS, LENGTH, &lora->windows));
}

int main(void) {
  struct lora lora = {.rank = 8};
  must(wa_trainer_create(&(wa_recipe){WA_ADAMW, .rate = 1e-3, .batch = BATCH, .in_order = true},
                         &lora.trainer));
  load(&lora);
  mkdir("seeded-gpt2/adapter", 0777);
  must(lora_save(&lora, "seeded-gpt2/adapter"));
  must(wa_trainer_prepare(lora.trainer, lora_loss, &lora));
  float losses[CHECKED];
  must(wa_trainer_run(lora.trainer, 2, nullptr, losses));
  uint64_t early_bytes = pool_bytes();
  must(wa_trainer_run(lora.trainer, CHECKED - 2, nullptr, losses + 2));
  wa_array array = {"losses", WA_F32, 1, {CHECKED}, losses, sizeof losses};
  must(wa_safetensors_save("seeded-gpt2/losses.safetensors", &array, 1, nullptr));

  double times_ms[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double start_us = now_us();
    must(wa_trainer_run(lora.trainer, STEPS, nullptr, nullptr));
    times_ms[round] = (now_us() - start_us) / 1e3;
  }
  double time_ms = median(times_ms, ROUNDS) / STEPS;
  must(pool_bytes() == early_bytes ? 0 : wa_fail(-EIO, "the memory grew after the second step"));
  printf("ours train.lora %.2f ms\n", time_ms);
  printf("ours train.lora.graph %.2f ms\n", time_ms);
  printf("ours train.lora.memory %.0f MB\n", (double)early_bytes / 1e6);
  lora_release(&lora);
  wa_trainer_release(lora.trainer);
  return 0;
}
