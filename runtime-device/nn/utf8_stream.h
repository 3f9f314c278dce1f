// Makes whole characters of the bytes of tokens, on the host or on a device.
#ifndef WA_NN_UTF8_STREAM_H
#define WA_NN_UTF8_STREAM_H

#include "utf8.h"

#include <warpasync/nn_files.h>

/// wa_tokenizer_decode() for a token's bytes, of which there are WA_MAX_TOKEN_BYTES at most. If it
/// is the `last`, nothing is held back.
static inline size_t wa__decode_piece(wa_decoding *state, const char *piece, size_t bytes,
                                      bool last) {
  char window[4];
  size_t filled = 0, taken = 0, written = 0;
  for (; filled < state->wa__held_bytes; filled++)
    window[filled] = (char)state->wa__held[filled];
  for (;;) {
    while (filled < sizeof window && taken < bytes)
      window[filled++] = piece[taken++];
    if (filled == 0)
      break;
    int32_t character;
    size_t size = wa__utf8_next(window, filled, &character);
    if (character == WA__UTF8_CUT && !last)
      break;
    const char *text = character < 0 ? "\uFFFD" : window;
    for (size_t i = 0; i < (character < 0 ? 3 : size); i++)
      state->text[written++] = text[i];
    filled -= size;
    for (size_t i = 0; i < filled; i++)
      window[i] = window[size + i];
  }
  for (size_t i = 0; i < filled; i++)
    state->wa__held[i] = window[i];
  state->wa__held_bytes = filled;
  state->text[written] = 0;
  return written;
}

#endif
