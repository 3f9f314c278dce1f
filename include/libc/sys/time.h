// The time of day, in microseconds.
#ifndef WARPASYNC_LIBC_SYS_TIME_H
#define WARPASYNC_LIBC_SYS_TIME_H

#include <sys/types.h>

struct timeval {
  time_t tv_sec;
  suseconds_t tv_usec;
};

struct timezone {
  int tz_minuteswest, tz_dsttime;
};

/// The second argument is obsolete, and left alone.
int gettimeofday(struct timeval *__restrict, void *__restrict);

struct itimerval;
int setitimer(int, const struct itimerval *, struct itimerval *) WA__NO_SIGNALS;

#endif
