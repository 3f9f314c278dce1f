// Memory, conversions, sorting, the environment and the end of the program.
#ifndef WARPASYNC_LIBC_STDLIB_H
#define WARPASYNC_LIBC_STDLIB_H

#include <bits/features.h>
#include <stddef.h>

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
#define MB_CUR_MAX ((size_t)1)

typedef struct {
  int quot, rem;
} div_t;
typedef struct {
  long quot, rem;
} ldiv_t;
typedef struct {
  long long quot, rem;
} lldiv_t;

WA__ALLOCATES void *malloc(size_t);
WA__ALLOCATES void *calloc(size_t, size_t);
WA__ALLOCATES void *aligned_alloc(size_t, size_t);
__attribute__((__warn_unused_result__)) void *realloc(void *, size_t);
void free(void *);

int atoi(const char *);
long atol(const char *);
long long atoll(const char *);
double atof(const char *);
long strtol(const char *__restrict, char **__restrict, int);
long long strtoll(const char *__restrict, char **__restrict, int);
unsigned long strtoul(const char *__restrict, char **__restrict, int);
unsigned long long strtoull(const char *__restrict, char **__restrict, int);
float strtof(const char *__restrict, char **__restrict);
double strtod(const char *__restrict, char **__restrict);
long double strtold(const char *__restrict, char **__restrict);

int abs(int);
long labs(long);
long long llabs(long long);
div_t div(int, int);
ldiv_t ldiv(long, long);
lldiv_t lldiv(long long, long long);

/// All lanes draw from one sequence, which is glibc's.
int rand(void);
void srand(unsigned);

void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *));

int mblen(const char *, size_t);
int mbtowc(wchar_t *__restrict, const char *__restrict, size_t);
int wctomb(char *, wchar_t);
size_t mbstowcs(wchar_t *__restrict, const char *__restrict, size_t);
size_t wcstombs(char *__restrict, const wchar_t *__restrict, size_t);

char *getenv(const char *);
int atexit(void (*)(void));
int at_quick_exit(void (*)(void));
WA__NORETURN void exit(int);
WA__NORETURN void quick_exit(int);
WA__NORETURN void _Exit(int);
WA__NORETURN void abort(void);

int system(const char *) WA__NO_PROCESSES;

#ifdef WA__POSIX_NAMES
#include <alloca.h>
#include <sys/types.h>
int posix_memalign(void **, size_t, size_t);
__attribute__((__warn_unused_result__)) void *reallocarray(void *, size_t, size_t);
int setenv(const char *, const char *, int);
int unsetenv(const char *);
int putenv(char *);
int mkstemp(char *);
char *mkdtemp(char *);
char *realpath(const char *__restrict, char *__restrict);
int rand_r(unsigned *);
long random(void);
void srandom(unsigned);
double drand48(void);
long lrand48(void);
long mrand48(void);
void srand48(long);
#endif

#ifdef _GNU_SOURCE
void qsort_r(void *, size_t, size_t, int (*)(const void *, const void *, void *), void *);
#endif

#endif
