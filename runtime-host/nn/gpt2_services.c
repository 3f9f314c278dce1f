// The host's half of <warpasync/gpt2.h>: it reads the files, and runs the tokenizer.
#include "nn/files/gpt2.h"
#include "nn/gpt2/services.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/host.h>
#include <warpasync/nn_lora.h>
#include <warpasync/service.h>

enum { MAX_MODELS = 256 };

struct model {
  pthread_mutex_t lock;
  bool in_use;
  char *folder; // Once it has been opened.
  char *adapter;
  wa_gpt2_config config;
  wa_tokenizer *tokenizer;
  char *no_tokenizer; // Why there is none.
  wa_gpt2_weights *weights;
  wa_buffer *buffer;
  char error[WA__GPT2_MESSAGE_BYTES];
};

// A handle is an index plus one.
static struct model models[MAX_MODELS];

struct answer {
  char *data;
  size_t room;
};

static long give(struct answer answer, const void *data, size_t bytes) {
  if (bytes > answer.room)
    return wa_fail(-EMSGSIZE, "an answer of %zu bytes has room for %zu", bytes, answer.room);
  if (bytes)
    memcpy(answer.data, data, bytes);
  return (long)bytes;
}

static long begin(struct answer answer) {
  if (answer.room < sizeof(uint64_t))
    return -EINVAL;
  for (uint64_t handle = 1; handle <= MAX_MODELS; handle++)
    // Pairs with the store in end().
    if (!__atomic_exchange_n(&models[handle - 1].in_use, true, __ATOMIC_ACQUIRE))
      return give(answer, &handle, sizeof handle);
  return -EMFILE;
}

static void drop_weights(struct model *model) {
  wa_gpt2_weights_release(model->weights);
  model->weights = nullptr;
}

static void drop_buffer(struct model *model) {
  wa_buffer_release(model->buffer);
  model->buffer = nullptr;
}

static long end(struct model *model) {
  drop_weights(model);
  drop_buffer(model);
  wa_tokenizer_release(model->tokenizer);
  free(model->folder);
  free(model->adapter);
  free(model->no_tokenizer);
  model->tokenizer = nullptr;
  model->folder = model->adapter = model->no_tokenizer = nullptr;
  model->error[0] = '\0';
  __atomic_store_n(&model->in_use, false, __ATOMIC_RELEASE);
  return 0;
}

// Returns the size of the table of pieces, and writes it unless `table` is NULL.
static size_t list_pieces(const struct model *model, uint32_t *table) {
  int32_t count = model->config.vocabulary;
  size_t offset_bytes = ((size_t)count + 1) * sizeof *table, used = 0;
  for (int32_t id = 0; id < count; id++) {
    size_t bytes;
    const char *piece = wa_tokenizer_piece(model->tokenizer, id, &bytes);
    if (table) {
      table[id] = used;
      table[id + 1] = used + bytes;
    }
    if (table && bytes)
      memcpy((char *)table + offset_bytes + used, piece, bytes);
    used += bytes;
  }
  return offset_bytes + used;
}

// Weights that cannot be read are reported when they are loaded.
static bool is_int4(const char *folder) {
  wa_safetensors *file = nullptr;
  bool result = wa_safetensors_open(folder, &file) == 0 &&
                wa_safetensors_metadata(file, WA__INT4_VERSION_KEY);
  wa_safetensors_release(file);
  return result;
}

static long open_folder(struct model *model, const char *folder, struct answer answer) {
  int error = wa_gpt2_config_read(folder, &model->config);
  if (error)
    return error;
  error = wa_tokenizer_open(folder, &model->tokenizer);
  if (error && error != -ENOENT)
    return error;
  if ((error && !(model->no_tokenizer = strdup(wa_last_error()))) ||
      !(model->folder = strdup(folder)))
    return wa_fail(-ENOMEM, "out of memory");
  struct wa__gpt2_opened opened = {model->config, error ? 0 : list_pieces(model, nullptr),
                                   is_int4(folder)};
  return give(answer, &opened, sizeof opened);
}

static long encode(const struct model *model, const char *text, size_t bytes,
                   struct answer answer) {
  if (!model->tokenizer)
    return wa_fail(-ENOENT, "%s", model->no_tokenizer);
  int32_t *ids;
  size_t count;
  long result = wa_tokenizer_encode(model->tokenizer, text, bytes, &ids, &count);
  if (result < 0)
    return result;
  result = give(answer, ids, count * sizeof *ids);
  free(ids);
  return result;
}

