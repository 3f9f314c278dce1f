// Batch normalisation on the tape, by the batch's statistics or by fixed ones.
#include "nn/train/images.h"

extern const wa_module wa__nn_norm_training;

static const char name[] = "BatchNorm2d";

enum { INPUT, GAIN, BIAS };
enum { TABLE = GAIN }; ///< Saved beside the input.

struct mode {
  bool of_batch, rectifies;
};

static struct wa__norm_job norm_job(struct mode mode, const wa_tensor *x, const wa_tensor *to,
                                    const wa_tensor *table) {
  struct wa__norm_job self = {.job = wa__image_job(x, to),
                              .parts = {.rows = 2, .columns = (int)wa__last_size(table)},
                              .table = table->data};
  self.job.activation = mode.rectifies ? WA_RELU : WA_IDENTITY;
  self.share = mode.of_batch ? 1 / (float)self.job.pixels : 0;
  return self;
}

/// Gives the memory of the parts.
static wa_tensor *sum_pixels(wa_pass *pass, const char *kernel, struct wa__norm_job *self) {
  int64_t blocks = wa__divide_up(self->parts.columns, WA__SUM_CHANNELS);
  wa_tensor *sums = wa__cut_pixels(pass, &self->parts, self->job.pixels, blocks, WA__SUM_THREADS);
  wa__pass_launch(pass, &wa__nn_norm_training, kernel, wa__summing_shape(&self->parts, 1), *self);
  return sums;
}

static void launch_octets(wa_pass *pass, const char *kernel, const struct wa__norm_job *self) {
  int64_t blocks = wa__divide_up((int64_t)self->job.pixels * self->job.octets, WA__IMAGE_THREADS);
  if (blocks)
    wa__pass_launch(pass, &wa__nn_norm_training, kernel, wa_shape_1d(blocks, WA__IMAGE_THREADS),
                    *self);
}

static void backward(wa_pass *pass, wa_backward *step) {
  const struct mode *mode = step->context;
  wa_tensor *x = step->saved[INPUT], *table = step->saved[TABLE];
  int64_t channels = x->dims.size[WA__CHANNEL], columns = wa__last_size(table);
  if (wa__elements(&x->dims) == 0) {
    step->gradients[INPUT] = x;
    step->gradients[GAIN] = step->gradients[BIAS] = wa_nn_full(pass, WA_F32, WA_DIMS(channels), 0);
    return;
  }
  wa_tensor *to = step->wanted[INPUT] ? wa_nn_empty_images(pass, x->type, x->dims) : x;
  wa_tensor *totals = wa_nn_empty(pass, WA_F32, WA_DIMS(2 * columns));
  if (!wa__pass_ok(pass))
    return;
  struct wa__norm_job self = norm_job(*mode, x, to, table);
  self.gradient = wa__images(step->gradient);
  self.totals = totals->data;
  if (mode->of_batch || step->wanted[GAIN] || step->wanted[BIAS]) {
    sum_pixels(pass, "sum_slopes", &self);
    wa__pass_launch(pass, &wa__nn_norm_training, "total_slopes", wa__adding_shape(2 * columns),
                    self);
  }
  if (step->wanted[INPUT])
    launch_octets(pass, "spread_slopes", &self);
  step->gradients[INPUT] = to;
  step->gradients[BIAS] = wa_nn_slice(pass, totals, 0, 0, channels);
  step->gradients[GAIN] = wa_nn_slice(pass, totals, 0, columns, channels);
}

static float *data_of(const wa_tensor *x) { return x ? x->data : nullptr; }

wa_tensor *wa__train_norm(wa_pass *pass, const struct wa__norm *norm, wa_tensor *x) {
  int64_t channels = x->dims.size[WA__CHANNEL];
  struct mode mode = {norm->of_batch && channels > 0, norm->rectifies};
  wa_tensor *y = wa__begin_images(pass, name, x, x->dims, nullptr);
  if (y && mode.of_batch && wa__elements(&x->dims) < 2 * channels)
    return wa__refuse(pass, "%s: the input is %s; training needs two values of each channel", name,
                      WA__DESCRIBE(x));
  int64_t columns = wa__divide_up(channels, WA__OCTET) * WA__OCTET;
  wa_tensor *table = wa_nn_empty(pass, WA_F32, WA_DIMS(WA__NORM_ROWS, columns));
  if (!wa__pass_ok(pass))
    return nullptr;
  struct wa__norm_job self = norm_job(mode, x, y, table);
  self.gain = data_of(norm->gain);
  self.bias = data_of(norm->bias);
  self.mean = data_of(norm->mean);
  self.variance = data_of(norm->variance);
  self.epsilon = norm->epsilon;
  self.momentum = norm->momentum;
  wa_tensor *sums = mode.of_batch ? sum_pixels(pass, "sum_moments", &self) : nullptr;
  if (columns)
    wa__pass_launch(pass, &wa__nn_norm_training, "tabulate", wa__adding_shape(columns), self);
  launch_octets(pass, "apply_table", &self);
  y = wa_nn_record(
      pass, y,
      &(wa_operation){name, backward, {x, norm->gain, norm->bias}, {x, table}, &mode, sizeof mode});
  wa_pass_discard(pass, sums);
  wa_pass_discard(pass, table);
  return y;
}
