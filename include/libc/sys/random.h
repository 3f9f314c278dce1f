// Random bytes from the host's kernel.
#ifndef WARPASYNC_LIBC_SYS_RANDOM_H
#define WARPASYNC_LIBC_SYS_RANDOM_H

#include <sys/types.h>

#define GRND_NONBLOCK 1
#define GRND_RANDOM 2
#define GRND_INSECURE 4

ssize_t getrandom(void *, size_t, unsigned);

#endif
