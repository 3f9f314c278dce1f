// Streams and formatted text. These calls hold the warp while they wait for the host.
#ifndef WARPASYNC_LIBC_STDIO_H
#define WARPASYNC_LIBC_STDIO_H

#include <bits/features.h>
#include <bits/seek.h>
#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)
#define BUFSIZ 8192
#define FILENAME_MAX 4096
#define FOPEN_MAX 16
#define _IOFBF 0
#define _IOLBF 1
#define _IONBF 2

typedef struct wa__file FILE;
typedef struct {
  long wa__offset;
} fpos_t;

/// stdout and stderr have no buffer: each call's text reaches the host in one piece.
extern FILE wa__stdin, wa__stdout, wa__stderr;
#define stdin (&wa__stdin)
#define stdout (&wa__stdout)
#define stderr (&wa__stderr)

WA__PRINTF(1, 2) int printf(const char *__restrict, ...);
WA__PRINTF(2, 3) int fprintf(FILE *__restrict, const char *__restrict, ...);
WA__PRINTF(2, 3) int sprintf(char *__restrict, const char *__restrict, ...);
WA__PRINTF(3, 4) int snprintf(char *__restrict, size_t, const char *__restrict, ...);
WA__PRINTF(1, 0) int vprintf(const char *__restrict, va_list);
WA__PRINTF(2, 0) int vfprintf(FILE *__restrict, const char *__restrict, va_list);
WA__PRINTF(2, 0) int vsprintf(char *__restrict, const char *__restrict, va_list);
WA__PRINTF(3, 0) int vsnprintf(char *__restrict, size_t, const char *__restrict, va_list);

WA__SCANF(1, 2) int scanf(const char *__restrict, ...);
WA__SCANF(2, 3) int fscanf(FILE *__restrict, const char *__restrict, ...);
WA__SCANF(2, 3) int sscanf(const char *__restrict, const char *__restrict, ...);
WA__SCANF(1, 0) int vscanf(const char *__restrict, va_list);
WA__SCANF(2, 0) int vfscanf(FILE *__restrict, const char *__restrict, va_list);
WA__SCANF(2, 0) int vsscanf(const char *__restrict, const char *__restrict, va_list);

FILE *fopen(const char *__restrict, const char *__restrict);
FILE *freopen(const char *__restrict, const char *__restrict, FILE *__restrict);
FILE *tmpfile(void);
int fclose(FILE *);
int fflush(FILE *);
int setvbuf(FILE *__restrict, char *__restrict, int, size_t);
void setbuf(FILE *__restrict, char *__restrict);

size_t fread(void *__restrict, size_t, size_t, FILE *__restrict);
char *fgets(char *__restrict, int, FILE *__restrict);
int fgetc(FILE *);
int getc(FILE *);
int getchar(void);
int ungetc(int, FILE *);

size_t fwrite(const void *__restrict, size_t, size_t, FILE *__restrict);
int fputs(const char *__restrict, FILE *__restrict);
int fputc(int, FILE *);
int putc(int, FILE *);
int puts(const char *);
int putchar(int);
void perror(const char *);

int fseek(FILE *, long, int);
long ftell(FILE *);
void rewind(FILE *);
int fgetpos(FILE *__restrict, fpos_t *__restrict);
int fsetpos(FILE *, const fpos_t *);

int feof(FILE *);
int ferror(FILE *);
void clearerr(FILE *);

int remove(const char *);
int rename(const char *, const char *);

char *tmpnam(char *) WA__REFUSED("another program could take the name; use tmpfile() or mkstemp()");

#ifdef WA__POSIX_NAMES
#include <sys/types.h>
#define P_tmpdir "/tmp"
WA__PRINTF(2, 3) int dprintf(int, const char *__restrict, ...);
WA__PRINTF(2, 0) int vdprintf(int, const char *__restrict, va_list);
FILE *fdopen(int, const char *);
int fileno(FILE *);
ssize_t getline(char **__restrict, size_t *__restrict, FILE *__restrict);
ssize_t getdelim(char **__restrict, size_t *__restrict, int, FILE *__restrict);
int fseeko(FILE *, off_t, int);
off_t ftello(FILE *);
void setlinebuf(FILE *);
int getc_unlocked(FILE *);
int getchar_unlocked(void);
int putc_unlocked(int, FILE *);
int putchar_unlocked(int);

FILE *popen(const char *, const char *) WA__NO_PROCESSES;
int pclose(FILE *) WA__NO_PROCESSES;
#define WA__NO_STREAM_LOCKS                                                                        \
  WA__REFUSED("lanes cannot hold a stream between calls; print the text with one call")
void flockfile(FILE *) WA__NO_STREAM_LOCKS;
void funlockfile(FILE *) WA__NO_STREAM_LOCKS;
#endif

#ifdef _GNU_SOURCE
WA__PRINTF(2, 3) int asprintf(char **__restrict, const char *__restrict, ...);
WA__PRINTF(2, 0) int vasprintf(char **__restrict, const char *__restrict, va_list);
#endif

#endif
