// A folder of text, cut into passages, and the search for those that best match a question.
#ifndef INDEX_H
#define INDEX_H

#include <stdio.h>
#include <stdlib.h>
#include <warpasync.h>

enum { MOST_PASSAGE_BYTES = 960, MOST_TOP = 8 };

struct passage {
  const char *path, *text;
  long line; // Of its start, from 1.
  int size, word_count;
  uint32_t *words; // Their hashes.
  float score;     // In the last search.
};

extern struct passage *passages;
extern long passage_count;

/// Reads every text file in and below `folder`, but for hidden ones.
__warp_async void index_folder(const char *folder);

/// Puts up to `most` passages in `found`, the best first, and returns how many. One search at a
/// time.
__warp_async int search(const char *question, long size, struct passage **found, int most);

/// The start of the first sentence that begins after `from`, or `end`.
const char *next_sentence(const char *from, const char *end);

/// Whether this byte of a passage is the last of LF, CRLF or CR.
static inline bool is_newline(const char *at) {
  return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

#define FAIL(status, format, ...)                                                                  \
  (fprintf(stderr, "gpu-rag: " format "\n" __VA_OPT__(, ) __VA_ARGS__), exit(status))

#endif
