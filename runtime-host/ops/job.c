// Jobs, and the ways to learn of their end.
//
// A job has one event, after all its work. Only a query of that gives the verdict: the driver's own
// callbacks are slow, and after a fault they are skipped. Whoever waits for a job makes the queries
// itself. One thread, the watcher, makes them for the others, and runs the callbacks.
#include "backend/doorbell.h"
#include "hostcall/server.h"
#include "ops/internal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
  SPIN_NS = 1000000,
  LINGER_NS = 200000, // The watcher expects another callback for this long.
  SHORTEST_SLEEP_NS = 50000,
  LONGEST_SLEEP_NS = 2000000,
  SLEEP_DIVISOR = 32,  // A sleep adds at most this fraction to the time already waited.
  DOZE_NS = 100000000, // After this long without a job, the watcher sleeps until there is one.
  FLUSH_NS = 1000000000,
};

struct wa_job {
  size_t references;  // The user's; one until it has ended; one until its callback has run.
  struct wa__run run; // Once it has ended, only the value, the error and the message.
  struct wa__marker *marker;
  struct wa__output_mark output;
  uint64_t downloaders_before; // How many its stream had had before its event was recorded.
  bool follows_downloads;      // Some of those may not have made their downloads.
  bool is_claimed;             // A thread is trying to end it.
  bool has_ended;

  // Under the lock.
  struct wa__link link; // In its stream's jobs, and then among those whose callback is due.
  bool is_urgent;       // It has a callback or a descriptor.
  struct wa__link in_downloaders;
  uint64_t downloader_index;
  void (*callback)(int result, void *context);
  void *context;
  int fd;
};

static _Alignas(64) struct wa__doorbell waiters_bell, watcher_bell;

// Under the lock.
static struct wa__link busy_streams, due_callbacks;
static size_t busy_count, urgent_count;
static bool has_watcher, watcher_sleeps;

static pthread_mutex_t watching = PTHREAD_MUTEX_INITIALIZER; // Held while it may be in the driver.

// Faults.

static const char *fault; // Released to any thread.

static const char *known_fault(void) { return __atomic_load_n(&fault, __ATOMIC_ACQUIRE); }

// Keeps wa__last_error() as the cause, once all that kernels have printed is written.
static void note_fault(void) {
  static pthread_mutex_t noting = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&noting);
  if (!known_fault()) {
    int status = 0;
    if (wa__kernel_exited(&status))
      (void)wa__fail(0, "a kernel exited with status %d%s", status,
                     status == 134 ? ": it aborted, and has printed why" : "");
    const char *message = strdup(wa__last_error());
    wa__server_flush(FLUSH_NS);
    __atomic_store_n(&fault, message ? message : "a kernel faulted", __ATOMIC_RELEASE);
  }
  pthread_mutex_unlock(&noting);
}

// Ending.

static wa_job *retain(wa_job *job) {
  __atomic_fetch_add(&job->references, 1, __ATOMIC_RELAXED);
  return job;
}

static void dispose(wa_job *job) {
  if (job->fd >= 0)
    close(job->fd);
  wa__marker_release(job->marker);
  wa__value_release(&job->run.value);
  free(job->run.message);
}

static void release(wa_job *job) {
  // Pairs with itself in the threads that dropped the other references.
  if (__atomic_sub_fetch(&job->references, 1, __ATOMIC_ACQ_REL) == 0) {
    dispose(job);
    free(job);
  }
}

static bool has_ended(const wa_job *job) {
  return __atomic_load_n(&job->has_ended, __ATOMIC_ACQUIRE);
}

// With the lock held.
static void make_due(wa_job *job) { wa__list_append(&due_callbacks, &retain(job)->link); }

static void announce(wa_job *job, wa_stream *stream) {
  wa__lock();
  if (stream && job->link.next) {
    wa__list_remove(&job->link);
    if (!wa__list_first(&stream->jobs)) {
      wa__list_remove(&stream->in_busy);
      busy_count--;
    }
  }
  urgent_count -= job->is_urgent;
  __atomic_store_n(&job->has_ended, true, __ATOMIC_RELEASE);
  bool has_callback = job->callback;
  if (has_callback)
    make_due(job);
  int fd = job->fd;
  wa__unlock();
  if (fd >= 0)
    eventfd_write(fd, 1);
  if (has_callback)
    wa__doorbell_ring(&watcher_bell);
  wa__doorbell_ring(&waiters_bell);
}

