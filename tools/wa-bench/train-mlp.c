// An epoch of mnist-train's perceptron in f32, with Adam, on made-up images that are on the device.
// Its arguments name a checkpoint and a list of the losses after it, for the peer to reproduce.
// ROWS: train.mlp train.mlp.graph train.mlp.memory
// USES: nn
#include "host/replay.h"

#include <math.h>
#include <warpasync/nn_train.h>

enum { EXAMPLES = 60000, PIXELS = 784, HIDDEN = 256, CLASSES = 10, BATCH = 64 };
enum { EPOCH_STEPS = EXAMPLES / BATCH, CHECKED_STEPS = 30, EPOCHS = 5 };

struct model {
  wa_trainer *trainer;
  wa_layer *layers;
  wa_tensor *images, *labels;
};

/// Noise, in which every tenth pixel is a little brighter.
static void make_data(struct model *model) {
  static float images[EXAMPLES][PIXELS];
  static int32_t labels[EXAMPLES];
  for (int64_t i = 0; i < EXAMPLES; i++) {
    labels[i] = (int32_t)(i * 7 / 3 % CLASSES);
    for (int64_t j = 0; j < PIXELS; j++)
      images[i][j] = (float)((((i + 1) * (j + 1009) * (i + j + 7) % 1000003) % 128) +
                             (16 * (j % CLASSES == labels[i]))) /
                     256;
  }
  wa_pass *pass = wa_pass_create(0);
  model->images = wa_tensor_retain(wa_nn_upload(pass, WA_F32, WA_DIMS(EXAMPLES, PIXELS), images));
  model->labels = wa_tensor_retain(wa_nn_upload(pass, WA_I32, WA_DIMS(EXAMPLES), labels));
  must(wa_run(wa_pass_finish(pass), nullptr));
}

static wa_layer *linear(wa_pass *pass, wa_trainer *trainer, int index, int inputs, int outputs) {
  float bound = 1 / sqrtf((float)inputs);
  wa_tensor *weight = wa_nn_uniform(pass, WA_DIMS(outputs, inputs), -bound, bound, index);
  wa_tensor *bias = wa_nn_uniform(pass, WA_DIMS(outputs), -bound, bound, index + 1);
  return wa_linear(pass, wa_trainer_parameter(pass, trainer, weight, "%d.weight", index),
                   wa_trainer_parameter(pass, trainer, bias, "%d.bias", index));
}

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct model *model = context;
  wa_tensor *x = wa_trainer_batch(pass, model->trainer, model->images);
  wa_tensor *labels = wa_trainer_batch(pass, model->trainer, model->labels);
  return wa_nn_cross_entropy(pass, wa_nn_forward(pass, model->layers, x), labels);
}

static void start(struct model *model, bool in_order) {
  wa_trainer_release(model->trainer);
  wa_layer_release(model->layers);
  must(wa_trainer_create(&(wa_recipe){WA_ADAM, 1e-3, .batch = BATCH, .in_order = in_order},
                         &model->trainer));
  wa_pass *pass = wa_pass_create(0);
  wa_layer *layers[] = {linear(pass, model->trainer, 0, PIXELS, HIDDEN),
                        wa_activation_layer(pass, WA_RELU),
                        linear(pass, model->trainer, 2, HIDDEN, CLASSES)};
  model->layers = wa_layer_retain(wa_sequential(pass, layers, 3));
  must(wa_run(wa_pass_finish(pass), nullptr));
  must(wa_trainer_prepare(model->trainer, loss, model));
}

static uint64_t pool_bytes(void) {
  wa_device_info info;
  must(wa_device_describe(0, &info));
  return info.pool_bytes;
}

int main(int argc, char **argv) {
  FILE *list = argc == 3 ? fopen(argv[2], "w") : nullptr;
  if (!list)
    return fputs("usage: train-mlp CHECKPOINT LOSSES\n", stderr), 2;
  struct model model = {};
  static float losses[EPOCH_STEPS];
  make_data(&model);
  start(&model, true);
  must(wa_trainer_save(model.trainer, argv[1]));
  must(wa_trainer_run(model.trainer, CHECKED_STEPS, nullptr, losses));
  for (int i = 0; i < CHECKED_STEPS; i++)
    fprintf(list, "%.9g\n", losses[i]);
  fclose(list);

  start(&model, false);
  must(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
  uint64_t bytes = pool_bytes();
  double times_ms[EPOCHS];
  for (int epoch = 0; epoch < EPOCHS; epoch++) {
    struct timespec from, to;
    clock_gettime(CLOCK_MONOTONIC, &from);
    must(wa_trainer_run(model.trainer, EPOCH_STEPS, nullptr, losses));
    clock_gettime(CLOCK_MONOTONIC, &to);
    times_ms[epoch] = ((to.tv_sec - from.tv_sec) * 1e3) + ((to.tv_nsec - from.tv_nsec) / 1e6);
  }
  if (!(losses[EPOCH_STEPS - 1] < 0.5) || pool_bytes() != bytes)
    return fprintf(stderr, "the loss ends at %g, and memory went from %lu to %lu bytes\n",
                   losses[EPOCH_STEPS - 1], bytes, pool_bytes()),
           1;
  qsort(times_ms, EPOCHS, sizeof *times_ms, compare_times);
  printf("ours train.mlp %.2f ms\nours train.mlp.graph %.2f ms\nours train.mlp.memory %.1f MiB\n",
         times_ms[EPOCHS / 2], times_ms[EPOCHS / 2], (double)bytes / (1 << 20));
  return 0;
}
