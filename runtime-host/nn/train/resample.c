// Pooling and upsampling on the tape.
#include "nn/train/images.h"

#include <string.h>

extern const wa_module wa__nn_resample_gradients;

struct resampling {
  wa_dims input;
  wa_pool2d_options pool;
  wa_sampling sampling;
};

static struct wa__image_job pool_job(const wa_pool2d_options *options, const wa_tensor *x,
                                     const wa_tensor *to) {
  struct wa__image_job job = wa__image_job(x, to);
  job.how = options->how;
  job.window = options->window;
  memcpy(job.size, options->size, sizeof job.size);
  return job;
}

/// Gives the memory of wa__unpooling's `maxima`.
static wa_tensor *find_maxima(wa_pass *pass, const wa_pool2d_options *options, const wa_tensor *x,
                              wa_dims result) {
  int64_t channels = result.size[WA__CHANNEL];
  result.size[WA__CHANNEL] = wa__divide_up(channels, WA__OCTET) * WA__OCTET;
  wa_tensor *maxima = wa_nn_empty_images(pass, WA_F32, result);
  if (maxima) {
    struct wa__image_job job = pool_job(options, x, maxima);
    job.outputs = (int)channels;
    wa__launch_octets(pass, &wa__nn_resample_gradients, "find_maxima", &job);
  }
  return maxima;
}

static void unpool(wa_pass *pass, wa_backward *step) {
  const struct resampling *self = step->context;
  const wa_tensor *slopes = step->gradient, *maxima = nullptr;
  if (self->pool.how == WA_POOL_MAX)
    maxima = find_maxima(pass, &self->pool, step->saved[0], slopes->dims);
  wa_tensor *to = step->gradients[0] = wa_nn_empty_images(pass, slopes->type, self->input);
  if (!to || wa__elements(&to->dims) == 0)
    return;
  struct wa__unpooling job = {pool_job(&self->pool, slopes, to), maxima ? maxima->data : nullptr};
  int64_t blocks = wa__divide_up((int64_t)job.job.pixels * job.job.octets, WA__IMAGE_THREADS);
  wa__pass_launch(pass, &wa__nn_resample_gradients, "unpool",
                  wa_shape_1d(blocks, WA__IMAGE_THREADS), job);
}

wa_tensor *wa__record_pool2d(wa_pass *pass, wa_tensor *y, wa_tensor *x, wa_pool2d_options options) {
  struct resampling self = {x->dims, .pool = options};
  wa_tensor *saved = options.how == WA_POOL_MAX ? x : nullptr;
  return wa_nn_record(pass, y, &(wa_operation){"Pool2d", unpool, {x}, {saved}, &self, sizeof self});
}

static void unsample(wa_pass *pass, wa_backward *step) {
  const struct resampling *self = step->context;
  wa_tensor *to = step->gradients[0] = wa_nn_empty_images(pass, step->gradient->type, self->input);
  if (!to)
    return;
  struct wa__image_job job = wa__image_job(step->gradient, to);
  job.how = self->sampling;
  wa__launch_octets(pass, &wa__nn_resample_gradients, "unsample", &job);
}

wa_tensor *wa__record_upsample2d(wa_pass *pass, wa_tensor *y, wa_tensor *x, wa_sampling how) {
  struct resampling self = {x->dims, .sampling = how};
  return wa_nn_record(pass, y,
                      &(wa_operation){"Upsample2d", unsample, {x}, {}, &self, sizeof self});
}
