// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_SIGNAL_H
#define WARPASYNC_LIBC_SIGNAL_H

#include <sys/types.h>

typedef int sig_atomic_t;
typedef struct {
  unsigned long wa__bits;
} sigset_t;

struct sigaction {
  void (*sa_handler)(int);
  sigset_t sa_mask;
  int sa_flags;
};

#define SIG_DFL ((void (*)(int))0)
#define SIG_IGN ((void (*)(int))1)
#define SIG_ERR ((void (*)(int))(-1))

#define SIGHUP 1
#define SIGINT 2
#define SIGQUIT 3
#define SIGILL 4
#define SIGTRAP 5
#define SIGABRT 6
#define SIGBUS 7
#define SIGFPE 8
#define SIGKILL 9
#define SIGUSR1 10
#define SIGSEGV 11
#define SIGUSR2 12
#define SIGPIPE 13
#define SIGALRM 14
#define SIGTERM 15

void (*signal(int, void (*)(int)))(int) WA__NO_SIGNALS;
int raise(int) WA__NO_SIGNALS;
int kill(pid_t, int) WA__NO_SIGNALS;
int sigaction(int, const struct sigaction *, struct sigaction *) WA__NO_SIGNALS;
int sigprocmask(int, const sigset_t *, sigset_t *) WA__NO_SIGNALS;
int sigemptyset(sigset_t *) WA__NO_SIGNALS;
int sigaddset(sigset_t *, int) WA__NO_SIGNALS;

#endif
