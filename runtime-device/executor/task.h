// The record behind a task or a waker.
//
// Records never go back to the heap, and each reuse has a new generation. So a handle that has gone
// stale still points at a record, and does not match it.
//
//   ACTIVE NOTIFIED
//     0       0      waiting          a wake sets both, and queues the task
//     1       1      queued or woken  the worker clears NOTIFIED before it polls
//     1       0      running          a wake sets NOTIFIED; a wait clears ACTIVE
//     0       1      woken in time    the worker sets ACTIVE again, and queues the task
//
// A task that has ended stays ACTIVE, and so does a signal.
#ifndef WA_TASK_H
#define WA_TASK_H

#include "executor/context.h"

enum wa__task_state {
  WA__CANCEL = WA__CANCEL_BIT,
  WA__ACTIVE = 2,
  WA__NOTIFIED = 4,
  WA__ASLEEP = 8,  ///< In a block_on. Whoever clears it counts the worker as busy again.
  WA__SIGNAL = 16, ///< From wa_waker_create(): no task, and `waiter` is its parent.
};

/// Only the warp that runs the task touches these.
enum wa__task_marks {
  WA__OWES_POLL = 1, ///< A block_on has taken a wake.
  WA__REPLACED = 2,  ///< It has left its job a record to go on with.
  WA__MEMBER = 4,    ///< It is on its job's lists, and is freed with the job.
};

struct wa__task {
  _Alignas(64) uint64_t state; ///< The generation, then 32 bits of wa__task_state.
  wa_future *future;
  uint64_t waiter; ///< A latch, for whoever joins.
  struct wa__job *job;
  int64_t index; ///< In its job. Until it has a future, the records that it stands for.
  int *errnos;
  wa__ref next, previous; ///< In a queue, or among spare records.
  wa__ref next_member;
  uint16_t home; ///< The worker that last ran it.
  uint16_t marks;
};

/// Returns a record in the given state with all else zero, or NULL.
struct wa__task *wa__task_create(uint32_t state);
void wa__task_destroy(struct wa__task *task);

/// The same two for an ACTIVE record that will be queued on `worker`, which becomes its `home`. One
/// is kept for each worker, so that lanes which hand work out need not take turns at their warp's.
struct wa__task *wa__task_create_for(uint32_t worker);
void wa__task_keep(struct wa__task *task);

/// Hands a worker's spare records on, before its kernel ends.
void wa__tasks_release_spares(void);

/// Records come in chunks. The first of each is no task: its `next` is the chunk before it.
enum { WA__TASKS_PER_CHUNK = 16 };
struct wa__task *wa__last_task_chunk(void);

static inline wa_waker wa__waker_of(struct wa__task *task) {
  uint64_t generation = __atomic_load_n(&task->state, __ATOMIC_RELAXED) >> 32;
  return (wa_waker){(generation << 32) | wa__ref_of(task)};
}

/// wa_wake() that also sets `flags`.
void wa__notify(wa_waker waker, uint32_t flags);

/// wa_wake() of a waker that is not zero, by a warp that `runs_plainly`. Quickest if its task
/// waits.
void wa__wake_plainly(wa_waker waker);

/// Gives `future` to `task`, as the outermost one. `watch` is where it is cancelled.
void wa__task_adopt(struct wa__task *task, wa_future *future, wa_waker waker,
                    const uint64_t *watch);

/// On one lane, once a spawned task's future has ended.
void wa__task_finish(struct wa__task *task, bool plainly);

// A latch is a word that holds zero, the id of the one waker that waits for it, or one of these.
enum : uint64_t {
  WA__LATCH_DETACHED = UINT64_MAX - 2,
  WA__LATCH_OPEN = UINT64_MAX - 1,
  WA__LATCH_OPEN_CANCELLED = UINT64_MAX, ///< By a task that saw its cancellation.
};

/// Each returns what was there. What came before the opening is seen by whoever finds it open.
static inline uint64_t wa__latch_open(uint64_t *latch, uint64_t how) {
  return __atomic_exchange_n(latch, how, __ATOMIC_RELEASE);
}
static inline uint64_t wa__latch_await(uint64_t *latch, uint64_t waiter) {
  return __atomic_exchange_n(latch, waiter, __ATOMIC_ACQUIRE);
}

#endif
