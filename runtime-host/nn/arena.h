// Lays a pass's tensors out in one buffer.
//
// The work is recorded twice. The first pass is a rehearsal, which must not be run: the arena notes
// when each tensor is made and discarded, and gives it an address with no memory behind it. Once
// the arena is planned, each pass that makes the same tensors finds them in their places.
#ifndef WA_NN_ARENA_H
#define WA_NN_ARENA_H

#include <warpasync/nn.h>

enum { WA__MOST_BLOCKS = 1 << 13 }; // Planning takes quadratic time.

struct wa__block {
  size_t bytes, offset;
  size_t end; ///< The first block that was made after this one was discarded.
};

/// It starts as all zeros. Its owner frees `blocks` and `order`.
struct wa__arena {
  wa_buffer *buffer; ///< Borrowed. In the rehearsal, any will do.
  struct wa__block *blocks;
  size_t *order;       ///< Of the blocks, by their offsets.
  size_t count, taken; ///< The second is by this pass.
  bool is_planned;
  size_t bytes;      ///< That `buffer` needs.
  size_t live_bytes; ///< The most that is in use at once, which no plan can beat.
};

/// The next block's buffer, retained; or NULL, having failed the pass.
wa_buffer *wa__arena_take(wa_pass *pass, size_t bytes, size_t *offset);
void wa__arena_give_back(struct wa__arena *arena, size_t block);

/// The largest gap among the tensors that are in use, for an operation that is quicker with memory
/// of its own but can do without. The plan leaves a fifth to spare, and a rehearsal has none.
struct wa__gap {
  void *data;
  size_t bytes;
} wa__arena_gap(const struct wa__arena *arena);

/// Ends the rehearsal. False if there are too many blocks, or there is no memory to plan in.
bool wa__arena_plan(struct wa__arena *arena);

#endif
