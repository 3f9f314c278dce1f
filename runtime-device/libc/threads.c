// C11's mutexes and call_once(), between lanes. A waiter spins and holds its warp.
#include "libc.h"
#include <threads.h>

int mtx_init(mtx_t *mutex, int type) {
  if (type & ~(mtx_timed | mtx_recursive))
    return thrd_error;
  *mutex = (mtx_t){.wa__recursive = type & mtx_recursive};
  return thrd_success;
}

void mtx_destroy(mtx_t *) {}

// A task's lane is named by its errno, which follows it. A kernel's errno lies in shared memory, at
// the same address in every block. Either way, the names in a warp are an int apart.
OUTLINED static uintptr_t own_name(void) {
  int *own = wa__errno();
  return wa__is_private(own) ? hardware_lane() * 2 : (uintptr_t)own;
}

static uintptr_t owner_of(const mtx_t *mutex) {
  return __atomic_load_n(&mutex->wa__owner, __ATOMIC_RELAXED);
}

static bool try_lock(mtx_t *mutex, uintptr_t self) {
  uintptr_t owner = owner_of(mutex);
  if (owner == self && mutex->wa__recursive) {
    mutex->wa__extra_holds++;
    return true;
  }
  // The acquire pairs with mtx_unlock().
  return !owner && __atomic_compare_exchange_n(&mutex->wa__owner, &owner, self, false,
                                               __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

int mtx_trylock(mtx_t *mutex) { return try_lock(mutex, own_name()) ? thrd_success : thrd_busy; }

// Only a warning: the holder may just be waiting for input.
static void warn_of_long_wait(void) {
  static uint32_t warned;
  const char *text = "warpasync: a lane has waited 5 s in mtx_lock() for a lane of its own warp; "
                     "the holder must make no await or group operation\n";
  if (!__atomic_exchange_n(&warned, 1, __ATOMIC_RELAXED))
    wa__print_joined(2, &text, 1);
}

OUTLINED static int lock_before(mtx_t *mutex, int64_t deadline_ns) {
  const int64_t LONG_WAIT_NS = 5000000000;
  uintptr_t self = own_name();
  uintptr_t first_in_warp = self - wa_lane() * sizeof(int);
  uintptr_t last_owner = 0;
  int64_t held_since_ns = 0;
  for (uint32_t pause_ns = 0; !try_lock(mutex, self); back_off(&pause_ns)) {
    uintptr_t owner = owner_of(mutex);
    int64_t now_ns = wa_now();
    if (now_ns >= deadline_ns)
      return thrd_timedout;
    if (deadline_ns != INT64_MAX)
      continue;
    if (owner == self)
      return thrd_error; // it would wait for itself
    if (owner != last_owner) {
      last_owner = owner;
      held_since_ns = now_ns;
    } else if (owner - first_in_warp < 32 * sizeof(int) && now_ns - held_since_ns > LONG_WAIT_NS) {
      warn_of_long_wait();
    }
  }
  return thrd_success;
}

int mtx_lock(mtx_t *mutex) { return lock_before(mutex, INT64_MAX); }

int mtx_timedlock(mtx_t *restrict mutex, const struct timespec *restrict deadline) {
  if (mtx_trylock(mutex) == thrd_success)
    return thrd_success;
  struct timespec now;
  if (deadline->tv_nsec < 0 || deadline->tv_nsec >= 1000000000 || !timespec_get(&now, TIME_UTC))
    return thrd_error;
  if (deadline->tv_sec < now.tv_sec)
    return thrd_timedout;
  int64_t seconds = (int64_t)min_size(deadline->tv_sec - now.tv_sec, UINT32_MAX);
  return lock_before(mutex, wa_now() + seconds * 1000000000 + deadline->tv_nsec - now.tv_nsec);
}

int mtx_unlock(mtx_t *mutex) {
  if (owner_of(mutex) != own_name())
    return thrd_error;
  if (mutex->wa__extra_holds)
    mutex->wa__extra_holds--;
  else
    __atomic_store_n(&mutex->wa__owner, 0, __ATOMIC_RELEASE); // pairs with try_lock()
  return thrd_success;
}

void call_once(once_flag *flag, void (*function)(void)) {
  if (__atomic_load_n(&flag->wa__done, __ATOMIC_ACQUIRE)) // pairs with the store below
    return;
  wa__spin_lock(&flag->wa__lock);
  if (!__atomic_load_n(&flag->wa__done, __ATOMIC_RELAXED)) {
    function();
    __atomic_store_n(&flag->wa__done, 1, __ATOMIC_RELEASE);
  }
  wa__spin_unlock(&flag->wa__lock);
}

int thrd_sleep(const struct timespec *duration, struct timespec *) {
  return wa__sleep(duration->tv_sec, duration->tv_nsec) < 0 ? -2 : 0;
}

void thrd_yield(void) { wa__pause(0); }
