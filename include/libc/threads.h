// C11's mutex and call_once(), between lanes. A waiter holds its warp; wa_lock() suspends instead.
#ifndef WARPASYNC_LIBC_THREADS_H
#define WARPASYNC_LIBC_THREADS_H

#include <time.h>

enum { thrd_success, thrd_busy, thrd_error, thrd_nomem, thrd_timedout };
enum { mtx_plain = 0, mtx_recursive = 1, mtx_timed = 2 };

/// Held by one lane, which must make no await or group operation until it unlocks: the rest of its
/// group may be waiting in mtx_lock().
typedef struct {
  unsigned long wa__owner;
  unsigned wa__extra_holds;
  int wa__recursive;
} mtx_t;

int mtx_init(mtx_t *, int);
void mtx_destroy(mtx_t *);
int mtx_lock(mtx_t *);
int mtx_trylock(mtx_t *);
int mtx_timedlock(mtx_t *__restrict, const struct timespec *__restrict);
int mtx_unlock(mtx_t *);

typedef struct {
  unsigned wa__lock, wa__done;
} once_flag;
#define ONCE_FLAG_INIT {0, 0}

void call_once(once_flag *, void (*)(void));

int thrd_sleep(const struct timespec *, struct timespec *);
void thrd_yield(void);

typedef unsigned long thrd_t;
typedef int (*thrd_start_t)(void *);
int thrd_create(thrd_t *, thrd_start_t, void *) WA__NO_THREADS;
int thrd_join(thrd_t, int *) WA__NO_THREADS;
int thrd_detach(thrd_t) WA__NO_THREADS;
thrd_t thrd_current(void) WA__NO_THREADS;
void thrd_exit(int) WA__NO_THREADS;

#define WA__NO_CONDITIONS                                                                          \
  WA__REFUSED("a blocked warp must not wait for another task; await a channel")
typedef struct {
  int wa__unused;
} cnd_t;
int cnd_init(cnd_t *) WA__NO_CONDITIONS;
int cnd_wait(cnd_t *, mtx_t *) WA__NO_CONDITIONS;
int cnd_timedwait(cnd_t *, mtx_t *, const struct timespec *) WA__NO_CONDITIONS;
int cnd_signal(cnd_t *) WA__NO_CONDITIONS;
int cnd_broadcast(cnd_t *) WA__NO_CONDITIONS;
void cnd_destroy(cnd_t *) WA__NO_CONDITIONS;

#define WA__NO_THREAD_STORAGE WA__REFUSED("lanes have no thread-specific storage; use a local")
typedef unsigned tss_t;
typedef void (*tss_dtor_t)(void *);
int tss_create(tss_t *, tss_dtor_t) WA__NO_THREAD_STORAGE;
void *tss_get(tss_t) WA__NO_THREAD_STORAGE;
int tss_set(tss_t, void *) WA__NO_THREAD_STORAGE;
void tss_delete(tss_t) WA__NO_THREAD_STORAGE;

#endif
