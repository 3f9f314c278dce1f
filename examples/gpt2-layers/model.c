#include "model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool type_named(const char *name, wa_dtype *type) {
  static const wa_dtype types[] = {WA_F32, WA_F16, WA_BF16, WA_I4};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (strcmp(name, wa_dtype_name(types[i])) == 0) {
      *type = types[i];
      return true;
    }
  return false;
}

bool folder_is_int4(const char *folder) {
  wa_safetensors *file;
  if (wa_safetensors_open(folder, &file) < 0)
    return false;
  bool is_int4 = wa_safetensors_metadata(file, "warpasync.int4.version");
  wa_safetensors_release(file);
  return is_int4;
}

struct loader {
  struct model_options options;
  wa_pass *pass;
  const wa_gpt2_weights *weights;
  wa_buffer *block;  ///< The device's copy of weights->data.
  wa_tensor *caches; ///< NULL, or a row for each block. Apart, each would be rounded up.
  wa_dtype type;     ///< Of the states.
};

static wa_tensor *tensor(const struct loader *in, wa_dtype type, wa_dims dims, uint64_t offset) {
  return wa_nn_wrap(in->pass, type, dims, nullptr, in->block, offset);
}

static wa_tensor *dense(const struct loader *in, const wa_gpt2_matrix *m) {
  return tensor(in, in->type, WA_DIMS(m->rows, m->columns), m->weights);
}

static wa_tensor *nibbles(const struct loader *in, const wa_gpt2_matrix *m) {
  return tensor(in, WA_U8, WA_DIMS(m->rows, m->columns / 2), m->weights);
}

static wa_tensor *scales(const struct loader *in, const wa_gpt2_matrix *m) {
  return tensor(in, WA_F16, WA_DIMS(m->rows, m->columns / in->weights->group), m->scales);
}

static wa_layer *linear(const struct loader *in, const wa_gpt2_matrix *m) {
  wa_tensor *bias = m->bias ? tensor(in, WA_F32, WA_DIMS(m->rows), m->bias) : nullptr;
  if (in->weights->dtype == WA_I4)
    return wa_int4_linear(in->pass, nibbles(in, m), scales(in, m), bias);
  return wa_linear(in->pass, dense(in, m), bias);
}

static wa_layer *norm(const struct loader *in, wa_gpt2_norm offsets) {
  const wa_gpt2_config *config = &in->weights->config;
  return wa_layer_norm(in->pass, tensor(in, WA_F32, WA_DIMS(config->width), offsets.gain),
                       tensor(in, WA_F32, WA_DIMS(config->width), offsets.bias), config->epsilon);
}

static wa_layer *block(const struct loader *in, int index) {
  const wa_gpt2_layer *layer = &in->weights->layers[index];
  wa_pass *pass = in->pass;
  int heads = in->weights->config.heads, size = in->weights->config.width / heads;
  wa_tensor *cache = in->caches ? wa_nn_slice(pass, in->caches, 0, index, 1) : nullptr;
  if (cache)
    cache = wa_nn_reshape(pass, cache, WA_DIMS(2, 1, heads, in->options.capacity, size));
  wa_layer *qkv = linear(in, &layer->qkv);
  if (in->options.adapt)
    qkv = in->options.adapt(pass, qkv, index, in->options.context);
  wa_layer *attention[] = {
      norm(in, layer->attention_norm),
      wa_multi_head_attention(pass, qkv, linear(in, &layer->attention_out), heads, true, cache),
  };
  wa_layer *mlp[] = {
      norm(in, layer->mlp_norm),
      linear(in, &layer->mlp_in),
      wa_activation_layer(pass, WA_GELU_TANH),
      linear(in, &layer->mlp_out),
  };
  wa_layer *halves[] = {
      wa_residual(pass, wa_sequential(pass, attention, 2)),
      wa_residual(pass, wa_sequential(pass, mlp, 4)),
  };
  return wa_sequential(pass, halves, 2);
}

int model_load(struct model *model, const wa_gpt2_weights *weights, struct model_options options) {
  *model = (struct model){};
  wa_layer **blocks = calloc(weights->config.layers + 1, sizeof *blocks);
  if (!blocks)
    return wa_fail(-ENOMEM, "out of memory");
  struct loader in = {.options = options,
                      .weights = weights,
                      .type = weights->dtype == WA_I4 ? WA_F16 : weights->dtype};
  // The head is the block's last matrix, so its padding lies past the end.
  wa_gpt2_matrix padded = weights->head;
  padded.rows = (padded.rows + 7) / 8 * 8;
  size_t padding = 8 * sizeof(float) * padded.columns;
  int result =
      wa_buffer_create(options.device, WA_MEMORY_DEVICE, weights->bytes + padding, &in.block);
  if (result == 0) {
    wa_pass *pass = in.pass = wa_pass_create(options.device);
    wa_pass_append(pass,
                   wa_op_fill((char *)wa_buffer_data(in.block) + weights->bytes, padding, "", 1));
    wa_pass_append(pass, wa_op_upload(wa_buffer_data(in.block), weights->data, weights->bytes));
    if (options.capacity)
      in.caches = wa_nn_empty(
          pass, in.type,
          WA_DIMS(weights->config.layers, 2 * options.capacity * weights->config.width));
    for (int i = 0; i < weights->config.layers; i++)
      blocks[i] = block(&in, i);
    wa_layer *head[] = {norm(&in, weights->final_norm), linear(&in, &weights->head),
                        wa_cast_layer(pass, WA_F32)};
    const wa_gpt2_matrix *tokens = &weights->tokens;
    model->tokens = wa_layer_retain(
        weights->dtype == WA_I4 ? wa_int4_embedding(pass, nibbles(&in, tokens), scales(&in, tokens))
                                : wa_embedding(pass, dense(&in, tokens)));
    model->positions = wa_tensor_retain(dense(&in, &weights->positions));
    model->blocks = wa_layer_retain(wa_sequential(pass, blocks, weights->config.layers));
    model->head = wa_layer_retain(wa_sequential(pass, head, 3));
    head[1] = linear(&in, &padded);
    model->padded_head = wa_layer_retain(wa_sequential(pass, head, 2));
    result = wa_run(wa_pass_finish(pass), &(wa_policy){.device = options.device});
    wa_buffer_release(in.block);
  }
  free(blocks);
  return result;
}

wa_tensor *model_states(wa_pass *pass, const struct model *model, wa_tensor *ids,
                        int64_t position) {
  wa_pass_set_position(pass, position);
  wa_tensor *words = wa_nn_forward(pass, model->tokens, ids);
  wa_tensor *places = wa_nn_slice(pass, model->positions, 0, position,
                                  ids ? ids->dims.size[ids->dims.rank - 1] : 0);
  wa_tensor *x = wa_nn_binary(pass, WA_ADD, words, places);
  wa_pass_discard(pass, words);
  return wa_nn_forward(pass, model->blocks, x);
}

wa_tensor *model_next(wa_pass *pass, const struct model *model, wa_tensor *ids, int64_t position) {
  wa_tensor *states = model_states(pass, model, ids, position);
  wa_tensor *last = wa_nn_slice(pass, states, 0, states ? states->dims.size[0] - 1 : 0, 1);
  return wa_nn_forward(pass, model->head, last);
}

void model_release(struct model *model) {
  wa_layer_release(model->tokens);
  wa_layer_release(model->blocks);
  wa_layer_release(model->head);
  wa_layer_release(model->padded_head);
  wa_tensor_release(model->positions);
}
