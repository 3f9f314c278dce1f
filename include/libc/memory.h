// An older name of string.h.
#ifndef WARPASYNC_LIBC_MEMORY_H
#define WARPASYNC_LIBC_MEMORY_H

#include <string.h>

#endif
