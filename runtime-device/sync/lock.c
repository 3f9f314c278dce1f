#include "sync/lock.h"

[[gnu::noinline]] void wa__word_lock(uint32_t *lock) {
  uint32_t pause_ns = 0;
  while (!wa__word_try_lock(lock)) {
    do
      pause_ns = wa__back_off(pause_ns);
    while (__atomic_load_n(lock, __ATOMIC_RELAXED));
  }
}
