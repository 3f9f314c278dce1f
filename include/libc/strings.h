// Comparisons that ignore case, and BSD's older names.
#ifndef WARPASYNC_LIBC_STRINGS_H
#define WARPASYNC_LIBC_STRINGS_H

#include <bits/features.h>
#include <stddef.h>

WA__PURE int strcasecmp(const char *, const char *);
WA__PURE int strncasecmp(const char *, const char *, size_t);
WA__PURE int bcmp(const void *, const void *, size_t);
void bcopy(const void *, void *, size_t);
void bzero(void *, size_t);
int ffs(int);

#endif
