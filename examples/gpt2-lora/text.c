#include "text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { MOST_BYTES = 64 << 20, PATH_BYTES = 4096 };

/// Gives NULL with errno set.
static gzFile open_part(char path[PATH_BYTES], const char *folder, const char *part) {
  static const char *const names[][2] = {{"", ".txt"}, {"wiki.", ".tokens"}, {"wiki.", ".raw"}};
  for (size_t i = 0; i < 2 * sizeof names / sizeof *names; i++) {
    snprintf(path, PATH_BYTES, "%s/%s%s%s%s", folder, names[i / 2][0], part, names[i / 2][1],
             i % 2 ? ".gz" : "");
    gzFile file = gzopen(path, "rb");
    if (file || errno != ENOENT)
      return file;
  }
  return nullptr;
}

/// Drops a byte-order mark, and makes every line end in a line feed. Gives the new size.
static size_t tidy(char *text, size_t bytes) {
  size_t kept = 0;
  for (size_t i = bytes >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < bytes; i++)
    if (text[i] != '\r')
      text[kept++] = text[i];
    else if (i + 1 == bytes || text[i + 1] != '\n')
      text[kept++] = '\n';
  return kept;
}

static int encode(gzFile file, const char *path, char *bytes, const wa_tokenizer *tokenizer,
                  struct text *text) {
  int count = gzread(file, bytes, MOST_BYTES + 1), error;
  const char *cause = gzerror(file, &error); // It starts with the path.
  if (error != Z_OK)
    return wa_fail(-EIO, "cannot read %s", cause);
  if (count > MOST_BYTES)
    return wa_fail(-EFBIG, "%s: a text has at most 64 MiB", path);
  int result = wa_tokenizer_encode(tokenizer, bytes, tidy(bytes, count), &text->ids, &text->count);
  if (result == 0)
    return 0;
  snprintf(bytes, MOST_BYTES, "%s", wa_last_error());
  return wa_fail(result, "%s: %s", path, bytes);
}

int text_read(const char *folder, const char *part, const wa_tokenizer *tokenizer,
              struct text *text) {
  char path[PATH_BYTES];
  gzFile file = open_part(path, folder, part);
  if (!file && errno == ENOENT)
    return wa_fail(-ENOENT, "%s has none of %s.txt, wiki.%s.tokens and wiki.%s.raw", folder, part,
                   part, part);
  if (!file)
    return wa_fail(-EIO, "cannot open %s: %s", path, strerror(errno));
  char *bytes = malloc(MOST_BYTES + 1);
  int result =
      bytes ? encode(file, path, bytes, tokenizer, text) : wa_fail(-ENOMEM, "out of memory");
  free(bytes);
  gzclose(file);
  return result;
}
