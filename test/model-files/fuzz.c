// Gives a folder to every reader. The input is its files, each after SEPARATOR and a byte that
// chooses its name, counting from the digit 0.
// LINT: host
#include <assert.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <warpasync/nn_lora.h>

#define SEPARATOR "\xfe\xfe"

static const char *const names[] = {"model.safetensors",
                                    "shard",
                                    "model.safetensors.index.json",
                                    "config.json",
                                    "tokenizer.json",
                                    "vocab.json",
                                    "merges.txt",
                                    "added_tokens.json",
                                    "tokenizer_config.json",
                                    "text",
                                    "adapter_config.json",
                                    "adapter_model.safetensors"};

// The readers' mmap() is renamed to this, so that AddressSanitizer knows where a file ends.
void *copy_of_file(void *, size_t bytes, int, int, int fd, off_t) {
  void *data = malloc(bytes);
  assert(data && read(fd, data, bytes) == (ssize_t)bytes);
  return data;
}

int free_copy(void *data, size_t) {
  free(data);
  return 0;
}

static void put(size_t index, const char *data, size_t bytes) {
  int fd = open(names[index], O_WRONLY | O_CREAT | O_TRUNC, 0600);
  // So that edits of a header survive, one that a line feed ends gets its size put before it.
  bool has_header = index < 2 || strcmp(names[index], "adapter_model.safetensors") == 0;
  const char *end = has_header && bytes && *data == '{' ? memchr(data, '\n', bytes) : nullptr;
  assert(!end || write(fd, &(uint64_t){end - data + 1}, 8) == 8);
  assert(write(fd, data, bytes) == (ssize_t)bytes);
  close(fd);
}

static void read_tensors(void) {
  wa_safetensors *file;
  if (wa_safetensors_open(".", &file) < 0)
    return;
  size_t count;
  const wa_array *arrays = wa_safetensors_arrays(file, &count);
  for (const wa_array *array = arrays; array < arrays + count; array++) {
    assert(wa_safetensors_find(file, array->name) == array);
    size_t size = 1;
    for (int i = 0; i < array->rank; i++)
      size *= array->shape[i];
    assert(size * wa_dtype_bits(array->dtype) / 8 == array->bytes);
    void *copy = malloc(array->bytes + 1);
    assert(wa_convert(copy, array->dtype, array->data, array->dtype, size) == 0);
    free(copy);
  }
  wa_safetensors_release(file);
  for (int i = 0; i < 3; i++) {
    wa_gpt2_weights *weights;
    wa_gpt2_weights_open_adapted(".", i == 2 ? "." : nullptr, i == 1 ? WA_I4 : WA_F16, &weights);
    wa_gpt2_weights_release(weights);
  }
}

static void tokenize(const char *text, size_t bytes) {
  wa_tokenizer *tokenizer;
  if (wa_tokenizer_open(".", &tokenizer) < 0)
    return;
  int32_t *ids;
  size_t count;
  wa_decoding state = {};
  wa_tokenizer_encode(tokenizer, text, bytes, &ids, &count);
  for (size_t i = 0; i < count; i++) {
    assert(ids[i] >= 0 && ids[i] < wa_tokenizer_size(tokenizer));
    wa_tokenizer_decode(tokenizer, &state, ids[i]);
  }
  for (size_t i = 0; i < bytes; i++)
    assert(state.text[wa_tokenizer_decode(tokenizer, &state, (uint8_t)text[i] - 1)] == 0);
  free(ids);
  wa_tokenizer_release(tokenizer);
}

int LLVMFuzzerTestOneInput(const char *input, size_t size) {
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    unlink(names[i]);
  const char *end = input + size, *text = "";
  size_t text_bytes = 0;
  for (const char *at = input, *next; end - at > 2; at = next) {
    size_t index = (uint8_t)(at[2] - '0') % (sizeof names / sizeof *names);
    at += 3;
    next = memmem(at, end - at, SEPARATOR, 2);
    next = next ? next : end;
    if (strcmp(names[index], "text") == 0) {
      text = at;
      text_bytes = next - at;
    } else {
      put(index, at, next - at);
    }
  }
  read_tensors();
  tokenize(text, text_bytes);
  return 0;
}
