// Strings, lists and files. What these functions allocate lasts until the process ends.
#ifndef WACC_SUPPORT_H
#define WACC_SUPPORT_H

#include <stddef.h>
#include <stdio.h>

/// Strings, followed by a null pointer unless there are none.
struct list {
  const char **items;
  size_t count;
};

void list_add(struct list *list, const char *item);
void list_extend(struct list *list, const struct list *more);

/// Adds each argument that is not null.
#define LIST_ADD(list, ...)                                                                        \
  list_add_array(list, (const char *[]){__VA_ARGS__},                                              \
                 sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *))
void list_add_array(struct list *list, const char *const *items, size_t count);

/// Prints an error and exits with status 1.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char *pattern, ...);
[[gnu::format(printf, 1, 2)]] void warn(const char *pattern, ...);

/// Zeroed memory.
[[gnu::returns_nonnull]] void *allocate(size_t size);
[[gnu::format(printf, 1, 2), gnu::returns_nonnull]] char *format(const char *pattern, ...);

bool equal(const char *a, const char *b);
bool starts_with(const char *text, const char *prefix);

const char *base_name(const char *path);
const char *replace_extension(const char *path, const char *replacement);

/// The file's text, or null with errno set.
char *read_text(const char *path);

/// Opens `path`, or standard output for "-". Both functions fail() on an error.
FILE *open_output(const char *path);
void close_output(FILE *file, const char *path);

#endif
