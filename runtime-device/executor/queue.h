// Each worker's runnable tasks. Any warp may add to them or steal from them.
//
// A worker runs the task that it has just woken first, which keeps a hand-over on one warp. Then
// comes the one that it spawned last, so that a tree of tasks is walked depth first and stays
// small. Tasks that yielded or were woken from afar go in order of arrival. Thieves take the
// oldest.
#ifndef WA_QUEUE_H
#define WA_QUEUE_H

#include "executor/task.h"

// One lane calls each of these.

void wa__queue_spawned(struct wa__task *task);
void wa__queue_woken(struct wa__task *task);

/// The same two, for a worker that is running a task and does not shuffle.
void wa__queue_spawned_here(struct wa__task *task);
void wa__queue_woken_here(struct wa__task *task);

/// With WA_SEED, a number that differs from call to call. Otherwise zero.
uint32_t wa__shuffled(void);

/// Queues a woken task on another worker than the caller's.
void wa__queue_apart(struct wa__task *task);
void wa__queue_last(struct wa__task *task, uint32_t worker);

/// Queues a new task at its home, where thieves leave it alone at first.
void wa__queue_at_home(struct wa__task *task);

/// Whether `worker` may have a task. A queue that is being changed counts.
bool wa__queue_has_work(uint32_t worker);

/// The next task of this warp's own. `turn` counts the calls, so that no queue starves another.
wa__ref wa__queue_take(uint32_t worker, uint32_t turn);

/// A busy worker says now and then that it is getting to its tasks.
void wa__queue_mark_served(uint32_t worker, int64_t now_ns);
int64_t wa__queue_served_ns(uint32_t worker);

/// Whether there is something that a thief should take, and taking it. The second may fail.
bool wa__queue_has_loot(uint32_t victim);
wa__ref wa__queue_steal(uint32_t victim);

#endif
