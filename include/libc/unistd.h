// POSIX's file calls. They hold the warp until the host answers; warpasync/io.h has ones that
// suspend.
#ifndef WARPASYNC_LIBC_UNISTD_H
#define WARPASYNC_LIBC_UNISTD_H

#include <bits/seek.h>
#include <sys/types.h>

#define STDIN_FILENO 0
#define STDOUT_FILENO 1
#define STDERR_FILENO 2

#define F_OK 0
#define X_OK 1
#define W_OK 2
#define R_OK 4

extern char **environ;

int close(int);
int dup(int);
int dup2(int, int);
ssize_t read(int, void *, size_t);
ssize_t write(int, const void *, size_t);
ssize_t pread(int, void *, size_t, off_t);
ssize_t pwrite(int, const void *, size_t, off_t);
off_t lseek(int, off_t, int);
int ftruncate(int, off_t);
int fsync(int);
int fdatasync(int);
int isatty(int);
int pipe(int[2]);

int access(const char *, int);
int truncate(const char *, off_t);
int unlink(const char *);
int rmdir(const char *);
int link(const char *, const char *);
int symlink(const char *, const char *);
ssize_t readlink(const char *__restrict, char *__restrict, size_t);
int chdir(const char *);
char *getcwd(char *, size_t);

pid_t getpid(void);
int getentropy(void *, size_t);
unsigned sleep(unsigned);
int usleep(useconds_t);
WA__NORETURN void _exit(int);

extern char *optarg;
extern int optind, opterr, optopt;
int getopt(int, char *const[], const char *);

pid_t fork(void) WA__NO_PROCESSES;
pid_t vfork(void) WA__NO_PROCESSES;
int execl(const char *, const char *, ...) WA__NO_PROCESSES;
int execle(const char *, const char *, ...) WA__NO_PROCESSES;
int execlp(const char *, const char *, ...) WA__NO_PROCESSES;
int execv(const char *, char *const[]) WA__NO_PROCESSES;
int execve(const char *, char *const[], char *const[]) WA__NO_PROCESSES;
int execvp(const char *, char *const[]) WA__NO_PROCESSES;
unsigned alarm(unsigned) WA__NO_SIGNALS;
int pause(void) WA__NO_SIGNALS;
void *sbrk(intptr_t) WA__REFUSED("the heap lies in device memory; use malloc()");
long syscall(long, ...) WA__REFUSED("a GPU cannot call the host's kernel; register a host service");

#endif
