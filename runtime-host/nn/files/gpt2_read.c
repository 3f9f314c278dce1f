// Reads GPT-2's weights into one block. Every tensor is found and checked before the block is
// allocated, so a config.json cannot ask for more memory than its weights account for.
#include "gpt2.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync/nn_lora.h>

enum { ALIGNMENT = 256, DEFAULT_GROUP = 32, BAND_ROWS = 32 };

// The tensors that a part comes from. The second is the scales of one that is stored in int4.
struct source {
  const wa_array *arrays[2];
};

struct reader {
  const char *folder;
  wa_safetensors *file;
  int32_t stored_group; // 0 unless the file has int4.
  struct wa__gpt2_adapter adapter;
  wa_gpt2_weights *weights;
  struct wa__gpt2_part *parts;
  struct source *sources;
  size_t count;
  float *band, *importance, *spare; // BAND_ROWS rows of the widest matrix, and one for each other.
};

static const wa_array *find(const struct reader *reader, const char *name, const char *suffix) {
  char full[96];
  (void)snprintf(full, sizeof full, "transformer.%s%s", name, suffix);
  const wa_array *array = wa_safetensors_find(reader->file, full);
  return array ? array : wa_safetensors_find(reader->file, strchr(full, '.') + 1);
}

static bool is_stored(const struct reader *reader, const char *name) {
  return find(reader, name, "") || (reader->stored_group && find(reader, name, ".nibbles"));
}

static int read_format(struct reader *reader) {
  int is_int4 =
      wa__check_version(reader->file, reader->folder, WA__INT4_VERSION_KEY, "int4 weights");
  if (is_int4 < 0)
    return is_int4;
  if (is_int4) {
    const char *group = wa_safetensors_metadata(reader->file, WA__INT4_GROUP_KEY);
    char *end = nullptr;
    long size = group ? strtol(group, &end, 10) : 0;
    if (size <= 0 || size > INT32_MAX || size % 32 || *end)
      return WA__REFUSE(-EINVAL, "%s: " WA__INT4_GROUP_KEY " is '%.20s', not a multiple of 32",
                        reader->folder, group ? group : "");
    reader->stored_group = (int32_t)size;
  }
  wa_gpt2_weights *weights = reader->weights;
  int32_t size = is_int4 ? reader->stored_group : DEFAULT_GROUP;
  if (weights->dtype == WA_I4)
    weights->group = size;
  if ((is_int4 || weights->group) &&
      (weights->config.width % size || weights->config.mlp_width % size))
    return WA__REFUSE(-ENOTSUP,
                      "%s: int4 needs widths that are multiples of %d, and these are %d and %d",
                      reader->folder, size, weights->config.width, weights->config.mlp_width);
  return 0;
}

static int find_source(const struct reader *reader, const struct wa__gpt2_part *part,
                       const char *name, struct source *source) {
  bool is_int4 = reader->stored_group && !part->is_vector && !find(reader, name, "");
  wa_array wanted[2];
  int count = wa__gpt2_stored_form(part, is_int4 ? reader->stored_group : 0, wanted);
  for (int i = 0; i < count; i++) {
    const wa_array *array = find(reader, name, wa__gpt2_suffix(i, count));
    if (!array)
      return WA__REFUSE(-EINVAL, "%s: the weights lack '%s%s'", reader->folder, name,
                        wa__gpt2_suffix(i, count));
    if (array->rank != wanted[i].rank ||
        memcmp(array->shape, wanted[i].shape, sizeof array->shape) != 0)
      return WA__REFUSE(-EINVAL, "%s: tensor '%s' has the shape %s, but config.json implies %s",
                        reader->folder, array->name, wa__shape_text(array->shape, array->rank).text,
                        wa__shape_text(wanted[i].shape, wanted[i].rank).text);
    if (is_int4 ? array->dtype != wanted[i].dtype
                : wa_convert(nullptr, WA_F32, nullptr, array->dtype, 0) < 0)
      return WA__REFUSE(-ENOTSUP, "%s: tensor '%s' is %s, not %s", reader->folder, array->name,
                        wa_dtype_name(array->dtype),
                        is_int4 ? wa_dtype_name(wanted[i].dtype) : "f64, f32, f16 or bf16");
    source->arrays[i] = array;
  }
  return 0;
}

static bool are_equal(const wa_array *a, const wa_array *b) {
  return a == b || (a && b && a->dtype == b->dtype && a->bytes == b->bytes &&
                    memcmp(a->data, b->data, a->bytes) == 0);
}

