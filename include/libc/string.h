// Strings and blocks of memory, in the "C" locale.
#ifndef WARPASYNC_LIBC_STRING_H
#define WARPASYNC_LIBC_STRING_H

#include <bits/features.h>
#include <stddef.h>

void *memcpy(void *__restrict, const void *__restrict, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
WA__PURE int memcmp(const void *, const void *, size_t);
WA__PURE void *memchr(const void *, int, size_t);

char *strcpy(char *__restrict, const char *__restrict);
char *strncpy(char *__restrict, const char *__restrict, size_t);
char *strcat(char *__restrict, const char *__restrict);
char *strncat(char *__restrict, const char *__restrict, size_t);
size_t strxfrm(char *__restrict, const char *__restrict, size_t);
WA__PURE size_t strlen(const char *);
WA__PURE int strcmp(const char *, const char *);
WA__PURE int strncmp(const char *, const char *, size_t);
WA__PURE int strcoll(const char *, const char *);
WA__PURE char *strchr(const char *, int);
WA__PURE char *strrchr(const char *, int);
WA__PURE char *strstr(const char *, const char *);
WA__PURE char *strpbrk(const char *, const char *);
WA__PURE size_t strspn(const char *, const char *);
WA__PURE size_t strcspn(const char *, const char *);

/// All lanes share one position. Where several tokenise at once, use strtok_r().
char *strtok(char *__restrict, const char *__restrict);
char *strerror(int);

#ifdef WA__C23_NAMES
void *memccpy(void *__restrict, const void *__restrict, int, size_t);
void *memset_explicit(void *, int, size_t);
WA__ALLOCATES char *strdup(const char *);
WA__ALLOCATES char *strndup(const char *, size_t);
#endif

#ifdef WA__POSIX_NAMES
#include <strings.h>
char *stpcpy(char *__restrict, const char *__restrict);
char *stpncpy(char *__restrict, const char *__restrict, size_t);
WA__PURE size_t strnlen(const char *, size_t);
char *strtok_r(char *__restrict, const char *__restrict, char **__restrict);
char *strsep(char **__restrict, const char *__restrict);
int strerror_r(int, char *, size_t);
void explicit_bzero(void *, size_t);
#endif

#ifdef _GNU_SOURCE
void *mempcpy(void *__restrict, const void *__restrict, size_t);
WA__PURE void *memrchr(const void *, int, size_t);
WA__PURE void *memmem(const void *, size_t, const void *, size_t);
WA__PURE char *strchrnul(const char *, int);
WA__PURE char *strcasestr(const char *, const char *);
#endif

#endif
