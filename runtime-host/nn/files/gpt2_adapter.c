// Reads a LoRA adapter, as peft saves one, and adds it to GPT-2's matrices.
#include "gpt2.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANK = 4096 };

// Refuses the settings under which the same tensors mean something else.
static int check_kind(const char *path, const json_t *root) {
  static const struct wa__json_choice settings[] = {
      {"peft_type", {"\"LORA\""}},
      {"use_dora", {"false"}},
      {"rank_pattern", {"{}"}},
      {"alpha_pattern", {"{}"}},
      {"init_lora_weights", {"true", "false", "\"gaussian\""}},
      {"layer_replication", {"[]"}},
      {"alora_invocation_tokens", {"[]"}},
  };
  return wa__check_choices(path, root, settings, sizeof settings / sizeof *settings, "LoRA's");
}

// peft's own files have no version, and are read as version 1.
static int open_tensors(struct wa__gpt2_adapter *adapter) {
  char path[PATH_MAX];
  size_t stored;
  int result = wa__join_path(path, adapter->folder, "adapter_model.safetensors");
  if (result < 0 || (result = wa_safetensors_open(path, &adapter->file)) < 0 ||
      (result = wa__check_version(adapter->file, path, "warpasync.adapter.version", "an adapter")) <
          0)
    return result;
  wa_safetensors_arrays(adapter->file, &stored);
  return stored ? 0 : WA__REFUSE(-EINVAL, "%s has no tensors", path);
}

// The version comes before the settings, since a later one may have others.
static int open_files(struct wa__gpt2_adapter *adapter) {
  char path[PATH_MAX];
  json_auto_t *root = nullptr;
  int result = wa__join_path(path, adapter->folder, "adapter_config.json");
  if (result < 0 || (result = wa__read_json(path, &root)) < 0 ||
      (result = open_tensors(adapter)) < 0 || (result = check_kind(path, root)) < 0)
    return result;
  const json_t *rank = wa__json_member(root, "r"), *alpha = wa__json_member(root, "lora_alpha");
  double r = json_number_value(rank);
  if (!(r >= 1 && r <= MOST_RANK) || r != (int32_t)r)
    return WA__REFUSE(r > MOST_RANK ? -EFBIG : -EINVAL,
                      "%s: r is %s, not a whole number from 1 to %d", path,
                      wa__json_excerpt(rank).text, MOST_RANK);
  if (!json_is_number(alpha) || !(fabs(json_number_value(alpha)) <= FLT_MAX))
    return WA__REFUSE(-EINVAL, "%s: lora_alpha is %s, not a number that f32 holds", path,
                      wa__json_excerpt(alpha).text);
  adapter->rank = (int32_t)r;
  adapter->scale = (float)(json_number_value(alpha) /
                           (json_is_true(json_object_get(root, "use_rslora")) ? sqrt(r) : r));
  return 0;
}

// `which` is 'A', for [rank, inputs], or 'B', for [outputs, rank].
static const wa_array *find(const struct wa__gpt2_adapter *adapter,
                            const struct wa__gpt2_part *part, char which) {
  if (!part->is_transposed)
    return nullptr;
  const wa_array *array = nullptr;
  for (int bare = 0; bare < 2 && !array; bare++) {
    char name[128];
    (void)snprintf(name, sizeof name, "base_model.model.%s%.*s.lora_%c.weight",
                   bare ? "" : "transformer.", (int)(strrchr(part->name, '.') - part->name),
                   part->name, which);
    array = wa_safetensors_find(adapter->file, name);
  }
  return array;
}

static int check_array(const struct wa__gpt2_adapter *adapter, const wa_array *array, int64_t rows,
                       int64_t columns) {
  if (array->rank != 2 || array->shape[0] != rows || array->shape[1] != columns)
    return WA__REFUSE(-EINVAL, "%s: tensor '%s' has the shape %s, but r and the model imply %s",
                      adapter->folder, array->name, wa__shape_text(array->shape, array->rank).text,
                      wa__shape_text((int64_t[]){rows, columns}, 2).text);
  for (size_t at = 0; at < array->bytes; at += wa_dtype_bits(array->dtype) / 8) {
    float value;
    if (wa_convert(&value, WA_F32, (const char *)array->data + at, array->dtype, 1) < 0 ||
        !isfinite(value))
      return WA__REFUSE(-EINVAL, "%s: tensor '%s' holds what is no finite f32", adapter->folder,
                        array->name);
  }
  return 0;
}

int wa__gpt2_adapter_open(struct wa__gpt2_adapter *adapter, const struct wa__gpt2_part *parts,
                          size_t count) {
  int result = open_files(adapter);
  if (result < 0)
    return result;
  size_t stored;
  const wa_array *arrays = wa_safetensors_arrays(adapter->file, &stored);
  bool *is_used = calloc(stored, sizeof *is_used);
  if (!is_used)
    return wa__no_memory(adapter->folder);
  for (const struct wa__gpt2_part *part = parts; part < parts + count && result == 0; part++) {
    const wa_array *down = find(adapter, part, 'A'), *up = find(adapter, part, 'B');
    if (down && up && (result = check_array(adapter, down, adapter->rank, part->columns)) == 0) {
      result = check_array(adapter, up, part->rows, adapter->rank);
      is_used[down - arrays] = is_used[up - arrays] = true;
    }
  }
  for (size_t i = 0; i < stored && result == 0; i++)
    if (!is_used[i])
      result =
          WA__REFUSE(-ENOTSUP,
                     "%s: tensor '%.200s' is not one of a pair, lora_A and lora_B, for a matrix "
                     "in this model's layers",
                     adapter->folder, arrays[i].name);
  free(is_used);
  return result;
}

void wa__gpt2_adapter_merge(const struct wa__gpt2_adapter *adapter,
                            const struct wa__gpt2_part *part, size_t first, size_t rows,
                            float *band, float *spare) {
  const wa_array *down = find(adapter, part, 'A'), *up = find(adapter, part, 'B');
  size_t columns = part->columns, rank = down && up ? adapter->rank : 0;
  for (size_t k = 0; k < rank; k++) {
    wa__widen(spare, down, k * columns, columns);
    for (size_t row = 0; row < rows; row++) {
      float factor;
      wa__widen(&factor, up, ((first + row) * rank) + k, 1);
      factor *= adapter->scale;
      for (size_t i = 0; i < columns; i++)
        band[(row * columns) + i] += factor * spare[i];
    }
  }
}
