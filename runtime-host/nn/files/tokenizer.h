// A tokenizer's tables, which tokenizer_build.c makes from what tokenizer_read.c has read.
#ifndef WA_NN_FILES_TOKENIZER_H
#define WA_NN_FILES_TOKENIZER_H

#include "files.h"
#include "pairs.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { WA__MAX_TOKENS = 1 << 22, WA__MAX_ADDED_TOKEN_BYTES = 128 };

/// Added tokens are cut out of the text before it is split into words. Hugging Face looks for those
/// that are not `normalized` first, and for the others in what lies between.
enum { WA__ADDED_PASSES = 2 };

struct wa__piece {
  uint32_t start; ///< In `spellings`.
  uint16_t bytes;
  bool is_used, is_added, is_merged;
};

struct wa_tokenizer {
  int32_t size;
  struct wa__piece *pieces;
  char *spellings;
  int32_t byte_ids[256]; ///< Or -1.

  /// From two neighbours to the token that they make. The lowest rank merges first.
  struct wa__pairs merges;

  /// A trie, whose node P is the root for pass P: from a node and a byte to the next node, as
  /// `rank`, and the token that ends there, or -1.
  struct wa__pairs added;

  pcre2_code *word;
  bool adds_prefix_space;
};

/// What the files say, as the members of a tokenizer.json would.
struct wa__tokenizer_source {
  const char *vocabulary_path, *merges_path;
  json_t *vocabulary;
  /// With `merges_are_lines`, one for each line, and null for those that hold none.
  json_t *merges;
  json_t *added;
  bool merges_are_lines, adds_prefix_space;
};

int wa__tokenizer_build(const struct wa__tokenizer_source *source, wa_tokenizer **tokenizer);

/// GPT-2's rule for the next word, or NULL if memory ran out.
pcre2_code *wa__compile_word_pattern(void);

#endif
