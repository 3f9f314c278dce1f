// Trains a convolutional network on CIFAR-10: a plain one, or a ResNet with the blocks of He and
// others, "Identity Mappings in Deep Residual Networks".
//
// USES: nn
// SOURCES: ../common/training/classifier.c ../common/training/loop.c ../common/training/curve.c
#include "../common/training/classifier.h"
#include "../common/training/convolution.h"

#include <err.h>
#include <stdio.h>
#include <sys/stat.h>

static const char usage[] =
    "usage: cifar-train --data DIR [--resnet] [OPTION...]\n"
    "DIR has the binary version of CIFAR-10; docs/datasets.md says where to get it.\n";

enum { STAGES = 3, WIDTH = 32 };

struct name {
  char text[32];
};

static struct name name_of(const char *list, int index, const char *member) {
  struct name name;
  snprintf(name.text, sizeof name.text, "%s.%d%s", list, index, member);
  return name;
}

// Each stage of the plain network doubles the channels, and halves the height and the width.

static void build_plain(struct training *run, wa_pass *pass, const wa_dataset *set,
                        wa_layer **layers) {
  wa_layer *steps[4 * STAGES], **next = steps;
  int inputs = set->channels;
  for (int i = 0; i < STAGES; i++) {
    struct training_filter filter = {inputs, WIDTH << i, .size = 3};
    *next++ = training_conv2d(run, pass, name_of("convs", i, "").text, filter);
    *next++ = training_batch_norm2d(run, pass, name_of("norms", i, "").text, filter.outputs);
    *next++ = wa_activation_layer(pass, WA_RELU);
    *next++ = training_halving(pass);
    inputs = filter.outputs;
  }
  layers[0] = wa_sequential(pass, steps, next - steps);
  int64_t features = (int64_t)inputs * (set->height >> STAGES) * (set->width >> STAGES);
  layers[1] = training_linear(run, pass, "head", features, set->classes);
}

// The ResNet has a block in each stage. Its last convolution adds the shortcut as it goes.

enum { POOLING, HEAD, STEM, BLOCKS };
enum { BODY, LAST_CONV, SHORTCUT, BLOCK_LAYERS };
static_assert(BLOCKS + (STAGES * BLOCK_LAYERS) <= CLASSIFIER_LAYERS);

static void build_block(struct training *run, wa_pass *pass, int i, wa_layer **block) {
  int outputs = WIDTH << i, stride = i ? 2 : 1, inputs = outputs / stride;
  wa_layer *relu = wa_activation_layer(pass, WA_RELU);
  wa_layer *norm1 = training_batch_norm2d(run, pass, name_of("blocks", i, ".norm1").text, inputs);
  wa_layer *conv1 = training_conv2d(run, pass, name_of("blocks", i, ".conv1").text,
                                    (struct training_filter){inputs, outputs, 3, .stride = stride});
  wa_layer *norm2 = training_batch_norm2d(run, pass, name_of("blocks", i, ".norm2").text, outputs);
  block[BODY] = wa_sequential(pass, (wa_layer *[]){norm1, relu, conv1, norm2, relu}, 5);
  block[LAST_CONV] = training_conv2d(run, pass, name_of("blocks", i, ".conv2").text,
                                     (struct training_filter){outputs, outputs, .size = 3});
  if (stride > 1)
    block[SHORTCUT] =
        training_conv2d(run, pass, name_of("blocks", i, ".shortcut").text,
                        (struct training_filter){inputs, outputs, 1, .stride = stride});
}

static void build_resnet(struct training *run, wa_pass *pass, const wa_dataset *set,
                         wa_layer **layers) {
  layers[STEM] =
      training_conv2d(run, pass, "stem", (struct training_filter){set->channels, WIDTH, .size = 3});
  for (int i = 0; i < STAGES; i++)
    build_block(run, pass, i, &layers[BLOCKS + (i * BLOCK_LAYERS)]);
  int channels = WIDTH << (STAGES - 1);
  wa_layer *last[] = {training_batch_norm2d(run, pass, "norm", channels),
                      wa_activation_layer(pass, WA_RELU),
                      wa_pool2d(pass, (wa_pool2d_options){.how = WA_POOL_AVERAGE})};
  layers[POOLING] = wa_sequential(pass, last, 3);
  layers[HEAD] = training_linear(run, pass, "head", channels, set->classes);
}

static wa_tensor *run_resnet(wa_pass *pass, wa_layer *const *layers, wa_tensor *images) {
  wa_tensor *x = wa_nn_forward(pass, layers[STEM], images);
  for (int i = 0; i < STAGES; i++) {
    wa_layer *const *block = &layers[BLOCKS + (i * BLOCK_LAYERS)];
    wa_tensor *hidden = wa_nn_forward(pass, block[BODY], x), *shortcut = x;
    if (block[SHORTCUT]) {
      shortcut = wa_nn_forward(pass, block[SHORTCUT], x);
      wa_pass_discard(pass, x);
    }
    x = wa_nn_conv2d(pass, block[LAST_CONV], hidden, (wa_conv2d_fused){.add_after = shortcut});
    wa_pass_discard(pass, hidden); // The tape keeps what it needs.
    wa_pass_discard(pass, shortcut);
  }
  return training_features_and_head(pass, layers, x);
}

int main(int argc, char **argv) {
  bool is_resnet = false;
  struct training run = {
      usage, (struct training_option[]){{"resnet", .flag = &is_resnet}, {}}, .epochs = 15,
      .recipe = {WA_ADAMW, 2e-3, .weight_decay = 0.05, .batch = 64, .seed = 1}, .anneals = true};
  training_begin(&run, argc, argv);
  struct stat status; // The reader would take one file as both the training and the test images.
  if (stat(run.data, &status) == 0 && !S_ISDIR(status.st_mode))
    errx(1, "%s is a file; want the folder of the training and test images, unpacked", run.data);
  training_classify(&run,
                    &(struct classifier){wa_dataset_read_cifar10, 63.75F, 2,
                                         is_resnet ? build_resnet : build_plain,
                                         is_resnet ? run_resnet : training_features_and_head});
  return 0;
}
