// What the executor and the rest of the device runtime need from each other.
//
// A function that takes `lanes` is called by exactly those lanes, together. Every other plain one
// is called by any lane on its own, from a task or a kernel, and never waits for a task.
#ifndef WA_SERVICES_H
#define WA_SERVICES_H

#include "hostcall/protocol.h"
#include <warpasync.h>

// From the executor.

/// What the host chose. Set before anything else runs.
extern struct wa__config wa__config;

/// Where an async call stands in the source, and the call that it was flattened into.
struct wa__site {
  const char *function; ///< The function that makes the call.
  const char *callee;
  const char *file;
  const struct wa__site *caller;
  uint32_t line;
};

/// In an async function of the runtime: the call from the user's code that led here, or NULL.
const struct wa__site *wa__call_site(void);

/// Prints "FILE:LINE: `cause`" after all earlier output, and ends the program with a failure.
_Noreturn void wa__bug(const char *file, int line, const char *cause);

/// wa__bug() at `site`, which may be NULL.
_Noreturn void wa__bug_at(const struct wa__site *site, const char *cause);

/// wa__bug() for a corrupt heap. It leaves out FILE streams, whose buffers are in that heap.
_Noreturn void wa__heap_bug(const char *cause);

/// wa_cancelled() for async functions, with one answer for the group. A wait asks before it takes
/// anything, and after each wa_suspend() that did not complete it. True counts as having seen the
/// cancellation, so ask only when the result would be -ECANCELED.
WA__UNIFORM __warp_async bool wa__check_cancelled(void);

/// The same answer, without counting as having seen the cancellation.
WA__UNIFORM __warp_async bool wa__cancel_pending(void);

/// wa__cancel_pending() for plain functions, with an answer for each lane.
bool wa__lane_cancel_pending(void);

/// Runs a wa_future_create()'s result as a detached task. Returns false without memory.
WA__UNIFORM bool wa__spawn_detached(wa_future *future);

/// Reports a bug in a module whose kernels the host launches.
void wa__require_executor(void);

/// Whether the caller is under a block_on(), and so must not wait for a task.
WA__UNIFORM __warp_async bool wa__holds_warp(void);

/// Whether this warp has no other task to run, so that a short spin costs nobody.
bool wa__warp_is_free(void);

/// Whether most workers are idle, so that a longer spin keeps no task waiting for a warp. False
/// while the executor wants its tasks to suspend.
bool wa__workers_to_spare(void);

/// wa_wake() by a task that goes on running. With workers to spare, the two run side by side.
void wa__wake_apart(wa_waker waker);

/// This warp's number if it is a worker, the caller is not cancelled, and a short spin costs nobody
/// or the caller `holds_warp` anyway. Otherwise WA__MAX_WORKERS or more.
uint32_t wa__spinning_worker(bool holds_warp);

/// Belongs in every spin on the host or a timer: delivers replies and timers, then pauses.
void wa__make_progress(uint32_t pause_ns);

/// In a task of a wa_parallel(), 64 zeroed bytes that its tasks share for their barrier; else NULL.
void *wa__parallel_barrier(void);

/// This lane's errno, which follows its task.
WA__INVARIANT int *wa__errno(void); // NOLINT(readability-redundant-declaration): errno.h too

// From the heap, beside malloc(), aligned_alloc() and free().

/// Prepares wa__config.heap, which starts with unknown contents.
void wa__heap_setup(uint32_t lanes);

/// aligned_alloc() and free() that leave errno alone. `alignment` is a power of two.
void *wa__alloc(size_t size, size_t alignment);
void wa__free(void *block);

// From the timers.

/// Wakes a waker at a time. It lives in an async function's frame; timer.c owns its contents.
struct wa__timer {
  uint64_t opaque[6];
};
void wa__timer_start(struct wa__timer *timer, int64_t deadline_ns, wa_waker waker);

/// Must follow each start, whether or not the timer has fired.
void wa__timer_stop(struct wa__timer *timer);

/// Wakes timers that are due. Cheap when none is.
void wa__timers_poll(uint32_t lanes);

/// No later than the earliest deadline, or INT64_MAX. A timer counts until its wake has been made,
/// and a stopped one until a poll about a millisecond later.
int64_t wa__timers_next_ns(void);

// From the hostcall layer.

/// Delivers replies that have arrived, unless another warp is at it. Cheap when no call is pending.
void wa__hostcall_poll(uint32_t lanes);

/// Whether the host owes a reply. A call counts until its wake is made.
bool wa__hostcall_pending(void);

/// Queues all of `text` for descriptor `fd`, in one piece and in order with wa_write(). Blocks the
/// lane, and accepts private memory. Returns 0 or a negative errno code.
int wa__host_print(int fd, const char *text, size_t size);

/// wa__host_print() of a short text to standard error. It waits for no reply and needs no heap, so
/// the heap can report a bug without making every program recursive.
void wa__host_report(const char *text, size_t size);

/// Has the host flush all output and end the process.
_Noreturn void wa__host_exit(int status);

// From the C library.

/// Runs constructors, before main().
void wa__libc_start(void);

/// While it is true the library's locks need no fence. Clear it before starting a task or a kernel.
extern bool wa__main_is_alone;

/// Writes out what FILE streams hold; gives 0 or EOF. It costs nothing in a program that opens
/// none.
int wa__flush_streams(void);

#endif
