// The Embedding layers, and their backward pass.
#include "nn/layer.h"
#include "nn/train/tape.h"
#include "nn/transformer_arguments.h"

extern const wa_module wa__nn_embedding;

static void backward(wa_pass *pass, wa_backward *step) {
  const wa_dims *table = step->context;
  wa_tensor *indices = step->saved[0], *gradient = step->gradient;
  wa_tensor *sums = step->gradients[0] = wa_nn_full(pass, WA_F32, *table, 0);
  if (!sums || wa__elements(&gradient->dims) == 0)
    return;
  struct wa__embedding_backward job = {.to = sums->data,
                                       .indices = indices->data,
                                       .gradient = gradient->data,
                                       .count = wa__elements(&gradient->dims),
                                       .rows = table->size[0],
                                       .width = table->size[1],
                                       .type = gradient->type,
                                       .index_type = indices->type};
  wa_shape shape = wa_shape_1d(wa__divide_up(job.count, WA__MAP_THREADS), WA__MAP_THREADS);
  wa__pass_launch(pass, &wa__nn_embedding, "embed_backward", shape, job);
}

static wa_tensor *record(wa_pass *pass, wa_tensor *y, const wa_layer *layer, wa_tensor *indices) {
  if (layer->scales)
    return wa_nn_record(pass, y, &(wa_operation){"Int4Embedding", .inputs = {layer->scales}});
  return wa_nn_record(pass, y,
                      &(wa_operation){"Embedding", backward, .inputs = {layer->weight},
                                      .saved = {indices}, .context = &layer->weight->dims,
                                      .context_bytes = sizeof(wa_dims)});
}

static wa_tensor *forward(wa_pass *pass, const wa_layer *layer, wa_tensor *x, struct wa__after *) {
  const wa_tensor *table = layer->weight;
  if (!wa__check(pass, "Embedding", table))
    return nullptr;
  if ((x->type != WA_I32 && x->type != WA_I64) || x->dims.rank == WA_MAX_RANK)
    return wa__refuse(pass, "Embedding: the input is %s; want int32 or int64, of a rank below %d",
                      WA__DESCRIBE(x), WA_MAX_RANK);
  int64_t width = table->dims.size[1] * (layer->scales ? 2 : 1);
  wa_dims dims = x->dims;
  dims.size[dims.rank++] = width;
  wa_tensor *indices = wa__is_dense(x) ? x : wa_nn_cast(pass, x, x->type);
  wa_tensor *y = wa_nn_empty(pass, layer->scales ? WA_F16 : table->type, dims);
  if (!y || wa__elements(&dims) == 0)
    return record(pass, y, layer, indices);
  struct wa__embedding job = {.to = y->data,
                              .indices = indices->data,
                              .table = table->data,
                              .scales = layer->scales ? layer->scales->data : nullptr,
                              .count = wa__elements(&dims),
                              .rows = table->dims.size[0],
                              .width = width,
                              .group = layer->scales ? width / layer->scales->dims.size[1] : 0,
                              .row_step = table->strides[0],
                              .column_step = table->strides[1],
                              .type = y->type,
                              .index_type = x->type};
  wa_shape shape = wa_shape_1d(wa__divide_up(job.count, WA__MAP_THREADS), WA__MAP_THREADS);
  wa__pass_launch(pass, &wa__nn_embedding, "embed", shape, job);
  y = record(pass, y, layer, indices);
  if (indices != x)
    wa_pass_discard(pass, indices);
  return y;
}

wa_layer *wa_embedding(wa_pass *pass, wa_tensor *table) {
  if (wa__check_real(pass, __func__, table) && table->dims.rank != 2)
    wa__refuse(pass, "%s: the table is %s; want [rows, width]", __func__, WA__DESCRIBE(table));
  return wa__make_layer(pass, __func__, &(wa_layer){forward, .weight = table}, nullptr, 0);
}

wa_layer *wa_int4_embedding(wa_pass *pass, wa_tensor *nibbles, wa_tensor *scales) {
  wa__check_int4(pass, __func__, &nibbles, &scales);
  return wa__make_layer(pass, __func__, &(wa_layer){forward, .weight = nibbles, .scales = scales},
                        nullptr, 0);
}
