#include "lora.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warpasync/nn_lora.h>

#define NAME "base_model.model.transformer.h.%d.attn.c_attn.lora_%c.weight"

enum { SCALE = 2 }; ///< Of the adapter's product: peft's lora_alpha over the rank.

static wa_layer *adapt(wa_pass *pass, wa_layer *qkv, int index, void *context) {
  struct lora *lora = context;
  int64_t width = lora->config.width;
  float bound = 1 / sqrtf((float)width);
  wa_tensor *initial[] = {
      wa_nn_uniform(pass, WA_DIMS(lora->rank, width), -bound, bound, (lora->seed << 16) + index),
      wa_nn_full(pass, WA_F32, WA_DIMS(3 * width, lora->rank), 0)};
  wa_tensor **pair = lora->pairs[index];
  for (int i = 0; i < 2; i++)
    pair[i] = wa_trainer_parameter(pass, lora->trainer, initial[i], NAME, index, 'A' + i);
  return wa_lora(pass, qkv, pair[0], pair[1], SCALE);
}

int lora_load(struct lora *lora, const wa_gpt2_weights *weights) {
  lora->config = weights->config;
  if (!(lora->pairs = calloc(lora->config.layers, sizeof *lora->pairs)))
    return wa_fail(-ENOMEM, "out of memory");
  int device = wa_trainer_describe(lora->trainer).device;
  return model_load(&lora->model, weights,
                    (struct model_options){.device = device, .adapt = adapt, .context = lora});
}

int lora_windows(int device, const int32_t *ids, int64_t count, int64_t length,
                 wa_tensor **windows) {
  size_t bytes = ((count * length) + 1) * sizeof *ids;
  wa_buffer *buffer;
  int result = wa_buffer_create(device, WA_MEMORY_DEVICE, bytes, &buffer);
  if (result < 0)
    return result;
  wa_pass *pass = wa_pass_create(device);
  wa_pass_append(pass, wa_op_upload(wa_buffer_data(buffer), ids, bytes));
  *windows = wa_tensor_retain(
      wa_nn_wrap(pass, WA_I32, WA_DIMS(count, length + 1), (int64_t[]){length, 1}, buffer, 0));
  wa_buffer_release(buffer);
  return wa_run(wa_pass_finish(pass), &(wa_policy){.device = device});
}

static wa_tensor *predict(wa_pass *pass, const struct lora *lora, wa_layer *head,
                          wa_tensor *windows) {
  int64_t length = windows ? windows->dims.size[1] - 1 : 0;
  wa_tensor *states = model_states(pass, &lora->model, wa_nn_slice(pass, windows, 1, 0, length), 0);
  wa_tensor *padded = wa_nn_forward(pass, head, states);
  wa_tensor *logits = wa_nn_slice(pass, padded, -1, 0, lora->config.vocabulary);
  // With no other reference to the logits, their gradient is written over them.
  wa_pass_discard(pass, padded);
  wa_tensor *loss = wa_nn_cross_entropy(pass, logits, wa_nn_slice(pass, windows, 1, 1, length));
  wa_pass_discard(pass, logits);
  return loss;
}

wa_tensor *lora_loss(wa_pass *pass, void *context) {
  const struct lora *lora = context;
  return predict(pass, lora, lora->model.padded_head,
                 wa_trainer_batch(pass, lora->trainer, lora->windows));
}

wa_tensor *lora_score(wa_pass *pass, const struct lora *lora, wa_tensor *windows) {
  return predict(pass, lora, lora->model.head, windows);
}

static int save_config(const struct lora *lora, const char *path) {
  FILE *file = fopen(path, "w");
  if (file)
    fprintf(file,
            "{\n  \"peft_type\": \"LORA\",\n  \"task_type\": \"CAUSAL_LM\",\n"
            "  \"target_modules\": [\"c_attn\"],\n  \"fan_in_fan_out\": true,\n"
            "  \"r\": %ld,\n  \"lora_alpha\": %ld\n}\n",
            lora->rank, SCALE * lora->rank);
  bool is_written = file && fflush(file) == 0 && fsync(fileno(file)) == 0;
  int result = is_written ? 0 : wa_fail(-errno, "cannot write %s: %s", path, strerror(errno));
  if (file)
    fclose(file);
  return result;
}

static int save_tensors(const struct lora *lora, const char *path) {
  static const char *const metadata[] = {"format", "pt", "warpasync.adapter.version", "1", nullptr};
  size_t count = 2 * (size_t)lora->config.layers;
  wa_array *arrays = calloc(count, sizeof *arrays);
  char (*names)[sizeof NAME + 8] = calloc(count, sizeof *names);
  float *values = calloc(2 * count * lora->rank, lora->config.width * sizeof *values),
        *next = values;
  int result = arrays && names && values ? 0 : wa_fail(-ENOMEM, "out of memory");
  if (arrays && names && values) {
    int device = wa_trainer_describe(lora->trainer).device;
    wa_pass *pass = wa_pass_create(device);
    for (size_t i = 0; i < count; i++) {
      wa_tensor *tensor = lora->pairs[i / 2][i % 2];
      int64_t rows = tensor->dims.size[0], columns = tensor->dims.size[1];
      snprintf(names[i], sizeof *names, NAME, (int)(i / 2), "AB"[i % 2]);
      arrays[i] =
          (wa_array){names[i], WA_F32, 2, {rows, columns}, next, rows * columns * sizeof *next};
      wa_nn_download(pass, next, tensor);
      next += rows * columns;
    }
    if ((result = wa_run(wa_pass_finish(pass), &(wa_policy){.device = device})) == 0)
      result = wa_safetensors_save(path, arrays, count, metadata);
  }
  free(arrays);
  free(names);
  free(values);
  return result;
}

// Both files are on the disk before either replaces an earlier one.
int lora_save(const struct lora *lora, const char *folder) {
  char tensors[4096], config[sizeof tensors], draft[sizeof tensors];
  if (snprintf(tensors, sizeof tensors, "%s/adapter_model.safetensors", folder) >=
      (int)sizeof tensors)
    return wa_fail(-ENAMETOOLONG, "the name of the adapter's folder is too long");
  snprintf(config, sizeof config, "%s/adapter_config.json", folder);
  snprintf(draft, sizeof draft, "%s/.adapter_config.part", folder);
  int result = save_config(lora, draft);
  if (result == 0)
    result = save_tensors(lora, tensors);
  if (result == 0 && rename(draft, config) < 0)
    result = wa_fail(-errno, "cannot replace %s: %s", config, strerror(errno));
  if (result < 0)
    unlink(draft);
  return result;
}

void lora_release(struct lora *lora) {
  model_release(&lora->model);
  wa_tensor_release(lora->windows);
  free(lora->pairs);
}
