// Clocks and dates. Local time is the host's.
#ifndef WARPASYNC_LIBC_TIME_H
#define WARPASYNC_LIBC_TIME_H

#include <bits/features.h>
#include <bits/timespec.h>
#include <stddef.h>

typedef long clock_t;

#define CLOCKS_PER_SEC ((clock_t)1000000)
#define TIME_UTC 1

struct tm {
  int tm_sec, tm_min, tm_hour, tm_mday, tm_mon, tm_year, tm_wday, tm_yday, tm_isdst;
  long tm_gmtoff;
  const char *tm_zone;
};

/// The time that has passed since the program began: a GPU keeps no processor time.
clock_t clock(void);
time_t time(time_t *);
int timespec_get(struct timespec *, int);
double difftime(time_t, time_t);
time_t mktime(struct tm *);
size_t strftime(char *__restrict, size_t, const char *__restrict, const struct tm *__restrict);

/// All lanes share the results of these four. Where several call at once, use the _r forms.
struct tm *gmtime(const time_t *);
struct tm *localtime(const time_t *);
char *asctime(const struct tm *);
char *ctime(const time_t *);

#ifdef WA__C23_NAMES
struct tm *gmtime_r(const time_t *__restrict, struct tm *__restrict);
struct tm *localtime_r(const time_t *__restrict, struct tm *__restrict);
time_t timegm(struct tm *);
#endif

#ifdef WA__POSIX_NAMES
#include <sys/types.h>

#define CLOCK_REALTIME 0
#define CLOCK_MONOTONIC 1
#define CLOCK_PROCESS_CPUTIME_ID 2
#define CLOCK_THREAD_CPUTIME_ID 3
#define CLOCK_MONOTONIC_RAW 4
#define CLOCK_REALTIME_COARSE 5
#define CLOCK_MONOTONIC_COARSE 6
#define CLOCK_BOOTTIME 7

int clock_gettime(clockid_t, struct timespec *);
int clock_getres(clockid_t, struct timespec *);

/// Holds the warp. wa_sleep() suspends instead.
int nanosleep(const struct timespec *, struct timespec *);
char *asctime_r(const struct tm *__restrict, char *__restrict);
char *ctime_r(const time_t *__restrict, char *__restrict);
void tzset(void);
#endif

#endif
