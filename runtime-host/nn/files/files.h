// What the readers and writers of a model's files share. Each function that returns an int gives 0,
// or a negative errno code with a message that names the file.
#ifndef WA_NN_FILES_FILES_H
#define WA_NN_FILES_FILES_H

#include <errno.h>
#include <jansson.h>
#include <limits.h>
#include <warpasync/host.h>
#include <warpasync/nn_files.h>

enum { WA__MAX_TEXT_BYTES = 32 << 20 };

/// wa_fail(), in a form where the compiler can see that the result is `code`.
#define WA__REFUSE(code, ...) (wa_fail(code, __VA_ARGS__), code)

static inline int wa__no_memory(const char *what) {
  return WA__REFUSE(-ENOMEM, "%s: out of memory", what);
}

/// Fails with errno, as "cannot VERB PATH: CAUSE".
int wa__file_error(const char *verb, const char *path);

int wa__join_path(char path[PATH_MAX], const char *folder, const char *name);

/// Names the file `name` that lies beside the file `other`.
int wa__sibling_path(char path[PATH_MAX], const char *other, const char *name);

bool wa__is_folder(const char *path);

/// Whether there is anything of that name, be it only a broken link.
bool wa__exists(const char *path);

struct wa__bytes {
  const char *data;
  size_t size;
};

/// Maps a regular file. Refuses what a failed download leaves: nothing, a web page, an LFS pointer.
int wa__map_file(const char *path, struct wa__bytes *file);
void wa__unmap_file(struct wa__bytes file);

/// Maps a file of UTF-8, whose `text` is what follows any byte-order mark.
int wa__map_text(const char *path, struct wa__bytes *file, struct wa__bytes *text);

/// Both accept only an object, with no repeated key at any level.
int wa__parse_json(const char *path, struct wa__bytes text, json_t **object);
int wa__read_json(const char *path, json_t **object);

/// The member, or NULL if it is missing or is JSON's null.
static inline json_t *wa__json_member(const json_t *object, const char *key) {
  json_t *member = json_object_get(object, key);
  return json_is_null(member) ? nullptr : member;
}

/// The start of a value's JSON, for a message.
struct wa__excerpt {
  char text[96];
};
struct wa__excerpt wa__json_excerpt(const json_t *value);

/// A setting, and the JSON of the values that it may have if it is there.
struct wa__json_choice {
  const char *key, *values[3];
};

/// Refuses any other value, saying that only `whose` first is supported.
int wa__check_choices(const char *path, const json_t *root, const struct wa__json_choice *settings,
                      size_t count, const char *whose);

/// Replaces `path` with the parts, whole or not at all.
int wa__write_file(const char *path, const struct wa__bytes *parts, size_t count);

/// Whether the metadata has a format version under `key`, as 1 or 0. It refuses any version but 1,
/// calling the contents `what`.
int wa__check_version(const wa_safetensors *file, const char *path, const char *key,
                      const char *what);

/// How safetensors spells a type, or NULL.
const char *wa__dtype_code(wa_dtype dtype);

/// The size that the type and shape imply. False for a negative size, or if it overflows.
bool wa__array_bytes(const wa_array *array, size_t *bytes);

struct wa__excerpt wa__shape_text(const int64_t *shape, int rank);

/// Defines a function from an always_inline one, NAME_body, to use AVX2 where the processor has it.
/// FMA stays off, so that the results are the same either way.
#define WA__VECTORISED(result, name, parameters, ...)                                              \
  __attribute__((target("avx2,f16c"))) static result name##_avx2 parameters {                      \
    return name##_body(__VA_ARGS__);                                                               \
  }                                                                                                \
  static result name parameters {                                                                  \
    return __builtin_cpu_supports("avx2") ? name##_avx2(__VA_ARGS__) : name##_body(__VA_ARGS__);   \
  }

#endif
