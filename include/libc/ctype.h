// Classes of characters, in the "C" locale.
#ifndef WARPASYNC_LIBC_CTYPE_H
#define WARPASYNC_LIBC_CTYPE_H

#include <bits/features.h>

int isalnum(int);
int isalpha(int);
int isblank(int);
int iscntrl(int);
int isdigit(int);
int isgraph(int);
int islower(int);
int isprint(int);
int ispunct(int);
int isspace(int);
int isupper(int);
int isxdigit(int);
int tolower(int);
int toupper(int);

#ifdef WA__POSIX_NAMES
int isascii(int);
int toascii(int);
#endif

#endif