// Drops the head from the parts if it is the token embedding.
static int find_sources(struct reader *reader, bool may_tie) {
  size_t head = reader->count - 1, tokens = head - 1;
  for (size_t i = 0; i < reader->count; i++) {
    const char *name = reader->parts[i].name;
    if (i >= tokens && may_tie && !is_stored(reader, name) &&
        is_stored(reader, reader->parts[head + tokens - i].name))
      name = reader->parts[head + tokens - i].name;
    int result = find_source(reader, &reader->parts[i], name, &reader->sources[i]);
    if (result < 0)
      return result;
  }
  char further[32];
  (void)snprintf(further, sizeof further, "h.%d.ln_1.weight", reader->weights->config.layers);
  if (is_stored(reader, further))
    return WA__REFUSE(-EINVAL, "%s: the weights have '%s', but config.json has only %d layers",
                      reader->folder, further, reader->weights->config.layers);
  const wa_array **a = reader->sources[tokens].arrays, **b = reader->sources[head].arrays;
  if (are_equal(a[0], b[0]) && are_equal(a[1], b[1]))
    reader->count--;
  return 0;
}

static uint64_t reserve(wa_gpt2_weights *weights, size_t bytes) {
  uint64_t offset = weights->bytes;
  weights->bytes += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  return offset;
}

static int allocate_block(struct reader *reader) {
  wa_gpt2_weights *weights = reader->weights;
  size_t widest = 1;
  for (size_t i = 0; i < reader->count; i++) {
    const struct wa__gpt2_part *part = &reader->parts[i];
    size_t size = (size_t)part->rows * part->columns;
    *part->offset = reserve(weights, size * wa_dtype_bits(part->dtype) / 8);
    if (part->dtype == WA_I4)
      *part->scales = reserve(weights, size / weights->group * 2);
    widest = (size_t)part->columns > widest ? (size_t)part->columns : widest;
  }
  if (weights->head.weights == 0)
    weights->head = weights->tokens;
  if (!(weights->data = aligned_alloc(ALIGNMENT, weights->bytes)) ||
      !(reader->band = calloc((BAND_ROWS + 2) * widest, sizeof *reader->band)))
    return WA__REFUSE(-ENOMEM, "%s: no memory for %zu bytes of weights", reader->folder,
                      weights->bytes);
  memset(weights->data, 0, weights->bytes);
  reader->importance = reader->band + (BAND_ROWS * widest);
  reader->spare = reader->importance + widest;
  return 0;
}

// Reads `rows` rows from `first` on, into reader->band.
static void read_band(const struct reader *reader, const struct wa__gpt2_part *part,
                      struct source source, size_t first, size_t rows) {
  size_t columns = part->columns, group = reader->stored_group;
  float *band = reader->band;
  if (source.arrays[1]) {
    const uint8_t *nibbles = (const uint8_t *)source.arrays[0]->data + (first * columns / 2);
    for (size_t start = 0; start < rows * columns; start += group) {
      float scale;
      wa__widen(&scale, source.arrays[1], ((first * columns) + start) / group, 1);
      for (size_t i = start; i < start + group; i++)
        band[i] = (float)((nibbles[i / 2] >> i % 2 * 4 & 15) - 8) * scale;
    }
  } else if (part->is_transposed) {
    for (size_t start = 0; start < columns; start += BAND_ROWS) {
      float tile[BAND_ROWS][BAND_ROWS];
      size_t width = columns - start < BAND_ROWS ? columns - start : BAND_ROWS;
      for (size_t i = 0; i < width; i++)
        wa__widen(tile[i], source.arrays[0], ((start + i) * part->rows) + first, rows);
      for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < width; i++)
          band[(row * columns) + start + i] = tile[i][row];
    }
  } else {
    wa__widen(band, source.arrays[0], first * columns, rows * columns);
  }
}

static int check_range(const struct reader *reader, const wa_array *array, size_t count,
                       wa_dtype dtype) {
  // Above these, a number rounds to infinity.
  float limit = dtype == WA_F32 ? FLT_MAX : dtype == WA_BF16 ? 0x1.fefffep127f : 0x1.ffdffep15f;
  size_t misfits = 0;
  for (size_t i = 0; i < count; i++)
    misfits += !(fabsf(reader->band[i]) <= limit);
  for (size_t i = 0; misfits && i < count; i++)
    if (!(fabsf(reader->band[i]) <= limit))
      return WA__REFUSE(-EINVAL, "%s: tensor '%s' holds %g, which is no finite %s", reader->folder,
                        array->name, reader->band[i], wa_dtype_name(dtype));
  return 0;
}

// A few of the head's inputs are hundreds of times the rest, and the final norm's gain and bias
// show which. Rounding those columns as carelessly as the others nearly quadruples the perplexity.
static const float *head_importance(const struct reader *reader) {
  const wa_gpt2_norm *input = &reader->weights->final_norm;
  const char *block = reader->weights->data;
  const float *gain = (const float *)(block + input->gain);
  const float *bias = (const float *)(block + input->bias);
  for (int32_t i = 0; i < reader->weights->config.width; i++)
    reader->importance[i] = fminf((gain[i] * gain[i]) + (bias[i] * bias[i]), 1e12f);
  return reader->importance;
}

