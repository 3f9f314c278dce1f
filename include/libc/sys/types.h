// POSIX's types, as on Linux x86-64.
#ifndef WARPASYNC_LIBC_SYS_TYPES_H
#define WARPASYNC_LIBC_SYS_TYPES_H

#include <bits/features.h>
#include <stddef.h>
#include <stdint.h>

typedef long ssize_t;
typedef long off_t;
typedef long time_t;
typedef long clock_t;
typedef long suseconds_t;
typedef long blksize_t;
typedef long blkcnt_t;
typedef unsigned long dev_t;
typedef unsigned long ino_t;
typedef unsigned long nlink_t;
typedef unsigned mode_t;
typedef unsigned uid_t;
typedef unsigned gid_t;
typedef unsigned useconds_t;
typedef int pid_t;
typedef int clockid_t;

#ifdef WA__POSIX_NAMES
typedef unsigned char u_char;
typedef unsigned short u_short, ushort;
typedef unsigned u_int, uint;
typedef unsigned long u_long, ulong;
#endif

#endif
