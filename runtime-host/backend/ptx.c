#include "backend/ptx.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { TOO_LARGE = 1 << 20 }; // Numbers are cut down to this, so that no sum overflows.

struct token {
  const char *start;
  size_t length;
};

static const char *skip_blanks(const char *text) {
  for (;;) {
    text += strspn(text, " \t\r\n");
    if (text[0] == '/' && text[1] == '/') {
      text = strchrnul(text, '\n');
    } else if (text[0] == '/' && text[1] == '*') {
      const char *end = strstr(text + 2, "*/");
      text = end ? end + 2 : strchr(text, '\0');
    } else {
      return text;
    }
  }
}

static bool is_in_word(char c) { return isalnum((unsigned char)c) || c == '_' || c == '$'; }

// A word with any dot before it, a string, or one other character. At the end it is empty.
static struct token next(const char **text) {
  const char *start = skip_blanks(*text);
  const char *end = start + (*start != '\0');
  if (*start == '"') {
    end += strcspn(end, "\"\n");
    end += *end != '\0';
  } else if (*start == '.' || is_in_word(*start)) {
    while (is_in_word(*end))
      end++;
  }
  *text = end;
  return (struct token){start, end - start};
}

static bool matches(struct token token, const char *word) {
  return *token.start == *word && token.length == strlen(word) &&
         memcmp(token.start, word, token.length) == 0;
}

static uint64_t capped(uint64_t number) { return number < TOO_LARGE ? number : TOO_LARGE; }

static uint64_t positive(const char *digits) {
  uint64_t number = strtoull(digits, nullptr, 0);
  return number ? capped(number) : 1;
}

static uint32_t round_up(uint64_t bytes, uint64_t unit) {
  return capped((bytes + unit - 1) / unit * unit);
}

// Reads one such as ".param .align 8 .b8 name[24]" or ".param .u64 .ptr .align 1 name", and returns
// the token that ends it. An alignment after the type is that of what it points to.
static struct token read_parameter(const char **text, struct wa__signature *signature,
                                   uint64_t *widest) {
  uint64_t item_bytes = 0;
  uint64_t alignment = 0;
  uint64_t count = 1;
  struct token token;
  while ((token = next(text)).length && !matches(token, ",") && !matches(token, ")")) {
    if (matches(token, ".align") && !item_bytes)
      alignment = positive(next(text).start);
    else if (matches(token, "["))
      count = positive(next(text).start);
    else if (*token.start == '.' && token.length > 2 && isdigit((unsigned char)token.start[2]))
      item_bytes = positive(token.start + 2) / 8;
  }
  if (!item_bytes)
    return token;
  alignment = alignment ? alignment : item_bytes;
  *widest = alignment > *widest ? alignment : *widest;
  uint32_t offset = round_up(signature->bytes, alignment);
  if (signature->offsets)
    signature->offsets[signature->count] = offset;
  signature->count++;
  if (item_bytes == 8 && count == 1 && offset < WA__MAX_ARGUMENT_BYTES)
    signature->scalar_words[offset / 8 / 64] |= UINT64_C(1) << (offset / 8 % 64);
  signature->bytes = capped(offset + (item_bytes * count));
  return token;
}

static const char *read_parameters(const char *text, struct wa__signature *signature) {
  uint64_t widest = 1;
  const char *rest = text;
  if (!matches(next(&rest), "("))
    return text;
  while (matches(read_parameter(&rest, signature, &widest), ","))
    continue;
  signature->padded_bytes = round_up(signature->bytes, widest);
  return rest;
}

static bool read_signature(const char **text, struct wa__signature *signature) {
  struct token name = next(text);
  struct wa__signature counted = {};
  read_parameters(*text, &counted);
  *signature = (struct wa__signature){.name = strndup(name.start, name.length),
                                      .offsets = calloc(counted.count + 1, sizeof(uint32_t))};
  *text = read_parameters(*text, signature);
  static const char mark[] = "wa__starts_early";
  const char *end = strstr(*text, ".entry");
  signature->starts_early =
      memmem(*text, end ? (size_t)(end - *text) : strlen(*text), mark, sizeof mark - 1);
  return signature->name && signature->offsets;
}

static int compare(const void *left, const void *right) {
  return strcmp(((const struct wa__signature *)left)->name,
                ((const struct wa__signature *)right)->name);
}

int wa__read_signatures(const char *ptx, struct wa__signature **signatures, size_t *count) {
  // Each mention is room enough, and after the last there is nothing to read.
  size_t room = 0;
  const char *last = ptx;
  for (const char *at = ptx; (at = strstr(at, ".entry")); last = ++at)
    room++;
  struct wa__signature *all = calloc(room + 1, sizeof *all);
  size_t found = 0;
  bool has_memory = all;
  while (has_memory && ptx < last)
    if (matches(next(&ptx), ".entry"))
      has_memory = read_signature(&ptx, &all[found++]);
  if (!has_memory) {
    wa__free_signatures(all, found);
    return wa__fail(-ENOMEM, "out of memory");
  }
  qsort(all, found, sizeof *all, compare);
  *signatures = all;
  *count = found;
  return 0;
}

void wa__free_signatures(struct wa__signature *signatures, size_t count) {
  for (size_t i = 0; i < count; i++) {
    free(signatures[i].name);
    free(signatures[i].offsets);
  }
  free(signatures);
}

static int compare_name(const void *name, const void *signature) {
  return strcmp(name, ((const struct wa__signature *)signature)->name);
}

const struct wa__signature *wa__find_signature(const struct wa__signature *signatures, size_t count,
                                               const char *name) {
  return bsearch(name, signatures, count, sizeof *signatures, compare_name);
}