static long load(struct model *model, wa_dtype dtype, struct answer answer) {
  drop_weights(model);
  int error = wa_gpt2_weights_open_adapted(model->folder, model->adapter, dtype, &model->weights);
  if (error)
    return error;
  const wa_gpt2_weights *weights = model->weights;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): it has no padding, and no NaN.
  if (memcmp(&weights->config, &model->config, sizeof model->config) != 0)
    return wa_fail(-EINVAL, "%s: config.json has changed since it was opened", model->folder);
  long head = give(answer, weights, sizeof *weights);
  if (head < 0)
    return head;
  long rest = give((struct answer){answer.data + head, answer.room - head}, weights->layers,
                   weights->config.layers * sizeof *weights->layers);
  return rest < 0 ? rest : head + rest;
}

static long allocate(struct model *model, size_t bytes, struct answer answer) {
  drop_buffer(model);
  int error = wa_buffer_create(0, WA_MEMORY_DEVICE, bytes, &model->buffer);
  void *address = wa_buffer_data(model->buffer);
  return error ? error : give(answer, &address, sizeof address);
}

static long read_weights(struct model *model, size_t offset, struct answer answer) {
  const wa_gpt2_weights *weights = model->weights;
  if (!weights || offset > weights->bytes || answer.room > weights->bytes - offset)
    return wa_fail(-EINVAL, "a read of the weights is out of range");
  long result = give(answer, (const char *)weights->data + offset, answer.room);
  if (offset + answer.room == weights->bytes)
    drop_weights(model);
  return result;
}

static long perform(struct model *model, const struct wa__gpt2_call *call, size_t text_bytes,
                    struct answer answer) {
  const char *text = (const char *)(call + 1);
  if (call->verb == WA__GPT2_ERROR)
    return give(answer, model->error, strlen(model->error) + 1);
  if (call->verb == WA__GPT2_END)
    return end(model);
  if (!model->folder)
    return call->verb == WA__GPT2_OPEN && !model->tokenizer && !model->no_tokenizer
               ? open_folder(model, text, answer)
               : wa_fail(-EINVAL, "the model failed to open");
  switch (call->verb) {
  case WA__GPT2_PIECES:
    if (model->tokenizer && answer.room == list_pieces(model, nullptr))
      return (long)list_pieces(model, (uint32_t *)answer.data);
    break;
  case WA__GPT2_ENCODE:
    return encode(model, text, text_bytes, answer);
  case WA__GPT2_ADAPT:
    free(model->adapter);
    return (model->adapter = strdup(text)) ? 0 : wa_fail(-ENOMEM, "out of memory");
  case WA__GPT2_LOAD:
    return load(model, (wa_dtype)call->argument, answer);
  case WA__GPT2_ALLOCATE:
    return allocate(model, call->argument, answer);
  case WA__GPT2_READ:
    return read_weights(model, call->argument, answer);
  }
  return wa_fail(-EINVAL, "a malformed call to " WA__GPT2_SERVICE);
}

static long serve(void *, const void *input, size_t input_size, void *output, size_t room) {
  const struct wa__gpt2_call *call = input;
  struct answer answer = {output, room};
  if (input_size < sizeof *call)
    return -EINVAL;
  if (call->verb == WA__GPT2_BEGIN)
    return begin(answer);
  if (call->handle < 1 || call->handle > MAX_MODELS)
    return -EBADF;
  struct model *model = &models[call->handle - 1];
  pthread_mutex_lock(&model->lock);
  long result = perform(model, call, input_size - sizeof *call, answer);
  if (result < 0)
    snprintf(model->error, sizeof model->error, "%s", wa_last_error());
  pthread_mutex_unlock(&model->lock);
  return result;
}

// wacc names this symbol, which makes the linker take the file from its archive.
__attribute__((constructor)) void wa__gpt2_offer(void);

void wa__gpt2_offer(void) {
  for (int i = 0; i < MAX_MODELS; i++)
    pthread_mutex_init(&models[i].lock, nullptr);
  wa_service_register(WA__GPT2_SERVICE, serve, nullptr);
}
