// Reads JSON, checks settings in it, and quotes it in messages.
#include "files.h"

#include <string.h>

int wa__parse_json(const char *path, struct wa__bytes text, json_t **object) {
  json_error_t error;
  *object = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error);
  if (json_is_object(*object))
    return 0;
  if (*object) {
    json_decref(*object);
    *object = nullptr;
    return WA__REFUSE(-EINVAL, "%s holds a JSON array, not an object", path);
  }
  // jansson gives no text when most of its allocations fail.
  if (!*error.text || json_error_code(&error) == json_error_out_of_memory)
    return wa__no_memory(path);
  bool is_cut = json_error_code(&error) == json_error_premature_end_of_input;
  return wa_fail(json_error_code(&error) == json_error_stack_overflow ? -EFBIG : -EINVAL,
                 "%s: bad JSON at line %d, column %d: %s%s", path, error.line, error.column,
                 error.text, is_cut ? "; is the download complete?" : "");
}

int wa__read_json(const char *path, json_t **object) {
  *object = nullptr;
  struct wa__bytes file, text;
  int result = wa__map_text(path, &file, &text);
  if (result == 0)
    result = wa__parse_json(path, text, object);
  wa__unmap_file(file);
  return result;
}

static int add_to_excerpt(const char *text, size_t bytes, void *context) {
  struct wa__excerpt *excerpt = context;
  // jansson may call again after a refusal, and the dots are then written again.
  size_t limit = sizeof excerpt->text - sizeof "...";
  size_t used = strnlen(excerpt->text, limit), room = limit - used;
  memcpy(excerpt->text + used, text, bytes < room ? bytes : room);
  if (bytes <= room)
    return 0;
  memcpy(excerpt->text + used + room, "...", sizeof "...");
  return -1;
}

struct wa__excerpt wa__json_excerpt(const json_t *value) {
  if (!value)
    return (struct wa__excerpt){"missing"};
  struct wa__excerpt excerpt = {};
  json_dump_callback(value, add_to_excerpt, &excerpt, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
  return excerpt;
}

int wa__check_choices(const char *path, const json_t *root, const struct wa__json_choice *settings,
                      size_t count, const char *whose) {
  for (size_t i = 0; i < count; i++) {
    const json_t *value = wa__json_member(root, settings[i].key);
    struct wa__excerpt found = wa__json_excerpt(value);
    bool is_known = !value;
    for (int j = 0; j < 3 && settings[i].values[j]; j++)
      is_known |= strcmp(found.text, settings[i].values[j]) == 0;
    if (!is_known)
      return WA__REFUSE(-ENOTSUP, "%s: %s is %s; only %s %s is supported", path, settings[i].key,
                        found.text, whose, settings[i].values[0]);
  }
  return 0;
}
