// Chooses and launches the kernels of attention's gradients.
#include "nn/attention.h"
#include "nn/hopper/attention_hopper.h"
#include "nn/transformer_arguments.h"

extern const wa_module wa__nn_attention_backward, wa__nn_attention_backward_hopper;

enum { Q, K, V };

/// One block for each `owned` positions of each head: of the queries, or of the keys.
static int64_t count_blocks(const struct wa__attention *job, bool owns_keys, int owned) {
  return wa__divide_up(owns_keys ? job->keys : job->queries, owned) * job->batches * job->heads;
}

static void launch_portable(wa_pass *pass, struct wa__attention_backward job) {
  for (int owns_keys = 0; owns_keys < 2; owns_keys++) {
    wa_shape shape = wa_shape_1d(count_blocks(&job.forward, owns_keys, WA__ATTENTION_QUERIES),
                                 WA__ATTENTION_THREADS);
    shape.shared_bytes = wa__attention_backward_floats(job.forward.size) * sizeof(float);
    wa__pass_launch(pass, &wa__nn_attention_backward, owns_keys ? "for_keys" : "for_queries", shape,
                    job);
  }
}

static void launch_hopper(wa_pass *pass, const struct wa__attention_backward *job,
                          const wa_tensor inputs[3], const wa_tensor *gradient) {
  static const char *const kernels[2][2][2] = {
      {{"queries_f16_64", "queries_f16_128"}, {"queries_bf16_64", "queries_bf16_128"}},
      {{"keys_f16_64", "keys_f16_128"}, {"keys_bf16_64", "keys_bf16_128"}}};
  const wa_tensor *pairs[2][2] = {{&inputs[Q], gradient}, {&inputs[K], &inputs[V]}};
  int boxes = wa__divide_up(job->forward.size, WA__FLASH_BOX);
  for (int owns_keys = 0; owns_keys < 2; owns_keys++) {
    struct wa__flash_backward flash = {.job = *job};
    for (int i = 0; i < 2; i++) {
      wa__map_heads(pass, &flash.owned[i], pairs[owns_keys][i], WA__FLASH_BOX);
      wa__map_heads(pass, &flash.streamed[i], pairs[!owns_keys][i], WA__FLASH_BOX);
    }
    wa_shape shape = wa_shape_1d(count_blocks(&job->forward, owns_keys, WA__FLASH_BOX),
                                 WA__FLASH_BACKWARD_THREADS);
    shape.shared_bytes = (2 * (1 + WA__FLASH_BACKWARD_STAGES) * boxes * WA__FLASH_BOX_BYTES) + 1024;
    wa__pass_launch(pass, &wa__nn_attention_backward_hopper,
                    kernels[owns_keys][job->forward.type == WA_BF16][boxes - 1], shape, flash);
  }
}

void wa__attend_backward(wa_pass *pass, const wa_tensor to[3], const wa_tensor inputs[3],
                         const wa_tensor *y, const wa_tensor *gradient, bool causal,
                         enum wa__attention_kernel kernel) {
  if (wa__elements(&y->dims) == 0) {
    wa__fill(pass, &to[K], 0);
    wa__fill(pass, &to[V], 0);
    return;
  }
  struct wa__attention_backward job = {
      .forward = wa__attention_job(y, &inputs[Q], &inputs[K], &inputs[V], causal),
      .gradient = wa__heads_of(gradient),
      .to = {wa__heads_of(&to[Q]), wa__heads_of(&to[K]), wa__heads_of(&to[V])}};
  job.noted = wa__divide_up(job.forward.queries, WA__NOTE_GRAIN) * WA__NOTE_GRAIN;
  wa_tensor *notes =
      wa_nn_empty(pass, WA_F32, WA_DIMS(job.forward.batches, job.forward.heads, job.noted, 2));
  if (!notes)
    return;
  job.notes = notes->data;
  const wa_tensor *all[] = {y,          gradient, &inputs[Q], &inputs[K],
                            &inputs[V], &to[Q],   &to[K],     &to[V]};
  if (wa__attends_on_hopper(pass, all, sizeof all / sizeof *all, kernel))
    launch_hopper(pass, &job, inputs, gradient);
  else
    launch_portable(pass, job);
  wa_pass_discard(pass, notes);
}
