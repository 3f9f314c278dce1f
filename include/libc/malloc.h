// An older home of malloc().
#ifndef WARPASYNC_LIBC_MALLOC_H
#define WARPASYNC_LIBC_MALLOC_H

#include <stdlib.h>

#endif
