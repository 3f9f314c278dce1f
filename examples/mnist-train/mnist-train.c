// Trains a perceptron with one hidden layer on MNIST or Fashion-MNIST.
//
// USES: nn
// SOURCES: ../common/training/loop.c ../common/training/curve.c
#include "../common/training/loop.h"

#include <err.h>
#include <warpasync/nn_data.h>

static const char usage[] =
    "usage: mnist-train --data DIR [OPTION...]\n"
    "DIR has the four IDX files of MNIST, gzipped or not; docs/datasets.md says where to get "
    "them.\n"
    "Debian's dataset-fashion-mnist has others, in /usr/share/datasets/fashion-mnist.\n";

enum { HIDDEN = 256 };

struct split {
  wa_tensor *images, *labels;
  int64_t count, pixels, classes;
};

struct model {
  wa_trainer *trainer;
  wa_layer *layers;
  wa_tensor *white; ///< The brightest pixel.
  struct split train;
};

static struct split load(const struct training *run, wa_split which) {
  wa_dataset set;
  training_check(wa_dataset_read_idx(run->data, which, &set));
  struct split split = {.count = set.count,
                        .pixels = (int64_t)set.channels * set.height * set.width,
                        .classes = set.classes};
  wa_pass *pass = wa_pass_create(run->device);
  wa_tensor *bytes = wa_nn_upload(pass, WA_U8, WA_DIMS(split.count, split.pixels), set.pixels);
  split.images = wa_tensor_retain(bytes);
  split.labels = wa_tensor_retain(wa_nn_upload(pass, WA_I32, WA_DIMS(split.count), set.labels));
  training_run(run, pass);
  wa_dataset_free(&set);
  return split;
}

static wa_tensor *logits(wa_pass *pass, wa_tensor *bytes, void *context) {
  const struct model *model = context;
  wa_tensor *x = wa_nn_binary(pass, WA_DIVIDE, wa_nn_cast(pass, bytes, WA_F32), model->white);
  return wa_nn_forward(pass, model->layers, x);
}

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct model *model = context;
  wa_tensor *images = wa_trainer_batch(pass, model->trainer, model->train.images);
  wa_tensor *labels = wa_trainer_batch(pass, model->trainer, model->train.labels);
  return wa_nn_cross_entropy(pass, logits(pass, images, context), labels);
}

int main(int argc, char **argv) {
  struct training run = {usage, .epochs = 5, .recipe = {WA_ADAM, 1e-3, .batch = 64, .seed = 1}};
  training_begin(&run, argc, argv);
  struct split train = load(&run, WA_SPLIT_TRAIN), test = load(&run, WA_SPLIT_TEST);
  if (test.pixels != train.pixels)
    errx(1, "%s: the training images have %ld pixels, but the test images %ld", run.data,
         train.pixels, test.pixels);

  wa_pass *pass = wa_pass_create(run.device);
  wa_layer *hidden = training_linear(&run, pass, "hidden", train.pixels, HIDDEN);
  wa_layer *layers[] = {hidden, wa_activation_layer(pass, WA_RELU),
                        training_linear(&run, pass, "output", HIDDEN, train.classes)};
  struct model model = {run.trainer, wa_layer_retain(wa_sequential(pass, layers, 3)),
                        wa_tensor_retain(wa_nn_full(pass, WA_F32, WA_DIMS(1), 255)), train};
  training_run(&run, pass);

  training_loop(&run, train.count, loss, &model);
  training_end(&run, "test accuracy %.1f%%",
               training_accuracy(&run, test.images, test.labels, logits, &model));
  wa_layer_release(model.layers);
  wa_tensor *tensors[] = {model.white, train.images, train.labels, test.images, test.labels};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    wa_tensor_release(tensors[i]);
  return 0;
}
