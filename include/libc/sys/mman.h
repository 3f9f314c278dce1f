// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_SYS_MMAN_H
#define WARPASYNC_LIBC_SYS_MMAN_H

#include <sys/types.h>

#define PROT_NONE 0
#define PROT_READ 1
#define PROT_WRITE 2
#define PROT_EXEC 4
#define MAP_SHARED 1
#define MAP_PRIVATE 2
#define MAP_ANONYMOUS 0x20
#define MAP_FAILED ((void *)-1)

#define WA__NO_MAPPING WA__REFUSED("a GPU cannot map files or pages; use malloc() and read()")
void *mmap(void *, size_t, int, int, int, off_t) WA__NO_MAPPING;
int munmap(void *, size_t) WA__NO_MAPPING;
int mprotect(void *, size_t, int) WA__NO_MAPPING;

#endif
