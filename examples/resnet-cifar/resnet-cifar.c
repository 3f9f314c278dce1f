// Counts the images of CIFAR-10 that a ResNet gets right, in f32. The network is that of He and
// others, "Deep Residual Learning for Image Recognition", section 4.2, at the weights' depth.
//
// USES: nn
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <warpasync/nn.h>
#include <warpasync/nn_data.h>

static const char usage[] =
    "usage: resnet-cifar --weights FILE --data DIR\n"
    "DIR has the binary version of CIFAR-10, or is one batch of it, such as test_batch.bin, from\n"
    "https://www.cs.toronto.edu/~kriz/cifar.html. docs/vision.md says how to get weights.\n";

enum { SIDE = 32, CLASSES = 10, STAGES = 3, MOST_BLOCKS = 200, BATCH = 100 };

struct model {
  wa_layer *stem, *head;
  int depth; ///< Blocks in a stage.
  wa_layer *blocks[STAGES * MOST_BLOCKS][2];
};

/// PREFIXconvN, with PREFIXbnN folded in.
static wa_layer *load_unit(wa_pass *pass, const wa_safetensors *file, const char *prefix, int n,
                           int stride) {
  wa_conv2d_options options = {
      .window = {.stride = {stride, stride}, .padding = {1, 1, 1, 1}},
      .norm = wa_batch_norm2d(pass, wa_nn_load(pass, file, "%sbn%d.weight", prefix, n),
                              wa_nn_load(pass, file, "%sbn%d.bias", prefix, n),
                              wa_nn_load(pass, file, "%sbn%d.running_mean", prefix, n),
                              wa_nn_load(pass, file, "%sbn%d.running_var", prefix, n), 1e-5F)};
  wa_tensor *weight = wa_nn_load(pass, file, "%sconv%d.weight", prefix, n);
  return wa_layer_retain(wa_conv2d(pass, WA_F32, weight, nullptr, options));
}

static bool shrinks(const struct model *model, int block) {
  return block > 0 && block % model->depth == 0;
}

static int load(struct model *model, const wa_safetensors *file) {
  char name[64];
  for (model->depth = 1;; model->depth++) {
    snprintf(name, sizeof name, "layer1.%d.conv1.weight", model->depth);
    if (!wa_safetensors_find(file, name))
      break;
    if (model->depth == MOST_BLOCKS)
      errx(1, "a stage has at most %d blocks", MOST_BLOCKS);
  }
  wa_pass *pass = wa_pass_create(0);
  model->stem = load_unit(pass, file, "", 1, 1);
  for (int i = 0; i < STAGES * model->depth; i++) {
    snprintf(name, sizeof name, "layer%d.%d.", 1 + (i / model->depth), i % model->depth);
    model->blocks[i][0] = load_unit(pass, file, name, 1, shrinks(model, i) ? 2 : 1);
    model->blocks[i][1] = load_unit(pass, file, name, 2, 1);
  }
  wa_tensor *weight = wa_nn_cast(pass, wa_nn_load(pass, file, "linear.weight"), WA_F32);
  if (weight && weight->dims.size[0] != CLASSES)
    errx(1, "the weights have %ld classes; want %d", weight->dims.size[0], CLASSES);
  model->head = wa_layer_retain(wa_linear(pass, weight, wa_nn_load(pass, file, "linear.bias")));
  return wa_run(wa_pass_finish(pass), nullptr);
}

static void release(struct model *model) {
  wa_layer_release(model->stem);
  wa_layer_release(model->head);
  for (int i = 0; i < STAGES * model->depth; i++)
    wa_layer_release(model->blocks[i][0]), wa_layer_release(model->blocks[i][1]);
}

/// Every second pixel of `x`, between as many channels of zeros again.
static wa_tensor *shrunken(wa_pass *pass, wa_tensor *x) {
  if (!x)
    return nullptr;
  const int64_t *size = x->dims.size;
  wa_tensor *y =
      wa_nn_empty_images(pass, WA_F32, WA_DIMS(size[0], 2 * size[1], size[2] / 2, size[3] / 2));
  wa_nn_copy(pass, y, wa_nn_full(pass, WA_F32, WA_DIMS(1), 0));
  wa_nn_pool2d(pass, x, (wa_pool2d_options){.size = {1, 1}, .window.stride = {2, 2}},
               wa_nn_slice(pass, y, 1, size[1] / 2, size[1]));
  return y;
}

