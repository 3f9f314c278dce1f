#include "program/ending.h"
#include "backend/backend.h"
#include "hostcall/server.h"
#include "program/trace.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { FAULT_STATUS = 70 }; // EX_SOFTWARE

static const int64_t interrupt_grace_ns = 500000000;
static const int64_t interrupt_flush_ns = 250000000;
static const int64_t fault_flush_ns = 10000000000;

static void (*interrupt_device)(void);
static bool interrupted;
static const char *fault;

static void on_interrupt(int) {
  int saved = errno;
  __atomic_store_n(&interrupted, true, __ATOMIC_RELAXED);
  wa__server_wake();
  errno = saved;
}

// The driver's and libuv's destructors would wait for the kernel and for blocked services.
[[noreturn]] static void end_process(int status) {
  wa__trace_close();
  (void)fflush(nullptr);
  _exit(status);
}

static void *watch(void *) {
  int64_t deadline_ns = INT64_MAX;
  for (;;) {
    int status = 0;
    if (wa__server_exited(&status))
      end_process(status);

    const char *message = __atomic_load_n(&fault, __ATOMIC_ACQUIRE); // from wa__end_with_fault()
    if (message) {
      wa__server_flush(fault_flush_ns);
      (void)fprintf(stderr, "warpasync: %s\n", message);
      end_process(FAULT_STATUS);
    }

    int64_t now_ns = wa__host_now_ns();
    if (deadline_ns == INT64_MAX && __atomic_load_n(&interrupted, __ATOMIC_RELAXED)) {
      deadline_ns = now_ns + interrupt_grace_ns;
      interrupt_device();
    }
    if (now_ns >= deadline_ns) {
      wa__server_flush(interrupt_flush_ns);
      (void)signal(SIGINT, SIG_DFL); // Another one ends a trace that waits for a pipe.
      wa__trace_close();
      (void)raise(SIGINT);
      _exit(128 + SIGINT); // Only if it is blocked, or this is a container's first process.
    }
    wa__server_wait(deadline_ns - now_ns);
  }
}

int wa__watch_for_ending(void (*interrupt)(void)) {
  interrupt_device = interrupt;
  pthread_t thread;
  int error = pthread_create(&thread, nullptr, watch, nullptr);
  if (error)
    return wa__fail(-error, "cannot start a thread: %s", strerror(error));

  // A shell starts background jobs with the signal ignored, and means it to stay so.
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) {
    action = (struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &action, nullptr);
  }
  return 0;
}

void wa__end_with_fault(const char *message) {
  const char *none = nullptr;
  __atomic_compare_exchange_n(&fault, &none, message, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  wa__server_wake();
  for (;;)
    pause();
}
