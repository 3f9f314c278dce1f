// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_SETJMP_H
#define WARPASYNC_LIBC_SETJMP_H

#include <bits/features.h>

typedef long jmp_buf[25];
typedef jmp_buf sigjmp_buf;

#define WA__NO_JUMPS WA__REFUSED("a GPU cannot save or unwind its stack; return an error code")
int setjmp(jmp_buf) WA__NO_JUMPS;
int _setjmp(jmp_buf) WA__NO_JUMPS;
int sigsetjmp(sigjmp_buf, int) WA__NO_JUMPS;
void longjmp(jmp_buf, int) WA__NO_JUMPS;
void _longjmp(jmp_buf, int) WA__NO_JUMPS;
void siglongjmp(sigjmp_buf, int) WA__NO_JUMPS;

#endif
