// Changes the size of images.
#include "nn/train/images.h"

extern const wa_module wa__nn_resample;

static bool check_sampling(wa_pass *pass, const char *who, wa_sampling how) {
  if ((unsigned)how > WA_SAMPLE_BILINEAR_CORNERS)
    wa__refuse(pass, "%s: %d is not a wa_sampling", who, how);
  return wa__pass_ok(pass);
}

wa_tensor *wa_nn_upsample2d(wa_pass *pass, wa_sampling how, wa_tensor *x, int64_t height,
                            int64_t width, wa_tensor *into) {
  if (!wa__check_images(pass, __func__, x) || !check_sampling(pass, __func__, how))
    return nullptr;
  wa_dims dims = WA_DIMS(x->dims.size[WA__BATCH], x->dims.size[WA__CHANNEL], height, width);
  wa_tensor *y = wa__begin_images(pass, __func__, x, dims, into);
  if (!y)
    return nullptr;
  if (wa__elements(&dims) && !wa__elements(&x->dims))
    return wa__refuse(pass, "%s: %s has no pixels to sample", __func__, WA__DESCRIBE(x));
  struct wa__image_job job = wa__image_job(x, y);
  job.how = how;
  wa__launch_octets(pass, &wa__nn_resample, "upsample", &job);
  return wa__end_images(pass, wa__record_upsample2d(pass, y, x, how), into);
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after *) {
  if (!wa__check_images(pass, "Upsample2d", x))
    return nullptr;
  int factor = layer->upsampling.factor;
  return wa_nn_upsample2d(pass, layer->upsampling.how, x, x->dims.size[WA__ROW] * factor,
                          x->dims.size[WA__COLUMN] * factor, nullptr);
}

wa_layer *wa_upsample2d(wa_pass *pass, wa_sampling how, int factor) {
  if (check_sampling(pass, __func__, how) && factor < 1)
    wa__refuse(pass, "%s: the factor is %d; want 1 or more", __func__, factor);
  return wa__make_layer(pass, __func__, &(wa_layer){forward, .upsampling = {how, factor}}, nullptr,
                        0);
}
