// What reading and writing a GPT-2 folder share. docs/model-files.md describes the stored form.
#ifndef WA_NN_FILES_GPT2_H
#define WA_NN_FILES_GPT2_H

#include "files.h"

#define WA__INT4_VERSION_KEY "warpasync.int4.version"
#define WA__INT4_GROUP_KEY "warpasync.int4.group"
#define WA__INT4_VERSION "1"

int wa__gpt2_config_read(const char *folder, wa_gpt2_config *config, bool *may_tie);
int wa__gpt2_config_write(const char *path, const wa_gpt2_config *config, bool is_tied);

/// One tensor of the model, as Hugging Face names it and as it lies in the block.
struct wa__gpt2_part {
  char name[48]; ///< Without "transformer.".
  int32_t rows, columns;
  wa_dtype dtype;
  bool is_vector;
  bool is_transposed; ///< Files have it as [columns][rows], unless it is in int4.
  uint64_t *offset, *scales;
};

/// Lists the parts, for the caller to free(), or gives NULL. They point into `weights`, of which
/// the config, the type and the sizes of the matrices are set. The last two are the token embedding
/// and the head.
struct wa__gpt2_part *wa__gpt2_parts(wa_gpt2_weights *weights, size_t *count);

/// The tensors that hold a part in a file, with neither name nor data: one, or for int4 (where
/// `group` is not 0) the nibbles and the scales. Returns how many.
int wa__gpt2_stored_form(const struct wa__gpt2_part *part, int32_t group, wa_array arrays[2]);

/// What follows a part's name in the name of tensor `index` of those `count`.
static inline const char *wa__gpt2_suffix(int index, int count) {
  return count == 1 ? "" : index == 0 ? ".nibbles" : ".scales";
}

/// For a tensor whose type has been checked.
static inline void wa__widen(float *to, const wa_array *array, size_t start, size_t count) {
  const char *from = (const char *)array->data + (start * wa_dtype_bits(array->dtype) / 8);
  wa_convert(to, WA_F32, from, array->dtype, count);
}

/// A LoRA adapter, as peft saves one.
struct wa__gpt2_adapter {
  const char *folder;
  wa_safetensors *file;
  int32_t rank;
  float scale;
};

/// Checks that each of its tensors suits one of the parts. Its file is for the caller to release.
int wa__gpt2_adapter_open(struct wa__gpt2_adapter *adapter, const struct wa__gpt2_part *parts,
                          size_t count);

/// Adds what the adapter has for `rows` rows of the part, from `first` on. `spare` has room for
/// one.
void wa__gpt2_adapter_merge(const struct wa__gpt2_adapter *adapter,
                            const struct wa__gpt2_part *part, size_t first, size_t rows,
                            float *band, float *spare);

#endif