static void make_downloads(wa_job *job) {
  struct wa__run *run = &job->run;
  if (!run->downloads)
    return;
  for (struct wa__download *download; (download = run->downloads); free(download)) {
    run->downloads = download->next;
    if (!run->error)
      memcpy(download->to, download->from, download->bytes);
  }
  wa__lock();
  wa__list_remove(&job->in_downloaders);
  wa__unlock();
}

// `state` is 0 if all its work has ended. Otherwise some may still run, so its holdings are kept.
static void end(wa_job *job, int state) {
  struct wa__run *run = &job->run;
  if (state == -EIO) {
    note_fault();
    free(run->message);
    run->error = 0;
    (void)wa__fail(state, "%s", known_fault());
  }
  wa__run_check(run, state);
  make_downloads(job);
  wa_stream *stream = run->stream ? wa__stream_retain(run->stream) : nullptr;
  if (state || run->has_strays)
    wa__holdings_abandon(&run->holdings);
  else
    wa__holdings_release(&run->holdings);
  announce(job, stream);
  wa_stream_release(stream);
}

static int check(void *context);

// Ends the earlier jobs of its stream that download, or else theirs could come late, or over this
// one's. Returns whether none is left. The caller has claimed the job.
// NOLINTNEXTLINE(misc-no-recursion): the oldest has none before it
static bool end_earlier_downloads(const wa_job *job) {
  for (int state = 0; !state;) {
    wa_job *oldest = nullptr;
    wa__lock();
    struct wa__link *link = wa__list_first(&job->run.stream->downloaders);
    if (link && WA__OWNER(link, wa_job, in_downloaders)->downloader_index < job->downloaders_before)
      oldest = retain(WA__OWNER(link, wa_job, in_downloaders));
    wa__unlock();
    if (!oldest)
      return true;
    state = check(oldest);
    // The analyser cannot see that a job leaves the list before its last reference goes.
#ifndef __clang_analyzer__
    release(oldest);
#endif
  }
  return false;
}

// Ends the job if its work has, and gives 0 or -EBUSY. The caller has a reference.
// NOLINTNEXTLINE(misc-no-recursion): see end_earlier_downloads()
static int check(void *context) {
  wa_job *job = context;
  if (has_ended(job))
    return 0;
  int state = known_fault()
                  ? -EIO
                  : wa__ops_backend->query_event(job->marker->device->native, job->marker->event);
  if (state != -EIO && job->run.spans_devices && wa__check_devices())
    state = -EIO;
  // Acquires job->output from the thread that last tried.
  if (state == -EBUSY || __atomic_exchange_n(&job->is_claimed, true, __ATOMIC_ACQUIRE))
    return -EBUSY;
  if (!state && (!wa__server_has_written(&job->output) ||
                 (job->follows_downloads && !end_earlier_downloads(job)))) {
    __atomic_store_n(&job->is_claimed, false, __ATOMIC_RELEASE);
    return -EBUSY;
  }
  end(job, state);
  __atomic_fetch_sub(&job->references, 1, __ATOMIC_ACQ_REL); // as in release()
  return 0;
}

// Checks the oldest job of each stream, and returns whether any ended.
__attribute__((target("prfchw"))) static bool check_streams(void) {
  bool any = false;
  for (size_t done = 0;; done++) {
    wa_job *job = nullptr;
    wa__lock();
    if (done < busy_count) {
      struct wa__link *link = wa__list_first(&busy_streams);
      wa__list_append(&busy_streams, link);
      job = retain(
          WA__OWNER(wa__list_first(&WA__OWNER(link, wa_stream, in_busy)->jobs), wa_job, link));
    }
    wa__unlock();
    if (!job)
      return any;
    // Another core wrote the job, and its end should not wait for those lines.
    for (size_t offset = 0; offset < sizeof *job; offset += 64)
      __builtin_prefetch((char *)job + offset, 1);
    any |= check(job) == 0;
    release(job);
  }
}

void wa__jobs_reap(void) {
  while (check_streams())
    continue;
}

// Waiting.

void wa__jobs_progressed(void) {
  wa__doorbell_ring(&waiters_bell);
  wa__doorbell_ring(&watcher_bell);
}

static bool is_on_gpu(void) { return wa__ops_backend && wa__ops_backend->is_gpu; }

