// A tree of calls or tasks ends about as many frames as it starts, mostly of one size. Keeping a
// few in block-shared memory saves a trip to the heap for each.
#include "executor/context.h"

enum { LARGEST_SPARE = 4096 };

static uint64_t swap_spare(uint32_t slot, uint64_t spare) {
  // Pairs with itself, in another lane.
  return __scoped_atomic_exchange_n(&wa__warp()->spare_frames[slot % WA__SPARE_FRAMES], spare,
                                    __ATOMIC_ACQ_REL, WA__BLOCK);
}

/// `unfit` is what lay on top. It trades places with a spare of the right size, if there is one.
[[gnu::noinline]] static struct wa__frame *search(size_t bytes, uint32_t alignment,
                                                  uint64_t unfit) {
  struct wa__warp *warp = wa__warp();
  uint32_t slot = warp->spare_top;
#pragma nounroll
  for (uint32_t i = 0; i < WA__SPARE_FRAMES; i++)
    if (__scoped_atomic_load_n(&warp->spare_frames[i], __ATOMIC_RELAXED, WA__BLOCK) >> 32 == bytes)
      slot = i;
  warp->spare_top += slot == warp->spare_top;
  uint64_t spare = swap_spare(slot, unfit);
  if (spare >> 32 == bytes)
    return wa__at((wa__ref)spare);
  wa__free(wa__deref((wa__ref)spare));
  return wa__alloc(bytes, alignment);
}

struct wa__frame *wa__frame_alloc(size_t bytes, uint32_t alignment, uint32_t *spare_bytes) {
  *spare_bytes = bytes <= LARGEST_SPARE && alignment == WA__REF_UNIT ? bytes : 0;
  uint64_t spare = *spare_bytes ? swap_spare(--wa__warp()->spare_top, 0) : 0;
  if (spare >> 32 == bytes)
    return wa__at((wa__ref)spare);
  return spare ? search(bytes, alignment, spare) : wa__alloc(bytes, alignment);
}

[[gnu::noinline]] void wa__frame_free(struct wa__frame *frame) {
  struct wa__warp *warp = wa__warp();
  uint64_t spare = ((uint64_t)frame->spare_bytes << 32) | wa__ref_of(frame);
  // The slots form a ring, so with no room the oldest makes way.
  if (warp->keeps_frames && spare >> 32)
    spare = swap_spare(warp->spare_top++, spare);
  if (spare)
    wa__free(wa__at((wa__ref)spare));
}

void wa__frames_release_spares(void) {
  uint64_t *spare = &wa__warp()->spare_frames[wa_lane() % WA__SPARE_FRAMES];
  if (wa_lane() < WA__SPARE_FRAMES && *spare) {
    wa__free(wa__at((wa__ref)*spare));
    *spare = 0;
  }
  wa__warp_sync(WA__ALL_LANES);
}
