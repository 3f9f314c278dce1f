// Which names the C library's headers declare, and the attributes that they share.
#ifndef WARPASYNC_LIBC_BITS_FEATURES_H
#define WARPASYNC_LIBC_BITS_FEATURES_H

// As in glibc, -std=c11 and its like hide what ISO C lacks unless a feature macro asks for it.
#if !defined(__STRICT_ANSI__) || defined(_POSIX_C_SOURCE) || defined(_POSIX_SOURCE) ||             \
    defined(_XOPEN_SOURCE) || defined(_DEFAULT_SOURCE) || defined(_BSD_SOURCE) ||                  \
    defined(_GNU_SOURCE)
#define WA__POSIX_NAMES 1
#endif
#if defined(WA__POSIX_NAMES) || __STDC_VERSION__ >= 202311L
#define WA__C23_NAMES 1
#endif

#define WA__NORETURN __attribute__((__noreturn__))
#define WA__PURE __attribute__((__pure__))
#define WA__ALLOCATES __attribute__((__malloc__, __warn_unused_result__))
#define WA__PRINTF(format, first) __attribute__((__format__(__printf__, format, first)))
#define WA__SCANF(format, first) __attribute__((__format__(__scanf__, format, first)))

/// Any use of the name is a compile error that gives the reason.
#define WA__REFUSED(reason) __attribute__((__unavailable__(reason)))
#define WA__NO_PROCESSES WA__REFUSED("a GPU program cannot start or wait for processes")
#define WA__NO_SIGNALS WA__REFUSED("a GPU has no signals; use wa_timeout() or wa_cancel()")
#define WA__NO_THREADS                                                                             \
  WA__REFUSED("a GPU has no threads to create; use wa_spawn() or wa_parallel()")

#endif
