// Timers, and wa_sleep().
//
// A timer's address picks its shard: a pairing heap under a spin lock. One word, `bound`, is never
// later than any deadline, so it is all that a poll reads while nothing is due. Starting a timer
// lowers it. Raising it takes a sweep over the shards, by one warp at a time:
//
//   1. Swap the bound, which is due, for a mark: a time in the near future, and the only even one.
//   2. Read each shard's first deadline.
//   3. Swap the mark for the least of them. Whoever starts a timer meanwhile spoils the mark, so
//      this fails, and the bound is only lowered.
//
// The sweeper then fires what it found due. The bound is due until a later sweep finds that done,
// which draws in more warps the longer it takes.
#include "executor/services.h"
#include "sync/lanes.h"
#include "sync/lock.h"
#include <errno.h>

enum {
  SHARD_BITS = 8,
  SHARDS = 1 << SHARD_BITS,
  FIRES_PER_POLL = 16, ///< For each lane.
  SETTLE_NS = 1 << 20, ///< How long the bound may stay too early.
  MARK_SERIALS = 1 << 15,
};

/// Far enough off for ever, and near enough that sums of times do not overflow.
#define LAST_DEADLINE_NS (INT64_MAX / 2)

struct [[gnu::may_alias]] node {
  int64_t deadline_ns;
  wa_waker waker;
  struct node *child;
  struct node *sibling;
  struct node **link; ///< What points to this timer.
  uint32_t fired;     ///< Once set, the shard has let go of the timer.
};
static_assert(sizeof(struct node) <= sizeof(struct wa__timer));

static struct shard {
  _Alignas(32) uint32_t lock;
  struct node *root;
} shards[SHARDS];

/// INT64_MAX less each shard's first deadline, so that zero means none. Written under its lock.
static int64_t urgency[SHARDS];

static _Alignas(128) int64_t bound = INT64_MAX;
static _Alignas(128) uint32_t sweeps;

static uint32_t shard_of(const struct node *timer) {
  return (uintptr_t)timer * 0x9e3779b97f4a7c15ULL >> (64 - SHARD_BITS);
}

static void attach(struct node **link, struct node *timer) {
  *link = timer;
  if (timer)
    timer->link = link;
}

/// Joins two heaps. The result's sibling and link are for the caller to set.
[[gnu::noinline]] static struct node *meld(struct node *a, struct node *b) {
  if (!a || !b)
    return a ? a : b;
  struct node *parent = b->deadline_ns < a->deadline_ns ? b : a;
  struct node *child = parent == a ? b : a;
  attach(&child->sibling, parent->child);
  attach(&parent->child, child);
  return parent;
}

/// Puts one heap of its children in the place of `timer`.
[[gnu::noinline]] static void remove_timer(struct node *timer) {
  struct node *pairs = nullptr;
  for (struct node *next = timer->child; next;) {
    struct node *a = next;
    struct node *b = a->sibling;
    next = b ? b->sibling : nullptr;
    struct node *pair = meld(a, b);
    pair->sibling = pairs;
    pairs = pair;
  }
  struct node *heap = nullptr;
  while (pairs) {
    struct node *pair = pairs;
    pairs = pair->sibling;
    heap = meld(heap, pair);
  }
  if (heap)
    attach(&heap->sibling, timer->sibling);
  attach(timer->link, heap ? heap : timer->sibling);
}

/// Publishes the shard's first deadline, and unlocks it. Releases the wakes made so far to sweep().
static void leave_shard(uint32_t index) {
  const struct node *root = shards[index].root;
  int64_t first = root ? INT64_MAX - root->deadline_ns : 0;
  __atomic_thread_fence(__ATOMIC_RELEASE);
  __atomic_store_n(&urgency[index], first, __ATOMIC_RELAXED);
  wa__word_unlock(&shards[index].lock);
}

/// The latest time up to `ns` that is not a mark.
static int64_t unmarked(int64_t ns) { return (ns - 1) | 1; }

[[gnu::noinline]] static void lower_bound(int64_t ns) {
  // With the fence in sweep(): either it sees the caller's shard, or the caller sees its mark.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  int64_t seen = __atomic_load_n(&bound, __ATOMIC_RELAXED);
  // A sweep may end between the load and the minimum, so the minimum has to cover `ns` itself.
  int64_t wanted = unmarked(ns < seen ? ns : seen);
  if (wanted < seen)
    __atomic_fetch_min(&bound, wanted, __ATOMIC_RELAXED);
}

[[gnu::noinline]] void wa__timer_start(struct wa__timer *timer, int64_t deadline_ns,
                                       wa_waker waker) {
  struct node *node = (struct node *)timer;
  deadline_ns = deadline_ns < 1 ? 1 : deadline_ns;
  deadline_ns = deadline_ns > LAST_DEADLINE_NS ? LAST_DEADLINE_NS : deadline_ns;
  *node = (struct node){.deadline_ns = deadline_ns, .waker = waker};
  uint32_t index = shard_of(node);
  struct shard *shard = &shards[index];
  wa__word_lock(&shard->lock);
  if (meld(shard->root, node) != node) {
    wa__word_unlock(&shard->lock);
    return;
  }
  attach(&shard->root, node);
  leave_shard(index);
  lower_bound(deadline_ns);
}

