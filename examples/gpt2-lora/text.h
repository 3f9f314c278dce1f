// Reads a part of WikiText-2, or any other text under its name, as tokens.
#ifndef GPT2_LORA_TEXT_H
#define GPT2_LORA_TEXT_H

#include <warpasync/nn.h>

struct text {
  int32_t *ids; ///< For free().
  size_t count;
};

/// Reads PART.txt, wiki.PART.tokens or wiki.PART.raw of `folder`, gzipped or not, of up to 64 MiB.
/// Returns 0, or a negative errno code with the cause in wa_last_error().
int text_read(const char *folder, const char *part, const wa_tokenizer *tokenizer,
              struct text *text);

#endif