static wa_tensor *normalised(wa_pass *pass, const uint8_t *pixels, int64_t count) {
  static const float mean[] = {255 * 0.485F, 255 * 0.456F, 255 * 0.406F};
  static const float deviation[] = {255 * 0.229F, 255 * 0.224F, 255 * 0.225F};
  wa_tensor *x = wa_nn_upload(pass, WA_U8, WA_DIMS(count, 3, SIDE, SIDE), pixels);
  x = wa_nn_cast(pass, x, WA_F32);
  x = wa_nn_binary(pass, WA_SUBTRACT, x, wa_nn_upload(pass, WA_F32, WA_DIMS(3, 1, 1), mean));
  return wa_nn_binary(pass, WA_DIVIDE, x, wa_nn_upload(pass, WA_F32, WA_DIMS(3, 1, 1), deviation));
}

static int classify(const struct model *model, const uint8_t *pixels, int64_t count,
                    int32_t *guesses) {
  wa_pass *pass = wa_pass_create(0);
  wa_conv2d_fused relu = {.activation = WA_RELU};
  wa_tensor *x = wa_nn_conv2d(pass, model->stem, normalised(pass, pixels, count), relu);
  for (int i = 0; i < STAGES * model->depth; i++) {
    wa_tensor *hidden = wa_nn_conv2d(pass, model->blocks[i][0], x, relu);
    wa_tensor *shortcut = shrinks(model, i) ? shrunken(pass, x) : x;
    x = wa_nn_conv2d(pass, model->blocks[i][1], hidden,
                     (wa_conv2d_fused){.add_before = shortcut, .activation = WA_RELU});
    wa_pass_discard(pass, hidden);
    wa_pass_discard(pass, shortcut);
  }
  x = wa_nn_pool2d(pass, x, (wa_pool2d_options){.how = WA_POOL_AVERAGE}, nullptr);
  x = wa_nn_forward(pass, model->head, wa_nn_reshape(pass, x, WA_DIMS(count, -1)));
  wa_nn_download(pass, guesses, wa_nn_reduce(pass, WA_REDUCE_ARGMAX, x, -1));
  return wa_run(wa_pass_finish(pass), nullptr);
}

static void evaluate(const struct model *model, const char *path) {
  wa_dataset set;
  if (wa_dataset_read_cifar10(path, WA_SPLIT_TEST, &set) < 0)
    errx(1, "%s", wa_last_error());
  long correct = 0;
  for (long first = 0; first < set.count; first += BATCH) {
    int32_t guesses[BATCH] = {};
    long count = set.count - first < BATCH ? set.count - first : BATCH;
    if (classify(model, set.pixels + (first * 3 * SIDE * SIDE), count, guesses) < 0)
      errx(1, "%s", wa_last_error());
    for (long i = 0; i < count; i++)
      correct += guesses[i] == set.labels[first + i];
  }
  printf("correct %ld of %ld\n", correct, set.count);
  wa_dataset_free(&set);
}

int main(int argc, char **argv) {
  static const struct option known[] = {{"weights", required_argument, nullptr, 'w'},
                                        {"data", required_argument, nullptr, 'd'},
                                        {"help", no_argument, nullptr, 'h'},
                                        {}};
  const char *weights = nullptr, *data = nullptr;
  int letter;
  while ((letter = getopt_long(argc, argv, "", known, nullptr)) == 'w' || letter == 'd')
    *(letter == 'w' ? &weights : &data) = optarg;
  if (letter != -1 || optind < argc || !weights || !data) {
    fputs(usage, letter == 'h' ? stdout : stderr);
    return letter == 'h' ? 0 : 2;
  }
  static struct model model;
  wa_safetensors *file;
  if (wa_safetensors_open(weights, &file) < 0)
    errx(1, "%s", wa_last_error());
  if (load(&model, file) < 0)
    errx(1, "cannot load %s: %s", weights, wa_last_error());
  wa_safetensors_release(file);
  evaluate(&model, data);
  release(&model);
  if (fflush(stdout) != 0 || ferror(stdout))
    errx(1, "cannot write to standard output");
  return 0;
}
