#include "executor/queue.h"

/// A list is one word, with its newest task in the high half. Exchanging it for LOCKED both takes
/// its lock and reads it, in one trip to memory.
enum : uint64_t { LOCKED = UINT64_MAX };

/// How long a woken task is kept for its waker's warp.
enum { RESERVED_NS = 10'000 };

static struct queues {
  _Alignas(32) uint64_t spawned;
  uint64_t ready;
  uint64_t woken;    ///< When it was put there, and then one task.
  int64_t served_ns; ///< When its worker last said that it takes from these.
} queues[WA__MAX_WORKERS];

static uint64_t peek(const uint64_t *word) { return __atomic_load_n(word, __ATOMIC_RELAXED); }

[[gnu::noinline, gnu::cold]] static uint64_t wait_for_lock(uint64_t *list) {
  for (uint32_t pause_ns = 0;; pause_ns += pause_ns < 1024 ? 32 : 0) {
    wa__pause(pause_ns);
    uint64_t ends = __atomic_exchange_n(list, LOCKED, __ATOMIC_ACQUIRE);
    if (ends != LOCKED)
      return ends;
  }
}

static uint64_t lock(uint64_t *list) {
  // Pairs with the release in push().
  uint64_t ends = __atomic_exchange_n(list, LOCKED, __ATOMIC_ACQUIRE);
  return ends != LOCKED ? ends : wait_for_lock(list);
}

[[gnu::noinline]] static void push(uint64_t *list, struct wa__task *task) {
  list = wa__as_global(list);
  uint64_t ref = wa__ref_of(task);
  uint64_t ends = lock(list);
  wa__ref newest = ends >> 32;
  task->previous = newest;
  if (newest)
    ((struct wa__task *)wa__at(newest))->next = ref;
  __atomic_store_n(list, (ref << 32) | (newest ? (wa__ref)ends : ref), __ATOMIC_RELEASE);
}

/// Takes a task from the list whose `ends` the caller has locked.
static wa__ref pop(uint64_t *list, uint64_t ends, bool newest) {
  uint64_t high = ends >> 32;
  uint64_t low = (wa__ref)ends;
  wa__ref ref = newest ? high : low;
  const struct wa__task *task = wa__at(ref);
  uint64_t rest = 0;
  if (high != low)
    rest = newest ? ((uint64_t)task->previous << 32) | low : (high << 32) | task->next;
  // Nothing was written, and an exchange carries earlier releases on without a fence.
  (void)__atomic_exchange_n(list, rest, __ATOMIC_RELAXED);
  return ref;
}

static wa__ref take_woken(struct queues *own) {
  return (wa__ref)__atomic_exchange_n(&own->woken, 0, __ATOMIC_RELAXED);
}

uint32_t wa__shuffled(void) {
  static uint32_t calls;
  if (!wa__warp()->seed)
    return 0;
  uint32_t bits =
      (wa__warp()->seed + __atomic_fetch_add(&calls, 1, __ATOMIC_RELAXED)) * 0x9e3779b1U;
  return ((bits ^ (bits >> 15)) * 0x85ebca6bU) >> 16;
}

void wa__queue_last(struct wa__task *task, uint32_t worker) { push(&queues[worker].ready, task); }

void wa__queue_spawned_here(struct wa__task *task) {
  push(&queues[wa__warp()->worker].spawned, task);
}

void wa__queue_spawned(struct wa__task *task) {
  uint32_t chance = wa__shuffled();
  if (wa__warp()->worker == WA__NO_WORKER || chance & 1)
    wa__queue_last(task, (chance >> 1) % wa__config.workers);
  else
    wa__queue_spawned_here(task);
}

static void reserve(struct wa__task *task, uint32_t worker) {
  uint64_t none = 0;
  // Whoever takes it acquires the task through its state.
  if (!__atomic_compare_exchange_n(&queues[worker].woken, &none,
                                   ((uint64_t)wa__stopwatch_ns() << 32) | wa__ref_of(task), false,
                                   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    wa__queue_last(task, task->home);
}

void wa__queue_woken_here(struct wa__task *task) { reserve(task, wa__warp()->worker); }

void wa__queue_at_home(struct wa__task *task) {
  __atomic_fetch_or(&task->state, WA__NOTIFIED, __ATOMIC_ACQ_REL); // As a wake would.
  reserve(task, task->home);
}

void wa__queue_woken(struct wa__task *task) {
  // Replies and timers wake many tasks at once, and each goes home, which spreads them.
  if (wa__warp()->wakes_here && !(wa__shuffled() & 1))
    wa__queue_woken_here(task);
  else
    wa__queue_last(task, task->home);
}

void wa__queue_apart(struct wa__task *task) {
  wa__queue_last(task, (task->home + (task->home == wa__warp()->worker)) % wa__config.workers);
}

bool wa__queue_has_work(uint32_t worker) {
  const struct queues *own = &queues[worker];
  return peek(&own->spawned) | peek(&own->ready) | peek(&own->woken);
}

wa__ref wa__queue_take(uint32_t worker, uint32_t turn) {
  struct queues *own = &queues[worker];
  uint64_t spawned = peek(&own->spawned);
  uint64_t ready = peek(&own->ready);
  uint64_t woken = peek(&own->woken);
  bool ready_first = ready && turn % 8 == 0;
  bool spawned_first = spawned && turn % 64 == 63;
  if (woken && !ready_first && !spawned_first)
    return take_woken(own);
  if (!spawned && !ready)
    return 0;
  uint64_t *list = spawned && !ready_first ? &own->spawned : &own->ready;
  return pop(list, lock(list), list == &own->spawned);
}

bool wa__queue_has_loot(uint32_t victim) {
  const struct queues *other = &queues[victim];
  uint64_t spawned = peek(&other->spawned);
  uint64_t ready = peek(&other->ready);
  uint64_t woken = peek(&other->woken);
  // The stamp may be a little ahead of the thief's clock.
  uint32_t age_ns = wa__stopwatch_ns() - (uint32_t)(woken >> 32) + RESERVED_NS;
  return (spawned && spawned != LOCKED) || (ready && ready != LOCKED) ||
         (woken && age_ns > 2 * RESERVED_NS);
}

void wa__queue_mark_served(uint32_t worker, int64_t now_ns) {
  __atomic_store_n(&queues[worker].served_ns, now_ns, __ATOMIC_RELAXED);
}

int64_t wa__queue_served_ns(uint32_t worker) {
  return __atomic_load_n(&queues[worker].served_ns, __ATOMIC_RELAXED);
}

wa__ref wa__queue_steal(uint32_t victim) {
  struct queues *other = &queues[victim];
  uint64_t spawned = peek(&other->spawned);
  uint64_t ready = peek(&other->ready);
  if (!spawned && !ready)
    return take_woken(other);
  uint64_t *list = spawned ? &other->spawned : &other->ready;
  uint64_t ends = __atomic_exchange_n(list, LOCKED, __ATOMIC_ACQUIRE);
  return ends == LOCKED ? 0 : pop(list, ends, false);
}