// How long to sleep after waiting for `waited_ns`. The CPU back end needs the core, and will ring.
static int64_t sleep_after(int64_t waited_ns) {
  if (waited_ns < SPIN_NS && is_on_gpu())
    return 0;
  int64_t sleep_ns = waited_ns / SLEEP_DIVISOR;
  if (sleep_ns < SHORTEST_SLEEP_NS)
    return SHORTEST_SLEEP_NS;
  return sleep_ns < LONGEST_SLEEP_NS ? sleep_ns : LONGEST_SLEEP_NS;
}

int wa__poll_until(int (*is_over)(void *context), void *context, int64_t timeout_ns) {
  for (int64_t start_ns = wa__host_now_ns();;) {
    uint32_t rings = wa__doorbell_rings(&waiters_bell);
    int state = is_over(context);
    if (state != -EBUSY)
      return state;
    int64_t waited_ns = wa__host_now_ns() - start_ns;
    if (waited_ns >= timeout_ns)
      return -EBUSY;
    int64_t sleep_ns = sleep_after(waited_ns);
    if (sleep_ns)
      wa__doorbell_wait(&waiters_bell, rings,
                        sleep_ns < timeout_ns - waited_ns ? sleep_ns : timeout_ns - waited_ns);
  }
}

static int result_of(const wa_job *job) {
  return job->run.error
             ? wa__fail(job->run.error, "%s", job->run.message ? job->run.message : "out of memory")
             : 0;
}

int wa_job_poll(wa_job *job, int64_t timeout_ns) {
  if (!job)
    return wa__out_of_memory();
  return wa__poll_until(check, job, timeout_ns) ? wa__fail(-EBUSY, "the job has not ended")
                                                : result_of(job);
}

int wa_job_wait(wa_job *job) { return wa_job_poll(job, INT64_MAX); }

// The watcher.

static bool run_callbacks(void) {
  for (bool any = false;; any = true) {
    wa__lock();
    struct wa__link *link = wa__list_first(&due_callbacks);
    if (link)
      wa__list_remove(link);
    wa__unlock();
    if (!link)
      return any;
    wa_job *job = WA__OWNER(link, wa_job, link);
    job->callback(result_of(job), job->context);
    release(job);
  }
}

static void linger(uint32_t rings, int64_t until_ns) {
  while (wa__doorbell_rings(&watcher_bell) == rings && wa__host_now_ns() < until_ns)
    __builtin_ia32_pause();
}

static void *watch(void *) {
  prctl(PR_SET_NAME, "wa-jobs");
  prctl(PR_SET_TIMERSLACK, 5000UL);
  int64_t busy_ns = 0;   // When there last was a job.
  int64_t active_ns = 0; // When an urgent one last came or went.
  for (size_t last_urgent = 0;;) {
    uint32_t rings = wa__doorbell_rings(&watcher_bell);
    pthread_mutex_lock(&watching);
    bool any_ended = check_streams();
    pthread_mutex_unlock(&watching);
    bool any_called = run_callbacks();

    int64_t now_ns = wa__host_now_ns();
    wa__lock();
    size_t urgent = urgent_count;
    if (busy_count || any_ended || any_called)
      busy_ns = now_ns;
    bool sleeps = watcher_sleeps = now_ns - busy_ns > DOZE_NS;
    wa__unlock();
    if (any_called || urgent != last_urgent)
      active_ns = now_ns;
    last_urgent = urgent;
    if (any_ended || any_called)
      continue;

    if (!urgent && is_on_gpu())
      linger(rings, active_ns + LINGER_NS);
    int64_t sleep_ns = sleeps   ? INT64_MAX
                       : urgent ? sleep_after(now_ns - active_ns)
                                : LONGEST_SLEEP_NS;
    if (sleep_ns)
      wa__doorbell_wait(&watcher_bell, rings, sleep_ns);
  }
  return nullptr;
}

static int check_output(void *mark) { return wa__server_has_written(mark) ? 0 : -EBUSY; }

// The driver's own clean-up follows, which no query must meet.
static void before_exit(void) {
  (void)wa__poll_until(check_output, &(struct wa__output_mark){}, FLUSH_NS);
  struct timespec deadline;
  clock_gettime(CLOCK_REALTIME, &deadline);
  deadline.tv_sec++;
  pthread_mutex_timedlock(&watching, &deadline);
}

