// An epoch of the model of mnist-train (mlp) or of mnist-cnn (cnn), in f32, with Adam, on made-up
// images that are on the device. Its other arguments name a checkpoint and a list of the losses
// after it, for the peer to reproduce.
//
// ROWS: train.mlp train.mlp.graph train.mlp.memory train.cnn train.cnn.graph train.cnn.memory
// USES: nn
#include "host/replay.h"

#include <math.h>
#include <string.h>
#include <warpasync/nn_train.h>

enum { EXAMPLES = 60000, SIDE = 28, PIXELS = SIDE * SIDE, CLASSES = 10, BATCH = 64 };
enum { EPOCH_STEPS = EXAMPLES / BATCH, CHECKED_STEPS = 30, EPOCHS = 5 };

struct model {
  wa_trainer *trainer;
  bool is_cnn;
  wa_layer *features, *head; ///< A perceptron has only the second.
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

/// A Linear layer or a 3 x 3 convolution, by the rank of its weight. `index` is its place in the
/// peer.
static wa_layer *layer(wa_pass *pass, wa_trainer *trainer, int index, wa_dims dims) {
  float bound = 1 / sqrtf((float)dims.size[1] * (dims.rank == 4 ? 9.F : 1));
  wa_tensor *weight = wa_nn_uniform(pass, dims, -bound, bound, index);
  wa_tensor *bias = wa_nn_uniform(pass, WA_DIMS(dims.size[0]), -bound, bound, index + 1);
  weight = wa_trainer_parameter(pass, trainer, weight, "%d.weight", index);
  bias = wa_trainer_parameter(pass, trainer, bias, "%d.bias", index);
  wa_conv2d_options padded = {.window.padding = {1, 1, 1, 1}};
  return dims.rank == 4 ? wa_conv2d(pass, WA_F32, weight, bias, padded)
                        : wa_linear(pass, weight, bias);
}

static void build(wa_pass *pass, struct model *model) {
  wa_trainer *trainer = model->trainer;
  wa_layer *relu = wa_activation_layer(pass, WA_RELU);
  int first = 0, inputs = PIXELS, hidden = 256;
  if (model->is_cnn) {
    wa_layer *pool =
        wa_pool2d(pass, (wa_pool2d_options){WA_POOL_MAX, {2, 2}, .window.stride = {2, 2}});
    wa_layer *features[] = {layer(pass, trainer, 0, WA_DIMS(32, 1, 3, 3)),  relu, pool,
                            layer(pass, trainer, 3, WA_DIMS(64, 32, 3, 3)), relu, pool};
    model->features = wa_layer_retain(wa_sequential(pass, features, 6));
    first = 7, inputs = 64 * PIXELS / 16, hidden = 128;
  }
  wa_layer *head[] = {layer(pass, trainer, first, WA_DIMS(hidden, inputs)), relu,
                      layer(pass, trainer, first + 2, WA_DIMS(CLASSES, hidden))};
  model->head = wa_layer_retain(wa_sequential(pass, head, 3));
}

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct model *model = context;
  wa_tensor *x = wa_trainer_batch(pass, model->trainer, model->images);
  wa_tensor *labels = wa_trainer_batch(pass, model->trainer, model->labels);
  if (model->is_cnn) {
    x = wa_nn_forward(pass, model->features, wa_nn_reshape(pass, x, WA_DIMS(BATCH, 1, SIDE, SIDE)));
    x = wa_nn_reshape(pass, x, WA_DIMS(BATCH, -1));
  }
  return wa_nn_cross_entropy(pass, wa_nn_forward(pass, model->head, x), labels);
}

static void start(struct model *model, bool in_order) {
  wa_trainer_release(model->trainer);
  wa_layer_release(model->features);
  wa_layer_release(model->head);
  must(wa_trainer_create(&(wa_recipe){WA_ADAM, 1e-3, .batch = BATCH, .in_order = in_order},
                         &model->trainer));
  wa_pass *pass = wa_pass_create(0);
  build(pass, model);
  must(wa_run(wa_pass_finish(pass), nullptr));
  must(wa_trainer_prepare(model->trainer, loss, model));
}

int main(int argc, char **argv) {
  FILE *list = argc == 4 ? fopen(argv[3], "w") : nullptr;
  if (!list)
    return fputs("usage: train-epoch mlp|cnn CHECKPOINT LOSSES\n", stderr), 2;
  struct model model = {.is_cnn = strcmp(argv[1], "cnn") == 0};
  static float losses[EPOCH_STEPS];
  make_data(&model);
  start(&model, true);
  must(wa_trainer_save(model.trainer, argv[2]));
  must(wa_trainer_run(model.trainer, CHECKED_STEPS, nullptr, losses));
  for (int i = 0; i < CHECKED_STEPS; i++)
    fprintf(list, "%.9g\n", losses[i]);
  fclose(list);

  start(&model, false);
  must(wa_trainer_run(model.trainer, 1, nullptr, nullptr));
  uint64_t bytes = pool_bytes();
  double times_ms[EPOCHS];
  for (int epoch = 0; epoch < EPOCHS; epoch++) {
    double start_us = now_us();
    must(wa_trainer_run(model.trainer, EPOCH_STEPS, nullptr, losses));
    times_ms[epoch] = (now_us() - start_us) / 1e3;
  }
  if (!(losses[EPOCH_STEPS - 1] < 0.5) || pool_bytes() != bytes)
    return fprintf(stderr, "the loss ends at %g, and memory went from %lu to %lu bytes\n",
                   losses[EPOCH_STEPS - 1], bytes, pool_bytes()),
           1;
  double time_ms = median(times_ms, EPOCHS);
  printf("ours train.%s %.2f ms\n", argv[1], time_ms);
  printf("ours train.%s.graph %.2f ms\n", argv[1], time_ms);
  printf("ours train.%s.memory %.1f MiB\n", argv[1], (double)bytes / (1 << 20));
  return 0;
}