static int copy_int4(const struct reader *reader, const struct wa__gpt2_part *part,
                     struct source source) {
  char *block = reader->weights->data;
  memcpy(block + *part->offset, source.arrays[0]->data, source.arrays[0]->bytes);
  memcpy(block + *part->scales, source.arrays[1]->data, source.arrays[1]->bytes);
  size_t count = part->columns / reader->stored_group;
  int result = 0;
  for (int32_t row = 0; row < part->rows && result == 0; row++) {
    wa__widen(reader->band, source.arrays[1], row * count, count);
    result = check_range(reader, source.arrays[1], count, WA_F16);
  }
  return result;
}

static int read_part(const struct reader *reader, const struct wa__gpt2_part *part,
                     struct source source) {
  if (part->dtype == WA_I4 && source.arrays[1])
    return copy_int4(reader, part, source);
  char *block = reader->weights->data;
  size_t columns = part->columns, group = reader->weights->group;
  bool is_head = part == &reader->parts[reader->count - 1];
  const float *importance = is_head ? head_importance(reader) : nullptr;
  int result = 0;
  for (int32_t first = 0; first < part->rows && result == 0; first += BAND_ROWS) {
    size_t rows = part->rows - first < BAND_ROWS ? part->rows - first : BAND_ROWS;
    char *to = block + *part->offset + (first * columns * wa_dtype_bits(part->dtype) / 8);
    read_band(reader, part, source, first, rows);
    if (reader->adapter.file)
      wa__gpt2_adapter_merge(&reader->adapter, part, first, rows, reader->band, reader->spare);
    if ((result = check_range(reader, source.arrays[0], rows * columns, part->dtype)) < 0)
      break;
    if (part->dtype == WA_I4)
      result =
          wa_quantize_int4((uint8_t *)to, block + *part->scales + (first * columns / group * 2),
                           reader->band, rows, columns, group, importance);
    else
      result = wa_convert(to, part->dtype, reader->band, WA_F32, rows * columns);
  }
  return result;
}

static int open_adapter(struct reader *reader) {
  if (!reader->adapter.folder)
    return 0;
  if (reader->stored_group && reader->weights->dtype == WA_I4)
    return WA__REFUSE(
        -ENOTSUP,
        "%s is in int4 already, and rounding it again would lose the adapter; load it "
        "as f16",
        reader->folder);
  return wa__gpt2_adapter_open(&reader->adapter, reader->parts, reader->count);
}

static int read_all(struct reader *reader) {
  wa_gpt2_weights *weights = reader->weights;
  bool may_tie;
  int result = wa__gpt2_config_read(reader->folder, &weights->config, &may_tie);
  if (result < 0 || (result = wa_safetensors_open(reader->folder, &reader->file)) < 0 ||
      (result = read_format(reader)) < 0)
    return result;
  if (!(weights->layers = calloc(weights->config.layers, sizeof *weights->layers)) ||
      !(reader->parts = wa__gpt2_parts(weights, &reader->count)) ||
      !(reader->sources = calloc(reader->count, sizeof *reader->sources)))
    return wa__no_memory(reader->folder);
  if ((result = find_sources(reader, may_tie)) == 0 && (result = open_adapter(reader)) == 0)
    result = allocate_block(reader);
  for (size_t i = 0; i < reader->count && result == 0; i++)
    result = read_part(reader, &reader->parts[i], reader->sources[i]);
  return result;
}

int wa_gpt2_weights_open(const char *folder, wa_dtype dtype, wa_gpt2_weights **weights) {
  return wa_gpt2_weights_open_adapted(folder, nullptr, dtype, weights);
}

int wa_gpt2_weights_open_adapted(const char *folder, const char *adapter, wa_dtype dtype,
                                 wa_gpt2_weights **weights) {
  *weights = nullptr;
  if (dtype != WA_F32 && dtype != WA_F16 && dtype != WA_BF16 && dtype != WA_I4)
    return WA__REFUSE(-EINVAL, "GPT-2's weights can be f32, f16, bf16 or int4, not %s",
                      wa_dtype_name(dtype) ? wa_dtype_name(dtype) : "an unknown type");
  struct reader reader = {
      .folder = folder, .adapter.folder = adapter, .weights = calloc(1, sizeof **weights)};
  if (!reader.weights)
    return wa__no_memory(folder);
  reader.weights->dtype = dtype;
  int result = read_all(&reader);
  wa_safetensors_release(reader.file);
  wa_safetensors_release(reader.adapter.file);
  free(reader.parts);
  free(reader.sources);
  free(reader.band);
  if (result < 0)
    wa_gpt2_weights_release(reader.weights);
  else
    *weights = reader.weights;
  return result;
}

void wa_gpt2_weights_release(wa_gpt2_weights *weights) {
  if (!weights)
    return;
  free(weights->layers);
  free(weights->data);
  free(weights);
}
