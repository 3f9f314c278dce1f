/// A model's files: safetensors, GPT-2's tokenizer, and GPT-2 folders as Hugging Face serves them.
/// Nothing here uses a device. It is part of <warpasync/nn.h>; docs/model-files.md is its manual.
///
/// A function that returns an int gives 0, or a negative errno code with the cause in
/// wa_last_error(): -EINVAL for a damaged file, -ENOTSUP for a sound one of a kind that is not
/// supported, -EFBIG past a limit, -ENOMEM, or the system's code. Any number of threads may share
/// an object through its const functions. The functions that release accept NULL.
#ifndef WARPASYNC_NN_FILES_H
#define WARPASYNC_NN_FILES_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Numbers on the host.

/// Not all are for a wa_tensor: nn.h lists those that are.
typedef enum wa_dtype {
  WA_F32,
  WA_F16,
  WA_BF16,
  WA_I8,
  WA_I32,
  WA_I4, ///< Two to a byte, with scales: see wa_quantize_int4().
  WA_F64,
  WA_I16,
  WA_I64,
  WA_U8,
  WA_U16,
  WA_U32,
  WA_U64,
  WA_BOOL,
  WA_F8_E4M3,
  WA_F8_E5M2,
} wa_dtype;

/// "f32", "bf16", "int4", "uint8" and so on; NULL if `dtype` is none of the above.
const char *wa_dtype_name(wa_dtype dtype);

/// The size of one element; 0 if `dtype` is none of the above.
int wa_dtype_bits(wa_dtype dtype);

/// Converts `count` numbers between any of WA_F32, WA_F16 and WA_BF16, or from WA_F64, rounding to
/// the nearest. Neither address need be aligned. Other types give -ENOTSUP, unless they are equal.
int wa_convert(void *to, wa_dtype to_type, const void *from, wa_dtype from_type, size_t count);

/// Quantises `rows` rows of `columns` weights. Each `group` neighbours in a row share a scale, and
///
///   weight[i] = ((nibbles[i / 2] >> i % 2 * 4 & 15) - 8) * scales[i / group]
///
/// where scales are f16. `importance` is NULL, or for each column the mean square of the inputs
/// that it will meet. Gives -EINVAL unless `group` is a multiple of 32 that divides `columns`, or
/// for a weight that is not finite or is too large for its scale.
int wa_quantize_int4(uint8_t *nibbles, void *scales, const float *weights, size_t rows,
                     size_t columns, size_t group, const float *importance);

// safetensors.

enum { WA_MAX_RANK = 8 };

/// A named tensor in host memory, in row-major order with no gaps.
typedef struct wa_array {
  const char *name;
  wa_dtype dtype; ///< Not WA_I4, which the format lacks.
  int rank;
  int64_t shape[WA_MAX_RANK];
  const void *data; ///< Perhaps not aligned: read it with memcpy() or wa_convert().
  size_t bytes;
} wa_array;

typedef struct wa_safetensors wa_safetensors;

/// Maps a file, the shards that an index (*.json) names, or a folder's model.safetensors or
/// model.safetensors.index.json. While they are open the files may be replaced, but not cut short.
int wa_safetensors_open(const char *path, wa_safetensors **file);

/// All the tensors, sorted by name. They last until the release.
const wa_array *wa_safetensors_arrays(const wa_safetensors *file, size_t *count);

/// The tensor of that name, or NULL.
const wa_array *wa_safetensors_find(const wa_safetensors *file, const char *name);

/// The text under `key` in the metadata of the file or of its first shard, or NULL.
const char *wa_safetensors_metadata(const wa_safetensors *file, const char *key);

void wa_safetensors_release(wa_safetensors *file);

/// Writes a file, which replaces `path` whole or not at all. `metadata` is NULL, or keys and values
/// in turn and then NULL. Gives -EINVAL for a repeated name, or `bytes` that do not fit a shape.
int wa_safetensors_save(const char *path, const wa_array *arrays, size_t count,
                        const char *const *metadata);

// Byte-level BPE, as in GPT-2.

typedef struct wa_tokenizer wa_tokenizer;

/// Reads a tokenizer.json, or a folder that has one or else has vocab.json and merges.txt.
int wa_tokenizer_open(const char *path, wa_tokenizer **tokenizer);

