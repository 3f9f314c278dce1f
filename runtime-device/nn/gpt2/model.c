// Opens, loads and closes a model, through the host's service.
#include "nn/gpt2/model.h"
#include "executor/services.h"

#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>

enum { ALIGNMENT = 256, READ_BYTES = 32 << 20 };

int wa__gpt2_fail(wa_gpt2 *model, int code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(model->error, sizeof model->error, format, arguments);
  va_end(arguments);
  return code;
}

const char *wa_gpt2_error(const wa_gpt2 *model) { return model ? model->error : "out of memory"; }

wa_gpt2_info wa_gpt2_describe(const wa_gpt2 *model) { return model->info; }

static int out_of_memory(wa_gpt2 *model) {
  return wa__gpt2_fail(model, -ENOMEM, "the device's heap is full; raise WA_HEAP");
}

struct question {
  enum wa__gpt2_verb verb;
  uint64_t argument;
  const char *text;
  size_t text_bytes;
};

// Gives the size of the answer, or an error with the model's message set.
__attribute__((noinline)) static __warp_async long ask(wa_gpt2 *model, struct question question,
                                                       void *answer, size_t room) {
  struct wa__gpt2_call call = {question.verb, model->handle, question.argument}, *input = &call;
  if (question.text_bytes) {
    if (!(input = malloc(sizeof call + question.text_bytes)))
      return out_of_memory(model);
    *input = call;
    memcpy(input + 1, question.text, question.text_bytes);
  }
  long result =
      await wa_service_call(model->service, input, sizeof call + question.text_bytes, answer, room);
  if (input != &call)
    free(input);
  if (result >= 0)
    return result;
  call.verb = WA__GPT2_ERROR;
  if (await wa_service_call(model->service, &call, sizeof call, model->error, sizeof model->error) <= 1)
    wa__gpt2_fail(model, 0, "%s", strerror((int)-result));
  return result;
}

__warp_async int wa_gpt2_open(const char *folder, wa_gpt2 **opened) {
  wa_gpt2 *model = *opened = calloc(1, sizeof *model);
  if (!model)
    return -ENOMEM;
  model->blocks = (int)wa__config.multiprocessors;
  if ((model->service = await wa_service_find(WA__GPT2_SERVICE)) < 0)
    return wa__gpt2_fail(model, model->service, "cannot reach the host's half of the library: %s",
                         strerror(-model->service));
  long result =
      await ask(model, (struct question){.verb = WA__GPT2_BEGIN}, &model->handle, sizeof model->handle);
  struct wa__gpt2_opened answer = {};
  if (result >= 0)
    result = await ask(model, (struct question){WA__GPT2_OPEN, 0, folder, strlen(folder)}, &answer,
                  sizeof answer);
  if (result < 0)
    return (int)result;
  model->info.config = model->plan.config = answer.config;
  model->info.dtype = answer.is_int4 ? WA_I4 : WA_F32;
  if (!answer.piece_bytes)
    return 0;
  uint32_t *pieces = malloc(answer.piece_bytes);
  if (!pieces)
    return out_of_memory(model);
  result = await ask(model, (struct question){.verb = WA__GPT2_PIECES}, pieces, answer.piece_bytes);
  if (result < 0) {
    free(pieces);
    return (int)result;
  }
  model->plan.pieces = pieces;
  model->info.other_bytes = answer.piece_bytes;
  return 0;
}

__warp_async long wa_gpt2_encode(wa_gpt2 *model, const char *text, size_t bytes, int32_t **ids) {
  *ids = nullptr;
  if (bytes > WA__GPT2_MAX_TEXT_BYTES)
    return wa__gpt2_fail(model, -EFBIG, "the text has %zu bytes, and the limit is %d", bytes,
                         WA__GPT2_MAX_TEXT_BYTES);
  size_t room = (bytes + 1) * sizeof(int32_t); // A token has a byte at least.
  int32_t *tokens = malloc(room);
  if (!tokens)
    return out_of_memory(model);
  long result = await ask(model, (struct question){WA__GPT2_ENCODE, 0, text, bytes}, tokens, room);
  if (result < 0) {
    free(tokens);
    return result;
  }
  *ids = tokens;
  return result / (long)sizeof *tokens;
}

static struct step make_step(const char *data, enum kind kind, const wa_gpt2_matrix *matrix,
                             const wa_gpt2_norm *norm) {
  static const int16_t input_wires[] = {[QKV] = MLP_OUT,
                                        [ATTENTION_OUT] = ATTENDED,
                                        [MLP_IN] = ATTENTION_OUT,
                                        [MLP_OUT] = MLP_IN,
                                        [HEAD] = MLP_OUT};
  return (struct step){.weights = data + matrix->weights,
                       .scales = (const _Float16 *)(data + matrix->scales),
                       .bias = kind == HEAD ? nullptr : (const float *)(data + matrix->bias),
                       .gain = norm ? (const float *)(data + norm->gain) : nullptr,
                       .shift = norm ? (const float *)(data + norm->bias) : nullptr,
                       .rows = matrix->rows,
                       .columns = matrix->columns,
                       .kind = kind,
                       .input_wire = input_wires[kind]};
}

// The answer to WA__GPT2_LOAD.
struct contents {
  wa_gpt2_weights weights;
  wa_gpt2_layer layers[];
};

