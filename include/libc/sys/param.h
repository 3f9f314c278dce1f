// BSD's small macros.
#ifndef WARPASYNC_LIBC_SYS_PARAM_H
#define WARPASYNC_LIBC_SYS_PARAM_H

#include <endian.h>
#include <limits.h>
#include <sys/types.h>

#define MAXPATHLEN 4096
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
