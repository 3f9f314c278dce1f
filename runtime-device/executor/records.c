// Where task records come from. A worker keeps a few; the rest wait in batches on stacks.
#include "executor/task.h"

enum { FULL_BATCH = 2 * WA__TASKS_PER_CHUNK };
enum : wa__ref { LOCKED = UINT32_MAX };

/// With one stack, the workers would queue at its lock.
enum { STACKS = 64 };
static struct {
  _Alignas(32) wa__ref top; ///< Batches are linked by `next_member`, with sizes in `previous`.
} stacks[STACKS];
static uint64_t stocked; ///< A bit for each stack that is not empty. Its lock guards the bit.

static wa__ref last_chunk;

static wa__ref kept[WA__MAX_WORKERS];

struct wa__task *wa__last_task_chunk(void) {
  return wa__deref(__atomic_load_n(&last_chunk, __ATOMIC_ACQUIRE));
}

/// A stack is its own lock. A release store of its new top unlocks it.
static wa__ref lock_stack(uint32_t stack) {
  for (uint32_t pause_ns = 32;; pause_ns += pause_ns < 1024 ? pause_ns : 0) {
    wa__ref top = __atomic_exchange_n(&stacks[stack].top, LOCKED, __ATOMIC_ACQUIRE);
    if (top != LOCKED)
      return top;
    wa__pause(pause_ns);
  }
}

static uint32_t own_stack(void) { return wa__warp()->worker % STACKS; }

[[gnu::noinline]] static void give_batch(wa__ref first) {
  struct wa__task *task = wa__at(first);
  uint32_t stack = own_stack();
  task->next_member = lock_stack(stack);
  if (!task->next_member)
    __atomic_fetch_or(&stocked, 1ULL << stack, __ATOMIC_RELAXED);
  __atomic_store_n(&stacks[stack].top, first, __ATOMIC_RELEASE);
}

static struct wa__task *create_batch(void) {
  struct wa__task *chunk = wa__alloc(WA__TASKS_PER_CHUNK * sizeof *chunk, alignof(struct wa__task));
  if (!chunk)
    return nullptr;
#pragma nounroll
  for (int i = 1; i < WA__TASKS_PER_CHUNK; i++) {
    chunk[i].state = WA__ACTIVE;
    chunk[i].next = i + 1 < WA__TASKS_PER_CHUNK ? wa__ref_to(&chunk[i + 1]) : 0;
  }
  chunk->next = 0;
  chunk->next = __atomic_exchange_n(&last_chunk, wa__ref_to(chunk), __ATOMIC_RELEASE);
  chunk[1].previous = WA__TASKS_PER_CHUNK - 1;
  return &chunk[1];
}

[[gnu::noinline]] static struct wa__task *take_batch(void) {
  for (uint64_t choice; (choice = __atomic_load_n(&stocked, __ATOMIC_RELAXED));) {
    uint32_t stack = own_stack();
    stack = (stack + __builtin_ctzll(__builtin_rotateright64(choice, stack))) % STACKS;
    struct wa__task *first = wa__deref(lock_stack(stack));
    wa__ref rest = first ? first->next_member : 0;
    if (!rest)
      __atomic_fetch_and(&stocked, ~(1ULL << stack), __ATOMIC_RELAXED);
    __atomic_store_n(&stacks[stack].top, rest, __ATOMIC_RELEASE);
    if (first)
      return first;
  }
  return create_batch();
}

/// Only the warp's own lanes contend for this.
static struct wa__warp *lock_spares(void) {
  struct wa__warp *warp = wa__warp();
  while (
      __builtin_expect(__scoped_atomic_exchange_n(&warp->lock, 1, __ATOMIC_ACQUIRE, WA__BLOCK), 0))
    wa__pause(0);
  return warp;
}

