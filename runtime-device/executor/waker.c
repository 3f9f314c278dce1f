// Waking tasks, and the wakers that stand for none. task.h has their states.
#include "executor/queue.h"
#include "executor/trace.h"
#include "executor/watch.h"

/// Returns the waker to pass the wake on to.
static wa_waker notify(wa_waker waker, uint32_t flags, bool apart) {
  struct wa__task *task = wa__at((wa__ref)waker.id);
  uint64_t generation = waker.id >> 32;
  // Guessing that it waits saves a trip to memory.
  for (uint64_t state = generation << 32; state >> 32 == generation;) {
    bool waits = !(state & (WA__ACTIVE | WA__NOTIFIED));
    bool sleeps = state & WA__ASLEEP;
    // Read while the generation vouches for it: the signal may be destroyed as soon as it is set.
    wa_waker parent = {state & WA__SIGNAL ? __atomic_load_n(&task->waiter, __ATOMIC_RELAXED) : 0};
    if (sleeps)
      wa__count_activity(WA__ONE_BUSY);
    uint64_t next =
        (state & ~(uint64_t)WA__ASLEEP) | flags | WA__NOTIFIED | (waits ? WA__ACTIVE : 0);
    // Releases to the poll that clears NOTIFIED, and acquires from the worker that cleared ACTIVE.
    if (__atomic_compare_exchange_n(&task->state, &state, next, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE)) {
      if (wa__tracing() && !(state & WA__SIGNAL))
        wa__trace_task(WA__TRACE_WAKE, waker.id, waits);
      if (waits && apart && wa__workers_to_spare())
        wa__queue_apart(task);
      else if (waits)
        wa__queue_woken(task);
      return parent;
    }
    if (sleeps)
      wa__count_activity(-WA__ONE_BUSY);
  }
  return (wa_waker){};
}

// Takes the bare id, as a struct would be passed through local memory.
[[gnu::noinline]] static void notify_chain(uint64_t id, uint32_t flags, bool apart) {
  while ((wa__ref)id)
    id = notify((wa_waker){id}, flags, apart).id;
}

void wa__notify(wa_waker waker, uint32_t flags) { notify_chain(waker.id, flags, false); }

void wa__wake_apart(wa_waker waker) { notify_chain(waker.id, 0, true); }

void wa_wake(wa_waker waker) { wa__notify(waker, 0); }

void wa__wake_plainly(wa_waker waker) {
  struct wa__task *task = wa__at((wa__ref)waker.id);
  uint64_t waits = waker.id >> 32 << 32;
  // As in notify().
  if (__atomic_compare_exchange_n(&task->state, &waits, waits | WA__ACTIVE | WA__NOTIFIED, false,
                                  __ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
    wa__queue_woken_here(task);
  else
    wa_wake(waker);
}

wa_waker wa_waker_create(wa_waker parent) {
  struct wa__task *signal = wa__task_create(WA__ACTIVE | WA__SIGNAL);
  if (!signal)
    return (wa_waker){};
  signal->waiter = parent.id;
  return wa__waker_of(signal);
}

static struct wa__task *signal_of(wa_waker waker) {
  struct wa__task *signal = wa__deref((wa__ref)waker.id);
  uint64_t state = signal ? __atomic_load_n(&signal->state, __ATOMIC_RELAXED) : 0;
  return state >> 32 == waker.id >> 32 && (state & WA__SIGNAL) ? signal : nullptr;
}

bool wa_waker_take(wa_waker waker) {
  struct wa__task *signal = signal_of(waker);
  // Pairs with the release in notify().
  return signal && (__atomic_fetch_and(&signal->state, ~(uint64_t)WA__NOTIFIED, __ATOMIC_ACQUIRE) &
                    WA__NOTIFIED);
}

void wa_waker_destroy(wa_waker waker) {
  struct wa__task *signal = signal_of(waker);
  if (signal)
    wa__task_destroy(signal);
}
