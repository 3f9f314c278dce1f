// Opening files, with Linux's flags. These calls block; wa_open() suspends.
#ifndef WARPASYNC_LIBC_FCNTL_H
#define WARPASYNC_LIBC_FCNTL_H

#include <bits/mode.h>
#include <bits/seek.h>
#include <sys/types.h>

#define O_RDONLY 0
#define O_WRONLY 01
#define O_RDWR 02
#define O_ACCMODE 03
#define O_CREAT 0100
#define O_EXCL 0200
#define O_NOCTTY 0400
#define O_TRUNC 01000
#define O_APPEND 02000
#define O_NONBLOCK 04000
#define O_DSYNC 010000
#define O_DIRECTORY 0200000
#define O_NOFOLLOW 0400000
#define O_CLOEXEC 02000000
#define O_SYNC 04010000
#define O_TMPFILE 020200000

int open(const char *, int, ...);
int creat(const char *, mode_t);

int fcntl(int, int, ...)
    WA__REFUSED("the runtime manages descriptors' flags; pass yours to open()");

#endif
