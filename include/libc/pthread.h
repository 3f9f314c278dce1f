// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_PTHREAD_H
#define WARPASYNC_LIBC_PTHREAD_H

#include <time.h>

typedef unsigned long pthread_t;
typedef struct wa__pthread_attributes pthread_attr_t;
int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) WA__NO_THREADS;
int pthread_join(pthread_t, void **) WA__NO_THREADS;
int pthread_detach(pthread_t) WA__NO_THREADS;
pthread_t pthread_self(void) WA__NO_THREADS;
void pthread_exit(void *) WA__NO_THREADS;

#define WA__NO_PTHREAD_LOCKS WA__REFUSED("there is no pthread library; use mtx_lock() or wa_lock()")
typedef struct {
  int wa__unused;
} pthread_mutex_t;
#define PTHREAD_MUTEX_INITIALIZER {0}
int pthread_mutex_init(pthread_mutex_t *, const void *) WA__NO_PTHREAD_LOCKS;
int pthread_mutex_lock(pthread_mutex_t *) WA__NO_PTHREAD_LOCKS;
int pthread_mutex_unlock(pthread_mutex_t *) WA__NO_PTHREAD_LOCKS;
int pthread_mutex_destroy(pthread_mutex_t *) WA__NO_PTHREAD_LOCKS;

#endif
