#include "support.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

// Keeps every allocation reachable, so that leak checkers agree with us about its lifetime.
static struct block {
  struct block *next;
  max_align_t data[];
} *blocks;

void *allocate(size_t size) {
  struct block *block = calloc(1, sizeof *block + size);
  if (!block)
    fail("out of memory");
  block->next = blocks;
  blocks = block;
  return block->data;
}

void list_add(struct list *list, const char *item) {
  if ((list->count & (list->count - 1)) == 0) { // room doubles at each power of two
    const char **items = allocate((2 * list->count + 2) * sizeof *items);
    for (size_t i = 0; i < list->count; i++)
      items[i] = list->items[i];
    list->items = items;
  }
  list->items[list->count++] = item;
}

void list_add_array(struct list *list, const char *const *items, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (items[i])
      list_add(list, items[i]);
}

void list_extend(struct list *list, const struct list *more) {
  list_add_array(list, more->items, more->count);
}

[[gnu::format(printf, 2, 0)]] static void report(const char *kind, const char *pattern,
                                                 va_list arguments) {
  fprintf(stderr, "wacc: %s: ", kind);
  vfprintf(stderr, pattern, arguments);
  fputc('\n', stderr);
}

void fail(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  report("error", pattern, arguments);
  va_end(arguments);
  exit(1);
}

void warn(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  report("warning", pattern, arguments);
  va_end(arguments);
}

char *format(const char *pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  size_t size = (size_t)vsnprintf(nullptr, 0, pattern, arguments) + 1;
  va_end(arguments);
  char *text = allocate(size);
  va_start(arguments, pattern);
  vsnprintf(text, size, pattern, arguments);
  va_end(arguments);
  return text;
}

bool equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

bool starts_with(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

// The last dot of the file's name and what follows it, or "".
static const char *extension(const char *path) {
  const char *dot = strrchr(base_name(path), '.');
  return dot ? dot : path + strlen(path);
}

const char *replace_extension(const char *path, const char *replacement) {
  return format("%.*s%s", (int)(extension(path) - path), path, replacement);
}

char *read_text(const char *path) {
  FILE *file = fopen(path, "re");
  if (!file)
    return nullptr;
  char *buffer = nullptr;
  size_t capacity = 0;
  ssize_t length = getdelim(&buffer, &capacity, '\0', file);
  int error = ferror(file) ? errno : 0;
  fclose(file);
  char *text = error ? nullptr : format("%s", length > 0 ? buffer : "");
  free(buffer);
  errno = error;
  return text;
}

FILE *open_output(const char *path) {
  FILE *file = equal(path, "-") ? stdout : fopen(path, "we");
  if (!file)
    fail("cannot write '%s': %s", path, strerror(errno));
  return file;
}

void close_output(FILE *file, const char *path) {
  bool failed = ferror(file);
  if ((file == stdout ? fflush(file) : fclose(file)) != 0 || failed)
    fail("cannot write '%s': %s", path, strerror(errno));
}
