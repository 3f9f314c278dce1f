// The time types that several headers declare.
#ifndef WARPASYNC_LIBC_BITS_TIMESPEC_H
#define WARPASYNC_LIBC_BITS_TIMESPEC_H

typedef long time_t;

struct timespec {
  time_t tv_sec;
  long tv_nsec;
};

#endif