static int start_watcher(void) {
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
  if (__atomic_load_n(&has_watcher, __ATOMIC_RELAXED))
    return 0;
  (void)wa_device_count(); // which fixes the back end
  pthread_mutex_lock(&starting);
  int error = has_watcher ? 0 : wa__start_thread(watch, nullptr, nullptr);
  if (!error && !has_watcher) {
    (void)atexit(before_exit);
    __atomic_store_n(&has_watcher, true, __ATOMIC_RELAXED);
  }
  pthread_mutex_unlock(&starting);
  return error;
}

// With the lock held.
static void make_urgent(wa_job *job) {
  if (!job->is_urgent && !job->has_ended) {
    job->is_urgent = true;
    urgent_count++;
  }
}

int wa_job_notify(wa_job *job, void (*callback)(int result, void *context), void *context) {
  if (!job)
    return wa__out_of_memory();
  int error = callback ? start_watcher() : wa__fail(-EINVAL, "the callback is null");
  if (error)
    return error;
  wa__lock();
  bool is_first = !job->callback;
  if (is_first) {
    job->callback = callback;
    job->context = context;
    make_urgent(job);
    if (job->has_ended)
      make_due(job);
  }
  wa__unlock();
  wa__doorbell_ring(&watcher_bell);
  return is_first ? 0 : wa__fail(-EEXIST, "the job has had a callback");
}

int wa_job_fd(wa_job *job) {
  if (!job)
    return wa__out_of_memory();
  wa__lock();
  if (job->fd < 0)
    job->fd = eventfd(job->has_ended, EFD_CLOEXEC | EFD_NONBLOCK);
  int fd = job->fd < 0 ? -errno : job->fd;
  if (fd >= 0)
    make_urgent(job);
  wa__unlock();
  wa__doorbell_ring(&watcher_bell);
  return fd < 0 ? wa__fail(fd, "cannot make a descriptor: %s", strerror(-fd)) : fd;
}

// Submitting.

static void enlist(wa_job *job) {
  wa_stream *stream = job->run.stream;
  wa__lock();
  if (!wa__list_first(&stream->jobs)) {
    wa__list_append(&busy_streams, &stream->in_busy);
    busy_count++;
  }
  wa__list_append(&stream->jobs, &retain(job)->link);
  job->follows_downloads = wa__list_first(&stream->downloaders);
  if (job->run.downloads) {
    wa__list_append(&stream->downloaders, &job->in_downloaders);
    job->downloader_index = stream->downloader_count;
    // Pairs with wa_submit(): this job's event has been recorded.
    __atomic_store_n(&stream->downloader_count, job->downloader_index + 1, __ATOMIC_RELEASE);
  }
  bool wakes = watcher_sleeps;
  watcher_sleeps = false;
  wa__unlock();
  if (wakes)
    wa__doorbell_ring(&watcher_bell);
}

// The record is made only once the device has its work.
wa_job *wa_submit(wa_op *op, const wa_policy *policy) {
  struct wa__run run = {.placement =
                            &(struct wa__placement){.policy = policy ? *policy : (wa_policy){}}};
  struct wa__marker *marker = nullptr;
  uint64_t downloaders_before = 0;
  wa__holdings_open(&run.holdings);
  int state = known_fault() ? -EIO : wa__first_stream(&run, run.placement, &run.stream);
  if (!state)
    state = start_watcher();
  if (state) {
    wa__run_check(&run, state);
    wa_op_release(op);
  } else {
    wa__run_op(&run, op);
    downloaders_before = __atomic_load_n(&run.stream->downloader_count, __ATOMIC_ACQUIRE);
    state = wa__mark(run.stream, &marker);
  }
  run.placement = nullptr;

  wa_job made = {.references = 1,
                 .run = run,
                 .marker = marker,
                 .downloaders_before = downloaders_before,
                 .fd = -1};
  wa_job *job = malloc(sizeof *job);
  if (!job) {
    end(&made, wa__out_of_memory());
    dispose(&made);
    return nullptr;
  }
  *job = made;
  if (state)
    end(job, state);
  else
    enlist(job);
  return job;
}

int wa_run(wa_op *op, const wa_policy *policy) {
  wa_job *job = wa_submit(op, policy);
  int result = wa_job_wait(job);
  wa_job_release(job);
  return result;
}

wa_value wa_job_value(const wa_job *job) { return job ? job->run.value : (wa_value){}; }

void wa_job_release(wa_job *job) {
  if (job)
    release(job);
}
