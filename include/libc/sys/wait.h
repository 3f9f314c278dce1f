// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_SYS_WAIT_H
#define WARPASYNC_LIBC_SYS_WAIT_H

#include <sys/types.h>

pid_t wait(int *) WA__NO_PROCESSES;
pid_t waitpid(pid_t, int *, int) WA__NO_PROCESSES;

#endif
