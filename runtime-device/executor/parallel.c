#include "executor/parallel.h"
#include "executor/queue.h"
#include "executor/trace.h"
#include "sync/lanes.h"
#include <errno.h>

/// In the head of a list of members: the job has been cancelled.
enum : wa__ref { CLOSED = 1U << 31 };
enum { LISTS = 32 };
/// A lane makes this many records sooner than another worker would start to make them.
enum { FEW_RECORDS = 3 };

/// The last user opens the latch. `count` comes from the leader of `lanes`.
[[gnu::noinline]] static void leave(uint32_t lanes, struct wa__job *job, int64_t count) {
  wa__warp_sync(lanes);
  // Each user releases its tasks' work to the last.
  bool last = wa__leads(lanes) && __atomic_fetch_sub(&job->users, count, __ATOMIC_ACQ_REL) == count;
  if (!wa__warp_ballot(lanes, last))
    return;
  wa__warp_sync(lanes);
  // The job is gone once the latch is open. A whole warp can keep its lists and free them later.
  bool whole = lanes == WA__ALL_LANES;
  uint32_t list = wa__lanes_rank(lanes);
  wa__ref member = job->members[list] & ~CLOSED;
  for (int phase = 0; phase < 2; phase++) {
    if (phase == (whole ? 0 : 1)) {
      wa__warp_sync(lanes);
      if (last)
        wa_wake((wa_waker){wa__latch_open(&job->latch, WA__LATCH_OPEN)});
      continue;
    }
    for (; list < LISTS; list += __builtin_popcount(lanes)) {
      for (member = whole ? member : job->members[list] & ~CLOSED; member;) {
        struct wa__task *task = wa__at(member);
        member = task->next_member;
        wa__task_destroy(task);
      }
    }
  }
}

/// The caller is one of the job's users.
[[gnu::noinline]] static void cancel(uint32_t lanes, struct wa__job *job) {
  __atomic_store_n(&job->cancel, WA__CANCEL_BIT, __ATOMIC_RELEASE);
  for (uint32_t list = wa__lanes_rank(lanes); list < LISTS; list += __builtin_popcount(lanes)) {
    // Either this finds a member, or enrol() finds the list closed.
    wa__ref head = __atomic_fetch_or(&job->members[list], CLOSED, __ATOMIC_ACQ_REL);
    for (struct wa__task *task = wa__deref(head & CLOSED ? 0 : head); task;
         task = wa__deref(task->next_member))
      wa_wake(wa__waker_of(task));
  }
}

/// No further index starts, and those that have are cancelled, as they may wait for the others.
static void fail(struct wa__job *job) {
  job->out_of_memory = true;
  __atomic_fetch_max(&job->next_index, job->count, __ATOMIC_RELAXED);
  cancel(WA__ALL_LANES, job);
}

/// A record that stands for `share` of them, which `job->users` counts already.
[[gnu::noinline]] static struct wa__task *create_record(struct wa__job *job, int64_t share,
                                                        uint32_t worker) {
  struct wa__task *task = wa__task_create_for(worker);
  if (task) {
    task->job = job;
    task->index = share;
    if (wa__tracing())
      wa__trace_task(WA__TRACE_SPAWN, wa__waker_of(task).id, true);
  }
  return task;
}

/// Each lane hands a part of the record's share to another worker. Counting from its home, even if
/// it was stolen, gives each worker one.
static void fan_out(struct wa__task *task) {
  struct wa__job *job = task->job;
  uint32_t others = task->index - 1;
  uint32_t first = others * wa_lane() / 32;
  uint32_t share = (others * (wa_lane() + 1) / 32) - first;
  uint32_t each = share <= FEW_RECORDS ? 1 : share;
#pragma nounroll
  for (uint32_t end = first + share; first < end; first += each) {
    struct wa__task *record =
        create_record(job, each, (task->home + 1 + first) % wa__config.workers);
    if (record)
      wa__queue_at_home(record);
    else
      __atomic_fetch_sub(&job->users, each, __ATOMIC_RELAXED);
  }
}

static wa_future *copy_template(const wa_future *body) {
  size_t shared_bytes = body->template_of.shared_bytes;
  wa__pair *copy = nullptr;
  if (wa_lane() == 0)
    copy = wa__alloc(shared_bytes + (32ULL * body->template_of.lane_bytes),
                     body->template_of.alignment);
  wa__warp_sync(WA__ALL_LANES);
  copy = (wa__pair *)wa__lanes_shuffle(WA__ALL_LANES, (uintptr_t)copy, 0);
#pragma nounroll
  for (size_t i = wa_lane(); copy && i < shared_bytes / sizeof *copy; i += 32)
    copy[i] = ((const wa__pair *)body)[i];
  wa__warp_sync(WA__ALL_LANES);
  return (wa_future *)copy;
}

