// What is drawn at random on the device: initial values, and each step's examples.
#include "nn/train/slopes.h"
#include "nn/train/trainer.h"

#include <math.h>

wa_tensor *wa_nn_uniform(wa_pass *pass, wa_dims dims, float low, float high, uint64_t seed) {
  if (!(low <= high && isfinite(high - low)))
    return wa__refuse(pass, "%s: cannot draw from %g to %g", __func__, low, high);
  wa_tensor *x = wa__check_dims(pass, __func__, &dims) ? wa_nn_empty(pass, WA_F32, dims) : nullptr;
  if (x && wa__elements(&dims)) {
    struct wa__drawing job = {x->data, wa__elements(&dims), seed, low, high};
    wa__pass_launch(pass, &wa__nn_steps, "draw_uniform", wa__thread_each(job.count), job);
  }
  return x;
}

static void take_batch(wa_pass *pass, const wa_trainer *trainer, const wa_tensor *to,
                       const wa_tensor *examples) {
  const wa_recipe *recipe = &trainer->recipe;
  wa_dims one = examples->dims;
  one.size[0] = 1;
  struct wa__batching job = {.to = to->data,
                             .from = examples->data,
                             .progress = &wa__book(trainer)->progress,
                             .examples = examples->dims.size[0],
                             .example_step = examples->strides[0],
                             .whole_batch = recipe->batch * trainer->world.ranks,
                             .first = recipe->batch * trainer->world.rank,
                             .seed = recipe->seed,
                             .item_bytes = (int32_t)wa__item_bytes(to->type),
                             .walk = wa__walk(&one, examples->strides, nullptr, nullptr)};
  job.epoch_steps = job.examples / job.whole_batch;
  while (!recipe->in_order && (int64_t)1 << 2 * job.half_bits < job.examples)
    job.half_bits++;
  int64_t blocks = wa__divide_up(job.walk.count, WA__MAP_THREADS);
  wa_shape shape = {{recipe->batch, blocks < 64 ? blocks : 64},
                    {blocks > 1 ? WA__MAP_THREADS : job.walk.count},
                    0};
  wa__pass_launch(pass, &wa__nn_steps, "take_batch", shape, job);
}

wa_tensor *wa_trainer_batch(wa_pass *pass, wa_trainer *trainer, wa_tensor *examples) {
  if (!wa__check(pass, __func__, examples))
    return nullptr;
  if (!trainer || trainer->recipe.device != pass->device)
    return wa__refuse(pass, "%s: the trainer is NULL, or on another device", __func__);
  wa_dims dims = examples->dims;
  int64_t whole_batch = trainer->recipe.batch * trainer->world.ranks;
  if (dims.rank == 0 || dims.size[0] < whole_batch)
    return wa__refuse(pass, "%s: %s has too few examples for a batch of %" PRId64, __func__,
                      WA__DESCRIBE(examples), whole_batch);
  dims.size[0] = trainer->recipe.batch;
  wa_tensor *y = wa_nn_empty(pass, examples->type, dims);
  if (y && wa__elements(&dims))
    take_batch(pass, trainer, y, examples);
  return wa_nn_record(pass, y, &(wa_operation){__func__, .inputs = {examples}});
}