static size_t wire_bytes(const wa_gpt2_config *config, int wire) {
  return round_up(wire_length(config, wire) * sizeof(float), ALIGNMENT);
}

static int make_plan(wa_gpt2 *model, const struct contents *contents, char *data) {
  struct plan *plan = &model->plan;
  const wa_gpt2_config *config = &plan->config;
  const wa_gpt2_weights *weights = &contents->weights;
  size_t step_bytes =
      round_up(((STEPS_PER_LAYER * config->layers) + 1) * sizeof(struct step), ALIGNMENT);
  size_t logits = round_up(config->vocabulary, ALIGNMENT);
  size_t bytes = step_bytes + (logits * sizeof(float));
  for (int wire = 0; wire < WIRES; wire++)
    bytes += wire_bytes(config, wire);
  char *next = model->scratch = aligned_alloc(ALIGNMENT, bytes);
  if (!next)
    return out_of_memory(model);
  model->info.other_bytes += bytes;

  struct step *step = (struct step *)next;
  plan->steps = step;
  for (const wa_gpt2_layer *layer = contents->layers; layer < contents->layers + config->layers;
       layer++) {
    *step++ = make_step(data, QKV, &layer->qkv, &layer->attention_norm);
    *step++ = make_step(data, ATTENTION_OUT, &layer->attention_out, nullptr);
    *step++ = make_step(data, MLP_IN, &layer->mlp_in, &layer->mlp_norm);
    *step++ = make_step(data, MLP_OUT, &layer->mlp_out, nullptr);
  }
  *step = make_step(data, HEAD, &weights->head, &weights->final_norm);
  plan->tokens = make_step(data, HEAD, &weights->tokens, nullptr);
  plan->positions = make_step(data, HEAD, &weights->positions, nullptr);
  next += step_bytes;
  for (int wire = 0; wire < WIRES; next += wire_bytes(config, wire++))
    plan->wires[wire] = (uint32_t *)next;
  plan->logits = (float *)next;
  for (int id = config->vocabulary; id % 4; id++)
    plan->logits[id] = -INFINITY;
  plan->cache = data + round_up(weights->bytes, ALIGNMENT);
  plan->roll_call_ns = 30'000'000'000;
  plan->dtype = weights->dtype;
  plan->head_size = config->width / config->heads;
#ifdef __NVPTX__
  plan->tuned = suits_tuned(plan);
#endif
  return 0;
}

static __warp_async long load(wa_gpt2 *model, wa_dtype dtype, struct contents *contents,
                              size_t room) {
  const wa_gpt2_config *config = &model->plan.config;
  long result = await ask(model, (struct question){.verb = WA__GPT2_LOAD, dtype}, contents, room);
  if (result < 0)
    return result;
  if (dtype == WA_I4 && contents->weights.group != INT4_GROUP)
    return wa__gpt2_fail(model, -ENOTSUP, "the int4 weights have groups of %d, and not of %d",
                         contents->weights.group, INT4_GROUP);
  size_t weight_bytes = contents->weights.bytes;
  size_t cache_bytes =
      bytes_of(real_type(dtype), (size_t)config->layers * 2 * config->context * config->width);
  size_t bytes = round_up(weight_bytes, ALIGNMENT) + round_up(cache_bytes, ALIGNMENT);
  // The heap has a fixed size, which the larger models exceed.
  char *data = model->heap_block = aligned_alloc(ALIGNMENT, bytes);
  if (!data)
    result =
        await ask(model, (struct question){.verb = WA__GPT2_ALLOCATE, bytes}, &data, sizeof data);
  for (size_t done = 0; result >= 0 && done < weight_bytes; done += READ_BYTES)
    result = await ask(model, (struct question){.verb = WA__GPT2_READ, done}, data + done,
                  weight_bytes - done < READ_BYTES ? weight_bytes - done : READ_BYTES);
  if (result >= 0)
    result = make_plan(model, contents, data);
  if (result < 0) {
    free(model->heap_block);
    model->heap_block = nullptr;
    return result;
  }
  model->info.dtype = dtype;
  model->info.weight_bytes = weight_bytes;
  model->info.cache_bytes = cache_bytes;
  return 0;
}

__warp_async int wa_gpt2_adapt(wa_gpt2 *model, const char *folder) {
  if (model->plan.steps)
    return wa__gpt2_fail(model, -EEXIST, "the model has its weights already");
  long result =
      await ask(model, (struct question){WA__GPT2_ADAPT, 0, folder, strlen(folder)}, nullptr, 0);
  if (result == 0 && model->info.dtype == WA_I4)
    model->info.dtype = WA_F16;
  return (int)result;
}

__warp_async int wa_gpt2_load(wa_gpt2 *model, wa_dtype dtype) {
  if (model->plan.steps)
    return wa__gpt2_fail(model, -EEXIST, "the model has its weights already");
  size_t room = sizeof(struct contents) + (model->plan.config.layers * sizeof(wa_gpt2_layer));
  struct contents *contents = malloc(room);
  if (!contents)
    return out_of_memory(model);
  long result = await load(model, dtype, contents, room);
  free(contents);
  return (int)result;
}

__warp_async void wa_gpt2_close(wa_gpt2 *model) {
  if (!model)
    return;
  if (model->handle)
    await wa_shield(ask(model, (struct question){.verb = WA__GPT2_END}, nullptr, 0));
  free((void *)model->plan.pieces);
  free(model->heap_block);
  free(model->scratch);
  free(model);
}
