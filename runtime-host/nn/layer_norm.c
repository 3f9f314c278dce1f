// The LayerNorm layer, and its backward pass.
#include "nn/layer.h"
#include "nn/train/tape.h"
#include "nn/transformer_arguments.h"

extern const wa_module wa__nn_norm_backward;

enum { INPUT, GAIN, BIAS };

static wa_tensor *packed(wa_pass *pass, wa_tensor *x) {
  bool serves = !x || (wa__is_dense(x) && (uintptr_t)x->data % WA__VECTOR_BYTES == 0);
  return serves ? x : wa_nn_cast(pass, x, x->type);
}

static void *data_of(const wa_tensor *x) { return x ? x->data : nullptr; }

static void launch(wa_pass *pass, const char *kernel, int64_t threads,
                   struct wa__norm_backward job) {
  wa_shape shape = wa_shape_1d(wa__divide_up(threads, WA__NORM_THREADS), WA__NORM_THREADS);
  if (job.rows && job.width)
    wa__pass_launch(pass, &wa__nn_norm_backward, kernel, shape, job);
}

static void backward(wa_pass *pass, wa_backward *step) {
  wa_tensor *x = step->saved[INPUT];
  int64_t width = wa__last_size(x), rows = width ? wa__elements(&x->dims) / width : 0;
  struct wa__norm_backward job = {.x = data_of(packed(pass, x)),
                                  .gradient = data_of(packed(pass, step->gradient)),
                                  .addend =
                                      data_of(packed(pass, wa__take_earlier(pass, step, INPUT))),
                                  .gain = step->saved[GAIN]->data,
                                  .rows = rows,
                                  .width = width,
                                  .bands = wa__divide_up(rows, WA__NORM_BAND),
                                  .type = x->type,
                                  .epsilon = *(const float *)step->context};
  if (step->wanted[INPUT])
    job.to = data_of(step->gradients[INPUT] = wa_nn_empty(pass, x->type, x->dims));
  wa_tensor *sums = nullptr;
  if (step->wanted[GAIN] || step->wanted[BIAS]) {
    job.moments = data_of(wa_nn_empty(pass, WA_F32, WA_DIMS(rows, 2)));
    job.sums = data_of(sums = wa_nn_empty(pass, WA_F32, WA_DIMS(2, job.bands, width)));
  }
  bool has_vectors = width * wa__item_bytes(x->type) % WA__VECTOR_BYTES == 0;
  launch(pass, has_vectors ? WA__KERNEL_FOR("input", x->type) : "input_any", 32 * rows, job);
  if (!sums)
    return;
  launch(pass, "parameters", job.bands * width, job);
  for (int i = GAIN; i <= BIAS; i++)
    if (step->wanted[i]) {
      wa_tensor *bands = wa_nn_slice(pass, sums, 0, i - GAIN, 1);
      step->gradients[i] =
          wa_nn_reshape(pass, wa_nn_reduce(pass, WA_REDUCE_SUM, bands, 1), WA_DIMS(width));
    }
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after *) {
  if (!wa__check_real(pass, "LayerNorm", x) || !wa__check(pass, "LayerNorm", layer->weight))
    return nullptr;
  int64_t width = wa__last_size(layer->weight);
  if (x->dims.rank == 0 || wa__last_size(x) != width)
    return wa__refuse(pass, "LayerNorm: the input is %s; want [..., %" PRId64 "]", WA__DESCRIBE(x),
                      width);
  wa_tensor *y = wa__layer_norm(pass, x, layer->weight, layer->bias, layer->epsilon);
  return wa_nn_record(pass, y,
                      &(wa_operation){"LayerNorm", backward,
                                      .inputs = {x, layer->weight, layer->bias},
                                      .saved = {x, layer->weight}, .context = &layer->epsilon,
                                      .context_bytes = sizeof layer->epsilon});
}

wa_layer *wa_layer_norm(wa_pass *pass, wa_tensor *gain, wa_tensor *bias, float epsilon) {
  if (!wa__check(pass, __func__, gain))
    return nullptr;
  if (!(epsilon >= 0))
    return wa__refuse(pass, "%s: epsilon is %g; want 0 or more", __func__, epsilon);
  int64_t width = wa__elements(&gain->dims);
  wa_layer model = {forward, .epsilon = epsilon};
  model.weight = wa__parameter(pass, __func__, "gain", gain, width, WA_F32);
  model.bias = bias ? wa__parameter(pass, __func__, "bias", bias, width, WA_F32)
                    : wa_nn_full(pass, WA_F32, WA_DIMS(width), 0);
  return wa__make_layer(pass, __func__, &model, nullptr, 0);
}
