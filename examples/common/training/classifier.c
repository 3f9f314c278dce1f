#include "classifier.h"

#include <err.h>

struct examples {
  wa_tensor *images, *labels;
};

struct job {
  const struct classifier *classifier;
  wa_trainer *trainer;
  wa_layer *layers[CLASSIFIER_LAYERS];
  wa_tensor *unit, *offset;
  struct examples train, test;
};

static struct examples upload(wa_pass *pass, const wa_dataset *set) {
  wa_dims dims = WA_DIMS(set->count, set->channels, set->height, set->width);
  return (struct examples){
      wa_tensor_retain(wa_nn_upload(pass, WA_U8, dims, set->pixels)),
      wa_tensor_retain(wa_nn_upload(pass, WA_I32, WA_DIMS(set->count), set->labels))};
}

static void prepare(struct training *run, struct job *job) {
  const struct classifier *classifier = job->classifier;
  wa_dataset train, test;
  training_check(classifier->read(run->data, WA_SPLIT_TRAIN, &train));
  training_check(classifier->read(run->data, WA_SPLIT_TEST, &test));
  if (test.height != train.height || test.width != train.width)
    errx(1, "%s: the training images are %d x %d, but the test images %d x %d", run->data,
         train.width, train.height, test.width, test.height);
  wa_pass *pass = wa_pass_create(run->device);
  job->train = upload(pass, &train);
  job->test = upload(pass, &test);
  job->unit = wa_tensor_retain(wa_nn_full(pass, WA_F32, WA_DIMS(1), classifier->unit));
  job->offset = wa_tensor_retain(wa_nn_full(pass, WA_F32, WA_DIMS(1), classifier->offset));
  classifier->build(run, pass, &train, job->layers);
  for (int i = 0; i < CLASSIFIER_LAYERS; i++)
    wa_layer_retain(job->layers[i]);
  training_run(run, pass);
  wa_dataset_free(&train);
  wa_dataset_free(&test);
}

static wa_tensor *logits(wa_pass *pass, wa_tensor *bytes, void *context) {
  const struct job *job = context;
  wa_tensor *x = wa_nn_binary(pass, WA_DIVIDE, wa_nn_cast(pass, bytes, WA_F32), job->unit);
  if (job->classifier->offset != 0)
    x = wa_nn_binary(pass, WA_SUBTRACT, x, job->offset);
  return job->classifier->logits(pass, job->layers, x);
}

static wa_tensor *loss(wa_pass *pass, void *context) {
  const struct job *job = context;
  wa_tensor *images = wa_trainer_batch(pass, job->trainer, job->train.images);
  wa_tensor *labels = wa_trainer_batch(pass, job->trainer, job->train.labels);
  return wa_nn_cross_entropy(pass, logits(pass, images, context), labels);
}

void training_classify(struct training *run, const struct classifier *classifier) {
  struct job job = {classifier, .trainer = run->trainer};
  prepare(run, &job);
  training_loop(run, job.train.images->dims.size[0], loss, &job);
  training_end(run, "test accuracy %.1f%%",
               training_accuracy(run, job.test.images, job.test.labels, logits, &job));
  for (int i = 0; i < CLASSIFIER_LAYERS; i++)
    wa_layer_release(job.layers[i]);
  wa_tensor *tensors[] = {job.unit,         job.offset,      job.train.images,
                          job.train.labels, job.test.images, job.test.labels};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    wa_tensor_release(tensors[i]);
}

wa_tensor *training_flatten(wa_pass *pass, wa_tensor *images) {
  return wa_nn_reshape(pass, images, WA_DIMS(images ? images->dims.size[0] : 0, -1));
}

wa_tensor *training_features_and_head(wa_pass *pass, wa_layer *const *layers, wa_tensor *images) {
  return wa_nn_forward(pass, layers[1],
                       training_flatten(pass, wa_nn_forward(pass, layers[0], images)));
}
