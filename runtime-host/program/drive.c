#include "program/drive.h"
#include "hostcall/server.h"
#include "program/ending.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

enum {
  SHORTEST_POLL_NS = 5000,
  LONGEST_POLL_NS = 4000000,
  POLL_DIVISOR = 8, // A poll comes late by at most this fraction of the time already waited.
  NS_PER_S = 1000000000,
};

struct queued_launch {
  struct wa__host_request *request;
  struct queued_launch *next;
};

static struct wa__device *device;
static struct wa__code *code;
static struct wa__stream *stream;
static struct wa__control *control;
static sem_t news;
static bool is_parked;

// The lock also makes one writer of control->park_asked, which is set while the queue is not empty.
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static struct queued_launch *queue_head;
static struct queued_launch **queue_tail = &queue_head;

void wa__drive_wake(void) { sem_post(&news); }

void wa__drive_interrupt(void) {
  __atomic_store_n(&control->interrupted, 1, __ATOMIC_RELAXED);
  device->backend->nudge();
  wa__drive_wake();
}

// Returns whether there was news before the time was up.
static bool sleep_for(int64_t ns) {
  int64_t deadline_ns = 0;
  if (__builtin_add_overflow(wa__host_now_ns(), ns, &deadline_ns))
    deadline_ns = INT64_MAX;
  struct timespec deadline = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
  return sem_clockwait(&news, CLOCK_MONOTONIC, &deadline) == 0;
}

// The driver's own wait would spin, and no signal could end it.
static void wait_for_kernel(void) {
  int64_t start_ns = wa__host_now_ns();
  int state = 0;
  while ((state = device->backend->query(device, stream)) == -EBUSY) {
    int64_t poll_ns = SHORTEST_POLL_NS + ((wa__host_now_ns() - start_ns) / POLL_DIVISOR);
    if (poll_ns > LONGEST_POLL_NS)
      poll_ns = LONGEST_POLL_NS;
    if (sleep_for(device->reports_progress ? INT64_MAX : poll_ns))
      start_ns = wa__host_now_ns();
  }
  if (state)
    wa__end_with_fault(wa__last_error());
}

static int start_kernel(const char *name, struct wa__launch launch) {
  int error = device->backend->find(code, name, &launch.kernel);
  return error ? error : device->backend->launch(device, stream, &launch);
}

static void run_own_kernel(const char *name, const struct wa__shape *shape, const void *arguments,
                           size_t argument_bytes) {
  if (start_kernel(name, (struct wa__launch){nullptr, *shape, arguments, argument_bytes, true}))
    wa__end_with_fault(wa__last_error());
  wait_for_kernel();
}

// Launches from tasks.

static void queue_launch(struct wa__host_request *request, void *) {
  struct queued_launch *launch = malloc(sizeof *launch);
  if (!launch) {
    wa__server_reply(request, -ENOMEM, nullptr, 0);
    return;
  }
  *launch = (struct queued_launch){.request = request};
  pthread_mutex_lock(&queue_lock);
  *queue_tail = launch;
  queue_tail = &launch->next;
  __atomic_store_n(&control->park_asked, 1, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&queue_lock);
  device->backend->nudge();
  wa__drive_wake();
}

static struct queued_launch *take_launches(void) {
  pthread_mutex_lock(&queue_lock);
  struct queued_launch *launches = queue_head;
  queue_head = nullptr;
  queue_tail = &queue_head;
  __atomic_store_n(&control->park_asked, 0, __ATOMIC_RELAXED);
  pthread_mutex_unlock(&queue_lock);
  return launches;
}

static int run_launch(const struct wa__host_request *request) {
  const struct wa__launch_header *header = (const struct wa__launch_header *)request->input;
  if (request->input_size < sizeof *header ||
      header->argument_bytes > request->input_size - sizeof *header)
    return -EINVAL;
  const char *arguments = request->input + sizeof *header;
  struct wa__shape shape = {.shared_bytes = header->shared_bytes};
  memcpy(shape.grid, header->grid, sizeof shape.grid);
  memcpy(shape.block, header->block, sizeof shape.block);

  int error = wa__check_shape(&shape);
  if (!error)
    error =
        start_kernel(arguments + header->argument_bytes,
                     (struct wa__launch){nullptr, shape, arguments, header->argument_bytes, false});
  if (error == -EIO || error == -EREMOTEIO) // A task could not learn the cause.
    wa__end_with_fault(wa__last_error());
  if (!error)
    wait_for_kernel();
  return error;
}

// Returns whether there were any.
static bool run_launches(void) {
  struct queued_launch *launch = take_launches();
  bool any = launch != nullptr;
  while (launch) {
    struct queued_launch *next = launch->next;
    wa__server_reply(launch->request, run_launch(launch->request), nullptr, 0);
    free(launch);
    launch = next;
  }
  return any;
}

// Parking.

static void on_traffic(void) {
  device->backend->nudge();
  // Pairs with the fence in sleep_while_idle(): one of the two threads sees the other's store.
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (__atomic_load_n(&is_parked, __ATOMIC_RELAXED) &&
      __atomic_exchange_n(&is_parked, false, __ATOMIC_RELAXED))
    wa__drive_wake();
}

static void sleep_while_idle(void) {
  while (sem_trywait(&news) == 0) // Old news is in the words that are read below.
    continue;
  __atomic_store_n(&is_parked, true, __ATOMIC_RELAXED);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  if (!wa__server_has_replies() && !__atomic_load_n(&control->park_asked, __ATOMIC_RELAXED) &&
      !__atomic_load_n(&control->interrupted, __ATOMIC_RELAXED) && control->park_sleep_ns > 0)
    sleep_for(control->park_sleep_ns);
  __atomic_store_n(&is_parked, false, __ATOMIC_RELAXED);
}

int wa__drive_prepare(struct wa__device *driven, struct wa__code *loaded,
                      struct wa__control *shared_control) {
  device = driven;
  code = loaded;
  control = shared_control;
  sem_init(&news, 0, 0);
  wa__server_add(WA__SERVICE_LAUNCH, queue_launch, nullptr);
  wa__server_listen(on_traffic);
  return device->backend->create_stream(device, &stream);
}

void wa__drive(const struct wa__config *config, const struct wa__shape *work_shape) {
  prctl(PR_SET_TIMERSLACK, (unsigned long)SHORTEST_POLL_NS); // The default is 50 us.
  static const struct wa__shape one_warp = {.grid = {1, 1, 1}, .block = {32, 1, 1}};
  run_own_kernel("wa__setup", &one_warp, (const void *)&config, sizeof(void *));
  for (;;) {
    run_own_kernel("wa__work", work_shape, nullptr, 0);
    if (run_launches() || control->park_reason != WA__PARK_IDLE)
      continue;
    sleep_while_idle();
    run_launches();
  }
}
