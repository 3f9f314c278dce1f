// What a thread knows without being told: the future that it runs, and its warp's own state.
#ifndef WA_CONTEXT_H
#define WA_CONTEXT_H

#include "executor/frame.h"

/// The function reads the context, so a kernel that can reach it starts with wa__enter_kernel().
#define WA__CONTEXT __attribute__((annotate("wa-context")))

/// A place in the heap, in 31 bits. Zero is none.
typedef uint32_t wa__ref;
enum { WA__REF_UNIT = 32, WA__SPARE_FRAMES = 16 };

/// It holds copies of settings too, since each acquire empties the cache of global memory.
struct wa__warp {
  char *ref_base;
  const uint64_t *watch; ///< Where the running task is cancelled.
  uint32_t worker;       ///< Its number, or WA__NO_WORKER in a user's kernel.
  uint32_t seed;
  uint8_t hand_offs; ///< Counts roughly, as lanes may race.
  bool tracing;
  uint8_t spare_top; ///< Where the next spare frame goes. Only a hint, as lanes may race.
  bool runs_plainly; ///< It runs a spawned task, with no trace or seed: the case to keep short.
  bool has_spawned;
  bool keeps_frames;
  bool wakes_here; ///< A task is running, and may hand the warp to one that it wakes.
  uint32_t lock;   ///< Over the three below.
  wa__ref spare_tasks, reserve_tasks;
  uint32_t spare_count;
  uint64_t spare_frames[WA__SPARE_FRAMES]; ///< Each has its size above its reference.
};
enum : uint32_t { WA__NO_WORKER = UINT32_MAX };

WA__CONTEXT struct wa__warp *wa__warp(void);

/// The innermost future that this thread is running, or NULL.
WA__CONTEXT wa_future *wa__current(void);
WA__CONTEXT void wa__set_current(wa_future *future);

void wa__enter_kernel(void);

static inline wa__ref wa__ref_of(const void *address) {
  return (wa__ref)((size_t)((const char *)address - wa__warp()->ref_base) / WA__REF_UNIT);
}
static inline void *wa__at(wa__ref ref) {
  return wa__as_global(wa__warp()->ref_base + ((size_t)ref * WA__REF_UNIT));
}

/// The same two, but they take and give NULL for no reference.
static inline wa__ref wa__ref_to(const void *address) { return address ? wa__ref_of(address) : 0; }
static inline void *wa__deref(wa__ref ref) {
  // The address is computed either way. Under a branch, ptxas 13.0 clears a register, overwrites it
  // on a predicate, and may then read it too soon.
  void *address = wa__at(ref);
  return wa__as_global(ref ? address : nullptr);
}

static inline bool wa__leads(uint32_t lanes) { return wa_lane() == __builtin_ctz(lanes); }

#endif