[[gnu::noinline]] void wa__timer_stop(struct wa__timer *timer) {
  struct node *node = (struct node *)timer;
  if (__atomic_load_n(&node->fired, __ATOMIC_ACQUIRE)) // From fire().
    return;
  uint32_t index = shard_of(node);
  struct shard *shard = &shards[index];
  wa__word_lock(&shard->lock);
  bool was_first = shard->root == node;
  if (!node->fired)
    remove_timer(node);
  if (!was_first) {
    wa__word_unlock(&shard->lock);
    return;
  }
  leave_shard(index);
  // The bound may be this timer's. Left an hour off, it would put off a deadlock report as long.
  lower_bound(wa_now() + SETTLE_NS);
}

/// Fires up to `budget` timers of a shard, unless it is busy. Returns what is left of the budget.
static uint32_t fire(uint32_t index, int64_t now_ns, uint32_t budget) {
  struct shard *shard = &shards[index];
  if (!wa__word_try_lock(&shard->lock))
    return budget;
  for (; budget && shard->root && shard->root->deadline_ns <= now_ns; budget--) {
    struct node *timer = shard->root;
    wa_waker waker = timer->waker;
    remove_timer(timer);
    __atomic_store_n(&timer->fired, 1, __ATOMIC_RELEASE);
    wa_wake(waker);
  }
  leave_shard(index);
  return budget;
}

static int64_t first_deadline_ns(uint32_t index) {
  return INT64_MAX - __atomic_load_n(&urgency[index], __ATOMIC_RELAXED);
}

/// The least `ns` of `lanes`.
static int64_t least_of(uint32_t lanes, int64_t ns) {
  int64_t least = INT64_MAX;
  for (uint32_t lower; (lower = wa__warp_ballot(lanes, ns < least));)
    least = (int64_t)wa__lanes_shuffle(lanes, ns, __builtin_ctz(lower));
  return least;
}

[[gnu::noinline]] static void sweep(uint32_t lanes, int64_t seen) {
  uint32_t rank = wa__lanes_rank(lanes);
  uint32_t stride = __builtin_popcount(lanes);
  int64_t mark = 0;
  uint32_t serial = 0;
  if (!rank) {
    serial = __atomic_fetch_add(&sweeps, 1, __ATOMIC_RELAXED) % MARK_SERIALS;
    mark = ((wa_now() + SETTLE_NS) & -(2L * MARK_SERIALS)) + (2L * serial);
    if (!__atomic_compare_exchange_n(&bound, &seen, mark, false, __ATOMIC_RELAXED,
                                     __ATOMIC_RELAXED))
      mark = 0;
  }
  if (!wa__warp_ballot(lanes, mark))
    return;
  wa__warp_sync(lanes);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);

  int64_t own_ns = INT64_MAX;
#pragma clang loop unroll_count(8)
  for (uint32_t index = rank; index < SHARDS; index += stride) {
    int64_t first_ns = first_deadline_ns(index);
    own_ns = first_ns < own_ns ? first_ns : own_ns;
  }
  int64_t least_ns = unmarked(least_of(lanes, own_ns));
  wa__warp_sync(lanes);
  // Passes on what leave_shard() released, to whoever fences after wa__timers_next_ns().
  if (!rank && !__atomic_compare_exchange_n(&bound, &mark, least_ns, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_RELAXED))
    __atomic_fetch_min(&bound, least_ns, __ATOMIC_RELAXED);

  int64_t now_ns = wa_now();
  uint32_t budget = own_ns <= now_ns ? FIRES_PER_POLL : 0;
  // Each sweep starts at another shard, so that a backlog in one starves no other.
  uint32_t turns = (SHARDS - rank + stride - 1) / stride;
  serial = wa__warp_shuffle(lanes, serial, __builtin_ctz(lanes));
  for (uint32_t turn = 0; budget && turn < turns; turn++) {
    uint32_t index = rank + ((serial + turn) % turns * stride);
    if (first_deadline_ns(index) <= now_ns)
      budget = fire(index, now_ns, budget);
  }
  wa__warp_sync(lanes);
}

void wa__timers_poll(uint32_t lanes) {
  int64_t seen = __atomic_load_n(&bound, __ATOMIC_RELAXED);
  bool leader = wa_lane() == __builtin_ctz(lanes);
  if (wa__warp_ballot(lanes, leader && seen != INT64_MAX && seen <= wa_now()))
    sweep(lanes, seen);
}

int64_t wa__timers_next_ns(void) { return __atomic_load_n(&bound, __ATOMIC_RELAXED); }

__warp_async int wa_sleep(int64_t ns) {
  __warp_shared struct wa__timer timer;
  ns = wa_max(ns < LAST_DEADLINE_NS ? ns : LAST_DEADLINE_NS);
  int64_t deadline_ns = wa_broadcast(wa_now()) + (ns > 0 ? ns : 0);
  // Even the shortest sleep suspends, so that a loop of them lets other tasks run.
  do {
    if (await wa__check_cancelled())
      return -ECANCELED;
    wa_waker waker = await wa_current_waker();
    if (wa_leader())
      wa__timer_start(&timer, deadline_ns, waker);
    await wa_suspend();
    if (wa_leader())
      wa__timer_stop(&timer);
  } while (wa_ballot(wa_now() < deadline_ns));
  return 0;
}
