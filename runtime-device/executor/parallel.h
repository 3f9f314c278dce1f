// wa_parallel: a job, and the records that work through its indices.
//
// A job starts with one record for each worker that it can use. Each takes index after index,
// in the same frame. One that has to wait first leaves a new record behind, so every index starts
// even if the earlier ones wait for it, and memory grows only with the tasks that really wait.
#ifndef WA_PARALLEL_H
#define WA_PARALLEL_H

#include "executor/task.h"

/// Lives in the frame of the wa_parallel that waits for it.
struct wa__job {
  uint64_t cancel; ///< WA__CANCEL_BIT
  int64_t count;
  int64_t deadline_ns; ///< Its tasks see this by themselves, as they may leave no warp for a timer.
  wa_future *body;     ///< The template.
  uint64_t latch;
  _Alignas(32) int64_t next_index;
  _Alignas(32) int64_t users; ///< Records, and anybody who is walking `members`.
  bool out_of_memory, saw_cancel;
  /// Lists of the records that have ever waited, which cancellation must wake.
  wa__ref members[32];
  _Alignas(32) uint64_t barrier[8];
};

// The whole warp of a worker calls each of these.

/// Gives `task` the next index and a future that is ready to start. If there is none, the record
/// leaves the job, and this returns false.
bool wa__job_next(struct wa__task *task);

/// Before a task of a job gives up its warp. Returns whether it has to be polled again at once.
bool wa__job_suspend(struct wa__task *task, bool waits);

#endif
