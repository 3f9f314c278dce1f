// Maximum and average pooling.
#include "nn/train/images.h"

extern const wa_module wa__nn_resample;

static bool check_options(wa_pass *pass, const char *who, wa_pool2d_options *options) {
  if ((unsigned)options->how > WA_POOL_AVERAGE_PADDED)
    wa__refuse(pass, "%s: %d is not a wa_pooling", who, options->how);
  for (int i = 0; i < 2; i++)
    if (options->size[i] < 0)
      wa__refuse(pass, "%s: size[%d] is %d; want 0 or more", who, i, options->size[i]);
  return wa__check_window(pass, who, &options->window);
}

/// While that leaves the device with idle threads, up to a warp shares each window.
static int share_windows(const wa_pass *pass, struct wa__image_job *job) {
  int64_t threads = (int64_t)job->pixels * job->octets;
  int *bits = job->sharer_bits, total = 0;
  for (; total < 5 && threads << total < 256L * pass->info.multiprocessors; total++) {
    int rows = (job->size[0] - 1) >> bits[0], columns = (job->size[1] - 1) >> bits[1];
    if (!rows && !columns)
      break;
    bits[columns > rows]++;
  }
  return total;
}

wa_tensor *wa_nn_pool2d(wa_pass *pass, wa_tensor *x, wa_pool2d_options options, wa_tensor *into) {
  if (!wa__check_images(pass, __func__, x) || !check_options(pass, __func__, &options))
    return nullptr;
  for (int i = 0; i < 2; i++)
    options.size[i] = options.size[i] ? options.size[i] : (int)x->dims.size[WA__ROW + i];
  wa_dims dims = x->dims;
  if (!wa__count_places(pass, __func__, x, &options.window, options.size, options.rounds_up, &dims))
    return nullptr;
  wa_tensor *y = wa__begin_images(pass, __func__, x, dims, into);
  if (!y)
    return nullptr;
  struct wa__image_job job = wa__image_job(x, y);
  job.how = options.how;
  job.window = options.window;
  job.size[0] = options.size[0];
  job.size[1] = options.size[1];
  int64_t threads = ((int64_t)job.pixels * job.octets) << share_windows(pass, &job);
  if (threads)
    wa__pass_launch(pass, &wa__nn_resample, "pool",
                    wa_shape_1d(wa__divide_up(threads, WA__IMAGE_THREADS), WA__IMAGE_THREADS), job);
  return wa__end_images(pass, wa__record_pool2d(pass, y, x, options), into);
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after *) {
  return wa_nn_pool2d(pass, x, layer->pool, nullptr);
}

wa_layer *wa_pool2d(wa_pass *pass, wa_pool2d_options options) {
  check_options(pass, __func__, &options);
  return wa__make_layer(pass, __func__, &(wa_layer){forward, .pool = options}, nullptr, 0);
}
