// Memory on a lane's own stack.
#ifndef WARPASYNC_LIBC_ALLOCA_H
#define WARPASYNC_LIBC_ALLOCA_H

#include <stddef.h>

#define alloca(size) __builtin_alloca(size)

#endif
