// Trains a perceptron with one hidden layer on MNIST or Fashion-MNIST.
//
// USES: nn
// SOURCES: ../common/training/classifier.c ../common/training/loop.c ../common/training/curve.c
#include "../common/training/classifier.h"

static const char usage[] =
    "usage: mnist-train --data DIR [OPTION...]\n"
    "DIR has the four IDX files of MNIST, gzipped or not: see docs/datasets.md.\n"
    "Debian's dataset-fashion-mnist has others, in /usr/share/datasets/fashion-mnist.\n";

enum { HIDDEN = 256 };

static void build(struct training *run, wa_pass *pass, const wa_dataset *set, wa_layer **layers) {
  int64_t pixels = (int64_t)set->height * set->width;
  wa_layer *hidden = training_linear(run, pass, "hidden", pixels, HIDDEN);
  wa_layer *output = training_linear(run, pass, "output", HIDDEN, set->classes);
  layers[0] =
      wa_sequential(pass, (wa_layer *[]){hidden, wa_activation_layer(pass, WA_RELU), output}, 3);
}

static wa_tensor *logits(wa_pass *pass, wa_layer *const *layers, wa_tensor *images) {
  return wa_nn_forward(pass, layers[0], training_flatten(pass, images));
}

int main(int argc, char **argv) {
  struct training run = {usage, .epochs = 5, .recipe = {WA_ADAM, 1e-3, .batch = 64, .seed = 1}};
  training_begin(&run, argc, argv);
  training_classify(&run, &(struct classifier){wa_dataset_read_idx, 255, 0, build, logits});
  return 0;
}
