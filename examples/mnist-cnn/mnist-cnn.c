// Trains a convolutional network on MNIST or Fashion-MNIST.
//
// USES: nn
// SOURCES: ../common/training/classifier.c ../common/training/loop.c ../common/training/curve.c
#include "../common/training/classifier.h"
#include "../common/training/convolution.h"

static const char usage[] = "usage: mnist-cnn --data DIR [OPTION...]\n"
                            "DIR has the four IDX files of MNIST or Fashion-MNIST; "
                            "docs/datasets.md says where to get them.\n";

enum { FIRST = 32, SECOND = 64, HIDDEN = 128 };

static void build(struct training *run, wa_pass *pass, const wa_dataset *set, wa_layer **layers) {
  wa_layer *relu = wa_activation_layer(pass, WA_RELU), *halving = training_halving(pass);
  wa_layer *first =
      training_conv2d(run, pass, "conv1", (struct training_filter){1, FIRST, 3, .has_bias = true});
  wa_layer *second = training_conv2d(run, pass, "conv2",
                                     (struct training_filter){FIRST, SECOND, 3, .has_bias = true});
  layers[0] = wa_sequential(pass, (wa_layer *[]){first, relu, halving, second, relu, halving}, 6);

  int64_t features = (int64_t)SECOND * (set->height / 4) * (set->width / 4);
  wa_layer *hidden = training_linear(run, pass, "hidden", features, HIDDEN);
  wa_layer *head = training_linear(run, pass, "head", HIDDEN, set->classes);
  layers[1] = wa_sequential(pass, (wa_layer *[]){hidden, relu, head}, 3);
}

int main(int argc, char **argv) {
  struct training run = {usage, .epochs = 5, .recipe = {WA_ADAM, 1e-3, .batch = 64, .seed = 1},
                         .anneals = true};
  training_begin(&run, argc, argv);
  training_classify(
      &run, &(struct classifier){wa_dataset_read_idx, 255, 0, build, training_features_and_head});
  return 0;
}