/// One more than the highest id.
int32_t wa_tokenizer_size(const wa_tokenizer *tokenizer);

/// Sets `*ids` to an array of `*count` tokens, for the caller to free(). Text that is not UTF-8
/// gives -EILSEQ, and the message has the offset.
int wa_tokenizer_encode(const wa_tokenizer *tokenizer, const char *text, size_t bytes,
                        int32_t **ids, size_t *count);

/// The bytes that a token stands for, which may begin or end inside a character. An id that is not
/// in the vocabulary has none.
const char *wa_tokenizer_piece(const wa_tokenizer *tokenizer, int32_t id, size_t *bytes);

enum { WA_MAX_TOKEN_BYTES = 1024, WA_END_OF_TOKENS = -1 };

/// The state of a stream of tokens that is being decoded. It starts as all zeros.
typedef struct wa_decoding {
  char text[(3 * WA_MAX_TOKEN_BYTES) + 4]; ///< What the last token completed, and then a zero.
  unsigned char wa__held[3], wa__held_bytes;
} wa_decoding;

/// Puts into `state->text` the characters that `id` completes, and returns their size in bytes. The
/// start of a character is held back until its end comes. Bytes that can be no character become
/// U+FFFD, as do those still held when `id` is WA_END_OF_TOKENS.
size_t wa_tokenizer_decode(const wa_tokenizer *tokenizer, wa_decoding *state, int32_t id);

void wa_tokenizer_release(wa_tokenizer *tokenizer);

// GPT-2's weights.

typedef struct wa_gpt2_config {
  int32_t layers, heads;
  int32_t width;     ///< Of the residual stream; a multiple of `heads`.
  int32_t mlp_width; ///< Usually 4 * width.
  int32_t context;   ///< The most tokens, prompt and continuation together.
  int32_t vocabulary;
  int32_t end_token; ///< Or -1.
  float epsilon;     ///< Of each LayerNorm.
} wa_gpt2_config;

// The members of type uint64_t below are offsets into wa_gpt2_weights.data, and multiples of 256.
// So they hold for a copy of that block on a device, too.

/// A row for each output, and a column for each input: the transpose of Hugging Face's Conv1D.
typedef struct wa_gpt2_matrix {
  int32_t rows, columns;
  uint64_t weights;
  uint64_t scales; ///< For WA_I4 only: f16 [rows][columns / group].
  uint64_t bias;   ///< f32 [rows], in layers only.
} wa_gpt2_matrix;

typedef struct wa_gpt2_norm {
  uint64_t gain, bias; ///< f32 [width].
} wa_gpt2_norm;

typedef struct wa_gpt2_layer {
  wa_gpt2_norm attention_norm;
  wa_gpt2_matrix qkv, attention_out;
  wa_gpt2_norm mlp_norm;
  wa_gpt2_matrix mlp_in, mlp_out;
} wa_gpt2_layer;

/// Only the library makes one. The order of the parts within `data` may differ between releases.
typedef struct wa_gpt2_weights {
  wa_gpt2_config config;
  wa_dtype dtype; ///< Of every matrix, except that with WA_I4 `positions` is f16.
  int32_t group;  ///< For WA_I4 only.
  void *data;     ///< Aligned to 256.
  size_t bytes;
  wa_gpt2_matrix tokens, positions;
  wa_gpt2_layer *layers;
  wa_gpt2_norm final_norm;
  wa_gpt2_matrix head; ///< Equal to `tokens` if they are tied, as is usual.
} wa_gpt2_weights;

/// Reads only the folder's config.json.
int wa_gpt2_config_read(const char *folder, wa_gpt2_config *config);

/// Reads a folder's weights, however they are stored, as WA_F32, WA_F16, WA_BF16 or WA_I4. Those in
/// a later release's format give -ENOTSUP.
int wa_gpt2_weights_open(const char *folder, wa_dtype dtype, wa_gpt2_weights **weights);

/// Writes model.safetensors and config.json into `folder`, which is made if need be. Opening it as
/// the same type gives every weight the same bits, with this release and every later one. A folder
/// that has either file gives -EEXIST.
int wa_gpt2_weights_save(const wa_gpt2_weights *weights, const char *folder);

void wa_gpt2_weights_release(wa_gpt2_weights *weights);

#ifdef __cplusplus
}
#endif

#endif