/// Makes a batch of the spare records. The warp keeps one such in reserve, so a count that goes up
/// and down around a batch's size does not reach a stack each time.
[[gnu::noinline, gnu::cold]] static void set_spares_aside(struct wa__warp *warp) {
  if (warp->reserve_tasks)
    give_batch(warp->reserve_tasks);
  warp->reserve_tasks = warp->spare_tasks;
  if (warp->spare_tasks)
    ((struct wa__task *)wa__at(warp->spare_tasks))->previous = warp->spare_count;
  warp->spare_tasks = 0;
  warp->spare_count = 0;
}

[[gnu::noinline]] void wa__tasks_release_spares(void) {
  for (struct wa__warp *warp = wa__warp(); warp->spare_tasks || warp->reserve_tasks;)
    set_spares_aside(warp);
}

static void unlock_spares(struct wa__warp *warp) {
  // A user's kernel has nowhere to leave them when it ends.
  if (warp->worker == WA__NO_WORKER)
    wa__tasks_release_spares();
  __scoped_atomic_store_n(&warp->lock, 0, __ATOMIC_RELEASE, WA__BLOCK);
}

/// Returns whether there are spare records again.
[[gnu::noinline, gnu::cold]] static bool restock(struct wa__warp *warp) {
  struct wa__task *first = warp->reserve_tasks ? wa__at(warp->reserve_tasks) : take_batch();
  warp->reserve_tasks = 0;
  warp->spare_tasks = wa__ref_to(first);
  warp->spare_count = first ? first->previous : 0;
  return first;
}

static struct wa__task *renew(struct wa__task *task, uint64_t generation, uint32_t state) {
  __atomic_store_n(&task->state, (generation << 32) | state, __ATOMIC_RELAXED);
  task->future = nullptr;
  task->waiter = 0;
  task->job = nullptr;
  task->errnos = nullptr;
  task->home = 0;
  task->marks = 0;
  return task;
}

[[gnu::noinline]] struct wa__task *wa__task_create(uint32_t state) {
  struct wa__warp *warp = lock_spares();
  struct wa__task *task = nullptr;
  uint64_t generation = 0;
  if (warp->spare_tasks || restock(warp)) {
    task = wa__at(warp->spare_tasks);
    generation = __atomic_load_n(&task->state, __ATOMIC_RELAXED) >> 32;
    warp->spare_tasks = task->next;
    warp->spare_count--;
  }
  unlock_spares(warp);
  return task ? renew(task, generation, state) : nullptr;
}

struct wa__task *wa__task_create_for(uint32_t worker) {
  // Pairs with wa__task_keep().
  wa__ref ref = __atomic_exchange_n(&kept[worker], 0, __ATOMIC_ACQUIRE);
  struct wa__task *task = ref ? wa__at(ref) : wa__task_create(WA__ACTIVE);
  if (ref)
    renew(task, __atomic_load_n(&task->state, __ATOMIC_RELAXED) >> 32, WA__ACTIVE);
  if (task)
    task->home = worker;
  return task;
}

void wa__task_keep(struct wa__task *task) {
  wa__ref none = 0;
  __atomic_fetch_add(&task->state, 1ULL << 32, __ATOMIC_RELAXED); // As in wa__task_destroy().
  if (!__atomic_compare_exchange_n(&kept[task->home], &none, wa__ref_of(task), false,
                                   __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    wa__task_destroy(task);
}

[[gnu::noinline]] void wa__task_destroy(struct wa__task *task) {
  task = wa__as_global(task);
  // The flags are stored anew on reuse, and ACTIVE is among them until then.
  __atomic_fetch_add(&task->state, 1ULL << 32, __ATOMIC_RELAXED);
  struct wa__warp *warp = lock_spares();
  if (warp->spare_count >= FULL_BATCH)
    set_spares_aside(warp);
  task->next = warp->spare_tasks;
  warp->spare_tasks = wa__ref_of(task);
  warp->spare_count++;
  unlock_spares(warp);
}
