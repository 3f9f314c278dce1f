// The backward of matrix products and of the Linear layers.
#include "nn/layer.h"
#include "nn/train/rules.h"
#include "nn/train/slopes.h"

static wa_tensor *transposed(wa_pass *pass, wa_tensor *x) {
  return wa_nn_transpose(pass, x, -1, -2);
}

/// [..., n] as [rows, n].
static wa_tensor *as_rows(wa_pass *pass, wa_tensor *x) {
  if (!x)
    return nullptr;
  wa_dims leading = x->dims;
  leading.rank--;
  return wa_nn_reshape(pass, x, WA_DIMS(wa__elements(&leading), wa__last_size(x)));
}

static void matmul_backward(wa_pass *pass, wa_backward *step) {
  const wa_dims *dims = step->context;
  wa_tensor *g = step->gradient, *a = step->saved[0], *b = step->saved[1];
  if (step->wanted[0])
    step->gradients[0] = wa__sum_to(pass, wa_nn_matmul(pass, g, transposed(pass, b)), dims[0]);
  if (step->wanted[1] && dims[1].rank == 2) { // One product then sums over the batch too.
    a = as_rows(pass, a);
    g = as_rows(pass, g);
  }
  if (step->wanted[1])
    step->gradients[1] = wa__sum_to(pass, wa_nn_matmul(pass, transposed(pass, a), g), dims[1]);
}

wa_tensor *wa__record_matmul(wa_pass *pass, wa_tensor *y, wa_tensor *a, wa_tensor *b) {
  wa_dims dims[] = {a->dims, b->dims};
  wa_operation operation = {
      "wa_nn_matmul",
      matmul_backward,
      {a, b},
      {wa__is_tracked(pass, b) ? a : nullptr, wa__is_tracked(pass, a) ? b : nullptr},
      dims,
      sizeof dims};
  return wa_nn_record(pass, y, &operation);
}

enum { INPUT, WEIGHT, BIAS, ADDEND };
enum { SCALES = WEIGHT + 1, RECTIFIED }; // Of those that are saved.

struct linear {
  wa_dtype type;
  wa_dims input_dims;
};

static wa_tensor *unpacked(wa_pass *pass, const wa_tensor *nibbles, const wa_tensor *scales) {
  int64_t rows = nibbles->dims.size[0], columns = 2 * nibbles->dims.size[1];
  wa_tensor *weight = wa_nn_empty(pass, WA_F16, WA_DIMS(rows, columns));
  if (weight && rows) {
    struct wa__unpacking job = {weight->data, nibbles->data, scales->data, rows * columns / 8,
                                columns / 8 / scales->dims.size[1]};
    wa__pass_launch(pass, &wa__nn_gradients, "unpack_int4", wa__thread_each(job.words), job);
  }
  return weight;
}

static void linear_backward(wa_pass *pass, wa_backward *step) {
  const struct linear *facts = step->context;
  wa_tensor *g = step->gradients[ADDEND] = step->gradient, *const *saved = step->saved;
  if (saved[RECTIFIED])
    g = wa__activation_gradient(pass, WA_RELU, g, saved[RECTIFIED]);
  g = as_rows(pass, g);
  if (g && step->wanted[BIAS])
    step->gradients[BIAS] = wa__sum_to(pass, g, WA_DIMS(wa__last_size(g)));
  if (g && g->type != facts->type && (step->wanted[INPUT] || step->wanted[WEIGHT]))
    g = wa_nn_cast(pass, g, facts->type);
  if (step->wanted[WEIGHT])
    step->gradients[WEIGHT] = wa_nn_matmul(pass, transposed(pass, g), as_rows(pass, saved[INPUT]));
  if (step->wanted[INPUT]) {
    wa_tensor *weight =
        saved[SCALES] ? unpacked(pass, saved[WEIGHT], saved[SCALES]) : saved[WEIGHT];
    step->gradients[INPUT] = wa_nn_reshape(pass, wa_nn_matmul(pass, g, weight), facts->input_dims);
  }
}

wa_tensor *wa__record_linear(wa_pass *pass, wa_tensor *y, const wa_layer *layer, wa_tensor *x,
                             bool rectified, wa_tensor *addend) {
  if (wa__is_tracked(pass, layer->scales))
    return wa_nn_record(pass, y,
                        &(wa_operation){"Int4Linear, for its scales", .inputs = {layer->scales}});
  struct linear facts = {layer->type, x->dims};
  wa_operation operation = {
      "Linear",
      linear_backward,
      {[INPUT] = x, [WEIGHT] = layer->weight, [BIAS] = layer->bias, [ADDEND] = addend},
      {[INPUT] = wa__is_tracked(pass, layer->weight) ? x : nullptr,
       [WEIGHT] = layer->weight,
       [SCALES] = layer->scales,
       [RECTIFIED] = rectified ? y : nullptr},
      &facts,
      sizeof facts};
  return wa_nn_record(pass, y, &operation);
}