[[gnu::noinline]] bool wa__job_next(struct wa__task *task) {
  struct wa__job *job = task->job;
  wa_future *future = task->future;
  int64_t index = wa_lane() == 0 ? __atomic_fetch_add(&job->next_index, 1, __ATOMIC_RELAXED) : 0;
  if (!future)
    fan_out(task);
  index = (int64_t)wa__lanes_shuffle(WA__ALL_LANES, index, 0);
  bool starts = index < job->count;
  if (starts && !future) {
    future = copy_template(job->body);
    starts = future;
    if (!starts)
      fail(job);
  }
  if (wa_lane() == 0) {
    if (task->errnos)
      wa__free(task->errnos);
    task->errnos = nullptr;
    if (task->future && (task->future->flags & WA__SAW_CANCEL))
      job->saw_cancel = true;
    if (starts) {
      // The arguments are never written, so the header is all that a new index needs.
      future->frame.point = job->body->frame.point;
      future->frame.lanes = future->frame.active = WA__ALL_LANES;
      wa__future_init(future, &future->frame);
      wa__task_adopt(task, future, wa__waker_of(task), &job->cancel);
      future->deadline_ns = job->deadline_ns;
      task->index = index;
    } else {
      wa__free(future);
      if (!(task->marks & WA__MEMBER))
        wa__task_keep(task);
    }
  }
  if (starts)
    wa__warp_sync(WA__ALL_LANES);
  else
    leave(WA__ALL_LANES, job, 1);
  return starts;
}

/// Returns whether the job was cancelled first.
static bool enrol(struct wa__task *task) {
  wa__ref *list = &task->job->members[wa__warp()->worker % LISTS];
  wa__ref head = __atomic_load_n(list, __ATOMIC_RELAXED);
  do
    task->next_member = head & ~CLOSED;
  while (!__atomic_compare_exchange_n(list, &head, wa__ref_to(task) | (head & CLOSED), true,
                                      __ATOMIC_ACQ_REL, __ATOMIC_RELAXED));
  task->marks |= WA__MEMBER;
  return head & CLOSED;
}

[[gnu::noinline]] bool wa__job_suspend(struct wa__task *task, bool waits) {
  struct wa__job *job = task->job;
  bool failed = false;
  bool again = false;
  if (wa_lane() == 0) {
    if (!(task->marks & WA__REPLACED) &&
        __atomic_load_n(&job->next_index, __ATOMIC_RELAXED) < job->count) {
      struct wa__task *record = create_record(job, 1, wa__warp()->worker);
      failed = !record;
      if (record) {
        __atomic_fetch_add(&job->users, 1, __ATOMIC_RELAXED);
        wa__queue_last(record, wa__warp()->worker);
      }
    }
    task->marks |= WA__REPLACED;
    again = waits && !(task->marks & WA__MEMBER) && enrol(task);
  }
  if (wa__warp_ballot(WA__ALL_LANES, failed))
    fail(job);
  return wa__warp_ballot(WA__ALL_LANES, again);
}

/// On one lane. Returns whether there is anything to wait for.
[[gnu::noinline]] static bool start(struct wa__job *job, int64_t count, wa_future *body,
                                    bool cancelled, int64_t deadline_ns) {
  if (count > 0 && wa__warp()->worker == WA__NO_WORKER)
    wa__bug_at(nullptr, "a kernel waits for a wa_parallel(), but tasks stand still while it runs");
  wa__main_is_alone = false;
  wa__require_executor();
  int64_t records = count < wa__config.workers ? count : wa__config.workers;
  *job = (struct wa__job){.cancel = cancelled ? WA__CANCEL_BIT : 0,
                          .count = count,
                          .deadline_ns = deadline_ns,
                          .body = body,
                          .users = records};
  if (count <= 0)
    return false;
  struct wa__task *first = body ? create_record(job, records, wa__warp()->worker) : nullptr;
  job->out_of_memory = !first;
  if (first) {
    __atomic_fetch_or(&first->state, WA__NOTIFIED, __ATOMIC_ACQ_REL); // As a wake would.
    wa__queue_woken(first);
  }
  return first;
}

/// Returns false if the job has no users left, and so has ended.
[[gnu::noinline]] static bool cancel_from_outside(uint32_t lanes, struct wa__job *job) {
  int64_t users = wa__leads(lanes) ? __atomic_load_n(&job->users, __ATOMIC_RELAXED) : 0;
  while (users && !__atomic_compare_exchange_n(&job->users, &users, users + 1, true,
                                               __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    continue;
  if (!wa__warp_ballot(lanes, users))
    return false;
  cancel(lanes, job);
  leave(lanes, job, 1);
  return true;
}

[[gnu::noinline]] __warp_async int wa__parallel(int64_t count, wa_future *body) {
  __warp_shared struct wa__job job;
  bool cancelled = await wa__cancel_pending();
  wa_sync();
  for (bool waits = wa_ballot(wa_leader() &&
                              start(&job, count, body, cancelled, wa__mark_future()->deadline_ns));
       waits;) {
    wa_waker waker = await wa_current_waker();
    if (wa_ballot(wa_leader() && wa__latch_await(&job.latch, waker.id) == WA__LATCH_OPEN))
      break;
    bool pending = await wa__cancel_pending();
    if (pending && !cancelled)
      cancelled = wa_ballot(cancel_from_outside(wa_lanes(), &job));
    await wa_suspend();
  }
  wa_sync();
  if (wa_leader() && body)
    wa__frame_free(&body->frame);
  bool out_of_memory = wa_ballot(job.out_of_memory); // NOLINT(*CallAndMessage): the leader set it
  cancelled |= wa_ballot(job.saw_cancel) != 0;
  if (cancelled)
    await wa__check_cancelled();
  return out_of_memory ? -ENOMEM : cancelled ? -ECANCELED : 0;
}
