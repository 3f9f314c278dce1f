// A spin lock for one lane, over a zero-initialised word. Hold it across no group operation.
// Its holder may use the word's higher bits.
#ifndef WA_LOCK_H
#define WA_LOCK_H

#include "target/target.h"

/// Acquires from wa__word_unlock().
static inline bool wa__word_try_lock(uint32_t *lock) {
  return !__atomic_fetch_or(lock, 1, __ATOMIC_ACQUIRE);
}

void wa__word_lock(uint32_t *lock);

static inline void wa__word_unlock(uint32_t *lock) { __atomic_store_n(lock, 0, __ATOMIC_RELEASE); }

/// Pauses for `pause_ns`, and returns how long the next pause of the same spin should be.
static inline uint32_t wa__back_off(uint32_t pause_ns) {
  wa__pause(pause_ns);
  return pause_ns < 8192 ? pause_ns + pause_ns / 2 + 32 : pause_ns;
}

#endif
